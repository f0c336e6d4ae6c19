//! What one scenario showed, as results.json holds it.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::{FateGroup, Shrinking};
use crate::judge::{Diagnosis, Finding};
use crate::names::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: Name,
    /// Whose result it is, in a comparison of several clients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// Each consumer's client, if several ran as one group.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<Name, String>,
    pub verdict: Verdict,
    /// What decided the verdict, apart from clauses and diagnoses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    /// What would have counted against it, were it not declared or beside the point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<String>,
    /// What the scenario says, and did not happen or apply. It leaves the verdict alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub departures: Vec<String>,
    /// Relative to the folder of results.json. A scenario that never began has none.
    pub history: Option<String>,
    pub wall_ms: u64,
    pub scenario_ms: u64,
    /// How many consumers, listener rules and steps its scenario has.
    #[serde(default)]
    pub size: usize,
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
    #[serde(default)]
    pub ground: Ground,
}

/// The kind of a reason, by which an excuse covers it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumIter, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ground {
    /// Something that the scenario asks for did not happen.
    #[default]
    NotAsWritten,
    /// A limit on events or time ended it.
    CutShort,
    /// It would outlast `--max-wall`.
    MaxWall,
    /// The machine fell behind during a seeming breach.
    Lag,
    /// Nothing excuses it: the harness failed or was interrupted, or the history's file is cut off.
    Unfinished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClauseResult {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// Whether one of the breaches is that a process crashed, hung or broke the protocol.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crash: bool,
    /// Whether a `fail` or `inconclusive` here leaves the scenario's verdict alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warning: bool,
    /// The reason that an expectations file gives for its breach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// The reasons that it gives for bugs, by their ids. They may cover only some of the breaches.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub known_bugs: BTreeMap<Name, String>,
}

impl Deref for ClauseResult {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.finding
    }
}

impl DerefMut for ClauseResult {
    fn deref_mut(&mut self) -> &mut Finding {
        &mut self.finding
    }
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

impl ScenarioResult {
    pub fn add_reason(&mut self, verdict: Verdict, text: impl Into<String>) {
        self.add_reason_on(Ground::default(), verdict, text);
    }

    pub fn add_reason_on(&mut self, ground: Ground, verdict: Verdict, text: impl Into<String>) {
        self.reasons.push(Reason { verdict, text: text.into(), ground });
        self.verdict = self.verdict.max(verdict);
    }

    pub fn has_ground(&self, ground: Ground) -> bool {
        self.reasons.iter().any(|reason| reason.ground == ground)
    }

    /// The diagnoses that fail it.
    pub fn harms(&self) -> impl Iterator<Item = &Diagnosis> {
        self.diagnoses.iter().filter(|it| it.status == Status::Fail).map(|it| &it.diagnosis)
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

    /// Makes its known breaches count again.
    pub fn forget_known_failures(&mut self) {
        let mut was_known = false;
        for clause in &mut self.clauses {
            clause.known_bugs.clear();
            if clause.known.take().is_some() {
                (clause.status, was_known) = (Status::Fail, true);
            }
        }
        if was_known {
            self.settle();
        }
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
        let counts = |it: &&ClauseResult| !it.warning && self.verdict != Verdict::Skipped;
        let clauses = self.clauses.iter().filter(|it| it.status == status).filter(counts);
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
