//! What became of each message, for each reader that is owed it.

use std::collections::{BTreeMap, BTreeSet};

use super::describe::{messages, time};
use super::ledger::{
    IDLE, Ix, Ledger, Life, Message, NEVER, Produced, Reader, Record, Tenure, Window, matches_tag,
};
use super::tally::Tally;
use super::{Fate, Level, drain};
use crate::history::Kind;
use crate::names::{MessageId, Queue};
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

#[derive(Clone, Copy)]
pub struct Account<'h> {
    pub id: MessageId,
    pub reader: Reader<'h>,
    pub produced: Produced<'h>,
    pub fate: Fate,
    pub deliveries: u32,
    pub excuse: Option<Excuse>,
    /// The events that show the excuse, or how the message was last seen.
    pub evidence: [Ix; 2],
}

impl Account<'_> {
    pub fn is_resolved(&self) -> bool {
        matches!(self.fate, Fate::Consumed | Fate::DeadLettered)
    }

    pub fn is_unmet(&self) -> bool {
        !self.is_resolved() && self.excuse.is_none()
    }

    /// Whether a commit has wrongly passed it, so that waiting longer would show nothing new.
    pub fn is_abandoned(&self, ledger: &Ledger) -> bool {
        let mut records = ledger.records_of(Some(self.id));
        self.fate != Fate::Stranded
            && records.any(|it| {
                it.passed != NEVER
                    && ledger.life_of(it).reader() == self.reader
                    && ledger.between(it.passed.max(ledger.draining), NEVER) > IDLE
            })
    }

    pub fn is_stuck_or_seen(&self) -> bool {
        self.is_unmet() && (self.fate == Fate::Stranded || self.deliveries > 0)
    }
}

pub fn accounts<'h>(ledger: &Ledger<'h>) -> Vec<Account<'h>> {
    let readers: BTreeSet<_> = ledger.lives.iter().map(Life::reader).collect();
    let mut accounts = Vec::new();
    for reader in readers {
        let lives: Vec<_> = ledger.lives.iter().filter(|life| life.reader() == reader).collect();
        let topics: BTreeSet<_> =
            lives.iter().flat_map(|life| &life.subscriptions).map(|it| it.topic).collect();
        let mut clerk = Clerk { ledger, reader, lives, positions: BTreeMap::new() };
        accounts.reserve_exact(ledger.messages.count());
        for (id, message) in ledger.messages.iter() {
            let produced = message.produced.filter(|it| topics.contains(&it.queue.topic));
            accounts.extend(produced.and_then(|produced| clerk.account(id, message, produced)));
        }
    }
    accounts
}

/// Works out the accounts of one reader.
struct Clerk<'l, 'h> {
    ledger: &'l Ledger<'h>,
    reader: Reader<'h>,
    lives: Vec<&'l Life<'h>>,
    /// For each queue, the offset from which the reader would go on.
    positions: BTreeMap<&'h Queue, i64>,
}

type Excused = (Fate, Excuse, [Ix; 2]);

