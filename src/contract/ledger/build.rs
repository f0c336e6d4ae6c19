//! The pass over a history's events that fills the ledger.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::ahead::{append, prefetch_events};
use super::census::{Census, keep_pace};
use super::lifecycle::{Harms, UNTIL_HEALED};
use super::positions::Positions;
use super::table::Table;
use super::{
    BEGINNING, Ix, Ledger, Life, Ms, NEVER, Numbered, Process, Produced, Reader, Reply, Reset, Row,
    Trouble,
};
use crate::history::code::SUCCESS;
use crate::history::{
    CallId, Command, ConnectionChange, Content, ExchangeId, Kind, Notice, Outcome,
};
use crate::names::{MessageId, Name, Queue};
use crate::scenario::{Effect, RequestKind, Setting};

/// Where a request that has no reply yet is filed.
#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Pull { tenure: Row, position: u32 },
    Exchange(Row),
}

pub(super) struct Builder<'l, 'h> {
    pub ledger: &'l mut Ledger<'h>,
    /// The event being read.
    pub ix: Ix,
    pub awaiting_reply: Numbered<ExchangeId, Option<Awaited>>,
    pub running: Numbered<CallId, Option<Row>>,
    /// The latest life of each consumer, and of each group in each process.
    life_by_name: BTreeMap<&'h str, usize>,
    life_by_group: BTreeMap<(usize, &'h str), usize>,
    /// The number of each.
    readers: BTreeMap<Reader<'h>, usize>,
    /// Of each reader on each queue.
    pub first_lanes: BTreeMap<(usize, &'h Queue), usize>,
    /// Of each consumer on each queue.
    pub latest_tenures: BTreeMap<(&'h Name, &'h Queue), usize>,
    /// Commands that have not completed, with their lives.
    pub commands: BTreeMap<&'h Name, VecDeque<(usize, Ix, &'h Command)>>,
    pub positions: Positions<'h>,
    pub tags: BTreeMap<&'h Name, Row>,
    /// The first of each value, for [`first_equal`].
    pub names: BTreeSet<&'h Name>,
    pub outcomes: BTreeSet<&'h Outcome>,
    pub queues: BTreeSet<&'h Queue>,
    pub member_lists: BTreeSet<&'h [Name]>,
    /// Troubles that have not ended, each with its process or server and its start.
    pub ongoing: Vec<(Trouble, Option<usize>, &'h str, Ms)>,
    pub harms: BTreeMap<&'h Name, Harms>,
    /// Of any life so far.
    pub longest_route_interval: Ms,
}

pub(super) fn read(ledger: &mut Ledger<'_>) {
    let history = ledger.history;
    let (census, events) = (Census::of(&history.events), history.events.len());
    ledger.exchanges.reserve_exact(census.exchanges);
    ledger.calls = Table::with_capacity(census.calls);
    ledger.batches.reserve_exact(census.deliveries);
    ledger.records = Table::with_capacity(census.records);
    ledger.messages = Numbered::expecting(census.messages, events);
    ledger.closed = Numbered::expecting(census.connections, events);
    let mut builder = Builder {
        ledger,
        ix: BEGINNING,
        awaiting_reply: Numbered::expecting(census.pulls + census.exchanges, events),
        running: Numbered::expecting(census.calls, events),
        life_by_name: BTreeMap::new(),
        life_by_group: BTreeMap::new(),
        readers: BTreeMap::new(),
        first_lanes: BTreeMap::new(),
        latest_tenures: BTreeMap::new(),
        commands: BTreeMap::new(),
        positions: Positions::default(),
        names: BTreeSet::new(),
        tags: BTreeMap::new(),
        outcomes: BTreeSet::new(),
        queues: BTreeSet::new(),
        member_lists: BTreeSet::new(),
        ongoing: Vec::new(),
        harms: BTreeMap::new(),
        longest_route_interval: 0,
    };
    for (index, event) in history.events.iter().enumerate() {
        prefetch_events(&history.events[index..]);
        builder.ix = builder.ledger.timeline.place(index, event.at_ms);
        builder.event(&event.kind);
    }
    builder.ix = NEVER;
    builder.end_troubles(|_, _, _| true);
    builder.note_damages();
    let (readers, messages) = (builder.readers.len(), ledger.messages.count());
    ledger.receipts.resize_with(readers, || Numbered::expecting(messages, messages));
}

impl<'h> Builder<'_, 'h> {
    fn event(&mut self, kind: &'h Kind) {
        let ix = self.ix;
        match kind {
            Kind::Produced { message, queue, offset, content } => {
                self.produced(*message, queue, Some(*offset), content);
            }
            Kind::ProduceFailed { message, queue, content, .. } => {
                self.produced(*message, queue, None, content);
            }
            Kind::DeadLetter { message: Some(message), .. } => {
                self.ledger.dead_letters.entry(*message).or_default().push(ix);
            }
            Kind::Call { consumer, call, messages } => self.call(consumer, *call, messages),
            Kind::Outcome { call, outcome } => self.outcome(*call, outcome),
            Kind::Interrupted { call } => self.interrupted(*call),
            Kind::Request { process, connection, exchange, server, request } => {
                self.request(process, (server, *connection), *exchange, request)
            }
            Kind::Reply { exchange, code, answer, forged } => {
                self.reply(
                    *exchange,
                    Reply { ix, code: *code, answer: answer.as_ref(), forged: *forged },
                );
            }
            Kind::Withheld { exchange, code } => self.withheld(*exchange, *code),
            Kind::Fault { step, exchange, effect } => {
                self.ledger.fired.insert(*step);
                match exchange {
                    Some(exchange) => self.fault(*exchange, *effect),
                    None => self.withhold_notice(),
                }
            }
            Kind::Notice { process, notice, .. } => self.notice(process, notice),
            Kind::Connection { change: ConnectionChange::Opened, .. } => {}
            Kind::Connection { process, connection, change, .. } => {
                *self.ledger.closed.entry(*connection) = Some(ix);
                if *change == ConnectionChange::Lost {
                    let process = self.process(process);
                    self.brief_trouble(Trouble::Network, process, 0);
                }
            }
            Kind::Lag { lag_ms } => self.ledger.troubles.add_lag(self.ledger.at(ix), *lag_ms),
            _ => self.milestone(kind),
        }
    }

    fn milestone(&mut self, kind: &'h Kind) {
        self.ledger.milestones.push((self.ix, kind));
        match kind {
            Kind::Commanded { consumer, command } => self.commanded(consumer, command),
            Kind::Completed { consumer, refused } => self.completed(consumer, refused.is_some()),
            Kind::Process { process, change } => self.process_changed(process, change),
            Kind::Network { process, .. } => {
                let process = self.process(process);
                self.begin_trouble(Trouble::Network, Some(process), UNTIL_HEALED);
            }
            Kind::RoutesFrozen { .. } => self.begin_trouble(Trouble::Server, None, UNTIL_HEALED),
            Kind::Healed => self.end_troubles(|_, _, name| name == UNTIL_HEALED),
            Kind::Server { server, change } => self.server_changed(server, *change),
            Kind::Draining => {
                self.end_troubles(|trouble, _, _| trouble == Trouble::Server);
                self.ledger.draining = self.ix;
            }
            Kind::Finished { drained } => {
                self.ledger.drained = *drained && self.ledger.draining != NEVER
            }
            _ => {}
        }
    }

    fn produced(
        &mut self,
        message: MessageId,
        queue: &'h Queue,
        offset: Option<i64>,
        content: &'h Content,
    ) {
        let (ix, queue) = (self.ix, first_equal(&mut self.queues, queue));
        let body_length = content.body_length.try_into().unwrap_or(u32::MAX);
        self.ledger.messages.entry(message).produced =
            Some(Produced { ix, queue, offset, content, body_length });
    }

    /// How many events have been read, and how many are left.
    pub fn progress(&self) -> (usize, usize) {
        let read = self.ledger.index(self.ix);
        (read, self.ledger.history.events.len() - read)
    }

    pub fn process(&mut self, name: &'h Name) -> usize {
        let processes = &mut self.ledger.processes;
        processes.iter().position(|process| process.name == name).unwrap_or_else(|| {
            processes.push(Process {
                name,
                is_shared: false,
                damages: Vec::new(),
                routes: BTreeMap::new(),
            });
            processes.len() - 1
        })
    }

    pub fn latest_life(&self, consumer: &str) -> Option<usize> {
        self.life_by_name.get(consumer).copied()
    }

    pub fn life_in(&self, process: usize, group: &str) -> Option<usize> {
        self.life_by_group.get(&(process, group)).copied()
    }

    pub fn add_life(&mut self, mut life: Life<'h>) {
        let id = self.ledger.lives.len();
        for &other in self.life_by_name.values() {
            let other = &mut self.ledger.lives[other];
            if other.member.group == life.member.group {
                other.alone_until = other.alone_until.min(self.ix);
                if other.ending == NEVER {
                    life.alone_until = self.ix;
                }
            }
            self.ledger.processes[life.process].is_shared |=
                other.process == life.process && other.name() != life.name();
        }
        self.longest_route_interval =
            self.longest_route_interval.max(life.millis(Setting::RouteInterval));
        let readers = self.readers.len();
        life.reader_number = *self.readers.entry(life.reader()).or_insert(readers);
        life.previous = self.life_by_name.insert(life.name(), id);
        self.life_by_group.insert((life.process, &life.member.group), id);
        let (read, unread) = self.progress();
        keep_pace(&mut self.ledger.lives, read, unread);
        append(&mut self.ledger.lives, life);
    }

    /// The latest life of each consumer of a process.
    pub fn lives_in(&self, process: usize) -> Vec<usize> {
        let latest = self.life_by_name.values().copied();
        latest.filter(|&id| self.ledger.lives[id].process == process).collect()
    }

    pub fn running_in(&self, process: usize) -> Vec<usize> {
        let mut lives = self.lives_in(process);
        lives.retain(|&id| self.ledger.lives[id].ending == NEVER);
        lives
    }

    fn fault(&mut self, exchange: ExchangeId, effect: Effect) {
        let (kind, process) = match self.awaiting_reply.get(exchange).copied().flatten() {
            Some(Awaited::Pull { tenure, position }) => {
                let tenure = tenure as usize;
                self.ledger.tenures[tenure].pulls[position as usize].faulted = true;
                (Some(RequestKind::Pull), self.ledger.owner(&self.ledger.tenures[tenure]).process)
            }
            Some(Awaited::Exchange(id)) => {
                let exchange = &mut self.ledger.exchanges[id as usize];
                exchange.faulted = true;
                let (kind, process) = (exchange.kind, exchange.process);
                self.fault_heartbeats(process, id as usize);
                (kind, process)
            }
            None => return,
        };
        let length = if let Effect::Delay(by) | Effect::DelayReply(by) = effect {
            by.as_millis()
        } else {
            0
        };
        if let Some(kind) = kind {
            self.brief_trouble(Trouble::Request(kind), process, length);
        }
    }

    /// The notice just before this event was not forwarded.
    fn withhold_notice(&mut self) {
        for &life in self.life_by_group.values() {
            let latest = self.ledger.lives[life].notices.last();
            if latest.is_some_and(|&notice| self.ledger.successor(notice) == self.ix) {
                self.ledger.lives[life].notices.pop();
            }
        }
    }

    fn withheld(&mut self, exchange: ExchangeId, code: i32) {
        if let Some(Awaited::Exchange(id)) = self.awaiting_reply.get(exchange).copied().flatten() {
            self.ledger.exchanges[id as usize].refused_unseen = Some(code != SUCCESS);
        }
    }

    fn notice(&mut self, process: &'h Name, notice: &'h Notice) {
        let process = self.process(process);
        let (Notice::MembersChanged { group } | Notice::Reset { group, .. }) = notice else {
            return;
        };
        let Some(life) = self.life_in(process, group) else { return };
        if let Notice::Reset { topic, offsets, .. } = notice {
            self.ledger.lives[life].resets.push(Reset { ix: self.ix, topic, offsets });
            self.brief_trouble(Trouble::Repositioned, process, 0);
            self.doubt_tenures(life, |_, queue| queue.topic == *topic);
        } else {
            self.ledger.lives[life].notices.push(self.ix);
        }
    }
}

/// One reference for all equal values, so that reading it later stays in the processor's cache.
pub(super) fn first_equal<'h, T: Ord + ?Sized>(known: &mut BTreeSet<&'h T>, value: &'h T) -> &'h T {
    known.get(value).copied().unwrap_or_else(|| {
        known.insert(value);
        value
    })
}
