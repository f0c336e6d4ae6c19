//! What a run found, as results.json holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    Bug, Certification, Conditions, Expectations, Explored, Objection, Outcome, ScenarioResult,
    Verdict,
};
use crate::input::{InputError, Source, secrets};
use crate::judge::Finding;
use crate::scenario::MOST_MESSAGES;

/// The newest format of results.json.
const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 256 << 20;
/// Of a digest, where it tells two builds apart.
const DIGITS_SHOWN: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// The version of the kit that wrote them.
    #[serde(default)]
    pub hotfire: String,
    pub client: String,
    /// Each `--client`, if several ran as one group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<String>,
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
    /// Absent from the first release's results, and from a comparison of clients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
}

/// What all shards of one run have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whole {
    /// All that bears on verdicts, by the flag or the word that a user knows it by.
    pub terms: BTreeMap<String, String>,
    pub expectations: Expectations,
    /// Their `places`, in which shards may differ.
    #[serde(default)]
    pub places: Vec<String>,
}

/// One client's part of the results.
pub struct Column<'a> {
    pub client: &'a str,
    pub scenarios: &'a [ScenarioResult],
    pub explored: Option<&'a Explored>,
}

impl<'a> Column<'a> {
    /// The results of a single client.
    pub fn of(results: &'a Results) -> Self {
        let Results { client, scenarios, explored, .. } = results;
        Self { client, scenarios, explored: explored.as_ref() }
    }
}

impl Results {
    pub const FILE: &str = "results.json";

    pub fn new(client: &str, broker: &str, speed: Option<u32>) -> Self {
        Self {
            format: FORMAT,
            hotfire: env!("CARGO_PKG_VERSION").into(),
            client: client.into(),
            clients: Vec::new(),
            broker: broker.into(),
            speed,
            conditions: None,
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
        // The first release traced no breach to its root.
        for clause in results.scenarios.iter_mut().flat_map(|it| &mut it.clauses) {
            let Finding { id, violations, .. } = &mut clause.finding;
            violations
                .iter_mut()
                .filter(|it| it.root.is_empty())
                .for_each(|it| it.root = id.clone());
        }
        let commands = results.scenarios.iter_mut().map(|it| &mut it.repeat);
        let commands = commands.chain(results.certification.iter_mut().map(|it| &mut it.command));
        let commands = commands.chain(&mut results.clients);
        commands.chain([&mut results.client]).for_each(|line| *line = secrets::mask_command(line));
        Ok(results)
    }

    /// The results with their bugs and their outcome, as results.json holds them.
    pub fn stored(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            results: &'a Results,
            bugs: Vec<Bug<'a>>,
            #[serde(flatten)]
            outcome: Outcome,
        }
        Stored { results: self, bugs: self.bugs(), outcome: self.outcome() }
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
            return vec![Column::of(self)];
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
        let label = |run: &Self| {
            let alike = runs.iter().filter(|it| it.client == run.client && it.broker == run.broker);
            let build = run.digest().filter(|_| alike.count() > 1).map(|digest| {
                let digits = digest.rsplit(':').next().unwrap_or(digest).chars().take(DIGITS_SHOWN);
                format!(" ({})", String::from_iter(digits))
            });
            let broker = (brokers.len() > 1).then(|| format!(" on {}", run.broker));
            String::from_iter([Some(run.client.clone()), build, broker].into_iter().flatten())
        };
        let labels: Vec<_> = runs.iter().map(label).collect();
        let mut all = Self::new(&clients.join(", "), &brokers.join(", "), None);
        for (mut run, label) in runs.into_iter().zip(labels) {
            run.scenarios.iter_mut().for_each(|scenario| scenario.client = Some(label.clone()));
            run.explored_by_client =
                run.explored.iter().map(|it| (label.clone(), it.clone())).collect();
            all.absorb(run);
        }
        all
    }

    /// What tells two builds of one path apart.
    pub fn digest(&self) -> Option<&str> {
        let certified = || self.certification.as_ref()?.digest.as_deref();
        self.conditions.as_ref().and_then(|it| it.digest.as_deref()).or_else(certified)
    }

    pub fn is_finished(&self) -> bool {
        !self.interrupted && self.abort.is_none()
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.scenarios.iter().filter(|scenario| scenario.verdict == verdict).count()
    }
}
