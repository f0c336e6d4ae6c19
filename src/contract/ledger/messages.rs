//! Each message of a history, by its number.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{Ix, Row};
use crate::history::Content;
use crate::names::{MessageId, Queue};

#[derive(Default)]
pub struct Message<'h> {
    pub produced: Option<Produced<'h>>,
    /// By offset.
    pub records: SmallVec<[Row; 3]>,
    /// Whether two of those lie at the same offset of different queues.
    pub(super) shares_offset: bool,
    /// Whether two of those also lie at the same commit-log offset, as on two brokers.
    pub(super) shares_position: bool,
}

#[derive(Clone, Copy)]
pub struct Produced<'h> {
    pub ix: Ix,
    pub queue: &'h Queue,
    /// Absent if the broker did not confirm it.
    pub offset: Option<i64>,
    pub content: &'h Content,
    pub body_length: u32,
}

/// How often one reader's listeners got a message, and whether one of them succeeded.
#[derive(Clone, Copy, Default)]
pub struct Receipt {
    pub deliveries: u32,
    pub succeeded: bool,
}

#[derive(Default)]
pub struct ByMessage<T> {
    /// Messages are numbered from 0.
    expected: Vec<T>,
    /// A client or a damaged history may name any number.
    others: BTreeMap<MessageId, T>,
}

impl<T: Default> ByMessage<T> {
    pub(super) fn expecting(count: usize) -> Self {
        let expected = std::iter::repeat_with(T::default).take(count).collect();
        Self { expected, others: BTreeMap::new() }
    }

    pub fn get(&self, id: MessageId) -> Option<&T> {
        self.expected.get(id as usize).or_else(|| self.others.get(&id))
    }

    pub(super) fn entry(&mut self, id: MessageId) -> &mut T {
        self.expected.get_mut(id as usize).unwrap_or_else(|| self.others.entry(id).or_default())
    }

    pub fn count(&self) -> usize {
        self.expected.len() + self.others.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (MessageId, &T)> {
        (0..).zip(&self.expected).chain(self.others.iter().map(|(&id, value)| (id, value)))
    }
}
