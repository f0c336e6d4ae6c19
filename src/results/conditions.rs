//! All that bears on a run's verdicts, beside its client, its broker and its scenarios.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// When the run began, in the form of RFC 3339.
    pub date: String,
    /// The operating system and the kind of processor.
    pub machine: String,
    /// Of the client's artifact.
    pub digest: Option<String>,
    /// None in simulation.
    pub clock: Option<LiveClock>,
    /// What was done to the client so that it kept the run's time, if anything.
    pub client_clock: Option<String>,
    /// Each `KEY=VALUE` of `--set`, with secrets masked.
    pub settings: Vec<String>,
    pub build_flags: Vec<String>,
    pub strict: bool,
    pub seed: Option<u64>,
    /// The file of known failures.
    pub expect: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveClock {
    /// It skips idle time.
    Virtual,
    /// The wall's, times the run's speed.
    Faster,
    Wall,
}
