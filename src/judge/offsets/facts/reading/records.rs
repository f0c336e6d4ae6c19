//! The records that pulls brought, and which of them each listener call shows.
//!
//! A call names a message, a queue offset and mostly a commit-log offset, but no assignment and no
//! broker. So it is attributed to the newest record that fits.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use super::{Assignment, AssignmentId, Assignments, Wanted};
use crate::history::{self, Delivered, Pulled};
use crate::judge::facts::{
    Attempt, Call, CallId, EventId, Facts, InOrder, Incarnation, IncarnationId, Moment, Ms, Table,
    Timeline, id,
};
use crate::names::{MessageId, Queue};
use crate::scenario::Setting;

id! {
    /// Records are numbered in the order of their arrival.
    RecordId
}

/// A stored record as one assignment received it. Each replay of it is another `Record`.
pub struct Record<'f> {
    pub id: RecordId,
    pub assignment: AssignmentId,
    pub member: &'f Incarnation<'f>,
    pub queue: &'f Queue,
    pub stored: &'f history::Record,
    pub message: Option<MessageId>,
    pub offset: i64,
    pub received: EventId,
    /// The position in its assignment of the pull that first brought it.
    pub pull: usize,
    pub attempts: Vec<Attempt<'f>>,
    pub wanted: Wanted,
    /// Whether its consumer received a record on another queue that no call can be told from it.
    pub has_lookalike: bool,
    /// Whether the client asked for it again, as after a reply that came too late, and did not get it.
    pub(super) is_withdrawn: bool,
}

/// Each time that one consumer received one stored record, in the order of its assignments.
struct Receipts<'f> {
    consumer: &'f str,
    queue: &'f Queue,
    stored: &'f history::Record,
    records: Vec<RecordId>,
}

pub struct Records<'f> {
    time: Timeline<'f>,
    /// The members whose client sweeps.
    sweepers: BTreeSet<IncarnationId>,
    all: Table<RecordId, Record<'f>>,
    /// By message and queue offset.
    receipts: BTreeMap<(MessageId, i64), Vec<Receipts<'f>>>,
    /// The record behind each message of each call, if the client received one.
    batches: Table<CallId, Vec<Option<RecordId>>>,
}

impl<'f> Record<'f> {
    pub fn tag(&self) -> Option<&'f str> {
        self.stored.tag.as_deref()
    }

    pub fn was_called(&self) -> bool {
        !self.attempts.is_empty()
    }

    /// Whether it takes a place in the client's cache.
    pub fn is_kept(&self) -> bool {
        self.wanted == Wanted::Yes || self.was_called()
    }

    pub fn first_call(&self) -> Option<EventId> {
        self.attempts.first().map(|it| it.began())
    }

    pub fn next_call(&self, after: impl Moment) -> Option<EventId> {
        self.attempts.after(after).first().map(|it| it.began())
    }

    /// Whether it may still reach a listener at `now`: it never has, or its last call has failed.
    fn is_open(&self, now: EventId) -> bool {
        self.attempts.last().is_none_or(|last| last.failure().precedes(now))
    }
}

impl<'f> Records<'f> {
    /// In the order of their arrival.
    pub fn iter(&self) -> std::slice::Iter<'_, Record<'f>> {
        self.all.iter()
    }

