//! How the members of a clustering group share its queues.

use super::prelude::*;
use crate::names::Queue;

fn members<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = &'l Life<'h>> {
    ledger.each_life().filter(|life| !life.broadcasting && life.started != NEVER)
}

/// Every view of every clustering member, on each topic that it reads.
pub fn views<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = (&'l Life<'h>, &'l View<'h>)> {
    ledger.lives.iter().flat_map(|life| life.views.iter().map(move |view| (life, view)))
}

pub const ALLOCATION: Clause = Clause {
    id: "rebalance-allocation",
    family: "rebalance",
    profile: profile::CORE,
    title: "Each member takes exactly its share of the queues",
    must: Some(
        "With a topic's readable queues sorted by broker and id, and the client ids sorted as text, each member reads \
         one contiguous run of queues, and the first members one more where they do not divide evenly.",
    ),
    should: None,
    legal: &[
        "Queues overlap or go unread while members have different views.",
        "Surplus members are idle.",
    ],
    needs: None,
    check: allocation,
};

fn allocation(ledger: &Ledger, tally: &mut Tally) {
    for life in members(ledger) {
        let Some(id) = life.client_id else { continue };
        for tenure in ledger.tenures_of(life).filter(|tenure| tenure.opened != Opened::AfterMove) {
            let queue = ledger.queue(tenure);
            let claims = ledger.queries(tenure).map(|query| query.ix).chain([tenure.ix]);
            let is_its_share = |ix| {
                let mut lists = ledger.in_hand(&life.member_lists, ix).filter_map(Inquiry::members);
                lists.any(|list| {
                    ledger
                        .routes_at(life, &queue.topic, ix)
                        .any(|route| Share::of(id, list, route).contains(queue))
                })
            };
            tally.hit(Must);
            if !claims.rev().any(is_its_share) {
                let lists = life.member_lists.asked_in(BEGINNING..tenure.ix).iter();
                let mut answered = lists.filter(|it| it.members().is_some()).map(|it| it.replied);
                let list = answered.rfind(|&ix| ix < tenure.ix).unwrap_or(NEVER);
                tally.breach(Must, &[list, tenure.ix], || {
                    format!("{} ({id}) took {queue}, which is not in its share. Two members now read that queue.", life.name())
                });
            }
        }
    }
    views(ledger).for_each(|(life, view)| demand_share(ledger, tally, life, view));
}

/// Reports each queue of a member's share that it left alone although it had time.
pub fn demand_share(ledger: &Ledger, tally: &mut Tally, life: &Life, view: &View) {
    let allowance = 2 * life.millis(Setting::RebalanceInterval) + IDLE;
    let settled = Window { from: view.applied_ms, to: ledger.at(view.until) };
    let Some(window) = ledger.calm_stretch(life, settled, allowance) else { return };
    let during = ledger.events_in(window);
    for queue in view.share.queues(&view.topic) {
        let mut tenures = ledger
            .tenures_from(life, &queue, during.start)
            .take_while(|it| ledger.at(it.ix) <= window.to);
        let latest = tenures.clone().last().map(|it| it.ix);
        let is_read = |tenure: &Tenure| {
            // Under flow control a held queue may see no pull for long.
            let is_full = || {
                ledger
                    .kept_before(tenure, during.end)
                    .rev()
                    .any(|it| ledger.at(it.surely_settled) >= window.from)
            };
            let is_paced = life.millis(Setting::PullInterval) > 0;
            !tenure.pulls_in(during.clone()).is_empty()
                || (latest == Some(tenure.ix) && (is_paced || is_full()))
        };
        let awaits_lock =
            || !within(&life.locking(&queue).requests, |&ix| ix, during.clone()).is_empty();
        let awaits_call = || life.orderly && running_call(ledger, life, &queue, window);
        if !(tenures.any(is_read) || awaits_lock() || awaits_call()) {
            tally.timed(Must, window, &[view.from], || {
                format!(
                    "{queue} falls to {}, which did not read it in {}. Nobody else will.",
                    life.name(),
                    time(allowance)
                )
            });
        }
    }
}

fn running_call(ledger: &Ledger, life: &Life, queue: &Queue, window: Window) -> bool {
    let busy =
        ledger.tenures_on(life, queue).filter(|it| ledger.at(it.summary.busy_until) >= window.from);
    let begun = BEGINNING..ledger.events_in(window).end;
    let mut calls = busy.flat_map(|tenure| ledger.calls_in(tenure, begun.clone()).rev());
    calls.any(|call| ledger.at(call.ended) >= window.from)
}

