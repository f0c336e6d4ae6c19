//! Where scenarios run: in simulation, or live on real sockets and processes.

pub mod cluster;
pub mod driver;
pub mod host;
mod stage;

pub use stage::{Stage, StageError, StageOptions};

use crate::history::History;
use crate::scenario::Scenario;
use host::EnvError;

/// What differs between two runs of one scenario on one stage.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempt {
    pub seed: u64,
    /// Whether the scenario came from the seed.
    pub generated: bool,
    /// A speed below the stage's, to repeat a live run that lagged.
    pub speed: Option<u32>,
}

/// A run that the harness or its environment failed. What a client does wrong is never one.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub cause: Cause,
    /// What happened until then, if the scenario had begun.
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
pub fn execute(_scenario: &Scenario, _stage: &Stage, _attempt: Attempt) -> Result<History, Error> {
    Err(Error { cause: EnvError::new("no world can run a scenario yet").into(), history: None })
}
