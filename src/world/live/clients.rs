//! Watches the processor time of a vendor's processes: whether one is starved, and whether one spins.
//!
//! The harness mostly sleeps, so it can be on time while a client with work to do falls behind.
//! But a thread that spins always waits for a processor too, and that is no lag of the machine's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::lag::{SOUNDING_PERIOD, lag_event};
use super::spin::{Sample, SpinDetector};
use super::workload::{self, Workload};
use crate::client::ThreadTimes;
use crate::history::{Kind, Recorder};
use crate::names::Name;
use crate::net::Clock;

/// In scenario time, but never shorter than the sounding period.
const PERIOD: Duration = Duration::from_secs(2);
/// A thread with this part of a spinning process's time spins. A goroutine moves among threads.
const SPINNING_ONE_IN: u32 = 20;
/// With this share of all cores, spinning processes are the reason why any thread waits.
const MOST_OF_THE_MACHINE: f64 = 0.75;

/// The vendor's processes that run in a scenario. Clones share them.
#[derive(Clone, Default)]
pub struct Clients(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    running: Vec<Client>,
    launches: usize,
    rounds: Vec<Round>,
}

struct Client {
    /// Its number among the scenario's launches.
    launch: usize,
    process: Name,
    times: ThreadTimes,
    detector: SpinDetector,
    has_spun: bool,
    /// The rounds before this one need no more marking.
    marked_until: usize,
}

/// One sample of every process.
struct Round {
    wall: Duration,
    speed: u32,
    /// All cores' time.
    capacity: Duration,
    by_launch: BTreeMap<usize, Usage>,
    /// Where in the history its lag was recorded.
    lag_position: Option<usize>,
}

struct Usage {
    ran: Duration,
    longest_wait: Duration,
    /// Among the threads that hardly ran, and so do not spin even if their process does.
    longest_bystander_wait: Duration,
    spins: bool,
}

impl Clients {
    pub fn add(&self, process: Name, times: ThreadTimes) {
        let state = &mut *self.0.borrow_mut();
        let (launch, detector) = (state.launches, SpinDetector::default());
        let client = Client { launch, process, times, detector, has_spun: false, marked_until: 0 };
        state.running.push(client);
        state.launches += 1;
    }

    pub async fn watch(self, clock: Clock, recorder: Recorder) {
        let (speed, mut workload) = (clock.speed(), Workload::default());
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u32;
        loop {
            let since = clock.now();
            clock.sleep(PERIOD.max(SOUNDING_PERIOD * speed)).await;
            let wall = clock.now().saturating_sub(since) / speed;
            let work = workload.read(&recorder.history().events);
            let round = Round::new(wall, speed, cores);
            self.0.borrow_mut().sample(round, &work, &recorder);
        }
    }

    /// A spin is certain only after seconds. Call this at the end, to take back the lag that was
    /// recorded for it until then.
    pub fn retract_lag_of_spins(&self, recorder: &Recorder) {
        let rounds = &self.0.borrow().rounds;
        recorder
            .revise(rounds.iter().filter_map(|it| Some((it.lag_position?, it.lag()))).collect());
    }
}

impl State {
    fn sample(&mut self, mut round: Round, work: &BTreeMap<Name, Duration>, recorder: &Recorder) {
        let (wall, timers) = (round.wall, workload::of_timers(round.wall * round.speed));
        self.running.retain_mut(|client| {
            let Some(threads) = client.times.sample() else { return false };
            let work = timers + work.get(&client.process).copied().unwrap_or_default();
            let sample = Sample { wall, threads: &threads, work };
            let spin = client.detector.add(&sample);
            round.by_launch.insert(client.launch, Usage::of(&sample, spin.is_some()));
            if let Some(spin) = spin {
                client.mark_spin(&mut self.rounds, spin.samples - 1);
                if !std::mem::replace(&mut client.has_spun, true) {
                    recorder.record(Kind::Spinning {
                        process: client.process.clone(),
                        wall_ms: spin.wall.as_millis() as u64,
                        cpu_ms: spin.ran.as_millis() as u64,
                    });
                }
            }
            true
        });
        if let Some(lag) = round.lag().filter(|_| !recorder.is_closed()) {
            round.lag_position = Some(recorder.position());
            recorder.record(lag);
        }
        self.rounds.push(round);
    }
}

