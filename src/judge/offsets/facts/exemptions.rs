//! Why an offset owner is not to blame for a message that it never finished.
//!
//! Many messages share one reason, so each search of the history is made once and remembered.

use std::collections::BTreeMap;

use super::early_commits::EarlyCommits;
use super::reading::{Assignment, Assignments};
use super::share::Share;
use crate::history::Kind;
use crate::judge::facts::{
    EventId, Facts, IDLE, InOrder, Incarnation, Moment, NarrowFilters, OffsetOwner, Produced,
    Subscription, events,
};
use crate::judge::verdict::Fate;
use crate::names::{Name, Queue};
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
    /// The cluster lost it, or its retry, with the tail of a commit log.
    TailLost,
    /// A lost tail left the owner's offset beyond its queue's end, and going on from there passed it.
    BeyondEnd,
}

/// An exemption and its evidence.
#[derive(Clone, Copy)]
pub struct Exempted {
    pub exemption: Exemption,
    pub evidence: [Option<EventId>; 2],
}

impl Exemption {
    pub fn shown_by(self, evidence: [Option<EventId>; 2]) -> Exempted {
        Exempted { exemption: self, evidence }
    }
}

type TopicAndTag<'f> = (&'f str, Option<&'f str>);

/// Finds the exemptions of one offset owner.
pub struct Exemptions<'p, 'f> {
    facts: &'f Facts<'f>,
    assignments: &'p Assignments<'f>,
    early_commits: &'p EarlyCommits,
    owner: OffsetOwner<'f>,
    members: &'p [&'f Incarnation<'f>],
    /// Absent where no member ever wanted the tag.
    filters: BTreeMap<TopicAndTag<'f>, Option<Filters<'f>>>,
    positions: BTreeMap<(&'f Queue, EventId), i64>,
    skips: BTreeMap<&'f Queue, Skips>,
    /// When an assignment began at the end of a retry queue, for want of an offset.
    fresh_retry_starts: Option<Vec<EventId>>,
    /// By the topic that a message waits on, and the queue where it was last seen.
    stalls: BTreeMap<(&'f str, &'f Queue), Option<Exempted>>,
}

/// The expressions that leave out a tag which a member wants.
struct Filters<'f> {
    wanting: &'f Incarnation<'f>,
    of_others: NarrowFilters<'f>,
    own: NarrowFilters<'f>,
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
    /// The query for that position.
    asked: EventId,
    offset: i64,
    /// The lowest offset at which an earlier assignment started.
    lowest_before: Option<i64>,
    evidence: [Option<EventId>; 2],
}

impl<'p, 'f> Exemptions<'p, 'f> {
    pub fn new(
        facts: &'f Facts<'f>,
        assignments: &'p Assignments<'f>,
        early_commits: &'p EarlyCommits,
        owner: OffsetOwner<'f>,
        members: &'p [&'f Incarnation<'f>],
    ) -> Self {
        let (filters, skips, positions, fresh_retry_starts, stalls) = Default::default();
        Self {
            facts,
            assignments,
            early_commits,
            owner,
            members,
            filters,
            skips,
            positions,
            fresh_retry_starts,
            stalls,
        }
    }

    /// What rightly passed a message of which the broker accepted no retry. The cause must have come
    /// before the owner moved past the message.
    pub fn of_original(
        &mut self,
        produced: &Produced<'f>,
        offset: i64,
    ) -> Option<(Fate, Exempted)> {
        let (facts, queue, owner) = (self.facts, produced.queue, self.owner);
        let filters = self
            .filters
            .entry((&queue.topic, produced.content.tag.as_deref()))
            .or_insert_with(|| {
                let wants = |it: &Subscription| it.filter.matches(produced.content.tag.as_deref());
                let wanting = *self
                    .members
                    .iter()
                    .find(|it| it.subscriptions.to(&queue.topic).iter().any(wants))?;
                let of = |own| {
                    NarrowFilters::of(facts, owner.group, produced, |it| {
                        (it.name() == wanting.name()) == own
                    })
                };
                Some(Filters { wanting, of_others: of(false), own: of(true) })
            });
        let Some(Filters { wanting, of_others, own }) = filters else {
            return Some((Fate::Filtered, Exemption::NotOwed.shown_by([None; 2])));
        };
        let by_filter = |filters: &NarrowFilters, fate, exemption: Exemption| {
            let narrower = filters.first_since(facts.time.at(produced.event))?.commanded;
            Some((narrower, fate, exemption.shown_by(events![wanting.commanded, narrower])))
        };
        let filtered = [
            by_filter(of_others, Fate::Skipped, Exemption::TagsDiffer),
            by_filter(own, Fate::Filtered, Exemption::NotOwed),
        ];
        if !self.skips.contains_key(queue) {
            self.skips.insert(queue, self.find_skips(queue));
        }
        let skips = &self.skips[queue];
        let mut by_operator = self.by_operator(skips, produced.event, offset);
        by_operator.sort_by_key(|&(cause, _)| cause);
        let skipped = by_operator.into_iter().chain(skips.started_past(produced.event, offset));
        let mut causes = filtered
            .into_iter()
            .flatten()
            .chain(skipped.map(|(cause, it)| (cause, Fate::Skipped, it)));
        // A position beyond a reused offset may be about the record that had it before.
        let mut losses = facts.tails.of_queue(queue).before(produced.event).iter();
        let is_reused = losses.any(|(_, offsets)| offsets.contains(&offset));
        let (_, fate, exempted) =
            causes.find(|&(cause, ..)| is_reused || self.position_at(queue, cause) <= offset)?;
        Some((fate, exempted))
    }

