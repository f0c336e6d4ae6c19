//! Which record lies at each commit-log offset that a send-back names.

use smallvec::SmallVec;

use super::Row;
use super::search::count_below;

/// A process, and the broker that it read from.
type Source<'h> = (usize, &'h str);

pub struct Positions<'h> {
    /// Sorted.
    named: Vec<u64>,
    /// For each of those, the latest record from each source.
    records: Vec<SmallVec<[(Source<'h>, Row); 1]>>,
}

impl<'h> Positions<'h> {
    pub fn new(named: impl IntoIterator<Item = i64>) -> Self {
        let mut named: Vec<_> = named.into_iter().map(i64::cast_unsigned).collect();
        named.sort_unstable();
        named.dedup();
        Self { records: vec![SmallVec::new(); named.len()], named }
    }

    fn slot(&self, position: i64) -> Option<usize> {
        let slot = count_below(&self.named, |&it| it, position.cast_unsigned());
        (self.named.get(slot) == Some(&position.cast_unsigned())).then_some(slot)
    }

    pub fn note(&mut self, position: i64, source: Source<'h>, record: Row) {
        if let Some(slot) = self.slot(position) {
            self.records[slot].retain(|it| it.0 != source);
            self.records[slot].push((source, record));
        }
    }

    pub fn latest(&self, position: i64, source: Source) -> Option<Row> {
        self.records[self.slot(position)?].iter().find(|it| it.0 == source).map(|it| it.1)
    }
}
