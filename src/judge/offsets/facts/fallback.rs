//! A fallback send names only its message. This finds the record that it most likely returns.

use super::reading::{Reading, Record};
use super::send_backs::SendBacks;
use crate::history::Copy;
use crate::judge::facts::{EventId, Exchange, Facts, IDLE, InOrder, Moment, Ms, SECOND};

/// How long a send-back and its fallback can go on after their consumer was told to stop.
const LINGERING: Ms = 10 * SECOND;

/// If one of a message's last so many records fits well, the earlier ones are not weighed.
const RECENT_RECORDS: usize = 32;

/// How well a record explains a fallback send. Each field outweighs those after it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    fit: Fit,
    /// Its consumer still ran, or had only just been told to stop.
    lingers: bool,
    /// The broker has accepted no fallback send since its last failure.
    is_unaccepted: bool,
    /// No fallback send has left since its last failure.
    is_unsent: bool,
    /// A send-back came first, as it does with a concurrent client unless a cut swallowed it.
    falls_back: bool,
    /// Its last failure or send-back, if it had one.
    trigger: Option<EventId>,
    was_called: bool,
}

/// The part of a likelihood that tells records apart for sure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// If not, it succeeded before any sweep could take it, and no sound client returns it.
    may_go_back: bool,
    /// It failed lately, and the client has not heard that the broker took it back.
    is_owed: bool,
    /// The copy's retry count is one above its own.
    follows: bool,
    /// It waits for a retry in place, so it has been counted once more, and a sweep may take it.
    follows_retry: bool,
}

/// The likeliest of the `records` that the sender has of the message, and whether another fits as well.
pub fn source<'r, 'f>(
    facts: &Facts,
    reading: &Reading,
    earlier: &SendBacks,
    exchange: &Exchange,
    copy: &Copy,
    records: &[&'r Record<'f>],
) -> Option<(&'r Record<'f>, bool)> {
    let sender_sends_back = facts.members[exchange.member?].sends_back();
    let (time, now) = (facts.time, exchange.sent);
    let likelihood = |record: &Record| {
        let attempt = record.attempts.before(now).last();
        let failure = attempt.and_then(|it| it.failure().if_before(now));
        let success = attempt.filter(|it| it.succeeded()).and_then(|it| it.ended().if_before(now));
        let last = earlier.of_record(record).last();
        let since_failure = last.filter(|it| failure.is_none_or(|failure| failure < it.sent));
        let trigger = since_failure.map(|it| it.sent).or(failure);
        let fallback = since_failure.filter(|it| it.is_fallback());

        let lingers = time.between(record.member.ending, now) <= LINGERING;
        let is_fresh = lingers && trigger.is_some_and(|it| time.between(it, now) < IDLE);
        let is_done = since_failure.is_some_and(|it| {
            it.accepted().precedes(now) && reading.faults.received_in_time(it.exchange)
        });
        let is_waiting = failure.is_some() && since_failure.is_some() && !is_done;
        let retries = attempt.map(|it| it.delivered().reconsume_times);
        let counts_on =
            |by| retries.is_some_and(|it| it.saturating_add(by) == copy.reconsume_times);
        Likelihood {
            fit: Fit {
                may_go_back: last.is_some()
                    || success.is_none_or(|it| reading.records.may_expire(record, it)),
                is_owed: is_fresh && !is_done,
                follows: counts_on(1),
                follows_retry: is_waiting && counts_on(2),
            },
            lingers,
            is_unaccepted: fallback.is_none_or(|it| !it.accepted().precedes(now)),
            is_unsent: fallback.is_none(),
            falls_back: since_failure.is_some() && sender_sends_back,
            trigger,
            was_called: attempt.is_some(),
        }
    };
    let ranked = |records: &[&'r Record<'f>]| {
        let mut ranked: Vec<_> = records.iter().map(|&it| (likelihood(it), it)).collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        ranked
    };
    let mut candidates = ranked(&records[records.len().saturating_sub(RECENT_RECORDS)..]);
    let fits_well = candidates.last().is_some_and(|(it, _)| it.fit.is_owed && it.fit.follows);
    if records.len() > RECENT_RECORDS && !fits_well {
        candidates = ranked(records);
    }
    let (best, record) = candidates.pop()?;
    Some((record, candidates.pop().is_some_and(|(other, _)| other.fit == best.fit)))
}
