//! Pass: the commits that went higher than they may, which is what `offset-no-pass` reports.
//!
//! An assignment's *watermark* is the highest offset that it may commit: the offset of its first record
//! that is not passable yet (see `finishes`), or else how far its pulls have come.
//!
//! ```text
//! a pulls offsets 0 to 2, next 3   watermark 0
//! a's listener succeeds on 0, 2    watermark 1
//! a commits 3                      early: it passes the record at offset 1
//! a commits 9                      an overshoot: no pull has come that far
//! ```
//!
//! A commit does not say which assignment it is from. It is justified if any assignment of its consumer
//! queue allows it, if the broker itself named that offset, or if it may hold the offset of a reset.

use super::finishes::Finishes;
use super::reading::{Assignment, AssignmentId, Commit, ConsumerQueue, ConsumerQueueId};
use super::reading::{Reading, Record, RecordId};
use crate::judge::facts::{EventId, Facts, Fault, InOrder, Moment, Ms, SECOND, Table};

/// How long after a reset a client may commit the offsets that came with it.
const RESET_WINDOW: Ms = 60 * SECOND;

pub struct EarlyCommits {
    watermarks: Table<AssignmentId, Watermark>,
    /// The first commit that passed each record before it was passable.
    passed: Table<RecordId, Option<EventId>>,
    /// The first commit on each consumer queue that went beyond all that the client had received.
    overshoots: Table<ConsumerQueueId, Option<Commit>>,
}

impl EarlyCommits {
    pub(super) fn of(facts: &Facts, reading: &Reading, finishes: &Finishes) -> Self {
        let watermark = |assignment| Watermark::of(assignment, reading, finishes);
        let mut early = Self {
            watermarks: reading.assignments.iter().map(watermark).collect(),
            passed: reading.records.iter().map(|_| None).collect(),
            overshoots: reading.assignments.consumer_queues().map(|_| None).collect(),
        };
        // Of each assignment, the records that no early commit has reached yet.
        let mut unreached: Table<AssignmentId, _> =
            reading.assignments.iter().map(|it| reading.records.of(it).peekable()).collect();
        for consumer_queue in reading.assignments.consumer_queues() {
            for commit in early.unjustified(facts, reading, consumer_queue) {
                let mut opened = candidates(reading, consumer_queue, commit);
                let mut is_overshoot =
                    opened.all(|it| early.watermarks[it.id].pulled.at(commit.sent) < commit.offset);
                let latest = consumer_queue.assignments.through(commit.sent).last();
                let is_reached =
                    |it: &&Record| it.offset < commit.offset && it.received < commit.sent;
                while let Some(record) =
                    latest.and_then(|&(_, id)| unreached[id].next_if(is_reached))
                {
                    if !finishes.passable(record).precedes(commit.sent) {
                        early.passed[record.id] = Some(commit.sent);
                        is_overshoot = false;
                    }
                }
                if is_overshoot {
                    early.overshoots[consumer_queue.id].get_or_insert(commit);
                }
            }
        }
        early
    }

    fn unjustified(&self, facts: &Facts, reading: &Reading, on: &ConsumerQueue) -> Vec<Commit> {
        let answers = on.queries.iter().filter_map(|it| it.replied().zip(it.offset()));
        let pulls = reading.assignments.on(on).flat_map(|it| &it.pulls);
        let moves = pulls.filter(|it| it.is_moved()).filter_map(|it| it.replied.zip(it.next));
        let named_by_broker = Rising::of(0, answers.chain(moves));
        let (mut unjustified, mut justified) = (Vec::new(), 0);
        for &commit in &on.commits {
            let allows = |it: &Assignment| self.watermark(it, commit.sent) >= commit.offset;
            if commit.offset <= justified
                || candidates(reading, on, commit).any(allows)
                || named_by_broker.at(commit.sent) >= commit.offset
                || may_follow_reset(facts, reading, on, commit)
            {
                justified = justified.max(commit.offset);
            } else {
                unjustified.push(commit);
            }
        }
        unjustified
    }

    /// The highest offset that an assignment could rightly store at an event.
    pub fn watermark(&self, assignment: &Assignment, at: impl Moment) -> i64 {
        let Watermark { pulled, blockers } = &self.watermarks[assignment.id];
        let blocker = blockers.get(blockers.partition_point(|&(until, _)| until.precedes(at)));
        blocker.map_or(i64::MAX, |&(_, offset)| offset).min(pulled.at(at))
    }

    /// The first commit that passed a record too early.
    pub fn passed(&self, record: &Record) -> Option<EventId> {
        self.passed[record.id]
    }

    pub fn overshoot(&self, consumer_queue: &ConsumerQueue) -> Option<Commit> {
        self.overshoots[consumer_queue.id]
    }
}

/// The assignments that a commit may come from, newest first.
fn candidates<'r>(
    reading: &'r Reading,
    on: &'r ConsumerQueue,
    commit: Commit,
) -> impl Iterator<Item = &'r Assignment<'r>> {
    let opened = reading.assignments.listed(on.assignments.through(commit.sent)).rev();
    opened.take_while(move |it| it.highest_offset >= commit.offset)
}

/// Whether a commit may hold an offset that came with a reset.
fn may_follow_reset(facts: &Facts, reading: &Reading, on: &ConsumerQueue, commit: Commit) -> bool {
    let mut resets = on.member.resets.before(commit.sent).iter();
    let Some(reset) = resets.rfind(|it| *it.topic == on.queue.topic) else { return false };
    // A client that is frozen or cut off has not read the order yet.
    let delays_order = |fault| matches!(fault, Fault::Paused | Fault::Network);
    reading.assignments.latest(on, commit.sent).is_none_or(|assignment| {
        let since_reset = facts.time.window(reset.ordered, assignment.opened);
        reading.faults.stretch_without(on.member, since_reset, RESET_WINDOW, delays_order).is_none()
    })
}

struct Watermark {
    /// How far the assignment's pulls have come.
    pulled: Rising,
    /// Each record that became passable after all records below it: when it did, and its offset.
    blockers: Vec<(Option<EventId>, i64)>,
}

impl Watermark {
    fn of(assignment: &Assignment, reading: &Reading, finishes: &Finishes) -> Self {
        let pulls = assignment.pulls.iter();
        let named =
            pulls.flat_map(|it| [(it.sent, it.offset)].into_iter().chain(it.replied.zip(it.next)));
        let mut blockers: Vec<_> =
            reading.records.of(assignment).map(|it| (finishes.passable(it), it.offset)).collect();
        blockers.dedup_by(|higher, lower| !lower.0.precedes(higher.0));
        Self { pulled: Rising::of(assignment.start, named), blockers }
    }
}

/// The highest offset that some events have named so far.
struct Rising {
    first: i64,
    steps: Vec<(EventId, i64)>,
}

impl Rising {
    fn of(first: i64, named: impl Iterator<Item = (EventId, i64)>) -> Self {
        let mut steps: Vec<_> = named.filter(|&(_, offset)| offset > first).collect();
        steps.sort_unstable();
        steps.dedup_by(|later, earlier| later.1 <= earlier.1);
        Self { first, steps }
    }

    fn at(&self, moment: impl Moment) -> i64 {
        self.steps.through(moment).last().map_or(self.first, |&(_, offset)| offset)
    }
}
