//! The commit log, and each queue's index into it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use bytes::Bytes;

use crate::names::{DEAD_LETTER_PREFIX, Name};
use crate::wire::{self, Record, java_hash};

/// A topic and a queue id.
pub type QueueKey = (Name, u32);

/// Where the commit log begins, as on a broker that has run for a year. Its low 32 bits are negative.
const FIRST_COMMIT_LOG_OFFSET: i64 = (5 << 40) + (3 << 30);

pub struct Entry {
    pub queue: QueueKey,
    pub queue_offset: i64,
    pub commit_log_offset: i64,
    pub tag_hash: i32,
    pub stored_ms: i64,
    /// The record as a pull returns it.
    pub bytes: Bytes,
}

#[derive(Default)]
pub struct Log {
    entries: Vec<Rc<Entry>>,
    queues: BTreeMap<QueueKey, Index>,
    /// The offset of each queue's first record. Retention is taken to have deleted those before it.
    first_offset: i64,
    /// Where the furthest record ended that was ever in the commit log, a lost one too.
    furthest: i64,
}

#[derive(Default)]
struct Index {
    /// From the queue's first record on, trimmed ones too.
    entries: Vec<Rc<Entry>>,
    trimmed: usize,
}

impl Log {
    pub fn starting_at(first_offset: i64) -> Self {
        Self { first_offset, furthest: FIRST_COMMIT_LOG_OFFSET, ..Self::default() }
    }

    fn first_offset(&self, (topic, _): &QueueKey) -> i64 {
        if topic.starts_with(DEAD_LETTER_PREFIX) { 0 } else { self.first_offset }
    }

    /// Stores a record at the end of its queue, whatever offsets it had.
    pub fn append(&mut self, mut record: Record) -> Rc<Entry> {
        let queue = (record.topic.clone(), record.queue_id);
        record.commit_log_offset = self.furthest;
        record.queue_offset = self.range(&queue).end;
        let mut bytes = Vec::new();
        record.encode_into(&mut bytes);
        let entry = Rc::new(Entry {
            queue,
            queue_offset: record.queue_offset,
            commit_log_offset: record.commit_log_offset,
            tag_hash: record.properties.tag().map_or(0, java_hash),
            stored_ms: record.stored_ms,
            bytes: bytes.into(),
        });
        self.push(entry.clone());
        entry
    }

    pub fn push(&mut self, entry: Rc<Entry>) {
        self.furthest = self.furthest.max(entry.commit_log_offset + entry.bytes.len() as i64);
        self.queues.entry(entry.queue.clone()).or_default().entries.push(entry.clone());
        self.entries.push(entry);
    }

    /// Loses the last record.
    pub fn pop(&mut self) {
        let Some(last) = self.entries.pop() else { return };
        if let Some(index) = self.queues.get_mut(&last.queue) {
            index.entries.pop_if(|entry| Rc::ptr_eq(entry, &last));
            index.trimmed = index.trimmed.min(index.entries.len());
        }
    }

    /// Gives no new record the commit-log offset of one that `other` has had.
    pub fn skip_past(&mut self, other: &Log) {
        self.furthest = self.furthest.max(other.furthest);
    }

    /// From a queue's minimum offset to that of its next record.
    pub fn range(&self, queue: &QueueKey) -> Range<i64> {
        let kept = self.queues.get(queue).map_or(0..0, |index| index.trimmed..index.entries.len());
        let first = self.first_offset(queue);
        first + kept.start as i64..first + kept.end as i64
    }

    /// A queue's entries from `offset` on, or none if that is out of its range.
    pub fn entries_from(&self, queue: &QueueKey, offset: i64) -> &[Rc<Entry>] {
        let entries = self.queues.get(queue).and_then(|index| {
            let position = usize::try_from(offset.checked_sub(self.first_offset(queue))?).ok();
            index.entries.get(position.filter(|&it| it >= index.trimmed)?..)
        });
        entries.unwrap_or_default()
    }

    pub fn queues(&self) -> impl Iterator<Item = &QueueKey> {
        self.queues.keys()
    }

    pub fn of_topic(&self, topic: &Name) -> impl Iterator<Item = &Rc<Entry>> {
        let queues = self.queues.range(queues_of(topic));
        queues.flat_map(|(_, index)| &index.entries[index.trimmed..])
    }

    pub fn find(&self, commit_log_offset: i64) -> Option<&Entry> {
        let position = |entry: &Rc<Entry>| entry.commit_log_offset;
        let entry =
            &self.entries[self.entries.binary_search_by_key(&commit_log_offset, position).ok()?];
        (entry.queue_offset >= self.range(&entry.queue).start).then_some(entry)
    }

    pub fn trim(&mut self, queue: &QueueKey, offset: i64) {
        let count = usize::try_from(offset.saturating_sub(self.first_offset(queue))).unwrap_or(0);
        if let Some(index) = self.queues.get_mut(queue) {
            index.trimmed = count.clamp(index.trimmed, index.entries.len());
        }
    }

    pub fn remove_topic(&mut self, topic: &Name) {
        while let Some(queue) = self.queues.range(queues_of(topic)).next().map(|it| it.0.clone()) {
            self.queues.remove(&queue);
        }
    }
}

fn queues_of(topic: &Name) -> RangeInclusive<QueueKey> {
    (topic.clone(), 0)..=(topic.clone(), u32::MAX)
}

impl Entry {
    pub fn record(&self) -> Option<Record> {
        wire::records(&self.bytes).next()?.ok()
    }
}
