//! Plays a scenario, in simulation or live on real sockets and processes, and returns its history.

mod clock_test;
mod embedded;
mod hosted;
mod interpreter;
mod length;
mod lineup;
mod listener;
mod live;
mod machine;
mod rulebook;
mod session;
mod sim;
mod testbed;

#[cfg(test)]
mod tests;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use hosted::{Entrance, Hosted};
pub use interpreter::{Application, Interpreter, serving};
pub use rulebook::Rulebook;
pub use testbed::{Testbed, TestbedError, TestbedOptions};

use crate::history::{History, Recorder};
use crate::host::EnvError;
use crate::scenario::Scenario;

/// What differs between two runs of one scenario on one testbed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempt {
    pub seed: u64,
    /// Whether the scenario came from the seed.
    pub generated: bool,
    /// A speed below the testbed's, to repeat a live run that lagged.
    pub speed: Option<u32>,
    /// Whether every process is started for this run alone, to confirm what a reused one did.
    pub fresh: bool,
}

/// A run that the harness or its environment failed. What a client does wrong is never one.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub cause: Cause,
    /// What happened until then, if the scenario had begun. It has its last event only if it can be
    /// judged, which is after an interruption of a live world that was otherwise sound.
    pub history: Option<Box<History>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("the run was interrupted")]
    Cancelled,
    #[error(transparent)]
    Environment(#[from] EnvError),
    #[error("hotfire itself failed, which is a bug in it: {0}")]
    Panic(String),
}

/// Runs a valid scenario on the calling thread, which must not be inside an async runtime.
pub fn execute(scenario: &Scenario, testbed: &Testbed, attempt: Attempt) -> Result<History, Error> {
    let recorder = Recorder::new(testbed.header(scenario, attempt));
    let outcome = contain(|| testbed.run(scenario, &recorder)).and_then(|outcome| outcome);
    let mut history = recorder.take();
    match outcome {
        Ok(()) => Ok(history),
        Err(cause) => {
            if !matches!(cause, Cause::Cancelled) && !history.is_cut_off() {
                // Without its last event, `check` too takes it for a run that went wrong.
                history.events.pop();
            }
            // An interruption ends processes, and what follows from that is no news.
            let cause = if testbed.is_cancelled() { Cause::Cancelled } else { cause };
            Err(Error { cause, history: (!history.events.is_empty()).then(|| history.into()) })
        }
    }
}

/// Lets a bug in hotfire end one scenario, and not the run.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| Cause::Panic(panic_message(&*panic)))
}

fn panic_message(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked").into()
}
