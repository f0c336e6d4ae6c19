//! Retries run out, by whichever request a client returns its failures. This is part of `retry-count`.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::OutcomeFacts;
use super::repeats::may_be_swept;
use crate::history::{Kind, Request};
use crate::judge::check::{Tally, Variant};
use crate::judge::facts::{Attempt, Cause, Excuse, Facts, InOrder, Series, events};
use crate::judge::verdict::Harm::Repeats;
use crate::judge::verdict::Level::Must;

const NEVER_RUN_OUT: Variant = Variant::must(
    "never-run-out",
    Repeats,
    "{messages} came back from the broker {retries} times, with a retry limit of {limit}. Its retries do not run out.",
);

/// Each retry is a record of its own. A message may have one more of those than its limit only if
/// something doubled one: a record that was read twice, a sweep, a reply that was lost, or a master
/// that did not know that the retry had been released.
pub fn retries_run_out(outcomes: &OutcomeFacts, tally: &mut Tally) {
    let facts = outcomes.facts;
    let unconfirmed = LazyCell::new(|| unconfirmed_send_backs(facts));
    for delivered in outcomes.deliveries.iter().filter(|it| it.owner.consumer.is_none()) {
        for (&message, attempts) in
            delivered.attempts.iter().filter(|(_, it)| it.iter().any(|it| it.failed()))
        {
            let members = attempts.iter().map(|it| &facts.members[it.call.member]);
            let Some(limit) = members
                .map(|it| it.max_retries.filter(|_| it.sends_back()))
                .try_fold(0, |most, it| Some(it?.max(most)))
            else {
                continue;
            };
            let mut records = BTreeSet::new();
            let (firsts, again): (Vec<&Attempt>, Vec<_>) = attempts.iter().partition(|it| {
                let shown = it.delivered();
                records.insert((shown.queue_id, shown.queue_offset, shown.commit_log_offset))
            });
            let Some(excess) = firsts.get((limit as usize).saturating_add(1)) else {
                tally.held_if(
                    Must,
                    firsts.len() as u64 > limit
                        && facts.messages.is_dead_letter(message, delivered.owner.group),
                );
                continue;
            };
            let lifetime = facts.time.window(attempts[0].began(), excess.began());
            let read_twice = again.before(excess.began()).first().map(|it| Excuse {
                cause: Cause::Reopened,
                event: it.began(),
                span: lifetime,
            });
            let lost_reply = unconfirmed
                .get(delivered.owner.group.as_str())
                .and_then(|it| it.during(lifetime).first().copied());
            let meanwhile = facts.control.all().within(&(attempts[0].began()..excess.began()));
            let released_again = meanwhile
                .iter()
                .find(|(_, kind)| matches!(kind, Kind::Role { .. } | Kind::TailLost { .. }))
                .map(|&(event, _)| Excuse { cause: Cause::Server, event, span: lifetime });
            let excuse = read_twice
                .or(lost_reply)
                .or(released_again)
                .or(may_be_swept(facts, attempts.before(excess.began())));
            let breach = NEVER_RUN_OUT
                .of(&facts.members[excess.call.member])
                .about([message])
                .with("retries", firsts.len() - 1);
            tally.breach_unless(
                excuse,
                breach.with("limit", limit).citing(events![attempts[0].began(), excess.began()]),
            );
        }
    }
}

/// For each group, the send-backs that the broker may have stored without the client hearing of it.
fn unconfirmed_send_backs<'f>(facts: &'f Facts) -> BTreeMap<&'f str, Series<'f>> {
    let mut by_group = BTreeMap::new();
    for exchange in facts
        .exchanges
        .iter()
        .filter(|it| matches!(it.request, Request::SendBack { .. } | Request::Send(_)))
    {
        if let Some(member) = exchange
            .member
            .filter(|_| exchange.may_have_succeeded() && !facts.faults.received_in_time(exchange))
        {
            let series = by_group
                .entry(facts.members[member].group().as_str())
                .or_insert_with(|| Series::new(Cause::Unanswered));
            series.add(exchange.sent, facts.time.window(exchange.sent, exchange.sent));
        }
    }
    by_group
}
