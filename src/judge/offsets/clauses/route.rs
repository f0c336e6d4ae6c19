//! Refreshing routes, and following a topic or a broker that has changed.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::prelude::*;
use super::rebalance::demand_share;
use super::timer::gaps;
use crate::history::{Kind, Role, ServerChange};
use crate::judge::facts::NO_BROKER;
use crate::names::{Name, broker_of};

pub const ROUTE: Clause = Clause {
    id: "timer-route",
    family: "timer",
    profile: profile::CORE,
    title: "The client follows changes of route",
    must: Some(
        "When a topic gains queues, a broker moves or a slave takes a dead master's place, the client learns of it from the name server and acts on it.",
    ),
    should: Some(
        "It asks for each topic's route in every `route_interval`. A send-back goes by the route, and not to the address \
         in the record.",
    ),
    legal: &[
        "A silent broker stays in the routes for over two minutes.",
        "Extra requests for an unknown address.",
    ],
    needs: None,
};

const SENT_TO_OLD_ADDRESS: Variant = Variant::should(
    "old-address",
    Strands,
    "{member} knew where {server} had moved, and sent {record} back to its old address.",
);
const MISSED_REFRESH: Variant = Variant::should(
    "missed-refresh",
    Other,
    "{member} did not refresh the route of {topic} for {silence}, with an interval of {interval}.",
);
const MISSED_RESIZE: Variant = Variant::must(
    "missed-resize",
    Strands,
    "the queues of {what} changed, and {member} had not followed {late} later.",
);
const MISSED_MOVE: Variant = Variant::must(
    "missed-move",
    Strands,
    "{what} moved, and {member} had not followed {late} later.",
);
const MISSED_MASTER: Variant = Variant::must(
    "missed-master",
    Strands,
    "{server} was replaced as master, and {member} still tried to pull {queue} from it {late} later.",
);

/// How long a client may take to act on a new route.
fn allowance(member: &Incarnation) -> Ms {
    member.period(Setting::RouteInterval) + member.period(Setting::HeartbeatInterval) + IDLE
}

/// What a client suffers by trying an old address again and again is its own doing.
fn excuses<'a>(facts: &'a OffsetFacts, member: &Incarnation, old: &str) -> Excuses<'a> {
    let is_own_doing = |it: &Series| {
        it.server == Some(old) && matches!(it.cause, Cause::Disconnected | Cause::Unanswered)
    };
    facts
        .faults
        .on(member, &[RequestKind::Route, RequestKind::Heartbeat])
        .only(|it| !is_own_doing(it))
}

pub fn route(facts: &OffsetFacts, tally: &mut Tally) {
    let first_start = facts.members.iter().next().map(|it| it.commanded);
    let changes = facts.control.all().after(first_start).iter().copied().filter(|(_, kind)| {
        matches!(kind, Kind::TopicSet { .. } | Kind::Server { change: ServerChange::Moved, .. })
    });
    let changes: Vec<_> = changes.collect();
    let mut moves = BTreeMap::<_, Vec<_>>::new();
    for (event, kind) in facts.control.iter() {
        match kind {
            Kind::Server { server, change: ServerChange::Moved } => {
                moves.entry(server).or_default().push(event)
            }
            Kind::Role { server, role: Role::Slave } => leaves_deposed(facts, tally, server, event),
            _ => {}
        }
    }
    moves.iter().for_each(|(server, moves)| sends_back_by_route(facts, tally, server, moves));

    let contacts = LazyCell::new(|| contacts(facts));
    for member in facts.members.iter().filter(|member| member.started.is_some()) {
        refreshes(facts, tally, member);
        for span in member.topics() {
            let routes = facts.metadata.routes(member.process(), span.topic);
            let hosts_topic = |server: &Name, change| {
                let mut last_routes = facts.metadata.routes_at(member, span.topic, span.until);
                let stays_master = !facts.roster.is_slave(server, change)
                    && facts.roster.role_changed(server, None).is_none_or(|it| it < change);
                stays_master
                    && facts.metadata.has_route(member, span.topic, change)
                    && last_routes
                        .all(|route| route.iter().any(|it| it.broker == broker_of(server)))
            };
            for &(change, kind) in changes.since(span.from).before(span.until) {
                let (variant, what, followed) = match kind {
                    Kind::TopicSet { topic, .. } if topic == span.topic => (
                        MISSED_RESIZE,
                        topic,
                        routes.asked().after(change).first().map(|it| it.sent),
                    ),
                    Kind::Server { server, .. } if hosts_topic(server, change) => {
                        let contacts = contacts.get(&(member.process(), server));
                        (
                            MISSED_MOVE,
                            server,
                            contacts.and_then(|it| it.after(change).first().copied()),
                        )
                    }
                    _ => continue,
                };
                let silence = facts.time.window(change, followed.or_sooner(span.until));
                let wait = excuses(facts, member, what).wait(silence, allowance(member));
                let late =
                    if let Wait::Overdue(stretch) = wait { stretch.to - silence.from } else { 0 };
                tally.deadline(Must, wait, followed.is_some(), || {
                    variant
                        .of(member)
                        .with("what", what)
                        .with_time("late", late)
                        .citing(events![change])
                });
            }
        }
    }
    if changes.iter().any(|(_, kind)| matches!(kind, Kind::TopicSet { .. })) {
        facts
            .views
            .iter()
            .filter(|it| it.has_new_route)
            .for_each(|view| demand_share(facts, tally, view));
    }
}

