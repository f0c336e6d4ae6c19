//! How high a client may commit, and the commits that went higher.

use std::cell::LazyCell;

use super::tenure::Commit;
use super::{Ix, Lane, Ledger, Ms, Record, Row, SECOND, Tenure, Trouble};

/// How long after a reset a client may commit the offsets that came with it.
const RESET_WINDOW: Ms = 60 * SECOND;

impl Ledger<'_> {
    /// The records that the lane's commits passed too early, and the commits beyond all records.
    pub(super) fn unjustified(&self, lane: &Lane) -> (Vec<(Row, Ix)>, Vec<Commit>) {
        let (mut passed, mut overshoots) = (Vec::new(), Vec::new());
        let mut marks: Vec<_> =
            self.tenures_in(lane).map(|tenure| Watermark::new(self, tenure)).collect();
        let given = LazyCell::new(|| self.highest_given(lane));
        let was_given = |commit: &Commit| {
            let before = given.partition_point(|&(ix, _)| ix < commit.ix);
            given[..before].last().is_some_and(|&(_, offset)| offset >= commit.offset)
        };
        let (mut justified, mut opened) = (0, 0);
        for commit in &lane.commits {
            opened += marks[opened..].iter().take_while(|mark| mark.tenure.ix <= commit.ix).count();
            let in_reach = |mark: &Watermark| mark.tenure.summary.reach >= commit.offset;
            if commit.offset <= justified
                || marks[..opened]
                    .iter_mut()
                    .rev()
                    .take_while(|it| in_reach(it))
                    .any(|it| it.was_due(commit) || it.at(commit.ix) >= commit.offset)
                || was_given(commit)
                || self.may_follow_reset(lane, commit)
            {
                justified = justified.max(commit.offset);
                continue;
            }
            let unsettled =
                marks[..opened].last_mut().map(|mark| mark.pass(commit)).unwrap_or_default();
            if unsettled.is_empty()
                && marks[..opened]
                    .iter()
                    .rev()
                    .take_while(|it| in_reach(it))
                    .all(|it| it.frontier < commit.offset)
            {
                overshoots.push(*commit);
            }
            passed.extend(unsettled.into_iter().map(|record| (record, commit.ix)));
        }
        (passed, overshoots)
    }

    /// Each reply in which the broker itself named a higher offset than before, with that offset.
    fn highest_given(&self, lane: &Lane) -> Vec<(Ix, i64)> {
        let moved = self.tenures_in(lane).filter(|tenure| tenure.summary.was_moved);
        let pulls = moved.flat_map(|tenure| &tenure.pulls);
        let moves =
            pulls.filter(|it| it.is_moved()).filter_map(|it| Some((it.replied, it.next()?)));
        let answers =
            self.exchanges_at(&lane.queries).filter_map(|it| Some((it.replied(), it.offset()?)));
        let mut named: Vec<_> = answers.chain(moves).collect();
        named.sort_unstable();
        named.dedup_by(|later, earlier| later.1 <= earlier.1);
        named
    }

    /// Whether the commit may hold an offset that came with a reset.
    fn may_follow_reset(&self, lane: &Lane, commit: &Commit) -> bool {
        let life = &self.lives[lane.life];
        let earlier = &life.resets[..life.resets.partition_point(|it| it.ix < commit.ix)];
        let Some(reset) = earlier.iter().rfind(|it| *it.topic == lane.queue.topic) else {
            return false;
        };
        // A client that is frozen or cut off has not read the order yet.
        let deafens = |trouble| matches!(trouble, Trouble::Paused | Trouble::Network);
        self.tenure_before(lane, commit.ix).is_none_or(|tenure| {
            self.stretch_without(life, self.window(reset.ix, tenure.ix), RESET_WINDOW, deafens)
                .is_none()
        })
    }

    /// The highest offset that a tenure could rightly store by an event.
    pub fn watermark(&self, tenure: &Tenure, ix: Ix) -> i64 {
        Watermark::new(self, tenure).at(ix)
    }
}

/// The highest commit that a tenure allows, asked for at rising times.
struct Watermark<'l, 'h> {
    ledger: &'l Ledger<'h>,
    tenure: &'l Tenure,
    /// The records below this index are safe, or have been reported.
    head: usize,
    reported: usize,
    pulls_read: usize,
    dues_read: usize,
    frontier: i64,
}

impl<'l, 'h> Watermark<'l, 'h> {
    fn new(ledger: &'l Ledger<'h>, tenure: &'l Tenure) -> Self {
        Self {
            ledger,
            tenure,
            head: 0,
            reported: 0,
            pulls_read: 0,
            dues_read: 0,
            frontier: tenure.start,
        }
    }

    /// Whether the client already owed the commit. That is the usual case, and needs no look at records.
    fn was_due(&mut self, commit: &Commit) -> bool {
        let dues = &self.tenure.dues;
        self.dues_read += dues[self.dues_read..].iter().take_while(|it| it.ix < commit.ix).count();
        dues[..self.dues_read].last().is_some_and(|it| it.offset >= commit.offset)
    }

    fn at(&mut self, ix: Ix) -> i64 {
        let pulls = &self.tenure.pulls;
        for pull in pulls[self.pulls_read..].iter().take_while(|it| it.ix <= ix) {
            self.frontier = self.frontier.max(pull.next_in_chain(ix)).max(pull.offset);
            // The latest pull may yet be answered.
            let is_latest = pulls.get(self.pulls_read + 1).is_none_or(|it| it.ix > ix);
            self.pulls_read += usize::from(!is_latest);
        }
        while let Some(record) = self.record(self.head) {
            if !record.is_safe(ix) {
                return self.frontier.min(record.wire.offset);
            }
            self.head += 1;
        }
        self.frontier
    }

    fn record(&self, index: usize) -> Option<&'l Record> {
        let ids = &self.tenure.records;
        (index < ids.len()).then(|| self.ledger.records.row(ids, index))
    }

    /// The unsafe records that this commit is the first to pass.
    fn pass(&mut self, commit: &Commit) -> Vec<Row> {
        let mut passed = Vec::new();
        self.reported = self.reported.max(self.head);
        while let Some(record) = self
            .record(self.reported)
            .filter(|it| it.wire.offset < commit.offset && it.received < commit.ix)
        {
            if !record.is_safe(commit.ix) {
                passed.push(self.tenure.records[self.reported]);
            }
            self.reported += 1;
        }
        passed
    }
}
