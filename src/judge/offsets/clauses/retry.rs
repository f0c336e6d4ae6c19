//! What a concurrent clustering client does with a failure.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use super::unfinished::report_passed;
use crate::history::Returned;
use crate::names::MessageId;

/// The retry limit of a send-back that names none.
const BROKERS_MAX_RETRIES: i32 = 16;

const LOCAL_RETRY_DELAY: Ms = 5 * SECOND;

/// A call that failed a record.
struct Failure<'a> {
    record: &'a Record<'a>,
    call: &'a Call<'a>,
    failed: EventId,
    next_call: Option<EventId>,
    /// The record's send-backs from the failure to its next call.
    send_backs: &'a [SendBack<'a>],
    /// A commit that passed the record in that time.
    passed: Option<EventId>,
}

fn failures_of<'a>(
    facts: &'a OffsetFacts,
    record: &'a Record,
) -> impl Iterator<Item = Failure<'a>> {
    record.attempts.iter().filter_map(move |attempt| {
        let (failed, next_call) = (attempt.failure()?, record.next_call(attempt.began()));
        let send_backs = facts.send_backs.of_record(record).after(failed).before(next_call);
        let passed =
            facts.early_commits.passed(record).if_before(next_call).filter(|&it| failed < it);
        Some(Failure { record, call: attempt.call, failed, next_call, send_backs, passed })
    })
}

/// The failures that must go back to the broker.
fn failures<'a>(facts: &'a OffsetFacts) -> impl Iterator<Item = Failure<'a>> {
    let records = facts.records.iter().filter(|record| !record.has_lookalike);
    records
        .flat_map(|record| failures_of(facts, record))
        .filter(|it| facts.members[it.call.member].sends_back())
}

pub const SEND_BACK: Clause = Clause {
    id: "retry-send-back",
    family: "retry",
    profile: profile::CORE,
    title: "A failed message is sent back",
    must: Some(
        "Each failed record gets its own send-back (36), to its broker, with its commit-log offset.",
    ),
    should: None,
    legal: &["The result of a call is thrown away if its queue has been given up meanwhile."],
    needs: None,
};

const NOT_SENT_BACK: Variant = Variant::must(
    "not-sent-back",
    Loses,
    "{member}'s listener failed on {record}, and it was not sent back to the broker.",
);
const STRAY: Variant = Variant::must(
    "stray",
    Loses,
    "{process} sent {server} a send-back that names no record that it had received from there.",
);

pub fn send_back(facts: &OffsetFacts, tally: &mut Tally) {
    failures(facts).for_each(|failure| demand_send_back(facts, tally, &failure));
    for stray in facts.send_backs.strays() {
        let subject = stray.member.map(|id| Subject::from(&facts.members[id])).unwrap_or_default();
        let breach = STRAY.of(subject).with("process", stray.process).with("server", stray.server);
        tally.breach(breach.citing(events![stray.sent, stray.replied()]));
    }
}

fn demand_send_back(facts: &OffsetFacts, tally: &mut Tally, failure: &Failure) {
    let Failure { record, call, failed, .. } = *failure;
    let send_backs = facts.send_backs.of_record(record).after(call.began).before(failure.next_call);
    if send_backs.iter().any(|it| !it.is_fallback())
        || facts.finishes.passable(record).precedes(failed)
    {
        return tally.hit(Must);
    }
    let allowance = 10 * SECOND + call.delivered.len() as Ms * 2 * facts.time.jitter;
    let window = facts.time.allowing(failed, allowance);
    if facts.is_held_for(&facts.assignments[record.assignment], failed, allowance)
        && facts.faults.is_fault_free(record.member, window)
    {
        tally.breach(
            NOT_SENT_BACK
                .of(record)
                .citing(events![call.began, failed, failure.passed])
                .timed(window),
        );
    }
}

pub const COUNT: Clause = Clause {
    id: "retry-count",
    family: "retry",
    profile: profile::CORE,
    title: "A failing message is tried max_retries + 1 times",
    must: Some(
        "A message that always fails is delivered `max_retries` + 1 times, 17 by default, with `reconsumeTimes` \
         counting from 0, and is then dead-lettered. Each send-back carries the limit.",
    ),
    should: None,
    legal: &[
        "Under faults, retries in place raise `reconsumeTimes` beyond the limit, and it may fall again.",
        "A full copy in place of a send-back can shorten the chain by one.",
    ],
    needs: None,
};