/// A former master that is away can serve no pull, so a member must turn to another server of its name.
fn leaves_deposed(facts: &OffsetFacts, tally: &mut Tally, deposed: &Name, change: EventId) {
    let is_about_it = |(_, kind): &&(EventId, &Kind)| matches!(kind, Kind::Server { server, .. } | Kind::Role { server, .. } if server == deposed);
    let is_away = |(_, kind): &(EventId, &Kind)| {
        use ServerChange::{Killed, Paused, Stopped};
        matches!(kind, Kind::Server { change: Killed | Stopped | Paused, .. })
    };
    if !facts.control.all().before(change).iter().rfind(is_about_it).is_some_and(is_away) {
        return;
    }
    let returned = facts.control.all().after(change).iter().find(is_about_it).map(|it| it.0);
    let is_affected = |it: &&ConsumerQueue| {
        it.queue.broker == broker_of(deposed) && it.member.started.precedes(change)
    };
    for on in facts.assignments.consumer_queues().filter(is_affected) {
        let pulls = facts.assignments.on(on).flat_map(|it| it.pulls.after(change).before(returned));
        let followed = pulls.clone().find(|it| it.exchange.server != deposed).map(|it| it.sent);
        let Some(last) = pulls.map(|it| it.sent).filter(|it| it.precedes(followed)).max() else {
            tally.held_if(Must, followed.is_some());
            continue;
        };
        let silence = facts.time.window(change, last);
        let wait = excuses(facts, on.member, deposed).wait(silence, allowance(on.member));
        tally.deadline(Must, wait, followed.is_some(), || {
            let breach = MISSED_MASTER.of(on).with("server", deposed);
            breach.with_time("late", silence.length()).citing(events![change, last])
        });
    }
}

/// A send-back that finds nobody, while the same server answers the client on another connection,
/// went to the address that the server has left.
fn sends_back_by_route(facts: &OffsetFacts, tally: &mut Tally, server: &Name, moves: &[EventId]) {
    let (time, first_move) = (facts.time, moves.first().copied());
    let found_nobody = |it: &SendBack| {
        let Exchange { reply, closed, .. } = *it.exchange;
        reply.is_none()
            && !it.exchange.is_faulted()
            && closed.is_some()
            && time.between(it.sent, closed) <= time.slack / 2
    };
    for record in facts.records.iter() {
        let all = facts.send_backs.of_record(record);
        let mut since_move = all
            .after(first_move)
            .iter()
            .filter(|it| it.exchange.server == server && !it.is_fallback());
        tally.held_times(Should, since_move.clone().filter(|it| it.replied().is_some()).count());
        let Some(lost) = since_move.rfind(|it| found_nobody(it)) else { continue };
        let reached = facts.assignments[record.assignment]
            .pulls
            .since(first_move)
            .before(lost.sent)
            .iter()
            .rfind(|it| {
                it.exchange.server == server
                    && it.next.and(it.replied).precedes(lost.sent)
                    && time.between(lost.sent, it.exchange.closed) > time.slack
            });
        let Some(reached) = reached else { continue };
        let is_stuck = all.iter().all(|it| it.accepted().is_none() && !it.exchange.is_faulted())
            && all.iter().filter(|it| found_nobody(it)).count() > 1;
        let breach = SENT_TO_OLD_ADDRESS
            .at(if is_stuck { Must } else { Should })
            .of(record)
            .with("server", server);
        tally.breach(breach.citing(events![
            moves.before(reached.sent).last().copied(),
            reached.replied,
            lost.sent
        ]));
    }
}

/// For each process and server, the requests that got through.
fn contacts<'f>(facts: &OffsetFacts<'f>) -> BTreeMap<(&'f Name, &'f Name), Vec<EventId>> {
    let mut contacts = BTreeMap::<_, Vec<_>>::new();
    for exchange in facts.exchanges.iter().filter(|it| it.reply.is_some() || it.is_faulted()) {
        contacts.entry((exchange.process, exchange.server)).or_default().push(exchange.sent);
    }
    contacts
}

fn refreshes(facts: &OffsetFacts, tally: &mut Tally, member: &Incarnation) {
    let Some(interval) = member.known(Setting::RouteInterval) else { return };
    let excuses = facts.faults.hindering(member.process(), NO_BROKER, &[RequestKind::Route]);
    for span in member.topics() {
        let asked = facts.metadata.routes(member.process(), span.topic).asked().after(span.from);
        for (last, next) in gaps(span.from, asked.iter().map(|it| it.sent), span.until) {
            let silence = facts.time.window(last, next);
            tally.deadline(
                Should,
                excuses.wait(silence, interval + DRIFT),
                next != span.until,
                || {
                    let breach = MISSED_REFRESH
                        .of(member)
                        .with("topic", span.topic)
                        .with_time("silence", silence.length());
                    breach.with_time("interval", interval).citing([last, next])
                },
            );
        }
    }
}
