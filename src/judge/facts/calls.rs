//! Pass: each listener call, with how it ended.
//!
//! ```text
//! a's listener is called with messages 4, 5      began
//! a's listener acknowledges the first 1 of them  ended: the attempt on 4 succeeded, that on 5 failed
//! ```

use std::collections::BTreeMap;

use super::{EventId, IncarnationId, Members, Moment, Placed, Table, Timeline, id};
use crate::history::{Delivered, Kind, Outcome, Returned};
use crate::names::MessageId;

id! {
    /// Calls are numbered in the order in which they began.
    CallId
}

pub struct Call<'h> {
    pub id: CallId,
    pub began: EventId,
    pub member: IncarnationId,
    pub delivered: &'h [Delivered],
    pub ended: Option<EventId>,
    pub outcome: Option<&'h Outcome>,
    pub interrupted: Option<EventId>,
    is_orderly: bool,
}

/// One message's part in one call.
#[derive(Clone, Copy)]
pub struct Attempt<'f> {
    pub call: &'f Call<'f>,
    /// In the call's batch.
    pub position: usize,
}

#[derive(Default)]
pub struct Calls<'h> {
    all: Table<CallId, Call<'h>>,
    /// When a listener was first told to change each message.
    mutations: BTreeMap<MessageId, EventId>,
}

impl<'h> Calls<'h> {
    pub(super) fn of(time: Timeline<'h>, members: &Members) -> Self {
        let (mut calls, mut running) = (Self::default(), BTreeMap::new());
        for (event, kind) in time.events() {
            match kind {
                Kind::Call { consumer, call: number, messages } => {
                    let Some(member) = members.named(consumer, event) else { continue };
                    running.insert(number, calls.all.next_id());
                    calls.all.push(Call {
                        id: calls.all.next_id(),
                        began: event,
                        member: member.id,
                        delivered: messages,
                        ended: None,
                        outcome: None,
                        interrupted: None,
                        is_orderly: member.orderly,
                    });
                }
                Kind::Interrupted { call: number } => {
                    if let Some(&id) = running.get(number) {
                        calls.all[id].interrupted = Some(event);
                    }
                }
                Kind::Outcome { call: number, outcome } => {
                    if let Some(id) = running.remove(number) {
                        calls.end(id, event, outcome);
                    }
                }
                _ => {}
            }
        }
        debug_assert!(calls.iter().all(|call| call.began.precedes(call.ended)));
        calls
    }

    fn end(&mut self, id: CallId, event: EventId, outcome: &'h Outcome) {
        let call = &mut self.all[id];
        (call.ended, call.outcome) = (Some(event), Some(outcome));
        for message in call.messages().filter(|_| outcome.mutate.is_some()) {
            self.mutations.entry(message).or_insert(event);
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Call<'h>> {
        self.all.iter()
    }

    /// Whether a listener had been told to change a message before an event.
    pub fn mutated(&self, message: MessageId, before: EventId) -> bool {
        self.mutations.get(&message).copied().precedes(before)
    }
}

impl<'h> Call<'h> {
    pub fn attempts(&self) -> impl Iterator<Item = Attempt<'_>> {
        (0..self.delivered.len()).map(|position| Attempt { call: self, position })
    }

    pub fn messages(&self) -> impl Iterator<Item = MessageId> + use<'h> {
        self.delivered.iter().filter_map(|it| it.message)
    }

    /// Whether the queue offsets of its batch rise.
    pub fn ascends(&self) -> bool {
        self.delivered.is_sorted_by(|a, b| a.queue_offset < b.queue_offset)
    }

    pub fn runs_at(&self, event: EventId) -> bool {
        self.began < event && event.precedes(self.ended)
    }
}

impl<'f> Attempt<'f> {
    pub fn began(self) -> EventId {
        self.call.began
    }

    pub fn ended(self) -> Option<EventId> {
        self.call.ended
    }

    pub fn delivered(self) -> &'f Delivered {
        &self.call.delivered[self.position]
    }

    pub fn succeeded(self) -> bool {
        self.call.outcome.is_some_and(|outcome| match self.call.is_orderly {
            // An orderly listener has no ack index.
            true => outcome.result == Returned::Success,
            false => outcome.succeeds(self.position),
        })
    }

    /// When it ended, if it failed.
    pub fn failure(self) -> Option<EventId> {
        self.ended().filter(|_| !self.succeeded())
    }

    pub fn failed(self) -> bool {
        self.failure().is_some()
    }
}

impl Placed for Call<'_> {
    fn event(&self) -> EventId {
        self.began
    }
}

impl Placed for Attempt<'_> {
    fn event(&self) -> EventId {
        self.began()
    }
}
