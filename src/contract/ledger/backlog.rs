//! A bound on what a tenure ever had in cache, so that most tenures need no look at each pull.

use super::{Cache, Ix, Record};

/// A cache holds at most the records that have arrived since it was last empty.
#[derive(Default)]
pub struct Backlog {
    /// No measure of the cache was ever higher.
    pub most: Cache,
    since_empty: Cache,
    first_offset: i64,
    empties: Ix,
}

impl Backlog {
    /// Adds the tenure's next kept record.
    pub(super) fn add(&mut self, record: &Record) {
        if self.empties < record.received {
            (self.since_empty, self.first_offset) = (Cache::default(), record.wire.offset);
        }
        self.empties = self.empties.max(record.settled);
        let (most, now) = (&mut self.most, &mut self.since_empty);
        now.count += 1;
        now.bytes += u64::from(record.body_length);
        now.span = record.wire.offset.abs_diff(self.first_offset);
        most.count = most.count.max(now.count);
        most.bytes = most.bytes.max(now.bytes);
        most.span = most.span.max(now.span);
    }
}
