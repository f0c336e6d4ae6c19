//! What became of each message, for each reader that is owed it.

use std::collections::{BTreeMap, BTreeSet};

use super::describe::{messages, time};
use super::excuses::{Advocate, Excuse};
use super::ledger::{
    BEGINNING, IDLE, Ix, Ledger, Life, Message, NEVER, Produced, Reader, Record, Window,
};
use super::tally::Tally;
use super::{Fate, Level, drain};
use crate::history::Kind;
use crate::names::{MessageId, Queue};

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
            lives.iter().flat_map(|life| life.subscriptions.iter()).map(|it| it.topic).collect();
        let advocate = Advocate::new(ledger, reader, &lives);
        let mut clerk =
            Clerk { ledger, reader, lives: &lives, advocate, positions: BTreeMap::new() };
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
        let records = records.filter(|record| ledger.life_of(record).reader() == reader);
        let attempts = records.clone().flat_map(|record| ledger.attempts(record));
        let deliveries = attempts.clone().count() as u32;
        let account = |fate, excuse, evidence| {
            Some(Account { id, reader, produced, fate, deliveries, excuse, evidence })
        };
        let is_own = |ix: &Ix| matches!(ledger.event(*ix), Some(Kind::DeadLetter { group, .. }) if group == reader.group);
        if attempts.clone().any(|it| it.succeeded) {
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
