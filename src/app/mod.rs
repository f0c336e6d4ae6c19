//! A user's own application under test: started as it is, watched on the wire, and judged by its effects.

mod drain;
mod effects;
mod fitting;
mod instances;
mod keys;
mod stage;
mod traffic;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use fitting::SUITE;
pub use keys::Templates;

use crate::history::{self, Header, Recorder, Timing};
use crate::host::{Context, EnvError};
use crate::names::Name;
use crate::net::Tasks;
use crate::results::{Ground, Verdict};
use crate::run::{Rules, Stopwatch, Trial};
use crate::scenario::{Declaration, Scenario, Span};
use stage::Stage;

const CANCEL_CHECK_PERIOD: Duration = Duration::from_millis(100);

/// An application, and how to test it.
pub struct App {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Its command line as reports may show it.
    pub name: String,
    pub topic: Name,
    /// Default: one that it subscribes to.
    pub tag: Option<Name>,
    pub templates: Templates,
    /// The shell command that prints one line for each effect.
    pub effects: String,
    /// How long it may idle before it subscribes.
    pub start_timeout: Duration,
    /// How long it may idle before a missing effect is a loss.
    pub effect_timeout: Duration,
    pub max_wall: Duration,
    /// Where its output is kept, in a folder per scenario.
    pub logs: PathBuf,
    /// Once set, the running scenario ends soon.
    pub cancel: Arc<AtomicBool>,
}

/// Why a scenario cannot go on. None of these is a verdict on the application's messages.
struct Halt {
    verdict: Verdict,
    text: String,
}

impl Halt {
    fn inconclusive(cause: impl ToString) -> Self {
        Self { verdict: Verdict::Inconclusive, text: cause.to_string() }
    }
}

impl From<EnvError> for Halt {
    fn from(error: EnvError) -> Self {
        Self { verdict: Verdict::Error, text: error.to_string() }
    }
}

impl App {
    /// Runs and judges one scenario. It blocks, and must not be called inside an async runtime.
    pub fn trial(&self, scenario: &Scenario) -> Trial {
        if let Some(obstacle) = fitting::obstacle(scenario) {
            let mut skipped = Trial::unjudged(scenario, Verdict::Skipped, obstacle);
            skipped.result.reasons.iter_mut().for_each(|it| it.ground = Ground::NotAsWritten);
            return skipped;
        }
        let (watch, fitted) = (Stopwatch::start(), fitting::fit(scenario, &self.topic));
        let recorder = Recorder::new(self.header(fitted));
        let halt = self.run(&recorder).err();
        recorder.finish(halt.is_none());
        let mut trial = Trial::judged(recorder.take(), Rules::default());
        let result = &mut trial.result;
        if let Some(Halt { verdict, text }) = halt {
            // What had yet to happen is no news.
            result.reasons.retain(|reason| reason.verdict >= Verdict::Error);
            result.fates.clear();
            let ground =
                if verdict == Verdict::Skipped { Ground::NotAsWritten } else { Ground::Unfinished };
            result.add_reason_on(ground, verdict, text);
        }
        if !scenario.listener.is_empty() {
            result.departures.push("the listener is the application's own".into());
        }
        if scenario.expect.duplicates.is_some() || scenario.expect.drained_within.is_some() {
            result
                .departures
                .push("`duplicates` and `drained_within` need a listener's calls".into());
        }
        result.settle();
        result.wall_ms = watch.millis();
        trial
    }

    /// Fails if the topic or the tag is not one that RocketMQ takes.
    pub fn check(&self, scenario: &Scenario) -> Result<(), String> {
        fitting::check(scenario, &self.topic, self.tag.as_ref())
    }

    fn run(&self, recorder: &Recorder) -> Result<(), Halt> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let tasks = Tasks::default();
        let play = Stage::run(self, recorder, tasks.spawner());
        let limited = async {
            tokio::select! {
                biased;
                () = self.cancelled() => Ok(()),
                () = tokio::time::sleep(self.max_wall) => Err(Halt::inconclusive(format!(
                    "the application was still at work after {}; raise --max-wall",
                    Span(self.max_wall)
                ))),
                outcome = tasks.run_until(play) => outcome,
            }
        };
        let outcome = runtime.context("cannot start a runtime")?.block_on(limited);
        // An interruption ends processes, and what follows from that is no news.
        match self.is_cancelled() {
            true => Err(Halt::inconclusive("the run was interrupted")),
            false => outcome,
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    async fn cancelled(&self) {
        while !self.is_cancelled() {
            tokio::time::sleep(CANCEL_CHECK_PERIOD).await;
        }
    }

    fn header(&self, scenario: Scenario) -> Header {
        Header {
            format: history::FORMAT,
            generation: scenario.broker.generation.unwrap_or_default(),
            scenario,
            client: self.name.clone(),
            declaration: Declaration::default(),
            participants: Vec::new(),
            broker: "model".into(),
            timing: Timing::Live { speed: 1 },
            seed: 0,
            generated: false,
        }
    }
}
