//! Pass: each clustering member's share of each topic, by what it had been told, and the queues that
//! a new share took away.
//!
//! ```text
//! route: 4 queues
//! members: a          a view begins, in which a's share is queues 0 to 3
//! members: a          the same view
//! members: a, b       a new view, with queues 0 and 1; the assignments of 2 and 3 are revoked
//! ```

use std::collections::BTreeSet;

use super::reading::{AssignmentId, Reading};
use super::share::{Share, same_queues};
use crate::history::RouteEntry;
use crate::judge::facts::{
    EventId, Excuse, Facts, InOrder, Incarnation, IncarnationId, Moment, Ms, SECOND, Table, Window,
};
use crate::names::Name;
use crate::scenario::{RequestKind, Setting};

/// The requests that it takes to give a queue up.
pub const REBALANCING: &[RequestKind] = {
    use RequestKind::*;
    &[Route, Members, Commit, Lock, Unlock]
};

/// A time in which every member list and route that a member got for a topic was the same.
pub struct View<'f> {
    pub member: &'f Incarnation<'f>,
    pub topic: &'f Name,
    pub share: Share<'f>,
    /// The first member list.
    pub from: EventId,
    /// When the client has surely rebalanced the topic by this view.
    pub applied_ms: Ms,
    pub until: Option<EventId>,
    /// Whether a new route began it.
    pub has_new_route: bool,
}

/// An assignment whose queue a new view took away.
#[derive(Clone, Copy)]
pub struct Revocation {
    pub assignment: AssignmentId,
    pub told: EventId,
    /// From being told until the client has surely acted.
    pub acting: Window,
    /// When the member's view changed again.
    pub until: Option<EventId>,
    /// What may have kept the client from acting in time.
    pub excuse: Option<Excuse>,
}

pub struct Views<'f> {
    views: Vec<View<'f>>,
    revocations: Vec<Revocation>,
}

impl<'f> Views<'f> {
    pub(super) fn of(facts: &'f Facts<'f>, reading: &Reading) -> Self {
        let mut views = Vec::new();
        for member in facts.members.iter().filter(|it| !it.broadcasting && it.started.is_some()) {
            let lists_per_round = lists_per_round(facts, member);
            for span in member.topics() {
                let from =
                    if span.from == member.started { Some(member.commanded) } else { span.from };
                let stretches = stretches(facts, member, span.topic, from, span.until);
                views.extend(
                    stretches
                        .iter()
                        .filter_map(|it| it.view(facts, member, span.topic, lists_per_round)),
                );
            }
        }
        debug_assert!(views.iter().all(|view| view.from.precedes(view.until)));
        Self { revocations: revocations(facts, reading, &views), views }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, View<'f>> {
        self.views.iter()
    }

    pub fn revocations(&self) -> &[Revocation] {
        &self.revocations
    }
}

/// A run of equal member lists under one route.
struct Stretch<'f> {
    route: &'f [RouteEntry],
    has_new_route: bool,
    list: &'f [Name],
    replies: Vec<EventId>,
    until: Option<EventId>,
}

enum Told<'f> {
    Route(&'f [RouteEntry]),
    /// With its request. Absent if the query failed.
    Members(EventId, Option<&'f [Name]>),
}

fn stretches<'f>(
    facts: &Facts<'f>,
    member: &Incarnation,
    topic: &str,
    from: Option<EventId>,
    until: Option<EventId>,
) -> Vec<Stretch<'f>> {
    let routes = facts.metadata.routes(member.process(), topic);
    let oldest = routes.in_hand(from).last();
    let routes = oldest.map_or(routes.asked(), |it| routes.asked().since(it.sent)).before(until);
    let routes = routes.iter().filter_map(|it| it.replied.zip(it.answer.map(Told::Route)));
    let lists = facts.metadata.member_lists(member).asked().since(from).before(until).iter();
    let lists = lists.filter_map(|it| Some((it.replied?, Told::Members(it.sent, it.answer))));
    let mut replies: Vec<_> = routes.chain(lists).filter(|it| it.0.precedes(until)).collect();
    replies.sort_by_key(|&(replied, _)| replied);

    let (mut ended, mut open) = (Vec::new(), None::<Stretch>);
    let (mut route, mut new_route) = (None, None);
    for (replied, told) in replies {
        let is_change = match (&told, &open) {
            (Told::Route(latest), _) => route.is_some_and(|known| !same_queues(known, latest)),
            (Told::Members(_, list), Some(open)) => {
                list.is_none_or(|it| !same_members(open.list, it))
            }
            (Told::Members(..), None) => false,
        };
        if is_change {
            ended.extend(open.take().map(|it| Stretch { until: Some(replied), ..it }));
            new_route = matches!(told, Told::Route(_)).then_some(replied);
        }
        match (told, route) {
            (Told::Route(latest), _) => route = Some(latest),
            // A client reads its route before it asks, and may not yet have stored the new one.
            (Told::Members(sent, _), _)
                if new_route.is_some()
                    && facts.time.between(new_route, sent) <= facts.time.jitter => {}
            (Told::Members(_, Some(list)), Some(route)) => {
                let has_new_route = new_route.is_some();
                let new = || Stretch { route, has_new_route, list, replies: Vec::new(), until };
                open.get_or_insert_with(new).replies.push(replied);
            }
            (Told::Members(..), _) => {}
        }
    }
    ended.into_iter().chain(open).collect()
}

