//! The one pass over a history's events.

use std::collections::{BTreeMap, VecDeque};

use super::life::Subscribed;
use super::{
    Call, Exchange, HandBack, Ix, Ledger, Life, Ms, NEVER, Process, Produced, Reply, Trouble,
};
use crate::history::{
    CallId, Command, ConnectionChange, Delivered, ExchangeId, Kind, Notice, ProcessChange, Request,
    ServerChange,
};
use crate::names::{MessageId, Name, Queue, RETRY_PREFIX};
use crate::scenario::{Effect, Setting};

pub(super) struct Builder<'l, 'h> {
    pub ledger: &'l mut Ledger<'h>,
    /// The event being read.
    pub ix: Ix,
    awaiting_reply: BTreeMap<ExchangeId, usize>,
    running: BTreeMap<CallId, usize>,
    /// Commands that have not completed, with their lives.
    commands: BTreeMap<&'h Name, VecDeque<(usize, Ix, &'h Command)>>,
    /// The latest record that each process received at each commit-log offset of each broker.
    pub by_position: BTreeMap<(i64, usize, &'h str), usize>,
    /// Troubles that have not ended, each with its process or server and its start.
    ongoing: Vec<(Trouble, Option<usize>, &'h str, Ms)>,
}

/// What [`Builder::ongoing`] calls troubles that `Healed` ends.
const UNTIL_HEALED: &str = "";

pub(super) fn read(ledger: &mut Ledger<'_>) {
    let history = ledger.history;
    let mut builder = Builder {
        ledger,
        ix: 0,
        awaiting_reply: BTreeMap::new(),
        running: BTreeMap::new(),
        commands: BTreeMap::new(),
        by_position: BTreeMap::new(),
        ongoing: Vec::new(),
    };
    for (ix, event) in history.events.iter().enumerate() {
        builder.ix = ix;
        builder.event(&event.kind);
    }
    builder.ix = NEVER;
    builder.end_troubles(|_, _, _| true);
}

impl<'h> Builder<'_, 'h> {
    fn event(&mut self, kind: &'h Kind) {
        let ix = self.ix;
        match kind {
            Kind::Produced { message, queue, offset, content } => {
                self.produced(*message, Produced { ix, queue, offset: Some(*offset), content });
            }
            Kind::ProduceFailed { message, queue, content, .. } => {
                self.produced(*message, Produced { ix, queue, offset: None, content });
            }
            Kind::DeadLetter { message: Some(message), .. } => {
                self.ledger.messages.entry(*message).or_default().dead_letters.push(ix);
            }
            Kind::Call { consumer, call, messages } => self.call(consumer, *call, messages),
            Kind::Outcome { call, outcome } => {
                if let Some(call) = self.running.remove(call) {
                    let call = &mut self.ledger.calls[call];
                    (call.ended, call.outcome) = (ix, Some(*outcome));
                }
            }
            Kind::Interrupted { call } => {
                if let Some(&call) = self.running.get(call) {
                    self.ledger.calls[call].interrupted = ix;
                }
            }
            Kind::Request { process, exchange, server, request, .. } => {
                self.request(process, *exchange, server, request)
            }
            Kind::Reply { exchange, code, answer, forged } => {
                if let Some(id) = self.awaiting_reply.remove(exchange) {
                    let reply = Reply { ix, code: *code, answer: answer.as_ref(), forged: *forged };
                    self.ledger.exchanges[id].reply = Some(reply);
                    self.follow_reply(id);
                }
            }
            Kind::Withheld { exchange, code } => self.withheld(*exchange, *code),
            Kind::Fault { exchange: Some(exchange), effect, .. } => self.fault(*exchange, *effect),
            Kind::Notice { process, notice, .. } => self.notice(process, notice),
            Kind::Connection { process, change: ConnectionChange::Lost, .. } => {
                let process = self.process(process);
                self.brief_trouble(Trouble::Network, process, 0);
            }
            Kind::Lag { lag_ms } => self.ledger.troubles.add_lag(self.ledger.at(ix), *lag_ms),
            Kind::Fault { exchange: None, .. } => {
                // The notice just before it was not forwarded.
                for life in &mut self.ledger.lives {
                    life.notices.pop_if(|notice| *notice + 1 == ix);
                }
            }
            Kind::Connection { .. } => {}
            _ => self.milestone(kind),
        }
    }

    fn milestone(&mut self, kind: &'h Kind) {
        self.ledger.milestones.push(self.ix);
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

    fn produced(&mut self, message: MessageId, produced: Produced<'h>) {
        self.ledger.messages.entry(message).or_default().produced = Some(produced);
    }

    fn process(&mut self, name: &'h Name) -> usize {
        let processes = &mut self.ledger.processes;
        processes.iter().position(|process| process.name == name).unwrap_or_else(|| {
            processes.push(Process { name, routes: BTreeMap::new() });
            processes.len() - 1
        })
    }

    fn latest_life(&self, consumer: &str) -> Option<usize> {
        self.ledger.lives.iter().rposition(|life| life.name() == consumer)
    }

    fn life_in(&self, process: usize, group: &str) -> Option<usize> {
        self.ledger
            .lives
            .iter()
            .rposition(|life| life.process == process && life.member.group == group)
    }

    pub fn running_in(&self, process: usize) -> Vec<usize> {
        let lives = self.ledger.lives.iter().enumerate();
        lives
            .filter(|(_, life)| life.process == process && life.ending == NEVER)
            .map(|(id, _)| id)
            .collect()
    }

    fn commanded(&mut self, consumer: &'h Name, command: &'h Command) {
        let ix = self.ix;
        if let Command::Start(member) = command {
            let life = Life::new(member, self.process(&member.process), ix);
            self.ledger.lives.push(life);
        }
        let Some(id) = self.latest_life(consumer) else { return };
        self.commands.entry(consumer).or_default().push_back((id, ix, command));
        let life = &mut self.ledger.lives[id];
        match command {
            Command::Start(_) => {}
            Command::Stop => life.ending = life.ending.min(ix),
            Command::Subscribe { topic, .. } | Command::Unsubscribe { topic } => {
                for replaced in life.subscriptions.iter_mut().filter(|it| it.topic == topic) {
                    replaced.doubted = replaced.doubted.min(ix);
                }
                match command {
                    Command::Subscribe { tags, .. } => {
                        life.subscriptions.push(Subscribed::new(topic, tags, ix))
                    }
                    _ => self.doubt_tenures(id, |_, queue| queue.topic == *topic),
                }
            }
            Command::Suspend => {
                let process = life.process;
                self.begin_trouble(Trouble::Suspended, Some(process), consumer);
            }
            Command::Resume => {
                life.suspensions.iter_mut().for_each(|(_, until)| *until = ix.min(*until))
            }
        }
    }

    fn completed(&mut self, consumer: &Name, refused: bool) {
        let ix = self.ix;
        let Some(waiting) = self.commands.get_mut(consumer) else { return };
        let Some((life, commanded, command)) = waiting.pop_front() else { return };
        let resumed = waiting.iter().any(|(_, _, later)| matches!(later, Command::Resume));
        let life = &mut self.ledger.lives[life];
        match command {
            Command::Start(_) if refused => (life.refused, life.ending) = (ix, life.ending.min(ix)),
            _ if refused => return,
            Command::Start(_) => life.started = ix,
            Command::Stop => life.stopped = ix,
            Command::Suspend if !resumed => life.suspensions.push((ix, NEVER)),
            _ => {}
        }
        for subscription in life.subscriptions.iter_mut().filter(|_| !refused) {
            if subscription.from == commanded {
                subscription.sure = ix;
            } else if subscription.doubted == commanded {
                subscription.until = ix;
            }
        }
        if matches!(command, Command::Resume | Command::Stop) {
            self.end_troubles(|trouble, _, name| trouble == Trouble::Suspended && name == consumer);
        }
    }

    fn process_changed(&mut self, name: &'h Name, change: &ProcessChange) {
        let process = self.process(name);
        match change {
            ProcessChange::Launched => {}
            ProcessChange::Paused => self.begin_trouble(Trouble::Paused, Some(process), name),
            ProcessChange::Unpaused => {
                self.end_troubles(|trouble, whose, _| {
                    trouble == Trouble::Paused && whose == Some(process)
                });
                for life in self.running_in(process) {
                    self.doubt_tenures(life, |_, _| true);
                }
            }
            _ => {
                for life in self.ledger.lives.iter_mut().filter(|life| life.process == process) {
                    life.ending = life.ending.min(self.ix);
                    self.commands.remove(life.name());
                }
                self.end_troubles(|_, whose, name| whose == Some(process) && name != UNTIL_HEALED);
            }
        }
    }

    /// A server is well once it has had as many cures as harms, or when the drain begins.
    fn server_changed(&mut self, server: &'h Name, change: ServerChange) {
        use ServerChange::{Killed, Moved, Paused, ReadOnly, Started, Stopped, Unpaused, Writable};
        self.begin_trouble(Trouble::Server, None, server);
        let last = |cure: &[ServerChange], harm: &[ServerChange]| {
            let changes = self.ledger.milestones().filter_map(|(_, kind)| match kind {
                Kind::Server { server: it, change } if it == server => Some(*change),
                _ => None,
            });
            let latest = changes.filter(|it| cure.contains(it) || harm.contains(it)).last();
            latest.is_none_or(|it| cure.contains(&it))
        };
        let well = matches!(change, Started | Moved | Unpaused | Writable)
            && last(&[Started, Moved, Unpaused], &[Killed, Stopped, Paused])
            && last(&[Writable], &[ReadOnly]);
        if well {
            self.end_troubles(|trouble, _, name| trouble == Trouble::Server && name == server);
        }
    }

    fn begin_trouble(&mut self, trouble: Trouble, process: Option<usize>, name: &'h str) {
        let now = self.ledger.at(self.ix);
        self.ongoing.push((trouble, process, name, now));
        // Replies are weighed as they are read, before this trouble's end is known.
        self.ledger.troubles.add(trouble, process, now, now);
    }

    fn end_troubles(&mut self, ends: impl Fn(Trouble, Option<usize>, &str) -> bool) {
        let (now, ledger) = (self.ledger.at(self.ix), &mut *self.ledger);
        for (trouble, process, _, from) in self.ongoing.extract_if(.., |it| ends(it.0, it.1, it.2))
        {
            let route_intervals =
                ledger.lives.iter().map(|life| life.millis(Setting::RouteInterval));
            let refresh = route_intervals.max().filter(|_| trouble == Trouble::Server).unwrap_or(0);
            ledger.troubles.add(trouble, process, from, now + refresh);
        }
    }

    pub fn brief_trouble(&mut self, trouble: Trouble, process: usize, length: Ms) {
        let now = self.ledger.at(self.ix);
        self.ledger.troubles.add(trouble, Some(process), now, now + length);
    }

    fn fault(&mut self, exchange: ExchangeId, effect: Effect) {
        let Some(&id) = self.awaiting_reply.get(&exchange) else { return };
        let exchange = &mut self.ledger.exchanges[id];
        exchange.faulted = true;
        let length = if let Effect::Delay(by) | Effect::DelayReply(by) = effect {
            by.as_millis()
        } else {
            0
        };
        if let (Some(kind), process) = (exchange.request.kind(), exchange.process) {
            self.brief_trouble(Trouble::Request(kind), process, length);
        }
    }

    fn withheld(&mut self, exchange: ExchangeId, code: i32) {
        if let Some(&id) = self.awaiting_reply.get(&exchange) {
            self.ledger.exchanges[id].withheld = Some(code);
        }
    }

    fn notice(&mut self, process: &'h Name, notice: &'h Notice) {
        let process = self.process(process);
        let (Notice::MembersChanged { group } | Notice::Reset { group, .. }) = notice else {
            return;
        };
        let Some(life) = self.life_in(process, group) else { return };
        if let Notice::Reset { topic, .. } = notice {
            self.ledger.lives[life].resets.push((self.ix, topic));
            self.brief_trouble(Trouble::Repositioned, process, 0);
            self.doubt_tenures(life, |_, queue| queue.topic == *topic);
        } else {
            self.ledger.lives[life].notices.push(self.ix);
        }
    }

    fn call(&mut self, consumer: &Name, call: CallId, delivered: &'h [Delivered]) {
        let Some(life) = self.latest_life(consumer) else { return };
        let id = self.ledger.calls.len();
        let records: Vec<_> =
            delivered.iter().map(|message| self.record_behind(consumer, message)).collect();
        for (position, record) in records.iter().enumerate() {
            record
                .iter()
                .for_each(|&record| self.ledger.records[record].calls.push((id, position)));
        }
        let (ended, interrupted) = (NEVER, NEVER);
        self.ledger.calls.push(Call {
            ix: self.ix,
            life,
            delivered,
            records,
            ended,
            outcome: None,
            interrupted,
        });
        self.running.insert(call, id);
    }

    /// The newest copy of the record that the consumer received. If that has already reached a
    /// listener and should not again, a copy that a dropped tenure had left waiting.
    fn record_behind(&self, consumer: &Name, delivered: &Delivered) -> Option<usize> {
        let ledger = &*self.ledger;
        let candidates = ledger.messages.get(&delivered.message?)?.records.iter().rev().copied();
        let mut copies = candidates.filter(|&id| {
            let record = &ledger.records[id];
            let same_place = match delivered.commit_log_offset {
                Some(position) => position == record.wire.commit_log_offset,
                None => delivered.reconsume_times >= record.wire.reconsume_times,
            };
            same_place
                && record.wire.offset == delivered.queue_offset
                && ledger.life_of(record).name() == consumer
        });
        let newest = copies.next()?;
        let is_open = |id: &usize| {
            ledger.attempts(&ledger.records[*id]).next_back().is_none_or(|last| last.failed)
        };
        let same_life = |id: &usize| {
            std::ptr::eq(
                ledger.life_of(&ledger.records[*id]),
                ledger.life_of(&ledger.records[newest]),
            )
        };
        Some(if is_open(&newest) {
            newest
        } else {
            copies.next().filter(same_life).filter(is_open).unwrap_or(newest)
        })
    }

    fn request(
        &mut self,
        process: &'h Name,
        exchange: ExchangeId,
        server: &'h Name,
        request: &'h Request,
    ) {
        let (process, id) = (self.process(process), self.ledger.exchanges.len());
        let life = group_of(request).and_then(|group| self.life_in(process, group));
        let (ix, reply, withheld, tenure) = (self.ix, None, None, None);
        self.ledger.exchanges.push(Exchange {
            ix,
            process,
            life,
            server,
            request,
            reply,
            withheld,
            faulted: false,
            tenure,
        });
        self.awaiting_reply.insert(exchange, id);
        match (request, life) {
            (Request::Route { topic }, _) => {
                self.ledger.processes[process].routes.entry(topic).or_default().push(id)
            }
            (Request::Heartbeat { client_id, groups }, _) => {
                for registration in groups {
                    let Some(life) = self.life_in(process, &registration.group) else { continue };
                    self.ledger.lives[life].heartbeats.push(id);
                    self.ledger.lives[life].client_id = Some(client_id);
                }
            }
            (
                Request::MaxOffset { queue }
                | Request::MinOffset { queue }
                | Request::SearchOffset { queue, .. },
                _,
            ) => {
                // These name no group.
                for life in self.running_in(process) {
                    if self.ledger.lives[life].topics().any(|(topic, ..)| *topic == queue.topic) {
                        self.query(life, queue, id);
                    }
                }
            }
            (Request::QueryOffset { queue, .. }, Some(life)) => self.query(life, queue, id),
            (Request::Commit { queue, offset, .. }, Some(life)) => {
                self.commit(life, queue, *offset, false)
            }
            (Request::Pull(pull), Some(life)) => self.pull(life, pull, id),
            (Request::SendBack { commit_log_offset, .. }, Some(life)) => {
                let record = self.sent_back(life, server, *commit_log_offset);
                self.hand_back(record, id);
            }
            (Request::Send(copy), Some(life)) => {
                let record = copy.message.and_then(|message| self.copied(life, message));
                self.hand_back(record, id);
            }
            (Request::Members { .. }, Some(life)) => self.ledger.lives[life].member_lists.push(id),
            (Request::Lock { .. }, Some(life)) => self.ledger.lives[life].locks.push(id),
            (Request::Unlock { .. }, Some(life)) => self.ledger.lives[life].unlocks.push(id),
            (Request::Unregister { .. }, Some(life)) => {
                self.ledger.lives[life].unregisters.push(id)
            }
            _ => {}
        }
    }

    fn query(&mut self, life: usize, queue: &'h Queue, exchange: usize) {
        let lane = self.lane(life, queue);
        self.ledger.lanes[lane].queries.push(exchange);
    }

    /// Of the copies of the record that a send-back names, the newest that reached a listener.
    fn sent_back(&self, life: usize, server: &'h str, position: i64) -> Option<usize> {
        let ledger = &*self.ledger;
        let life = &ledger.lives[life];
        let broker = server.strip_suffix("-slave").unwrap_or(server);
        let latest = *self.by_position.get(&(position, life.process, broker))?;
        let copies =
            ledger.records[latest].wire.message.and_then(|message| ledger.messages.get(&message));
        let mut copies = copies?.records.iter().rev().copied().filter(|&id| {
            let record = &ledger.records[id];
            record.wire.commit_log_offset == position
                && ledger.queue_of(record).broker == broker
                && ledger.life_of(record).name() == life.name()
        });
        let newest = copies.next()?;
        let called = |id: &usize| !ledger.records[*id].calls.is_empty();
        Some(if called(&newest) { newest } else { copies.find(called).unwrap_or(newest) })
    }

    /// A full copy names only the message, so take its record that most needs handing back.
    fn copied(&self, life: usize, message: MessageId) -> Option<usize> {
        let ledger = &*self.ledger;
        let records = ledger.messages.get(&message)?.records.iter().copied();
        let own = records
            .filter(|&id| ledger.life_of(&ledger.records[id]).name() == ledger.lives[life].name());
        own.max_by_key(|&id| {
            let record = &ledger.records[id];
            let attempt = ledger.attempts(record).next_back();
            let last = record.hand_backs.last().map(|it| &ledger.exchanges[it.exchange]);
            let failure = attempt.filter(|it| it.failed).map(|it| it.call.ended);
            let trigger = failure.max(last.map(|it| it.ix));
            let fresh = trigger.is_some_and(|ix| ledger.between(ix, self.ix) < super::IDLE);
            let done = last.is_some_and(|it| {
                Some(it.ix) == trigger && it.accepted() != NEVER && ledger.surely_heard(it)
            });
            let copied =
                last.is_some_and(|it| Some(it.ix) == trigger && it.send_back_level().is_none());
            (fresh && !done, !copied, trigger, attempt.is_some())
        })
    }

    fn hand_back(&mut self, record: Option<usize>, exchange: usize) {
        let Some(record) = record else { return self.ledger.stray_send_backs.push(exchange) };
        let record = &mut self.ledger.records[record];
        record.hand_backs.push(HandBack { exchange, after: record.calls.last().copied() });
    }
}

fn group_of(request: &Request) -> Option<&str> {
    match request {
        Request::Members { group }
        | Request::QueryOffset { group, .. }
        | Request::Commit { group, .. }
        | Request::SendBack { group, .. }
        | Request::Lock { group, .. }
        | Request::Unlock { group, .. } => Some(group),
        Request::Unregister { group, .. } => group.as_deref(),
        Request::Pull(pull) => Some(&pull.group),
        Request::Send(copy) => copy.topic.strip_prefix(RETRY_PREFIX),
        _ => None,
    }
}