const WRONG_COUNT_SHOWN: Variant = Variant::must(
    "wrong-count-shown",
    Other,
    "{member} showed its listener reconsumeTimes {shown} for {record}, which the broker has retried {stored} times.",
);
const WRONG_LIMIT: Variant = Variant::must(
    "wrong-limit",
    Other,
    "{member} told the broker a retry limit of {sent} in place of {limit}, so a failing message gets {got} deliveries and not {due}.",
);
const DEAD_LETTERED_EARLY: Variant = Variant::must(
    "dead-lettered-early",
    Other,
    "{member} sent {record} to the dead-letter queue after {stored} of {limit} retries.",
);
const WRONG_DELIVERIES: Variant = Variant::must(
    "wrong-deliveries",
    Other,
    "{messages} was dead-lettered after {seen} deliveries in place of {due}.",
);

pub fn count(facts: &OffsetFacts, tally: &mut Tally) {
    for record in facts.records.iter().filter(|record| record.member.sends_back()) {
        let stored = record.stored.reconsume_times;
        if let Some(first) = record.attempts.first()
            && let shown = first.delivered().reconsume_times
            && shown != stored
            && facts.is_sole_copy(record)
        {
            let breach = WRONG_COUNT_SHOWN.of(record).with("shown", shown).with("stored", stored);
            tally.breach(breach.citing(events![record.received, first.began()]));
        }
        let Some(limit) = record.member.max_retries else { continue };
        for send_back in facts.send_backs.of_record(record) {
            let Request::SendBack { delay_level, max_retries, .. } = *send_back.exchange.request
            else {
                continue;
            };
            let sent = i64::from(max_retries.unwrap_or(BROKERS_MAX_RETRIES));
            let breach = |variant: Variant| {
                variant.of(record).with("limit", limit).citing(events![send_back.sent])
            };
            if sent != limit as i64 {
                tally.breach(
                    breach(WRONG_LIMIT)
                        .with("sent", sent)
                        .with("got", sent.max(0) + 1)
                        .with("due", limit + 1),
                );
            } else if delay_level < 0
                && i64::from(stored) < limit as i64
                && !listener_gave_up(facts, record)
            {
                tally.breach(breach(DEAD_LETTERED_EARLY).with("stored", stored));
            }
        }
    }
    for (group, limit) in shared_limits(facts) {
        limit.into_iter().for_each(|limit| count_chains(facts, tally, group, limit));
    }
}

/// For each group, its retry limit if all members send failures back and have the same one.
fn shared_limits<'f>(facts: &OffsetFacts<'f>) -> BTreeMap<&'f str, Option<u64>> {
    let mut limits = BTreeMap::new();
    for member in facts.members.iter() {
        let own = member.max_retries.filter(|_| member.sends_back());
        limits
            .entry(member.group().as_str())
            .or_insert(own)
            .take_if(|&mut limit| Some(limit) != own);
    }
    limits
}

/// Whether a listener asked for the dead-letter queue on any record of this one's message.
fn listener_gave_up(facts: &OffsetFacts, record: &Record) -> bool {
    let records = record.message.into_iter().flat_map(|it| facts.records.of_message(it));
    records
        .flat_map(|it| &it.attempts)
        .filter_map(|it| it.call.outcome?.delay_level)
        .any(|level| level < 0)
}

/// How many of a message's retries reached the group's listeners, with the first delivery. `None`
/// unless it went the plain way, by send-backs only.
fn deliveries(facts: &OffsetFacts, message: MessageId, group: &str) -> Option<u64> {
    let records = facts.records.of_message(message).filter(|it| it.member.group() == group);
    let mut send_backs = records.clone().flat_map(|record| facts.send_backs.of_record(record));
    let is_plain = send_backs.all(|it| it.delay_level().is_some_and(|level| level >= 0));
    let seen = records.filter(|it| it.was_called() || it.stored.started);
    is_plain.then(|| seen.map(|it| it.stored.reconsume_times).collect::<BTreeSet<_>>().len() as u64)
}

