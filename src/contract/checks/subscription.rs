//! Tag filters, and keeping the broker told of them.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::contract::fates::report_unmet;
use crate::names::Name;

/// Clients repeat a refused pull well within this time, unless flow control holds it back.
const RETRY_PAUSE: Ms = 10 * SECOND;

pub const TAG_FILTER: Clause = Clause {
    id: "subscription-tag-filter",
    family: "subscription",
    profile: profile::CORE,
    title: "The listener gets exactly the subscribed tags",
    must: Some(
        "`*` or an empty expression matches everything. Any other is split at `||` and trimmed, and matches those tags \
         exactly. The client filters again what the broker filtered by hash.",
    ),
    should: None,
    legal: &[
        "A message without a tag matches only `*`.",
        "Retried messages are not filtered again.",
        "While a subscription changes, either expression may apply.",
    ],
    needs: None,
    check: tag_filter,
};

fn tag_filter(ledger: &Ledger, tally: &mut Tally) {
    let filtered = ledger.lives.iter().flat_map(|life| {
        life.subscriptions.iter().filter(|it| !it.takes_all()).map(|it| (life.reader(), it.topic))
    });
    let filtered: BTreeSet<_> = filtered.collect();
    let is_filtered = |reader: Reader, topic: &Name| filtered.contains(&(reader, topic));
    // Only a filter can keep a message from every listener while the offset moves on.
    report_unmet(ledger, tally, is_filtered, |account| !account.is_stuck_or_seen());
    for record in ledger.eventful().filter(|record| record.wanted == Wanted::No) {
        tally.hit(Must);
        if record.was_called {
            let life = ledger.life_of(record);
            tally.breach(Must, &[life.commanded, ledger.first_call(record)], || {
                format!(
                    "{}'s listener got {}, whose tag ({}) it did not subscribe to.",
                    life.name(),
                    ledger.label(record),
                    list(ledger.tag_of(record))
                )
            });
        }
    }
}

pub const REGISTER: Clause = Clause {
    id: "subscription-register",
    family: "subscription",
    profile: profile::CORE,
    title: "The client registers its subscriptions, and recovers when the broker forgets them",
    must: Some(
        "A heartbeat announces each subscription, and a new expression under a higher version. After \"no such \
         subscription\" (24) or \"subscription not latest\" (25), the client keeps pulling, and gets through once it \
         has sent another heartbeat.",
    ),
    should: None,
    legal: &[
        "Both codes are normal around rebalances, reconnects and broker restarts, until the next heartbeat.",
    ],
    needs: None,
    check: register,
};

fn register(ledger: &Ledger, tally: &mut Tally) {
    for life in ledger.each_life() {
        let allowance = life.millis(Setting::HeartbeatInterval) + IDLE;
        for (topic, subscriptions) in life.subscriptions.by_topic() {
            announces(ledger, tally, life, topic, subscriptions, allowance);
        }
        ledger
            .tenures_of(life)
            .filter(|tenure| tenure.summary.was_refused)
            .for_each(|tenure| recovers(ledger, tally, tenure, allowance));
        ledger
            .joiners(life)
            .chain([life])
            .for_each(|later| renews_version(ledger, tally, life, later));
    }
}

/// Judges whether a heartbeat follows each of a life's subscriptions to one topic.
fn announces(
    ledger: &Ledger,
    tally: &mut Tally,
    life: &Life,
    topic: &str,
    subscriptions: &[Subscribed],
    allowance: Ms,
) {
    let name = life.name();
    let announcements = life.heartbeats.iter().filter(|it| it.announces(topic).is_some());
    let mut announcements = announcements.map(|it| it.ix).peekable();
    let mut routes = ledger.routes_asked(life, topic, life.commanded..life.ending);
    let routed = routes.find(|it| it.route().is_some()).map_or(NEVER, |it| it.replied);
    for subscription in subscriptions.iter().filter(|it| it.sure != NEVER) {
        while announcements.next_if(|&ix| ix < subscription.from).is_some() {}
        let announced = announcements.peek().copied().unwrap_or(NEVER);
        let until = announced.min(subscription.doubted).min(life.ending);
        let silence = ledger.window(routed.max(subscription.sure), until);
        if announced != NEVER && (subscription.from != life.commanded || life.heartbeat_faulted) {
            tally.hit(Must);
        }
        if let Some(window) = ledger.calm_stretch(life, silence, allowance) {
            tally.timed(Must, window, &[subscription.from, announced], || {
                format!(
                    "{name} subscribed to {topic}, and no heartbeat told the broker for {}.",
                    time(allowance)
                )
            });
        }
    }
}

