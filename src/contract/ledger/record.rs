//! Records as one tenure received them, and the listener calls and hand-backs that settle them.

use smallvec::SmallVec;

use super::{Exchange, Ix, Ledger, Life, NEVER, Row, Tenure};
use crate::history::{self, Delivered, Outcome};
use crate::names::{MessageId, Name, Queue};
use crate::scenario::{Capability, Setting};

/// It fills one cache line.
#[repr(align(64))]
pub struct Call<'h> {
    pub ix: Ix,
    pub life: usize,
    pub delivered: &'h [Delivered],
    pub lowest_offset: i64,
    /// Whether its messages' offsets rise.
    pub ascends: bool,
    /// Where its records begin among the ledger's batches.
    pub(super) batch: Row,
    pub ended: Ix,
    pub outcome: Option<&'h Outcome>,
}

/// A call, and a position in its batch.
pub type Part = (Row, u32);

/// Whether a record passes the client's tag filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Yes,
    No,
    /// The subscription changed while it was on its way, or the client may never have read it.
    Maybe,
}

/// It fills two cache lines. The first ends with its offset, and has all that a walk through a tenure reads.
#[repr(C, align(64))]
pub struct Record {
    pub tenure: usize,
    pub received: Ix,
    /// The earliest that the client may have let go of it.
    pub settled: Ix,
    /// When the client has surely let go of it.
    pub surely_settled: Ix,
    /// The earliest that it or another copy for the same reader may have been settled.
    pub(super) safe: Ix,
    pull: u32,
    pub body_length: u32,
    pub wanted: Wanted,
    pub was_called: bool,
    /// Whether it was stored with the time at which a listener first began on it.
    pub started: bool,
    /// Whether the client asked again, as after a reply that came too late, and was not sent it again.
    pub(super) withdrawn: bool,
    /// Whether its consumer received a record on another queue that a listener call cannot be told from it.
    pub has_lookalike: bool,
    /// Whether its latest call showed exactly what is known to have been produced and stored.
    pub(super) shown_as_stored: bool,
    pub wire: Wire,
    /// Each call that held it.
    pub calls: SmallVec<[Part; 1]>,
    pub(super) hand_backs: Option<Row>,
    /// The first commit that went past it while it was unsettled.
    pub passed: Ix,
}

/// What a pull's reply said of a record.
#[derive(PartialEq, Eq)]
#[repr(C)]
pub struct Wire {
    pub offset: i64,
    pub commit_log_offset: i64,
    pub message: Option<MessageId>,
    pub reconsume_times: i32,
    /// Its tag's row, or one that does not exist.
    tag: Row,
}

/// A send-back, or a full copy sent to the retry topic.
#[derive(Clone, Copy)]
pub struct HandBack {
    pub ix: Ix,
    pub exchange: usize,
    /// The latest call that had held the record.
    pub after: Option<Part>,
}

/// One record's part in one call.
#[derive(Clone, Copy)]
pub struct Attempt<'l, 'h> {
    pub call: &'l Call<'h>,
    pub delivered: &'h Delivered,
    pub succeeded: bool,
    pub failed: bool,
}

impl Record {
    pub(super) fn new(
        stored: &history::Record,
        tag: Option<Row>,
        (tenure, pull): (usize, usize),
        received: Ix,
    ) -> Self {
        let history::Record {
            offset, commit_log_offset, message, reconsume_times, started, ..
        } = *stored;
        Self {
            tenure,
            received,
            settled: NEVER,
            surely_settled: NEVER,
            safe: NEVER,
            pull: pull as u32,
            body_length: 0,
            wanted: Wanted::Maybe,
            was_called: false,
            started,
            withdrawn: false,
            has_lookalike: false,
            shown_as_stored: false,
            wire: Wire {
                offset,
                commit_log_offset,
                message,
                reconsume_times,
                tag: tag.unwrap_or(Row::MAX),
            },
            calls: SmallVec::new(),
            hand_backs: None,
            passed: NEVER,
        }
    }

    /// The position in its tenure of the pull that first brought it.
    pub fn pull(&self) -> usize {
        self.pull as usize
    }

    /// Whether it had one call, which showed exactly what was produced and stored.
    pub fn was_shown_as_stored(&self) -> bool {
        self.shown_as_stored && self.calls.len() == 1
    }

    pub fn was_handed_back(&self) -> bool {
        self.hand_backs.is_some()
    }

    /// Whether it takes a place in the client's cache.
    pub fn kept(&self) -> bool {
        self.wanted == Wanted::Yes || self.was_called
    }

    /// Whether anyone who reads for the same group has made it safe before `ix`.
    pub fn is_safe(&self, ix: Ix) -> bool {
        self.safe < ix
    }
}

impl<'h> Ledger<'h> {
    pub fn tenure_of(&self, record: &Record) -> &Tenure {
        &self.tenures[record.tenure]
    }

