//! Joins listener calls and hand-backs to their records, and late requests to their senders.

use super::build::Builder;
use super::record::Part;
use super::{NEVER, Row};
use crate::history::{Delivered, Request};
use crate::names::Name;

impl<'h> Builder<'_, 'h> {
    /// The previous life, if this is its last pull or commit, read only after a restart began.
    pub fn earlier_sender(&self, id: usize, request: &Request) -> Option<usize> {
        let (ledger, life) = (&*self.ledger, &self.ledger.lives[id]);
        let is_unborn = life.heartbeats.is_empty()
            && life.lanes.is_empty()
            && ledger.between(life.commanded, self.ix) <= ledger.slack;
        if !is_unborn || !matches!(request, Request::Pull(_) | Request::Commit { .. }) {
            return None;
        }
        let earlier = life.previous?;
        ledger.lives[earlier].lanes.contains_key(request.queues().first()?).then_some(earlier)
    }

    /// The newest copy of the record that the consumer received. If that has already reached a
    /// listener and should not again, a copy that a dropped tenure had left waiting.
    pub fn record_behind(&self, consumer: &Name, delivered: &Delivered) -> Option<Row> {
        let ledger = &*self.ledger;
        let message = ledger.messages.get(delivered.message?)?;
        let candidates = ledger.copies_at(message, delivered.queue_offset).iter().rev().copied();
        let mut copies = candidates.filter(|&id| {
            let record = &ledger.records[id];
            let same_place = match delivered.commit_log_offset {
                Some(position) => position == record.wire.commit_log_offset,
                None => delivered.reconsume_times >= record.wire.reconsume_times,
            };
            same_place && ledger.life_of(record).name() == consumer
        });
        if copies.clone().nth(1).is_none() {
            return copies.next();
        }
        // Copies on two brokers can have the same offsets. Then the rest tells them apart.
        let is_open = |id: &Row| {
            ledger.attempts(&ledger.records[*id]).next_back().is_none_or(|last| last.failed)
        };
        let likelihood = |id: &Row| {
            let record = &ledger.records[*id];
            let counts_on = i64::from(record.wire.reconsume_times) + record.calls.len() as i64
                == i64::from(delivered.reconsume_times);
            let is_held = ledger.tenure_of(record).held_until == NEVER;
            (ledger.queue_of(record).id == delivered.queue_id, counts_on, is_open(id), is_held)
        };
        let is_ambiguous = message.shares_position
            || (message.shares_offset && delivered.commit_log_offset.is_none());
        let likeliest = if is_ambiguous {
            copies.clone().rev().max_by_key(likelihood)?
        } else {
            copies.clone().next()?
        };
        let queue = ledger.queue_of(&ledger.records[likeliest]);
        let mut copies = copies.filter(|&id| ledger.queue_of(&ledger.records[id]) == queue);
        let newest = copies.next()?;
        let same_life = |id: &Row| {
            std::ptr::eq(
                ledger.life_of(&ledger.records[*id]),
                ledger.life_of(&ledger.records[newest]),
            )
        };
        Some(if is_open(&newest) {
            newest
        } else {
            copies.next().filter(same_life).filter(is_open).unwrap_or(newest)
        })
    }

    /// Notes a record's part in a call.
    pub fn join(&mut self, id: Row, (call, position): Part, shown: &Delivered) {
        let ledger = &mut *self.ledger;
        let record = &mut ledger.records[id];
        let produced = record.wire.message.and_then(|it| ledger.messages.get(it)?.produced);
        let is_intact = produced
            .is_some_and(|it| it.queue.topic == shown.topic && *it.content == shown.content);
        record.shown_as_stored = is_intact && shown.reconsume_times == record.wire.reconsume_times;
        record.calls.push((call, position));
        record.was_called = true;
        let tenure = record.tenure;
        ledger.tenures[tenure].summary.intact_deliveries += usize::from(is_intact);
        ledger.altered.extend((!is_intact).then_some((id, (call, position))));
        if ledger.tenures[tenure].calls.last() != Some(&call) {
            ledger.note_succession(tenure, call);
            ledger.tenures[tenure].calls.push(call);
        }
    }

    /// Of the copies of the record that a send-back names, the newest that reached a listener.
    pub fn sent_back(&mut self, life: usize, server: &'h str, position: i64) -> Option<Row> {
        let ledger = &*self.ledger;
        let life = &ledger.lives[life];
        let broker = server.strip_suffix("-slave").unwrap_or(server);
        let latest = self.positions.latest(ledger, position, (life.process, broker))?;
        let latest = &ledger.records[latest].wire;
        let copies = ledger.copies_at(ledger.messages.get(latest.message?)?, latest.offset);
        let mut copies = copies.iter().rev().copied().filter(|&id| {
            let record = &ledger.records[id];
            record.wire.commit_log_offset == position
                && ledger.queue_of(record).broker == broker
                && ledger.life_of(record).name() == life.name()
        });
        let newest = copies.next()?;
        let called = |id: &Row| ledger.records[*id].was_called;
        Some(if called(&newest) { newest } else { copies.find(called).unwrap_or(newest) })
    }
}
