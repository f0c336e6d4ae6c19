//! Pass: when each record was finished, so that a commit may pass it.
//!
//! A record is finished once it has been filtered out, has succeeded, or has been accepted back by
//! the broker. A broadcasting client also finishes a record that its concurrent listener failed.
//!
//! ```text
//! 1s  a's listener fails on message 3
//! 1s  a sends it back
//! 9s  the broker's success reaches a       finished at the earliest: a may have given up by now
//! 14s a's listener succeeds on message 3   finished at the latest
//! ```
//!
//! A check that accuses a client of haste uses the earliest. One that accuses it of delay uses the latest.

use std::collections::BTreeMap;

use super::reading::{Reading, Record, RecordId};
use super::send_backs::{SendBack, SendBacks};
use crate::judge::facts::{Attempt, EventId, Facts, InOrder, Moment, Table};

#[derive(Clone, Copy)]
struct Finish {
    earliest: Option<EventId>,
    latest: Option<EventId>,
    passable: Option<EventId>,
}

pub struct Finishes(Table<RecordId, Finish>);

impl Finishes {
    pub(super) fn of(facts: &Facts, reading: &Reading, send_backs: &SendBacks) -> Self {
        let pass = Pass { facts, reading, send_backs };
        let finish = |record: &Record| {
            let (earliest, latest) = match record.is_kept() {
                true => (pass.earliest(record), pass.latest(record)),
                false => (Some(record.received), Some(record.received)),
            };
            debug_assert!(!latest.precedes(earliest));
            Finish { earliest, latest, passable: earliest.or_sooner(pass.resent_by_owner(record)) }
        };
        let mut finishes = Self(reading.records.iter().map(finish).collect());
        for records in reading.records.by_offset().filter(|it| it.clone().nth(1).is_some()) {
            finishes.share(reading, records);
        }
        finishes
    }

    /// Lets the finish of each receipt of a stored record count for its offset owner's other receipts.
    /// After a reset to the beginning the record is owed again, so a finish from before does not count.
    fn share<'r>(
        &mut self,
        reading: &Reading,
        records: impl Iterator<Item = &'r Record<'r>> + Clone,
    ) {
        let place = |record: &Record<'r>| (record.member.offset_owner(), record.queue);
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for record in records.clone().filter(|it| it.is_kept()) {
            by_place.entry(place(record)).or_default().extend(self.earliest(record));
        }
        by_place.values_mut().for_each(|finishes| finishes.sort_unstable());
        for record in records {
            let all = by_place.get(&place(record)).map_or(&[][..], Vec::as_slice);
            let owed_again = reading.assignments[record.assignment].rewound;
            let first = owed_again.map_or(all, |reset| all.after(reset)).first().copied();
            let lookalikes = reading.records.lookalikes(record).filter(|it| it.is_kept());
            let others = lookalikes.map(|it| self.earliest(it)).chain([first]);
            self.0[record.id].passable = others.fold(self.passable(record), Moment::or_sooner);
        }
    }

    /// The earliest that the client may have let go of a record.
    pub fn earliest(&self, record: &Record) -> Option<EventId> {
        self.0[record.id].earliest
    }

    /// When the client has surely let go of a record.
    pub fn latest(&self, record: &Record) -> Option<EventId> {
        self.0[record.id].latest
    }

    /// The earliest that anyone who shares the record's offset may have finished it. After this event,
    /// passing the record loses nothing.
    pub fn passable(&self, record: &Record) -> Option<EventId> {
        self.0[record.id].passable
    }
}

struct Pass<'p> {
    facts: &'p Facts<'p>,
    reading: &'p Reading<'p>,
    send_backs: &'p SendBacks<'p>,
}

impl Pass<'_> {
    fn earliest(&self, record: &Record) -> Option<EventId> {
        // A lookalike's call may have been this record's.
        let lookalikes = self.reading.records.lookalikes(record);
        let borrowed = lookalikes.flat_map(|it| it.attempts.after(record.received));
        let calls = record.attempts.iter().chain(borrowed).filter_map(|&it| finish(record, it));
        let accepted = self.send_backs.of_record(record).iter().filter_map(SendBack::accepted);
        let own = calls.chain(accepted).min().or_sooner(self.resent_after_refusal(record));
        own.or_sooner(self.resent_by_guess(record, own))
    }

    fn latest(&self, record: &Record) -> Option<EventId> {
        let (last, all) = (record.attempts.last(), self.send_backs.of_record(record));
        let since = last.map_or(all, |it| all.after(it.began()));
        let received = since.iter().filter(|it| self.reading.faults.received_in_time(it.exchange));
        let finishes =
            received.filter_map(SendBack::accepted).chain(last.and_then(|&it| finish(record, it)));
        finishes.min().filter(|_| !record.has_lookalike)
    }

    /// A fallback send that followed this record's refused send-back may have been its own, although
    /// it was attributed to another record of the message.
    fn resent_after_refusal(&self, record: &Record) -> Option<EventId> {
        let refused =
            self.send_backs.of_record(record).first().filter(|it| it.accepted().is_none())?;
        let later = self.send_backs.fallbacks(record).after(refused.sent);
        first_accepted(later, |it| it.exchange.member == refused.exchange.member)
    }

    /// So may a fallback send that fitted several records. A cut connection can swallow the send-back
    /// that would have told them apart.
    fn resent_by_guess(&self, record: &Record, before: Option<EventId>) -> Option<EventId> {
        let first = record.attempts.first()?;
        let later = self.send_backs.fallbacks(record).after(first.began()).before(before);
        first_accepted(later, |it| {
            let sender = it.exchange.member.map(|id| self.facts.members[id].name());
            let is_due = || {
                first.failure().precedes(it.sent)
                    || self.reading.records.may_expire(record, it.sent)
            };
            it.is_ambiguous && sender == Some(record.member.name()) && is_due()
        })
    }

    /// Whichever record it came from, an accepted fallback send keeps the message alive for its owner.
    fn resent_by_owner(&self, record: &Record) -> Option<EventId> {
        let owner = Some(record.member.offset_owner());
        first_accepted(self.send_backs.fallbacks(record).after(record.received), |it| {
            it.exchange.member.map(|id| self.facts.members[id].offset_owner()) == owner
        })
    }
}

/// When an attempt finished its record, if it did.
fn finish(record: &Record, attempt: Attempt) -> Option<EventId> {
    let drops_failures = record.member.broadcasting && !record.member.orderly;
    attempt.ended().filter(|_| attempt.succeeded() || drops_failures)
}

/// When the broker first accepted one of the sends that `counts` picks.
fn first_accepted(sends: &[SendBack], counts: impl Fn(&SendBack) -> bool) -> Option<EventId> {
    let mut first = None;
    for send in sends {
        if first.precedes(send.sent) {
            break;
        } else if counts(send) {
            first = first.or_sooner(send.accepted());
        }
    }
    first
}