fn same_members(one: &[Name], other: &[Name]) -> bool {
    let sorted = |list: &[Name]| {
        let mut list = list.to_vec();
        list.sort_unstable();
        list
    };
    one == other || (one.len() == other.len() && sorted(one) == sorted(other))
}

/// How many member lists one rebalance asks for. A list does not say which topic it is for, so a view
/// is applied only after one list for each topic, unless the client asks once for all of them.
fn lists_per_round(facts: &Facts, member: &Incarnation) -> usize {
    let (time, asked) = (facts.time, facts.metadata.member_lists(member).asked());
    let rounds = asked.chunk_by(|a, b| time.between(a.sent, b.sent) <= time.slack);
    let asks_once = rounds.map(|round| if round.len() == 1 { 1 } else { -1 }).sum::<i64>() > 1;
    if asks_once { 1 } else { member.topics().count() }
}

impl<'f> Stretch<'f> {
    fn view(
        &self,
        facts: &Facts,
        member: &'f Incarnation<'f>,
        topic: &'f Name,
        lists_per_round: usize,
    ) -> Option<View<'f>> {
        let round_ends = self.replies.get(lists_per_round.saturating_sub(1)).copied();
        // Some clients end a round at the first topic that changed.
        let more_rounds =
            lists_per_round.saturating_sub(2) as Ms * member.period(Setting::RebalanceInterval);
        // Another client in the process may have fetched the route first.
        let is_shared = facts.members.shares_process(member, None);
        let route_lag = if self.has_new_route && is_shared { member.recovery() } else { 0 };
        Some(View {
            member,
            topic,
            share: Share::of(member.client_id()?, self.list, self.route),
            from: *self.replies.first()?,
            applied_ms: facts.time.at(round_ends) + more_rounds + route_lag + facts.time.slack,
            until: self.until,
            has_new_route: self.has_new_route,
        })
    }
}

fn revocations(facts: &Facts, reading: &Reading, views: &[View]) -> Vec<Revocation> {
    let mut orderly_calls: Table<IncarnationId, (Vec<_>, Vec<_>)> =
        facts.members.iter().map(|_| Default::default()).collect();
    for call in facts.calls.iter().filter(|call| facts.members[call.member].orderly) {
        let (starts, ends) = &mut orderly_calls[call.member];
        starts.push(call.began);
        ends.extend(call.ended);
    }
    orderly_calls.iter_mut().for_each(|(_, ends)| ends.sort());

    let (time, mut revoked, mut revocations) = (facts.time, BTreeSet::new(), Vec::new());
    for view in views {
        let (queues, (starts, ends)) =
            (reading.assignments.consumer_queues_of(view.member), &orderly_calls[view.member.id]);
        // An orderly client waits up to a second for each running call, one queue after another.
        let begun = starts.partition_point(|&it| time.at(it) <= view.applied_ms);
        let waits = begun.saturating_sub(ends.before(view.from).len()).min(queues.len());
        // Opening the queues of an earlier topic holds up the round too.
        let delay = queues.len() as Ms * 2 * time.jitter + waits as Ms * SECOND;
        let acting = Window { from: time.at(view.from), to: view.applied_ms + delay };
        let lost =
            queues.filter(|it| it.queue.topic == *view.topic && !view.share.contains(it.queue));
        for assignment in lost.filter_map(|it| reading.assignments.latest(it, view.from)) {
            let excuse = reading.faults.on(view.member, REBALANCING).during(acting);
            // A later view takes the queue away again if a fault spoiled this one.
            if !revoked.contains(&assignment.id) {
                revoked.extend(excuse.is_none().then_some(assignment.id));
                let (assignment, told, until) = (assignment.id, view.from, view.until);
                revocations.push(Revocation { assignment, told, acting, until, excuse });
            }
        }
    }
    revocations
}
