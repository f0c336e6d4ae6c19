//! Pass: what the cluster lost with the tail of a commit log.
//!
//! ```text
//! messages 0 to 49 are stored at offsets 0 to 49
//! orders[0] loses offsets 40 to 49                 messages 40 to 49 are lost
//! message 50 is stored at offset 40                a reused offset
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use super::{ControlEvents, EventId};
use crate::history::Kind;
use crate::names::{MessageId, Queue};

#[derive(Default)]
pub struct LostTails<'h> {
    by_queue: BTreeMap<&'h Queue, Vec<(EventId, &'h Range<i64>)>>,
    by_message: BTreeMap<MessageId, Vec<(EventId, &'h Queue)>>,
}

impl<'h> LostTails<'h> {
    pub(super) fn of(control: &ControlEvents<'h>) -> Self {
        let mut tails = Self::default();
        for (event, kind) in control.iter() {
            let Kind::TailLost { queue, offsets, messages } = kind else { continue };
            if !offsets.is_empty() {
                tails.by_queue.entry(queue).or_default().push((event, offsets));
            }
            messages
                .iter()
                .for_each(|&id| tails.by_message.entry(id).or_default().push((event, queue)));
        }
        tails
    }

    /// The queues that have lost offsets.
    pub fn queues(&self) -> impl Iterator<Item = &'h Queue> {
        self.by_queue.keys().copied()
    }

    /// Each time that a queue's end went back, with the offsets that it gave up.
    pub fn of_queue(&self, queue: &Queue) -> &[(EventId, &'h Range<i64>)] {
        self.by_queue.get(queue).map_or(&[], Vec::as_slice)
    }

    /// Each time that a message, a retry of it or its dead letter was lost, and from where.
    pub fn of_message(&self, message: MessageId) -> &[(EventId, &'h Queue)] {
        self.by_message.get(&message).map_or(&[], Vec::as_slice)
    }
}
