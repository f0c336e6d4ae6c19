//! What a concurrent clustering client does with a failure.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use super::unfinished::report_passed;
use crate::history::Returned;
use crate::judge::facts::broker_name;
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
    legal: &[
        "The result of a call is thrown away if its queue has been given up meanwhile.",
        "With no master in its route, a client sends it to a name server, which refuses it.",
    ],
    needs: None,
};

const NOT_SENT_BACK: Variant = Variant::must(
    "not-sent-back",
    Strands,
    "{member}'s listener failed on {record}, and it was not sent back to the broker.",
);
const STRAY: Variant = Variant::must(
    "stray",
    Loses,
    "{process} sent {server} a send-back that names no record that it had received from there.",
);

pub fn send_back(facts: &OffsetFacts, tally: &mut Tally) {
    failures(facts).for_each(|failure| demand_send_back(facts, tally, &failure));
    for stray in facts.send_backs.strays().iter().filter(|it| broker_name(it.server).is_some()) {
        let subject = stray.member.map(|id| Subject::from(&facts.members[id])).unwrap_or_default();
        let breach = STRAY.of(subject).with("process", stray.process).with("server", stray.server);
        tally.breach(breach.citing(events![stray.sent, stray.replied()]));
    }
}

fn demand_send_back(facts: &OffsetFacts, tally: &mut Tally, failure: &Failure) {
    let Failure { record, call, failed, .. } = *failure;
    let send_backs = facts.send_backs.of_record(record).after(call.began).before(failure.next_call);
    let (assignment, allowance) = (
        &facts.assignments[record.assignment],
        10 * SECOND + call.delivered.len() as Ms * 2 * facts.time.jitter,
    );
    let is_sent = send_backs.iter().any(|it| !it.is_fallback());
    if is_sent
        || facts.finishes.passable(record).precedes(failed)
        || !facts.is_held_for(assignment, failed, allowance)
    {
        return tally.held_if(Must, is_sent);
    }
    let window = facts.time.allowing(failed, allowance);
    let excuse =
        assignment.excuses(facts, &[RequestKind::SendBack, RequestKind::Route]).during(window);
    tally.breach_unless(
        excuse,
        NOT_SENT_BACK.of(record).citing(events![call.began, failed, failure.passed]).timed(window),
    );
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
        "A fallback send in place of a send-back can shorten the chain by one.",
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
        {
            // A retry in place counts on from the stored number.
            let explains = |it: &Record| {
                it.stored.reconsume_times == shown
                    || it.attempts.iter().any(|it| it.failure().precedes(first.began()))
            };
            let breach = WRONG_COUNT_SHOWN.of(record).with("shown", shown).with("stored", stored);
            let is_certain = !facts.other_candidates(record, first.began()).any(explains);
            tally.breach_if_certain(
                is_certain,
                breach.citing(events![record.received, first.began()]),
            );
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
    count_chains(facts, tally);
}

/// The limit of the members that a message reached in a group, and how many of its retries reached them,
/// with the first delivery. `None` unless they have one limit, and it went by send-backs alone.
fn plain_chain(facts: &OffsetFacts, message: MessageId, group: &str) -> Option<(u64, u64)> {
    let records = facts.records.of_message(message).filter(|it| it.member.group() == group);
    let mut limits =
        records.clone().map(|it| it.member.max_retries.filter(|_| it.member.sends_back()));
    let limit = limits.next()?.filter(|&first| limits.all(|it| it == Some(first)))?;
    let mut send_backs = records.clone().flat_map(|record| facts.send_backs.of_record(record));
    let is_plain = send_backs.all(|it| it.delay_level().is_some_and(|level| level >= 0));
    let seen = records.filter(|it| it.was_called() || it.stored.started);
    is_plain.then(|| {
        (limit, seen.map(|it| it.stored.reconsume_times).collect::<BTreeSet<_>>().len() as u64)
    })
}

/// Whether a listener asked for the dead-letter queue on any record of this one's message.
fn listener_gave_up(facts: &OffsetFacts, record: &Record) -> bool {
    let records = record.message.into_iter().flat_map(|it| facts.records.of_message(it));
    records
        .flat_map(|it| &it.attempts)
        .filter_map(|it| it.call.outcome?.delay_level)
        .any(|level| level < 0)
}

/// Counts the deliveries of each dead letter.
fn count_chains(facts: &OffsetFacts, tally: &mut Tally) {
    for (message, dead_letters) in facts.messages.dead_letters() {
        let mut chains = BTreeMap::new();
        for letter in dead_letters {
            let Some((limit, seen)) = *chains
                .entry(letter.group)
                .or_insert_with(|| plain_chain(facts, message, letter.group))
            else {
                continue;
            };
            if seen == limit + 1 && u64::try_from(letter.reconsume_times) == Ok(seen) {
                tally.held(Must);
                continue;
            }
            let breach = WRONG_DELIVERIES
                .of(Subject::default())
                .about([message])
                .with("seen", seen)
                .with("due", limit + 1);
            tally.breach(breach.citing(events![letter.found]));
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
    legal: &["A sweep uses level 3.", "A fallback send ignores the listener's level, -1 included."],
    needs: None,
};

const WRONG_LEVEL: Variant = Variant::should(
    "wrong-level",
    Other,
    "{member} sent {record} back at delay level {level} in place of {asked}.",
);

pub fn delay(facts: &OffsetFacts, tally: &mut Tally) {
    let asked_by = |call: &Call| call.outcome.and_then(|it| it.delay_level).unwrap_or(0);
    for Failure { record, call, failed, send_backs, .. } in failures(facts) {
        let Some((sent, level)) =
            send_backs.iter().find_map(|it| Some((it.sent, it.delay_level()?)))
        else {
            continue;
        };
        if level == asked_by(call) {
            tally.held(Should);
            continue;
        }
        let may_be_swept = |it: &Record| level >= 3 && facts.records.may_expire(it, sent);
        let explains = |it: &Record| {
            may_be_swept(it)
                || it
                    .attempts
                    .iter()
                    .any(|it| it.failure().precedes(sent) && asked_by(it.call) == level)
        };
        let is_certain =
            !may_be_swept(record) && !facts.other_candidates(record, sent).any(explains);
        tally.breach_if_certain(
            is_certain,
            WRONG_LEVEL
                .of(record)
                .with("level", level)
                .with("asked", asked_by(call))
                .citing(events![failed, sent]),
        );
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
        "After a send-back that fails, the client falls back on sending the whole message to the retry topic. Only if that fails too does \
         the record return to the listener, 5 s later.",
    ),
    legal: &[
        "A fallback send that the broker accepts finishes the record.",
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
    "{member} could not send {record} back, and did not fall back on sending it to the retry topic.",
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
        let (waiting, excuses) =
            (time.window(refused.sent, assignment.held_until), facts.faults.on(member, RETURNING));
        let has_free_thread = || {
            let calls = &longest_calls[&failure.call.member];
            let begun = &calls[..calls.partition_point(|it| time.at(it.began) < waiting.to)];
            begun.last().is_none_or(|it| it.ended.precedes(refused.sent))
        };
        if failure.passed.is_some() {
            report_passed(facts, tally, record);
        } else if next_call.or(facts.finishes.passable(record)).is_some() {
            tally.held(Must);
        } else if has_free_thread() {
            tally.deadline(Must, excuses.wait(waiting, 2 * IDLE), false, || breach(NEVER_RETRIED));
        } else {
            tally.undecided(Must);
        }

        let (pause, window) =
            (time.between(failed, next_call), time.allowing(refused.sent, 10 * SECOND));
        if let Some(again) = next_call.filter(|_| pause + time.jitter < LOCAL_RETRY_DELAY) {
            let is_certain = facts.other_candidates(record, again).next().is_none();
            tally.breach_if_certain(is_certain, breach(RETRIED_EARLY).with_time("pause", pause));
        } else if !facts.send_backs.fallbacks(record).since(refused.sent).is_empty() {
            tally.held(Should);
        } else if refused.exchange.is_faulted()
            && facts.is_held_for(assignment, refused.sent, 10 * SECOND)
            && facts.metadata.has_route(member, &member.retry_topic, refused.sent)
        {
            // What made the send-back fail is the reason for the fallback send, and no excuse from it.
            let hinders = |it: &Series| {
                !matches!(
                    it.cause,
                    Cause::Request(RequestKind::SendBack | RequestKind::Send) | Cause::Unanswered
                )
            };
            tally.breach_unless(
                excuses.only(hinders).during(window),
                breach(NO_FALLBACK).timed(window),
            );
        } else {
            tally.undecided(Should);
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
        "A listener that returns null or throws has failed its whole batch, and no commit or ack treats it as a success.",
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
            if failure.passed.is_some() && failure.send_backs.is_empty() {
                report_passed(facts, tally, failure.record);
            } else {
                // A record that stays in the cache was not taken for a success either, if commits went on.
                let commits = &facts
                    .assignments
                    .consumer_queue(&facts.assignments[failure.record.assignment])
                    .commits;
                let is_retried = failure.next_call.is_some() || !failure.send_backs.is_empty();
                tally.held_if(Must, is_retried || !commits.after(failure.failed).is_empty());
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
        {
            let explains = |it: &Record| {
                facts.records.may_expire(it, send_back.sent)
                    || it.attempts.iter().any(|it| it.failure().precedes(send_back.sent))
            };
            let is_certain = !facts.other_candidates(record, send_back.sent).any(explains);
            tally.breach_if_certain(
                is_certain,
                ACKED_SENT_BACK.of(record).citing(events![acked.ended(), send_back.sent]),
            );
        }
    }
}
