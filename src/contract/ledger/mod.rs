//! What checks share: a history's consumer lives, tenures, records and their settlement.
//!
//! Much of this is inferred, because a client never says when it drops a queue or whether it heard
//! a reply. Each inference is therefore a pair of bounds, and a check takes the kinder one.

mod ahead;
mod backlog;
mod build;
mod calls;
mod census;
mod chain;
mod copies;
mod doubt;
mod dues;
mod exchange;
mod full_copy;
mod hearing;
mod heartbeat;
mod inquiries;
mod join;
mod life;
mod lifecycle;
mod locking;
mod messages;
mod numbered;
mod opening;
mod order;
mod positions;
mod pull;
mod record;
mod requests;
mod revocations;
mod search;
mod settle;
mod subscriptions;
mod summary;
mod table;
mod tenure;
mod timeline;
mod trouble;
mod views;
mod watermark;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;

pub use exchange::{Exchange, Reply};
pub use heartbeat::Heartbeat;
pub use inquiries::{Inquiries, Inquiry};
pub use life::{Life, Reader, Reset};
pub use locking::Locking;
pub use messages::{Message, Produced, Receipt};
use numbered::Numbered;
pub use pull::Pull;
pub use record::{Attempt, Call, HandBack, Record, Wanted};
pub use revocations::Revocation;
pub use search::within;
pub use subscriptions::{Subscribed, matches_tag};
pub use table::Row;
use table::Table;
pub use tenure::{Cache, Due, Lane, Opened, Tenure};
pub use timeline::{BEGINNING, END, Ix, Ms, NEVER};
pub use trouble::{Trouble, Window};
pub use views::{Share, View, lists_server};

use super::MessageFate;
use super::fates::{self, Account, Consumed};
use super::track::Tracker;
use crate::history::{ConnectionId, History, Kind, Timing};
use crate::names::{MessageId, Name};
use crate::scenario::{Damage, Setting};

pub const SECOND: Ms = 1000;

/// How long a sound client may idle at its start, or while a pull times out.
pub const IDLE: Ms = 35 * SECOND;

/// How long the broker keeps a lock that is not renewed.
pub const LOCK_LEASE: Ms = 60 * SECOND;

pub struct Ledger<'h> {
    pub history: &'h History,
    pub end_ms: Ms,
    /// How long a sound client may take to act on what it was just told.
    pub slack: Ms,
    /// How far apart two simultaneous things may be stamped.
    pub jitter: Ms,
    pub processes: Vec<Process<'h>>,
    pub lives: Vec<Life<'h>>,
    servers: Vec<&'h Name>,
    /// Every request but the pulls of tenures.
    pub exchanges: Vec<Exchange<'h>>,
    pub calls: Table<Call<'h>>,
    /// The record behind each message of each call, if the client received one.
    batches: Vec<Option<Row>>,
    /// When each call was interrupted, by its start.
    interruptions: BTreeMap<Ix, Ix>,
    pub lanes: Vec<Lane<'h>>,
    pub tenures: Vec<Tenure>,
    pub records: Table<Record>,
    tags: Table<&'h Name>,
    /// Of each record that has any.
    hand_backs: Table<SmallVec<[HandBack; 2]>>,
    /// The records that are not routine.
    eventful: Vec<Row>,
    swept: Vec<Row>,
    /// Each record that a call did not show just as it was produced, with its part in that call.
    pub altered: Vec<(Row, record::Part)>,
    pub messages: Numbered<MessageId, Message<'h>>,
    /// For each reader, by its number.
    pub receipts: Vec<Numbered<MessageId, Receipt>>,
    /// The calls with no message or with several.
    pub batch_calls: Vec<Row>,
    /// The calls with a message that their client did not receive.
    pub stray_calls: Vec<Row>,
    /// Send-backs that name no record that their client received.
    pub stray_send_backs: Vec<usize>,
    /// The requests that send a whole message back.
    pub full_copies: Vec<usize>,
    /// Those of them that follow a record.
    full_copies_by_message: BTreeMap<MessageId, Vec<usize>>,
    /// Those that fit several records.
    guessed_copies: BTreeMap<MessageId, Vec<usize>>,
    /// The `DeadLetter` events of each message that has any.
    pub dead_letters: BTreeMap<MessageId, Vec<Ix>>,
    /// When a listener was first told to change each message.
    mutations: BTreeMap<MessageId, Ix>,
    /// Every event that is not traffic, a call or a message.
    milestones: Vec<(Ix, &'h Kind)>,
    /// What became of each message that a reader did not consume.
    pub accounts: Vec<Account<'h>>,
    pub consumed: Vec<Consumed<'h>>,
    /// What became of every message, for each of its readers.
    pub fates: Vec<MessageFate>,
    pub revocations: Vec<Revocation>,
    /// The `fault` steps that fired.
    pub fired: BTreeSet<usize>,
    pub draining: Ix,
    pub drained: bool,
    timeline: timeline::Timeline,
    troubles: trouble::Troubles,
    /// When each connection ended.
    closed: Numbered<ConnectionId, Option<Ix>>,
}

