//! The two ways to lose a message, which several clauses report: each for the messages that it is about.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::prelude::*;
use crate::history::Kind;
use crate::judge::offsets::patience;
use crate::judge::verdict::{AWAITS_SWEEP, Fate};
use crate::judge::wording::messages;

const PASSED_UNSEEN: Variant = Variant::must(
    "passed-unseen",
    Loses,
    "{member} committed past {record} before any listener had seen it. The next owner of the queue will never see it.",
);
const PASSED_RUNNING: Variant = Variant::must(
    "passed-running",
    Loses,
    "{member} committed past {record} while its listener was still running. The next owner of the queue will never see it.",
);
const PASSED_FAILED: Variant = Variant::must(
    "passed-failed",
    Loses,
    "{member} committed past {record} although its listener had failed and it was not sent back. The next owner of the queue will never see it.",
);
const PASSED_REFUSED: Variant = Variant::must(
    "passed-refused",
    Loses,
    "{member} committed past {record} although the broker had not accepted it back. The next owner of the queue will never see it.",
);

/// Reports the commit that passed a record too early, if one did, with what had become of the record.
pub fn report_passed(facts: &OffsetFacts, tally: &mut Tally, record: &Record) {
    let Some(commit) = facts.early_commits.passed(record) else { return };
    let attempt = record.attempts.before(commit).last();
    let ended = attempt.and_then(|it| it.ended().if_before(commit));
    let send_back = facts.send_backs.of_record(record).before(commit).last();
    let variant = match (send_back, attempt, ended) {
        (Some(_), ..) => PASSED_REFUSED,
        (None, None, _) => PASSED_UNSEEN,
        (None, Some(_), None) => PASSED_RUNNING,
        (None, Some(_), Some(_)) => PASSED_FAILED,
    };
    let began = attempt.map_or(record.received, |it| it.began());
    let (sent, replied) = (send_back.map(|it| it.sent), send_back.and_then(|it| it.replied()));
    tally.breach(variant.of(record).citing(events![
        began,
        ended,
        sent,
        replied.if_before(commit),
        commit
    ]));
}

const SKIPPED: Variant = Variant::must(
    "skipped",
    Loses,
    "{owner} lost {messages}: the offset moved on, and no listener was called.",
);
const SKIPPED_BY_HASH: Variant = Variant::must(
    "skipped",
    Loses,
    "{owner} lost {messages}: the offset moved on, and no listener was called. {other} had given the broker a wrong hash for the tag.",
);
const DROPPED: Variant = Variant::must(
    "dropped",
    Loses,
    "{owner} lost {messages}: no listener succeeded, and there is no retry and no dead letter.",
);
const STRANDED: Variant = Variant::must(
    "stranded",
    Strands,
    "{owner} had not finished {messages} {waited} after every fault had ended. The queue is stalled.",
);

const STALLED: Variant = Variant::must(
    "stalled",
    Strands,
    "{owner} left {messages} waiting for over {waited}, with no fault and no busy listener to explain that.",
);

/// A member by whose filter the broker may have passed over a message, for the whole group.
fn giver_of_wrong_hash<'f>(
    facts: &OffsetFacts<'f>,
    outcome: &MessageOutcome,
) -> Option<&'f Incarnation<'f>> {
    let (topic, tag) = (&outcome.produced.queue.topic, outcome.produced.content.tag.as_ref()?);
    facts.members.iter().filter(|it| it.group() == outcome.owner.group).find(|member| {
        member
            .heartbeats
            .iter()
            .filter_map(|it| it.announces(topic))
            .any(|it| it.unhashed.contains(tag))
    })
}

/// Judges the outcomes that are `judged`, and reports those still owed at the end that a clause `covers`.
pub fn report_owed(
    facts: &OffsetFacts,
    tally: &mut Tally,
    judged: impl Fn(&MessageOutcome) -> bool,
    covers: fn(&MessageOutcome) -> bool,
) {
    let has_waited =
        LazyCell::new(|| facts.control.drained && facts.time.end_ms >= patience::ends(facts));
    let (mut owed, mut unswept) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for outcome in facts.fates.iter().filter(|it| judged(it)) {
        let is_certain = || {
            outcome.overdue.is_some()
                || *has_waited
                || (facts.control.drained && patience::is_abandoned(facts, outcome))
        };
        match (outcome.fate, outcome.exemption) {
            (Fate::Consumed | Fate::DeadLettered, _)
            | (Fate::Dropped, Some(Exemption::NotOwed)) => tally.held(Must),
            (_, Some(Exemption::NotOwed)) => {}
            (_, Some(exemption)) => {
                let event =
                    outcome.evidence.into_iter().flatten().max().unwrap_or(outcome.produced.event);
                let cause = if exemption == Exemption::NoConsumer {
                    Cause::NoMember
                } else {
                    Cause::Diagnosed
                };
                tally.excused(Must, Excuse { cause, event, span: facts.time.window(event, event) });
            }
            (_, None) if !covers(outcome) || !is_certain() => tally.undecided(Must),
            (_, None) if patience::awaits_sweep(facts, outcome) => {
                unswept.push(outcome.produced.id)
            }
            (fate, None) => owed.entry((outcome.owner, fate)).or_default().push(outcome),
        }
    }
    if !unswept.is_empty() {
        tally.doubt(
            Must,
            format!("{} stayed in the client's cache, {AWAITS_SWEEP}", messages(unswept)),
        );
    }
    for ((owner, fate), outcomes) in owed {
        let first = outcomes[0];
        let stored = facts.control.iter().find(|(_, kind)| {
            let Kind::StoredOffset { group, queue, offset: Some(_) } = kind else { return false };
            group == owner.group && queue == first.produced.queue
        });
        let subject = Subject { consumer: owner.consumer.cloned(), ..Subject::default() };
        let drain = facts.time.window(facts.control.draining, None);
        let is_read_on = *has_waited
            && facts.members.iter().any(|it| it.offset_owner() == owner && it.survives());
        let breach = match (fate, first.overdue.filter(|_| !is_read_on)) {
            (Fate::Skipped, _) => match giver_of_wrong_hash(facts, first) {
                Some(member) => SKIPPED_BY_HASH.of(subject).together_with(member),
                None => SKIPPED.of(subject),
            },
            (Fate::Dropped, _) => DROPPED.of(subject),
            (_, Some(stretch)) => {
                STALLED.of(subject).with_time("waited", stretch.length()).timed(stretch)
            }
            (_, None) => STRANDED.of(subject).with_time("waited", drain.length()).timed(drain),
        };
        let breach = breach.with("owner", owner).about(outcomes.iter().map(|it| it.produced.id));
        tally.breach(
            breach
                .citing(first.evidence)
                .citing(events![first.produced.event, stored.map(|it| it.0)]),
        );
    }
}
