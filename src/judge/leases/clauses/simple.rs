//! A simple consumer passes on what its application asks, and what the proxy answers.

use std::collections::BTreeMap;

use super::prelude::*;
use super::receive::terms;
use crate::history::Kind;
use crate::judge::wording::time;
use crate::scenario::Capability;

pub const FAITHFUL: Clause = Clause {
    id: "simple-faithful",
    family: "simple",
    profile: profile::GRPC,
    title: "A simple consumer does as it is told",
    must: Some(
        "A simple consumer sends the application's batch size and durations, returns a reply's messages in order, \
         changes no lease unasked, and reports each ack or change that the proxy did not accept.",
    ),
    should: None,
    legal: &["It reports an empty poll as an error.", "It repeats a request that failed."],
    needs: Some(Capability::Simple),
};

const WRONG_TERMS: Variant = Variant::must(
    "wrong-terms",
    Other,
    "{member} received with {what} {sent}, where its application asked for {asked}.",
);
const REORDERED: Variant = Variant::must(
    "reordered",
    Reorders,
    "{member} returned {messages} before a message that the reply had ahead of it.",
);
const CHANGED_UNASKED: Variant = Variant::must(
    "changed-unasked",
    Other,
    "{member} changed the lease of {messages} to {sent}, which its application had not asked for.",
);
const REFUSAL_HIDDEN: Variant = Variant::must(
    "refusal-hidden",
    Repeats,
    "{member} told its application that {messages} was settled, although the proxy had not accepted that.",
);

pub fn faithful(facts: &LeaseFacts, tally: &mut Tally) {
    for it in facts.loops.iter().filter(|it| !it.member.is_push()) {
        for (sent, receive) in it.receives.iter().filter_map(|it| Some((it.sent, terms(it)?))) {
            let breach = |what| WRONG_TERMS.of(it.member).with("what", what).citing(events![sent]);
            let batch = it
                .member
                .known(Setting::PullBatchSize)
                .filter(|&it| it as i64 != i64::from(receive.max_messages));
            let lease = it
                .member
                .known(Setting::InvisibleTime)
                .filter(|&it| Some(it) != receive.invisible_ms);
            match (batch, lease) {
                (Some(asked), _) => tally.breach(
                    breach("the batch size")
                        .with("sent", receive.max_messages)
                        .with("asked", asked),
                ),
                (_, Some(asked)) => {
                    let sent = receive
                        .invisible_ms
                        .map_or("that the proxy renews".into(), |it| format!("of {}", time(it)));
                    tally.breach(breach("a lease").with("sent", sent).with_time("asked", asked))
                }
                (None, None) => tally.held(Must),
            }
        }
    }
    let leases = facts.ledger.iter().filter(|it| !it.member.is_push() && !it.has_lookalike());
    for (one, next) in pairs(leases.clone()).filter(|(one, next)| one.granted == next.granted) {
        let Some((first, second)) = one.attempts.first().zip(next.attempts.first()) else {
            continue;
        };
        match first.began() < second.began() {
            true => tally.held(Must),
            false => tally.breach(REORDERED.of(next).citing(events![
                next.granted,
                second.began(),
                first.began()
            ])),
        }
    }
    leases.for_each(|lease| judge_changes(tally, lease));
    judge_reports(facts, tally);
}

fn judge_changes(tally: &mut Tally, lease: &Lease) {
    for it in &lease.settlements {
        let (Settle::Change { invisible_ms }, sent) = (it.request.how, it.exchange.sent) else {
            continue;
        };
        let mut ended = lease.attempts.iter().filter(|it| it.ended().precedes(sent));
        match ended.any(|it| it.call.outcome.is_some_and(|it| it.suspend_ms == Some(invisible_ms)))
        {
            true => tally.held(Must),
            false => tally.breach(
                CHANGED_UNASKED.of(lease).with_time("sent", invisible_ms).citing(events![sent]),
            ),
        }
    }
}

/// A report is about the settlements of its message since the report before it.
fn judge_reports(facts: &LeaseFacts, tally: &mut Tally) {
    let mut reported = BTreeMap::new();
    for (event, kind) in facts.time.events() {
        let Kind::Settled { consumer, message, refused } = kind else { continue };
        let Some(member) = facts.members.named(consumer, event) else { continue };
        let since = reported.insert((member.id, *message), event).unwrap_or(member.commanded);
        let own = facts
            .ledger
            .of_message(member.group(), *message)
            .filter(|it| it.member.id == member.id);
        let mut tries =
            own.flat_map(|it| it.settlements.after(since).before(event)).map(|it| it.exchange);
        let Some(last) = tries.clone().next_back() else { continue };
        if refused.is_some() || tries.any(|it| it.accepted().precedes(event)) {
            tally.held(Must);
        } else {
            let evidence = events![last.sent, last.replied().if_before(event), event];
            tally.breach(REFUSAL_HIDDEN.of(member).about(*message).citing(evidence));
        }
    }
}
