//! A client and a broker, made ready once for any number of scenarios.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::lineup::{Client, Lineup};
use super::{Attempt, Cause, clock_test, length, live, sim};
use crate::client::{ClientSpec, Driver};
use crate::cluster::{BrokerSpec, Pool};
use crate::history::{self, Header, Participant, Recorder, Timing};
use crate::host::clock::VirtualClock;
use crate::host::{EnvError, notice, shortage};
use crate::scenario::{Declaration, Generation, Scenario, Span};

const DEFAULT_SPEED: u32 = 10;
/// Far beyond what any client can follow. Near a billion, every timer is due at once.
const MOST_SPEED: u32 = 100_000;

/// What to run scenarios on. The default is the reference consumer in simulation.
#[derive(Clone, Debug, Default)]
pub struct TestbedOptions {
    /// As given to `--client`. A scenario's processes take them in turn. Default: `reference`.
    pub clients: Vec<String>,
    /// As given to `--broker`. Default: `sim` for the reference consumer and mutants, else `model`.
    pub broker: Option<String>,
    /// How much faster than the wall a live world runs. Default: the virtual clock where that
    /// works, else 10 where that works, else 1.
    pub speed: Option<u32>,
    /// The vendor's own settings, passed to its driver.
    pub vendor: BTreeMap<String, String>,
    /// For the tool that builds the driver, or for Java's JVM.
    pub build_flags: Vec<String>,
    /// Whether to measure how much of the client's code runs.
    pub coverage: bool,
    /// Where drivers' output is kept, in a folder per scenario. Default: it is not kept.
    pub logs: Option<PathBuf>,
    /// A live scenario that needs longer cannot run, and one that takes longer is cut short.
    pub max_wall: Option<Duration>,
    /// Once set, every run ends soon with [`super::Cause::Cancelled`].
    pub cancel: Arc<AtomicBool>,
}

#[derive(Debug, thiserror::Error)]
pub enum TestbedError {
    /// The options make no sense.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Environment(#[from] EnvError),
}

/// A client and a broker, made ready for any number of scenarios.
pub struct Testbed {
    pub(super) options: TestbedOptions,
    pub(super) lineup: Lineup,
    pub(super) broker: Broker,
    broker_name: String,
    /// None in simulation, whose ticks depend on the scenario.
    timing: Option<Timing>,
    stages: Mutex<Vec<live::Stage>>,
}

pub(super) enum Broker {
    Model(Generation),
    Real(Box<Pool>),
}

impl Testbed {
    /// Fetches and builds what the client and the broker need, which can take minutes.
    pub fn prepare(options: TestbedOptions) -> Result<Self, TestbedError> {
        let (client_specs, broker_spec) = specs(&options).map_err(TestbedError::Usage)?;
        if options.speed.is_some_and(|speed| speed > MOST_SPEED) {
            return Err(TestbedError::Usage(format!("the speed runs from 1 to {MOST_SPEED}")));
        }
        if client_specs.iter().any(|spec| matches!(spec, ClientSpec::Vendor(_)))
            || matches!(broker_spec, BrokerSpec::Real(_))
        {
            shortage::require_files_for_children()?;
        }
        let lineup = Lineup::prepare(&client_specs, &options)?;
        let broker = Broker::prepare(&broker_spec)?;
        let is_live = !matches!(broker_spec, BrokerSpec::Sim(_));
        let wanted = options.speed.unwrap_or(DEFAULT_SPEED).max(1);
        let speed = is_live.then(|| lineup.usable_speed(broker.usable_speed(wanted)));
        let mut testbed = Self {
            broker_name: broker_spec.to_string(),
            timing: speed.map(|speed| Timing::Live { speed }),
            stages: Mutex::default(),
            options,
            lineup,
            broker: Broker::Model(Generation::default()),
        };
        if speed > Some(1) && testbed.drivers().any(Driver::can_be_virtual) {
            testbed.choose_clock(matches!(broker, Broker::Model(_)))?;
        }
        Ok(Self { broker, ..testbed })
    }

