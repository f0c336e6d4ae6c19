//! The bugs of a run: the breaches of all its scenarios, taken together by what the judge traced them to.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;
use strum::Display;

use super::{ClauseResult, Column, Results, ScenarioResult, Status, counted};
use crate::judge::{BugId, Harm, Level, Violation, all_clauses};
use crate::names::{Name, joint_name};

#[derive(Clone, Serialize)]
pub struct Bug<'a> {
    pub id: Name,
    /// What the client does, without a subject.
    pub title: String,
    /// The worst of its breaches.
    pub harm: Harm,
    pub level: Level,
    pub status: BugStatus,
    /// Whose it is, in a comparison of several clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<&'a str>,
    /// Whose it is, of several clients that ran as one group.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub clients: BTreeSet<&'a Name>,
    pub clauses: Vec<&'a Name>,
    /// The smallest first.
    pub scenarios: Vec<&'a Name>,
    /// What happened in the smallest scenario.
    pub summary: &'a str,
    /// The command that shows it.
    pub repeat: String,
    pub avoid: Option<&'static str>,
    /// The reason that an expectations file gives for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<&'a str>,
    /// The breach that shows it best, in the smallest scenario.
    #[serde(skip)]
    pub example: Sighting<'a>,
    #[serde(skip)]
    pub sightings: Vec<Sighting<'a>>,
}

/// What a bug does to the run. An earlier one outweighs a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BugStatus {
    Fail,
    Known,
    Warning,
}

/// One breach, and where it was seen.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub scenario: &'a ScenarioResult,
    pub clause: &'a ClauseResult,
    pub violation: &'a Violation,
}

impl<'a> Sighting<'a> {
    /// The breaches that are the client's doing, and not provoked by their scenario.
    pub fn all(scenarios: &'a [ScenarioResult]) -> impl Iterator<Item = Self> {
        scenarios.iter().flat_map(|scenario| {
            let breached = |it: &&ClauseResult| it.status == Status::Fail || it.known.is_some();
            scenario.clauses.iter().filter(breached).flat_map(move |clause| {
                clause.violations.iter().map(move |violation| Self { scenario, clause, violation })
            })
        })
    }

    pub fn status(&self) -> BugStatus {
        match self.clause.reason_for(self.violation) {
            Some(_) => BugStatus::Known,
            None if self.clause.warning => BugStatus::Warning,
            None => BugStatus::Fail,
        }
    }

    /// Lower for a breach that makes a better example: in a small scenario, and the root itself.
    fn rank(&self) -> impl Ord + use<'a> {
        let Self { scenario, clause, violation } = *self;
        let is_unshrunk = scenario.seed.is_some() && scenario.shrinking.is_none();
        let size = (is_unshrunk, scenario.history.is_none(), scenario.size, scenario.scenario_ms);
        let (root_clause, root_variant) = violation.root.split_once('.').unwrap_or_default();
        let distance = (root_variant != violation.variant, root_clause != clause.id, clause.level);
        (size, &scenario.name, distance)
    }
}

impl ClauseResult {
    /// Why an expectations file accepts one of its breaches, if it does.
    pub fn reason_for(&self, violation: &Violation) -> Option<&str> {
        let of_bug = self.known_bugs.iter().find(|(id, _)| BugId::of(id).covers(violation));
        of_bug.map(|(_, reason)| reason).or(self.known.as_ref()).map(String::as_str)
    }
}

impl<'a> Bug<'a> {
    /// The bugs that one client's scenarios show, worst first.
    pub fn all(scenarios: &'a [ScenarioResult]) -> Vec<Self> {
        let mut sightings: Vec<_> = Sighting::all(scenarios).collect();
        // What a breach could do without is no trigger, so the plainest breaches name the bugs.
        sightings.sort_by_key(|it| (it.violation.triggers.len(), &it.violation.triggers));
        let mut groups: Vec<(Name, Vec<_>)> = Vec::new();
        for sighting in sightings {
            match groups.iter_mut().find(|(id, _)| BugId::of(id).covers(sighting.violation)) {
                Some((_, group)) => group.push(sighting),
                None => groups.push((sighting.violation.bug(), vec![sighting])),
            }
        }
        let mut bugs: Vec<_> = groups.into_iter().filter_map(|(id, it)| Self::of(id, it)).collect();
        bugs.sort_by_cached_key(|it| {
            (it.harm, it.level, Reverse(it.scenarios.len()), it.id.clone())
        });
        bugs
    }

