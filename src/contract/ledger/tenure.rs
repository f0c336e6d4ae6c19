//! A client's unbroken holds on a queue, and what they have in cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use super::search::{before, within};
use super::summary::Summary;
use super::{Call, END, Exchange, Ix, Ledger, Life, Pull, Record, Row};
use crate::history::code;
use crate::names::Queue;

/// Everything that one life did on one queue.
pub struct Lane<'h> {
    pub life: usize,
    pub queue: &'h Queue,
    /// The first lane of the same reader on this queue.
    pub first_of_reader: usize,
    pub tenures: SmallVec<[usize; 2]>,
    /// Its requests for a position: stored, lowest, highest or by time.
    pub queries: SmallVec<[usize; 2]>,
    pub commits: Vec<Commit>,
    /// Commits beyond anything that the client had received or been given.
    pub overshoots: Vec<Commit>,
    /// The first query that no tenure has used.
    pub(super) unused_queries: usize,
}

#[derive(Clone, Copy)]
pub struct Commit {
    pub ix: Ix,
    pub offset: i64,
    /// Whether it travelled on a pull.
    pub on_pull: bool,
}

/// A point from which the client's own offset is at least `offset`.
#[derive(Clone, Copy)]
pub struct Due {
    pub ix: Ix,
    pub offset: i64,
}

/// What came before a tenure on its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opened {
    First,
    /// The broker moved the previous tenure's offset.
    AfterMove,
    /// The client had a reason to drop the previous tenure.
    AfterDoubt,
    WithoutCause,
}

pub struct Tenure {
    pub life: usize,
    pub lane: usize,
    /// The same consumer's tenure before it on this queue, in any life.
    pub previous: Option<usize>,
    pub opened: Opened,
    /// The lane's queries that led to it.
    pub queries: Range<usize>,
    /// The lane's commits from its first pull on, while it was surely held.
    pub(super) commits: Range<usize>,
    /// Its first pull, and that pull's offset.
    pub ix: Ix,
    pub start: i64,
    pub pulls: Vec<Pull>,
    /// By offset.
    pub records: SmallVec<[Row; 4]>,
    pub(super) calls: SmallVec<[Row; 4]>,
    /// From here on the client may have dropped it.
    pub held_until: Ix,
    /// Rising in offset and in time.
    pub dues: Vec<Due>,
    pub summary: Summary,
}

/// What a tenure has in cache at the least.
#[derive(Clone, Copy, Default)]
pub struct Cache {
    pub count: u64,
    pub bytes: u64,
    pub span: u64,
}

impl Lane<'_> {
    pub fn commits_in(&self, range: Range<Ix>) -> &[Commit] {
        within(&self.commits, |commit| commit.ix, range)
    }
}

