//! Listener calls, their outcomes, and handing records back.

use std::collections::BTreeMap;

use super::{BROKER, GROUP, Place, RETRY, Script};
use crate::history::{CallId, Copy, Delivered, Kind, Outcome, Record, Request, Returned, code};
use crate::names::MessageId;
use crate::scenario::Setting;

/// A record as one assignment got it.
#[derive(Clone)]
pub(super) struct Received {
    pub place: Place,
    pub assignment: u64,
    pub record: Record,
}

impl Received {
    pub fn id(&self) -> MessageId {
        self.record.message.unwrap()
    }
}

#[derive(Default)]
pub(super) struct Listener {
    /// Each message's record that was last pulled, and the one that was last in a call.
    pub received: BTreeMap<MessageId, Received>,
    called: BTreeMap<MessageId, Received>,
    running: BTreeMap<CallId, Vec<Received>>,
    /// By assignment and offset. A retry in place shows them on top of the stored count.
    failures: BTreeMap<(u64, i64), i32>,
}

impl Listener {
    pub fn is_busy_on(&self, place: Place) -> bool {
        self.running.values().flatten().any(|it| it.place == place)
    }
}

impl Script {
    /// Begins a call with the newest record of each message.
    pub fn call(&mut self, ids: impl IntoIterator<Item = MessageId>) -> CallId {
        let batch =
            ids.into_iter().map(|id| self.client().listener.received[&id].clone()).collect();
        self.call_with(batch)
    }

    /// Begins a call with the same records as each message's last call: a retry in place.
    pub fn call_again(&mut self, ids: impl IntoIterator<Item = MessageId>) -> CallId {
        let batch = ids.into_iter().map(|id| self.client().listener.called[&id].clone()).collect();
        self.call_with(batch)
    }

    fn call_with(&mut self, batch: Vec<Received>) -> CallId {
        let (call, consumer) = (self.next_serial(), self.client().member.name.clone());
        let messages = batch.iter().map(|it| self.delivered(it)).collect();
        let listener = &mut self.client().listener;
        listener.called.extend(batch.iter().map(|it| (it.id(), it.clone())));
        listener.running.insert(call, batch);
        self.record(Kind::Call { consumer, call, messages });
        call
    }

    fn delivered(&mut self, received: &Received) -> Delivered {
        let Received { place, assignment, record } = received;
        let (topic, content) = self.cluster.messages[received.id() as usize].clone();
        let failures = self.client().listener.failures.get(&(*assignment, record.offset));
        Delivered {
            message: record.message,
            topic: topic.into(),
            queue_id: place.1,
            queue_offset: record.offset,
            commit_log_offset: Some(record.commit_log_offset),
            reconsume_times: record.reconsume_times + failures.unwrap_or(&0),
            content,
        }
    }

    /// The first message of the latest call, for a test to change.
    pub fn last_delivery(&mut self) -> &mut Delivered {
        let latest = self.history.events.iter_mut().rev().find_map(|it| match &mut it.kind {
            Kind::Call { messages, .. } => messages.first_mut(),
            _ => None,
        });
        latest.unwrap()
    }

    /// Ends a call. What succeeded leaves the cache; handing back the rest is the test's business.
    pub fn end(&mut self, call: CallId, outcome: Outcome) -> &mut Self {
        let batch = self.client().listener.running.remove(&call).unwrap();
        for (position, it) in batch.iter().enumerate() {
            if outcome.succeeds(position) {
                self.complete_record(it);
            } else {
                *self
                    .client()
                    .listener
                    .failures
                    .entry((it.assignment, it.record.offset))
                    .or_default() += 1;
            }
        }
        self.record(Kind::Outcome { call, outcome })
    }

    pub fn succeed(&mut self, call: CallId) -> &mut Self {
        self.end(call, Outcome::default())
    }

    pub fn fail(&mut self, call: CallId) -> &mut Self {
        self.end(call, Outcome { result: Returned::Fail, ..Outcome::default() })
    }

    /// One call for each message, which succeeds at once.
    pub fn consume(&mut self, ids: impl IntoIterator<Item = MessageId>) -> &mut Self {
        for id in ids {
            let call = self.call([id]);
            self.succeed(call);
        }
        self
    }

    /// One call with these messages, which fails at once.
    pub fn reject(&mut self, ids: impl IntoIterator<Item = MessageId>) -> &mut Self {
        let call = self.call(ids);
        self.fail(call)
    }

    /// Succeeds in the calls that run, and then on everything in the caches.
    pub fn consume_all(&mut self) -> &mut Self {
        for call in self.client().listener.running.clone().into_keys() {
            self.succeed(call);
        }
        while let Some((call, _)) = self.call_next() {
            self.succeed(call);
        }
        self
    }

