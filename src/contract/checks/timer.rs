//! The client's periodic work: heartbeats, and persisting offsets.

use std::collections::BTreeMap;

use super::offset::clustering;
use super::prelude::*;
use crate::names::Name;
use crate::scenario::SLAVE;

/// How long a broker keeps a member that sends no heartbeat.
const MEMBERSHIP: Ms = 120 * SECOND;

/// The gaps between some events, the first from `from` and the last until `until`.
pub fn gaps(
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

/// Whether a server is in every route that a life may hold for one of its topics.
fn is_listed(ledger: &Ledger, life: &Life, server: &Name, ix: Ix) -> bool {
    life.topics().any(|(topic, ..)| {
        let mut routes = ledger.routes_at(life, topic, ix).peekable();
        routes.peek().is_some() && routes.all(|route| lists_server(route, server))
    })
}

/// The first calm stretch of a silence that ends with the server listed. One that was down stays out of
/// the routes until a request for them succeeds again.
fn listed_stretch(
    ledger: &Ledger,
    (life, server): (&Life, &Name),
    mut silence: Window,
    allowance: Ms,
) -> Option<Window> {
    loop {
        let stretch = ledger.calm_stretch(life, silence, allowance)?;
        if is_listed(ledger, life, server, ledger.events_in(stretch).end) {
            return Some(stretch);
        }
        let rest = ledger.events_in(Window { from: stretch.from + 1, ..silence });
        let asked =
            |(topic, ..): (&Name, _, _)| ledger.routes_asked(life, topic, rest.clone()).next();
        silence.from = life.topics().filter_map(asked).map(|it| ledger.at(it.ix)).min()?;
    }
}

fn heartbeat(ledger: &Ledger, tally: &mut Tally) {
    for life in ledger.each_life().filter(|life| life.started != NEVER) {
        let lasting = life.topics().filter(|&(_, _, until)| until == life.ending);
        let routes = lasting.flat_map(|(topic, from, _)| {
            ledger.routes_asked(life, topic, life.commanded..life.ending).map(move |it| (from, it))
        });
        let listings = routes.flat_map(|(from, it)| {
            it.route()
                .into_iter()
                .flatten()
                .flat_map(|entry| &entry.servers)
                .map(move |server| (server, it.replied.max(from)))
        });
        let mut first_listed = BTreeMap::new();
        for (server, ix) in listings {
            first_listed.entry(server).and_modify(|it| *it = ix.min(*it)).or_insert(ix);
        }
        for (server, known) in first_listed {
            let beats = life.heartbeats.iter().filter(|it| it.server == server).map(|it| it.ix);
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
                let outlasts =
                    |allowance| listed_stretch(ledger, (life, server), silence, allowance);
                if let Some(window) = outlasts(MEMBERSHIP).filter(|_| server != SLAVE) {
                    tally.timed(Must, window, &[last, next], || {
                        format!("{}, so that broker drops it from the group.", summary())
                    });
                }
                let Some(interval) = life.known(Setting::HeartbeatInterval) else { continue };
                if let Some(window) = outlasts(interval + DRIFT) {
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
    for tenure in clustering(ledger) {
        let (life, lane) = (ledger.owner(tenure), ledger.lane(tenure));
        let Some(interval) = life.known(Setting::PersistInterval) else { continue };
        let known = tenure.dues.first().map_or(NEVER, |due| due.ix);
        let timed = ledger.commits_of(tenure).iter().filter(|it| !it.on_pull).map(|it| it.ix);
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
