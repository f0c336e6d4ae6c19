//! Whether a scenario must run on after its steps, before loss and stalls can be judged.

use std::time::Duration;

use super::facts::{Facts, IDLE, InOrder, Ms, SECOND};
use super::leases::{self, LeaseFacts};
use super::offsets::facts::{Assignment, Exemption, MessageOutcome, OffsetFacts};
use super::offsets::patience::{self, DEAD_LETTER_LAG};
use super::outcomes::OutcomeFacts;
use crate::history::{History, Kind, code};
use crate::names::Name;

/// How long to wait before asking again, or `None` if the history has all that checks need.
pub fn next_look(history: &History, now: Duration) -> Option<Duration> {
    let facts = Facts::of(history, now.as_millis() as Ms);
    if let Some(facts) = &LeaseFacts::of(&facts) {
        let (due, ends) = (leases::patience::last_due(facts), leases::patience::ends(facts));
        return pause(facts, due, ends).filter(|_| leases::patience::is_open(facts));
    }
    let common = &facts;
    let facts = &OffsetFacts::of(&facts, &OutcomeFacts::of(&facts).waits);
    let is_open = |outcome: &MessageOutcome| {
        let may_stall = matches!(
            outcome.exemption,
            Some(Exemption::TopicsDiffer | Exemption::DuplicateClientId | Exemption::MixedModes)
        );
        (outcome.is_owed() && !patience::is_abandoned(facts, outcome)) || may_stall
    };
    let awaits_messages = facts.fates.iter().any(is_open);
    if !awaits_messages
        && !awaits_reset(facts)
        && !facts.assignments.iter().any(|it| owes_commit(facts, it))
    {
        return None;
    }
    let due = if awaits_messages { patience::last_retry_due(facts) } else { 0 };
    pause(common, due, patience::ends(facts))
}

/// The consumers that may hold a message which is still owed, under a lease that they never heard of.
/// Only their stop frees it.
pub fn unwitting_holders(history: &History, now: Duration) -> Vec<Name> {
    if !history.header.scenario.is_grpc() {
        return Vec::new();
    }
    let facts = Facts::of(history, now.as_millis() as Ms);
    LeaseFacts::of(&facts).map(|it| leases::patience::unwitting_holders(&it)).unwrap_or_default()
}

/// The time to the next look, if the last retry is `due` and patience `ends` at these times.
fn pause(facts: &Facts, due: Ms, ends: Ms) -> Option<Duration> {
    // Each look reads the whole history, so they grow rarer as the drain goes on.
    let pause = (facts.time.since(facts.control.draining) / 2).max(10 * SECOND);
    let pause = match due.saturating_sub(facts.time.end_ms) {
        until_retry @ 1.. => pause.max(until_retry + DEAD_LETTER_LAG),
        _ => pause.min(60 * SECOND),
    };
    let left = ends.saturating_sub(facts.time.end_ms);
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
        && last_code != Some(code::SUBSCRIPTION_NOT_EXIST)
}

/// Whether a member may still be acting on an operator's reset, so that its outcome is not known yet.
fn awaits_reset(facts: &OffsetFacts) -> bool {
    facts.control.iter().any(|(reset, kind)| {
        let Kind::OffsetReset { group, topic, .. } = kind else { return false };
        let age = facts.time.since(reset).saturating_sub(3 * facts.time.slack);
        facts.members.of_group(group).filter(|it| it.survives() && age <= it.recovery()).any(
            |member| {
                let mut queues = facts
                    .assignments
                    .consumer_queues_of(member)
                    .filter(|it| it.queue.topic == *topic);
                queues.any(|it| age <= IDLE || it.assignments.after(reset).is_empty())
            },
        )
    })
}
