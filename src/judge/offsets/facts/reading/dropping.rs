//! What gives a client a reason to drop a queue.

use super::Assignments;
use crate::history::{Answer, Request};
use crate::judge::facts::{EventId, Exchange, Facts, IDLE, InOrder, Incarnation, Moment};
use crate::judge::offsets::facts::share::{Share, same_queues};
use crate::names::{Name, Queue};

/// Doubts each assignment that a reply may have ended.
pub fn follow_reply(
    facts: &Facts,
    assignments: &mut Assignments,
    exchange: &Exchange,
    now: EventId,
) {
    let member = exchange.member.map(|id| &facts.members[id]);
    match (exchange.request, exchange.answer(), member) {
        // Some clients take a failed query for an empty list.
        (Request::Members { .. }, None, Some(member)) => assignments.doubt(member, now, |_| true),
        (Request::Members { .. }, Some(Answer::Members(list)), Some(member)) => {
            assignments.doubt(member, now, |queue| !is_allocated(facts, member, queue, list, now))
        }
        (Request::Lock { queues, .. }, answer, Some(member)) => {
            let granted =
                if let Some(Answer::Locked(granted)) = answer { &granted[..] } else { &[] };
            assignments
                .doubt(member, now, |queue| queues.contains(queue) && !granted.contains(queue))
        }
        (Request::Route { topic }, Some(Answer::Route(route)), _) => {
            let mut in_hand = facts.metadata.routes(exchange.process, topic).in_hand(now);
            let earlier = in_hand.find(|it| it.replied.precedes(now)).and_then(|it| it.answer);
            if earlier.is_some_and(|earlier| !same_queues(earlier, route)) {
                for member in facts.members.running_in(exchange.process, now) {
                    assignments.doubt(member, now, |queue| queue.topic == *topic);
                }
            }
        }
        _ => {}
    }
}

/// Whether nothing that a member knows at `now` tells it to drop a queue.
pub fn is_owned(facts: &Facts, member: &Incarnation, queue: &Queue, now: EventId) -> bool {
    let list = facts.metadata.member_lists(member).in_hand(now).find_map(|it| it.answer);
    let reset = member.resets.before(now).last();
    let mut routes = facts.metadata.routes_at(member, &queue.topic, now);
    member.subscribes(&queue.topic, now, now)
        && reset.is_none_or(|reset| facts.time.between(reset.ordered, now) >= IDLE)
        && routes.all(|route| Share::all(route).contains(queue))
        && list
            .is_none_or(|list| member.broadcasting || is_allocated(facts, member, queue, list, now))
}

/// Whether a queue falls to a member by a member list, whichever route it uses.
fn is_allocated(
    facts: &Facts,
    member: &Incarnation,
    queue: &Queue,
    list: &[Name],
    now: EventId,
) -> bool {
    let Some(heartbeat) = member.heartbeats.before(now).last() else { return false };
    let mut routes = facts.metadata.routes_at(member, &queue.topic, now);
    routes.all(|route| Share::of(heartbeat.client_id, list, route).contains(queue))
}
