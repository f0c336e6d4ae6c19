//! Pass: which record each send-back returns to the broker.
//!
//! A client returns a record by request 36, which names its commit-log offset. If that fails, it
//! falls back on sending the whole message to the retry topic; `fallback` attributes those sends.
//!
//! ```text
//! a's listener is called with message 3
//! a sends commit-log offset 900 back       a sweep, since the call still runs
//! a's listener fails on message 3
//! a sends commit-log offset 900 back       a send-back of that failure
//! ```

use std::collections::BTreeMap;

use super::fallback;
use super::reading::{Reading, Record, RecordId};
use crate::history::{Header, Request};
use crate::judge::facts::{
    Attempt, EventId, Exchange, Facts, InOrder, Moment, Ms, Placed, Table, Timeline,
};
use crate::names::{MessageId, broker_of};

/// A send-back or a fallback send.
#[derive(Clone, Copy)]
pub struct SendBack<'f> {
    pub exchange: &'f Exchange<'f>,
    pub sent: EventId,
    /// The record's latest attempt by then.
    pub after: Option<Attempt<'f>>,
    /// Whether it is a fallback send that fits another record of its message as well.
    pub is_ambiguous: bool,
}

pub struct SendBacks<'f> {
    by_record: Table<RecordId, Vec<SendBack<'f>>>,
    fallbacks_by_message: BTreeMap<MessageId, Vec<SendBack<'f>>>,
    strays: Vec<&'f Exchange<'f>>,
}

impl<'f> SendBacks<'f> {
    pub(super) fn of(facts: &'f Facts<'f>, reading: &Reading<'f>) -> Self {
        let by_record = reading.records.iter().map(|_| Vec::new()).collect();
        let mut all = Self { by_record, fallbacks_by_message: BTreeMap::new(), strays: Vec::new() };
        let (mut arrivals, mut received) = (reading.records.iter().peekable(), Received::default());
        for exchange in facts.exchanges.iter() {
            let (Request::SendBack { .. } | Request::Send(_), Some(member)) =
                (exchange.request, exchange.member.map(|id| &facts.members[id]))
            else {
                continue;
            };
            while let Some(record) = arrivals.next_if(|it| it.received < exchange.sent) {
                received.add(record);
            }
            let consumer = member.name().as_str();
            let attributed = match exchange.request {
                Request::Send(copy) => copy.message.and_then(|message| {
                    let records = received.by_message.get(&(message, consumer))?;
                    fallback::source(facts, reading, &all, exchange, copy, records)
                }),
                _ => received.named_by(exchange, consumer).map(|record| (record, false)),
            };
            match attributed {
                Some((record, is_ambiguous)) => all.add(record, exchange, is_ambiguous),
                None => all.strays.extend(
                    matches!(exchange.request, Request::SendBack { .. }).then_some(exchange),
                ),
            }
        }
        debug_assert!(
            reading.records.iter().all(|it| all.of_record(it).before(it.received).is_empty())
        );
        all
    }

    fn add(&mut self, record: &Record<'f>, exchange: &'f Exchange<'f>, is_ambiguous: bool) {
        let (sent, after) = (exchange.sent, record.attempts.before(exchange.sent).last().copied());
        let send_back = SendBack { exchange, sent, after, is_ambiguous };
        self.by_record[record.id].push(send_back);
        if let Some(message) = record.message.filter(|_| send_back.is_fallback()) {
            self.fallbacks_by_message.entry(message).or_default().push(send_back);
        }
    }

    pub fn of_record(&self, record: &Record) -> &[SendBack<'f>] {
        &self.by_record[record.id]
    }

    /// A record's send-backs that came while no listener had returned it.
    pub fn sweeps(
        &self,
        record: &Record,
    ) -> impl Iterator<Item = &SendBack<'f>> + Clone + use<'_, 'f> {
        self.of_record(record).iter().filter(|it| it.is_sweep())
    }

    /// The fallback sends of a record's message, whichever record they were attributed to.
    pub fn fallbacks(&self, record: &Record) -> &[SendBack<'f>] {
        record.message.and_then(|it| self.fallbacks_by_message.get(&it)).map_or(&[], Vec::as_slice)
    }

    /// The send-backs that name no record that their client had received.
    pub fn strays(&self) -> &[&'f Exchange<'f>] {
        &self.strays
    }
}

impl SendBack<'_> {
    pub fn is_fallback(&self) -> bool {
        matches!(self.exchange.request, Request::Send(_))
    }

    /// Absent from a fallback send.
    pub fn delay_level(&self) -> Option<i32> {
        let Request::SendBack { delay_level, .. } = self.exchange.request else { return None };
        Some(*delay_level)
    }

    /// When the retry that it asks for of `record` joins its queue.
    pub fn due(&self, record: &Record, header: &Header, time: Timeline) -> Ms {
        let level = match self.exchange.request {
            Request::SendBack { delay_level: 0, .. } => {
                record.stored.reconsume_times.saturating_add(3)
            }
            Request::SendBack { delay_level, .. } => *delay_level,
            Request::Send(copy) => copy.delay_level.unwrap_or(0),
            _ => 0,
        };
        let delay = header.scenario.broker.delay_levels.delay(level.max(1) as u32);
        time.at(self.sent) + delay.as_millis() as Ms
    }

    pub fn is_sweep(&self) -> bool {
        self.after.is_none_or(|attempt| self.sent.precedes(attempt.ended()))
    }

    pub fn replied(&self) -> Option<EventId> {
        self.exchange.replied()
    }

    pub fn accepted(&self) -> Option<EventId> {
        self.exchange.accepted()
    }
}

impl Placed for SendBack<'_> {
    fn event(&self) -> EventId {
        self.sent
    }
}

/// The records that have arrived so far.
#[derive(Default)]
struct Received<'r, 'f> {
    /// By commit-log offset, broker and consumer, and then in the order of their assignments.
    by_position: BTreeMap<(i64, &'f str, &'f str), Vec<&'r Record<'f>>>,
    /// By message and consumer.
    by_message: BTreeMap<(MessageId, &'f str), Vec<&'r Record<'f>>>,
}

impl<'r, 'f> Received<'r, 'f> {
    fn add(&mut self, record: &'r Record<'f>) {
        let (Some(message), consumer) = (record.message, record.member.name().as_str()) else {
            return;
        };
        let position = (record.stored.commit_log_offset, record.queue.broker.as_str(), consumer);
        let receipts = self.by_position.entry(position).or_default();
        receipts.insert(receipts.partition_point(|it| it.assignment < record.assignment), record);
        self.by_message.entry((message, consumer)).or_default().push(record);
    }

    /// Of the receipts of the record that a send-back names, the newest that has reached a listener.
    fn named_by(&self, exchange: &Exchange<'f>, consumer: &'f str) -> Option<&'r Record<'f>> {
        let Request::SendBack { commit_log_offset, .. } = *exchange.request else { return None };
        let broker = broker_of(exchange.server);
        let receipts = self.by_position.get(&(commit_log_offset, broker, consumer))?;
        let called = receipts.iter().rfind(|it| it.first_call().precedes(exchange.sent));
        called.or(receipts.last()).copied()
    }
}
