//! Pass: what became of each message, for each offset owner that subscribed to its topic.
//!
//! ```text
//! a listener succeeded on it or on a retry of it     consumed
//! it is in the group's dead-letter queue             dead-lettered
//! the offset is past it, and no listener saw it      skipped
//! the offset is past it, and its last call failed    dropped
//! the offset is not past it                          stranded
//! ```
//!
//! The last three are breaches, unless an [`Exemption`] explains them.

use std::collections::{BTreeMap, BTreeSet};

use super::early_commits::EarlyCommits;
use super::exemptions::{Exempted, Exemption, Exemptions};
use super::finishes::Finishes;
use super::lost_tails::TailLosses;
use super::reading::{Reading, Record};
use super::send_backs::SendBacks;
use crate::judge::facts::{
    EventId, Facts, InOrder, Incarnation, Moment, Ms, OffsetOwner, Produced, Window, events,
};
use crate::judge::outcomes::Waits;
use crate::judge::verdict::Fate;
use crate::names::Queue;

#[derive(Clone, Copy)]
pub struct MessageOutcome<'f> {
    pub owner: OffsetOwner<'f>,
    pub produced: &'f Produced<'f>,
    pub fate: Fate,
    pub deliveries: u32,
    pub exemption: Option<Exemption>,
    /// If no listener ever saw it: a stretch in which it waited too long with no excuse.
    pub overdue: Option<Window>,
    /// The events that show the exemption, or how the message was last seen.
    pub evidence: [Option<EventId>; 2],
}

impl MessageOutcome<'_> {
    /// Whether it ended as every message should.
    pub fn is_resolved(&self) -> bool {
        matches!(self.fate, Fate::Consumed | Fate::DeadLettered)
    }

    pub fn is_owed(&self) -> bool {
        !self.is_resolved() && self.exemption.is_none()
    }
}

/// By offset owner, and then by message.
pub struct Fates<'f>(pub Vec<MessageOutcome<'f>>);

impl<'f> Fates<'f> {
    pub(super) fn of(
        facts: &'f Facts<'f>,
        reading: &Reading<'f>,
        send_backs: &SendBacks<'f>,
        finishes: &Finishes,
        early_commits: &EarlyCommits,
        waits: &Waits<'f>,
    ) -> Self {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        facts.members.iter().for_each(|it| owners.entry(it.offset_owner()).or_default().push(it));
        let mut outcomes = Vec::new();
        for (&owner, members) in &owners {
            let topics: BTreeSet<_> =
                members.iter().flat_map(|it| it.subscriptions.iter()).map(|it| it.topic).collect();
            let mut pass = Pass {
                facts,
                reading,
                send_backs,
                finishes,
                early_commits,
                waits,
                owner,
                members,
                exemptions: Exemptions::new(
                    facts,
                    &reading.assignments,
                    early_commits,
                    owner,
                    members,
                ),
                tail_losses: TailLosses::new(facts, reading, early_commits, owner),
                positions: BTreeMap::new(),
            };
            let subscribed = facts.messages.iter().filter(|it| topics.contains(&it.queue.topic));
            outcomes.extend(subscribed.filter_map(|produced| pass.outcome(produced)));
        }
        debug_assert!(outcomes.iter().all(|it| !it.is_resolved() || it.exemption.is_none()));
        Self(outcomes)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, MessageOutcome<'f>> {
        self.0.iter()
    }
}

/// Works out the outcomes of one offset owner.
struct Pass<'p, 'f> {
    facts: &'f Facts<'f>,
    reading: &'p Reading<'f>,
    send_backs: &'p SendBacks<'f>,
    finishes: &'p Finishes,
    early_commits: &'p EarlyCommits,
    waits: &'p Waits<'f>,
    owner: OffsetOwner<'f>,
    members: &'p [&'f Incarnation<'f>],
    exemptions: Exemptions<'p, 'f>,
    tail_losses: TailLosses<'p, 'f>,
    /// For each queue, the offset from which the owner would go on.
    positions: BTreeMap<&'f Queue, i64>,
}