    /// Takes the best clock that the client's timers prove to follow. Real brokers are shared among
    /// scenarios and poll every millisecond, so the virtual clock is for the model alone.
    fn choose_clock(&mut self, is_for_model: bool) -> Result<(), EnvError> {
        let scenario = clock_test::scenario(self.declaration(), self.lineup.clients.len());
        let (paced, can_skip) = (self.timing, self.drivers().all(Driver::can_be_virtual));
        let logs = self.options.logs.take();
        let reused = self.drivers().any(Driver::is_reusable);
        let may_be_virtual = is_for_model && self.options.speed.is_none();
        let mut follows = |timing| {
            self.timing = Some(timing);
            // The caller may be inside a runtime.
            let run = || super::execute(&scenario, self, Attempt::default());
            match std::thread::scope(|scope| scope.spawn(run).join()) {
                Ok(Ok(history)) => clock_test::timers_followed(&history),
                _ => Ok(false),
            }
        };
        let skipping = Timing::Virtual { reused: reused && may_be_virtual };
        self.timing = if can_skip && follows(skipping)? {
            if may_be_virtual { Some(skipping) } else { paced }
        } else if follows(Timing::Live { speed: clock_test::SPEED })? {
            paced
        } else {
            notice(&format!(
                "running at the wall's speed: the timers of {} follow neither of hotfire's clocks",
                self.client()
            ));
            Some(Timing::Live { speed: 1 })
        };
        self.options.logs = logs;
        Ok(())
    }

    pub(super) fn take_stage(&self) -> Result<live::Stage, EnvError> {
        let idle = self.stages.lock().unwrap_or_else(PoisonError::into_inner).pop();
        idle.map_or_else(
            || Ok(live::Stage { dial: VirtualClock::starting_now()?, idle: Vec::new() }),
            Ok,
        )
    }

    pub(super) fn return_stage(&self, stage: live::Stage) {
        self.stages.lock().unwrap_or_else(PoisonError::into_inner).push(stage);
    }

    /// The client as `--client` names it, or several in one name.
    pub fn client(&self) -> &str {
        &self.lineup.name
    }

    /// Each client with its own declaration.
    pub fn participants(&self) -> &[Participant] {
        &self.lineup.participants
    }

    /// One for each client but the reference consumer and mutants.
    pub fn drivers(&self) -> impl Iterator<Item = &Driver> {
        self.lineup.drivers()
    }

    /// The first of those.
    pub fn driver(&self) -> Option<&Driver> {
        self.drivers().next()
    }

    /// The broker, as `--broker` names it.
    pub fn broker(&self) -> &str {
        &self.broker_name
    }

    /// What every client can do.
    pub fn declaration(&self) -> &Declaration {
        &self.lineup.declaration
    }

    /// How much faster than the wall the clock runs while anything is busy, or `None` in simulation.
    pub fn speed(&self) -> Option<u32> {
        self.timing.and_then(Timing::speed)
    }

    /// Whether idle time costs wall time, as it does neither in simulation nor on the virtual clock.
    pub fn is_paced(&self) -> bool {
        matches!(self.timing, Some(Timing::Live { .. }))
    }

    /// Why `scenario` cannot run here, if it cannot.
    pub fn obstacle(&self, scenario: &Scenario) -> Option<String> {
        if let Some(lack) = self.lineup.obstacle(scenario) {
            return Some(lack);
        }
        let of_broker = match &self.broker {
            Broker::Model(Generation::Four)
                if scenario.holds_leases() && scenario.broker.generation.is_none() =>
            {
                Some(format!("it needs a 5.x broker, and {} is 4.x", self.broker_name))
            }
            Broker::Model(_) => None,
            Broker::Real(pool) => pool.obstacle(scenario),
        };
        of_broker.or_else(|| self.too_long(scenario))
    }