impl Client {
    /// Notes that it spun in the last `count` of `rounds`.
    fn mark_spin(&mut self, rounds: &mut [Round], count: usize) {
        let first = rounds.len().saturating_sub(count).max(self.marked_until);
        let usages = rounds[first..].iter_mut().filter_map(|it| it.by_launch.get_mut(&self.launch));
        usages.for_each(|usage| usage.spins = true);
        self.marked_until = rounds.len();
    }
}

impl Usage {
    fn of(sample: &Sample, spins: bool) -> Self {
        let (ran, threads) = (sample.ran(), sample.threads.iter());
        let bystanders = threads.clone().filter(|thread| thread.ran < ran / SPINNING_ONE_IN);
        Self {
            ran,
            longest_wait: threads.map(|it| it.waited).max().unwrap_or_default(),
            longest_bystander_wait: bystanders.map(|it| it.waited).max().unwrap_or_default(),
            spins,
        }
    }
}

impl Round {
    fn new(wall: Duration, speed: u32, cores: u32) -> Self {
        Self { wall, speed, capacity: wall * cores, by_launch: BTreeMap::new(), lag_position: None }
    }

    /// The longest wait for a processor that no spin caused, if it is long enough to matter.
    fn lag(&self) -> Option<Kind> {
        let usages = self.by_launch.values();
        let spun: Duration = usages.clone().filter(|it| it.spins).map(|it| it.ran).sum();
        let wait = |it: &Usage| if it.spins { it.longest_bystander_wait } else { it.longest_wait };
        let lag = usages.map(wait).max()? * self.speed;
        let is_the_machines = spun < self.capacity.mul_f64(MOST_OF_THE_MACHINE);
        let period = PERIOD.max(SOUNDING_PERIOD * self.speed);
        lag_event(lag).filter(|_| is_the_machines && lag > period / 3)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::history::{FORMAT, Header, Timing};
    use crate::scenario::{self, Declaration, Generation};

    /// The events of 4 s on two cores at speed 10. In every 200 ms, each thread of one process
    /// runs and waits for the given milliseconds.
    fn events(threads: &[(u64, u64)]) -> Vec<Kind> {
        let text = "{format: 1, name: any, topics: {orders: {}}, steps: [start: a]}";
        let recorder = Recorder::new(Header {
            format: FORMAT,
            scenario: scenario::parse(text).unwrap(),
            client: "imaginary".into(),
            declaration: Declaration::complete(),
            participants: Vec::new(),
            broker: "model".into(),
            generation: Generation::Five,
            timing: Timing::Live { speed: 10 },
            seed: 0,
            generated: false,
        });
        let (process, clients) = (tempfile::tempdir().unwrap(), Clients::default());
        clients.add("a".into(), ThreadTimes::of(process.path()));
        for round in 1..=20 {
            for (id, (ran, waited)) in threads.iter().enumerate() {
                let thread = process.path().join(format!("task/{id}"));
                let totals = format!("{}000000 {}000000 1", ran * round, waited * round);
                fs::create_dir_all(&thread).unwrap();
                fs::write(thread.join("schedstat"), totals).unwrap();
            }
            let round = Round::new(Duration::from_millis(200), 10, 2);
            clients.0.borrow_mut().sample(round, &BTreeMap::new(), &recorder);
        }
        clients.retract_lag_of_spins(&recorder);
        recorder.take().events.into_iter().map(|event| event.kind).collect()
    }

    fn spinning(cpu_ms: u64) -> Kind {
        Kind::Spinning { process: "a".into(), wall_ms: 3000, cpu_ms }
    }

    #[test]
    fn a_starved_process_is_the_machines_lag() {
        assert_eq!(events(&[(2, 100), (1, 20)]), vec![Kind::Lag { lag_ms: 1000 }; 20]);
    }

    #[test]
    fn a_spin_is_recorded_once_and_leaves_no_lag_even_from_before_it_was_certain() {
        assert_eq!(events(&[(100, 100), (1, 20)]), [spinning(1515)]);
    }

    #[test]
    fn a_thread_beside_a_spin_lags_unless_the_spin_fills_the_machine() {
        let mut expected = vec![Kind::Lag { lag_ms: 900 }; 20];
        expected.insert(14, spinning(765));
        assert_eq!(events(&[(50, 150), (1, 90)]), expected);
        assert_eq!(events(&[(120, 80), (120, 80), (120, 80), (1, 90)]), [spinning(5415)]);
    }
}
