//! Pass: what the producer stored, and what the operator found in dead-letter queues.
//!
//! ```text
//! message 3 is stored at offset 0 of orders[1]   produced, with an offset
//! message 4 may not have been stored             produced, without one
//! message 3 is in the dead-letter queue of g     a dead letter of group g
//! ```

use std::collections::BTreeMap;

use super::{EventId, Timeline};
use crate::history::{Content, Kind};
use crate::names::{MessageId, Name, Queue};

pub struct Produced<'h> {
    pub id: MessageId,
    pub event: EventId,
    pub queue: &'h Queue,
    /// Absent if the broker did not confirm the message.
    pub offset: Option<i64>,
    pub content: &'h Content,
}

pub struct DeadLetter<'h> {
    pub found: EventId,
    pub group: &'h Name,
    pub reconsume_times: i32,
}

#[derive(Default)]
pub struct Messages<'h> {
    produced: BTreeMap<MessageId, Produced<'h>>,
    dead_letters: BTreeMap<MessageId, Vec<DeadLetter<'h>>>,
}

impl<'h> Messages<'h> {
    pub(super) fn of(time: Timeline<'h>) -> Self {
        let mut messages = Self::default();
        for (event, kind) in time.events() {
            let (id, queue, offset, content) = match *kind {
                Kind::Produced { message, ref queue, offset, ref content } => {
                    (message, queue, Some(offset), content)
                }
                Kind::ProduceFailed { message, ref queue, ref content, .. } => {
                    (message, queue, None, content)
                }
                Kind::DeadLetter { message: Some(id), ref group, reconsume_times, .. } => {
                    let letter = DeadLetter { found: event, group, reconsume_times };
                    messages.dead_letters.entry(id).or_default().push(letter);
                    continue;
                }
                _ => continue,
            };
            messages.produced.insert(id, Produced { id, event, queue, offset, content });
        }
        messages
    }

    /// By id.
    pub fn iter(&self) -> impl Iterator<Item = &Produced<'h>> {
        self.produced.values()
    }

    pub fn get(&self, id: impl Into<Option<MessageId>>) -> Option<&Produced<'h>> {
        self.produced.get(&id.into()?)
    }

    /// Each message that is in any dead-letter queue, with its copies there.
    pub fn dead_letters(&self) -> impl Iterator<Item = (MessageId, &[DeadLetter<'h>])> {
        self.dead_letters.iter().map(|(&id, copies)| (id, &copies[..]))
    }

    pub fn is_dead_letter(&self, id: MessageId, group: &str) -> bool {
        self.dead_letters.get(&id).is_some_and(|copies| copies.iter().any(|it| it.group == group))
    }
}
