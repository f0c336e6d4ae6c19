//! The client's periodic work: heartbeats, and persisting offsets.

use std::collections::BTreeMap;

use super::offset::clustering;
use super::prelude::*;
use crate::judge::facts::{broker_name, lists_server};
use crate::names::Name;

/// How long a broker keeps a member that sends no heartbeat.
const MEMBERSHIP: Ms = 120 * SECOND;

/// The gaps between some events, the first from `from` and the last until `until`.
pub fn gaps(
    from: Option<EventId>,
    events: impl Iterator<Item = EventId> + Clone,
    until: Option<EventId>,
) -> impl Iterator<Item = (Option<EventId>, Option<EventId>)> {
    let within =
        events.skip_while(move |&it| !from.precedes(it)).take_while(move |it| it.precedes(until));
    pairs([from].into_iter().chain(within.map(Some)).chain([until]))
        .filter(|&(from, to)| from.precedes(to))
}

pub const HEARTBEAT: Clause = Clause {
    id: "timer-heartbeat",
    family: "timer",
    profile: profile::CORE,
    title: "Heartbeats keep a member in its group",
    must: Some(
        "Each master that hosts a member's topics gets a heartbeat within every 120 s, after which it would drop the member.",
    ),
    should: Some("Every broker in the routes, slaves too, gets one in each `heartbeat_interval`."),
    legal: &["Extra heartbeats.", "A broker that hangs delays the heartbeats to the others."],
    needs: None,
};

const DROPPED_FROM_GROUP: Variant = Variant::must(
    "dropped-from-group",
    Strands,
    "{member} sent {server} no heartbeat for {silence}, so that broker drops it from the group.",
);
const MISSED_HEARTBEAT: Variant = Variant::should(
    "missed-interval",
    Other,
    "{member} sent {server} no heartbeat for {silence}, with an interval of {interval}.",
);

pub fn heartbeat(facts: &OffsetFacts, tally: &mut Tally) {
    for member in facts.members.iter().filter(|member| member.started.is_some()) {
        let interval = member.known(Setting::HeartbeatInterval);
        for (server, listed) in first_listed(facts, member) {
            let heartbeats =
                member.heartbeats.iter().filter(|it| it.server == server).map(|it| it.sent);
            let excuses = facts.faults.hindering(
                member.process(),
                broker_name(server),
                &[RequestKind::Heartbeat, RequestKind::Route],
            );
            for (last, next) in gaps(listed, heartbeats, member.ending) {
                let (silence, is_periodic) =
                    (facts.time.window(last, next), next != member.ending && last != listed);
                let breach = |variant: Variant| {
                    variant
                        .of(member)
                        .with("server", server)
                        .with_time("silence", silence.length())
                        .citing([last, next])
                };
                let wait = |from, allowance| {
                    let silence = facts.time.window(from, next);
                    wait_while_listed(facts, &excuses, member, server, silence, allowance)
                };
                let in_role = last.map(|last| {
                    facts.roster.role_changed(server, next).map_or(last, |it| it.max(last))
                });
                if !in_role.is_some_and(|at| facts.roster.is_slave(server, at)) {
                    tally.deadline(Must, wait(in_role, MEMBERSHIP), is_periodic, || {
                        breach(DROPPED_FROM_GROUP)
                    });
                }
                if let Some(interval) = interval {
                    tally.deadline(Should, wait(last, interval + DRIFT), is_periodic, || {
                        breach(MISSED_HEARTBEAT).with_time("interval", interval)
                    });
                }
            }
        }
    }
}

