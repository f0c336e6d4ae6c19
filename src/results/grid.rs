//! Clients side by side: which has each bug, and one status for each clause and level.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Bug, ClauseResult, Column, Results, ScenarioResult, Status, levels};
use crate::judge::{CLAUSES, Clause, Harm, Level};
use crate::names::Name;

/// What many scenarios say of a clause together. A later one outweighs an earlier one.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    #[default]
    Unexercised,
    Unsupported,
    Inconclusive,
    Pass,
    Fail,
}

impl Standing {
    pub fn of(clause: &ClauseResult) -> Self {
        match clause.status {
            Status::Pass => Self::Pass,
            Status::Fail => Self::Fail,
            // A known failure is still one. A breach that the scenario provokes says nothing.
            Status::Expected if clause.known.is_some() => Self::Fail,
            Status::Expected | Status::Unexercised => Self::Unexercised,
            Status::Inconclusive => Self::Inconclusive,
            Status::Unsupported => Self::Unsupported,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub status: Standing,
    pub hits: u64,
    /// The scenarios in which it was breached.
    pub failed_in: Vec<Name>,
    /// The first breach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breach: Option<String>,
    /// The reason that an expectations file gives for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
}

impl Cell {
    pub fn of<'a>(
        scenarios: impl IntoIterator<Item = &'a ScenarioResult>,
        id: &str,
        level: Level,
    ) -> Self {
        let mut cell = Self::default();
        for scenario in scenarios {
            let found = scenario.clauses.iter().find(|it| it.id == id && it.level == level);
            found.inspect(|clause| cell.add(&scenario.name, clause));
        }
        cell
    }

    /// An exploration lists only the cases that did not pass, and counts all of them.
    fn of_column(column: &Column, id: &str, level: Level) -> Self {
        let listed = Self::of(column.scenarios, id, level);
        match column.explored.and_then(|it| it.clauses.get(id)?.get(&level)) {
            Some(all) => Self {
                status: all.status.max(listed.status),
                hits: all.hits.max(listed.hits),
                ..listed
            },
            None => listed,
        }
    }

    fn add(&mut self, scenario: &Name, clause: &ClauseResult) {
        let standing = Standing::of(clause);
        self.status = self.status.max(standing);
        self.hits = self.hits.saturating_add(clause.hits);
        if standing == Standing::Fail {
            self.failed_in.push(scenario.clone());
            self.breach =
                self.breach.take().or(clause.violations.first().map(|it| it.summary.clone()));
            self.known = self.known.take().or(clause.known.clone());
        }
    }
}

/// Bug by client, and clause by client.
#[derive(Serialize)]
pub struct Grid {
    pub columns: Vec<String>,
    /// Worst first.
    pub bugs: Vec<BugRow>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct BugRow {
    pub id: Name,
    pub title: String,
    pub harm: Harm,
    pub level: Level,
    pub cells: Vec<Presence>,
}

/// Whether a client has a bug that one of the clients has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Presence {
    Yes,
    No,
    Untested,
}

fn bug_rows(columns: &[Column]) -> Vec<BugRow> {
    let bugs: Vec<_> = columns.iter().map(Column::bugs).collect();
    let mut all: Vec<_> = bugs.iter().flatten().collect();
    all.sort_by_key(|bug| (bug.harm, bug.level));
    let row = |bug: &Bug| {
        let has = |own: &Bug| own.id == bug.id || bug.is_within(own);
        let presence = |(column, own): (&Column, &Vec<Bug>)| match own.iter().any(has) {
            true => Presence::Yes,
            false if column.retests(bug) => Presence::No,
            false => Presence::Untested,
        };
        let cells = columns.iter().zip(&bugs).map(presence).collect();
        let (id, title) = (bug.id.clone(), bug.title.clone());
        BugRow { id, title, harm: bug.harm, level: bug.level, cells }
    };
    let mut seen = std::collections::BTreeSet::new();
    all.into_iter().filter(|bug| seen.insert(&bug.id)).map(row).collect()
}

#[derive(Serialize)]
pub struct Row {
    pub id: &'static str,
    pub level: Level,
    pub cells: Vec<Cell>,
}

impl Grid {
    pub fn of(results: &Results) -> Self {
        let columns = results.columns();
        let row = |id, level| {
            let cells = columns.iter().map(|column| Cell::of_column(column, id, level)).collect();
            Row { id, level, cells }
        };
        // The clauses about leases have rows only where some client was judged by them.
        let has_row = |clause: &&Clause| {
            let judges = |column: &Column| {
                column.explored.is_some_and(|it| it.clauses.contains_key(clause.id))
                    || column
                        .scenarios
                        .iter()
                        .flat_map(|it| &it.clauses)
                        .any(|it| it.id == clause.id)
            };
            !clause.is_of_other_style() || columns.iter().any(judges)
        };
        let listed = CLAUSES.iter().filter(has_row);
        let rows = listed.flat_map(|it| levels(it).map(|level| row(it.id, level))).collect();
        let bugs = bug_rows(&columns);
        Self { bugs, rows, columns: columns.iter().map(|column| column.client.into()).collect() }
    }
}
