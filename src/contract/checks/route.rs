//! Refreshing routes, and following a topic or a broker that has changed.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::prelude::*;
use super::rebalance::{demand_share, views};
use super::timer::gaps;
use crate::history::{Kind, ServerChange};
use crate::names::Name;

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
fn sends_back_by_route(ledger: &Ledger, tally: &mut Tally, moves: &[Ix], server: &Name) {
    let Some(&first) = moves.first() else { return };
    let records = ledger.eventful().filter(|record| record.was_handed_back());
    for record in records {
        let sent = ledger.hand_backs(record, first).filter(|it| it.server == server);
        let mut sent = sent.filter(|it| it.send_back_level().is_some());
        sent.clone().filter(|it| it.replied() != NEVER).for_each(|_| tally.hit(Should));
        let Some(lost) = sent.rfind(|it| ledger.found_nobody(it)) else { continue };
        let reached = ledger.tenure_of(record).pulls_in(first..lost.ix).iter().rfind(|it| {
            ledger.server_of(it) == server
                && it.replied < lost.ix
                && it.next().is_some()
                && ledger.stays_open(it.connection, lost.ix)
        });
        let Some(reached) = reached else { continue };
        let moved = moves[moves.partition_point(|&ix| ix < reached.ix) - 1];
        let is_stuck = ledger
            .hand_backs(record, BEGINNING)
            .all(|it| it.accepted() == NEVER && !it.faulted)
            && ledger.hand_backs(record, BEGINNING).filter(|it| ledger.found_nobody(it)).count()
                > 1;
        tally.breach(if is_stuck { Must } else { Should }, &[moved, reached.replied, lost.ix], || {
            let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
            format!("{name} knew where {server} had moved, and sent {record} back to its old address.")
        });
    }
}

/// For each process and server, its requests that got through, in order.
fn contacts<'h>(ledger: &Ledger<'h>) -> BTreeMap<(usize, &'h Name), Vec<Ix>> {
    let mut contacts = BTreeMap::<_, Vec<_>>::new();
    for exchange in ledger.exchanges.iter().filter(|it| it.replied() != NEVER || it.faulted) {
        contacts.entry((exchange.process, exchange.server)).or_default().push(exchange.ix);
    }
    for tenure in &ledger.tenures {
        let process = ledger.owner(tenure).process;
        for pull in tenure.pulls.iter().filter(|it| it.replied != NEVER || it.faulted) {
            contacts.entry((process, ledger.server_of(pull))).or_default().push(pull.ix);
        }
    }
    contacts.values_mut().for_each(|it| it.sort());
    contacts
}

fn refreshes(ledger: &Ledger, tally: &mut Tally, life: &Life) {
    let Some(interval) = life.known(Setting::RouteInterval) else { return };
    for (topic, from, until) in life.topics() {
        let asked = ledger.routes_asked(life, topic, from..until).map(|it| it.ix);
        for (last, next) in gaps(from, asked, until) {
            let silence = ledger.window(last, next);
            (next != until).then(|| tally.hit(Should));
            if let Some(window) = ledger.calm_stretch(life, silence, interval + DRIFT) {
                tally.timed(Should, window, &[last, next], || {
                    let (name, length) = (life.name(), time(silence.to - silence.from));
                    format!("{name} did not refresh the route of {topic} for {length}, with an interval of {}.", time(interval))
                });
            }
        }
    }
}

fn route(ledger: &Ledger, tally: &mut Tally) {
    let mut moves = BTreeMap::<_, Vec<_>>::new();
    let (mut has_network_faults, mut resizes) = (false, false);
    for (ix, kind) in ledger.milestones() {
        match kind {
            Kind::Server { server, change: ServerChange::Moved } => {
                moves.entry(server).or_default().push(ix)
            }
            Kind::Network { .. } => has_network_faults = true,
            Kind::TopicSet { .. } => {
                resizes |= ledger.lives.first().is_some_and(|it| it.commanded < ix)
            }
            _ => {}
        }
    }
    moves.iter().for_each(|(server, moves)| sends_back_by_route(ledger, tally, moves, server));
    // A client that keeps trying the old address makes its own network trouble.
    let counts = |trouble| has_network_faults || trouble != Trouble::Network;
    let contacts = LazyCell::new(|| contacts(ledger));
    for life in ledger.lives.iter().filter(|life| life.started != NEVER) {
        refreshes(ledger, tally, life);
        let allowance =
            life.millis(Setting::RouteInterval) + life.millis(Setting::HeartbeatInterval) + IDLE;
        for (topic, from, until) in life.topics().filter(|_| resizes || !moves.is_empty()) {
            for (change, kind) in ledger.milestones_in(from..until) {
                let (followed, what) = match kind {
                    Kind::TopicSet { topic: changed, .. } if changed == topic => (
                        ledger.routes_asked(life, topic, change..NEVER).next().map(|it| it.ix),
                        format!("the queues of {topic} changed"),
                    ),
                    Kind::Server { server, change: ServerChange::Moved }
                        if ledger.routes_at(life, topic, change).next().is_some()
                            && ledger
                                .routes_at(life, topic, until)
                                .all(|route| route.iter().any(|it| it.broker == *server)) =>
                    {
                        let all =
                            contacts.get(&(life.process, server)).map_or(&[][..], Vec::as_slice);
                        (
                            all.get(all.partition_point(|&ix| ix < change)).copied(),
                            format!("{server} moved"),
                        )
                    }
                    _ => continue,
                };
                let silence = ledger.window(change, followed.unwrap_or(NEVER).min(until));
                followed.iter().for_each(|_| tally.hit(Must));
                if let Some(window) = ledger.stretch_without(life, silence, allowance, counts) {
                    tally.timed(Must, window, &[change], || {
                        let (name, late) = (life.name(), time(window.to - silence.from));
                        format!("{what}, and {name} had not followed {late} later.")
                    });
                }
            }
        }
    }
    if resizes {
        views(ledger)
            .filter(|(_, view)| view.new_route)
            .for_each(|(life, view)| demand_share(ledger, tally, life, view));
    }
}
