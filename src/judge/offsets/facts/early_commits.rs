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
//! queue allows it, or if the broker itself named that offset or a higher one: in an answer, a move or a
//! reset. Once the queue has been reopened after a reset to its beginning, only what came after it counts.
//!
//! When no assignment allows a commit, the breach names the records of the latest, on which the member
//! is working. If that has received none below the commit, it is an overshoot, unless an earlier
//! assignment pulled that far. Then no record can be named, and the commit is neither held nor breached.

use super::finishes::Finishes;
use super::reading::{Assignment, AssignmentId, Commit, ConsumerQueue, ConsumerQueueId};
use super::reading::{Reading, Record, RecordId};
use crate::judge::facts::{EventId, Facts, InOrder, Moment, Reset, Table};
use crate::names::Queue;

pub struct EarlyCommits {
    watermarks: Table<AssignmentId, Watermark>,
    /// The first commit that passed each record before it was passable.
    passed: Table<RecordId, Option<EventId>>,
    /// The first commit on each consumer queue that went beyond all that the client had received.
    overshoots: Table<ConsumerQueueId, Option<Commit>>,
    counts: Table<ConsumerQueueId, usize>,
}

impl EarlyCommits {
    pub(super) fn of(facts: &Facts, reading: &Reading, finishes: &Finishes) -> Self {
        let watermark = |assignment| Watermark::of(assignment, reading, finishes);
        let mut early = Self {
            watermarks: reading.assignments.iter().map(watermark).collect(),
            passed: reading.records.iter().map(|_| None).collect(),
            overshoots: reading.assignments.consumer_queues().map(|_| None).collect(),
            counts: Table::default(),
        };
        // Of each assignment, the records that no early commit has reached yet.
        let mut unreached: Table<AssignmentId, _> =
            reading.assignments.iter().map(|it| reading.records.of(it).peekable()).collect();
        for consumer_queue in reading.assignments.consumer_queues() {
            let unjustified = early.unjustified(facts, reading, consumer_queue);
            early.counts.push(unjustified.len());
            for commit in unjustified {
                let rewound = reading
                    .assignments
                    .latest(consumer_queue, commit.sent)
                    .and_then(|it| it.rewound);
                let mut opened = candidates(reading, consumer_queue, commit)
                    .take_while(|it| it.rewound >= rewound);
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
        let resets = on.member.resets.iter().filter(|it| *it.topic == on.queue.topic);
        let resets = resets.filter_map(|it| Some((it.ordered, reset_offset(facts, it, on.queue)?)));
        let mut named_by_broker: Vec<_> = answers.chain(moves).chain(resets).collect();
        named_by_broker.sort_unstable();
        let mut named_by_broker = named_by_broker.into_iter().peekable();
        // Only these keep a commit that was computed earlier from arriving at once.
        let delays = reading.faults.on_queue(on.member, on.queue, &[]);

        let (mut unjustified, mut justified, mut rewound) = (Vec::new(), 0, None);
        let mut named_since_rewind = Vec::<(EventId, i64)>::new();
        for &commit in &on.commits {
            while let Some(named) = named_by_broker.next_if(|it| it.0 < commit.sent) {
                justified = justified.max(named.1);
                named_since_rewind.push(named);
            }
            if let Some(latest) = reading.assignments.latest(on, commit.sent)
                && latest.rewound != rewound
                && facts.time.between(latest.opened, commit.sent) > facts.time.slack
                && delays.during(facts.time.window(commit.sent, commit.sent)).is_none()
            {
                rewound = latest.rewound;
                named_since_rewind.retain(|&(named, _)| rewound.precedes(named));
                justified = named_since_rewind.iter().map(|it| it.1).max().unwrap_or(0);
            }
            let mut current =
                candidates(reading, on, commit).take_while(|it| it.rewound >= rewound);
            if commit.offset <= justified
                || current.any(|it| self.watermark(it, commit.sent) >= commit.offset)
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

    /// How many of a consumer queue's commits were too high.
    pub fn count(&self, consumer_queue: &ConsumerQueue) -> usize {
        self.counts[consumer_queue.id]
    }
}

/// The offset that an order to reset named. If its table could not be read, the highest that it can have named.
fn reset_offset(facts: &Facts, reset: &Reset, queue: &Queue) -> Option<i64> {
    let stored = facts.messages.iter().filter(|it| it.queue == queue && it.event < reset.ordered);
    let end = || stored.filter_map(|it| it.offset?.checked_add(1)).max();
    if reset.offsets.is_empty() { end() } else { reset.offset_of(queue) }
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
