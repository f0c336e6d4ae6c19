//! Letting go of a queue that a rebalance takes away.

use super::prelude::*;

pub const REVOKE: Clause = Clause {
    id: "rebalance-revoke",
    family: "rebalance",
    profile: profile::CORE,
    title: "A member lets go of a queue that it loses",
    must: Some(
        "Once a member has lost a queue, or has unsubscribed from its topic, it starts no more pulls or listener calls on it.",
    ),
    should: Some(
        "It commits the lost queue's offset, and sends nothing back for calls that fail afterwards.",
    ),
    legal: &[
        "A pull or call that had just passed the client's check still starts, and running calls finish.",
        "The new owner reads the stored offset before the old one commits.",
        "Unsubscribing commits nothing.",
    ],
    needs: None,
    check: revoke,
};

fn revoke(ledger: &Ledger, tally: &mut Tally) {
    for &Revocation { tenure, told, acting, until } in &ledger.revocations {
        let tenure = &ledger.tenures[tenure];
        let (name, lane) = (ledger.owner(tenure).name(), ledger.lane(tenure));
        if acting.to < ledger.at(until) {
            demand_silence(ledger, tally, tenure, told, acting, until);
        }
        for record in ledger.eventful_in(tenure) {
            let failed = ledger
                .attempts(record)
                .next_back()
                .filter(|it| it.failed && ledger.at(it.call.ended) > acting.to);
            let sent = failed.and_then(|it| {
                ledger.hand_backs(record, it.call.ended).next().map(|sent| (it.call.ended, sent.ix))
            });
            if let Some((failed, sent)) = sent.filter(|&(_, sent)| sent < until) {
                tally.timed(Should, acting, &[told, failed, sent], || {
                    format!("{name} sent back {} after it had lost the queue, so the group gets it twice.", ledger.label(record))
                });
            }
        }
        let Some(due) =
            ledger.due_before(tenure, told, ledger.jitter).filter(|_| tenure.held_until == told)
        else {
            continue;
        };
        let committed = ledger
            .commits_since(tenure)
            .iter()
            .take_while(|it| ledger.at(it.ix) <= acting.to)
            .any(|it| it.offset >= due.offset);
        if committed {
            tally.hit(Should);
        } else if acting.to < ledger.at(until) {
            tally.timed(Should, acting, &[due.ix, told], || {
                format!("{name} gave up {} without committing offset {}, so the next owner repeats finished work.", lane.queue, due.offset)
            });
        }
    }
    for life in &ledger.lives {
        for (topic, subscriptions) in life.subscriptions.by_topic() {
            let absences = absences(ledger, life, subscriptions);
            if absences.is_empty() {
                continue;
            }
            for tenure in ledger.tenures_of(life).filter(|it| ledger.queue(it).topic == *topic) {
                let last_pull = tenure.pulls.last().map(|it| it.ix);
                let last_heard = last_pull.max(ledger.calls_of(tenure).next_back().map(|it| it.ix));
                for &(told, acting, until) in
                    &absences[absences.partition_point(|it| it.2 <= tenure.ix)..]
                {
                    demand_silence(ledger, tally, tenure, told, acting, until);
                    if last_heard < Some(until) {
                        break;
                    }
                }
            }
        }
    }
}

/// Each time that a life did without a topic, and had the calm to act on that: when it was told to,
/// how long it may take, and when that was over.
fn absences(ledger: &Ledger, life: &Life, subscriptions: &[Subscribed]) -> Vec<(Ix, Window, Ix)> {
    let returns = subscriptions.iter().skip(1).map(|it| it.from).chain([NEVER]);
    let ended = subscriptions.iter().zip(returns).filter(|(it, _)| it.until != NEVER);
    let absence = |(ended, back): (&Subscribed, Ix)| {
        let until = back.min(life.ending);
        let acting = ledger.allowing(ended.until, life.millis(Setting::RebalanceInterval) + DRIFT);
        (acting.to < ledger.at(until) && ledger.calm(life, acting)).then_some((
            ended.doubted,
            acting,
            until,
        ))
    };
    ended.filter_map(absence).collect()
}

fn demand_silence(
    ledger: &Ledger,
    tally: &mut Tally,
    tenure: &Tenure,
    told: Ix,
    acting: Window,
    until: Ix,
) {
    let late = ledger.events_in(acting).end..until;
    let pull = tenure.pulls_in(late.clone()).first().map(|it| (it.ix, "pulling"));
    let call = || ledger.calls_in(tenure, late).next().map(|it| (it.ix, "delivering from"));
    tally.hit(Must);
    if let Some((ix, doing)) = pull.or_else(call) {
        tally.timed(Must, acting, &[told, ix], || {
            let (name, queue) = (ledger.owner(tenure).name(), ledger.queue(tenure));
            format!(
                "{name} was still {doing} {queue} {} after it had lost that queue.",
                time(ledger.between(told, ix))
            )
        });
    }
}