impl<'l, 'h> Clerk<'l, 'h> {
    fn account(
        &mut self,
        id: MessageId,
        message: &'l Message<'h>,
        produced: Produced<'h>,
    ) -> Option<Account<'h>> {
        let (ledger, reader) = (self.ledger, self.reader);
        let records = message.records.iter().map(|&record| &ledger.records[record]);
        let records = records.filter(|record| ledger.life_of(record).reader() == reader);
        let attempts = records.clone().flat_map(|record| ledger.attempts(record));
        let deliveries = attempts.clone().count() as u32;
        let account = |fate, excuse, evidence| {
            Some(Account { id, reader, produced, fate, deliveries, excuse, evidence })
        };
        let is_own = |ix: &Ix| matches!(&ledger.history.events[*ix].kind, Kind::DeadLetter { group, .. } if group == reader.group);
        if attempts.clone().any(|it| it.succeeded) {
            return account(Fate::Consumed, None, [NEVER; 2]);
        } else if reader.consumer.is_some()
            && records.clone().any(|it| it.kept() && it.settled != NEVER)
        {
            return account(Fate::Dropped, Some(Excuse::NotOwed), [NEVER; 2]);
        } else if reader.consumer.is_none() && message.dead_letters.iter().any(is_own) {
            return account(Fate::DeadLettered, None, [NEVER; 2]);
        }
        let original = records.clone().find(|record| !ledger.queue_of(record).is_retry());
        let offset = produced.offset.or(original.map(|record| record.wire.offset))?;
        let (fate, excuse, evidence) = self.unresolved(records, produced, offset);
        account(fate, excuse, evidence)
    }

    /// The fate of a message that no listener finished and that is no dead letter.
    fn unresolved(
        &mut self,
        records: impl Iterator<Item = &'l Record> + Clone,
        produced: Produced<'h>,
        offset: i64,
    ) -> (Fate, Option<Excuse>, [Ix; 2]) {
        let ledger = self.ledger;
        let copy = records
            .clone()
            .flat_map(|record| ledger.hand_backs(record, 0))
            .filter(|it| it.accepted() != NEVER)
            .max_by_key(|it| it.ix);
        let excused = match copy {
            Some(copy) => self.excuse_copy(copy.ix),
            None => self.excuse_original(produced, offset),
        };
        if let Some((fate, excuse, evidence)) = excused {
            return (fate, Some(excuse), evidence);
        }

        let latest = records.clone().max_by_key(|record| {
            (ledger.queue_of(record).is_retry(), record.wire.reconsume_times, record.received)
        });
        let awaited = copy.is_some_and(|copy| {
            let source =
                records.clone().find(|it| ledger.hand_backs(it, 0).any(|it| it.ix == copy.ix));
            // A new owner may have received the handed-back record once more.
            let is_source = |it: &Record| source.is_some_and(|source| source.wire == it.wire);
            latest.is_none_or(|record| is_source(record) || record.received < copy.ix)
        });
        let (queue, offset) = latest
            .filter(|_| copy.is_some())
            .map_or((produced.queue, offset), |it| (ledger.queue_of(it), it.wire.offset));
        let passed = !awaited && self.position(queue) > offset;
        let attempts = records.flat_map(|record| ledger.attempts(record));
        let last_seen = attempts.map(|it| if it.failed { it.call.ended } else { it.call.ix }).max();
        let evidence = [
            last_seen.unwrap_or(NEVER),
            copy.filter(|_| awaited)
                .map(|it| it.ix)
                .or(latest.map(|it| it.passed))
                .unwrap_or(NEVER),
        ];
        if passed {
            return (
                if last_seen.is_none() { Fate::Skipped } else { Fate::Dropped },
                None,
                evidence,
            );
        }
        let topic = if copy.is_some() { self.lives[0].retry_topic.as_str() } else { &queue.topic };
        match self.excuse_stall(topic, queue) {
            Some((excuse, evidence)) => (Fate::Stranded, Some(excuse), evidence),
            None => (Fate::Stranded, None, evidence),
        }
    }

    fn tenures(&self, queue: &'h Queue) -> impl Iterator<Item = &'l Tenure> + use<'_, 'l, 'h> {
        self.lives.iter().flat_map(move |life| self.ledger.tenures_on(life, queue))
    }

    fn position(&mut self, queue: &'h Queue) -> i64 {
        if let Some(&position) = self.positions.get(queue) {
            return position;
        }
        let ledger = self.ledger;
        let lanes = self
            .lives
            .iter()
            .filter_map(|life| life.lanes.get(queue))
            .map(|&lane| &ledger.lanes[lane]);
        let commit = lanes
            .filter_map(|lane| lane.commits.last())
            .max_by_key(|commit| commit.ix)
            .map(|it| it.offset);
        let latest = self.tenures(queue).max_by_key(|tenure| tenure.ix);
        let own = latest.map(|it| {
            if self.reader.consumer.is_some() { ledger.watermark(it, NEVER) } else { it.start }
        });
        *self.positions.entry(queue).or_insert(commit.max(own).unwrap_or(0))
    }

    fn excuse_original(&self, produced: Produced<'h>, offset: i64) -> Option<Excused> {
        let (ledger, group, queue) = (self.ledger, self.reader.group, produced.queue);
        let matches = |life: &Life| {
            let of_topic = life.subscriptions.iter().filter(|it| *it.topic == queue.topic);
            of_topic
                .map(|it| (matches_tag(it.tags, produced.content.tag.as_deref()), it.from))
                .collect::<Vec<_>>()
        };
        let Some(wanting) =
            self.lives.iter().find(|life| matches(life).iter().any(|&(matches, _)| matches))
        else {
            return Some((Fate::Filtered, Excuse::NotOwed, [NEVER; 2]));
        };
        // The broker filters by one expression for the whole group, which may outlast its member.
        let others = ledger
            .lives_of(group)
            .flat_map(|life| matches(life).into_iter().map(move |it| (life, it)));
        let rival = others
            .filter(|(_, (matches, _))| !matches)
            .max_by_key(|(life, _)| life.name() != wanting.name());
        if let Some((life, (_, from))) = rival {
            let by_itself = life.name() == wanting.name();
            let (fate, excuse) = if by_itself {
                (Fate::Filtered, Excuse::NotOwed)
            } else {
                (Fate::Skipped, Excuse::TagsDiffer)
            };
            return Some((fate, excuse, [wanting.commanded, from]));
        }
        let by_operator = ledger.milestones().find_map(|(ix, kind)| match kind {
            Kind::Trimmed { queue: trimmed, below } if trimmed == queue && offset < *below => {
                Some((
                    if ix < self.lives[0].commanded { Excuse::NotOwed } else { Excuse::Retention },
                    ix,
                ))
            }
            Kind::OffsetReset { group: reset, topic, to: End::Last }
                if reset == group
                    && *topic == queue.topic
                    && ledger.between(ix, produced.ix) <= IDLE =>
            {
                Some((Excuse::Reset, ix))
            }
            _ => None,
        });
        if let Some((excuse, ix)) = by_operator {
            return Some((Fate::Skipped, excuse, [produced.ix, ix]));
        }
        let (excuse, evidence) = self.started_past(queue, offset, produced.ix)?;
        Some((Fate::Skipped, excuse, evidence))
    }

    /// Whether a tenure rightly started from the queue's end, or from a time, beyond the offset.
    fn started_past(
        &self,
        queue: &'h Queue,
        offset: i64,
        produced: Ix,
    ) -> Option<(Excuse, [Ix; 2])> {
        let ledger = self.ledger;
        let may_start_afresh =
            |tenure: &&Tenure| self.reader.consumer.is_some() || ledger.told_nothing_stored(tenure);
        let fresh = self
            .tenures(queue)
            .filter(may_start_afresh)
            .filter(|it| it.start > offset && ledger.fresh_start(it).is_some());
        let tenure = fresh.min_by_key(|tenure| tenure.ix)?;
        let first_subscribed = self
            .lives
            .iter()
            .flat_map(|life| life.topics())
            .filter(|it| *it.0 == queue.topic)
            .map(|it| it.1)
            .min()?;
        let excuse = match self
            .tenures(queue)
            .find(|earlier| earlier.ix < tenure.ix && earlier.start <= offset)
        {
            Some(_) => Excuse::OffsetsLost,
            None if produced < first_subscribed => Excuse::BeforeStart,
            None => Excuse::LateStart,
        };
        Some((excuse, [ledger.fresh_start(tenure)?.replied(), tenure.ix]))
    }

    fn excuse_copy(&self, sent: Ix) -> Option<Excused> {
        let ledger = self.ledger;
        if ledger.history.header.scenario.broker.retry_queues == 0 {
            return Some((Fate::Dropped, Excuse::NoRetryQueue, [sent, NEVER]));
        }
        // With `timestamp`, a retry queue that has no offset starts at its end.
        let mut retries = self
            .lives
            .iter()
            .flat_map(|life| ledger.tenures_of(life))
            .filter(|it| ledger.queue(it).is_retry());
        let fresh = retries.find(|it| {
            it.ix > sent
                && it.start > 0
                && ledger.told_nothing_stored(it)
                && ledger.fresh_start(it).is_some()
        })?;
        Some((Fate::Dropped, Excuse::OffsetsLost, [sent, fresh.ix]))
    }

    fn excuse_stall(&self, topic: &str, queue: &Queue) -> Option<(Excuse, [Ix; 2])> {
        let (ledger, group) = (self.ledger, self.reader.group);
        let Some(reading) = self
            .lives
            .iter()
            .find(|life| life.survives() && life.subscribes(topic, NEVER - 1, NEVER))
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
            others.clone().find(|other| !other.subscribes(topic, NEVER - 1, NEVER))
        {
            let unsubscribed =
                other.subscriptions.iter().rfind(|it| it.topic == topic).map(|it| it.doubted);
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

/// Counts the accounts that `judged` picks, and reports those that ended unmet.
pub fn report_unmet(ledger: &Ledger, tally: &mut Tally, judged: impl Fn(Reader, &Account) -> bool) {
    let mut unmet: BTreeMap<_, Vec<&Account>> = BTreeMap::new();
    for account in ledger.accounts.iter().filter(|account| judged(account.reader, account)) {
        if account.is_resolved() || account.fate == Fate::Dropped && account.excuse.is_some() {
            tally.hit(Level::Must);
        } else if account.is_unmet() && ledger.drained {
            unmet.entry((account.reader, account.fate)).or_default().push(account);
        }
    }
    if unmet.is_empty() {
        return;
    }
    let waited = ledger.end_ms >= drain::patience_ends(ledger);
    for ((reader, fate), mut accounts) in unmet {
        accounts.retain(|account| {
            (waited || account.is_abandoned(ledger)) && !drain::awaits_sweep(ledger, account)
        });
        let Some(first) = accounts.first() else { continue };
        let stored = ledger.milestones().find(|(_, kind)| {
            matches!(kind, Kind::StoredOffset { group, queue, offset: Some(_) } if group == reader.group && queue == first.produced.queue)
        });
        let evidence = [
            first.produced.ix,
            first.evidence[0],
            first.evidence[1],
            stored.map_or(NEVER, |(ix, _)| ix),
        ];
        let who = reader.consumer.map_or(format!("group {}", reader.group), ToString::to_string);
        let which = messages(accounts.iter().map(|account| account.id));
        match fate {
            Fate::Skipped => tally.breach(Level::Must, &evidence, || format!("{who} lost {which}: the offset moved on, and no listener was called.")),
            Fate::Dropped => tally.breach(Level::Must, &evidence, || format!("{who} lost {which}: no listener succeeded, and there is no retry and no dead letter.")),
            _ => {
                let window = Window { from: ledger.at(ledger.draining), to: ledger.end_ms };
                let waited = time(window.to - window.from);
                tally.timed(Level::Must, window, &evidence, || format!("{who} had not finished {which} {waited} after every fault had ended. The queue is stalled."));
            }
        }
    }
}
