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
use crate::history::{Answer, Request, Source};
use crate::judge::facts::{
    Cause, EventId, Exchange, Facts, InOrder, Incarnation, IncarnationId, Moment, Ms, Series,
    Window,
};
use crate::scenario::Setting;

pub struct Loop<'f> {
    pub member: &'f Incarnation<'f>,
    pub source: &'f Source,
    pub receives: Vec<&'f Exchange<'f>>,
    /// From when until when it surely was assigned.
    pub assigned: Vec<(EventId, Option<EventId>)>,
    /// When the member surely got each message.
    grants: Vec<EventId>,
    /// The earliest times at which it can have let go of those, in order.
    releases: Vec<Ms>,
    /// When it may have got each message, and the latest time at which it let go.
    holds: Vec<(EventId, Ms)>,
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
    all.values_mut().for_each(|it| it.releases.sort_unstable());
    debug_assert!(all.values().all(|it| it.grants.len() == it.releases.len()));
    all.into_values().collect()
}

impl<'f> Loop<'f> {
    fn new(member: &'f Incarnation<'f>, source: &'f Source) -> Self {
        let (receives, assigned, grants, releases, holds) = Default::default();
        Self { member, source, receives, assigned, grants, releases, holds }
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
        let time = facts.time;
        let settled = lease.settlements.first().map(|it| it.exchange.sent);
        let ended = lease.attempts.last().map(|it| it.ended());
        if lease.is_received && !lease.has_lookalike && !lease.may_be_unwanted(None) {
            let released = time.at(ended.flatten().or_sooner(settled).or_sooner(lease.abandoned()));
            self.grants.push(lease.granted);
            self.releases.push(released.min(lease.expiry.unwrap_or(Ms::MAX)));
        }
        let lapsed = lease.receive.invisible_ms.map(|it| time.at(lease.granted).saturating_add(it));
        let released = match (ended, settled) {
            (Some(ended), _) => time.at(ended),
            (None, None) => lapsed.unwrap_or(time.end_ms),
            (None, settled) => time.at(settled),
        };
        self.holds.push((lease.granted, released));
    }

    /// How many messages the client may hold before this loop must pause, if that is known.
    pub fn limit(&self) -> Option<u64> {
        self.member.known(Setting::QueueMaxMessages)
    }

    /// How many messages it surely held at an event.
    pub fn load(&self, facts: &Facts, at: EventId) -> u64 {
        let now = facts.time.at(at) + facts.time.jitter;
        let released = self.releases.partition_point(|&it| it <= now);
        self.grants.through(at).len().saturating_sub(released) as u64
    }

    /// While it may have held as much as its limit allows.
    pub fn full(&self, facts: &Facts) -> Series<'f> {
        let limit = self.limit().unwrap_or(1).max(1) as i64;
        let changes = self.holds.iter().flat_map(|&(granted, released)| {
            [(facts.time.at(granted), -1, granted), (released, 1, granted)]
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_unstable();
        let (mut series, mut room) = (Series::new(Cause::Busy), limit);
        for pair in changes.windows(2) {
            let ((from, change, event), (to, ..)) = (pair[0], pair[1]);
            room += change;
            if room <= 0 {
                series.add(event, Window { from, to });
            }
        }
        series
    }
}
