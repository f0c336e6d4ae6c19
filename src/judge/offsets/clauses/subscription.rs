//! Tag filters, and keeping the broker told of them.

use std::collections::BTreeSet;

use super::prelude::*;
use super::unfinished::report_owed;
use crate::judge::facts::Subscription;
use crate::judge::verdict::Fate;
use crate::judge::wording::list;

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
};

const UNWANTED_TAG: Variant = Variant::must(
    "unwanted-tag",
    Other,
    "{member}'s listener got {record}, whose tag ({tag}) it did not subscribe to.",
);

pub fn tag_filter(facts: &OffsetFacts, tally: &mut Tally) {
    let filtered = facts.members.iter().flat_map(|member| {
        member
            .subscriptions
            .iter()
            .filter(|it| !it.takes_all())
            .map(|it| (member.offset_owner(), it.topic))
    });
    let filtered: BTreeSet<_> = filtered.collect();
    let is_filtered =
        |it: &MessageOutcome| filtered.contains(&(it.owner, &it.produced.queue.topic));
    // Only a filter can keep a message from every listener while the offset moves on.
    report_owed(facts, tally, is_filtered, |it| it.fate != Fate::Stranded && it.deliveries == 0);
    for record in facts.records.iter().filter(|record| record.wanted == Wanted::No) {
        tally.hit(Must);
        if record.was_called() {
            let evidence = events![record.member.commanded, record.first_call()];
            tally.breach(UNWANTED_TAG.of(record).with("tag", list(record.tag())).citing(evidence));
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
};

const UNANNOUNCED: Variant = Variant::must(
    "unannounced",
    Strands,
    "{member} subscribed to {topic}, and no heartbeat told the broker for {allowance}.",
);
const SAME_VERSION: Variant = Variant::must(
    "same-version",
    Loses,
    "{member} announced the tags `{new}` of {topic} with no higher version. The broker keeps filtering by `{old}`.",
);
const GAVE_UP: Variant = Variant::must(
    "gave-up",
    Strands,
    "{member} stopped pulling {queue} after the broker refused one pull.",
);
const STAYED_REFUSED: Variant = Variant::must(
    "stayed-refused",
    Strands,
    "the broker refused {member}'s pulls of {queue} for {length}, and no heartbeat put that right.",
);

pub fn register(facts: &OffsetFacts, tally: &mut Tally) {
    for member in facts.members.iter() {
        for (topic, subscriptions) in member.subscriptions.by_topic() {
            announces(facts, tally, member, topic, subscriptions);
        }
        facts.assignments.of(member).for_each(|assignment| recovers(facts, tally, assignment));
        for later in facts.members.joiners(member).chain([member]) {
            renews_version(facts, tally, member, later);
        }
    }
}

fn heartbeat_allowance(member: &Incarnation) -> Ms {
    member.period(Setting::HeartbeatInterval) + IDLE
}

/// Judges whether a heartbeat follows each of a member's subscriptions to one topic.
fn announces(
    facts: &OffsetFacts,
    tally: &mut Tally,
    member: &Incarnation,
    topic: &str,
    subscriptions: &[Subscription],
) {
    let announcements = member.heartbeats.iter().filter(|it| it.announces(topic).is_some());
    let announcements: Vec<_> = announcements.map(|it| it.sent).collect();
    let routes = facts
        .metadata
        .routes(member.process(), topic)
        .asked()
        .since(member.commanded)
        .before(member.ending);
    let routed = routes.iter().find_map(|it| it.answer.and(it.replied));
    let met_fault = member
        .heartbeats
        .iter()
        .filter_map(|it| facts.exchanges.at(it.sent))
        .any(Exchange::is_faulted);
    let allowance = heartbeat_allowance(member);
    for subscription in subscriptions.iter().filter(|it| it.confirmed.is_some()) {
        let announced = announcements.since(subscription.commanded).first().copied();
        let until = announced.or_sooner(subscription.superseded).or_sooner(member.ending);
        let silence = facts.time.window(routed.or_later(subscription.confirmed), until);
        if announced.is_some() && (subscription.commanded != member.commanded || met_fault) {
            tally.hit(Must);
        }
        if let Some(window) = facts.faults.fault_free_stretch(member, silence, allowance) {
            let breach =
                UNANNOUNCED.of(member).with("topic", topic).with_time("allowance", allowance);
            tally.breach(breach.citing(events![subscription.commanded, announced]).timed(window));
        }
    }
}

/// The broker replaces a group's expression only by one with a higher version.
fn renews_version(
    facts: &OffsetFacts,
    tally: &mut Tally,
    earlier: &Incarnation,
    later: &Incarnation,
) {
    for change in later.subscriptions.iter() {
        let mut before = earlier.heartbeats.before(change.commanded).iter();
        let before =
            before.rfind(|it| facts.time.between(it.sent, change.commanded) > facts.time.slack);
        let after = later
            .heartbeats
            .since(change.confirmed)
            .first()
            .filter(|it| it.sent.precedes(earlier.ending));
        let Some((before, after)) = before.zip(after) else { continue };
        let Some((old, new)) = before.announces(change.topic).zip(after.announces(change.topic))
        else {
            continue;
        };
        if old.tags == new.tags {
            continue;
        }
        tally.hit(Must);
        // Two processes' clocks may differ.
        let is_stale =
            old.version == new.version || (earlier.id == later.id && new.version < old.version);
        let mut pulls = facts.assignments.of(later).flat_map(|it| &it.pulls);
        if is_stale && pulls.any(|it| it.request.tags.is_none()) {
            let breach = SAME_VERSION
                .of(later)
                .with("topic", change.topic)
                .with("new", &new.tags)
                .with("old", &old.tags);
            tally.breach(breach.citing(events![before.sent, change.commanded, after.sent]));
        }
    }
}

fn recovers(facts: &OffsetFacts, tally: &mut Tally, assignment: &Assignment) {
    let (time, member, allowance) =
        (facts.time, assignment.member, heartbeat_allowance(assignment.member));
    // A topic's limit falls as queues are gained, and may hold back a queue that was just pulled.
    let has_topic_limit = member.has_topic_limit();
    // Pulls might have got through meanwhile, so the refusal after such a pause may have a new cause.
    let was_held_back = |a: &Pull, b: &Pull| {
        has_topic_limit && time.between(a.replied, b.sent) > RETRY_PAUSE + time.slack
    };
    let mut runs = assignment
        .pulls
        .chunk_by(|a, b| a.is_refused() == b.is_refused() && !was_held_back(a, b))
        .peekable();
    let mut holding_back =
        facts.records.kept(assignment).take_while(|_| has_topic_limit).peekable();
    let mut emptied = Some(assignment.opened);
    while let Some(run) = runs.next() {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        if !first.is_refused() {
            continue;
        }
        let next = runs.peek().map(|run| run[0].sent).or_sooner(assignment.held_until);
        while let Some(record) = holding_back.next_if(|it| it.received < last.sent) {
            emptied = emptied.or_later(facts.finishes.latest(record));
        }
        let silence = time.window(last.replied.or_later(emptied), next);
        let is_real = |pull: &&Pull| pull.exchange.reply.is_some_and(|reply| !reply.forged);
        let really_refused = run.iter().rev().take_while(is_real).last();
        let refused = really_refused
            .map(|it| time.window(it.replied, last.replied.or_sooner(assignment.held_until)));
        tally.hit(Must);
        if let Some(window) = facts.faults.fault_free_stretch(member, silence, allowance) {
            tally.breach(GAVE_UP.of(assignment).citing([last.replied]).timed(window));
        } else if let Some(window) =
            refused.and_then(|it| facts.faults.fault_free_stretch(member, it, 2 * allowance))
            && !is_disputed(facts, assignment, next)
        {
            let breach = STAYED_REFUSED
                .of(assignment)
                .with_time("length", time.between(first.replied, last.replied));
            tally.breach(breach.citing([first.replied, last.replied]).timed(window));
        }
    }
}

/// Whether another member's heartbeats may keep the topic out of the group, or those that a dead one left.
fn is_disputed(facts: &OffsetFacts, assignment: &Assignment, until: Option<EventId>) -> bool {
    let (member, topic) = (assignment.member, &assignment.queue.topic);
    let lacks_topic = |other: &Incarnation| {
        other.commanded.precedes(until)
            && !other.ending.precedes(member.commanded)
            && !other.subscribes(
                topic,
                member.commanded.max(other.commanded),
                until.or_sooner(other.ending),
            )
    };
    facts.members.of_group(member.group()).any(lacks_topic)
        || facts.members.pair_in(member.group(), |a, b| a.broadcasting != b.broadcasting).is_some()
}
