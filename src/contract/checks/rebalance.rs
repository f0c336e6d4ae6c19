//! How the members of a clustering group share its queues.

use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use crate::names::{Name, Queue};

fn members<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = &'l Life<'h>> {
    ledger.lives.iter().filter(|life| !life.broadcasting && life.started != NEVER)
}

/// Every view of every clustering member, on each topic that it reads.
pub fn views<'l, 'h>(
    ledger: &'l Ledger<'h>,
) -> impl Iterator<Item = (&'l Life<'h>, &'l Name, View<'h>)> {
    members(ledger).flat_map(move |life| {
        life.topics().flat_map(move |(topic, from, until)| {
            let from = if from == life.started { life.commanded } else { from };
            ledger.views(life, topic, from, until).into_iter().map(move |view| (life, topic, view))
        })
    })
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
                let mut lists =
                    ledger.in_hand(&life.member_lists, ix).filter_map(Exchange::members);
                lists.any(|list| {
                    ledger
                        .routes_at(life, &queue.topic, ix)
                        .any(|route| Share::of(id, list, route).contains(queue))
                })
            };
            tally.hit(Must);
            if !claims.rev().any(is_its_share) {
                let list = ledger
                    .in_hand(&life.member_lists, tenure.ix)
                    .next()
                    .map_or(NEVER, Exchange::replied);
                tally.breach(Must, &[list, tenure.ix], || {
                    format!("{} ({id}) took {queue}, which is not in its share. Two members now read that queue.", life.name())
                });
            }
        }
    }
    views(ledger).for_each(|(life, topic, view)| demand_share(ledger, tally, life, topic, &view));
}

