//! Which record lies at the commit-log offset that a send-back names.

use std::collections::BTreeMap;

use super::{Ledger, Record, Row};

/// A process, and the broker that it read from.
type Source<'h> = (usize, &'h str);

/// Most send-backs name one of this many newest records. Older ones are indexed only when one does not.
const RECENT: usize = 64;

#[derive(Default)]
pub struct Positions<'h> {
    latest: BTreeMap<(i64, Source<'h>), Row>,
    indexed: Row,
}

impl<'h> Positions<'h> {
    /// The latest record that came from there.
    pub fn latest(&mut self, ledger: &Ledger<'h>, position: i64, from: Source<'h>) -> Option<Row> {
        let source =
            |it: &Record| (ledger.life_of(it).process, ledger.queue_of(it).broker.as_str());
        let unindexed = self.indexed..ledger.records.numbers().end;
        let recent = unindexed.clone().rev().take(RECENT).find(|&row| {
            let record = &ledger.records[row];
            record.wire.commit_log_offset == position && source(record) == from
        });
        recent.or_else(|| {
            self.indexed = unindexed.end;
            for row in unindexed {
                let record = &ledger.records[row];
                self.latest.insert((record.wire.commit_log_offset, source(record)), row);
            }
            self.latest.get(&(position, from)).copied()
        })
    }
}
