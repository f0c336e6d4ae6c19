//! The model cluster on loopback for anyone's clients, behind one tap that they all share.

mod ending;
mod gaps;
mod group;
mod send_backs;
mod summary;
mod traffic;

#[cfg(test)]
pub mod tests;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

pub use ending::{Ending, Signals};
pub use summary::Summary;

use crate::broker::ModelOptions;
use crate::cluster::{Cluster, Model};
use crate::history::{self, Header, Recorder, Timing};
use crate::host::{Context, EnvError, notice};
use crate::net::{Clock, Listener, LocalFuture, MemoryNetwork, Network, Spawner, Stream};
use crate::scenario::{Declaration, Scenario};
use crate::tap::{RelayedLink, Site, Tap, TapFailure};
pub use crate::world::serving::{Role, role};
use crate::world::{Interpreter, RunSettings, World};
use gaps::Observed;
use traffic::Traffic;

/// Events are dropped this many at a time, so that serving has no end.
const EVENTS_AT_ONCE: usize = 10_000;
/// Steps look back at events, so until they end none is dropped.
const MOST_EVENTS_KEPT: usize = 500_000;

/// How long events may wait to be counted.
const COUNTING_PERIOD: Duration = Duration::from_millis(250);

pub struct Server {
    scenario: Scenario,
    name_servers: Vec<SocketAddr>,
    model: Rc<Model>,
    interpreter: Rc<Interpreter>,
    tap: Rc<Tap>,
    link: Rc<RelayedLink>,
    recorder: Recorder,
    clock: Clock,
    traffic: RefCell<Traffic>,
    /// How many of the recorder's events `traffic` has counted.
    counted: Cell<usize>,
}

impl Server {
    /// Clients reach it over `network`: the first name server at `port`, or at any if that is 0.
    pub async fn start(
        scenario: &Scenario,
        network: Rc<dyn Network>,
        port: u16,
        clock: Clock,
        spawner: Spawner,
    ) -> Result<Self, EnvError> {
        let (behind, recorder) =
            (Rc::new(MemoryNetwork::default()), Recorder::new(header(scenario)));
        recorder.make_endless();
        let settings = &scenario.broker;
        let model = Model::with_options(
            behind.clone(),
            clock.clone(),
            &spawner,
            settings,
            options(scenario),
        );
        let model = Rc::new(model.await?);
        let link = Rc::new(RelayedLink::new(behind.clone(), clock.clone(), spawner.clone()));
        let (cluster, machines, run_settings) =
            (model.clone(), Default::default(), RunSettings::default());
        let world = World {
            clock: clock.clone(),
            spawner: spawner.clone(),
            network: behind,
            cluster,
            machines,
            run_settings,
        };
        let interpreter = Interpreter::new(scenario, world, &recorder)?;
        let inside = Rc::new(FirstAt { network, port: Cell::new(port) });
        let site = Site { process: "clients".into(), spawner, inside, outside: link.clone() };
        let tap = Tap::new(interpreter.tap_context(), site);
        tap.share();
        let fronts =
            model.name_servers().into_iter().map(|(name, address)| tap.front(name, address));
        let name_servers =
            fronts.collect::<Result<_, _>>().context(format!("cannot listen on port {port}"));
        let name_servers =
            name_servers.map_err(|it| it.advise("name another with --port; 0 takes a free one"))?;
        let (scenario, traffic, counted) = (scenario.clone(), RefCell::default(), Cell::new(0));
        Ok(Self {
            scenario,
            name_servers,
            model,
            interpreter,
            tap,
            link,
            recorder,
            clock,
            traffic,
            counted,
        })
    }

    /// As clients take them, with `;` between several.
    pub fn name_servers(&self) -> String {
        self.name_servers.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(";")
    }

    /// Plays the scenario and goes on serving, until something fails.
    pub async fn run(&self, ready: impl FnOnce()) -> EnvError {
        let serve = async {
            self.interpreter.set_up().await?;
            tokio::select! {
                biased;
                played = self.interpreter.play_for_outside_consumers(self.link.clone(), ready) => played?,
                () = self.recorder.reached(MOST_EVENTS_KEPT) => {
                    notice(&format!("the scenario's steps end here, after {MOST_EVENTS_KEPT} events"));
                }
            }
            loop {
                self.recorder.reached(EVENTS_AT_ONCE).await;
                self.count();
                self.recorder.take();
                self.counted.set(0);
            }
        };
        tokio::select! {
            biased;
            TapFailure::Broken(cause) | TapFailure::Misbehaved(cause) = self.tap.failure() => {
                EnvError::new(format!("cannot take a connection: {cause}")).advise("raise `ulimit -n`")
            }
            error = self.interpreter.failed() => error,
            Err::<(), _>(error) = serve => error,
            never = self.draw_out_commits() => match never {},
        }
    }

    /// Waits briefly for the last requests of clients that have ended.
    pub async fn quiet(&self) {
        self.tap.quiet().await;
    }

    pub fn summary(self, ending: Ending) -> Summary {
        self.count();
        let (scenario, traffic) = (&self.scenario, self.traffic.take());
        let (turned_away, playback) = (self.tap.turned_away(), self.interpreter.playback());
        let observed = Observed { scenario, traffic: &traffic, turned_away, playback };
        let (gaps, notes) = (observed.gaps(), observed.notes());
        Summary::new(traffic, &self.model.servers().census(), scenario, ending, gaps, notes)
    }

    /// Ends a long poll when the commit in the next pull will show what became of a send-back.
    async fn draw_out_commits(&self) -> Infallible {
        loop {
            self.count();
            let now = self.recorder.now();
            while let Some((group, queue)) = self.traffic.borrow_mut().take_commit_wanted(now) {
                self.model.servers().end_long_polls(&group, &queue);
            }
            let next = self.traffic.borrow().next_commit_wanted();
            let pause = next.map_or(COUNTING_PERIOD, |next| COUNTING_PERIOD.min(next - now));
            self.clock.sleep(pause).await;
        }
    }

    fn count(&self) {
        let (history, mut traffic) = (self.recorder.history(), self.traffic.borrow_mut());
        let counted = self.counted.replace(history.events.len());
        history.events.iter().skip(counted).for_each(|event| traffic.see(event));
    }
}

fn options(scenario: &Scenario) -> ModelOptions {
    // A topic that the scenario makes late must not be there before.
    let on_demand = scenario.topics.values().all(|topic| topic.exists);
    ModelOptions {
        generation: scenario.broker.generation.unwrap_or_default(),
        create_topics_on_demand: on_demand,
        create_topics_on_lookup: on_demand,
    }
}

fn header(scenario: &Scenario) -> Header {
    Header {
        format: history::FORMAT,
        scenario: scenario.clone(),
        client: String::new(),
        declaration: Declaration::complete(),
        broker: "model".into(),
        generation: scenario.broker.generation.unwrap_or_default(),
        timing: Timing::Live { speed: 1 },
        seed: 0,
        generated: false,
    }
}

/// A network whose first listener gets a given port.
struct FirstAt {
    network: Rc<dyn Network>,
    port: Cell<u16>,
}

impl Network for FirstAt {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        self.network.connect(address)
    }

    fn listen(&self, _any: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        self.network.listen(self.port.take())
    }
}