impl<'h> Ledger<'h> {
    pub fn lane(&self, tenure: &Tenure) -> &Lane<'h> {
        &self.lanes[tenure.lane]
    }

    pub fn owner(&self, tenure: &Tenure) -> &Life<'h> {
        &self.lives[tenure.life]
    }

    pub fn queue(&self, tenure: &Tenure) -> &'h Queue {
        self.lane(tenure).queue
    }

    pub fn tenures_in<'l>(
        &'l self,
        lane: &'l Lane,
    ) -> impl DoubleEndedIterator<Item = &'l Tenure> + Clone {
        lane.tenures.iter().map(|&tenure| &self.tenures[tenure])
    }

    pub fn tenures_of<'l>(&'l self, life: &'l Life) -> impl Iterator<Item = &'l Tenure> + Clone {
        life.lanes.values().flat_map(|&lane| self.tenures_in(&self.lanes[lane]))
    }

    pub fn tenures_on<'l>(
        &'l self,
        life: &Life,
        queue: &Queue,
    ) -> impl DoubleEndedIterator<Item = &'l Tenure> + use<'l, 'h> {
        life.lanes
            .get(queue)
            .copied()
            .into_iter()
            .flat_map(|lane| self.tenures_in(&self.lanes[lane]))
    }

    /// The same consumer's earlier tenures on the queue, newest first.
    pub fn earlier_tenures<'l>(
        &'l self,
        tenure: &Tenure,
    ) -> impl Iterator<Item = &'l Tenure> + use<'l, 'h> {
        std::iter::successors(tenure.previous, |&id| self.tenures[id].previous)
            .map(|id| &self.tenures[id])
    }

    /// The lane's latest tenure to have begun before an event. No earlier one is held then.
    pub fn tenure_before(&self, lane: &Lane, ix: Ix) -> Option<&Tenure> {
        self.tenure_begun(lane, ix).map(|id| &self.tenures[id])
    }

    pub(super) fn tenure_begun(&self, lane: &Lane, ix: Ix) -> Option<usize> {
        before(&lane.tenures, |&id| self.tenures[id].ix, ix).last().copied()
    }

    /// A life's tenures on a queue, from the last one to have begun before an event.
    pub fn tenures_from<'l>(
        &'l self,
        life: &Life,
        queue: &Queue,
        ix: Ix,
    ) -> impl Iterator<Item = &'l Tenure> + Clone {
        let ids = life.lanes.get(queue).map_or(&[][..], |&lane| &self.lanes[lane].tenures);
        let first = before(ids, |&id| self.tenures[id].ix, ix).len().saturating_sub(1);
        ids[first..].iter().map(|&id| &self.tenures[id])
    }

    /// The records that the tenure's filter kept.
    pub fn kept<'l>(
        &'l self,
        tenure: &'l Tenure,
    ) -> impl DoubleEndedIterator<Item = &'l Record> + Clone {
        self.records.rows(&tenure.records).filter(|record| record.kept())
    }

    /// Those that arrived before an event.
    pub fn kept_before<'l>(
        &'l self,
        tenure: &'l Tenure,
        ix: Ix,
    ) -> impl DoubleEndedIterator<Item = &'l Record> {
        let arrived = before(&tenure.records, |&id| self.records[id].received, ix);
        self.records.rows(arrived).filter(|record| record.kept())
    }

    /// The calls of a tenure, in order.
    pub fn calls_of<'l>(
        &'l self,
        tenure: &'l Tenure,
    ) -> impl DoubleEndedIterator<Item = &'l Call<'h>> + ExactSizeIterator + Clone {
        self.calls.rows(&tenure.calls)
    }

    /// Those that began within `range`.
    pub fn calls_in<'l>(
        &'l self,
        tenure: &'l Tenure,
        range: Range<Ix>,
    ) -> impl DoubleEndedIterator<Item = &'l Call<'h>> {
        self.calls.rows(within(&tenure.calls, |&id| self.calls[id].ix, range))
    }

    /// The lane's commits while a tenure was surely held.
    pub fn commits_of(&self, tenure: &Tenure) -> &[Commit] {
        &self.lane(tenure).commits[tenure.commits.clone()]
    }

    /// Those, and all later ones.
    pub fn commits_since(&self, tenure: &Tenure) -> &[Commit] {
        &self.lane(tenure).commits[tenure.commits.start..]
    }

    pub fn queries<'l>(
        &'l self,
        tenure: &Tenure,
    ) -> impl DoubleEndedIterator<Item = &'l Exchange<'h>> + Clone + use<'l, 'h> {
        self.exchanges_at(&self.lane(tenure).queries[tenure.queries.clone()])
    }

    /// The query for the queue's end, or for a time, whose answer the tenure started from.
    pub fn fresh_start(&self, tenure: &Tenure) -> Option<&Exchange<'h>> {
        let mut sources = self.queries(tenure).filter(|query| query.offset() == Some(tenure.start));
        if sources.clone().any(Exchange::asks_stored) { None } else { sources.next_back() }
    }

    /// Whether the client was told that nothing is stored for the tenure's queue.
    pub fn told_nothing_stored(&self, tenure: &Tenure) -> bool {
        self.queries(tenure).any(|query| {
            query.asks_stored()
                && query.replied() < tenure.ix
                && matches!(
                    (query.code(), query.offset()),
                    (Some(code::NOTHING_STORED | code::SUCCESS), None)
                )
        })
    }

    /// Whether the tenure is surely held for `allowance` after an event.
    pub fn held_for(&self, tenure: &Tenure, from: Ix, allowance: super::Ms) -> bool {
        from < tenure.held_until && self.between(from, tenure.held_until) > allowance + self.slack
    }

    /// The highest offset that the client owed `margin` before an event.
    pub fn due_before(&self, tenure: &Tenure, ix: Ix, margin: super::Ms) -> Option<Due> {
        tenure.dues.iter().rfind(|due| due.ix < ix && self.between(due.ix, ix) >= margin).copied()
    }

    /// The first unsettled record of a tenure at an event.
    pub fn lowest_unsettled<'l>(&'l self, tenure: &'l Tenure, ix: Ix) -> Option<&'l Record> {
        self.kept(tenure).find(|record| record.settled > ix)
    }

    /// For each pull of a tenure: its cache when the pull left, and when its reply came.
    pub fn caches<'l>(
        &'l self,
        tenure: &'l Tenure,
    ) -> impl Iterator<Item = (&'l Pull, Cache, Cache)> {
        let mut arrivals = self.kept(tenure).peekable();
        let mut cached = Cached::default();
        tenure.pulls.iter().enumerate().map(move |(index, pull)| {
            while let Some(record) = arrivals.next_if(|record| record.wire.offset < pull.offset) {
                cached.add(record);
            }
            let before = cached.at(pull.ix);
            let next = tenure.pulls.get(index + 1);
            let repeated = next.is_some_and(|next| next.offset == pull.offset);
            if repeated || pull.replied > next.map_or(END, |next| next.ix) {
                return (pull, before, before);
            }
            while let Some(record) = arrivals.next_if(|record| record.received <= pull.replied) {
                cached.add(record);
            }
            (pull, before, cached.at(pull.replied))
        })
    }
}

/// A cache that is asked about at rising times.
#[derive(Default)]
struct Cached {
    by_settlement: BinaryHeap<Reverse<(Ix, u32)>>,
    by_offset: std::collections::VecDeque<(Ix, i64)>,
    bytes: u64,
}

impl Cached {
    fn add(&mut self, record: &Record) {
        self.by_settlement.push(Reverse((record.settled, record.body_length)));
        self.by_offset.push_back((record.settled, record.wire.offset));
        self.bytes += u64::from(record.body_length);
    }

    fn at(&mut self, ix: Ix) -> Cache {
        while let Some(&Reverse((_, length))) = self.by_settlement.peek().filter(|it| it.0.0 < ix) {
            self.bytes -= u64::from(length);
            self.by_settlement.pop();
        }
        while self.by_offset.front().is_some_and(|&(settled, _)| settled < ix) {
            self.by_offset.pop_front();
        }
        while self.by_offset.back().is_some_and(|&(settled, _)| settled < ix) {
            self.by_offset.pop_back();
        }
        let ends = self.by_offset.front().zip(self.by_offset.back());
        let span = ends.map_or(0, |(low, high)| high.1.abs_diff(low.1));
        Cache { count: self.by_settlement.len() as u64, bytes: self.bytes, span }
    }
}
