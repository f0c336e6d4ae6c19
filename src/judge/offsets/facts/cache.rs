//! What an assignment has in its cache at the least: the records that it kept and has not finished.
//!
//! With offsets 3, 4 and 9 unfinished, the count is 3 and the span is 6.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::{Assignment, OffsetFacts, Pull, Record};
use crate::judge::facts::{EventId, Moment};

#[derive(Clone, Copy, Default)]
pub struct Cache {
    pub count: u64,
    pub bytes: u64,
    pub span: u64,
}

pub struct PullWithCache<'a> {
    pub pull: &'a Pull<'a>,
    /// When the pull left.
    pub before: Cache,
    /// When its reply came.
    pub after: Cache,
}

impl Cache {
    /// For each pull of an assignment.
    pub fn at_pulls<'a>(
        facts: &'a OffsetFacts,
        assignment: &'a Assignment,
    ) -> impl Iterator<Item = PullWithCache<'a>> {
        let mut arrivals = facts.records.kept(assignment).peekable();
        let mut unfinished = Unfinished::default();
        assignment.pulls.iter().enumerate().map(move |(position, pull)| {
            while let Some(record) = arrivals.next_if(|record| record.offset < pull.offset) {
                unfinished.add(facts, record);
            }
            let before = unfinished.at(pull.sent);
            // A client that pulls again before the reply, or from the same offset, did not use the reply.
            let next = assignment.pulls.get(position + 1);
            let used = pull
                .replied
                .filter(|&it| next.is_none_or(|next| it < next.sent && next.offset != pull.offset));
            let Some(replied) = used else { return PullWithCache { pull, before, after: before } };
            while let Some(record) = arrivals.next_if(|record| record.received <= replied) {
                unfinished.add(facts, record);
            }
            PullWithCache { pull, before, after: unfinished.at(replied) }
        })
    }

    /// The cache that all of these records would make, given by offset.
    pub fn of<'r>(facts: &OffsetFacts, records: impl Iterator<Item = &'r Record<'r>>) -> Self {
        let mut lowest = None;
        records.fold(Self::default(), |cache, record| Self {
            count: cache.count + 1,
            bytes: cache.bytes + body_length(facts, record),
            span: record.offset.abs_diff(*lowest.get_or_insert(record.offset)),
        })
    }
}

fn body_length(facts: &OffsetFacts, record: &Record) -> u64 {
    facts.messages.get(record.message).map_or(0, |it| it.content.body_length.min(u32::MAX.into()))
}

/// A cache that is asked about at rising times.
#[derive(Default)]
struct Unfinished {
    count: u64,
    bytes: u64,
    /// The records that are ever finished, the next first, with their sizes.
    by_finish: BinaryHeap<Reverse<(EventId, u64)>>,
    by_offset: VecDeque<(Option<EventId>, i64)>,
}

impl Unfinished {
    fn add(&mut self, facts: &OffsetFacts, record: &Record) {
        let (finished, length) = (facts.finishes.earliest(record), body_length(facts, record));
        self.by_finish.extend(finished.map(|finished| Reverse((finished, length))));
        self.by_offset.push_back((finished, record.offset));
        (self.count, self.bytes) = (self.count + 1, self.bytes + length);
    }

    fn at(&mut self, now: EventId) -> Cache {
        while let Some(&Reverse((_, length))) = self.by_finish.peek().filter(|it| it.0.0 < now) {
            (self.count, self.bytes) = (self.count - 1, self.bytes - length);
            self.by_finish.pop();
        }
        while self.by_offset.front().is_some_and(|&(finished, _)| finished.precedes(now)) {
            self.by_offset.pop_front();
        }
        while self.by_offset.back().is_some_and(|&(finished, _)| finished.precedes(now)) {
            self.by_offset.pop_back();
        }
        let ends = self.by_offset.front().zip(self.by_offset.back());
        let span = ends.map_or(0, |(low, high)| high.1.abs_diff(low.1));
        Cache { count: self.count, bytes: self.bytes, span }
    }
}
