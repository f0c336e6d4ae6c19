//! Which messages a lost tail took from one offset owner, and so are the cluster's loss.
//!
//! ```text
//! a has read up to offset 50, and finished all but offset 38
//! the queue loses offsets 40 to 49       those that a had not consumed are lost with the tail
//! five messages take offsets 40 to 44
//! a pulls from 50, and is moved to 45    those five are passed, and so is offset 38
//! a message takes offset 45              it is owed
//! ```

use std::collections::BTreeMap;

use super::early_commits::EarlyCommits;
use super::reading::{Assignment, Pull, Reading, Record};
use super::send_backs::SendBacks;
use crate::history::code;
use crate::judge::facts::{EventId, Facts, InOrder, Moment, Ms, OffsetOwner, Produced};
use crate::names::{Queue, dead_letter_topic, retry_topic};

/// How an owner went on with a queue after its end had gone back.
#[derive(Clone, Copy)]
struct Resumption {
    /// The highest offset at which it rightly went on, with the first answer that it had there.
    carried: Option<(i64, Option<EventId>)>,
    /// How far the answers have since brought it.
    read_to: i64,
}

/// Of a pull that named a next offset. A slave answers an offset beyond its end by repeating it.
fn is_in_range(pull: &Pull) -> bool {
    let is_repeated =
        pull.code() == Some(code::PULL_RETRY_IMMEDIATELY) && pull.next == Some(pull.offset);
    !pull.is_moved() && !is_repeated
}

pub struct TailLosses<'p, 'f> {
    facts: &'f Facts<'f>,
    reading: &'p Reading<'f>,
    early_commits: &'p EarlyCommits,
    owner: OffsetOwner<'f>,
    /// By the event of each loss.
    resumptions: BTreeMap<EventId, Resumption>,
}

impl<'p, 'f> TailLosses<'p, 'f> {
    pub fn new(
        facts: &'f Facts<'f>,
        reading: &'p Reading<'f>,
        early_commits: &'p EarlyCommits,
        owner: OffsetOwner<'f>,
    ) -> Self {
        let mut losses =
            Self { facts, reading, early_commits, owner, resumptions: BTreeMap::new() };
        for queue in facts.tails.queues() {
            let mut furthest = 0;
            for &(lost, offsets) in facts.tails.of_queue(queue) {
                furthest = offsets.end.max(furthest);
                losses.resumptions.insert(lost, losses.resumption(queue, lost, furthest));
            }
        }
        losses
    }

    /// No position from before the loss lies beyond `furthest`.
    fn resumption(&self, queue: &'f Queue, lost: EventId, furthest: i64) -> Resumption {
        let assignments = &self.reading.assignments;
        let (mut carried, mut read_to) = (None::<(i64, Option<EventId>)>, 0);
        for assignment in assignments.of_owner(self.owner, queue).flat_map(|it| assignments.on(it))
        {
            let first = assignment.pulls.before(lost).len().saturating_sub(1);
            let is_answered = |it: &&Pull| it.next.is_some() && lost.precedes(it.replied);
            let pulls = assignment.pulls[first..].iter().filter(is_answered);
            let reads_on = |it: &&Pull| lost < it.sent && is_in_range(it);
            read_to =
                pulls.clone().filter(reads_on).filter_map(|it| it.next).fold(read_to, i64::max);
            // A reply that was under way at the loss may still be from the old log.
            let mut own = None;
            for pull in pulls.take_while(|it| it.offset <= furthest || it.is_moved()) {
                let is_moved =
                    pull.is_moved() && self.reading.faults.received_in_time(pull.exchange);
                let moved_back = pull.next.filter(|&to| is_moved && to < pull.offset);
                own = Some((moved_back.unwrap_or(pull.offset), pull.replied));
                if is_moved || reads_on(&pull) {
                    break;
                }
            }
            let own = own.filter(|it| it.0 <= furthest);
            carried = carried.into_iter().chain(own).max_by_key(|it| it.0);
        }
        Resumption { carried, read_to }
    }

    fn asked_for(&self, record: &Record) -> EventId {
        self.reading.assignments[record.assignment].pulls[record.pull].sent
    }

