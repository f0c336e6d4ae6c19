//! A consumer's life: its start and end, and its timers.

use std::collections::{BTreeMap, BTreeSet};

use super::listener::Listener;
use super::pulls::Hold;
use super::{BROKER, GROUP, NAME_SERVER, Place, QUEUE, RETRY, Script, settings_from};
use crate::history::{
    Answer, Command, ConnectionChange, ConnectionId, Kind, Notice, ProcessChange, Registration,
    Request, RouteEntry, Subscription, code,
};
use crate::names::Name;
use crate::scenario::{Member, SLAVE, Setting};

const CLIENT_LEASE_MS: u64 = 30_000;

/// How a consumer is set up. A bare name reads all of `orders`, with that as its instance name.
#[derive(Clone)]
pub struct Consumer {
    pub name: &'static str,
    pub instance: Option<&'static str>,
    /// Each with its tag expression.
    pub topics: Vec<(&'static str, &'static str)>,
    /// Beside those of the script.
    pub settings: &'static str,
}

impl From<&'static str> for Consumer {
    fn from(name: &'static str) -> Self {
        Self::tagged(name, "*")
    }
}

impl Consumer {
    pub fn tagged(name: &'static str, tags: &'static str) -> Self {
        Self { name, instance: Some(name), topics: vec![(QUEUE.0, tags)], settings: "" }
    }
}

/// What a consumer does by itself, until it is halted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Routine {
    Route,
    Heartbeat,
    Rebalance,
    Lock,
    Persist,
    /// Succeeds on everything, from 5 s into the drain.
    Listen,
    Pull,
    /// Unlocks lost queues in a rebalance, once no call runs on them.
    Unlock,
}

pub(super) struct Client {
    pub member: Member,
    pub id: Name,
    pub topics: BTreeMap<&'static str, &'static str>,
    pub routes: BTreeMap<&'static str, u32>,
    pub holds: BTreeMap<Place, Hold>,
    pub locked: BTreeSet<Place>,
    /// When it last heard that it holds each lock.
    pub leases: BTreeMap<Place, u64>,
    pub listener: Listener,
    pub connections: BTreeMap<Name, ConnectionId>,
    pub registered: bool,
    pub running: bool,
    due: BTreeMap<Routine, u64>,
    pub halted: BTreeSet<Routine>,
}

pub(super) fn client_id(instance: &str) -> Name {
    format!("10.0.0.1@{instance}").into()
}

impl Client {
    pub fn begin_listening(&mut self, now: u64) {
        self.due.insert(Routine::Listen, now + 5000);
    }

    pub fn number(&self, setting: Setting) -> Option<u64> {
        self.member.settings.number(setting)
    }

    pub fn broadcasting(&self) -> bool {
        self.member.settings.broadcasting()
    }

    pub fn may_consume(&self, place: Place, now: u64) -> bool {
        !self.takes_locks() || self.leases.get(&place).is_some_and(|at| now - at <= CLIENT_LEASE_MS)
    }

    pub fn takes_locks(&self) -> bool {
        self.member.settings.orderly() && !self.broadcasting()
    }
}

impl Script {
    pub(super) fn client(&mut self) -> &mut Client {
        &mut self.clients[self.current]
    }

    pub fn on(&mut self, name: &str) -> &mut Self {
        self.current = self.clients.iter().rposition(|it| it.member.name == name).unwrap();
        self
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.clients.iter().any(|it| it.member.name == name && it.running)
    }

    /// Starts a consumer, which takes its share and pulls what is there.
    pub fn start(&mut self, consumer: impl Into<Consumer>) -> &mut Self {
        self.launch(consumer).rebalance().pull()
    }

    /// Starts a consumer as far as its first heartbeat. The others rebalance once time passes.
    pub fn launch(&mut self, consumer: impl Into<Consumer>) -> &mut Self {
        let Consumer { name, instance, topics, settings } = consumer.into();
        let member = Member {
            name: name.into(),
            group: GROUP.into(),
            process: name.into(),
            instance: instance.map(Name::from),
            subscriptions: topics
                .iter()
                .map(|&(topic, tags)| (topic.into(), tags.into()))
                .collect(),
            settings: settings_from([self.settings, settings]),
        };
        let retry = (!member.settings.broadcasting()).then_some((RETRY.0, "*"));
        let pid = self.next_serial().to_string();
        let first_runs = [
            (Routine::Route, 10),
            (Routine::Heartbeat, 1000),
            (Routine::Lock, 1000),
            (Routine::Persist, 10_000),
            (Routine::Rebalance, member.settings.number(Setting::RebalanceInterval).unwrap()),
            (Routine::Pull, 0),
        ];
        self.current = self.clients.len();
        self.clients.push(Client {
            member: member.clone(),
            id: client_id(instance.unwrap_or(&pid)),
            topics: topics.into_iter().chain(retry).collect(),
            routes: BTreeMap::new(),
            holds: BTreeMap::new(),
            locked: BTreeSet::new(),
            leases: BTreeMap::new(),
            listener: Listener::default(),
            connections: BTreeMap::new(),
            registered: false,
            running: true,
            due: first_runs.map(|(routine, after)| (routine, self.now + after)).into(),
            halted: BTreeSet::new(),
        });
        self.process(ProcessChange::Launched).command(Command::Start(Box::new(member)));
        self.route().heartbeat().complete().notify_others()
    }

