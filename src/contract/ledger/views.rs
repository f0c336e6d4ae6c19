//! What a client has been told of routes and members, and the share of queues that follows.

use std::ops::Range;

use super::search::within;
use super::{BEGINNING, Inquiries, Inquiry, Ix, Ledger, Life, Ms, NEVER};
use crate::history::RouteEntry;
use crate::names::{Name, Queue};
use crate::scenario::Setting;

/// The queues of one topic that fall to one member.
#[derive(Clone, Copy)]
pub struct Share<'h> {
    route: &'h [RouteEntry],
    /// Positions among the sorted queues.
    first: u64,
    end: u64,
}

/// A time in which every member list and route that a client got for a topic was the same.
pub struct View<'h> {
    pub topic: Name,
    pub share: Share<'h>,
    /// The first member list.
    pub from: Ix,
    /// When the client has surely rebalanced this topic by it.
    pub applied_ms: Ms,
    pub until: Ix,
    /// Whether a new route began it.
    pub new_route: bool,
}

impl<'h> Share<'h> {
    pub fn all(route: &'h [RouteEntry]) -> Self {
        Self { route, first: 0, end: route.iter().map(|entry| u64::from(entry.read_queues)).sum() }
    }

    /// Contiguous runs over the sorted queues for the sorted ids, the longer runs first.
    pub fn of(client_id: &str, members: &[Name], route: &'h [RouteEntry]) -> Self {
        if !members.iter().any(|member| member == client_id) {
            return Self { route, first: 0, end: 0 };
        }
        let rank = members.iter().filter(|member| member.as_str() < client_id).count() as u64;
        let (queues, members) = (Self::all(route).end, members.len() as u64);
        let start_of = |rank: u64| rank * (queues / members) + rank.min(queues % members);
        Self { route, first: start_of(rank), end: start_of(rank + 1) }
    }

    fn position(&self, broker: &str, id: u32) -> u64 {
        let earlier = self.route.iter().filter(|entry| entry.broker.as_str() < broker);
        earlier.map(|entry| u64::from(entry.read_queues)).sum::<u64>() + u64::from(id)
    }

    pub fn contains(&self, queue: &Queue) -> bool {
        self.route.iter().any(|entry| entry.broker == queue.broker && queue.id < entry.read_queues)
            && (self.first..self.end).contains(&self.position(&queue.broker, queue.id))
    }

    pub fn queues(self, topic: &Name) -> impl Iterator<Item = Queue> {
        const MOST_QUEUES: u32 = 1024;
        let of_broker = |entry: &'h RouteEntry| {
            let ids = 0..entry.read_queues.min(MOST_QUEUES);
            ids.map(|id| Queue { topic: topic.clone(), broker: entry.broker.clone(), id })
        };
        self.route.iter().flat_map(of_broker).filter(move |queue| self.contains(queue))
    }
}

pub fn lists_server(route: &[RouteEntry], server: &Name) -> bool {
    route.iter().any(|entry| entry.servers.contains(server))
}

pub(super) fn same_queues(one: &[RouteEntry], other: &[RouteEntry]) -> bool {
    let alike =
        |a: &RouteEntry, b: &RouteEntry| a.broker == b.broker && a.read_queues == b.read_queues;
    one.len() == other.len() && one.iter().all(|a| other.iter().any(|b| alike(a, b)))
}

fn same_members(one: &[Name], other: &[Name]) -> bool {
    let sorted = |list: &[Name]| {
        let mut list = list.to_vec();
        list.sort_unstable();
        list
    };
    one == other || (one.len() == other.len() && sorted(one) == sorted(other))
}

