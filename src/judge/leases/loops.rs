//! Pass: each member's loops of receives, when each was assigned, and how much each held.
//!
//! ```text
//!  0s  a is assigned orders on broker-a    the loop is owed from here
//!  1s  a is sent 32 messages               it holds 32
//!  5s  a's listener ends on 10 of them     it holds 22, or 32 until they are settled
//! 60s  a is told to unsubscribe            the loop is owed no more
//! ```

use std::collections::BTreeMap;

use super::ledger::{Lease, Ledger};
use super::load::{Hold, Load};
use crate::history::{Answer, Request, Source};
use crate::judge::facts::{
    EventId, Exchange, Facts, InOrder, Incarnation, IncarnationId, Moment, Ms,
};
use crate::scenario::Setting;

pub struct Loop<'f> {
    pub member: &'f Incarnation<'f>,
    pub source: &'f Source,
    pub receives: Vec<&'f Exchange<'f>>,
    /// From when until when it surely was assigned.
    pub assigned: Vec<(EventId, Option<EventId>)>,
    holds: Vec<Hold>,
}

pub fn of<'f>(facts: &'f Facts<'f>, ledger: &Ledger<'f>) -> Vec<Loop<'f>> {
    let mut all = BTreeMap::<(IncarnationId, &Source), Loop>::new();
    for exchange in facts.exchanges.iter() {
        let Some(member) = exchange.member.map(|id| &facts.members[id]) else { continue };
        let sources = match (exchange.request, exchange.answer()) {
            (Request::Receive(receive), _) => std::slice::from_ref(&receive.source),
            (_, Some(Answer::Assigned(sources))) => sources,
            _ => continue,
        };
        for source in sources {
            let new = || Loop::new(member, source);
            let own = all.entry((member.id, source)).or_insert_with(new);
            match exchange.request {
                Request::Receive(_) => own.receives.push(exchange),
                _ if facts.faults.received_in_time(exchange) => own.assign(exchange),
                _ => {}
            }
        }
        if let Request::Assignment { topic, .. } = exchange.request {
            let first = Source { topic: topic.clone(), broker: Default::default(), queue: None };
            let own = all.iter_mut().filter(|(key, _)| key.0 == member.id && *key.1 >= first);
            let own = own.take_while(|(key, _)| key.1.topic == *topic);
            for (_, dropped) in own.filter(|(key, _)| !sources.contains(key.1)) {
                let last = dropped.assigned.last_mut();
                last.into_iter().for_each(|it| it.1 = it.1.or_sooner(exchange.sent));
            }
        }
    }
    for lease in ledger.iter() {
        if let Some(own) = all.get_mut(&(lease.member.id, &lease.receive.source)) {
            own.hold(facts, lease);
        }
    }
    debug_assert!(all.values().all(|it| it.holds.is_sorted_by_key(|it| it.granted)));
    all.into_values().collect()
}

impl<'f> Loop<'f> {
    fn new(member: &'f Incarnation<'f>, source: &'f Source) -> Self {
        let (receives, assigned, holds) = Default::default();
        Self { member, source, receives, assigned, holds }
    }

    fn assign(&mut self, query: &Exchange) {
        let subscription =
            self.member.subscriptions.to(&self.source.topic).before(query.sent).last();
        let until = subscription.map(|it| it.superseded.or_sooner(self.member.ending));
        let is_open = self.assigned.last().is_some_and(|it| query.sent.precedes(it.1));
        if let Some((from, until)) = query.replied().zip(until)
            && !is_open
            && from.precedes(until)
        {
            self.assigned.push((from, until));
        }
    }

    fn hold(&mut self, facts: &Facts, lease: &Lease) {
        let (time, granted) = (facts.time, lease.granted);
        let settled = lease.settlements.first().map(|it| it.exchange.sent);
        let ended = lease.attempts.last().map(|it| it.ended());
        // A client may have thrown away a reply that it could not read.
        let is_read = ended.is_some() || settled.is_some() && !lease.may_be_unwanted(settled);
        let is_held = lease.is_received && is_read && !lease.has_lookalike();
        let earliest = time.at(ended.flatten().or_sooner(settled).or_sooner(lease.abandoned()));
        let at_most_until = match (lease.receive.invisible_ms, ended, settled) {
            // A gRPC client counts a message until its settlement is accepted.
            (None, ..) => time.at(lease.settled()),
            (_, Some(ended), _) => time.at(ended),
            (Some(length), None, None) => time.at(granted).saturating_add(length),
            (_, None, settled) => time.at(settled),
        };
        self.holds.push(Hold {
            granted,
            at_least_until: is_held.then(|| earliest.min(lease.expiry.unwrap_or(Ms::MAX))),
            at_most_until,
            bytes: facts
                .messages
                .get(lease.terms.message)
                .map_or(0, |it| it.content.body_length as u32)
                .into(),
        });
    }

    /// What pauses this loop, if its member's limits are shared among so many.
    pub fn limits(&self, facts: &Facts, loops: usize) -> Vec<Limit> {
        let limit = |unit, setting, usual: u64, loops: usize, weight| {
            let whole = self.member.known(setting);
            let share = (whole.unwrap_or(usual) / loops.max(1) as u64).max(1);
            Limit { unit, whole, share, load: Load::of(facts.time, &self.holds, weight) }
        };
        if !self.member.config.settings.is_grpc() {
            return vec![limit(Unit::Messages, Setting::QueueMaxMessages, 1, 1, |_| 1)];
        }
        vec![
            limit(Unit::Messages, Setting::TopicMaxMessages, USUAL_MESSAGES, loops, |_| 1),
            limit(Unit::Bytes, Setting::TopicMaxSize, USUAL_BYTES, loops, |it| it.bytes),
        ]
    }
}

/// The defaults of the gRPC clients.
const USUAL_MESSAGES: u64 = 1024;
const USUAL_BYTES: u64 = 64 << 20;

pub struct Limit {
    pub unit: Unit,
    /// Absent where the client has its own default.
    pub whole: Option<u64>,
    pub share: u64,
    pub load: Load,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Unit {
    Messages,
    Bytes,
}