/// Reports each queue of a member's share that it left alone although it had time.
pub fn demand_share(ledger: &Ledger, tally: &mut Tally, life: &Life, topic: &Name, view: &View) {
    let allowance = 2 * life.millis(Setting::RebalanceInterval) + IDLE;
    let settled = Window { from: view.applied_ms, to: ledger.at(view.until) };
    let Some(window) = ledger.calm_stretch(life, settled, allowance) else { return };
    let within = ledger.events_in(window);
    for queue in view.share.queues(topic) {
        let mut tenures = ledger
            .tenures_from(life, &queue, |it| ledger.at(it.ix) < window.from)
            .take_while(|it| ledger.at(it.ix) <= window.to);
        let latest = tenures.clone().last().map(|it| it.ix);
        let is_read = |tenure: &Tenure| {
            // Under flow control a held queue may see no pull for long.
            let is_full = || {
                ledger.kept(tenure).any(|it| {
                    ledger.at(it.received) <= window.to
                        && ledger.at(it.surely_settled) >= window.from
                })
            };
            let is_paced = life.millis(Setting::PullInterval) > 0;
            !ledger.begun_in(&tenure.pulls, within.clone()).is_empty()
                || (latest == Some(tenure.ix) && (is_paced || is_full()))
        };
        let mut locks = ledger.exchanges_at(ledger.begun_in(&life.locks, within.clone()));
        let mut awaits_lock = || locks.any(|it| it.request.queues().contains(&queue));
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
    let mut calls = ledger
        .tenures_on(life, queue)
        .flat_map(|tenure| ledger.calls_of(tenure))
        .map(|it| &ledger.calls[it]);
    calls.any(|call| ledger.at(call.ix) <= window.to && window.from <= ledger.at(call.ended))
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
        let asked: Vec<_> = ledger
            .exchanges_at(&life.member_lists)
            .map(|it| it.ix)
            .filter(|&ix| ix < life.ending)
            .collect();
        let Some(&first) = asked.first() else { continue };
        let silence_after = |ix: Ix| {
            let next = asked.get(asked.partition_point(|&it| it < ix)).copied().unwrap_or(NEVER);
            (next, ledger.window(ix, next.min(life.ending)))
        };
        let has_route = |ix| {
            life.topics().any(|(topic, from, until)| {
                from < ix
                    && until == life.ending
                    && ledger.routes_at(life, topic, ix).next().is_some()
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
        for &last in asked.iter().filter(|_| life.known(Setting::RebalanceInterval).is_some()) {
            let (next, silence) = silence_after(last + 1);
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

/// A queue that a member held when a new view took it away.
pub struct Revocation<'l> {
    pub tenure: &'l Tenure,
    pub told: Ix,
    /// From being told until it has surely acted.
    pub acting: Window,
    /// When its view changed again.
    pub until: Ix,
}

/// For each orderly life, by its start command: when its calls began and ended, both rising.
fn orderly_calls(ledger: &Ledger) -> BTreeMap<Ix, (Vec<Ms>, Vec<Ix>)> {
    let mut calls: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for call in ledger.calls.iter().filter(|call| ledger.lives[call.life].orderly) {
        let (began, ended) = calls.entry(ledger.lives[call.life].commanded).or_default();
        began.push(ledger.at(call.ix));
        ended.push(call.ended);
    }
    calls.values_mut().for_each(|(_, ended)| ended.sort_unstable());
    calls
}

pub fn revocations<'l>(ledger: &'l Ledger) -> Vec<Revocation<'l>> {
    let (mut found, mut revoked) = (Vec::new(), BTreeSet::new());
    let calls = orderly_calls(ledger);
    for (life, topic, view) in views(ledger) {
        // An orderly client waits up to a second for each running call, one queue after another.
        let waits = calls.get(&life.commanded).map_or(0, |(began, ended)| {
            let began = began.partition_point(|&at| at <= view.applied_ms);
            began.saturating_sub(ended.partition_point(|&ix| ix <= view.from))
        });
        // Opening the queues of an earlier topic holds up the round too.
        let acting = Window {
            from: ledger.at(view.from),
            to: view.applied_ms
                + life.lanes.len() as Ms * 2 * ledger.jitter
                + waits.min(life.lanes.len()) as Ms * SECOND,
        };
        let lost =
            life.lanes.keys().filter(|queue| queue.topic == *topic && !view.share.contains(queue));
        for tenure in lost.filter_map(|queue| {
            let is_earlier = |tenure: &Tenure| tenure.ix < view.from;
            ledger.tenures_from(life, queue, is_earlier).next().filter(|it| is_earlier(it))
        }) {
            if ledger.calm(life, acting) && revoked.insert(tenure.ix) {
                found.push(Revocation { tenure, told: view.from, acting, until: view.until });
            }
        }
    }
    found
}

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
    for Revocation { tenure, told, acting, until } in revocations(ledger) {
        let (name, lane) = (ledger.owner(tenure).name(), ledger.lane(tenure));
        if acting.to < ledger.at(until) {
            demand_silence(ledger, tally, tenure, told, acting, until);
        }
        for record in ledger.kept(tenure) {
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
        let committed = lane
            .commits_in(tenure.ix..NEVER)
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
        for ended in life.subscriptions.iter().filter(|it| it.until != NEVER) {
            let back = life
                .subscriptions
                .iter()
                .filter(|it| it.topic == ended.topic && it.from >= ended.doubted)
                .map(|it| it.from)
                .min();
            let until = back.unwrap_or(NEVER).min(life.ending);
            let acting =
                ledger.allowing(ended.until, life.millis(Setting::RebalanceInterval) + DRIFT);
            for tenure in ledger
                .tenures_of(life)
                .filter(|it| ledger.queue(it).topic == *ended.topic && it.ix < until)
            {
                if acting.to < ledger.at(until) && ledger.calm(life, acting) {
                    demand_silence(ledger, tally, tenure, ended.doubted, acting, until);
                }
            }
        }
    }
}

fn demand_silence(
    ledger: &Ledger,
    tally: &mut Tally,
    tenure: &Tenure,
    told: Ix,
    acting: Window,
    until: Ix,
) {
    let is_late = |ix: &Ix| *ix < until && ledger.at(*ix) > acting.to;
    let pull =
        ledger.exchanges_at(&tenure.pulls).map(|it| it.ix).find(is_late).map(|ix| (ix, "pulling"));
    let call = || {
        ledger
            .calls_of(tenure)
            .into_iter()
            .map(|it| ledger.calls[it].ix)
            .find(is_late)
            .map(|ix| (ix, "delivering from"))
    };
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
        for tenure in ledger.tenures_of(life) {
            let pulls =
                ledger.exchanges_at(&tenure.pulls).map(|it| it.ix).chain([tenure.held_until]);
            let idle = PULL_IDLE_LIMIT + life.millis(Setting::RebalanceInterval);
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
    let heartbeat =
        |life: &Life| ledger.exchanges_at(&life.heartbeats).next().map_or(NEVER, |it| it.ix);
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
        let mut requests =
            ledger.exchanges_at(&life.heartbeats).chain(ledger.exchanges_at(&life.locks));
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
