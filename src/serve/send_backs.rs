//! What became of one group's messages whose send-back no broker took.
//!
//! A sound client then sends a copy, tries again, or holds its commit at the message and gives it to
//! the listener again five seconds later. That last shows on the wire only as the wait. For example,
//! the send-back of offset 3 is refused at 0 s, and then:
//!
//! | Commits | Fate |
//! |---|---|
//! | 4 at 2 s | Lost: no retry comes so soon |
//! | 3 at 2 s, and 4 at 6 s | Kept |
//! | Only 4 at 6 s | Unseen: it may be either |
//!
//! An idle client may commit nothing for ten seconds, but each of its pulls carries its commit. So
//! the server ends the queue's long poll at the time of [`SendBacks::begin`] or [`SendBacks::refuse`].

use std::collections::BTreeMap;

use crate::history::Record;
use crate::names::{MessageId, Name, Queue};

/// How long Java and Go wait before they give such a message to the listener again.
const LOCAL_RETRY_MS: u64 = 5000;
/// How long a client may take to act on a refusal.
const REACTION_MS: u64 = 2000;
/// How long a client may wait for a reply that never comes, and then take to act.
const TIMEOUT_MS: u64 = 6000;

/// A broker name and a commit-log offset, by which a send-back names its record.
pub type RecordId = (Name, i64);

#[derive(Default)]
pub struct SendBacks {
    pulled: BTreeMap<RecordId, Pulled>,
    /// Those that no commit has passed, by queue and offset.
    open: BTreeMap<(Queue, i64), Attempt>,
    passed: BTreeMap<(Queue, i64), Passed>,
    /// Stored copies that do not say which of the open records they stand for.
    spare_copies: usize,
}

struct Pulled {
    place: (Queue, i64),
    message: Option<MessageId>,
}

/// A record's latest send-back.
struct Attempt {
    message: Option<MessageId>,
    /// When it was sent, or refused.
    at_ms: u64,
    has_failed: bool,
    /// From when a commit that stays at the record shows that the client keeps it.
    settled_ms: u64,
    is_kept: bool,
}

pub struct Passed {
    pub fate: Fate,
    pub member: Option<Name>,
    pub commit: i64,
    pub after_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Lost,
    Unseen,
    Kept,
}

impl SendBacks {
    /// A record that is pulled again is delivered again, whatever became of it before.
    pub fn pull(&mut self, queue: &Queue, records: &[Record]) {
        for record in records {
            let pulled = Pulled { place: (queue.clone(), record.offset), message: record.message };
            self.close(&pulled.place);
            self.pulled.insert((queue.broker.clone(), record.commit_log_offset), pulled);
        }
    }

    /// Returns the record's queue, and when the client's commit will tell what it did.
    pub fn begin(&mut self, record: &RecordId, at_ms: u64) -> Option<(Queue, u64)> {
        let Pulled { place, message } = self.pulled.get(record)?;
        let settled_ms = at_ms + TIMEOUT_MS;
        let attempt =
            Attempt { message: *message, at_ms, has_failed: false, settled_ms, is_kept: false };
        if !self.passed.contains_key(place) {
            self.open.insert(place.clone(), attempt);
        }
        Some((place.0.clone(), settled_ms))
    }

    /// The request never reached a broker, and the client is not told.
    pub fn drop_request(&mut self, record: &RecordId) {
        self.attempt(record).into_iter().for_each(|(_, attempt)| attempt.has_failed = true);
    }

    /// Returns what [`Self::begin`] does.
    pub fn refuse(&mut self, record: &RecordId, at_ms: u64) -> Option<(Queue, u64)> {
        let (queue, attempt) = self.attempt(record)?;
        (attempt.at_ms, attempt.settled_ms) = (at_ms, at_ms + REACTION_MS);
        attempt.has_failed = true;
        Some((queue.clone(), attempt.settled_ms))
    }

    pub fn accept(&mut self, record: &RecordId) {
        if let Some(place) = self.pulled.get(record).map(|it| it.place.clone()) {
            self.close(&place);
        }
    }

    /// A broker stored a whole copy. Only the scenario's own messages have an id to know it by.
    pub fn store_copy(&mut self, message: Option<MessageId>) {
        let original = message.and_then(|id| self.open.iter().find(|it| it.1.message == Some(id)));
        if let Some(place) = original.map(|it| it.0.clone()) {
            self.close(&place);
        } else if self.spare_copies < self.open.len() {
            self.spare_copies += 1;
        } else if let Some(place) = self.worst_passed() {
            self.close(&place);
        }
    }

    pub fn commit(&mut self, queue: &Queue, offset: i64, member: Option<&Name>, at_ms: u64) {
        let below = self.open.range((queue.clone(), i64::MIN)..(queue.clone(), offset));
        for place in below.map(|it| it.0.clone()).collect::<Vec<_>>() {
            let Some(attempt) = self.open.remove(&place) else { continue };
            if self.spare_copies > 0 {
                self.spare_copies -= 1;
                continue;
            }
            let after_ms = at_ms.saturating_sub(attempt.at_ms);
            let fate = match attempt {
                Attempt { is_kept: true, .. } => Fate::Kept,
                Attempt { has_failed: true, .. } if after_ms < LOCAL_RETRY_MS => Fate::Lost,
                _ => Fate::Unseen,
            };
            let member = member.cloned();
            self.passed.insert(place, Passed { fate, member, commit: offset, after_ms });
        }
        self.stay_at(queue, offset, at_ms);
    }

    /// The client's commit stands at `offset`. If it keeps that record, it keeps those behind it.
    pub fn stay_at(&mut self, queue: &Queue, offset: i64, at_ms: u64) {
        let place = (queue.clone(), offset);
        if self.open.get(&place).is_some_and(|it| !it.is_kept && it.settled_ms <= at_ms) {
            let behind = self.open.range_mut(place..=(queue.clone(), i64::MAX));
            behind.for_each(|(_, attempt)| attempt.is_kept = true);
        }
    }

    /// The client was told to move its offsets in `topic`, so what it then passes is not its doing.
    pub fn move_offsets(&mut self, topic: &Name) {
        self.open.retain(|(queue, _), _| queue.topic != *topic);
        self.spare_copies = self.spare_copies.min(self.open.len());
    }

    /// Whether a record of `queue` waits for its fate.
    pub fn awaits(&self, queue: &Queue) -> bool {
        self.open.range((queue.clone(), i64::MIN)..=(queue.clone(), i64::MAX)).next().is_some()
    }

    /// The queue and offset of each record that a commit has passed and that came to `fate`.
    pub fn with_fate(&self, fate: Fate) -> impl Iterator<Item = (&(Queue, i64), &Passed)> {
        self.passed.iter().filter(move |(_, passed)| passed.fate == fate)
    }

    /// A copy may stand for any record, so it is counted where it helps the client most.
    fn worst_passed(&self) -> Option<(Queue, i64)> {
        let mut worst = self.with_fate(Fate::Lost).chain(self.with_fate(Fate::Unseen));
        worst.next().map(|(place, _)| place.clone())
    }

    fn attempt(&mut self, record: &RecordId) -> Option<(&Queue, &mut Attempt)> {
        let place = &self.pulled.get(record)?.place;
        Some((&place.0, self.open.get_mut(place)?))
    }

    fn close(&mut self, place: &(Queue, i64)) {
        self.open.remove(place);
        self.passed.remove(place);
        self.spare_copies = self.spare_copies.min(self.open.len());
    }
}