    /// By offset.
    pub fn of<'r>(
        &'r self,
        assignment: &'r Assignment,
    ) -> impl DoubleEndedIterator<Item = &'r Record<'f>> + ExactSizeIterator + Clone {
        self.all.select(&assignment.records)
    }

    /// The records that an assignment's filter kept, by offset.
    pub fn kept<'r>(
        &'r self,
        assignment: &'r Assignment,
    ) -> impl DoubleEndedIterator<Item = &'r Record<'f>> + Clone {
        self.of(assignment).filter(|record| record.is_kept())
    }

    /// The kept records that arrived before an event.
    pub fn kept_before<'r>(
        &'r self,
        assignment: &'r Assignment,
        event: EventId,
    ) -> impl DoubleEndedIterator<Item = &'r Record<'f>> {
        let count = assignment.records.partition_point(|&id| self[id].received < event);
        self.all.select(&assignment.records[..count]).filter(|record| record.is_kept())
    }

    /// Every receipt of a message or of its retries, by any consumer.
    pub fn of_message(&self, message: MessageId) -> impl Iterator<Item = &Record<'f>> + Clone {
        let receipts = self.receipts.range((message, i64::MIN)..=(message, i64::MAX));
        receipts.flat_map(|(_, all)| all).flat_map(|it| self.all.select(&it.records))
    }

    /// The records of each message at each queue offset.
    pub fn by_offset(&self) -> impl Iterator<Item = impl Iterator<Item = &Record<'f>> + Clone> {
        self.receipts.values().map(|all| all.iter().flat_map(|it| self.all.select(&it.records)))
    }

    /// The other records of its consumer that no call can be told from a record, newest first.
    pub fn twins<'r>(&'r self, record: &'r Record) -> impl Iterator<Item = &'r Record<'f>> {
        let all = record.message.and_then(|message| self.receipts.get(&(message, record.offset)));
        let own = all.into_iter().flatten().filter(|it| {
            it.consumer == record.member.name()
                && it.stored.commit_log_offset == record.stored.commit_log_offset
        });
        own.flat_map(|it| self.all.select(&it.records).rev()).filter(|it| it.id != record.id)
    }

    /// The record behind each message of a call, if the client received one.
    pub fn batch(
        &self,
        call: &Call,
    ) -> impl DoubleEndedIterator<Item = Option<&Record<'f>>> + Clone + use<'_, 'f> {
        self.batches[call.id].iter().map(|id| id.map(|id| &self[id]))
    }

    /// What its consumer received of a record's message at the same offsets of another queue, as of
    /// another broker.
    pub fn lookalikes<'r>(&'r self, record: &'r Record) -> impl Iterator<Item = &'r Record<'f>> {
        let all = record.message.filter(|_| record.has_lookalike);
        let all = all.and_then(|message| self.receipts.get(&(message, record.offset)));
        let alike = all.into_iter().flatten().filter(|it| it.look_like(record));
        alike.flat_map(|it| self.all.select(&it.records))
    }

    /// Whether a record was old enough at an event for a sweep to take it.
    pub fn may_expire(&self, record: &Record, at: impl Moment) -> bool {
        let age: Ms = self.time.between(record.first_call(), at) + self.time.slack;
        let timeout = record.member.known(Setting::ConsumeTimeout);
        self.sweepers.contains(&record.member.id)
            && !record.member.orderly
            && (record.stored.started || timeout.is_none_or(|timeout| age >= timeout))
    }
}

/// What the walk changes.
impl<'f> Records<'f> {
    pub(super) fn new(facts: &Facts<'f>) -> Self {
        let (all, receipts, batches) = Default::default();
        let members = facts.members.iter();
        let sweepers = members.filter(|it| facts.roster.sweeps(it)).map(|it| it.id).collect();
        Self { time: facts.time, sweepers, all, receipts, batches }
    }

    /// Adds what the reply to an assignment's pull brought. Returns the records that are new to it.
    pub(super) fn receive(
        &mut self,
        assignment: &Assignment<'f>,
        pull: usize,
        pulled: &'f Pulled,
        now: EventId,
    ) -> Vec<RecordId> {
        let mut highest = self.of(assignment).next_back().map(|it| it.offset);
        for &id in assignment.records.iter().rev() {
            let record = &mut self.all[id];
            if record.offset < assignment.pulls[pull].offset {
                break;
            }
            let again = pulled.records.iter().find(|it| it.offset == record.offset);
            record.is_withdrawn |=
                record.pull < pull && record.offset < pulled.next && again.is_none();
            if let Some(stored) =
                again.filter(|it| it.message != record.message && !record.was_called())
            {
                self.replace(id, stored);
            }
        }
        let mut received = Vec::new();
        for stored in &pulled.records {
            if highest < Some(stored.offset) {
                highest = Some(stored.offset);
                received.push(self.add(assignment, pull, stored, now));
            }
        }
        received
    }

    fn add(
        &mut self,
        assignment: &Assignment<'f>,
        pull: usize,
        stored: &'f history::Record,
        received: EventId,
    ) -> RecordId {
        let (id, member, queue) = (self.all.next_id(), assignment.member, assignment.queue);
        self.all.push(Record {
            id,
            assignment: assignment.id,
            member,
            queue,
            stored,
            message: stored.message,
            offset: stored.offset,
            received,
            pull,
            attempts: Vec::new(),
            wanted: Wanted::Maybe,
            has_lookalike: false,
            is_withdrawn: false,
        });
        self.index(id);
        id
    }

