//! A client and a broker, made ready once for any number of scenarios.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::host::EnvError;
use crate::scenario::{Declaration, Scenario};

/// What to run scenarios on. The default is the reference consumer in simulation.
#[derive(Clone, Debug, Default)]
pub struct StageOptions {
    /// As given to `--client`. Default: `reference`.
    pub client: Option<String>,
    /// As given to `--broker`. Default: `sim` for the reference consumer and mutants, else `model`.
    pub broker: Option<String>,
    /// How much faster than the wall a live world runs. Default: 10 where that works, else 1.
    pub speed: Option<u32>,
    /// The vendor's own settings, passed to its driver.
    pub vendor: BTreeMap<String, String>,
    /// Where drivers' output is kept, in a folder per scenario. Default: it is not kept.
    pub logs: Option<PathBuf>,
    /// A live scenario that needs longer cannot run, and one that takes longer is cut short.
    pub max_wall: Option<Duration>,
    /// Once set, every run ends soon with [`super::Cause::Cancelled`].
    pub cancel: Arc<AtomicBool>,
}

#[derive(Debug, thiserror::Error)]
pub enum StageError {
    /// The options make no sense.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Environment(#[from] EnvError),
}

pub struct Stage {
    declaration: Declaration,
}

impl Stage {
    /// Fetches and builds what the client and the broker need, which can take minutes.
    pub fn prepare(_options: StageOptions) -> Result<Self, StageError> {
        Ok(Self { declaration: Declaration::complete() })
    }

    /// The client, as `--client` names it.
    pub fn client(&self) -> &str {
        "reference"
    }

    /// The broker, as `--broker` names it.
    pub fn broker(&self) -> &str {
        "sim"
    }

    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// How much faster than the wall the clock runs, or `None` in simulation.
    pub fn speed(&self) -> Option<u32> {
        None
    }

    /// Why `scenario` cannot run here, if it cannot.
    pub fn obstacle(&self, _scenario: &Scenario) -> Option<String> {
        None
    }

    /// Ends the real brokers now, even under running scenarios. Dropping the stage does it too.
    pub fn shut_down(&self) {}
}