    /// Whether its member passed a record or still has it. One that gave the queue up in good order
    /// cannot help it if another goes on from its position of before the loss.
    pub fn is_answered_for(&self, record: &Record) -> bool {
        self.early_commits.passed(record).is_some()
            || self.reading.assignments[record.assignment].held_until.is_none()
    }

    /// The loss that took the last copy of a message which the owner could have read.
    pub fn took(
        &self,
        produced: &Produced,
        mut records: impl Iterator<Item = &'p Record<'f>>,
        send_backs: &SendBacks,
    ) -> Option<EventId> {
        let is_ours = |queue: &Queue| {
            queue == produced.queue
                || [retry_topic, dead_letter_topic]
                    .iter()
                    .any(|of| of(self.owner.group) == queue.topic)
        };
        let &(lost, _) =
            self.facts.tails.of_message(produced.id).iter().rfind(|it| is_ours(it.1))?;
        let is_owed = |record: &Record| {
            let sent_since = send_backs.of_record(record).after(lost);
            (lost < self.asked_for(record) && self.is_answered_for(record))
                || self.early_commits.passed(record).precedes(lost)
                || sent_since.iter().any(|it| it.accepted().is_some())
        };
        (!records.any(is_owed)).then_some(lost)
    }

    /// The losses after which a message's offset was, or became, a reused one.
    fn reuses(
        &self,
        produced: &Produced,
        offset: i64,
    ) -> impl Iterator<Item = (EventId, Resumption)> {
        let own = self.facts.tails.of_message(produced.id).iter().find(|it| it.1 == produced.queue);
        let all = self.facts.tails.of_queue(produced.queue).before(own.map(|it| it.0));
        let reused = all.iter().filter(move |(_, offsets)| offsets.contains(&offset));
        reused.map(|(lost, _)| (*lost, self.resumptions[lost]))
    }

    /// The loss that left the owner's position beyond a message which it then never received.
    pub fn left_behind(&self, produced: &Produced, offset: i64) -> Option<[Option<EventId>; 2]> {
        self.reuses(produced, offset).find_map(|(lost, it)| {
            let (_, answered) = it.carried.filter(|&(position, _)| offset < position)?;
            Some([Some(lost), answered])
        })
    }

    /// Whether only a position from before a loss lies beyond a message, so that it may yet be read.
    pub fn may_yet_be_read(&self, produced: &Produced, offset: i64) -> bool {
        self.reuses(produced, offset).any(|(_, it)| it.read_to <= offset)
    }

    /// As [`Self::left_behind`], for a retry that fell due at `due`. Its offset is not known.
    pub fn left_retry_behind(&self, due: Ms) -> Option<[Option<EventId>; 2]> {
        let (Facts { tails, time, .. }, topic) = (self.facts, retry_topic(self.owner.group));
        let mut losses =
            tails.queues().filter(|it| it.topic == topic).flat_map(|it| tails.of_queue(it));
        losses.find_map(|&(lost, offsets)| {
            let (position, answered) = self.resumptions[&lost].carried?;
            (offsets.start < position && due <= time.at(answered)).then_some([Some(lost), answered])
        })
    }

    /// The loss and the move that made the owner give up the last record that it had of a message.
    pub fn gave_up(
        &self,
        records: impl Iterator<Item = &'p Record<'f>> + Clone,
    ) -> Option<[Option<EventId>; 2]> {
        let moved_back = |assignment: &Assignment, lost, offset| {
            let is_it = |it: &&Pull| {
                it.is_moved() && it.next.is_some_and(|to| offset < to && to < it.offset)
            };
            assignment
                .pulls
                .iter()
                .rev()
                .take_while(|it| Moment::precedes(lost, it.replied))
                .find(is_it)?
                .replied
        };
        records.clone().find_map(|record| {
            let &(lost, _) = self.facts.tails.of_queue(record.queue).first()?;
            let moved =
                moved_back(&self.reading.assignments[record.assignment], lost, record.offset)?;
            let is_owed = |it: &Record| {
                (moved < self.asked_for(it) && self.is_answered_for(it))
                    || self.early_commits.passed(it).is_some()
            };
            (!records.clone().any(is_owed)).then_some([Some(lost), Some(moved)])
        })
    }
}
