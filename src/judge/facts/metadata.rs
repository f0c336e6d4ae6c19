//! Pass: the routes and member lists that each client asked for, and which it may be acting on.
//!
//! A client never says which answer it uses. It may have given up on a late reply, and a thread may
//! still work by an answer that a newer one has replaced. So several are *in hand* at once:
//!
//! ```text
//!   0s  route: 4 queues
//!  30s  route: 8 queues   in hand: 8 and 4
//! 151s                    in hand: 8, which came in time and is over two minutes old
//! ```

use std::collections::BTreeMap;

use super::{
    EventId, Exchange, Exchanges, FaultWindows, InOrder, Incarnation, IncarnationId, Members,
    Moment, Ms, Placed, SECOND, Table, Timeline,
};
use crate::history::{Request, RouteEntry};
use crate::names::Name;

/// How long a client may act on an answer that a newer one has replaced.
const MEMORY: Ms = 120 * SECOND;

/// A request for a route or a member list.
pub struct Query<'h, T> {
    pub sent: EventId,
    pub replied: Option<EventId>,
    pub answer: Option<&'h [T]>,
    received_in_time: bool,
}

/// One client's queries about one topic's route, or about its group's members.
pub struct Queries<'h, T> {
    time: Timeline<'h>,
    asked: Vec<Query<'h, T>>,
    /// The queries with an answer, but for repeats that may not have been received. Such a repeat
    /// neither adds an answer nor replaces one.
    answered: Vec<(EventId, usize)>,
}

pub struct Metadata<'h> {
    /// By process and topic.
    routes: BTreeMap<&'h str, BTreeMap<&'h str, Queries<'h, RouteEntry>>>,
    no_routes: Queries<'h, RouteEntry>,
    member_lists: Table<IncarnationId, Queries<'h, Name>>,
}

impl<'h> Metadata<'h> {
    pub(super) fn of(
        time: Timeline<'h>,
        members: &Members,
        exchanges: &Exchanges<'h>,
        faults: &FaultWindows,
    ) -> Self {
        let mut routes = BTreeMap::<&str, BTreeMap<&str, _>>::new();
        let mut member_lists: Table<_, _> = members.iter().map(|_| Queries::new(time)).collect();
        for exchange in exchanges.iter() {
            match (exchange.request, exchange.member) {
                (Request::Route { topic }, _) => {
                    let of_process = routes.entry(exchange.process).or_default();
                    let queries = of_process.entry(topic).or_insert_with(|| Queries::new(time));
                    queries.add(exchange, exchange.route(), faults);
                }
                (Request::Members { .. }, Some(member)) => {
                    member_lists[member].add(exchange, exchange.member_list(), faults);
                }
                _ => {}
            }
        }
        Self { routes, no_routes: Queries::new(time), member_lists }
    }

    /// All consumers of a process may share its routes.
    pub fn routes(&self, process: &str, topic: &str) -> &Queries<'h, RouteEntry> {
        self.routes.get(process).and_then(|it| it.get(topic)).unwrap_or(&self.no_routes)
    }

    pub fn member_lists(&self, member: &Incarnation) -> &Queries<'h, Name> {
        &self.member_lists[member.id]
    }

    /// The routes of a topic that a member may be using at an event, newest first.
    pub fn routes_at<M: Moment>(
        &self,
        member: &Incarnation,
        topic: &str,
        at: M,
    ) -> impl Iterator<Item = &'h [RouteEntry]> + Clone + use<'_, 'h, M> {
        self.routes(member.process(), topic).in_hand(at).filter_map(|query| query.answer)
    }

    pub fn has_route(&self, member: &Incarnation, topic: &str, at: impl Moment) -> bool {
        self.routes_at(member, topic, at).next().is_some()
    }
}

impl<'h, T: PartialEq> Queries<'h, T> {
    fn new(time: Timeline<'h>) -> Self {
        Self { time, asked: Vec::new(), answered: Vec::new() }
    }

    fn add(&mut self, exchange: &Exchange, answer: Option<&'h [T]>, faults: &FaultWindows) {
        let (sent, replied) = (exchange.sent, exchange.replied());
        let received_in_time = faults.received_in_time(exchange);
        let previous = self.answered.last().map(|&(_, position)| &self.asked[position]);
        let is_repeat =
            || previous.is_some_and(|it| it.replied.precedes(replied) && it.answer == answer);
        if answer.is_some() && (received_in_time || !is_repeat()) {
            self.answered.push((sent, self.asked.len()));
        }
        self.asked.push(Query { sent, replied, answer, received_in_time });
    }

    pub fn asked(&self) -> &[Query<'h, T>] {
        &self.asked
    }

    /// The queries whose answer the client may be acting on at an event, newest first.
    pub fn in_hand<M: Moment>(
        &self,
        at: M,
    ) -> impl Iterator<Item = &Query<'h, T>> + Clone + use<'_, 'h, T, M> {
        self.in_hand_among(at, self.time.at(at), move |replied| !at.precedes(replied))
    }

    /// As [`Self::in_hand`], at a time when no event needs to have happened.
    pub fn in_hand_at_ms(&self, now: Ms) -> impl Iterator<Item = &Query<'h, T>> + Clone {
        let next = self.time.events_in(super::Window { from: now, to: now }).end;
        self.in_hand_among(next, now, move |replied| replied.precedes(next))
    }

    fn in_hand_among<M: Moment, F: Fn(Option<EventId>) -> bool + Clone>(
        &self,
        sent_before: M,
        now: Ms,
        has_come: F,
    ) -> impl Iterator<Item = &Query<'h, T>> + Clone + use<'_, 'h, T, M, F> {
        let newest_first = self.answered.before(sent_before).iter().rev();
        let answers = newest_first.map(|&(_, position)| &self.asked[position]);
        answers.filter(move |it| has_come(it.replied)).scan(false, move |is_replaced, query| {
            let age = now.saturating_sub(self.time.at(query.replied));
            let replaces_older = query.received_in_time && age > MEMORY;
            (!std::mem::replace(is_replaced, replaces_older)).then_some(query)
        })
    }
}

impl<T> Placed for Query<'_, T> {
    fn event(&self) -> EventId {
        self.sent
    }
}

pub fn lists_server(route: &[RouteEntry], server: &Name) -> bool {
    route.iter().any(|entry| entry.servers.contains(server))
}
