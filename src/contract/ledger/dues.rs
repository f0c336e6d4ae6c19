//! The offsets that a client owes as its records are settled and its pulls come back empty.

use super::{BEGINNING, Due, Ix, Ledger, NEVER, Opened, Record, Tenure};
use crate::history::code;
use crate::scenario::Setting;

/// Works out one tenure's dues from its kept records, which it is given in order.
pub(super) struct Reckoning {
    dues: Vec<Due>,
    highest: i64,
    pulls_read: usize,
    /// When all records so far were settled.
    settled: Ix,
    /// The same of those that left the cache without making the client compute its offset.
    quietly_settled: Option<Ix>,
    /// The latest record's pull, and what is due if the record turns out to be the last of that.
    at_end_of_reply: Option<(usize, Due)>,
}

impl Reckoning {
    pub fn new(tenure: &Tenure) -> Self {
        Self {
            dues: Vec::new(),
            highest: tenure.start,
            pulls_read: 0,
            settled: BEGINNING,
            quietly_settled: None,
            at_end_of_reply: None,
        }
    }

    pub fn add(&mut self, ledger: &Ledger, record: &Record) {
        let tenure = ledger.tenure_of(record);
        self.reach_pull(ledger, tenure, record.pull());
        self.settled = record.surely_settled.max(self.settled);
        if !completes(ledger, record) {
            self.quietly_settled = self.quietly_settled.max(Some(record.surely_settled));
        }
        if self.quietly_settled.is_some_and(|it| ledger.between(it, self.settled) <= ledger.slack) {
            return;
        }
        // A batch leaves the cache as one, after its last hand-back.
        let due = Due { ix: self.settled, offset: record.wire.offset.saturating_add(1) };
        match ends_batch(ledger, record) {
            Some(true) => self.owe(tenure, due),
            Some(false) => {}
            None => self.at_end_of_reply = Some((record.pull(), due)),
        }
    }

    pub fn finish(mut self, ledger: &Ledger, tenure: &Tenure) -> Vec<Due> {
        self.reach_pull(ledger, tenure, tenure.pulls.len());
        // A client that kept its cache through a move may still be waiting for the old records.
        let may_wait = tenure.opened == Opened::AfterMove
            && tenure.queries.is_empty()
            && !ledger.owner(tenure).broadcasting;
        if may_wait { Vec::new() } else { self.dues }
    }

    /// Takes account of the replies to the pulls before `position`.
    fn reach_pull(&mut self, ledger: &Ledger, tenure: &Tenure, position: usize) {
        if let Some((_, due)) = self.at_end_of_reply.take().filter(|&(pull, _)| pull != position) {
            self.owe(tenure, due);
        }
        for pull in tenure.pulls.get(self.pulls_read..position).unwrap_or_default() {
            let empty = matches!(pull.code(), Some(code::NOTHING_NEW | code::RETRY_AT_ONCE));
            let settled = self.settled;
            let idle = settled == BEGINNING
                || (settled != NEVER && ledger.between(settled, pull.replied) > ledger.slack);
            if let Some(offset) =
                pull.next().filter(|_| empty && idle && ledger.surely_read(tenure, pull))
            {
                self.owe(tenure, Due { ix: pull.replied, offset });
            }
        }
        self.pulls_read = self.pulls_read.max(position);
    }

    fn owe(&mut self, tenure: &Tenure, due: Due) {
        self.dues.extend((due.ix < tenure.held_until && due.offset > self.highest).then_some(due));
        self.highest = self.highest.max(due.offset);
    }
}

/// Whether a record left the cache in a way that makes clients compute their offset.
fn completes(ledger: &Ledger, record: &Record) -> bool {
    let Some(last) = ledger.attempts(record).next_back() else { return false };
    let orderly = ledger.life_of(record).orderly;
    let returned = last.call.ended <= record.surely_settled;
    returned
        && !ledger.was_swept(record)
        && (last.succeeded || !(orderly || ledger.may_expire(record, record.surely_settled)))
}

/// Whether a record is the last of its batch. A client may show its listener one batch in several calls.
/// So in concurrent mode, after a call that is not full, only the end of the pull reply would show that.
fn ends_batch(ledger: &Ledger, record: &Record) -> Option<bool> {
    let life = ledger.life_of(record);
    let Some(&(call, position)) = record.calls.last() else { return Some(true) };
    let length = ledger.calls[call].delivered.len();
    let full = life.known(Setting::BatchSize).is_none_or(|size| length as u64 >= size);
    if position as usize + 1 < length {
        Some(false)
    } else {
        (full || life.orderly).then_some(true)
    }
}