    /// Stops as the Java client does: it unlocks, commits and unregisters.
    pub fn stop(&mut self) -> &mut Self {
        self.command(Command::Stop);
        for place in self.client().locked.clone() {
            self.unlock(place);
        }
        self.persist().unregister().exit()
    }

    pub fn unregister(&mut self) -> &mut Self {
        let client_id = self.client().id.clone();
        self.ask(Request::Unregister { client_id, group: Some(GROUP.into()) }, None);
        self
    }

    /// Completes a stop.
    pub fn exit(&mut self) -> &mut Self {
        self.client().running = false;
        self.disconnect(BROKER, ConnectionChange::ClosedByClient).complete();
        self.process(ProcessChange::Exited).notify_others()
    }

    pub fn kill(&mut self) -> &mut Self {
        self.client().running = false;
        self.process(ProcessChange::Killed).notify_others()
    }

    pub fn process(&mut self, change: ProcessChange) -> &mut Self {
        let process = self.client().member.process.clone();
        self.record(Kind::Process { process, change })
    }

    /// Gives a command, which lasts until [`Self::complete`].
    pub fn command(&mut self, command: Command) -> &mut Self {
        let consumer = self.client().member.name.clone();
        self.record(Kind::Commanded { consumer, command })
    }

    pub fn complete(&mut self) -> &mut Self {
        let consumer = self.client().member.name.clone();
        self.record(Kind::Completed { consumer, refused: None })
    }

    pub fn subscribe(&mut self, topic: &'static str, tags: &'static str) -> &mut Self {
        self.command(Command::Subscribe { topic: topic.into(), tags: tags.into() });
        self.client().topics.insert(topic, tags);
        self.heartbeat().complete()
    }

    pub fn unsubscribe(&mut self, topic: &'static str) -> &mut Self {
        self.client().topics.remove(topic);
        self.command(Command::Unsubscribe { topic: topic.into() }).complete()
    }

    pub fn notice(&mut self, notice: Notice) -> &mut Self {
        let process = self.client().member.process.clone();
        self.record(Kind::Notice { process, server: BROKER.into(), notice })
    }

    fn notify_others(&mut self) -> &mut Self {
        let (current, now) = (self.current, self.now);
        let notifies = self.history.header.scenario.broker.notify_members;
        for other in (0..self.clients.len()).filter(|&other| notifies && other != current) {
            self.current = other;
            if self.client().running && !self.client().broadcasting() {
                self.notice(Notice::MembersChanged { group: GROUP.into() });
                self.client().due.insert(Routine::Rebalance, now);
            }
        }
        self.current = current;
        self
    }

    pub fn halt(&mut self, routine: Routine) -> &mut Self {
        self.client().halted.insert(routine);
        self
    }

    pub fn resume(&mut self, routine: Routine) -> &mut Self {
        self.client().halted.remove(&routine);
        self
    }

    pub(super) fn take_turn(&mut self) {
        for (routine, due) in self.client().due.clone() {
            if due > self.now || !self.client().running || self.client().halted.contains(&routine) {
                continue;
            }
            let period = match routine {
                Routine::Route => self.route().client().number(Setting::RouteInterval),
                Routine::Heartbeat => self.heartbeat().client().number(Setting::HeartbeatInterval),
                Routine::Rebalance => self.rebalance().client().number(Setting::RebalanceInterval),
                Routine::Lock => self.renew_locks().client().number(Setting::LockInterval),
                Routine::Persist => self.persist().client().number(Setting::PersistInterval),
                Routine::Listen | Routine::Pull | Routine::Unlock => None,
            };
            match routine {
                Routine::Listen => self.consume_all(),
                Routine::Pull => self.pull(),
                _ => self,
            };
            let next = self.now + period.unwrap_or(0);
            self.client().due.insert(routine, next);
        }
    }

    fn servers(&self) -> Vec<&'static str> {
        let slave = self.history.header.scenario.broker.slave.then_some(SLAVE);
        [BROKER].into_iter().chain(slave).collect()
    }

    /// Refreshes the route of each topic.
    pub fn route(&mut self) -> &mut Self {
        const NO_SUCH_TOPIC: i32 = 17;
        for topic in self.client().topics.clone().into_keys() {
            let sent = self.send(NAME_SERVER, Request::Route { topic: topic.into() });
            let Some(&read_queues) = self.cluster.topics.get(topic).filter(|&&it| it > 0) else {
                self.answer(sent, NO_SUCH_TOPIC, None);
                continue;
            };
            let servers = self.servers().into_iter().map(Name::from).collect();
            let route = vec![RouteEntry { broker: BROKER.into(), read_queues, servers }];
            if self.answer(sent, code::SUCCESS, Some(Answer::Route(route))) {
                self.client().routes.insert(topic, read_queues);
            }
        }
        self
    }

    pub fn heartbeat(&mut self) -> &mut Self {
        for server in self.servers() {
            let client = self.client();
            let subscription = |(&topic, &tags): (&&str, &&str)| Subscription {
                topic: topic.into(),
                tags: tags.into(),
                version: 0,
                unhashed: Vec::new(),
            };
            let groups = vec![Registration {
                group: GROUP.into(),
                broadcasting: client.broadcasting(),
                subscriptions: client.topics.iter().map(subscription).collect(),
            }];
            let request = Request::Heartbeat { client_id: client.id.clone(), groups };
            let sent = self.send(server, request);
            self.client().registered |= sent.arrives() && server == BROKER;
            self.answer(sent, code::SUCCESS, None);
        }
        self
    }
}