/// The broker replaces a group's expression only by one with a higher version.
fn renews_version(ledger: &Ledger, tally: &mut Tally, earlier: &Life, later: &Life) {
    for change in later.subscriptions.iter().filter(|it| it.sure != NEVER) {
        let mut before = earlier.heartbeats_before(change.from).iter();
        let before = before.rfind(|it| ledger.between(it.ix, change.from) > ledger.slack);
        let after = later.heartbeats.get(later.heartbeats_before(change.sure).len());
        let Some((before, after)) = before.zip(after) else { continue };
        let (Some(old), Some(new)) =
            (before.announces(change.topic), after.announces(change.topic))
        else {
            continue;
        };
        let (was, now) = (before.ix, after.ix);

        if old.tags == new.tags || now > earlier.ending {
            continue;
        }
        tally.hit(Must);
        // Two processes' clocks may differ.
        let same_clock = earlier.commanded == later.commanded;
        if (old.version == new.version || same_clock && new.version < old.version)
            && ledger.tenures_of(later).any(|it| it.summary.pulled_without_tags)
        {
            tally.breach(Must, &[was, change.from, now], || {
                let (name, topic, tags) = (later.name(), change.topic, &new.tags);
                format!("{name} announced the tags `{tags}` of {topic} with no higher version. The broker keeps filtering by `{}`.", old.tags)
            });
        }
    }
}

fn recovers(ledger: &Ledger, tally: &mut Tally, tenure: &Tenure, allowance: Ms) {
    let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
    let (name, group) = (life.name(), &life.member.group);
    // A topic's limit falls as queues are gained, and may hold back a queue that was just pulled.
    let shares_limit =
        life.known(Setting::TopicMaxMessages).or(life.known(Setting::TopicMaxSize)).is_some();
    // Pulls might have got through meanwhile, so the refusal after such a pause may have a new cause.
    let held_back = |a: &Pull, b: &Pull| {
        shares_limit && ledger.between(a.replied, b.ix) > RETRY_PAUSE + ledger.slack
    };
    let mut runs = tenure
        .pulls
        .chunk_by(|a, b| a.is_refused() == b.is_refused() && !held_back(a, b))
        .peekable();
    let (mut holding_back, mut emptied) =
        (ledger.kept(tenure).take_while(|_| shares_limit).peekable(), BEGINNING);
    while let Some(run) = runs.next() {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        if !first.is_refused() {
            continue;
        }
        let next = runs.peek().map_or(NEVER, |run| run[0].ix).min(tenure.held_until);
        while let Some(record) = holding_back.next_if(|it| it.received < last.ix) {
            emptied = record.surely_settled.max(emptied);
        }
        let silence = ledger.window(last.replied.max(emptied), next);
        let real = run.iter().rev().take_while(|it| !it.forged).last();
        let refused =
            real.map(|real| ledger.window(real.replied, last.replied.min(tenure.held_until)));
        // Another member's heartbeats keep the topic out, and so do those that a dead one left behind.
        let undisputed = || {
            ledger.member_without(group, &queue.topic, life.commanded, next).is_none()
                && ledger.mixed_modes(group).is_none()
        };
        tally.hit(Must);
        if let Some(window) = ledger.calm_stretch(life, silence, allowance) {
            tally.timed(Must, window, &[last.replied], || {
                format!("{name} stopped pulling {queue} after the broker refused one pull.")
            });
        } else if let Some(window) = refused
            .and_then(|it| ledger.calm_stretch(life, it, 2 * allowance))
            .filter(|_| undisputed())
        {
            tally.timed(Must, window, &[first.replied, last.replied], || {
                let length = time(ledger.between(first.replied, last.replied));
                format!("the broker refused {name}'s pulls of {queue} for {length}, and no heartbeat put that right.")
            });
        }
    }
}
