//! What became of each message, for each reader that is owed it.

use std::collections::BTreeMap;

use super::describe::{messages, time};
use super::excuses::{Advocate, Excuse};
use super::ledger::{
    BEGINNING, IDLE, Ix, Ledger, Life, Message, NEVER, Produced, Reader, Receipt, Record, Window,
};
use super::tally::Tally;
use super::{Fate, Level, drain};
use crate::history::Kind;
use crate::names::{MessageId, Name, Queue};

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
        self.fate == Fate::Stranded || self.deliveries > 0
    }
}

/// How many messages of one topic a reader consumed.
pub type Consumed<'h> = (Reader<'h>, &'h Name, usize);

/// Shows every account to `witness`. Keeps those of messages that were not consumed, and counts the rest.
pub fn accounts<'h>(
    ledger: &Ledger<'h>,
    mut witness: impl FnMut(&Account<'h>),
) -> (Vec<Account<'h>>, Vec<Consumed<'h>>) {
    let mut readers = BTreeMap::<_, Vec<_>>::new();
    ledger.lives.iter().for_each(|life| readers.entry(life.reader()).or_default().push(life));
    let (mut accounts, mut consumed) = (Vec::new(), Vec::new());
    for (&reader, lives) in &readers {
        let subscriptions = lives.iter().flat_map(|life| life.subscriptions.iter());
        let mut topics: BTreeMap<_, _> = subscriptions.map(|it| (it.topic, 0)).collect();
        let advocate = Advocate::new(ledger, reader, lives);
        let mut clerk = Clerk { ledger, reader, lives, advocate, positions: BTreeMap::new() };
        for (id, message) in ledger.messages.iter() {
            let Some(produced) = message.produced else { continue };
            let Some(count) = topics.get_mut(&produced.queue.topic) else { continue };
            let Some(account) = clerk.account(id, message, produced) else { continue };
            witness(&account);
            if account.fate == Fate::Consumed { *count += 1 } else { accounts.push(account) }
        }
        consumed.extend(topics.into_iter().map(|(topic, count)| (reader, topic, count)));
    }
    (accounts, consumed)
}

/// Works out the accounts of one reader.
struct Clerk<'l, 'h> {
    ledger: &'l Ledger<'h>,
    reader: Reader<'h>,
    lives: &'l [&'l Life<'h>],
    advocate: Advocate<'l, 'h>,
    /// For each queue, the offset from which the reader would go on.
    positions: BTreeMap<&'h Queue, i64>,
}

impl<'l, 'h> Clerk<'l, 'h> {
    fn account(
        &mut self,
        id: MessageId,
        message: &'l Message<'h>,
        produced: Produced<'h>,
    ) -> Option<Account<'h>> {
        let (ledger, reader) = (self.ledger, self.reader);
        let records = message.records.iter().map(|&record| &ledger.records[record]);
        let number = self.lives[0].reader_number;
        let records = records.filter(|record| ledger.life_of(record).reader_number == number);
        let Receipt { deliveries, succeeded } =
            ledger.receipts[number].get(id).copied().unwrap_or_default();
        let account = |fate, excuse, evidence| {
            Some(Account { id, reader, produced, fate, deliveries, excuse, evidence })
        };
        let is_own = |ix: &Ix| matches!(ledger.event(*ix), Some(Kind::DeadLetter { group, .. }) if group == reader.group);
        if succeeded {
            return account(Fate::Consumed, None, [NEVER; 2]);
        } else if reader.consumer.is_some()
            && records.clone().any(|it| it.kept() && it.settled != NEVER)
        {
            return account(Fate::Dropped, Some(Excuse::NotOwed), [NEVER; 2]);
        } else if reader.consumer.is_none()
            && ledger.dead_letters.get(&id).is_some_and(|it| it.iter().any(is_own))
        {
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
            .flat_map(|record| ledger.hand_backs(record, BEGINNING))
            .filter(|it| it.accepted() != NEVER)
            .max_by_key(|it| it.ix);
        let excused = match copy {
            Some(copy) => self.advocate.copy(copy.ix),
            None => self.advocate.original(produced, offset),
        };
        if let Some((fate, excuse, evidence)) = excused {
            return (fate, Some(excuse), evidence);
        }

        let latest = records.clone().max_by_key(|record| {
            (ledger.queue_of(record).is_retry(), record.wire.reconsume_times, record.received)
        });
        let awaited = copy.is_some_and(|copy| {
            let source = records
                .clone()
                .find(|it| ledger.hand_backs(it, BEGINNING).any(|it| it.ix == copy.ix));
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
        match self.advocate.stall(topic, queue) {
            Some((excuse, evidence)) => (Fate::Stranded, Some(excuse), evidence),
            None => (Fate::Stranded, None, evidence),
        }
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
        let tenures = self.lives.iter().flat_map(|life| ledger.tenures_on(life, queue));
        let latest = tenures.max_by_key(|tenure| tenure.ix);
        let own = latest.map(|it| {
            if self.reader.consumer.is_some() { ledger.watermark(it, NEVER) } else { it.start }
        });
        *self.positions.entry(queue).or_insert(commit.max(own).unwrap_or(0))
    }
}

/// Counts the messages of the readers and topics that are `judged`, and reports those that ended unmet
/// and that this clause `covers`.
pub fn report_unmet(
    ledger: &Ledger,
    tally: &mut Tally,
    judged: impl Fn(Reader, &Name) -> bool,
    covers: fn(&Account) -> bool,
) {
    let consumed = ledger.consumed.iter().filter(|&&(reader, topic, _)| judged(reader, topic));
    tally.hits(Level::Must, consumed.map(|&(.., count)| count).sum());
    let mut unmet: BTreeMap<_, Vec<&Account>> = BTreeMap::new();
    for account in ledger
        .accounts
        .iter()
        .filter(|account| judged(account.reader, &account.produced.queue.topic))
    {
        if account.is_resolved() || account.fate == Fate::Dropped && account.excuse.is_some() {
            tally.hit(Level::Must);
        } else if account.is_unmet() && covers(account) && ledger.drained {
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