pub const TRIGGER: Clause = Clause {
    id: "rebalance-trigger",
    family: "rebalance",
    profile: profile::CORE,
    title: "Members notice when the group changes",
    must: Some(
        "After a member joins or leaves, each of the others fetches the member list again, even if the broker's notice is lost.",
    ),
    should: Some(
        "It does so at once on the broker's notice (40), and in every `rebalance_interval`.",
    ),
    legal: &[
        "A lost notice costs one interval.",
        "The first rebalance waits for the timer.",
        "A suspended consumer does not rebalance.",
    ],
    needs: None,
    check: trigger,
};

fn trigger(ledger: &Ledger, tally: &mut Tally) {
    let started = ledger.lives.iter().filter(|life| life.started != NEVER);
    let mut changes: Vec<_> = started.flat_map(|it| [(it.started, it), (it.ending, it)]).collect();
    changes.sort_by_key(|&(ix, _)| ix);
    for life in members(ledger) {
        let (name, interval) = (life.name(), life.millis(Setting::RebalanceInterval));
        let asked = life.member_lists.asked_in(BEGINNING..life.ending);
        let Some(first) = asked.first().map(|it| it.ix) else { continue };
        let silence_after = |ix: Ix| {
            let next = within(asked, |it| it.ix, ix..NEVER).first().map_or(NEVER, |it| it.ix);
            (next, ledger.window(ix, next.min(life.ending)))
        };
        let lasting: Vec<_> = life.topics().filter(|&(.., until)| until == life.ending).collect();
        let has_route = |ix| {
            lasting.iter().any(|&(topic, from, _)| {
                from < ix && ledger.routes_at(life, topic, ix).next().is_some()
            })
        };
        // A round asks once for the list, and then opens the queues that it gained one by one.
        let round = DRIFT + life.lanes.len() as Ms * 6 * ledger.jitter;

        let later = &changes[changes.partition_point(|&(ix, _)| ix <= first)..];
        let during = later.iter().take_while(|&&(ix, _)| ix < life.ending);
        for &(change, _) in
            during.filter(|(_, it)| it.member.group == life.member.group && it.name() != name)
        {
            let (next, silence) = silence_after(change);
            (next != NEVER).then(|| tally.hit(Must));
            if let Some(window) = ledger
                .calm_stretch(life, silence, 2 * interval + IDLE)
                .filter(|_| has_route(change))
            {
                tally.timed(Must, window, &[change, next], || {
                    format!("the group changed, and {name} did not look at its members for {}. Queues stay unread or shared.", time(silence.to - silence.from))
                });
            }
        }
        for &notice in
            life.notices.iter().filter(|&&ix| first.max(life.started) < ix && ix < life.ending)
        {
            let ((next, silence), window) = (silence_after(notice), ledger.allowing(notice, round));
            tally.hit(Should);
            if silence.to > window.to && ledger.calm(life, window) && has_route(notice) {
                tally.timed(Should, window, &[notice, next], || {
                    format!(
                        "{name} did not rebalance when the broker said that the group had changed."
                    )
                });
            }
        }
        let rounds = asked.iter().map(|it| it.ix).chain([life.ending]);
        for (last, until) in
            pairs(rounds).filter(|_| life.known(Setting::RebalanceInterval).is_some())
        {
            // Looking up the next event costs more than all the rest.
            if ledger.between(last, until) <= interval + round {
                continue;
            }
            let (next, silence) = silence_after(ledger.successor(last));
            if let Some(window) =
                ledger.calm_stretch(life, silence, interval + round).filter(|_| has_route(last))
            {
                tally.timed(Should, window, &[last, next], || {
                    format!(
                        "{name} did not rebalance for {}, with an interval of {}.",
                        time(silence.to - silence.from),
                        time(interval)
                    )
                });
            }
        }
    }
}

pub const PULL_IDLE: Clause = Clause {
    id: "rebalance-pull-idle",
    family: "rebalance",
    profile: profile::CORE,
    title: "A queue is reopened only when its pull loop has died",
    must: None,
    should: Some(
        "A member drops and reopens its own queue only after its pull loop has not run for 120 s. Waiting under flow control counts as running.",
    ),
    legal: &[
        "A process that was frozen for that long reopens its queues.",
        "So does one whose pull loop is blocked by listeners, below its limits.",
    ],
    needs: None,
    check: pull_idle,
};

