//! The client's periodic work: heartbeats, persisting offsets, and refreshing routes.

use std::collections::BTreeMap;

use super::prelude::*;
use super::rebalance::{demand_share, views};
use crate::history::{Kind, ServerChange};
use crate::names::Name;
use crate::scenario::SLAVE;

/// How long a broker keeps a member that sends no heartbeat.
const MEMBERSHIP: Ms = 120 * SECOND;

/// The gaps between some events, the first from `from` and the last until `until`.
fn gaps(
    from: Ix,
    events: impl Iterator<Item = Ix> + Clone,
    until: Ix,
) -> impl Iterator<Item = (Ix, Ix)> {
    let within = events.skip_while(move |&ix| ix <= from).take_while(move |&ix| ix < until);
    pairs([from].into_iter().chain(within).chain([until])).filter(|(from, to)| from < to)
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
    check: heartbeat,
};

fn heartbeat(ledger: &Ledger, tally: &mut Tally) {
    for life in ledger.lives.iter().filter(|life| life.started != NEVER) {
        let lasting = life.topics().filter(|&(_, _, until)| until == life.ending);
        let routes = lasting.flat_map(|(topic, from, _)| {
            ledger.routes_asked(life, topic, life.commanded..life.ending).map(move |it| (from, it))
        });
        let listings = routes.flat_map(|(from, it)| {
            it.route()
                .into_iter()
                .flatten()
                .flat_map(|entry| &entry.servers)
                .map(move |server| (server, it.replied().max(from)))
        });
        let mut first_listed = BTreeMap::new();
        for (server, ix) in listings {
            first_listed.entry(server).and_modify(|it| *it = ix.min(*it)).or_insert(ix);
        }
        for (server, known) in first_listed {
            let beats = ledger
                .exchanges_at(&life.heartbeats)
                .filter(|it| it.server == server)
                .map(|it| it.ix);
            for (last, next) in gaps(known, beats, life.ending) {
                let silence = ledger.window(last, next);
                let summary = || {
                    format!(
                        "{} sent {server} no heartbeat for {}",
                        life.name(),
                        time(silence.to - silence.from)
                    )
                };
                if next != life.ending && last != known {
                    tally.hit(Must);
                    tally.hit(Should);
                }
                if let Some(window) =
                    ledger.calm_stretch(life, silence, MEMBERSHIP).filter(|_| server != SLAVE)
                {
                    tally.timed(Must, window, &[last, next], || {
                        format!("{}, so that broker drops it from the group.", summary())
                    });
                }
                let Some(interval) = life.known(Setting::HeartbeatInterval) else { continue };
                if let Some(window) = ledger.calm_stretch(life, silence, interval + DRIFT) {
                    tally.timed(Should, window, &[last, next], || {
                        format!("{}, with an interval of {}.", summary(), time(interval))
                    });
                }
            }
        }
    }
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
    check: persist,
};

fn persist(ledger: &Ledger, tally: &mut Tally) {
    for tenure in ledger.tenures.iter().filter(|tenure| !ledger.owner(tenure).broadcasting) {
        let (life, lane) = (ledger.owner(tenure), ledger.lane(tenure));
        let Some(interval) = life.known(Setting::PersistInterval) else { continue };
        let known = tenure.dues.first().map_or(NEVER, |due| due.ix);
        let timed =
            lane.commits_in(tenure.ix..NEVER).iter().filter(|it| !it.on_pull).map(|it| it.ix);
        for (last, next) in gaps(known, timed, tenure.held_until) {
            let silence = ledger.window(last, next);
            let running = Window {
                from: silence.from.max(ledger.at(life.started) + FIRST_PERSIST),
                ..silence
            };
            (next != tenure.held_until).then(|| tally.hit(Should));
            if let Some(window) = ledger.calm_stretch(life, running, interval + DRIFT) {
                tally.timed(Should, window, &[last, next], || {
                    let (name, queue, length) = (life.name(), lane.queue, time(silence.to - silence.from));
                    format!("{name} did not persist its offset on {queue} for {length}, with an interval of {}.", time(interval))
                });
                break;
            }
        }
    }
}

