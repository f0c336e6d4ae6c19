//! Acks: only after a success, after every success, and under the right handle.

use super::prelude::*;
use crate::history::Answer;
use crate::judge::leases::ledger::Settlement;

pub const ONLY_SUCCESS: Clause = Clause {
    id: "ack-only-success",
    family: "ack",
    profile: profile::LEASES,
    title: "Only a success is acked",
    must: Some("An ack is sent only after the listener has succeeded on that message."),
    should: None,
    legal: &[
        "A client acks what its own tag expression leaves out.",
        "A client acks a message that it has put into the dead-letter queue.",
    ],
    needs: None,
};

const ACKED_UNSEEN: Variant = Variant::must(
    "acked-unseen",
    Loses,
    "{member} acked {messages} before its listener had seen it. It will not come again.",
);
const ACKED_RUNNING: Variant = Variant::must(
    "acked-running",
    Loses,
    "{member} acked {messages} while its listener was still running. It will not come again.",
);
const ACKED_FAILED: Variant = Variant::must(
    "acked-failed",
    Loses,
    "{member} acked {messages} although its listener had failed. It will not come again.",
);

pub fn only_success(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts.ledger.iter() {
        if let Some(ack) = lease.settlements.iter().find(|it| it.request.how == Settle::Ack) {
            judge_ack(facts, tally, lease, ack.exchange.sent);
        }
    }
}

pub(super) fn judge_ack<'f>(
    facts: &LeaseFacts<'f>,
    tally: &mut Tally,
    lease: &Lease<'f>,
    ack: EventId,
) {
    let attempts = facts.ledger.akin(lease).flat_map(|it| it.attempts.before(ack));
    let has_succeeded = attempts.clone().any(|it| it.succeeded() && it.ended().precedes(ack));
    let is_dead = |id| facts.messages.is_dead_letter(id, lease.member.group());
    if has_succeeded || lease.terms.message.is_some_and(is_dead) {
        return tally.held(Must);
    }
    if lease.may_be_unwanted(ack) || lease.terms.message.is_none() {
        return;
    }
    let last = attempts.max_by_key(|it| it.began());
    let ended = last.and_then(|it| it.ended().if_before(ack));
    let variant = match (last, ended) {
        (None, _) => ACKED_UNSEEN,
        (Some(_), None) => ACKED_RUNNING,
        (Some(_), Some(_)) => ACKED_FAILED,
    };
    // Dead letters are looked for only in the drain.
    let is_certain = facts.control.drained || ended.is_none();
    let evidence = events![lease.granted, ended.or(last.map(|it| it.began())), ack];
    tally.breach_if_certain(is_certain, variant.of(lease).citing(evidence));
}

pub const SUCCESS: Clause = Clause {
    id: "ack-success",
    family: "ack",
    profile: profile::LEASES,
    title: "Each success is acked",
    must: Some("When the listener has succeeded on a message, the client acks it."),
    should: Some("It does so at once, without waiting for other calls."),
    legal: &[
        "Acks come in any order, and one may name several messages.",
        "The lease had run out, or the client had been told to stop or unsubscribe.",
    ],
    needs: None,
};

const NEVER_ACKED: Variant = Variant::must(
    "never-acked",
    Repeats,
    "{member} never acked {messages}, on which its listener had succeeded.",
);
const ACKED_LATE: Variant = Variant::should(
    "acked-late",
    Repeats,
    "{member} acked {messages} only {delay} after its listener had succeeded.",
);

/// How long an ack may wait for others to share its request.
const PROMPTLY: Ms = 3 * SECOND;

pub fn success(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts.ledger.iter().filter(|it| it.member.is_push()) {
        let Some(attempt) = lease.attempts.iter().find(|it| it.succeeded()) else { continue };
        let ended = attempt.ended();
        // An ack that came too early is a matter for `ack-only-success`.
        let Some(ack) = facts.ledger.settled_after(lease, lease.granted, |it| it == Settle::Ack)
        else {
            let breach = NEVER_ACKED.of(lease).citing(events![lease.granted, ended]);
            lease.owes_settlement(facts, tally, ended, breach);
            continue;
        };
        tally.held(Must);
        let delay = facts.time.between(ended, ack.exchange.sent);
        if delay <= PROMPTLY + facts.time.slack || lease.has_lookalike() {
            tally.held(Should);
        } else {
            let breach = ACKED_LATE.of(lease).with_time("delay", delay);
            lease.owes(
                facts,
                tally,
                (ended, PROMPTLY),
                breach.citing(events![ended, ack.exchange.sent]),
            );
        }
    }
}

pub const HANDLE_CURRENT: Clause = Clause {
    id: "handle-current",
    family: "ack",
    profile: profile::LEASES,
    title: "A settlement names its lease",
    must: Some(
        "An ack, a change or a forward carries the message's topic, its id and the newest handle that the client was given for \
         the lease, and goes to the server that gave it. A server says OK to many a wrong one, and does nothing.",
    ),
    should: None,
    legal: &["A change whose reply is lost or late leaves the client with the old handle."],
    needs: None,
};

const UNKNOWN_HANDLE: Variant = Variant::must(
    "unknown-handle",
    Repeats,
    "{process} sent {server} a handle that it was never given there, so the lease stays as it is.",
);
const MISNAMED: Variant = Variant::must(
    "misnamed",
    Repeats,
    "{member} settled {messages} under the wrong {part}, so the lease may stay as it is.",
);

const REPLACED_HANDLE: Variant = Variant::must(
    "replaced-handle",
    Repeats,
    "{member} settled {messages} under a handle that a change had replaced, so the new lease stays as it is.",
);

pub fn handle_current(facts: &LeaseFacts, tally: &mut Tally) {
    for Settlement { exchange, .. } in &facts.ledger.unknown_handles {
        let subject = exchange.member.map(|id| Subject::from(&facts.members[id]));
        let breach =
            UNKNOWN_HANDLE.of(subject.unwrap_or_default()).with("process", exchange.process);
        tally.breach(breach.with("server", exchange.server).citing(events![exchange.sent]));
    }
    for lease in facts.ledger.iter() {
        for (change, next) in pairs(lease.settlements.iter()) {
            let Some(Answer::Renewed(handle)) = change.exchange.answer() else { continue };
            let (replied, sent) = (change.exchange.replied(), next.exchange.sent);
            if next.receipt.handle != *handle && replied.precedes(sent) && !lease.has_lookalike() {
                let breach =
                    REPLACED_HANDLE.of(lease).citing(events![change.exchange.sent, replied, sent]);
                tally.breach_if_certain(facts.faults.received_in_time(change.exchange), breach);
            }
        }
        for it in &lease.settlements {
            let parts = [
                ("topic", it.request.topic == lease.receive.source.topic),
                ("message id", it.receipt.id == lease.terms.receipt.id),
            ];
            match parts.into_iter().find(|(_, is_right)| !is_right) {
                Some((part, _)) => tally.breach(
                    MISNAMED
                        .of(lease)
                        .with("part", part)
                        .citing(events![lease.granted, it.exchange.sent]),
                ),
                None => tally.held(Must),
            }
        }
    }
}