    /// A pull that is repeated after a tail was lost finds another record at the same offset.
    fn replace(&mut self, id: RecordId, stored: &'f history::Record) {
        let record = &mut self.all[id];
        let all =
            record.message.and_then(|message| self.receipts.get_mut(&(message, record.offset)));
        if let Some(all) = all {
            all.iter_mut().for_each(|it| it.records.retain(|&other| other != id));
            all.retain(|it| !it.records.is_empty());
        }
        (record.stored, record.message) = (stored, stored.message);
        self.index(id);
    }

    fn index(&mut self, id: RecordId) {
        let Record { member, queue, stored, assignment, .. } = self.all[id];
        let Some(message) = stored.message else { return };
        let all = self.receipts.entry((message, stored.offset)).or_default();
        let consumer = member.name().as_str();
        let identity = (consumer, queue, stored.commit_log_offset);
        match all
            .iter_mut()
            .find(|it| (it.consumer, it.queue, it.stored.commit_log_offset) == identity)
        {
            // What a dropped assignment's long poll brings late must not count as the newest receipt.
            Some(Receipts { records, .. }) => {
                let earlier = records.partition_point(|&it| self.all[it].assignment < assignment);
                records.insert(earlier, id);
            }
            None => all.push(Receipts { consumer, queue, stored, records: vec![id] }),
        }
    }

    /// Adds a call's attempts to the records behind it, and returns those records.
    pub(super) fn attribute(
        &mut self,
        call: &'f Call<'f>,
        member: &Incarnation,
        assignments: &Assignments,
    ) -> impl Iterator<Item = &Record<'f>> + use<'_, 'f> {
        let behind = |shown| self.behind(member.name(), shown, call.began, assignments);
        let batch: Vec<_> = call.delivered.iter().map(behind).collect();
        for (attempt, &id) in call.attempts().zip(&batch) {
            id.into_iter().for_each(|id| self.all[id].attempts.push(attempt));
        }
        debug_assert_eq!(self.batches.next_id(), call.id);
        self.batches.push(batch);
        self.batch(call).flatten()
    }

    fn behind(
        &self,
        consumer: &str,
        shown: &Delivered,
        now: EventId,
        assignments: &Assignments,
    ) -> Option<RecordId> {
        let all = self.receipts.get(&(shown.message?, shown.queue_offset))?;
        let mut fitting = all.iter().filter(|it| it.consumer == consumer && it.fit(shown));
        // Records on two brokers can have the same offsets. Then the rest of the call tells them apart.
        let likelihood = |record: &Record| {
            let retries = i64::from(record.stored.reconsume_times) + record.attempts.len() as i64;
            let counts_on = retries == i64::from(shown.reconsume_times);
            let is_held = assignments[record.assignment].held_until.is_none();
            (record.queue.id == shown.queue_id, counts_on, record.is_open(now), is_held, record.id)
        };
        let receipts = match fitting.clone().count() {
            0 | 1 => fitting.next()?,
            _ => fitting.max_by_key(|it| self.all.select(&it.records).map(likelihood).max())?,
        };
        let mut newest_first = self.all.select(&receipts.records).rev();
        let newest = newest_first.next()?;
        // If the newest receipt is done with, the call may be one that a dropped assignment left waiting.
        let left_waiting = newest_first.next().filter(|it| {
            !newest.is_open(now) && it.member.id == newest.member.id && it.is_open(now)
        });
        Some(left_waiting.unwrap_or(newest).id)
    }

    /// Adds what is known only once the walk is over.
    pub(super) fn close(&mut self, wanted: impl Fn(&Record) -> Wanted) {
        for record in self.all.iter_mut() {
            record.wanted = wanted(record);
        }
        for all in self.receipts.values().filter(|all| all.len() > 1) {
            for &id in all.iter().flat_map(|it| &it.records) {
                self.all[id].has_lookalike = all.iter().any(|it| it.look_like(&self.all[id]));
            }
        }
    }
}

impl Receipts<'_> {
    fn fit(&self, shown: &Delivered) -> bool {
        match shown.commit_log_offset {
            Some(position) => position == self.stored.commit_log_offset,
            None => shown.reconsume_times >= self.stored.reconsume_times,
        }
    }

    fn look_like(&self, record: &Record) -> bool {
        self.consumer == record.member.name()
            && self.stored.commit_log_offset == record.stored.commit_log_offset
            && self.queue.id == record.queue.id
            && self.queue != record.queue
    }
}

impl<'f> Index<RecordId> for Records<'f> {
    type Output = Record<'f>;

    fn index(&self, id: RecordId) -> &Record<'f> {
        &self.all[id]
    }
}
