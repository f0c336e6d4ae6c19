//! Whether a scenario must run on after its steps, before loss and stalls can be judged.

use std::time::Duration;

use super::facts::{Facts, Ms, SECOND};
use super::offsets::facts::{Assignment, Exemption, MessageOutcome, OffsetFacts};
use super::offsets::patience::{self, DEAD_LETTER_LAG};
use crate::history::{History, code};

/// How long to wait before asking again, or `None` if the history has all that checks need.
pub fn next_look(history: &History, now: Duration) -> Option<Duration> {
    let facts = Facts::of(history, now.as_millis() as Ms);
    let facts = &OffsetFacts::of(&facts);
    let is_open = |outcome: &MessageOutcome| {
        let may_stall = matches!(
            outcome.exemption,
            Some(Exemption::TopicsDiffer | Exemption::DuplicateClientId | Exemption::MixedModes)
        );
        (outcome.is_owed() && !patience::is_abandoned(facts, outcome)) || may_stall
    };
    let awaits_messages = facts.fates.iter().any(is_open);
    if !awaits_messages && !facts.assignments.iter().any(|it| owes_commit(facts, it)) {
        return None;
    }
    // Each look reads the whole history, so they grow rarer as the drain goes on.
    let pause = (facts.time.since(facts.control.draining) / 2).max(10 * SECOND);
    let pause = match patience::last_retry_due(facts).saturating_sub(facts.time.end_ms) {
        until_retry @ 1.. if awaits_messages => pause.max(until_retry + DEAD_LETTER_LAG),
        _ => pause.min(60 * SECOND),
    };
    let left = patience::ends(facts).saturating_sub(facts.time.end_ms);
    (left > 0).then(|| Duration::from_millis(pause.min(left)))
}

fn owes_commit(facts: &OffsetFacts, assignment: &Assignment) -> bool {
    if assignment.member.broadcasting || assignment.held_until.is_some() {
        return false;
    }
    let last_code = assignment.pulls.iter().rev().find_map(|pull| pull.code());
    let end = assignment.pulls.iter().rev().find_map(|pull| pull.next).unwrap_or(assignment.start);
    let commits = &facts.assignments.consumer_queue(assignment).commits;
    commits.last().map_or(assignment.start, |commit| commit.offset) < end
        && last_code != Some(code::NO_SUBSCRIPTION)
}