    /// A guess at how long `scenario` takes in its own time, on the short side.
    pub fn length(&self, scenario: &Scenario) -> Duration {
        length::estimate(scenario, self.declaration())
    }

    pub fn too_long(&self, scenario: &Scenario) -> Option<String> {
        let (speed, limit) = self.speed().filter(|_| self.is_paced()).zip(self.options.max_wall)?;
        let wall = self.length(scenario) / speed;
        let (wall_text, limit_text) = (Span::seconds(wall.as_secs()), Span(limit));
        (wall > limit).then(|| {
            format!("it takes about {wall_text} at speed {speed}, and --max-wall is {limit_text}")
        })
    }

    /// Ends the real brokers now, even under running scenarios. Dropping the testbed does it too.
    pub fn shut_down(&self) {
        if let Broker::Real(pool) = &self.broker {
            pool.shut_down();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.options.cancel.load(Ordering::Relaxed)
    }

    pub(super) fn header(&self, scenario: &Scenario, attempt: Attempt) -> Header {
        let generation = match self.broker {
            Broker::Model(generation) => scenario.broker.generation.unwrap_or(generation),
            Broker::Real(_) => Generation::default(),
        };
        let timing = match self.timing {
            Some(Timing::Live { speed }) => {
                Timing::Live { speed: attempt.speed.unwrap_or(speed).clamp(1, speed) }
            }
            Some(Timing::Virtual { reused }) => {
                Timing::Virtual { reused: reused && !attempt.fresh }
            }
            _ => Timing::Simulated { tick_ms: sim::tick(scenario).as_millis() },
        };
        Header {
            format: history::FORMAT,
            scenario: scenario.clone(),
            client: self.client().into(),
            declaration: self.declaration().clone(),
            participants: if let [_] = self.participants() {
                Vec::new()
            } else {
                self.participants().into()
            },
            broker: self.broker_name.clone(),
            generation,
            timing,
            seed: attempt.seed,
            generated: attempt.generated,
        }
    }

    pub(super) fn run(&self, scenario: &Scenario, recorder: &Recorder) -> Result<(), Cause> {
        let timing = recorder.history().header.timing;
        let policy_of = |process: &str| match self.lineup.client_of(scenario, process) {
            Client::Embedded(policy) => *policy,
            Client::Vendor(_) => unreachable!("`specs` refuses to simulate it"),
        };
        match timing {
            _ if self.is_cancelled() => Err(Cause::Cancelled),
            Timing::Live { .. } | Timing::Virtual { .. } => live::run(scenario, self, recorder),
            Timing::Simulated { .. } => {
                sim::run(scenario, policy_of, recorder, &self.options.cancel)
            }
        }
    }
}

fn specs(options: &TestbedOptions) -> Result<(Vec<ClientSpec>, BrokerSpec), String> {
    let clients = Lineup::specs(options)?;
    let vendor = clients.iter().find(|client| matches!(client, ClientSpec::Vendor(_)));
    let broker = options.broker.as_deref().unwrap_or(vendor.map_or("sim", |_| "model"));
    match (broker.parse()?, vendor) {
        (BrokerSpec::Sim(_), Some(client)) => Err(format!(
            "{client} runs in a process of its own, which cannot be simulated; use `--broker model`"
        )),
        (broker, _) => Ok((clients, broker)),
    }
}

impl Broker {
    fn prepare(spec: &BrokerSpec) -> Result<Self, EnvError> {
        match spec {
            BrokerSpec::Sim(generation) | BrokerSpec::Model(generation) => {
                Ok(Self::Model(*generation))
            }
            BrokerSpec::Real(broker) => {
                let pool = Pool::new(broker.clone());
                pool.prepare().map(|()| Self::Real(pool.into()))
            }
        }
    }

    fn usable_speed(&self, wanted: u32) -> u32 {
        match self {
            Self::Model(_) => wanted,
            Self::Real(pool) => pool.speed(wanted),
        }
    }
}
