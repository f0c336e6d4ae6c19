//! Every message that is leased reaches the listener, as it was produced, and ends well.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::prelude::*;
use crate::judge::facts::Wait;
use crate::judge::leases::patience;
use crate::judge::offsets::clauses::content::{ALTERED, difference};
use crate::judge::offsets::facts::Exemption;
use crate::judge::verdict::Fate;
use crate::judge::wording::messages;

const ACKED_UNSEEN: Variant = Variant::must(
    "acked-unseen",
    Loses,
    "{owner} lost {messages}: there was an ack, and no listener was called.",
);
const ACKED_UNFINISHED: Variant = Variant::must(
    "acked-unfinished",
    Loses,
    "{owner} lost {messages}: there was an ack, though no listener succeeded, and there is no dead letter.",
);
const STRANDED: Variant = Variant::must(
    "stranded",
    Strands,
    "{owner} had not finished {messages} {waited} after every fault had ended.",
);

/// The part of `delivery-at-least-once` that is about messages.
pub fn at_least_once(facts: &LeaseFacts, tally: &mut Tally) {
    let has_waited = LazyCell::new(|| facts.time.end_ms >= patience::ends(facts));
    let mut owed = BTreeMap::<_, Vec<_>>::new();
    for outcome in &facts.fates {
        match outcome.exemption {
            None if outcome.is_resolved() => tally.held(Must),
            None if facts.control.drained
                && (patience::is_abandoned(facts, outcome) || *has_waited) =>
            {
                owed.entry((outcome.owner, outcome.fate)).or_default().push(outcome)
            }
            None => tally.undecided(Must),
            Some(Exemption::NotOwed) => {}
            Some(exemption) => {
                let event = outcome.evidence[1].unwrap_or(outcome.produced.event);
                let is_absent = exemption == Exemption::NoConsumer;
                let cause = if is_absent { Cause::NoMember } else { Cause::Diagnosed };
                tally.excused(Must, Excuse { cause, event, span: facts.time.window(event, event) });
            }
        }
    }
    for ((owner, fate), outcomes) in owed {
        let (first, drain) = (outcomes[0], facts.time.window(facts.control.draining, None));
        let breach = match fate {
            Fate::Skipped => ACKED_UNSEEN.of(Subject::default()),
            Fate::Dropped => ACKED_UNFINISHED.of(Subject::default()),
            _ => STRANDED.of(Subject::default()).with_time("waited", drain.length()).timed(drain),
        };
        let breach = breach.with("owner", owner).about(outcomes.iter().map(|it| it.produced.id));
        tally.breach(breach.citing(first.evidence).citing(events![first.produced.event]));
    }
}

const NEVER_RECEIVED: Variant = Variant::must(
    "never-received",
    Other,
    "{member}'s listener got {what}, which no reply had brought.",
);

const CORRUPT: Variant = Variant::must(
    "corrupt",
    Other,
    "{member}'s listener got {messages}, whose body does not fit its digest.",
);

/// `delivery-intact`.
pub fn intact(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts.ledger.iter() {
        let Some(produced) = facts.messages.get(lease.terms.message) else { continue };
        if lease.terms.is_corrupt {
            match lease.attempts.first().filter(|it| it.delivered().content != *produced.content) {
                Some(_) if !lease.member.is_push() => {}
                Some(it) => {
                    tally.breach(CORRUPT.of(lease).citing(events![lease.exchange.sent, it.began()]))
                }
                None => tally.held_if(Must, !lease.settlements.is_empty()),
            }
            continue;
        }
        for attempt in &lease.attempts {
            let (shown, began) = (attempt.delivered(), attempt.began());
            let Some(change) = difference(produced, &shown.topic, &shown.content) else {
                tally.held(Must);
                continue;
            };
            let breach = ALTERED.of(lease).with("change", change);
            let is_untouched = !facts.calls.mutated(produced.id, began);
            tally.breach_if_certain(is_untouched, breach.citing(events![produced.event, began]));
        }
    }
    for attempt in &facts.ledger.unleased {
        let id = attempt.delivered().message;
        let what = id.map_or("a message without its id property".into(), |id| messages([id]));
        let breach = NEVER_RECEIVED.of(&facts.members[attempt.call.member]).about(id);
        tally.breach(breach.with("what", what).citing(events![attempt.began()]));
    }
}

