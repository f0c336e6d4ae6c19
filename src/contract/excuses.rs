//! Why a reader was not owed a message that it never finished.
//!
//! Many messages share one reason, so each search of the history is made once and remembered.

use std::collections::BTreeMap;

use super::Fate;
use super::ledger::{END, IDLE, Ix, Ledger, Life, NEVER, Produced, Reader, Tenure, matches_tag};
use crate::history::Kind;
use crate::names::{Name, Queue};
use crate::scenario::End;

/// Why a message that was not consumed is no breach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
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
    /// It was stored before its reader first ran, and the reader starts at the end or at a time.
    BeforeStart,
    /// It came after the reader's start, but before the client first looked at its queue.
    LateStart,
    /// A start position was computed afresh, since none had been stored or it was lost.
    OffsetsLost,
}

/// A message's fate, its excuse, and the events that show the excuse.
pub type Excused = (Fate, Excuse, [Ix; 2]);

/// The same, where the fate goes without saying.
type Plea = (Excuse, [Ix; 2]);

/// Finds the excuses of one reader.
pub struct Advocate<'l, 'h> {
    ledger: &'l Ledger<'h>,
    reader: Reader<'h>,
    lives: &'l [&'l Life<'h>],
    /// By topic and tag.
    filters: BTreeMap<(&'h Name, Option<&'h str>), Option<Excused>>,
    skips: BTreeMap<&'h Queue, Skips>,
    /// When a tenure began at the end of a retry queue, for want of an offset. Sorted.
    fresh_retries: Option<Vec<Ix>>,
    /// By the topic that the message waits on, and the queue where it was last seen.
    stalls: BTreeMap<(&'l str, &'h Queue), Option<Plea>>,
}

/// All that rightly moved a reader ahead on one queue, in order.
struct Skips {
    /// Each that went further than those before it, with the lowest offset that it left.
    trims: Vec<(Ix, i64)>,
    resets_to_end: Vec<Ix>,
    /// Each that lay beyond those before it.
    fresh_starts: Vec<FreshStart>,
    first_subscribed: Ix,
}

/// A tenure that rightly started from the queue's end, or from a time.
struct FreshStart {
    offset: i64,
    /// The lowest offset at which an earlier tenure started.
    lowest_before: Option<i64>,
    evidence: [Ix; 2],
}

impl<'l, 'h> Advocate<'l, 'h> {
    pub fn new(ledger: &'l Ledger<'h>, reader: Reader<'h>, lives: &'l [&'l Life<'h>]) -> Self {
        let (filters, skips, fresh_retries, stalls) = Default::default();
        Self { ledger, reader, lives, filters, skips, fresh_retries, stalls }
    }

    /// For a message of which the broker accepted no retry copy.
    pub fn original(&mut self, produced: Produced<'h>, offset: i64) -> Option<Excused> {
        let (queue, tag) = (produced.queue, produced.content.tag.as_deref());
        if !self.filters.contains_key(&(&queue.topic, tag)) {
            self.filters.insert((&queue.topic, tag), self.filtered(&queue.topic, tag));
        }
        if let Some(filtered) = self.filters[&(&queue.topic, tag)] {
            return Some(filtered);
        }
        if !self.skips.contains_key(queue) {
            self.skips.insert(queue, self.find_skips(queue));
        }
        let skips = &self.skips[queue];
        let (excuse, evidence) = self
            .skipped_by_operator(skips, produced.ix, offset)
            .or_else(|| skips.started_past(produced.ix, offset))?;
        Some((Fate::Skipped, excuse, evidence))
    }

    /// For a message whose last retry copy went back at `sent`.
    pub fn copy(&mut self, sent: Ix) -> Option<Excused> {
        let (ledger, lives) = (self.ledger, self.lives);
        if ledger.history.header.scenario.broker.retry_queues == 0 {
            return Some((Fate::Dropped, Excuse::NoRetryQueue, [sent, NEVER]));
        }
        // With `timestamp`, a retry queue that has no offset starts at its end.
        let starts = self.fresh_retries.get_or_insert_with(|| {
            let fresh = lives.iter().flat_map(|life| ledger.tenures_of(life)).filter(|it| {
                ledger.queue(it).is_retry()
                    && it.start > 0
                    && ledger.told_nothing_stored(it)
                    && ledger.fresh_start(it).is_some()
            });
            let mut starts: Vec<_> = fresh.map(|it| it.ix).collect();
            starts.sort_unstable();
            starts
        });
        let fresh = starts.get(starts.partition_point(|&ix| ix <= sent))?;
        Some((Fate::Dropped, Excuse::OffsetsLost, [sent, *fresh]))
    }

    /// For a message that still waits on `topic`.
    pub fn stall(&mut self, topic: &'l str, queue: &'h Queue) -> Option<Plea> {
        if !self.stalls.contains_key(&(topic, queue)) {
            self.stalls.insert((topic, queue), self.stalled(topic, queue));
        }
        self.stalls[&(topic, queue)]
    }

    fn filtered(&self, topic: &str, tag: Option<&str>) -> Option<Excused> {
        let wants =
            |life: &Life| life.subscriptions.to(topic).iter().any(|it| matches_tag(it.tags, tag));
        let Some(wanting) = self.lives.iter().find(|life| wants(life)) else {
            return Some((Fate::Filtered, Excuse::NotOwed, [NEVER; 2]));
        };
        // The broker filters by one expression for the whole group, which may outlast its member.
        let others = self.ledger.lives_of(self.reader.group);
        let (life, rival) = others
            .flat_map(|life| life.subscriptions.to(topic).iter().map(move |it| (life, it)))
            .filter(|(_, it)| !matches_tag(it.tags, tag))
            .max_by_key(|(life, _)| life.name() != wanting.name())?;
        let evidence = [wanting.commanded, rival.from];
        Some(if life.name() == wanting.name() {
            (Fate::Filtered, Excuse::NotOwed, evidence)
        } else {
            (Fate::Skipped, Excuse::TagsDiffer, evidence)
        })
    }

