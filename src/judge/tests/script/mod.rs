//! Writes the history of an imaginary client, one step at a time.
//!
//! While time passes, each running consumer pulls and keeps its timers, so that a test states only
//! its point. Listener calls are the test's to make until [`Script::finish`] drains the rest.
//! Steps act on the consumer that was last started or picked with [`Script::on`].

mod cluster;
mod judged;
mod listener;
mod member;
mod pulls;
mod share;
mod wire;

use std::time::Duration;

pub use judged::Judged;
pub use member::{Consumer, Routine};

use crate::history::{Event, FORMAT, Header, History, Kind, Timing};
use crate::judge::next_look;
use crate::names::Queue;
use crate::scenario::{self, Declaration, Generation, Settings, Span};

/// A topic and a queue id on the one broker.
pub type Place = (&'static str, u32);

/// Where messages go unless a test says otherwise. It passes from `a` to `b` when `b` joins.
pub const QUEUE: Place = ("orders", 1);
/// The topic's other queue, which `a` keeps.
pub const OTHER: Place = ("orders", 0);
pub const RETRY: Place = ("%RETRY%workers", 0);
pub const GROUP: &str = "workers";
pub const BROKER: &str = "broker-a";
pub const NAME_SERVER: &str = "name-server-1";

/// How often routines get their turn while time passes.
const TURN_MS: u64 = 250;

pub fn queue((topic, id): Place) -> Queue {
    Queue { topic: topic.into(), broker: BROKER.into(), id }
}

pub fn span(text: &str) -> Span {
    text.parse().unwrap()
}

pub struct Script {
    pub history: History,
    now: u64,
    /// The settings of every consumer.
    settings: &'static str,
    cluster: cluster::Cluster,
    clients: Vec<member::Client>,
    current: usize,
    faults: Vec<wire::Armed>,
    /// Events that are on their way, each with its time.
    late: Vec<(u64, Kind)>,
    serial: u64,
}

impl Script {
    pub fn new() -> Self {
        Self::with("")
    }

    /// With settings such as `orderly: true, max_retries: 2`. The others have their defaults.
    pub fn with(settings: &'static str) -> Self {
        let text = "{format: 1, name: script, topics: {orders: {queues: 2}}, steps: [{start: a}]}";
        let header = Header {
            format: FORMAT,
            scenario: scenario::parse(text).unwrap(),
            client: "imaginary".into(),
            declaration: Declaration::complete(),
            participants: Vec::new(),
            broker: "sim".into(),
            generation: Generation::Five,
            timing: Timing::Simulated { tick_ms: 100 },
            seed: 0,
            generated: false,
        };
        let mut script = Self {
            history: History { header, events: Vec::new() },
            now: 0,
            settings,
            cluster: cluster::Cluster::default(),
            clients: Vec::new(),
            current: 0,
            faults: Vec::new(),
            late: Vec::new(),
            serial: 0,
        };
        script.resize(QUEUE.0, 2).resize(RETRY.0, 1);
        script
    }

    /// On the wall's clock, where things race and the machine can lag.
    pub fn live(mut self) -> Self {
        self.history.header.timing = Timing::Live { speed: 1 };
        self
    }

    pub fn record(&mut self, kind: Kind) -> &mut Self {
        self.history.events.push(Event { at_ms: self.now, kind });
        self
    }

    /// Lets time pass while every consumer goes about its routines.
    pub fn wait(&mut self, length: &str) -> &mut Self {
        self.run_for(span(length).as_millis())
    }

    /// Lets time pass in which no consumer does anything.
    pub fn idle(&mut self, length: &str) -> &mut Self {
        self.now += span(length).as_millis();
        self
    }

    /// The machine stalls, and the harness notices once it runs again.
    pub fn lag(&mut self, length: &str) -> &mut Self {
        self.idle(length).record(Kind::Lag { lag_ms: span(length).as_millis() })
    }

    fn run_for(&mut self, millis: u64) -> &mut Self {
        let (end, current) = (self.now + millis, self.current);
        while self.now < end {
            self.now = end.min(self.now + TURN_MS);
            let now = self.now;
            for (_, kind) in self.late.extract_if(.., |it| it.0 <= now).collect::<Vec<_>>() {
                self.record(kind);
            }
            self.cluster.release_copies(now);
            for client in 0..self.clients.len() {
                self.current = client;
                self.take_turn();
            }
        }
        self.current = current;
        self
    }

    /// Heals, lets listeners succeed on all that is left, and drains as a real run does.
    pub fn finish(&mut self) -> Judged {
        self.heal().record(Kind::Draining);
        let now = self.now;
        self.clients.iter_mut().for_each(|client| client.begin_listening(now));
        self.wait("10s");
        while let Some(pause) = next_look(&self.history, Duration::from_millis(self.now)) {
            self.run_for(pause.as_millis() as u64);
        }
        self.record_ends();
        self.record(Kind::Finished { drained: true }).cut_off()
    }

    /// Judges the history as it stands.
    pub fn cut_off(&self) -> Judged {
        Judged::new(self.history.clone())
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

fn settings_from(texts: [&str; 2]) -> Settings {
    let mut settings = Settings::default();
    for (name, value) in
        texts.iter().flat_map(|it| it.split(", ")).flat_map(|it| it.split_once(": "))
    {
        settings.set(name, value).unwrap();
    }
    settings.or_defaults()
}
