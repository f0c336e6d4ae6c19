//! Leases in order: a queue is blocked while any message of its last batch is under lease.

use std::collections::BTreeMap;
use std::time::Duration;

use super::leases::LeaseKey;
use super::offsets::OffsetKey;
use super::state::Broker;
use crate::names::Name;
use crate::wire::Record;

pub type Blocks = BTreeMap<OffsetKey, Block>;

/// A queue's last batch.
pub struct Block {
    pop_ms: i64,
    /// The receive that repeats this id gets the batch again at once.
    attempt_id: Option<Name>,
    /// By offset.
    entries: BTreeMap<i64, Entry>,
    /// The offset after the batch.
    end: i64,
}

struct Entry {
    /// Absent once it is acked.
    hidden_until: Option<Duration>,
    /// How many earlier attempts it has had.
    repeats: i32,
}

impl Block {
    fn is_repeated_by(&self, attempt_id: &Option<Name>) -> bool {
        attempt_id.is_some() && self.attempt_id == *attempt_id
    }

    pub fn lifts_at(&self) -> Option<Duration> {
        self.entries.values().filter_map(|it| it.hidden_until).max()
    }

    pub fn holds_back(&self, attempt_id: &Option<Name>, now: Duration) -> bool {
        self.lifts_at().is_some_and(|until| until > now) && !self.is_repeated_by(attempt_id)
    }
}

impl Broker {
    /// Makes `batch` a queue's last, and counts its records' attempts. The offset stays at its first.
    pub fn block(
        &mut self,
        key: OffsetKey,
        attempt_id: Option<Name>,
        (batch, end): (&mut [Record], i64),
        (pop_ms, invisible): (i64, Duration),
    ) {
        let (earlier, hidden_until) =
            (self.disk.leases.blocks.remove(&key), Some(self.now() + invisible));
        let mut entries = BTreeMap::new();
        for record in batch.iter_mut() {
            let repeats = earlier.as_ref().and_then(|it| {
                let repeats = it.entries.get(&record.queue_offset)?.repeats;
                Some(repeats.saturating_add((!it.is_repeated_by(&attempt_id)).into()))
            });
            let repeats = repeats.unwrap_or(0);
            record.reconsume_times = record.reconsume_times.saturating_add(repeats);
            entries.insert(record.queue_offset, Entry { hidden_until, repeats });
        }
        self.commit(key.clone(), batch.first().map_or(end, |it| it.queue_offset));
        if !batch.is_empty() {
            self.disk.leases.blocks.insert(key, Block { pop_ms, attempt_id, entries, end });
        }
    }

    /// Changes or, without a time, acks a lease of the last batch. The offset moves over what is acked.
    pub fn settle_in_order(&mut self, lease: &LeaseKey, invisible: Option<Duration>) {
        let (key, now) = ((lease.group.clone(), lease.queue.clone()), self.now());
        let block = self.disk.leases.blocks.get_mut(&key).filter(|it| it.pop_ms == lease.pop_ms);
        let Some(block) = block else { return };
        if let Some(entry) = block.entries.get_mut(&lease.offset) {
            entry.hidden_until = entry.hidden_until.and(invisible.map(|it| now + it));
        }
        let unacked = block.entries.iter().find(|(_, it)| it.hidden_until.is_some());
        let (offset, is_done) =
            (unacked.map_or(block.end, |(&offset, _)| offset), unacked.is_none());
        if is_done {
            self.disk.leases.blocks.remove(&key);
        }
        self.commit(key, offset);
        self.disk.leases.news.notify_waiters();
    }
}
