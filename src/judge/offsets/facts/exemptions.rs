//! Why an offset owner is not to blame for a message that it never finished.
//!
//! Many messages share one reason, so each search of the history is made once and remembered.

use std::collections::BTreeMap;

use super::reading::{Assignment, Assignments};
use crate::history::Kind;
use crate::judge::facts::{
    EventId, Facts, IDLE, InOrder, Incarnation, Moment, OffsetOwner, Produced, events, matches_tag,
};
use crate::judge::verdict::Fate;
use crate::names::Queue;
use crate::scenario::End;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exemption {
    /// It never matched, or failed where failures are dropped.
    NotOwed,
    NoConsumer,
    TagsDiffer,
    TopicsDiffer,
    DuplicateClientId,
    MixedModes,
    UnreadQueue,
    NoRetryQueue,
    Retention,
    Reset,
    /// It was stored before its owner first ran, and the owner starts at the end or at a time.
    BeforeStart,
    /// It came after the owner's start, but before the client first looked at its queue.
    LateStart,
    /// A start position was computed afresh, since none had been stored or it was lost.
    OffsetsLost,
}

/// An exemption and its evidence.
#[derive(Clone, Copy)]
pub struct Exempted {
    pub exemption: Exemption,
    pub evidence: [Option<EventId>; 2],
}

impl Exemption {
    fn shown_by(self, evidence: [Option<EventId>; 2]) -> Exempted {
        Exempted { exemption: self, evidence }
    }
}

type TopicAndTag<'f> = (&'f str, Option<&'f str>);

/// Finds the exemptions of one offset owner.
pub struct Exemptions<'p, 'f> {
    facts: &'f Facts<'f>,
    assignments: &'p Assignments<'f>,
    owner: OffsetOwner<'f>,
    members: &'p [&'f Incarnation<'f>],
    filters: BTreeMap<TopicAndTag<'f>, Option<(Fate, Exempted)>>,
    skips: BTreeMap<&'f Queue, Skips>,
    /// When an assignment began at the end of a retry queue, for want of an offset.
    fresh_retry_starts: Option<Vec<EventId>>,
    /// By the topic that a message waits on, and the queue where it was last seen.
    stalls: BTreeMap<(&'f str, &'f Queue), Option<Exempted>>,
}

/// All that rightly moved an owner ahead on one queue, in order.
struct Skips {
    /// Each deletion by retention that went further than the ones before, with the lowest offset left.
    trims: Vec<(EventId, i64)>,
    resets_to_end: Vec<EventId>,
    /// Fresh starts on this queue, keeping only those that raised the offset.
    fresh_starts: Vec<FreshStart>,
    first_subscribed: Option<EventId>,
}

/// An assignment that rightly started from the queue's end, or from a time.
struct FreshStart {
    offset: i64,
    /// The lowest offset at which an earlier assignment started.
    lowest_before: Option<i64>,
    evidence: [Option<EventId>; 2],
}

impl<'p, 'f> Exemptions<'p, 'f> {
    pub fn new(
        facts: &'f Facts<'f>,
        assignments: &'p Assignments<'f>,
        owner: OffsetOwner<'f>,
        members: &'p [&'f Incarnation<'f>],
    ) -> Self {
        let (filters, skips, fresh_retry_starts, stalls) = Default::default();
        Self { facts, assignments, owner, members, filters, skips, fresh_retry_starts, stalls }
    }

    /// What rightly passed a message of which the broker accepted no retry.
    pub fn of_original(
        &mut self,
        produced: &Produced<'f>,
        offset: i64,
    ) -> Option<(Fate, Exempted)> {
        let (queue, tag) = (produced.queue, produced.content.tag.as_deref());
        let key = (queue.topic.as_str(), tag);
        if !self.filters.contains_key(&key) {
            self.filters.insert(key, self.filtered(&queue.topic, tag));
        }
        if let Some(filtered) = self.filters[&key] {
            return Some(filtered);
        }
        if !self.skips.contains_key(queue) {
            self.skips.insert(queue, self.find_skips(queue));
        }
        let skips = &self.skips[queue];
        let by_operator = self.skipped_by_operator(skips, produced.event, offset);
        Some((Fate::Skipped, by_operator.or_else(|| skips.started_past(produced.event, offset))?))
    }

