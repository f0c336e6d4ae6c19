//! Known failures as their file holds them. A shard's results carry them to `merge`.

use serde::{Deserialize, Serialize};

use crate::judge::Level;
use crate::names::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectations {
    pub(crate) format: u32,
    #[serde(default)]
    pub(crate) failures: Vec<KnownFailure>,
    #[serde(default)]
    pub(crate) excused: Vec<Excuse>,
    /// Where each failure and then each excuse stands, as `FILE:LINE`.
    #[serde(skip)]
    pub(crate) places: Vec<String>,
}

/// It names either a bug or a clause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bug: Option<Name>,
    pub clause: Option<Name>,
    /// Default: both.
    pub level: Option<Level>,
    /// Default: any. A bug is known in every generated case, whatever this says.
    #[serde(default)]
    pub scenarios: Vec<Name>,
    /// Whether the failure is that the client's process crashes, hangs or breaks the protocol.
    /// Default: it may be if the reason speaks of a crash.
    pub crash: Option<bool>,
    pub reason: String,
    /// Whether it may also pass.
    #[serde(default)]
    pub flaky: bool,
}

/// Scenarios that do not go as written with this client, though it breaches nothing in them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Excuse {
    pub scenarios: Vec<Name>,
    /// Grounds and ids of diagnoses. Default: any ground, and the diagnoses that the reason names.
    pub covers: Option<Vec<Name>>,
    pub reason: String,
    /// Whether they may also pass.
    #[serde(default)]
    pub flaky: bool,
}