impl<'p, 'f> Pass<'p, 'f> {
    fn outcome(&mut self, produced: &'f Produced<'f>) -> Option<MessageOutcome<'f>> {
        let owner = self.owner;
        let records = self.reading.records.of_message(produced.id);
        let records = records.filter(|record| record.member.offset_owner() == owner);
        let (mut deliveries, mut succeeded) = (0, false);
        for attempt in records.clone().flat_map(|it| &it.attempts) {
            (deliveries, succeeded) = (deliveries + 1, succeeded || attempt.succeeded());
        }
        let is_finished = |it: &Record| it.is_kept() && self.finishes.earliest(it).is_some();
        let (fate, exemption, evidence) = if succeeded {
            (Fate::Consumed, None, [None; 2])
        } else if owner.consumer.is_some() && records.clone().any(is_finished) {
            (Fate::Dropped, Some(Exemption::NotOwed), [None; 2])
        } else if owner.consumer.is_none()
            && self.facts.messages.is_dead_letter(produced.id, owner.group)
        {
            (Fate::DeadLettered, None, [None; 2])
        } else {
            let original = records.clone().find(|record| !record.queue.is_retry());
            // A message that the broker never confirmed, and that nobody received, may not exist.
            let offset = produced.offset.or(original.map(|record| record.offset))?;
            self.unresolved(records, produced, offset)
        };
        // What happens after a stall does not undo it.
        let overdue = self
            .waits
            .overdue(owner, produced.id)
            .filter(|_| deliveries == 0 && fate != Fate::DeadLettered);
        let exemption = exemption.filter(|_| overdue.is_none());
        Some(MessageOutcome { owner, produced, fate, deliveries, exemption, overdue, evidence })
    }

    /// The fate of a message that no listener finished and that is no dead letter.
    fn unresolved(
        &mut self,
        records: impl Iterator<Item = &'p Record<'f>> + Clone,
        produced: &'f Produced<'f>,
        offset: i64,
    ) -> (Fate, Option<Exemption>, [Option<EventId>; 2]) {
        let send_backs = records.clone().flat_map(|record| {
            self.send_backs.of_record(record).iter().map(move |it| (record, it))
        });
        let accepted = send_backs.filter(|(_, it)| it.accepted().is_some());
        let last_send_back = accepted.max_by_key(|(_, it)| it.sent);
        let last_retry = last_send_back.map(|(source, it)| (source, it.sent));
        let passed_by = match last_retry {
            Some((_, sent)) => self.exemptions.of_retry(sent),
            None => self.exemptions.of_original(produced, offset),
        };
        // A record that came after the cause, as after a reset to the beginning, was owed again.
        let was_lost_since = |cause: Option<EventId>| {
            records
                .clone()
                .any(|it| cause.precedes(it.received) && self.early_commits.passed(it).is_some())
        };
        if let Some((fate, Exempted { exemption, evidence })) =
            passed_by.filter(|(_, it)| !was_lost_since(it.evidence[1]))
        {
            return (fate, Some(exemption), evidence);
        }

        let latest = records
            .clone()
            .max_by_key(|it| (it.queue.is_retry(), it.stored.reconsume_times, it.received));
        // A new owner may have received the returned record once more. That is not its retry.
        let awaited_retry = last_retry
            .filter(|&(source, sent)| {
                latest.is_none_or(|it| it.stored == source.stored || it.received < sent)
            })
            .map(|(_, sent)| sent);
        let retry_due = last_send_back.filter(|_| awaited_retry.is_some());
        let retry_due =
            retry_due.map(|(source, it)| it.due(source, self.facts.header, self.facts.time));
        if let Some(it) = self.lost_by_cluster(records.clone(), produced, offset, retry_due) {
            let fate =
                if records.clone().any(Record::was_called) { Fate::Dropped } else { Fate::Skipped };
            return (fate, Some(it.exemption), it.evidence);
        }
        let may_yet_be_read =
            latest.is_none() && self.tail_losses.may_yet_be_read(produced, offset);
        let (queue, offset) = match last_retry.and(latest) {
            Some(record) => (record.queue, record.offset),
            None => (produced.queue, offset),
        };
        let attempts = records.flat_map(|record| &record.attempts);
        let last_seen = attempts.map(|it| it.failure().unwrap_or(it.began())).max();
        let passed = latest.and_then(|it| self.early_commits.passed(it));
        let evidence = events![last_seen, awaited_retry.or(passed)];
        if awaited_retry.is_none() && self.position(queue) > offset && !may_yet_be_read {
            return (
                if last_seen.is_none() { Fate::Skipped } else { Fate::Dropped },
                None,
                evidence,
            );
        }
        let topic = if last_retry.is_some() { &self.members[0].retry_topic } else { &queue.topic };
        match self.exemptions.of_stranded(topic, queue) {
            Some(Exempted { exemption, evidence }) => (Fate::Stranded, Some(exemption), evidence),
            None => (Fate::Stranded, None, evidence),
        }
    }

    fn lost_by_cluster(
        &mut self,
        records: impl Iterator<Item = &'p Record<'f>> + Clone,
        produced: &'f Produced<'f>,
        offset: i64,
        retry_due: Option<Ms>,
    ) -> Option<Exempted> {
        let (losses, is_received) = (&self.tail_losses, records.clone().next().is_some());
        if let Some(lost) = losses.took(produced, records.clone(), self.send_backs) {
            // After an earlier loss, a commit may be about the records that had these offsets before.
            let is_first = self.facts.tails.of_queue(produced.queue).before(lost).is_empty();
            let was_skipped = !is_received
                && is_first
                && self.exemptions.position_at(produced.queue, lost) > offset;
            return (!was_skipped)
                .then(|| Exemption::TailLost.shown_by(events![produced.event, lost]));
        }
        let evidence = match retry_due {
            Some(due) => losses.left_retry_behind(due),
            None => losses.gave_up(records.clone()).or_else(|| {
                let is_passed = !records.clone().any(|it| losses.is_answered_for(it))
                    && !losses.may_yet_be_read(produced, offset);
                losses.left_behind(produced, offset).filter(|_| is_passed)
            }),
        };
        evidence.map(|it| Exemption::BeyondEnd.shown_by(it))
    }

    fn position(&mut self, queue: &'f Queue) -> i64 {
        *self.positions.entry(queue).or_insert_with(|| {
            let assignments = &self.reading.assignments;
            let consumer_queues = assignments.of_owner(self.owner, queue);
            let commit =
                consumer_queues.clone().filter_map(|it| it.commits.last()).max_by_key(|it| it.sent);
            let latest = consumer_queues
                .filter_map(|it| assignments.latest(it, None))
                .max_by_key(|it| it.opened);
            let own = latest.map(|it| match self.owner.consumer {
                Some(_) => self.early_commits.watermark(it, None),
                None => it.start,
            });
            commit.map(|it| it.offset).max(own).unwrap_or(0)
        })
    }
}