    /// What rightly passed a message whose last retry was asked for at `sent`.
    pub fn of_retry(&mut self, sent: EventId) -> Option<(Fate, Exempted)> {
        if self.facts.header.scenario.broker.retry_queues == 0 {
            return Some((Fate::Dropped, Exemption::NoRetryQueue.shown_by(events![sent, None])));
        }
        // With `timestamp`, a retry queue that has no offset starts at its end.
        let starts = self.fresh_retry_starts.get_or_insert_with(|| {
            let is_fresh = |it: &&Assignment| {
                it.member.offset_owner() == self.owner
                    && it.queue.is_retry()
                    && it.start > 0
                    && it.found_nothing_stored()
                    && it.fresh_start().is_some()
            };
            self.assignments.iter().filter(is_fresh).map(|it| it.opened).collect()
        });
        let fresh = *starts.after(sent).first()?;
        Some((Fate::Dropped, Exemption::OffsetsLost.shown_by(events![sent, fresh])))
    }

    /// Why a message still waits on `topic`.
    pub fn of_stranded(&mut self, topic: &'f str, queue: &'f Queue) -> Option<Exempted> {
        if !self.stalls.contains_key(&(topic, queue)) {
            self.stalls.insert((topic, queue), self.stalled(topic, queue));
        }
        self.stalls[&(topic, queue)]
    }

    fn filtered(&self, topic: &str, tag: Option<&str>) -> Option<(Fate, Exempted)> {
        let wants = |member: &Incarnation| {
            member.subscriptions.to(topic).iter().any(|it| matches_tag(it.tags, tag))
        };
        let Some(wanting) = self.members.iter().find(|member| wants(member)) else {
            return Some((Fate::Filtered, Exemption::NotOwed.shown_by([None; 2])));
        };
        // The broker filters by one expression for the whole group, which may outlast its member.
        let group = self.facts.members.of_group(self.owner.group);
        let (rival, narrower) = group
            .flat_map(|member| member.subscriptions.to(topic).iter().map(move |it| (member, it)))
            .filter(|(_, it)| !matches_tag(it.tags, tag))
            .max_by_key(|(member, _)| member.name() != wanting.name())?;
        let evidence = events![wanting.commanded, narrower.commanded];
        Some(match rival.name() == wanting.name() {
            true => (Fate::Filtered, Exemption::NotOwed.shown_by(evidence)),
            false => (Fate::Skipped, Exemption::TagsDiffer.shown_by(evidence)),
        })
    }

    fn find_skips(&self, queue: &'f Queue) -> Skips {
        let (mut trims, mut resets_to_end) = (Vec::<(EventId, i64)>::new(), Vec::new());
        for (event, kind) in self.facts.control.iter() {
            match kind {
                Kind::Trimmed { queue: trimmed, below }
                    if trimmed == queue && trims.last().is_none_or(|last| last.1 < *below) =>
                {
                    trims.push((event, *below))
                }
                Kind::OffsetReset { group, topic, to: End::Last }
                    if group == self.owner.group && *topic == queue.topic =>
                {
                    resets_to_end.push(event)
                }
                _ => {}
            }
        }
        let spans = self.members.iter().flat_map(|member| member.topics());
        let first_subscribed =
            spans.filter(|it| *it.topic == queue.topic).filter_map(|it| it.from).min();
        Skips { trims, resets_to_end, fresh_starts: self.fresh_starts(queue), first_subscribed }
    }