pub const ONE_CALL: Clause = Clause {
    id: "lease-one-call",
    family: "lease",
    profile: profile::LEASES,
    title: "Each lease leads to one listener call",
    must: Some("A sound message that the client was sent reaches the application."),
    should: Some("It does so once for each lease, apart from retries in place."),
    legal: &[
        "A message waits for a thread, or for its turn.",
        "The client stops, or the lease runs out, before the message's turn has come.",
        "A new lease on a message is a new call, even during the old call or after an accepted ack.",
    ],
    needs: None,
};

const NEVER_CALLED: Variant = Variant::must(
    "never-called",
    Strands,
    "{member} was sent {messages}, and never called its listener, although it had a free thread.",
);
const CALLED_TWICE: Variant = Variant::should(
    "called-twice",
    Repeats,
    "{member} called its listener twice with {messages} under one lease, although it had not failed.",
);

pub fn one_call(facts: &LeaseFacts, tally: &mut Tally) {
    // A client that is working through a reply, and settles as it goes, has not dropped the rest.
    let mut worked_until = BTreeMap::new();
    for lease in facts.ledger.iter() {
        let latest = worked_until.entry(lease.granted).or_insert(lease.granted);
        *latest = lease.last_activity().max(*latest);
    }
    // The reply that is being read, and when its leases so far were all settled.
    let mut turn = (None, 0);
    for lease in facts.ledger.iter() {
        let granted = facts.time.at(lease.granted);
        let from =
            if turn.0 == Some(lease.granted) && lease.member.is_fifo() { turn.1 } else { granted };
        turn = (Some(lease.granted), from.max(facts.time.at(lease.settled())));
        if !lease.attempts.is_empty() {
            tally.held(Must);
            judge_repeats(tally, lease);
            continue;
        }
        // Past its last attempt, a message is for the dead-letter queue.
        let is_spent =
            lease.max_attempts().is_none_or(|most| u64::from(lease.terms.attempt) > most);
        if is_spent || lease.terms.is_corrupt || lease.may_be_unwanted(lease.abandoned()) {
            continue;
        }
        let member = lease.member;
        let until = facts.time.at(lease.abandoned()).min(lease.expiry.unwrap_or(Ms::MAX));
        let window =
            Window { from: from.max(facts.time.at(worked_until[&lease.granted])), to: until };
        let threads =
            facts.faults.any(member.process()).only(|_| false).and([facts.saturation(member)]);
        match threads.wait(window, FOLLOW_UP) {
            Wait::Overdue(stretch)
                if lease.is_received && stretch.to < facts.time.at(lease.confusable_from) =>
            {
                let breach = NEVER_CALLED.of(lease).citing(events![lease.granted]);
                tally.breach_unless(lease.hindrance(facts, stretch.to), breach.timed(stretch));
            }
            Wait::Excused(excuse) => tally.excused(Must, excuse),
            _ => tally.undecided(Must),
        }
    }
}

fn judge_repeats(tally: &mut Tally, lease: &Lease) {
    let is_needless = |(one, next): &(&Attempt, &Attempt)| !one.failure().precedes(next.began());
    match pairs(lease.attempts.iter()).find(is_needless) {
        Some((one, next)) => {
            let evidence = events![lease.granted, one.began(), next.began()];
            tally
                .breach_if_certain(!lease.has_lookalike(), CALLED_TWICE.of(lease).citing(evidence));
        }
        None => tally.held(Should),
    }
}