/// Counts the deliveries of a group's dead letters.
fn count_chains(facts: &OffsetFacts, tally: &mut Tally, group: &str, limit: u64) {
    for (message, dead_letters) in facts.messages.dead_letters() {
        let deliveries = LazyCell::new(|| deliveries(facts, message, group));
        for letter in dead_letters.iter().filter(|it| it.group == group) {
            let (Some(seen), due) = (*deliveries, limit + 1) else { continue };
            tally.hit(Must);
            if seen != due || i64::from(letter.reconsume_times) != due as i64 {
                let breach = WRONG_DELIVERIES
                    .of(Subject::default())
                    .about([message])
                    .with("seen", seen)
                    .with("due", due);
                tally.breach(breach.citing(events![letter.found]));
            }
        }
    }
}

pub const DELAY: Clause = Clause {
    id: "retry-delay",
    family: "retry",
    profile: profile::CORE,
    title: "A send-back carries the delay level that the listener asked for",
    must: None,
    should: Some(
        "A send-back carries the listener's delay level, or 0 so that the broker chooses.",
    ),
    legal: &["A sweep uses level 3.", "A full copy ignores the listener's level, -1 included."],
    needs: None,
};

const WRONG_LEVEL: Variant = Variant::should(
    "wrong-level",
    Other,
    "{member} sent {record} back at delay level {level} in place of {asked}.",
);

pub fn delay(facts: &OffsetFacts, tally: &mut Tally) {
    for Failure { record, call, failed, send_backs, .. } in failures(facts) {
        let asked = call.outcome.and_then(|it| it.delay_level).unwrap_or(0);
        let Some((sent, level)) =
            send_backs.iter().find_map(|it| Some((it.sent, it.delay_level()?)))
        else {
            continue;
        };
        let may_be_sweep = level >= 3 && facts.records.may_expire(record, sent);
        tally.hit(Should);
        if level != asked && facts.is_sole_copy(record) && !may_be_sweep {
            tally.breach(
                WRONG_LEVEL
                    .of(record)
                    .with("level", level)
                    .with("asked", asked)
                    .citing(events![failed, sent]),
            );
        }
    }
}

pub const SEND_BACK_FAILS: Clause = Clause {
    id: "retry-send-back-fails",
    family: "retry",
    profile: profile::FAULTS,
    title: "A failed message survives a failed send-back",
    must: Some(
        "If the broker does not accept a failed record back, the client keeps it and tries it again.",
    ),
    should: Some(
        "After a send-back that fails, the client sends a full copy to the retry topic. Only if that fails too does \
         the record return to the listener, 5 s later.",
    ),
    legal: &[
        "A full copy that the broker accepts finishes the record.",
        "Retries in place go on without limit.",
    ],
    needs: None,
};

const NEVER_RETRIED: Variant = Variant::must(
    "never-retried",
    Strands,
    "{member} could not send {record} back, and never tried it again. It pins the queue's offset.",
);
const RETRIED_EARLY: Variant = Variant::should(
    "retried-early",
    Other,
    "{member} retried {record} in place after {pause}, not after 5s.",
);
const NO_FALLBACK: Variant = Variant::should(
    "no-fallback",
    Other,
    "{member} could not send {record} back, and sent no full copy to the retry topic.",
);

pub fn send_back_fails(facts: &OffsetFacts, tally: &mut Tally) {
    let longest_calls = LazyCell::new(|| longest_calls(facts));
    for failure in failures(facts) {
        // A client that has called its listener again had given up on the reply.
        let Some(refused) =
            failure.send_backs.first().filter(|it| !it.accepted().precedes(failure.next_call))
        else {
            continue;
        };
        let Failure { record, failed, next_call, .. } = failure;
        let (time, member, assignment) =
            (facts.time, record.member, &facts.assignments[record.assignment]);
        let breach = |variant: Variant| {
            variant.of(record).citing(events![failed, refused.sent, refused.replied(), next_call])
        };
        let waiting = time.window(refused.sent, assignment.held_until);
        let has_free_thread = || {
            let calls = &longest_calls[&failure.call.member];
            let begun = &calls[..calls.partition_point(|it| time.at(it.began) < waiting.to)];
            begun.last().is_none_or(|it| it.ended.precedes(refused.sent))
        };
        tally.hit(Must);
        if failure.passed.is_some() {
            report_passed(facts, tally, record);
        } else if next_call.is_none()
            && facts.finishes.passable(record).is_none()
            && let Some(window) = facts.faults.fault_free_stretch(member, waiting, 2 * IDLE)
            && has_free_thread()
        {
            tally.breach(breach(NEVER_RETRIED).timed(window));
        }

        let (pause, window) =
            (time.between(failed, next_call), time.allowing(refused.sent, 10 * SECOND));
        let hinders_fallback =
            |it| !matches!(it, Fault::Request(RequestKind::SendBack | RequestKind::Send));
        if next_call.is_some()
            && pause + time.jitter < LOCAL_RETRY_DELAY
            && facts.is_sole_copy(record)
        {
            tally.breach(breach(RETRIED_EARLY).with_time("pause", pause));
        } else if !facts.send_backs.fallbacks(record).since(refused.sent).is_empty() {
            tally.hit(Should);
        } else if refused.exchange.is_faulted()
            && facts.is_held_for(assignment, refused.sent, 10 * SECOND)
            && facts.metadata.has_route(member, &member.retry_topic, refused.sent)
            && !facts.faults.touches(member, window, hinders_fallback)
        {
            tally.breach(breach(NO_FALLBACK).timed(window));
        }
    }
}