    fn fresh_starts(&self, queue: &'f Queue) -> Vec<FreshStart> {
        let consumer_queues = self.assignments.of_owner(self.owner, queue);
        let mut assignments: Vec<_> =
            consumer_queues.flat_map(|it| self.assignments.on(it)).collect();
        assignments.sort_unstable_by_key(|it| it.opened);
        let (mut starts, mut lowest_before) = (Vec::<FreshStart>::new(), None);
        for assignment in assignments {
            let offset = assignment.start;
            if let Some(query) = assignment.fresh_start()
                && (self.owner.consumer.is_some() || assignment.found_nothing_stored())
                && starts.last().is_none_or(|last| last.offset < offset)
            {
                let evidence = events![query.replied(), assignment.opened];
                starts.push(FreshStart { offset, lowest_before, evidence });
            }
            lowest_before = Some(offset.min(lowest_before.unwrap_or(offset)));
        }
        starts
    }

    fn skipped_by_operator(
        &self,
        skips: &Skips,
        produced: EventId,
        offset: i64,
    ) -> Option<Exempted> {
        let Skips { trims, resets_to_end: resets, .. } = skips;
        let trim =
            trims.get(trims.partition_point(|&(_, below)| below <= offset)).map(|&(trimmed, _)| {
                let was_running = self.members[0].commanded < trimmed;
                (if was_running { Exemption::Retention } else { Exemption::NotOwed }, trimmed)
            });
        let long_before =
            resets.partition_point(|&it| self.facts.time.between(it, produced) > IDLE);
        let reset = resets.get(long_before).map(|&reset| (Exemption::Reset, reset));
        let (exemption, event) = trim.into_iter().chain(reset).min_by_key(|&(_, event)| event)?;
        Some(exemption.shown_by(events![produced, event]))
    }

    fn stalled(&self, topic: &str, queue: &Queue) -> Option<Exempted> {
        let reading = self.members.iter().find(|it| it.survives() && it.subscribes_at_end(topic));
        let Some(reading) = reading else { return Some(Exemption::NoConsumer.shown_by([None; 2])) };
        let shape = self.facts.control.iter().rev().find_map(|(event, kind)| match kind {
            Kind::TopicSet { topic: set, broker, read_queues, .. }
                if set == topic && *broker == queue.broker =>
            {
                Some((event, *read_queues))
            }
            _ => None,
        });
        if let Some((set, _)) = shape.filter(|&(_, read)| topic == queue.topic && queue.id >= read)
        {
            return Some(Exemption::UnreadQueue.shown_by(events![set, None]));
        }
        let group = self.facts.members.of_group(self.owner.group).filter(|it| it.survives());
        if let Some(other) = group.clone().find(|it| it.broadcasting != reading.broadcasting) {
            return Some(
                Exemption::MixedModes.shown_by(events![reading.commanded, other.commanded]),
            );
        } else if let Some(other) = group.clone().find(|it| !it.subscribes_at_end(topic)) {
            let since = other
                .subscriptions
                .to(topic)
                .last()
                .map_or(Some(other.commanded), |it| it.superseded);
            return Some(Exemption::TopicsDiffer.shown_by(events![reading.commanded, since]));
        }
        let mut named = group.clone().filter(|it| !it.broadcasting && it.config.instance.is_some());
        named.find_map(|one| {
            let twin = group.clone().find(|it| {
                it.commanded > one.commanded
                    && it.config.instance == one.config.instance
                    && it.client_id() == one.client_id()
            })?;
            Some(Exemption::DuplicateClientId.shown_by(events![one.commanded, twin.commanded]))
        })
    }
}

impl Skips {
    fn started_past(&self, produced: EventId, offset: i64) -> Option<Exempted> {
        let starts = &self.fresh_starts;
        let start = starts.get(starts.partition_point(|it| it.offset <= offset))?;
        let exemption = if start.lowest_before.is_some_and(|lowest| lowest <= offset) {
            Exemption::OffsetsLost
        } else if produced.precedes(self.first_subscribed) {
            Exemption::BeforeStart
        } else {
            Exemption::LateStart
        };
        Some(exemption.shown_by(start.evidence))
    }
}
