//! Pass: the offsets that a client must have computed, and so can be expected to commit.
//!
//! A client computes its offset when a call completes, and when a pull comes back empty.
//!
//! ```text
//! a pulls offsets 0 to 2
//! a's listener succeeds on 1         nothing: 0 is unfinished
//! a's listener succeeds on 0         offset 2 is expected
//! a sweep takes 2                    nothing: a sweep computes no offset
//! a pull comes back empty, next 3    offset 3 is expected
//! ```

use super::finishes::Finishes;
use super::reading::{Assignment, AssignmentId, Opening, Reading, Record};
use super::send_backs::SendBacks;
use crate::judge::facts::{EventId, Facts, InOrder, Moment, Ms, Placed, Table, Timeline};
use crate::scenario::Setting;

/// From this event on, the client's own offset is at least `offset`.
#[derive(Clone, Copy)]
pub struct ExpectedCommit {
    pub since: EventId,
    pub offset: i64,
}

pub struct ExpectedCommits(Table<AssignmentId, Vec<ExpectedCommit>>);

impl ExpectedCommits {
    pub(super) fn of(
        facts: &Facts,
        reading: &Reading,
        send_backs: &SendBacks,
        finishes: &Finishes,
    ) -> Self {
        let pass = Pass { time: facts.time, reading, send_backs, finishes };
        let expected = |assignment: &Assignment| {
            // A client that kept its cache through a move may still be waiting for the old records.
            let may_wait = assignment.opening == Opening::AfterMove
                && assignment.queries.is_empty()
                && !assignment.member.broadcasting;
            let mut commits = if may_wait { Vec::new() } else { pass.computed(assignment) };
            let mut highest = assignment.start;
            commits.retain(|it| {
                let rises = it.offset > highest;
                highest = highest.max(it.offset);
                rises && it.since.precedes(assignment.held_until)
            });
            debug_assert!(commits.is_sorted_by(|a, b| a.offset < b.offset));
            commits
        };
        Self(reading.assignments.iter().map(expected).collect())
    }

    /// Their offsets rise.
    pub fn of_assignment(&self, assignment: &Assignment) -> &[ExpectedCommit] {
        &self.0[assignment.id]
    }

    /// The highest offset that the client had had for `margin` at an event.
    pub fn standing(
        &self,
        time: Timeline,
        assignment: &Assignment,
        at: impl Moment,
        margin: Ms,
    ) -> Option<ExpectedCommit> {
        let mut earlier = self.of_assignment(assignment).before(at).iter();
        earlier.rfind(|it| time.between(it.since, at) >= margin).copied()
    }
}

impl Placed for ExpectedCommit {
    fn event(&self) -> EventId {
        self.since
    }
}

struct Pass<'p> {
    time: Timeline<'p>,
    reading: &'p Reading<'p>,
    send_backs: &'p SendBacks<'p>,
    finishes: &'p Finishes,
}

impl Pass<'_> {
    /// Each offset that the client surely computed, up to the first record that it never finished.
    fn computed(&self, assignment: &Assignment) -> Vec<ExpectedCommit> {
        let (time, mut computed) = (self.time, Vec::new());
        let mut kept = self.reading.records.kept(assignment).peekable();
        // When the last record so far was finished, and the last that made the client compute no offset.
        let (mut last_finish, mut last_silent_finish) = (None::<EventId>, None::<EventId>);
        for (position, pull) in assignment.pulls.iter().enumerate() {
            while let Some(record) = kept.next_if(|it| it.pull <= position) {
                let Some(finished) = self.finishes.latest(record) else { return computed };
                let since =
                    *last_finish.insert(last_finish.map_or(finished, |it| it.max(finished)));
                if !self.completes(record, finished) {
                    last_silent_finish = last_silent_finish.max(Some(finished));
                }
                let is_silent =
                    last_silent_finish.is_some_and(|it| time.between(it, since) <= time.slack);
                let ends_reply = kept.peek().is_none_or(|next| next.pull != record.pull);
                if !is_silent && ends_batch(record, ends_reply) {
                    computed
                        .push(ExpectedCommit { since, offset: record.offset.saturating_add(1) });
                }
            }
            if let Some((since, offset)) = pull.replied.zip(pull.next)
                && pull.is_empty()
                && last_finish.is_none_or(|it| time.between(it, since) > time.slack)
                && self.reading.faults.received_in_time(pull.exchange)
            {
                computed.push(ExpectedCommit { since, offset });
            }
        }
        computed
    }

    /// Whether a record left the cache in a way that makes clients compute their offset.
    fn completes(&self, record: &Record, finished: EventId) -> bool {
        let Some(last) = record.attempts.last() else { return false };
        let may_be_silent =
            record.member.orderly || self.reading.records.may_expire(record, finished);
        !finished.precedes(last.ended())
            && self.send_backs.sweeps(record).next().is_none()
            && (last.succeeded() || !may_be_silent)
    }
}

/// Whether a record is the last of its batch, which leaves the cache as one. A concurrent client may
/// show one batch in several calls, so after a call that is not full, only the reply's end proves that.
fn ends_batch(record: &Record, ends_reply: bool) -> bool {
    let Some(last) = record.attempts.last() else { return true };
    let length = last.call.delivered.len();
    let is_full = record.member.known(Setting::BatchSize).is_none_or(|size| length as u64 >= size);
    last.position + 1 == length && (is_full || record.member.orderly || ends_reply)
}
