//! What an exploration reached and found, as results.json holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Standing, Verdict, counted, rounded};
use crate::judge::Level;
use crate::names::Name;

/// How much an exploration covered. Its `scenarios` are only the cases that did not pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explored {
    /// As `--seed` takes it. Shards that differ in it have none together.
    pub seed: Option<u64>,
    pub cases: u64,
    /// Those of the cases in which no message reached a listener.
    pub idle_cases: u64,
    pub events: u64,
    pub scenario_ms: u64,
    pub wall_ms: u64,
    /// For each clause that the client supports, how often its precondition held.
    pub hits: BTreeMap<Name, u64>,
    /// What all cases together say of each clause, at each of its levels.
    pub clauses: BTreeMap<Name, BTreeMap<Level, Reach>>,
    /// How often faults fired, by what they struck and how.
    pub faults: BTreeMap<Name, BTreeMap<Name, u64>>,
    /// What the cases showed before they were shrunk.
    pub symptoms: Vec<Occurrences>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub status: Standing,
    pub hits: u64,
}

/// A way not to pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symptom {
    pub verdict: Verdict,
    /// A clause's or a diagnosis's id, or else the reason for the verdict.
    pub what: String,
    /// Set for a clause.
    pub level: Option<Level>,
    /// That of the clause's first breach, so that a case is not shrunk into another bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrences {
    #[serde(flatten)]
    pub symptom: Symptom,
    pub seeds: BTreeSet<u64>,
}

/// How a reproduction came about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shrinking {
    pub runs: usize,
    pub wall_ms: u64,
    pub lines: usize,
    /// In a live world, where a failure may be a race.
    pub recurrence: Option<Recurrence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    pub failures: usize,
    pub runs: usize,
}

fn add(counts: &mut BTreeMap<Name, u64>, more: BTreeMap<Name, u64>) {
    for (name, count) in more {
        let sum = counts.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
}

impl Explored {
    /// Adds one case, or a shard that ran at the same time.
    pub fn absorb(&mut self, more: Self) {
        self.seed = self.seed.filter(|&seed| more.seed.is_none_or(|other| other == seed));
        self.cases = self.cases.saturating_add(more.cases);
        self.idle_cases = self.idle_cases.saturating_add(more.idle_cases);
        self.events = self.events.saturating_add(more.events);
        self.scenario_ms = self.scenario_ms.saturating_add(more.scenario_ms);
        self.wall_ms = self.wall_ms.max(more.wall_ms);
        add(&mut self.hits, more.hits);
        for (id, levels) in more.clauses {
            let known = self.clauses.entry(id).or_default();
            for (level, Reach { status, hits }) in levels {
                let sum = known.entry(level).or_default();
                *sum =
                    Reach { status: sum.status.max(status), hits: sum.hits.saturating_add(hits) };
            }
        }
        for (target, kinds) in more.faults {
            add(self.faults.entry(target).or_default(), kinds);
        }
        more.symptoms.into_iter().for_each(|it| self.note(it.symptom, it.seeds));
    }

    pub fn note(&mut self, symptom: Symptom, seeds: impl IntoIterator<Item = u64>) {
        let index = self.symptoms.partition_point(|it| it.symptom < symptom);
        match self.symptoms.get_mut(index).filter(|it| it.symptom == symptom) {
            Some(known) => known.seeds.extend(seeds),
            None => {
                let seeds = seeds.into_iter().collect();
                self.symptoms.insert(index, Occurrences { symptom, seeds });
            }
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.level.map_or(Ok(()), |level| write!(f, " ({level})"))
    }
}

impl fmt::Display for Shrinking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (runs, time) = (counted(self.runs, "run"), rounded(self.wall_ms));
        write!(f, "to {} lines, by {runs} in {time}", self.lines)?;
        let Some(Recurrence { failures, runs }) = self.recurrence else { return Ok(()) };
        write!(f, "; it failed again in {failures} of {runs} repeats")
    }
}
