//! What lets a check pass over the long uneventful stretches of a history.

use super::backlog::Backlog;
use super::{BEGINNING, Call, Ix, Ledger, Ms, NEVER, Pull, Record, Row, Tenure, Wanted};
use crate::history;

#[derive(Default)]
pub struct Summary {
    /// Its records that are not routine.
    eventful: Vec<Row>,
    /// Under an orderly listener, each record that was passed over before it was safe, with the call that did so.
    pub(super) overtaken: Vec<(Row, Row)>,
    /// If not, its calls came one at a time and in order, and moved on only from records that succeeded.
    pub may_break_order: bool,
    pub backlog: Backlog,
    /// When the first of its kept records arrived.
    pub first_kept: Option<Ix>,
    /// How many times a call showed one of its messages just as it was produced.
    pub intact_deliveries: usize,
    /// Whether any of its records is among the ledger's swept ones.
    pub was_swept: bool,
    /// Whether a commit passed one of its records too early.
    pub(super) was_passed: bool,
    pub longest_call: Ms,
    /// When the last of its calls ended, or [`BEGINNING`] if it had none.
    pub busy_until: Ix,
    /// The longest that one of its kept records waited for a listener.
    pub longest_wait: Ms,
    /// The longest time from a pull to the next, or to the tenure's end.
    pub longest_gap: Ms,
    /// The same from a pull's reply.
    pub longest_pause: Ms,
    /// Whether a pull left the filtering to the subscription that the broker holds.
    pub pulled_without_tags: bool,
    /// The last pull that [`Ledger::is_odd`].
    pub last_odd_pull: Ix,
    /// Whether a pull was answered with an error.
    pub met_error: bool,
    /// Whether the broker moved its offset.
    pub was_moved: bool,
    /// Whether the broker refused a pull for its subscription.
    pub was_refused: bool,
    /// The highest offset that a pull or its reply named, here or in the consumer's earlier tenures
    /// on the queue. None of them can justify a higher commit.
    pub reach: i64,
}

impl Tenure {
    /// How many of its records are routine. Each of those had one call.
    pub fn routine_records(&self) -> usize {
        self.records.len() - self.summary.eventful.len()
    }
}

impl Ledger<'_> {
    /// The records that are not routine, in the order of their arrival.
    pub fn eventful(&self) -> impl Iterator<Item = &Record> + Clone {
        (0..self.eventful.len()).map(|position| {
            self.prefetch_records(|distance| self.eventful.get(position + distance).copied());
            &self.records[self.eventful[position]]
        })
    }

    /// The same of the records that a tenure kept.
    pub fn eventful_in<'l>(
        &'l self,
        tenure: &'l Tenure,
    ) -> impl Iterator<Item = &'l Record> + Clone {
        self.records.rows(&tenure.summary.eventful).filter(|record| record.kept())
    }

    /// Those of them that a commit passed too early.
    pub fn passed_in<'l>(&'l self, tenure: &'l Tenure) -> impl Iterator<Item = &'l Record> {
        let eventful = tenure.summary.was_passed.then(|| self.eventful_in(tenure));
        eventful.into_iter().flatten().filter(|record| record.passed != NEVER)
    }

    /// The records with a hand-back that came while no listener had returned them, in the order of their arrival.
    pub fn swept(&self) -> impl Iterator<Item = &Record> + Clone {
        self.records.rows(&self.swept)
    }

    /// Whether one call showed the record as it was stored and succeeded, and that was all. A commit
    /// that passes it too early makes it eventful later.
    fn is_routine(&self, record: &Record) -> bool {
        matches!(record.calls[..], [only] if self.attempt(only).succeeded)
            && record.shown_as_stored
            && record.wanted != Wanted::No
            && !record.was_handed_back()
            && !record.has_lookalike
    }

    /// Adds a record that has been settled.
    pub(super) fn summarise(&mut self, id: Row) {
        let record = &self.records[id];
        let lengths = self.attempts(record).map(|it| self.between(it.call.ix, it.call.ended));
        let waits_until = self.first_call(record).min(self.tenure_of(record).held_until);
        let wait = if record.kept() { self.between(record.received, waits_until) } else { 0 };
        let (call, is_routine) = (lengths.max().unwrap_or(0), self.is_routine(record));
        let ended = self.attempts(record).map(|it| it.call.ended).max().unwrap_or(BEGINNING);
        let succeeded = self.attempts(record).next_back().is_some_and(|it| it.succeeded);
        let is_behind = |call: &Call| record.wire.offset < call.lowest_offset;
        let was_left = !succeeded
            && self.life_of(record).orderly
            && self.calls_of(self.tenure_of(record)).next_back().is_some_and(is_behind);
        let was_swept = self.was_swept(record);
        let summary = &mut self.tenures[record.tenure].summary;
        if record.kept() {
            summary.first_kept.get_or_insert(record.received);
            summary.backlog.add(record);
            summary.may_break_order |= was_left;
        }
        summary.was_swept |= was_swept;
        summary.busy_until = summary.busy_until.max(ended);
        summary.longest_call = summary.longest_call.max(call);
        summary.longest_wait = summary.longest_wait.max(wait);
        self.eventful.extend((!is_routine).then_some(id));
        self.swept.extend(was_swept.then_some(id));
    }

    /// Adds the time from a tenure's latest pull to an event.
    pub(super) fn summarise_gap(&mut self, tenure: usize, until: Ix) {
        let Some(pull) = self.tenures[tenure].pulls.last() else { return };
        let (gap, pause) = (self.between(pull.ix, until), self.between(pull.replied, until));
        let summary = &mut self.tenures[tenure].summary;
        summary.longest_gap = summary.longest_gap.max(gap);
        summary.longest_pause = summary.longest_pause.max(pause);
    }

    pub(super) fn finish_summaries(&mut self) {
        self.eventful.sort_unstable();
        self.eventful.dedup();
        self.altered.sort_unstable();
        for (&id, record) in self.eventful.iter().zip(self.records.rows(&self.eventful)) {
            self.tenures[record.tenure].summary.eventful.push(id);
        }
        for id in 0..self.tenures.len() {
            self.summarise_gap(id, self.tenures[id].held_until);
        }
    }
}

impl Summary {
    pub(super) fn note_pull(&mut self, sent: &history::Pull) {
        self.pulled_without_tags |= sent.tags.is_none();
        self.note_offset(sent.offset);
    }

    pub(super) fn note_reply(&mut self, pull: &Pull) {
        self.was_moved |= pull.is_moved();
        self.met_error |= pull.next().is_none();
        self.was_refused |= pull.is_refused();
        self.note_offset(pull.next().unwrap_or(0));
    }

    pub(super) fn note_offset(&mut self, offset: i64) {
        self.reach = self.reach.max(offset);
    }
}