pub struct Process<'h> {
    pub name: &'h Name,
    /// Whether more than one consumer ever ran in it.
    is_shared: bool,
    /// What was done to the offsets files on its disk.
    pub damages: Vec<(Ix, Damage)>,
    /// By topic.
    routes: BTreeMap<&'h str, Inquiries<'h>>,
}

impl<'h> Ledger<'h> {
    /// Reads a history that has ended, for the checks.
    pub fn new(history: &'h History) -> Self {
        let mut ledger = Self::read(history, 0);
        ledger.find_views();
        ledger.revocations = ledger.find_revocations();
        let tracker = Tracker::new(&ledger);
        let mut fates = Vec::with_capacity(ledger.receipts.len() * ledger.messages.count());
        let accounts = fates::accounts(&ledger, |account| fates.push(tracker.fate(account)));
        ((ledger.accounts, ledger.consumed), ledger.fates) = (accounts, fates);
        ledger
    }

    /// Reads a history that has run until `now_ms`, as far as needed to tell what is still owed.
    pub fn so_far(history: &'h History, now_ms: Ms) -> Self {
        let mut ledger = Self::read(history, now_ms);
        (ledger.accounts, ledger.consumed) = fates::accounts(&ledger, |_| {});
        ledger
    }

    fn read(history: &'h History, now_ms: Ms) -> Self {
        let (slack, jitter) = match history.header.timing {
            Timing::Simulated { tick_ms } => {
                let tick = tick_ms.min(60 * SECOND);
                (SECOND / 2 + 4 * tick, tick + 1)
            }
            Timing::Live { speed } => {
                (2 * SECOND + 200 * Ms::from(speed), 100 + 50 * Ms::from(speed))
            }
        };
        let timeline = timeline::Timeline::of(&history.events);
        let mut ledger = Self {
            history,
            end_ms: timeline.clamp(history.events.last().map_or(0, |it| it.at_ms).max(now_ms)),
            slack,
            jitter,
            processes: Vec::new(),
            lives: Vec::new(),
            servers: Vec::new(),
            exchanges: Vec::new(),
            calls: Table::default(),
            batches: Vec::new(),
            interruptions: BTreeMap::new(),
            lanes: Vec::new(),
            tenures: Vec::new(),
            records: Table::default(),
            tags: Table::default(),
            hand_backs: Table::default(),
            eventful: Vec::new(),
            swept: Vec::new(),
            altered: Vec::new(),
            messages: Numbered::default(),
            receipts: Vec::new(),
            batch_calls: Vec::new(),
            stray_calls: Vec::new(),
            revocations: Vec::new(),
            stray_send_backs: Vec::new(),
            full_copies: Vec::new(),
            full_copies_by_message: BTreeMap::new(),
            guessed_copies: BTreeMap::new(),
            dead_letters: BTreeMap::new(),
            mutations: BTreeMap::new(),
            milestones: Vec::new(),
            accounts: Vec::new(),
            consumed: Vec::new(),
            fates: Vec::new(),
            fired: BTreeSet::new(),
            draining: NEVER,
            drained: false,
            timeline,
            troubles: trouble::Troubles::default(),
            closed: Numbered::default(),
        };
        build::read(&mut ledger);
        ledger.settle();
        ledger
    }

    pub fn milestones(&self) -> impl Iterator<Item = (Ix, &'h Kind)> {
        self.milestones_in(BEGINNING..NEVER)
    }

    pub fn milestones_in(&self, range: Range<Ix>) -> impl Iterator<Item = (Ix, &'h Kind)> {
        let milestones = search::within(&self.milestones, |it| it.0, range);
        milestones.iter().enumerate().map(|(position, &milestone)| {
            let later = milestones.get(position + ahead::AHEAD);
            later.into_iter().for_each(|&(_, kind)| ahead::prefetch_line(kind));
            milestone
        })
    }

    pub fn exchanges_at<'l>(
        &'l self,
        ids: &'l [usize],
    ) -> impl DoubleEndedIterator<Item = &'l Exchange<'h>> + Clone {
        (0..ids.len()).map(move |position| {
            ids.get(position + ahead::AHEAD)
                .into_iter()
                .for_each(|&later| ahead::prefetch(&self.exchanges[later]));
            &self.exchanges[ids[position]]
        })
    }

    /// Of some exchanges in order, those that began within `range`.
    fn begun_in<'l>(&self, ids: &'l [usize], range: Range<Ix>) -> &'l [usize] {
        search::within(ids, |&id| self.exchanges[id].ix, range)
    }

    /// How long a client may take to pick up its work again once nothing is wrong any more.
    pub fn recovery(&self, life: &Life) -> Ms {
        let timers =
            [Setting::RouteInterval, Setting::HeartbeatInterval, Setting::RebalanceInterval];
        let lock = if life.orderly { LOCK_LEASE + life.millis(Setting::LockInterval) } else { 0 };
        timers.map(|timer| life.millis(timer)).iter().sum::<Ms>() + lock + IDLE
    }
}