/// Judges a silence by the stretches that end with the server in the member's routes. A server that was
/// down stays out of them until a request for them succeeds again.
fn wait_while_listed(
    facts: &OffsetFacts,
    excuses: &Excuses,
    member: &Incarnation,
    server: &Name,
    mut silence: Window,
    allowance: Ms,
) -> Wait {
    let routes = || member.topics().map(|it| facts.metadata.routes(member.process(), it.topic));
    loop {
        let wait = excuses.wait(silence, allowance);
        let Wait::Overdue(stretch) = wait else { return wait };
        // The route of a topic that is no longer subscribed to is not refreshed, and proves nothing.
        let mut subscribed = member
            .topics()
            .filter(|it| (facts.time.at(it.from)..=facts.time.at(it.until)).contains(&stretch.to));
        let is_listed = subscribed.any(|span| {
            let routes = facts.metadata.routes(member.process(), span.topic);
            let mut in_hand =
                routes.in_hand_at_ms(stretch.to).filter_map(|it| it.answer).peekable();
            in_hand.peek().is_some() && in_hand.all(|route| lists_server(route, server))
        });
        if is_listed {
            return wait;
        }
        let rest = facts.time.events_in(Window { from: stretch.from + 1, ..silence });
        silence.from = facts
            .time
            .at(routes().filter_map(|it| it.asked().within(&rest).first()).map(|it| it.sent).min());
    }
}

/// When a member first found each server in the route of a topic that it reads to its end.
fn first_listed<'f>(
    facts: &OffsetFacts<'f>,
    member: &Incarnation,
) -> BTreeMap<&'f Name, Option<EventId>> {
    let mut first_listed = BTreeMap::<_, Option<EventId>>::new();
    // New tags do not interrupt the reading of a topic.
    let lasting = member.subscriptions.by_topic().filter_map(|(topic, all)| {
        let mut next = None;
        let unbroken = all
            .iter()
            .rev()
            .take_while(|it| it.superseded.if_before(member.ending) == next.replace(it.commanded));
        Some((topic, unbroken.last()?.confirmed))
    });
    let retries = (!member.broadcasting).then_some((member.retry_topic.as_str(), member.started));
    for (topic, since) in lasting.chain(retries) {
        let routes = facts.metadata.routes(member.process(), topic).asked();
        for query in routes.since(member.commanded).before(member.ending) {
            for server in query.answer.into_iter().flatten().flat_map(|entry| &entry.servers) {
                let first = first_listed.entry(server).or_default();
                *first = first.or_sooner(query.replied.or_later(since));
            }
        }
    }
    first_listed
}

pub const PERSIST: Clause = Clause {
    id: "timer-persist",
    family: "timer",
    profile: profile::CORE,
    title: "Offsets are persisted on a timer",
    must: None,
    should: Some(
        "A clustering member commits each queue that it has an offset for in every `persist_interval`.",
    ),
    legal: &[
        "The first run comes 10 s after the start, whatever the interval.",
        "A broker or name server that hangs delays it.",
    ],
    needs: None,
};

const MISSED_PERSIST: Variant = Variant::should(
    "missed-interval",
    Repeats,
    "{member} did not persist its offset on {queue} for {silence}, with an interval of {interval}.",
);

pub fn persist(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in clustering(facts) {
        let member = assignment.member;
        let Some(interval) = member.known(Setting::PersistInterval) else { continue };
        let excuses = assignment.excuses(facts, &[RequestKind::Commit, RequestKind::Route]);
        let known = facts.expected_commits.of_assignment(assignment).first().map(|it| it.since);
        let by_timer = facts
            .assignments
            .commits_of(assignment)
            .iter()
            .filter(|it| !it.on_pull)
            .map(|it| it.sent);
        for (last, next) in gaps(known, by_timer, assignment.held_until) {
            let silence = facts.time.window(last, next);
            let timer_runs = Window {
                from: silence.from.max(facts.time.at(member.started) + FIRST_PERSIST),
                ..silence
            };
            let wait = excuses.wait(timer_runs, interval + DRIFT);
            tally.deadline(Should, wait, next != assignment.held_until, || {
                MISSED_PERSIST
                    .of(assignment)
                    .with_time("silence", silence.length())
                    .with_time("interval", interval)
                    .citing([last, next])
            });
            if matches!(wait, Wait::Overdue(_)) {
                break;
            }
        }
    }
}