    pub fn life_of(&self, record: &Record) -> &Life<'h> {
        self.owner(self.tenure_of(record))
    }

    pub fn queue_of(&self, record: &Record) -> &'h Queue {
        self.queue(self.tenure_of(record))
    }

    /// Whether it has no lookalike and no other tenure of its life can have had it, so that each call and hand-back
    /// taken for its own really is.
    pub fn is_sole_copy(&self, record: &Record) -> bool {
        self.lane(self.tenure_of(record)).tenures.len() == 1 && !record.has_lookalike
    }

    /// The record in a user's words.
    pub fn label(&self, record: &Record) -> String {
        let place = format!("offset {} of {}", record.wire.offset, self.queue_of(record));
        match record.wire.message {
            Some(message) => format!("message {message} ({place})"),
            None => format!("the record at {place}"),
        }
    }

    pub fn attempt(&self, (call, position): Part) -> Attempt<'_, 'h> {
        let (call, position) = (&self.calls[call], position as usize);
        // An orderly listener has no ack index.
        let judged_as = if self.lives[call.life].orderly { None } else { Some(position) };
        let succeeded = call.outcome.is_some_and(|outcome| match judged_as {
            Some(position) => outcome.succeeds(position),
            None => outcome.result == history::Returned::Success,
        });
        let failed = call.outcome.is_some() && !succeeded;
        Attempt { call, delivered: &call.delivered[position], succeeded, failed }
    }

    pub fn attempts<'l>(
        &'l self,
        record: &'l Record,
    ) -> impl DoubleEndedIterator<Item = Attempt<'l, 'h>> + Clone {
        record.calls.iter().map(|&part| self.attempt(part))
    }

    pub fn first_call(&self, record: &Record) -> Ix {
        record.calls.first().map_or(NEVER, |&(call, _)| self.calls[call].ix)
    }

    pub fn next_call(&self, record: &Record, after: Ix) -> Ix {
        let next = record.calls.partition_point(|&(call, _)| self.calls[call].ix <= after);
        record.calls.get(next).map_or(NEVER, |&(call, _)| self.calls[call].ix)
    }

    pub fn tag_of(&self, record: &Record) -> Option<&'h Name> {
        self.tags.get(record.wire.tag as usize).copied()
    }

    /// The record behind each message of a call, if the client received one.
    pub fn batch<'l>(
        &'l self,
        call: &Call,
    ) -> impl DoubleEndedIterator<Item = Option<&'l Record>> + Clone + use<'l, 'h> {
        let rows = &self.batches[call.batch as usize..][..call.delivered.len()];
        rows.iter().map(|row| row.map(|row| &self.records[row]))
    }

    pub fn interrupted(&self, call: &Call) -> Ix {
        self.interruptions.get(&call.ix).copied().unwrap_or(NEVER)
    }

    pub fn all_hand_backs(&self, record: &Record) -> &[HandBack] {
        record.hand_backs.map_or(&[], |row| &self.hand_backs[row])
    }

    /// The record's hand-backs after an event.
    pub fn hand_backs<'l>(
        &'l self,
        record: &'l Record,
        after: Ix,
    ) -> impl DoubleEndedIterator<Item = &'l Exchange<'h>> + Clone {
        let all = self.all_hand_backs(record);
        all[all.partition_point(|it| it.ix <= after)..]
            .iter()
            .map(|it| &self.exchanges[it.exchange])
    }

    /// Whether a hand-back came while no listener had returned the record.
    pub fn is_sweep(&self, hand_back: HandBack) -> bool {
        hand_back.after.is_none_or(|(call, _)| self.calls[call].ended > hand_back.ix)
    }

    pub(super) fn was_swept(&self, record: &Record) -> bool {
        self.all_hand_backs(record).iter().any(|&it| self.is_sweep(it))
    }

    /// Whether the record was old enough at `ix` for a sweep to take it.
    pub fn may_expire(&self, record: &Record, ix: Ix) -> bool {
        let life = self.life_of(record);
        let age = self.between(self.first_call(record).min(ix), ix) + self.slack;
        let timeout = life.known(Setting::ConsumeTimeout);
        self.history.header.declaration.can(Capability::Expiry)
            && !life.orderly
            && (record.started || timeout.is_none_or(|timeout| age >= timeout))
    }

    /// Whether a listener has been told to change this record's message before `ix`.
    pub fn mutated(&self, message: MessageId, before: Ix) -> bool {
        self.mutations.get(&message).is_some_and(|&ix| ix < before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_fill_the_cache_lines_that_they_are_laid_out_for() {
        assert_eq!([size_of::<Call>(), size_of::<Record>()], [64, 128]);
        assert!(std::mem::offset_of!(Record, wire.commit_log_offset) <= 64);
    }
}