/// For each member, the calls that ended after all of its calls before them.
fn longest_calls<'f>(facts: &OffsetFacts<'f>) -> BTreeMap<IncarnationId, Vec<&'f Call<'f>>> {
    let mut by_member = BTreeMap::<_, Vec<&Call>>::new();
    for call in facts.calls.iter() {
        let calls = by_member.entry(call.member).or_default();
        calls.extend(
            calls.last().is_none_or(|last| last.ended.precedes(call.ended)).then_some(call),
        );
    }
    by_member
}

pub const NULL_OR_THROW: Clause = Clause {
    id: "retry-null-or-throw",
    family: "retry",
    profile: profile::CORE,
    title: "Null and exceptions are failures",
    must: Some(
        "A listener that returns null or throws has failed its whole batch, and no commit treats it as a success.",
    ),
    should: None,
    legal: &["A broadcasting client drops the batch, as it drops any failure."],
    needs: None,
};

pub fn null_or_throw(facts: &OffsetFacts, tally: &mut Tally) {
    let records = facts.records.iter().filter(|record| !record.member.broadcasting);
    for failure in records.flat_map(|record| failures_of(facts, record)) {
        if failure
            .call
            .outcome
            .is_some_and(|it| matches!(it.result, Returned::Null | Returned::Throw))
        {
            tally.hit(Must);
            if failure.passed.is_some() && failure.send_backs.is_empty() {
                report_passed(facts, tally, failure.record);
            }
        }
    }
}

pub const ACK_INDEX: Clause = Clause {
    id: "retry-ack-index",
    family: "retry",
    profile: profile::CORE,
    title: "An ack index splits a batch",
    must: Some(
        "With an ack index, the records up to it succeed, and exactly the rest are sent back.",
    ),
    should: None,
    legal: &[
        "Only the records that could not be sent back are retried in place, as a smaller batch.",
    ],
    needs: Some(Capability::AckIndex),
};

const ACKED_SENT_BACK: Variant = Variant::must(
    "acked-sent-back",
    Repeats,
    "{member} sent back {record}, which its listener had acknowledged.",
);

pub fn ack_index(facts: &OffsetFacts, tally: &mut Tally) {
    let is_split = |call: &Call| {
        call.outcome.is_some_and(|it| it.ack_index.is_some() && it.result == Returned::Success)
    };
    for failure in failures(facts).filter(|failure| is_split(failure.call)) {
        if failure.passed.is_some() && failure.send_backs.is_empty() {
            report_passed(facts, tally, failure.record);
        } else {
            demand_send_back(facts, tally, &failure);
        }
    }
    for record in facts.records.iter() {
        let Some(acked) = record.attempts.last().filter(|it| it.succeeded() && is_split(it.call))
        else {
            continue;
        };
        let mut later = facts.send_backs.of_record(record).after(acked.ended()).iter();
        if let Some(send_back) =
            later.find(|it| !it.is_fallback() && !facts.records.may_expire(record, it.sent))
            && facts.is_sole_copy(record)
        {
            tally.breach(ACKED_SENT_BACK.of(record).citing(events![acked.ended(), send_back.sent]));
        }
    }
}
