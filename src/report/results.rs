//! What a run found, as results.json holds it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{Certification, Explored, FateGroup, Shrinking};
use crate::contract::{Diagnosis, Level, Violation};
use crate::input::{InputError, Source};
use crate::names::Name;
use crate::scenario::MOST_MESSAGES;

/// The newest format of results.json.
const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// The version of the kit that wrote them.
    #[serde(default)]
    pub hotfire: String,
    pub client: String,
    pub broker: String,
    /// How much faster than the wall a live world ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<u32>,
    #[serde(default)]
    pub wall_ms: u64,
    /// As given to `--shard`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    /// Whether the run ended, or was last saved, before its last scenario.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Entries of the expectations file that no longer hold. Each fails the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_expectations: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explored: Option<Explored>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certification: Option<Certification>,
    pub scenarios: Vec<ScenarioResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: Name,
    /// Whose result it is, in a comparison of several clients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    pub verdict: Verdict,
    /// What decided the verdict, apart from clauses and diagnoses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    /// Relative to the folder of results.json. A scenario that never began has none.
    pub history: Option<String>,
    pub wall_ms: u64,
    pub scenario_ms: u64,
    /// The speed of the live run that is reported, which is lower after a repeat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The shrunk scenario of a generated case, relative to the folder of results.json.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduction: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shrinking: Option<Shrinking>,
    /// The command that runs it again.
    #[serde(default)]
    pub repeat: String,
    #[serde(default)]
    pub proves: Vec<Name>,
    /// The profile of a certificate that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Name>,
    pub clauses: Vec<ClauseResult>,
    pub diagnoses: Vec<DiagnosisResult>,
    #[serde(default)]
    pub fates: Vec<FateGroup>,
}

/// How a scenario ended. A later one outweighs an earlier one.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// It exercised what it proves, and nothing that counts was breached.
    #[default]
    Pass,
    /// The client or the broker cannot do what it needs.
    Skipped,
    /// It ran, and shows neither that the client is right nor that it is wrong.
    Inconclusive,
    /// The harness or its environment failed.
    Error,
    /// A clause was breached, or what the scenario expects did not come true.
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub verdict: Verdict,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClauseResult {
    pub id: Name,
    pub level: Level,
    pub hits: u64,
    pub status: Status,
    /// The first few breaches.
    pub violations: Vec<Violation>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub breaches: u64,
    /// Whether a `fail` or `inconclusive` here leaves the scenario's verdict alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warning: bool,
    /// Why it is inconclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// The reason that an expectations file gives for its breach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pass,
    Fail,
    Expected,
    Unexercised,
    Inconclusive,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiagnosisResult {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// `expected`, `fail`, or `pass` where it does not count against the scenario.
    pub status: Status,
}

/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Breached = 1,
    Usage = 2,
    Inconclusive = 3,
    Environment = 4,
}

impl Results {
    pub const FILE: &str = "results.json";

    pub fn new(client: &str, broker: &str, speed: Option<u32>) -> Self {
        Self {
            format: FORMAT,
            hotfire: env!("CARGO_PKG_VERSION").into(),
            client: client.into(),
            broker: broker.into(),
            speed,
            wall_ms: 0,
            shard: None,
            interrupted: false,
            stale_expectations: Vec::new(),
            explored: None,
            certification: None,
            scenarios: Vec::new(),
        }
    }

    pub fn open(path: &Path) -> Result<Self, InputError> {
        let results: Self = Source::open_json(path, MOST_BYTES)?.json(FORMAT)?;
        // Reports walk through these numbers.
        for fate in results.scenarios.iter().flat_map(|it| &it.fates) {
            if fate.messages.0.iter().any(|range| u64::from(range.end) > MOST_MESSAGES) {
                let cause = format!("no scenario has the messages `{}`", fate.messages);
                return Err(InputError::new(path.display(), cause));
            }
        }
        Ok(results)
    }