    /// The offset below which the owner had given up a queue at an event.
    pub fn position_at(&mut self, queue: &'f Queue, event: EventId) -> i64 {
        *self.positions.entry((queue, event)).or_insert_with(|| {
            let consumer_queues = self.assignments.of_owner(self.owner, queue);
            let position = if self.owner.consumer.is_none() {
                let commits = consumer_queues.filter_map(|it| it.commits.before(event).last());
                commits.max_by_key(|it| it.sent).map(|it| it.offset)
            } else {
                let latest = consumer_queues
                    .filter_map(|it| self.assignments.latest(it, event))
                    .max_by_key(|it| it.opened);
                latest.and_then(|it| {
                    Some(
                        it.pulls
                            .before(event)
                            .last()?
                            .offset
                            .min(self.early_commits.watermark(it, event)),
                    )
                })
            };
            position.unwrap_or(0)
        })
    }

    /// The first deletion by retention and the first reset that reached a message.
    fn by_operator(
        &self,
        skips: &Skips,
        produced: EventId,
        offset: i64,
    ) -> Vec<(EventId, Exempted)> {
        let Skips { trims, resets_to_end: resets, .. } = skips;
        let trim =
            trims.get(trims.partition_point(|&(_, below)| below <= offset)).map(|&(trimmed, _)| {
                let was_running = self.members[0].commanded < trimmed;
                (trimmed, if was_running { Exemption::Retention } else { Exemption::NotOwed })
            });
        let long_before =
            resets.partition_point(|&it| self.facts.time.between(it, produced) > IDLE);
        let reset = resets.get(long_before).map(|&reset| (reset, Exemption::Reset));
        trim.into_iter()
            .chain(reset)
            .map(|(cause, it)| (cause, it.shown_by(events![produced, cause])))
            .collect()
    }

    /// Whether a surviving member has been told that a queue is its own, and the broker lets it pull there.
    /// Then nothing that the other members do keeps it from reading that queue.
    fn is_claimed(&self, queue: &Queue) -> bool {
        let (facts, topic) = (self.facts, &queue.topic);
        self.members
            .iter()
            .filter(|it| it.survives() && it.subscribes_at_end(topic) && !it.orderly)
            .any(|member| {
                let routes = facts.metadata.routes_at(member, topic, None);
                let mut lists = facts
                    .metadata
                    .member_lists(member)
                    .in_hand(None)
                    .filter_map(|it| it.answer)
                    .peekable();
                let is_allocated = |id: &str| {
                    lists.peek().is_some()
                        && lists.all(|list| {
                            routes.clone().all(|it| Share::of(id, list, it).contains(queue))
                        })
                };
                let assignments = self
                    .assignments
                    .find(member, queue)
                    .into_iter()
                    .flat_map(|it| self.assignments.on(it));
                let mut pulls = assignments.flat_map(|it| it.pulls.since(facts.control.draining));
                (member.broadcasting
                    || member.client_id().map(Name::as_str).is_some_and(is_allocated))
                    && !pulls.any(|it| it.is_refused())
            })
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
                starts.push(FreshStart { asked: query.sent, offset, lowest_before, evidence });
            }
            lowest_before = Some(offset.min(lowest_before.unwrap_or(offset)));
        }
        starts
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
        // A retry may lie in any queue of the retry topic.
        let route = self.facts.metadata.routes_at(reading, topic, None).next();
        let retry_queues = |route| Share::all(route).queues(&reading.retry_topic);
        let is_claimed = match topic == queue.topic {
            true => self.is_claimed(queue),
            false => route.is_some_and(|it| retry_queues(it).all(|queue| self.is_claimed(&queue))),
        };
        if is_claimed {
            return None;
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
    fn started_past(&self, produced: EventId, offset: i64) -> Option<(EventId, Exempted)> {
        let starts = &self.fresh_starts;
        let start = starts.get(starts.partition_point(|it| it.offset <= offset))?;
        let exemption = if start.lowest_before.is_some_and(|lowest| lowest <= offset) {
            Exemption::OffsetsLost
        } else if produced.precedes(self.first_subscribed) {
            Exemption::BeforeStart
        } else {
            Exemption::LateStart
        };
        Some((start.asked, exemption.shown_by(start.evidence)))
    }
}