pub const ROUTE: Clause = Clause {
    id: "timer-route",
    family: "timer",
    profile: profile::CORE,
    title: "The client follows changes of route",
    must: Some(
        "When a topic gains queues or a broker moves, the client learns of it from the name server and acts on it.",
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
    check: route,
};

/// A send-back that finds nobody, while the same server answers the client on another connection,
/// went to the address that the server has left.
fn sends_back_by_route(ledger: &Ledger, tally: &mut Tally, moved: Ix, server: &Name) {
    let records = ledger.eventful().filter(|record| !record.hand_backs.is_empty());
    for record in records {
        let sent = ledger.hand_backs(record, moved).filter(|it| it.server == server);
        let mut sent = sent.filter(|it| it.send_back_level().is_some());
        sent.clone().filter(|it| it.reply.is_some()).for_each(|_| tally.hit(Should));
        let Some(lost) = sent.rfind(|it| ledger.found_nobody(it)) else { continue };
        let pulls = &ledger.tenure_of(record).pulls;
        let reached = ledger.exchanges_at(ledger.begun_in(pulls, moved..lost.ix)).rfind(|it| {
            it.server == server
                && it.replied() < lost.ix
                && it.pulled().is_some()
                && ledger.stays_open(it, lost.ix)
        });
        let Some(reached) = reached else { continue };
        let is_stuck = ledger.hand_backs(record, 0).all(|it| it.accepted() == NEVER && !it.faulted)
            && ledger.hand_backs(record, 0).filter(|it| ledger.found_nobody(it)).count() > 1;
        tally.breach(if is_stuck { Must } else { Should }, &[moved, reached.replied(), lost.ix], || {
            let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
            format!("{name} knew where {server} had moved, and sent {record} back to its old address.")
        });
    }
}

fn route(ledger: &Ledger, tally: &mut Tally) {
    for (ix, kind) in ledger.milestones() {
        if let Kind::Server { server, change: ServerChange::Moved } = kind {
            sends_back_by_route(ledger, tally, ix, server);
        }
    }
    for life in ledger.lives.iter().filter(|life| life.started != NEVER) {
        let name = life.name();

        for (topic, from, until) in life.topics() {
            let asked = ledger.routes_asked(life, topic, from..NEVER).map(|it| it.ix);
            for (last, next) in gaps(from, asked.clone(), until) {
                let Some(interval) = life.known(Setting::RouteInterval) else { break };
                let silence = ledger.window(last, next);
                (next != until).then(|| tally.hit(Should));
                if let Some(window) = ledger.calm_stretch(life, silence, interval + DRIFT) {
                    tally.timed(Should, window, &[last, next], || {
                        format!("{name} did not refresh the route of {topic} for {}, with an interval of {}.", time(silence.to - silence.from), time(interval))
                    });
                }
            }
            for (change, kind) in ledger.milestones_in(from..until) {
                let (followed, what) = match kind {
                    Kind::TopicSet { topic: changed, .. } if changed == topic => (
                        asked.clone().find(|&ix| ix > change),
                        format!("the queues of {topic} changed"),
                    ),
                    Kind::Server { server, change: ServerChange::Moved } => {
                        let hosts = ledger
                            .routes_at(life, topic, until)
                            .all(|route| route.iter().any(|it| it.broker == *server));
                        if !hosts || ledger.routes_at(life, topic, change).next().is_none() {
                            continue;
                        }
                        let later = &ledger.exchanges
                            [ledger.exchanges.partition_point(|it| it.ix < change)..];
                        let reached = later.iter().find(|it| {
                            it.process == life.process
                                && it.server == server
                                && (it.reply.is_some() || it.faulted)
                        });
                        (reached.map(|it| it.ix), format!("{server} moved"))
                    }
                    _ => continue,
                };
                let silence = ledger.window(change, followed.unwrap_or(NEVER).min(until));
                // A client that keeps trying the old address makes its own network trouble.
                let forced =
                    ledger.milestones().any(|(_, kind)| matches!(kind, Kind::Network { .. }));
                let counts = |trouble| forced || trouble != Trouble::Network;
                followed.iter().for_each(|_| tally.hit(Must));
                if let Some(window) = ledger.stretch_without(
                    life,
                    silence,
                    life.millis(Setting::RouteInterval)
                        + life.millis(Setting::HeartbeatInterval)
                        + IDLE,
                    counts,
                ) {
                    tally.timed(Must, window, &[change], || {
                        format!(
                            "{what}, and {name} had not followed {} later.",
                            time(window.to - silence.from)
                        )
                    });
                }
            }
        }
    }
    if ledger.milestones().any(|(ix, kind)| {
        matches!(kind, Kind::TopicSet { .. })
            && ledger.lives.first().is_some_and(|it| it.commanded < ix)
    }) {
        views(ledger)
            .filter(|(_, view)| view.new_route)
            .for_each(|(life, view)| demand_share(ledger, tally, life, view));
    }
}