impl<'h> Ledger<'h> {
    pub(super) fn route_inquiries(&self, process: usize, topic: &str) -> &Inquiries<'h> {
        self.processes[process].routes.get(topic).unwrap_or(Inquiries::NONE)
    }

    /// The requests for a topic's route that a life's process sent within `range`.
    pub fn routes_asked<'l>(
        &'l self,
        life: &Life,
        topic: &str,
        range: Range<Ix>,
    ) -> impl Iterator<Item = &'l Inquiry<'h>> + Clone + use<'l, 'h> {
        self.route_inquiries(life.process, topic).asked_in(range).iter()
    }

    /// The routes of a topic that the client may be using at an event, newest first.
    pub fn routes_at<'l>(
        &'l self,
        life: &Life,
        topic: &str,
        ix: Ix,
    ) -> impl Iterator<Item = &'h [RouteEntry]> + Clone + use<'l, 'h> {
        self.in_hand(self.route_inquiries(life.process, topic), ix).filter_map(Inquiry::route)
    }

    pub(super) fn find_views(&mut self) {
        for id in 0..self.lives.len() {
            self.prefetch_lives(id);
            let life = &self.lives[id];
            let topics = life.topics().filter(|_| !life.broadcasting && life.started != NEVER);
            let lists = self.lists_per_round(life);
            let views = topics.flat_map(|(topic, from, until)| {
                let from = if from == life.started { life.commanded } else { from };
                self.views(life, topic, lists, from..until)
            });
            self.lives[id].views = views.collect();
        }
    }

    /// The views of a clustering member on one topic. A rebalance asks for `topics` member lists.
    fn views(
        &self,
        life: &Life<'h>,
        topic: &Name,
        topics: usize,
        range: Range<Ix>,
    ) -> Vec<View<'h>> {
        let Range { start: from, end: until } = range;
        let Some(client_id) = life.client_id else { return Vec::new() };
        let routes = self.route_inquiries(life.process, topic);
        let oldest = self.in_hand(routes, from).last().map_or(BEGINNING, |it| it.ix);
        let routes = within(&routes.answered, |it| it.ix, oldest..until).iter();
        let lists = life.member_lists.asked_in(range);
        let mut replies: Vec<_> = routes.chain(lists).filter(|it| it.replied < until).collect();
        replies.sort_by_key(|reply| reply.replied);

        let mut views = Vec::new();
        let (mut route, mut new_route, mut run) = (None, false, Vec::<&Inquiry>::new());
        let mut close = |run: &mut Vec<&Inquiry<'h>>, route, new_route, until| {
            views.extend(self.view(life, (topic, client_id, topics), run, route, new_route, until));
            run.clear();
        };
        for reply in replies {
            if let Some(latest) = reply.route() {
                if route.is_some_and(|known| !same_queues(known, latest)) {
                    close(&mut run, route, new_route, reply.replied);
                    new_route = true;
                }
                route = Some(latest);
                continue;
            }
            let known = run.first().and_then(|first| first.members());
            if known
                .is_some_and(|known| reply.members().is_none_or(|list| !same_members(known, list)))
            {
                close(&mut run, route, std::mem::take(&mut new_route), reply.replied);
            }
            if route.is_some() && reply.members().is_some() {
                run.push(reply);
            }
        }
        close(&mut run, route, new_route, until);
        views
    }

    fn lists_per_round(&self, life: &Life) -> usize {
        // A member list does not say which topic it is for, so wait for one for each topic. Some
        // clients end a round at the first topic that changed.
        let rounds =
            life.member_lists.asked.chunk_by(|a, b| self.between(a.ix, b.ix) <= self.slack);
        // Such a client would ask once for each topic in a round that changes nothing.
        let asks_once = rounds.map(|round| if round.len() == 1 { 1 } else { -1 }).sum::<i64>() > 1;
        if asks_once { 1 } else { life.topics().count() }
    }

    fn view(
        &self,
        life: &Life,
        (topic, client_id, topics): (&Name, &str, usize),
        lists: &[&Inquiry<'h>],
        route: Option<&'h [RouteEntry]>,
        new_route: bool,
        until: Ix,
    ) -> Option<View<'h>> {
        let first = lists.first()?;
        let round = lists.get(topics.saturating_sub(1)).map_or(NEVER, |last| last.replied);
        let rounds = if topics > 2 { topics as Ms - 2 } else { 0 };
        // Another client in the process may have fetched the route first.
        let shared = self.processes[life.process].is_shared;
        let route_lag = if new_route && shared { self.recovery(life) } else { 0 };
        Some(View {
            topic: topic.clone(),
            share: Share::of(client_id, first.members()?, route?),
            from: first.replied,
            applied_ms: self.at(round)
                + rounds * life.millis(Setting::RebalanceInterval)
                + route_lag
                + self.slack,
            until,
            new_route,
        })
    }
}
