//! Holds the model to a real broker: both get the same generated requests, and must agree.
//!
//! `HOTFIRE_FIDELITY_VERSION`, `HOTFIRE_FIDELITY_SEQUENCES` and `HOTFIRE_FIDELITY_SEED` choose the
//! release, the number of sequences and the first one's seed.

mod observe;
mod side;
mod steps;
mod topology;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::side::{Place, Side};
use self::steps::Step;
use crate::broker::{ModelCluster, ModelOptions};
use crate::cluster::{Cluster, Lease, Pool, RealBroker};
use crate::net::{Loopback, MemoryNetwork, Pace, Tasks};
use crate::operator::tests::does_its_whole_job;

const VERSIONS: [&str; 3] = ["4.9.5", "5.3.3", "5.5.0"];
/// Small caps, so that short sequences reach them, and the shortest delay there is.
const SETTINGS: &str =
    r#"{"delay_levels": "1s", "reply_max_messages": 4, "reply_max_size": "4KiB"}"#;
const DELAY: Duration = Duration::from_millis(1050);
/// A real broker indexes, notifies and registers a moment after it has answered.
const SETTLE_LIMIT: Duration = Duration::from_secs(10);
/// Sequences mostly wait for delayed records, so many run at once.
const SIDE_BY_SIDE: usize = 25;
const SHRINK_LIMIT: Duration = Duration::from_secs(20);

fn setting<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str, default: &str) -> T {
    let name = format!("HOTFIRE_FIDELITY_{name}");
    std::env::var(&name).as_deref().unwrap_or(default).parse().expect(&name)
}

async fn on_real_broker(version: &str, settings: &str, test: impl AsyncFnOnce(&Lease, Place)) {
    let pool = Pool::new(RealBroker::Apache { version: version.into() });
    let scenario = format!(
        r#"{{"format": 1, "name": "test", "topics": {{}}, "steps": [], "broker": {settings}}}"#
    );
    let lease = pool.lease(&serde_json::from_str(&scenario).unwrap(), 1).await.unwrap();
    let tasks = Tasks::default();
    let place = Place {
        network: Rc::new(Loopback),
        clock: Pace::starting_now(1).clock(),
        spawner: tasks.spawner(),
        name_server: lease.name_servers()[0].1,
    };
    tasks.run_until(test(&lease, place)).await;
}

/// A model with the generation and the settings of a real cluster.
async fn model_like(lease: &Lease, real: &Place) -> (ModelCluster, Place) {
    let (network, clock) = (Rc::new(MemoryNetwork::default()), real.clock.clone());
    let options = ModelOptions { generation: lease.generation(), ..ModelOptions::default() };
    let starting =
        ModelCluster::start(network.clone(), clock, &real.spawner, lease.settings(), options);
    let cluster = starting.await.unwrap();
    let place = Place { network, name_server: cluster.name_servers()[0].1, ..real.clone() };
    (cluster, place)
}

#[tokio::test]
#[ignore = "needs java and mvn"]
async fn the_operator_does_its_whole_job_on_real_brokers() {
    for version in VERSIONS {
        on_real_broker(version, "{}", async |_, place| {
            let operator = place.operator();
            does_its_whole_job(&operator, "job").await;
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs java and mvn"]
async fn the_model_answers_as_a_real_broker_does() {
    let version: String = setting("VERSION", "5.3.3");
    let (count, first): (u64, u64) = (setting("SEQUENCES", "25"), setting("SEED", "0"));
    on_real_broker(&version, SETTINGS, async |lease, real| {
        let trial =
            Trial { lease, real, version: &version, runs: Cell::new(0), seen: Default::default() };
        let outcomes = futures_util::stream::iter(first..first + count)
            .map(|seed| trial.check(seed))
            .buffer_unordered(SIDE_BY_SIDE);
        let failure = outcomes.filter_map(|it| std::future::ready(it.err())).next().await;
        println!("replies that agreed, by request and code: {:?}", trial.seen.borrow());
        if let Some(failure) = failure {
            let Failure { seed, steps, difference } = trial.shrink(failure).await;
            panic!("seed {seed}: after {steps:?}\n{difference}");
        }
    })
    .await;
}

struct Trial<'a> {
    lease: &'a Lease,
    real: Place,
    version: &'a str,
    runs: Cell<u32>,
    seen: std::cell::RefCell<BTreeMap<(i32, i32), u32>>,
}

struct Failure {
    seed: u64,
    steps: Vec<Step>,
    difference: String,
}

impl Trial<'_> {
    async fn check(&self, seed: u64) -> Result<(), Failure> {
        let mut runner =
            TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
        let mut steps = steps::sequence().new_tree(&mut runner).unwrap().current();
        let Err((at, difference)) = self.compare(&steps).await else { return Ok(()) };
        steps.truncate(at + 1);
        Err(Failure { seed, steps, difference })
    }

    /// A try takes seconds, too long for proptest's own shrinking, so this only drops steps.
    async fn shrink(&self, mut failure: Failure) -> Failure {
        let deadline = self.real.clock.now() + SHRINK_LIMIT;
        for index in (0..failure.steps.len()).rev() {
            let steps = [&failure.steps[..index], &failure.steps[index + 1..]].concat();
            if self.real.clock.now() < deadline
                && let Err((_, difference)) = self.compare(&steps).await
            {
                failure = Failure { steps, difference, ..failure };
            }
        }
        failure
    }

    /// The first difference, with the index of the step that showed it.
    async fn compare(&self, steps: &[Step]) -> Result<(), (usize, String)> {
        let prefix = format!("s{}", self.runs.replace(self.runs.get() + 1));
        let (_cluster, place) = model_like(self.lease, &self.real).await;
        let model = Side::set_up(&place, &prefix, self.version).await;
        let real = Side::set_up(&self.real, &prefix, self.version).await;
        let outcome = self.in_lockstep(steps, &model, &real).await;
        real.clean_up().await;
        outcome
    }

    async fn in_lockstep(
        &self,
        steps: &[Step],
        model: &Side,
        real: &Side,
    ) -> Result<(), (usize, String)> {
        for (at, step) in steps.iter().enumerate() {
            let (expected, actual) = tokio::join!(model.take(step), real.take(step));
            same(&expected, &actual).map_err(|difference| (at, difference))?;
            if let Some(reply) = &actual {
                *self.seen.borrow_mut().entry((reply.request, reply.code)).or_default() += 1;
            }
            if step.may_delay() {
                self.real.clock.sleep(DELAY).await;
            }
            let state = model.state().await;
            self.settle(&state, async || real.state().await).await.map_err(|it| (at, it))?;
        }
        let contents = model.contents().await;
        self.settle(&contents, async || real.contents().await).await.map_err(|it| (steps.len(), it))
    }

    async fn settle(
        &self,
        expected: &String,
        look: impl AsyncFn() -> String,
    ) -> Result<(), String> {
        let (clock, mut pause) = (&self.real.clock, Duration::from_millis(2));
        let deadline = clock.now() + SETTLE_LIMIT;
        loop {
            let outcome = same(expected, &look().await);
            if outcome.is_ok() || clock.now() > deadline {
                return outcome;
            }
            clock.sleep(pause).await;
            pause = DELAY.min(pause * 2);
        }
    }
}

fn same<T: PartialEq + std::fmt::Debug>(model: &T, real: &T) -> Result<(), String> {
    if model == real { Ok(()) } else { Err(format!("model: {model:?}\nreal:  {real:?}")) }
}