    /// Adds another part of the same run.
    pub fn absorb(&mut self, part: Self) {
        self.wall_ms = self.wall_ms.max(part.wall_ms);
        self.interrupted |= part.interrupted;
        self.stale_expectations.extend(part.stale_expectations);
        self.scenarios.extend(part.scenarios);
        if let Some(more) = part.explored {
            let none_yet = Explored { seed: more.seed, ..Explored::default() };
            self.explored.get_or_insert(none_yet).absorb(more);
        }
    }

    /// The runs of several clients as one, in which each scenario names its client.
    pub fn side_by_side(runs: Vec<Self>) -> Self {
        let names = |name: fn(&Self) -> &str| {
            Vec::from_iter(runs.iter().map(name).collect::<BTreeSet<_>>())
        };
        let (clients, brokers) = (names(|run| &run.client), names(|run| &run.broker));
        let one_broker = brokers.len() == 1;
        let mut all = Self::new(&clients.join(", "), &brokers.join(", "), None);
        for mut run in runs {
            let Self { client, broker, .. } = &run;
            let label = if one_broker { client.clone() } else { format!("{client} on {broker}") };
            run.scenarios.iter_mut().for_each(|scenario| scenario.client = Some(label.clone()));
            all.absorb(run);
        }
        all
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.scenarios.iter().filter(|scenario| scenario.verdict == verdict).count()
    }

    pub fn exit(&self) -> Exit {
        let explored = self.explored.as_ref().is_some_and(|explored| explored.cases > 0);
        let judged = explored || self.count(Verdict::Pass) > 0;
        match self.scenarios.iter().map(|scenario| scenario.verdict).max().unwrap_or_default() {
            _ if !self.stale_expectations.is_empty() => Exit::Breached,
            Verdict::Fail => Exit::Breached,
            Verdict::Error => Exit::Environment,
            Verdict::Pass | Verdict::Skipped if judged && !self.interrupted => Exit::Passed,
            _ => Exit::Inconclusive,
        }
    }
}

impl ScenarioResult {
    pub fn add_reason(&mut self, verdict: Verdict, text: impl Into<String>) {
        self.reasons.push(Reason { verdict, text: text.into() });
        self.verdict = self.verdict.max(verdict);
    }

    /// Derives the verdict from the clauses, diagnoses and reasons.
    pub fn settle(&mut self) {
        let clauses = self.clauses.iter().filter(|it| !it.warning).map(|it| it.status);
        let statuses = clauses.chain(self.diagnoses.iter().map(|it| it.status));
        let verdicts = statuses.map(|status| match status {
            Status::Fail => Verdict::Fail,
            Status::Inconclusive => Verdict::Inconclusive,
            _ => Verdict::Pass,
        });
        let reasons = self.reasons.iter().map(|reason| reason.verdict);
        self.verdict = verdicts.chain(reasons).max().unwrap_or_default();
    }

    /// The breached clauses that fail it.
    pub fn failures(&self) -> impl Iterator<Item = &ClauseResult> {
        self.clauses.iter().filter(|clause| clause.status == Status::Fail && !clause.warning)
    }

    /// The breached clauses that do not.
    pub fn warnings(&self) -> impl Iterator<Item = &ClauseResult> {
        self.clauses.iter().filter(|clause| clause.status == Status::Fail && clause.warning)
    }

    /// Why it has its verdict, in one line. Empty for a pass.
    pub fn headline(&self) -> String {
        let status =
            if self.verdict == Verdict::Fail { Status::Fail } else { Status::Inconclusive };
        let clauses = self.clauses.iter().filter(|it| it.status == status && !it.warning);
        let diagnoses = self.diagnoses.iter().filter(|it| it.status == status);
        let reasons = self.reasons.iter().filter(|reason| reason.verdict == self.verdict);
        let mut parts: Vec<_> = (clauses.map(|clause| clause.id.as_str()))
            .chain(diagnoses.map(|found| found.diagnosis.id.as_str()))
            .chain(reasons.filter_map(|reason| reason.text.lines().next()))
            .collect();
        parts.dedup();
        parts.join(", ")
    }
}
