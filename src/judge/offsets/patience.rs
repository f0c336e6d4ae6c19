//! How long the drain waits for a message before its absence is a breach.

use super::facts::{MessageOutcome, OffsetFacts, Opening, Record};
use crate::judge::facts::{IDLE, InOrder, Incarnation, Moment, Ms, SECOND};
use crate::judge::verdict::Fate;
use crate::scenario::Setting;

/// How long after its last delivery a message can be found in the dead-letter queue.
pub const DEAD_LETTER_LAG: Ms = 5 * SECOND;

/// A broker registers again within 30 s, and forgets a silent member after 2 minutes.
const SERVERS_SETTLE: Ms = 30 * SECOND + 130 * SECOND;

/// More assignments than a sound client opens on one queue once everything is healed.
const REOPENINGS: usize = 8;

/// How long after a client has an offset a commit must have told the broker of it.
pub fn commit_allowance(member: &Incarnation) -> Ms {
    IDLE + member.period(Setting::PersistInterval)
}

/// When a sound client has had time for every timer since the last sign of progress.
pub fn ends(facts: &OffsetFacts) -> Ms {
    let patience = facts.members.iter().filter(|member| member.survives()).map(|member| {
        let paced =
            member.period(Setting::PullInterval) + member.period(Setting::RebalanceInterval);
        SERVERS_SETTLE + (member.recovery() + paced).max(2 * commit_allowance(member) + IDLE)
    });
    // A client that keeps reopening a queue reads the same records for ever, which is no progress.
    let assignments = facts.assignments.consumer_queues().flat_map(|it| {
        let earlier = it.assignments.before(facts.control.draining).len();
        facts.assignments.on(it).take(earlier + REOPENINGS)
    });
    let assignments = assignments.filter(|it| it.opening != Opening::WithoutCause);
    let progress = assignments.flat_map(|it| facts.records.of(it)).flat_map(|record| {
        let last_failure = record.attempts.iter().rev().find_map(|it| it.failure());
        [Some(record.received), record.first_call(), last_failure]
    });
    let latest = progress.chain([facts.control.draining]).flatten().max();
    let latest = latest.map_or(0, |event| facts.time.at(event)).max(last_retry_due(facts));
    latest + patience.max().unwrap_or(DEAD_LETTER_LAG) + facts.time.slack
}

/// When the last retry of a message that is still owed falls due.
pub fn last_retry_due(facts: &OffsetFacts) -> Ms {
    let owed = facts.fates.iter().filter(|outcome| outcome.is_owed());
    let retries = owed.flat_map(|it| facts.records.of_message(it.produced.id)).flat_map(|record| {
        let send_backs = facts.send_backs.of_record(record).iter();
        send_backs
            .filter(|it| it.exchange.may_have_succeeded())
            .map(move |it| it.due(record, facts.header, facts.time))
    });
    retries.max().unwrap_or(0)
}

/// Whether a commit has wrongly passed the message, so that waiting longer would show nothing new.
pub fn is_abandoned(facts: &OffsetFacts, outcome: &MessageOutcome) -> bool {
    let mut records = facts.records.of_message(outcome.produced.id);
    outcome.fate != Fate::Stranded
        && records.any(|record| {
            let since = facts.early_commits.passed(record).or_later(facts.control.draining);
            record.member.offset_owner() == outcome.owner && facts.time.since(since) > IDLE
        })
}

/// Whether the message still sits in a cache from which a sweep that is not due yet would take it.
pub fn awaits_sweep(facts: &OffsetFacts, outcome: &MessageOutcome) -> bool {
    let is_waiting = |record: &Record| {
        let (member, waited) = (record.member, facts.time.since(record.first_call()));
        facts.finishes.earliest(record).is_none()
            && facts.early_commits.passed(record).is_none()
            && record.was_called()
            && member.sends_back()
            && facts.roster.sweeps(member)
            && member.survives()
            && waited < 2 * member.period(Setting::ConsumeTimeout) + IDLE
    };
    facts.records.of_message(outcome.produced.id).any(is_waiting)
}
