//! Joins listener calls and hand-backs to their records, and late requests to their senders.

use super::build::Builder;
use super::record::Part;
use super::{NEVER, Row};
use crate::history::{Delivered, Request};
use crate::names::{MessageId, Name};

/// How long a send-back and its fallback can go on after their consumer was told to stop.
const HAND_BACK_LIMIT: super::Ms = 10 * super::SECOND;

/// If one of a message's last so many records fits a full copy, the earlier ones are not weighed.
const RECENT_COPIES: usize = 32;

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
    pub fn join(&mut self, record: Row, (call, position): Part, shown: &Delivered) {
        let ledger = &mut *self.ledger;
        let record = &mut ledger.records[record];
        let produced = record.wire.message.and_then(|it| ledger.messages.get(it)?.produced);
        record.shown_as_stored = shown.reconsume_times == record.wire.reconsume_times
            && produced
                .is_some_and(|it| it.queue.topic == shown.topic && *it.content == shown.content);
        record.calls.push((call, position));
        record.was_called = true;
        let calls = &mut ledger.tenures[record.tenure].calls;
        if calls.last() != Some(&call) {
            calls.push(call);
        }
    }

    /// Of the copies of the record that a send-back names, the newest that reached a listener.
    pub fn sent_back(&self, life: usize, server: &'h str, position: i64) -> Option<Row> {
        let ledger = &*self.ledger;
        let life = &ledger.lives[life];
        let broker = server.strip_suffix("-slave").unwrap_or(server);
        let latest = &ledger.records[self.positions.latest(position, (life.process, broker))?].wire;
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

    /// A full copy names only the message, so take its record that most needs handing back. Also says
    /// whether another one fits as well.
    pub fn copied(&self, life: usize, message: MessageId, retries: i32) -> Option<(Row, bool)> {
        let ledger = &*self.ledger;
        let need = |id: Row| {
            let record = &ledger.records[id];
            let attempt = ledger.attempts(record).next_back();
            let last =
                ledger.all_hand_backs(record).last().map(|it| &ledger.exchanges[it.exchange]);
            let failure = attempt.filter(|it| it.failed).map(|it| it.call.ended);
            let trigger = failure.max(last.map(|it| it.ix));
            let lingers = ledger.between(ledger.life_of(record).ending, self.ix) <= HAND_BACK_LIMIT;
            let fresh =
                lingers && trigger.is_some_and(|ix| ledger.between(ix, self.ix) < super::IDLE);
            let done = last.is_some_and(|it| {
                Some(it.ix) == trigger && it.accepted() != NEVER && ledger.surely_heard(it)
            });
            let copied =
                last.is_some_and(|it| Some(it.ix) == trigger && it.send_back_level().is_none());
            let counts_on = |by| {
                attempt.is_some_and(|it| it.delivered.reconsume_times.saturating_add(by) == retries)
            };
            // A record that waits for a retry in place has been counted once more, and a sweep may take it.
            let is_waiting = failure.is_some() && trigger > failure && !done;
            let follows = (counts_on(1), is_waiting && counts_on(2));
            let accepted = copied && last.is_some_and(|it| it.accepted() != NEVER);
            // A concurrent client tries a send-back first, though a cut may have swallowed that.
            let falls_back = trigger > failure && ledger.lives[life].sends_back();
            (
                fresh && !done,
                follows,
                lingers,
                !accepted,
                !copied,
                falls_back,
                trigger,
                attempt.is_some(),
            )
        };
        let is_own =
            |id: &&Row| ledger.life_of(&ledger.records[**id]).name() == ledger.lives[life].name();
        let ranked = |ids: &[Row]| {
            let mut ranked: Vec<_> = ids.iter().filter(is_own).map(|&id| (need(id), id)).collect();
            ranked.sort_unstable_by(|a, b| b.cmp(a));
            ranked
                .into_iter()
                .map(|((is_owed, follows, ..), id)| ((is_owed, follows), id))
                .peekable()
        };
        let all = &ledger.messages.get(message)?.records;
        let mut candidates = ranked(&all[all.len().saturating_sub(RECENT_COPIES)..]);
        if all.len() > RECENT_COPIES && !matches!(candidates.peek(), Some(((true, (true, _)), _))) {
            candidates = ranked(all);
        }
        let (fit, id) = candidates.next()?;
        Some((id, candidates.next().is_some_and(|(other, _)| other == fit)))
    }
}