    fn find_skips(&self, queue: &Queue) -> Skips {
        let (mut trims, mut resets_to_end) = (Vec::<(Ix, i64)>::new(), Vec::new());
        for (ix, kind) in self.ledger.milestones() {
            match kind {
                Kind::Trimmed { queue: trimmed, below }
                    if trimmed == queue && trims.last().is_none_or(|last| last.1 < *below) =>
                {
                    trims.push((ix, *below))
                }
                Kind::OffsetReset { group, topic, to: End::Last }
                    if group == self.reader.group && *topic == queue.topic =>
                {
                    resets_to_end.push(ix)
                }
                _ => {}
            }
        }
        let topics = self.lives.iter().flat_map(|life| life.topics());
        let first_subscribed =
            topics.filter(|it| *it.0 == queue.topic).map(|it| it.1).min().unwrap_or(NEVER);
        Skips { trims, resets_to_end, fresh_starts: self.fresh_starts(queue), first_subscribed }
    }

    fn fresh_starts(&self, queue: &Queue) -> Vec<FreshStart> {
        let ledger = self.ledger;
        let mut tenures: Vec<&Tenure> =
            self.lives.iter().flat_map(|life| ledger.tenures_on(life, queue)).collect();
        tenures.sort_unstable_by_key(|tenure| tenure.ix);
        let (mut starts, mut lowest_before) = (Vec::<FreshStart>::new(), None);
        for tenure in tenures {
            let offset = tenure.start;
            if let Some(query) = ledger.fresh_start(tenure)
                && (self.reader.consumer.is_some() || ledger.told_nothing_stored(tenure))
                && starts.last().is_none_or(|last| last.offset < offset)
            {
                starts.push(FreshStart {
                    offset,
                    lowest_before,
                    evidence: [query.replied(), tenure.ix],
                });
            }
            lowest_before = Some(offset.min(lowest_before.unwrap_or(offset)));
        }
        starts
    }

    fn skipped_by_operator(&self, skips: &Skips, produced: Ix, offset: i64) -> Option<Plea> {
        let Skips { trims, resets_to_end: resets, .. } = skips;
        let trim =
            trims.get(trims.partition_point(|&(_, below)| below <= offset)).map(|&(ix, _)| {
                (if ix < self.lives[0].commanded { Excuse::NotOwed } else { Excuse::Retention }, ix)
            });
        let long_before = resets.partition_point(|&ix| self.ledger.between(ix, produced) > IDLE);
        let reset = resets.get(long_before).map(|&ix| (Excuse::Reset, ix));
        let (excuse, ix) = trim.into_iter().chain(reset).min_by_key(|&(_, ix)| ix)?;
        Some((excuse, [produced, ix]))
    }

    fn stalled(&self, topic: &str, queue: &Queue) -> Option<Plea> {
        let (ledger, group) = (self.ledger, self.reader.group);
        let Some(reading) =
            self.lives.iter().find(|life| life.survives() && life.subscribes(topic, END, NEVER))
        else {
            return Some((Excuse::NoConsumer, [NEVER; 2]));
        };
        let shape = ledger.milestones().filter_map(|(ix, kind)| match kind {
            Kind::TopicSet { topic: set, broker, read_queues, .. }
                if set == topic && *broker == queue.broker =>
            {
                Some((ix, *read_queues))
            }
            _ => None,
        });
        if let Some((ix, _)) =
            shape.last().filter(|&(_, read_queues)| topic == queue.topic && queue.id >= read_queues)
        {
            return Some((Excuse::UnreadQueue, [ix, NEVER]));
        }
        let mut others = ledger.lives_of(group).filter(|life| life.survives());
        if let Some(other) = others.clone().find(|other| other.broadcasting != reading.broadcasting)
        {
            return Some((Excuse::MixedModes, [reading.commanded, other.commanded]));
        } else if let Some(other) =
            others.clone().find(|other| !other.subscribes(topic, END, NEVER))
        {
            let unsubscribed = other.subscriptions.to(topic).last().map(|it| it.doubted);
            return Some((
                Excuse::TopicsDiffer,
                [reading.commanded, unsubscribed.unwrap_or(other.commanded)],
            ));
        }
        let twin_of = |one: &Life| {
            let alike = |it: &&Life| {
                it.commanded > one.commanded
                    && it.member.instance == one.member.instance
                    && it.client_id == one.client_id
            };
            let twin = ledger.lives_of(group).filter(|it| it.survives()).find(alike)?;
            (!one.broadcasting && one.member.instance.is_some())
                .then_some([one.commanded, twin.commanded])
        };
        others.find_map(twin_of).map(|evidence| (Excuse::DuplicateClientId, evidence))
    }
}

impl Skips {
    fn started_past(&self, produced: Ix, offset: i64) -> Option<Plea> {
        let starts = &self.fresh_starts;
        let start = starts.get(starts.partition_point(|it| it.offset <= offset))?;
        let excuse = if start.lowest_before.is_some_and(|lowest| lowest <= offset) {
            Excuse::OffsetsLost
        } else if produced < self.first_subscribed {
            Excuse::BeforeStart
        } else {
            Excuse::LateStart
        };
        Some((excuse, start.evidence))
    }
}
