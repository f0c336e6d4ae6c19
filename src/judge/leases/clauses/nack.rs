//! Failures: each goes back to the server, for as long as its policy says.

use super::ack::judge_ack;
use super::prelude::*;
use crate::history::Returned;
use crate::judge::leases::backoff;
use crate::judge::wording::time;

pub const FAILURE: Clause = Clause {
    id: "nack-failure",
    family: "nack",
    profile: profile::LEASES,
    title: "A failure is nacked",
    must: Some(
        "When a listener that is not FIFO fails, the client changes the lease to the delay of a retry. It does not call the \
         listener again by itself, or give the message up while it has attempts left.",
    ),
    should: None,
    legal: &[
        "At its last attempt a message is nacked, or put into the dead-letter queue.",
        "A lease that runs out uses up an attempt, with no call.",
        "The listener asked for the dead-letter queue.",
    ],
    needs: None,
};

const NEVER_NACKED: Variant = Variant::must(
    "never-nacked",
    Strands,
    "{member} never nacked {messages}, on which its listener had failed. It waits for its lease to end.",
);
const RETRIED_IN_PLACE: Variant = Variant::must(
    "retried-in-place",
    Repeats,
    "{member} called its listener again with the failed {messages}, and did not leave the retry to the server.",
);
const GIVEN_UP_EARLY: Variant = Variant::must(
    "given-up-early",
    Loses,
    "{member} gave {messages} up at attempt {attempt} of {limit}.",
);

pub fn failure(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts.ledger.iter().filter(|it| it.member.is_push() && !it.member.is_fifo()) {
        if let Some(&attempt) = lease.attempts.first().filter(|it| it.failed()) {
            judge_failure(facts, tally, lease, attempt);
        }
    }
}

fn judge_failure<'f>(
    facts: &LeaseFacts<'f>,
    tally: &mut Tally,
    lease: &Lease<'f>,
    attempt: Attempt,
) {
    let failed = attempt.failure();
    let breach = |variant: Variant| variant.of(lease).citing(events![lease.granted, failed]);
    if let Some(again) = lease.attempts.after(failed).first() {
        let breach = breach(RETRIED_IN_PLACE).citing(events![again.began()]);
        return tally.breach_if_certain(!lease.has_lookalike(), breach);
    }
    let limit = lease.max_attempts().unwrap_or(0);
    let is_asked = attempt.call.outcome.is_some_and(|it| it.delay_level.is_some_and(|it| it < 0));
    let is_last = u64::from(lease.terms.attempt) >= limit || is_asked;
    // What settles a later lookalike says nothing of this lease.
    let is_left = lease.has_lookalike() && lease.settlements.is_empty();
    match facts.ledger.settled_after(lease, failed, |_| true).filter(|_| !is_left) {
        Some(it) if is_last || matches!(it.request.how, Settle::Change { .. }) => tally.held(Must),
        Some(it) => {
            let breach =
                breach(GIVEN_UP_EARLY).with("attempt", lease.terms.attempt).with("limit", limit);
            tally.breach_if_certain(
                !lease.has_lookalike(),
                breach.citing(events![it.exchange.sent]),
            );
        }
        // An ack that came too early is a matter for `ack-only-success`.
        None if !lease.settlements.is_empty() => tally.undecided(Must),
        None => lease.owes_settlement(facts, tally, failed, breach(NEVER_NACKED)),
    }
}

/// `retry-null-or-throw`.
pub fn null_or_throw(facts: &LeaseFacts, tally: &mut Tally) {
    let is_odd = |it: &&Attempt| {
        it.call.outcome.is_some_and(|it| matches!(it.result, Returned::Null | Returned::Throw))
    };
    for lease in facts.ledger.iter().filter(|it| it.member.is_push()) {
        let Some(&attempt) = lease.attempts.last().filter(is_odd) else { continue };
        match facts.ledger.settled_after(lease, attempt.ended(), |it| it == Settle::Ack) {
            Some(ack) => judge_ack(facts, tally, lease, ack.exchange.sent),
            None if lease.member.is_fifo() => {}
            None => judge_failure(facts, tally, lease, attempt),
        }
    }
    super::fifo::judge_failures(facts, tally, |it| is_odd(&it));
}

pub const DELAY: Clause = Clause {
    id: "nack-delay",
    family: "nack",
    profile: profile::LEASES,
    title: "A retry waits as long as its policy says",
    must: None,
    should: Some(
        "In POP mode, the nack after attempt k asks for entry k of Java's table, 10 s, 30 s, 1 min and so on to 2 h, \
         unless the listener names an entry. Over gRPC the nack, or the pause before a FIFO retry, follows the \
         group's policy: its entry k or its last, or the initial delay times the multiplier to the power k - 1, up \
         to the maximum.",
    ),
    legal: &[
        "The delay is rounded to whole seconds.",
        "The message comes back later than was asked: only the request is judged.",
    ],
    needs: None,
};

const WRONG_DELAY: Variant = Variant::should(
    "wrong-delay",
    Other,
    "{member} put {messages} off by {asked} after attempt {attempt}, where {expected} is due.",
);

const POP_DELAY_SECONDS: [Ms; 16] =
    [10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200];

pub fn delay(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts
        .ledger
        .iter()
        .filter(|it| !it.has_lookalike() && it.member.is_push() && !it.member.is_fifo())
    {
        let Some(&attempt) = lease.attempts.first().filter(|it| it.failed()) else { continue };
        let Some(nack) = lease.settlements.after(attempt.ended()).first() else { continue };
        let Settle::Change { invisible_ms } = nack.request.how else { continue };
        let expected = match lease.member.config.settings.is_grpc() {
            true => Some(backoff(facts, lease.terms.attempt.into())),
            false => pop_delay(lease, attempt),
        };
        let Some(expected) = expected else { continue };
        if invisible_ms.abs_diff(expected) < SECOND {
            tally.held(Should);
        } else {
            let breach = WRONG_DELAY.of(lease).with("asked", time(invisible_ms));
            let breach =
                breach.with("attempt", lease.terms.attempt).with_time("expected", expected);
            tally.breach(breach.citing(events![attempt.ended(), nack.exchange.sent]));
        }
    }
}

/// None is due after the last attempt, or where the listener asks for the dead-letter queue.
fn pop_delay(lease: &Lease, attempt: Attempt) -> Option<Ms> {
    lease.max_attempts().filter(|&most| u64::from(lease.terms.attempt) < most)?;
    let entry = match attempt.call.outcome?.delay_level.unwrap_or(0) {
        0 => lease.terms.attempt.saturating_sub(1) as usize,
        level => usize::try_from(level).ok()?,
    };
    Some(POP_DELAY_SECONDS[entry.min(POP_DELAY_SECONDS.len() - 1)] * SECOND)
}