    fn of(id: Name, mut sightings: Vec<Sighting<'a>>) -> Option<Self> {
        let harm = sightings.iter().map(|it| it.violation.harm).min()?;
        let level = sightings.iter().map(|it| it.clause.level).min()?;
        let status = sightings.iter().map(Sighting::status).min()?;
        // The example must fail its command, and show the bug at its worst.
        let weight = |it: &Sighting| {
            (it.status() != status, it.clause.warning, it.clause.level, it.violation.harm)
        };
        let worst = sightings.iter().map(weight).min()?;
        let telling = sightings.iter().filter(|it| weight(it) == worst);
        let telling: BTreeSet<_> = telling.map(|it| &it.scenario.name).collect();
        sightings.sort_by_key(|it| (!telling.contains(&it.scenario.name), it.rank()));
        let example = *sightings.first()?;
        let mut scenarios: Vec<_> = sightings.iter().map(|it| &it.scenario.name).collect();
        scenarios.dedup();
        let clauses: BTreeSet<_> = sightings.iter().map(|it| &it.clause.id).collect();
        let is_warning = worst.1 && !example.scenario.repeat.is_empty();
        Some(Self {
            title: BugId::of(&id).title(all_clauses()),
            avoid: BugId::of(&id).avoidance(),
            id,
            harm,
            level,
            status,
            client: example.scenario.client.as_deref(),
            clients: sightings.iter().flat_map(|it| &it.violation.clients).collect(),
            clauses: clauses.into_iter().collect(),
            scenarios,
            summary: &example.violation.summary,
            repeat: example.scenario.repeat.clone() + if is_warning { " --strict" } else { "" },
            known: sightings.iter().find_map(|it| it.clause.reason_for(it.violation)),
            example,
            sightings,
        })
    }

    /// Its title, after its clients if the group had several.
    pub fn headline(&self) -> String {
        self.culprit().map_or(self.title.clone(), |clients| format!("{clients} {}", self.title))
    }

    /// Its clients in one name, if the group had several.
    pub fn culprit(&self) -> Option<String> {
        (!self.clients.is_empty()).then(|| joint_name(&self.clients))
    }

    /// Whether each breach of this bug would also count as `other`, which is no less serious.
    pub fn is_within(&self, other: &Bug) -> bool {
        let covers = |it: &Sighting| BugId::of(&other.id).covers(it.violation);
        other.level <= self.level && (self.id == other.id || self.sightings.iter().all(covers))
    }

    /// What else it led to in its smallest scenario: one breach of each other variant.
    pub fn consequences(&self) -> impl Iterator<Item = &'a Violation> {
        let mut seen = BTreeSet::from([&self.example.violation.variant]);
        let own =
            self.sightings.iter().take_while(|it| it.scenario.name == self.example.scenario.name);
        own.map(|it| it.violation).filter(move |it| seen.insert(&it.variant))
    }
}

impl Results {
    /// Worst first, and in a comparison client by client.
    pub fn bugs(&self) -> Vec<Bug<'_>> {
        self.columns().iter().flat_map(Column::bugs).collect()
    }
}

impl<'a> Column<'a> {
    pub fn bugs(&self) -> Vec<Bug<'a>> {
        Bug::all(self.scenarios)
    }
}

/// Such as `5 bugs, of which 2 lose messages and 1 repeats messages`.
pub fn bugs_in_words(bugs: &[Bug]) -> String {
    let verbs = [
        (Harm::Loses, "lose"),
        (Harm::Strands, "strand"),
        (Harm::Reorders, "reorder"),
        (Harm::Repeats, "repeat"),
    ];
    let part = |(harm, verb)| match bugs.iter().filter(|it| it.harm == harm).count() {
        0 => None,
        1 if bugs.len() == 1 => Some(format!("{verb}s")),
        count if count == bugs.len() => Some(format!("all {verb}")),
        1 => Some(format!("1 {verb}s")),
        count => Some(format!("{count} {verb}")),
    };
    let (all, parts) =
        (counted(bugs.len(), "bug"), Vec::from_iter(verbs.into_iter().filter_map(part)));
    match parts.split_last() {
        None => all,
        Some((only, [])) if bugs.len() == 1 => format!("{all}, which {only} messages"),
        Some((only, [])) => format!("{all}, of which {only} messages"),
        Some((last, others)) => {
            format!("{all}, of which {} and {last} messages", others.join(", "))
        }
    }
}