const PULL_IDLE_LIMIT: Ms = 120 * SECOND;

fn pull_idle(ledger: &Ledger, tally: &mut Tally) {
    for life in members(ledger) {
        let idle = PULL_IDLE_LIMIT + life.millis(Setting::RebalanceInterval);
        for tenure in ledger.tenures_of(life).filter(|it| it.summary.longest_gap > idle) {
            let pulls = tenure.pulls.iter().map(|it| it.ix).chain([tenure.held_until]);
            pairs(pulls)
                .filter(|&(from, to)| {
                    ledger.held_for(tenure, from, idle) && ledger.between(from, to) > idle
                })
                .for_each(|_| tally.hit(Should));
        }
        let lanes = life.lanes.values().map(|&lane| &ledger.lanes[lane]);
        for (old, new) in lanes
            .flat_map(|lane| pairs(ledger.tenures_in(lane)))
            .filter(|(_, new)| new.opened == Opened::WithoutCause)
        {
            let Some((last, _, cache)) = ledger.caches(old).last() else { continue };
            let exceeds = |setting, amount| life.known(setting).is_some_and(|limit| amount > limit);
            let is_full = exceeds(Setting::QueueMaxMessages, cache.count)
                || exceeds(Setting::MaxSpan, cache.span)
                || exceeds(Setting::QueueMaxSize, cache.bytes.saturating_sub(1 << 20));
            let window =
                Window { from: ledger.at(last.ix).saturating_sub(IDLE), to: ledger.at(new.ix) };
            let was_suspended = ledger.troubled(life, window, |it| it == Trouble::Suspended);
            let was_running = is_full
                || was_suspended
                || ledger.between(last.ix, new.ix) + ledger.slack < PULL_IDLE_LIMIT;
            if was_running && !ledger.troubled(life, window, |it| it != Trouble::Suspended) {
                let query = ledger.queries(new).next().map_or(NEVER, |it| it.ix);
                tally.timed(Should, window, &[last.ix, query, new.ix], || {
                    format!("{} dropped and reopened {} with no change in the group, so unfinished work is repeated.", life.name(), ledger.queue(new))
                });
            }
        }
    }
}

pub const CLIENT_ID: Clause = Clause {
    id: "rebalance-client-id",
    family: "rebalance",
    profile: profile::CORE,
    title: "Members have different client ids",
    must: Some(
        "Members of a clustering group have different client ids, also on one host and with default instance names. A member keeps its id while it runs.",
    ),
    should: None,
    legal: &[
        "Members that were given the same instance name share an id. That is a diagnosis.",
        "After a reconnect the broker lists a member twice for a while.",
    ],
    needs: None,
    check: client_id,
};

fn client_id(ledger: &Ledger, tally: &mut Tally) {
    let heartbeat = |life: &Life| life.heartbeats.first().map_or(NEVER, |it| it.ix);
    for life in members(ledger) {
        let Some(id) = life.client_id else { continue };
        for other in ledger.joiners(life).filter(|it| {
            !it.broadcasting
                && (it.member.instance.is_none() || it.member.instance != life.member.instance)
        }) {
            tally.hit(Must);
            if other.client_id == Some(id) {
                tally.breach(Must, &[heartbeat(life), heartbeat(other)], || {
                    format!("{} and {} both call themselves {id}. They read the same queues, and nobody reads the rest.", life.name(), other.name())
                });
            }
        }
        if !life.has_several_ids {
            continue;
        }
        let heartbeats = life.heartbeats.iter().map(|it| &ledger.exchanges[it.exchange]);
        let mut requests = heartbeats.chain(ledger.exchanges_at(&life.locks));
        let differs = |it: &&Exchange| matches!(it.request, Request::Heartbeat { client_id, .. } | Request::Lock { client_id, .. } if client_id != id);
        if let Some(other) = requests.find(|it| {
            differs(it)
                && ledger.between(life.started, it.ix) > ledger.slack
                && ledger.calm(life, ledger.window(life.commanded, it.ix))
        }) {
            tally.breach(Must, &[other.ix], || {
                format!("{} uses another client id beside {id}.", life.name())
            });
        }
    }
}
