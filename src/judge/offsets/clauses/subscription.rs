//! Tag filters, and keeping the broker told of them.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::prelude::*;
use super::unfinished::report_owed;
use crate::judge::facts::{Subscription, TagFilter};
use crate::judge::verdict::Fate;
use crate::judge::wording::list;

/// Clients repeat a refused pull well within this time, unless flow control holds it back.
const RETRY_PAUSE: Ms = 10 * SECOND;

/// Of the versions that the Java client gives: Unix times in milliseconds.
const JAVAS_DIGITS: u32 = 13;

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
            .filter(|it| !it.filter.takes_all())
            .map(|it| (member.offset_owner(), it.topic))
    });
    let filtered: BTreeSet<_> = filtered.collect();
    let is_filtered =
        |it: &MessageOutcome| filtered.contains(&(it.owner, &it.produced.queue.topic));
    // Only a filter can keep a message from every listener while the offset moves on.
    report_owed(facts, tally, is_filtered, |it| it.fate != Fate::Stranded && it.deliveries == 0);
    for record in facts.records.iter().filter(|record| record.wanted == Wanted::No) {
        if !record.was_called() {
            tally.held(Must);
        } else {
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
        "A heartbeat announces the member's mode and each subscription as it was given, and a new expression under a higher version. After \"no such \
         subscription\" (24) or \"subscription not latest\" (25), the client keeps pulling, and gets through once it \
         has sent another heartbeat.",
    ),
    should: None,
    legal: &[
        "Both codes are normal around rebalances, reconnects and broker restarts, until the next heartbeat.",
        "Two members' versions may be out of order by as much as clocks differ, but not by their unit.",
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
const OTHER_SCALE: Variant = Variant::must(
    "version-on-other-scale",
    Loses,
    "{member} gives its tags of {topic} the version {own}, and {other} gives {others}. The broker goes by the higher, so it keeps filtering by `{old}`, and ignores `{new}`.",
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

const ANNOUNCED_OTHER_TAGS: Variant = Variant::must(
    "announced-other-tags",
    Loses,
    "{member} was told to read `{told}` of {topic}, and announced `{announced}`. The broker filters by that.",
);
const ANNOUNCED_OTHER_MODE: Variant = Variant::must(
    "announced-other-mode",
    Other,
    "{member} was told to be {told}, and announced the other mode to the broker.",
);

pub fn register(facts: &OffsetFacts, tally: &mut Tally) {
    for member in facts.members.iter() {
        for (topic, subscriptions) in member.subscriptions.by_topic() {
            announces(facts, tally, member, topic, subscriptions);
        }
        announces_what_it_was_told(facts, tally, member);
        facts.assignments.of(member).for_each(|assignment| recovers(facts, tally, assignment));
        for later in facts.members.joiners(member).chain([member]) {
            renews_version(facts, tally, member, later);
        }
    }
}

/// Reports a member's first heartbeat with a mode or a tag expression that it was not given.
fn announces_what_it_was_told(facts: &OffsetFacts, tally: &mut Tally, member: &Incarnation) {
    let (time, delays) = (facts.time, facts.faults.on(member, &[]));
    for heartbeat in member.heartbeats.after(member.started).before(member.ending) {
        // A heartbeat is put together before it is sent to each broker in turn.
        let written = time.leading_to(heartbeat.sent, IDLE);
        let wrong_tags = member.subscriptions.by_topic().find_map(|(topic, all)| {
            let (announced, so_far) =
                (&heartbeat.announces(topic)?.tags, all.before(heartbeat.sent));
            let mut lately =
                so_far.iter().rev().take_while(|it| time.at(it.ended) >= written.from).peekable();
            let told = lately.peek()?.tags;
            (!lately.any(|it| it.tags == announced || it.filter == TagFilter::new(announced))).then(
                || {
                    ANNOUNCED_OTHER_TAGS
                        .of(member)
                        .with("topic", topic)
                        .with("told", told)
                        .with("announced", announced)
                },
            )
        });
        let wrong_mode = (heartbeat.registration.broadcasting != member.broadcasting).then(|| {
            ANNOUNCED_OTHER_MODE
                .of(member)
                .with("told", if member.broadcasting { "broadcasting" } else { "clustering" })
        });
        let Some(breach) = wrong_mode.or(wrong_tags) else { continue };
        let excuse = delays.during(written);
        tally.breach_unless(excuse, breach.citing(events![member.commanded, heartbeat.sent]));
        if excuse.is_none() {
            break;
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
    let (allowance, excuses) = (
        heartbeat_allowance(member),
        facts.faults.on(member, &[RequestKind::Heartbeat, RequestKind::Route]),
    );
    for (position, subscription) in
        subscriptions.iter().enumerate().filter(|(_, it)| it.confirmed.is_some())
    {
        let announced = announcements.since(subscription.commanded).first().copied();
        let until = announced.or_sooner(subscription.superseded).or_sooner(member.ending);
        let silence = facts.time.window(routed.or_later(subscription.confirmed), until);
        // An abridged heartbeat announces an unchanged expression again.
        let is_unchanged =
            position.checked_sub(1).is_some_and(|it| subscriptions[it].tags == subscription.tags);
        if is_unchanged
            && member
                .heartbeats
                .after(subscription.confirmed)
                .first()
                .is_some_and(|it| it.is_abridged)
        {
            continue;
        }
        // Any client announces what it starts with, so that alone tests nothing.
        let is_tested =
            announced.is_some() && (subscription.commanded != member.commanded || met_fault);
        tally.deadline(Must, excuses.wait(silence, allowance), is_tested, || {
            UNANNOUNCED
                .of(member)
                .with("topic", topic)
                .with_time("allowance", allowance)
                .citing(events![subscription.commanded, announced])
        });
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
        // Two processes' clocks may differ.
        let is_stale =
            old.version == new.version || (earlier.id == later.id && new.version < old.version);
        let mut pulls = facts.assignments.of(later).flat_map(|it| &it.pulls);
        let breach = match is_stale {
            true => Some(SAME_VERSION.of(later)),
            false => on_other_scales((earlier, old.version), (later, new.version)),
        };
        if let Some(breach) = breach.filter(|_| pulls.any(|it| it.request.tags.is_none())) {
            let breach =
                breach.with("topic", change.topic).with("new", &new.tags).with("old", &old.tags);
            tally.breach(breach.citing(events![before.sent, change.commanded, after.sent]));
        } else {
            tally.held(Must);
        }
    }
}

/// An old version that is above a new one by more than clocks differ. The member whose versions are
/// unlike Java's is at fault.
fn on_other_scales(old: (&Incarnation, i64), new: (&Incarnation, i64)) -> Option<Breach> {
    let digits = |version: i64| version.checked_ilog10().map_or(0, |it| it + 1);
    if digits(old.1) <= digits(new.1) + 1 {
        return None;
    }
    let (odd, other) = if digits(old.1) == JAVAS_DIGITS { (new, old) } else { (old, new) };
    let breach = OTHER_SCALE.of(odd.0).with("own", odd.1).with("others", other.1);
    Some(match digits(other.1) {
        JAVAS_DIGITS => breach.against(Some(other.0)),
        _ => breach.together_with(other.0),
    })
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
    // Another member's heartbeats keep the topic out of the group, and so do those that a dead one left.
    let disputes = LazyCell::new(|| {
        facts.groups.inconsistencies(facts.members, member, &assignment.queue.topic)
    });
    while let Some(run) = runs.next() {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        if !first.is_refused() {
            continue;
        }
        let next = runs.peek().map(|run| run[0].sent).or_sooner(assignment.held_until);
        while let Some(record) = holding_back.next_if(|it| it.received < last.sent) {
            emptied = emptied.or_later(facts.finishes.latest(record));
        }
        let excuses = assignment.excuses(facts, PULLING);
        let pulls_again =
            excuses.wait(time.window(last.replied.or_later(emptied), next), allowance);
        if let Wait::Overdue(stretch) = pulls_again {
            tally.breach(GAVE_UP.of(assignment).citing([last.replied]).timed(stretch));
            continue;
        }
        let is_real = |pull: &&Pull| pull.exchange.reply.is_some_and(|reply| !reply.forged);
        let really_refused = run.iter().rev().take_while(is_real).last().and_then(|it| it.replied);
        let refused = time.window(really_refused, last.replied.or_sooner(assignment.held_until));
        let wait = match refused.length() > 2 * allowance {
            true => excuses.and([&*disputes]).wait(refused, 2 * allowance),
            false => pulls_again,
        };
        tally.deadline(Must, wait, runs.peek().is_some() || run.len() > 1, || {
            STAYED_REFUSED
                .of(assignment)
                .with_time("length", time.between(first.replied, last.replied))
                .citing([first.replied, last.replied])
        });
    }
}
