//! What a run found, as results.json holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::{Certification, Expectations, Explored, FateGroup, Objection, Outcome, Shrinking};
use crate::input::{InputError, Source, secrets};
use crate::judge::{Diagnosis, Excused, Level, Violation};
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
    /// What this shard is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Whole>,
    /// Which shards a merge lacked. Such a run is `interrupted` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_shards: Option<String>,
    /// The error that ended the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abort: Option<Objection>,
    /// Whether `merge` made them, so that they have a grid.md.
    #[serde(skip)]
    pub is_merged: bool,
    /// Whether the run ended, or was last saved, before its last scenario.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Entries of the expectations file that no longer hold. Each fails the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_expectations: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explored: Option<Explored>,
    /// In a comparison, each client's part of `explored`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub explored_by_client: BTreeMap<String, Explored>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certification: Option<Certification>,
    pub scenarios: Vec<ScenarioResult>,
}

/// What all shards of one run have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whole {
    /// All that bears on verdicts, by the flag or the word that a user knows it by.
    pub terms: BTreeMap<String, String>,
    pub expectations: Expectations,
}

/// One client's part of the results.
pub struct Column<'a> {
    pub client: &'a str,
    pub scenarios: &'a [ScenarioResult],
    pub explored: Option<&'a Explored>,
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
    pub id: Name,
    pub level: Level,
    pub hits: u64,
    /// How many obligations the client did not meet, and could not be expected to.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub excused: u64,
    /// The first few causes of those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excuses: Vec<Excused>,
    /// How many obligations the history does not decide.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub undecided: u64,
    pub status: Status,
    /// The first few breaches.
    pub violations: Vec<Violation>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub breaches: u64,
    /// Whether one of the breaches is that a process crashed, hung or broke the protocol.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crash: bool,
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
            whole: None,
            missing_shards: None,
            abort: None,
            is_merged: false,
            interrupted: false,
            stale_expectations: Vec::new(),
            explored: None,
            explored_by_client: BTreeMap::new(),
            certification: None,
            scenarios: Vec::new(),
        }
    }

    pub fn open(path: &Path) -> Result<Self, InputError> {
        let mut results: Self = Source::open_json(path, MOST_BYTES)?.json(FORMAT)?;
        // Reports walk through these numbers.
        for fate in results.scenarios.iter().flat_map(|it| &it.fates) {
            if fate.messages.0.iter().any(|range| u64::from(range.end) > MOST_MESSAGES) {
                let cause = format!("no scenario has the messages `{}`", fate.messages);
                return Err(InputError::new(path.display(), cause));
            }
        }
        let commands = results.scenarios.iter_mut().map(|it| &mut it.repeat);
        let commands = commands.chain(results.certification.iter_mut().map(|it| &mut it.command));
        commands.chain([&mut results.client]).for_each(|line| *line = secrets::mask_command(line));
        Ok(results)
    }

    /// The results with their outcome, as results.json holds them.
    pub fn stored(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            results: &'a Results,
            #[serde(flatten)]
            outcome: Outcome,
        }
        Stored { results: self, outcome: self.outcome() }
    }

    /// One for each client, and so at least one.
    pub fn columns(&self) -> Vec<Column<'_>> {
        let runs = self.scenarios.chunk_by(|a, b| a.client == b.client);
        let runs = runs.filter_map(|run| Some((run.first()?.client.as_deref()?, run)));
        let mut runs: Vec<_> = runs.collect();
        for client in self.explored_by_client.keys() {
            if runs.iter().all(|(listed, _)| listed != client) {
                runs.push((client, &[]));
            }
        }
        if runs.is_empty() {
            let (scenarios, explored) = (&self.scenarios, self.explored.as_ref());
            return vec![Column { client: &self.client, scenarios, explored }];
        }
        let explored = |client| self.explored_by_client.get(client);
        let columns = runs.into_iter();
        columns
            .map(|(client, scenarios)| Column { client, scenarios, explored: explored(client) })
            .collect()
    }

    /// Adds another part of the same run.
    pub fn absorb(&mut self, part: Self) {
        self.wall_ms = self.wall_ms.max(part.wall_ms);
        self.interrupted |= part.interrupted;
        self.missing_shards = self.missing_shards.take().or(part.missing_shards);
        self.abort = self.abort.take().or(part.abort);
        self.explored_by_client.extend(part.explored_by_client);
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
            run.explored_by_client =
                run.explored.iter().map(|it| (label.clone(), it.clone())).collect();
            all.absorb(run);
        }
        all
    }

    pub fn is_finished(&self) -> bool {
        !self.interrupted && self.abort.is_none()
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.scenarios.iter().filter(|scenario| scenario.verdict == verdict).count()
    }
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