    /// Begins a call with the lowest record that a sound client could deliver now, if there is one.
    pub fn call_next(&mut self) -> Option<(CallId, MessageId)> {
        let (client, now) = (&self.clients[self.current], self.now);
        let is_due = |it: &&Received| {
            let mut running = client.listener.running.values().flatten();
            if client.member.settings.orderly() {
                !client.listener.is_busy_on(it.place) && client.may_consume(it.place, now)
            } else {
                !running.any(|held| held.assignment == it.assignment && held.record == it.record)
            }
        };
        let holds = client.holds.values().filter(|hold| !hold.moved);
        let next = holds.flat_map(|hold| hold.cache.values()).find(is_due)?.clone();
        let id = next.id();
        Some((self.call_with(vec![next]), id))
    }

    /// The message's record that was last in a call, or else last pulled.
    fn record_of(&mut self, id: MessageId) -> Received {
        let listener = &self.client().listener;
        listener.called.get(&id).unwrap_or(&listener.received[&id]).clone()
    }

    /// Takes a record from the cache and moves the offset, whatever became of it.
    pub fn let_go(&mut self, id: MessageId) -> &mut Self {
        let received = self.record_of(id);
        self.complete_record(&received);
        self
    }

    fn complete_record(&mut self, received: &Received) {
        if let Some(hold) = self.uncache(received) {
            let lowest = hold.cache.keys().next().copied();
            hold.offset = hold.offset.max(lowest.unwrap_or(hold.highest + 1));
        }
    }

    fn uncache(&mut self, received: &Received) -> Option<&mut super::pulls::Hold> {
        let hold = self.client().holds.get_mut(&received.place);
        let hold = hold.filter(|hold| hold.assignment == received.assignment)?;
        hold.cache.remove(&received.record.offset);
        Some(hold)
    }

    fn max_retries(&mut self) -> i32 {
        self.client().number(Setting::MaxRetries).map_or(16, |it| it as i32)
    }

    /// Sends a failed message back, and lets go of it if the broker accepts.
    pub fn send_back(&mut self, id: MessageId) -> &mut Self {
        self.send_back_at(id, 0)
    }

    pub fn send_back_at(&mut self, id: MessageId, delay_level: i32) -> &mut Self {
        if self.request_send_back(id, delay_level) { self.let_go(id) } else { self }
    }

    /// Sends expired messages back. That moves no offset.
    pub fn sweep(&mut self, ids: impl IntoIterator<Item = MessageId>) -> &mut Self {
        for id in ids {
            if self.request_send_back(id, 3) {
                let received = self.record_of(id);
                self.uncache(&received);
            }
        }
        self
    }

    /// Returns whether the client hears that the broker accepted it.
    pub fn request_send_back(&mut self, id: MessageId, delay_level: i32) -> bool {
        let (record, limit) = (self.record_of(id).record, self.max_retries());
        let Record { commit_log_offset, reconsume_times: times, .. } = record;
        let request = Request::SendBack {
            group: GROUP.into(),
            commit_log_offset,
            delay_level,
            max_retries: Some(limit),
        };
        let sent = self.send(BROKER, request);
        if sent.arrives() {
            let level = if delay_level == 0 { 3 + times } else { delay_level };
            let copy = Record { reconsume_times: times + 1, ..record };
            self.store_copy(copy, (times < limit && level > 0).then_some(level));
        }
        self.answer(sent, code::SUCCESS, None)
    }

    /// Falls back on a send to the retry topic, and lets go of the record if the broker accepts.
    /// As a 4.x broker does, it dead-letters a copy whose count has reached the limit.
    pub fn send_copy(&mut self, id: MessageId) -> &mut Self {
        let (received, limit) = (self.record_of(id), self.max_retries());
        let Delivered { topic, content, reconsume_times, .. } = self.delivered(&received);
        let (reconsume_times, level) = (reconsume_times.max(1), 2 + reconsume_times.max(1));
        let copy = Copy {
            lacks_origin_id: false,
            topic: RETRY.0.into(),
            message: Some(id),
            reconsume_times,
            max_retries: Some(limit),
            delay_level: Some(level),
            origin_topic: Some(topic),
            content,
        };
        let sent = self.send(BROKER, Request::Send(Box::new(copy)));
        if sent.arrives() {
            let copy = Record { reconsume_times, started: true, ..received.record };
            self.store_copy(copy, (reconsume_times < limit).then_some(level));
        }
        if self.answer(sent, code::SUCCESS, None) { self.let_go(id) } else { self }
    }

    /// From here on the message's name means its newest record, although no call has held that.
    pub fn forget_calls_of(&mut self, id: MessageId) -> &mut Self {
        self.client().listener.called.remove(&id);
        self
    }
}
