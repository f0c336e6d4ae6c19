//! The report at the end of serving, for programs and for people.

use std::collections::BTreeMap;

use serde::Serialize;

use super::tally::{Group, Tally};
use crate::broker::Census;
use crate::names::{DEAD_LETTER_PREFIX, Name, RETRY_PREFIX, dead_letter_topic, retry_topic};
use crate::report::terminal::{self, BAD, GOOD, NOTE, UNSURE, paint};
use crate::report::{Exit, Finding, counted};
use crate::scenario::{Scenario, Step};

const FORMAT: u32 = 1;
const MOST_ROWS: usize = 40;

#[derive(Debug, Serialize)]
pub struct Summary {
    format: u32,
    /// How many messages each topic has, if it has any.
    pub topics: BTreeMap<Name, u64>,
    /// Messages that wait for a delay, a retry or the end of their transaction.
    pub withheld: usize,
    pub groups: BTreeMap<Name, GroupRow>,
    pub faults: Vec<FaultRow>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct GroupRow {
    pub members: Vec<Name>,
    pub pulled: u64,
    /// Absent, like `uncommitted`, for a broadcasting group.
    pub pulled_again: Option<u64>,
    pub handed_back: u64,
    pub dead_letters: u64,
    pub uncommitted: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct FaultRow {
    /// Counted from 1.
    step: usize,
    fault: String,
    pub fired: u64,
}

impl Summary {
    pub(super) fn new(mut tally: Tally, census: &Census, scenario: &Scenario) -> Self {
        tally.groups.iter_mut().for_each(|(name, group)| group.compare_members(name));
        let mut topics = BTreeMap::new();
        for (queue, range) in &census.queues {
            *topics.entry(queue.topic.clone()).or_default() += range.end.unsigned_abs();
        }
        let row =
            |(name, group): (&Name, _)| (name.clone(), GroupRow::new(name, group, census, &topics));
        let groups = tally.groups.iter().map(row).collect();
        topics.retain(|topic, _| {
            !topic.starts_with(RETRY_PREFIX) && !topic.starts_with(DEAD_LETTER_PREFIX)
        });
        let steps =
            scenario.steps.iter().enumerate().filter(|(_, step)| matches!(step, Step::Fault(_)));
        let fault = |(index, step): (usize, &Step)| {
            let fired = tally.fired.get(&index).copied().unwrap_or(0);
            FaultRow { step: index + 1, fault: step.to_yaml(), fired }
        };
        let (faults, notes) = (steps.map(fault).collect(), notes(&tally));
        let findings =
            Finding::gather(tally.groups.into_values().flat_map(|it| it.signs.into_values()));
        Self { format: FORMAT, topics, withheld: census.withheld, groups, faults, findings, notes }
    }

    pub fn exit(&self) -> Exit {
        match self.faults.iter().all(|fault| fault.fired > 0) {
            _ if !self.findings.is_empty() => Exit::Breached,
            true => Exit::Passed,
            false => Exit::Inconclusive,
        }
    }

    pub fn text(&self) -> String {
        let topics =
            self.topics.iter().map(|(name, count)| vec![name.to_string(), count.to_string()]);
        let groups = self.groups.iter().map(|(name, row)| row.cells(name));
        let headings =
            ["group", "members", "pulled", "again", "handed back", "dead letters", "uncommitted"];
        let faults = self
            .faults
            .iter()
            .map(|it| vec![it.step.to_string(), it.fired.to_string(), it.fault.clone()]);
        let mut parts = vec![
            terminal::table(&["topic", "messages"], topics.collect(), MOST_ROWS),
            terminal::table(&headings, groups.collect(), MOST_ROWS),
            terminal::table(&["step", "fired", "fault"], faults.collect(), MOST_ROWS),
        ];
        parts.extend(self.findings.iter().map(terminal::finding));
        parts.push(self.notes.iter().map(|note| terminal::remark(NOTE, "note", note)).collect());
        parts.push(self.last_line());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn last_line(&self) -> String {
        let verdict = match self.exit() {
            Exit::Passed => paint(GOOD, "no finding"),
            Exit::Breached => paint(BAD, counted(self.findings.len(), "finding")),
            _ => paint(UNSURE, "no finding, but a fault never fired"),
        };
        let withheld = (self.withheld > 0)
            .then(|| format!(", with {} not yet due", counted(self.withheld, "message")));
        format!(
            "{verdict}{}. The wire does not show what listeners did.\n",
            withheld.unwrap_or_default()
        )
    }
}

impl GroupRow {
    fn new(name: &Name, group: &Group, census: &Census, topics: &BTreeMap<Name, u64>) -> Self {
        let retries = retry_topic(name);
        let own = census
            .queues
            .iter()
            .filter(|(it, _)| it.topic == retries || group.topics.contains(&it.topic));
        let uncommitted = own.map(|(queue, range)| {
            let committed =
                census.offsets.get(&(name.clone(), queue.clone())).copied().unwrap_or(0);
            range.end.saturating_sub(committed.max(range.start)).max(0).unsigned_abs()
        });
        Self {
            members: group.client_ids.iter().cloned().collect(),
            pulled: group.pulled,
            pulled_again: (!group.broadcasts).then_some(group.pulled_again),
            handed_back: group.sent_back + group.copies,
            dead_letters: topics.get(&dead_letter_topic(name)).copied().unwrap_or(0),
            uncommitted: (!group.broadcasts).then(|| uncommitted.sum()),
        }
    }

    fn cells(&self, name: &Name) -> Vec<String> {
        let Self { pulled, pulled_again, handed_back, dead_letters, uncommitted, .. } = *self;
        let members = self.members.len() as u64;
        let counts = [
            Some(members),
            Some(pulled),
            pulled_again,
            Some(handed_back),
            Some(dead_letters),
            uncommitted,
        ];
        let cells = counts.map(|count| count.map_or("-".into(), |count| count.to_string()));
        [name.to_string()].into_iter().chain(cells).collect()
    }
}

fn notes(tally: &Tally) -> Vec<String> {
    let unreturned = tally.groups.iter().filter_map(|(name, group)| {
        let count =
            group.refused.len().saturating_sub(group.copies.try_into().unwrap_or(usize::MAX));
        (count > 0).then(|| {
            format!(
                "{name} did not hand back {} after the broker refused a send-back. Unless the \
                 client gave it to the listener again, each is lost.",
                counted(count, "failed message")
            )
        })
    });
    let unknown = |code| format!("the model does not know request {code}, and refused it");
    unreturned.chain(tally.unsupported.iter().map(unknown)).collect()
}
