//! A broker: what it keeps on disk, what it keeps in memory, and what it does as time passes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use super::ModelOptions;
use super::catalogue::{Catalogue, Topic};
use super::inspect::Relays;
use super::journal::{DelayKey, Journal};
use super::leases::Leases;
use super::links::Links;
use super::locks::Locks;
use super::log::{Log, QueueKey};
use super::members::Membership;
use super::name_server::{NameServer, Registration};
use super::offsets::OffsetTable;
use super::pop::ParkedPop;
use super::producers::Producers;
use super::pull::ParkedPull;
use super::service::{Answer, Peer, Refusal, Service};
use super::timing::{Alarm, Ticks};
use crate::names::{Name, broker_of};
use crate::net::Clock;
use crate::scenario::{BrokerSettings, Generation};
use crate::wire::codes::permission;
use crate::wire::{
    DEFAULT_TOPIC, Frame, GroupConfig, MASTER_ID, QueueData, Record, request, response,
};

/// Most of a real broker's periodic tasks first run this long after its start.
const FIRST_RUN: Duration = Duration::from_secs(10);
const REGISTRATION_PERIOD: Duration = Duration::from_secs(30);

/// What all the brokers of a cluster share.
pub struct Site {
    pub clock: Clock,
    pub settings: BrokerSettings,
    pub options: ModelOptions,
    pub name_servers: Vec<(Name, Rc<RefCell<NameServer>>)>,
    pub links: Links,
}

pub struct Broker {
    pub server: Name,
    /// The broker name, which a master shares with its slaves.
    pub name: Name,
    pub id: i64,
    pub site: Rc<Site>,
    pub address: SocketAddr,
    pub alarm: Rc<Alarm>,
    pub disk: Disk,
    pub memory: Memory,
}

/// What outlives a kill.
#[derive(Default)]
pub struct Disk {
    pub journal: Journal,
    pub log: Log,
    pub catalogue: Catalogue,
    /// Records that wait out a delay level, by when they are due and then by arrival.
    pub delayed: BTreeMap<DelayKey, Rc<Record>>,
    /// Records of transactions that are still open, by the offset that their producers were told.
    pub half: BTreeMap<i64, Record>,
    pub transaction_check_interval: Duration,
    pub transaction_timeout: Duration,
    pub flushed_offsets: OffsetTable,
    pub leases: Leases,
    pub read_only: bool,
    /// How many records it has taken in; it also stands in for a real broker's random choices.
    pub accepted: u64,
}

/// What a kill takes away.
#[derive(Default)]
pub struct Memory {
    pub is_up: bool,
    pub booted_at: Duration,
    pub offsets: OffsetTable,
    pub flush_due: Option<Duration>,
    /// Resets that 5.x has yet to tell a pull of.
    pub pending_resets: OffsetTable,
    pub membership: Membership,
    pub producers: Producers,
    pub locks: Locks,
    pub relays: Relays,
    pub parked: BTreeMap<QueueKey, Vec<ParkedPull>>,
    pub parked_pops: Vec<ParkedPop>,
    registration_due: Duration,
}

impl Broker {
    pub fn new(server: Name, id: i64, site: Rc<Site>) -> Self {
        let mut catalogue = Catalogue::default();
        if site.options.create_topics_on_demand {
            let permission = permission::READ_WRITE | permission::INHERIT;
            catalogue
                .topics
                .put(DEFAULT_TOPIC.into(), Topic { permission, ..Topic::with_queues(8) });
        }
        let log = Log::starting_at(site.settings.first_offset);
        let disk = Disk {
            transaction_check_interval: site.settings.transaction_check_interval.0,
            transaction_timeout: site.settings.transaction_timeout.0,
            log,
            catalogue,
            ..Disk::default()
        };
        let address = (Ipv4Addr::UNSPECIFIED, 0).into();
        let (name, alarm, memory) = (broker_of(&server).into(), Rc::default(), Memory::default());
        Self { server, name, id, site, address, alarm, disk, memory }
    }

    pub fn boot(&mut self, address: SocketAddr) {
        let offsets = self.disk.flushed_offsets.clone();
        self.memory = Memory { is_up: true, booted_at: self.now(), offsets, ..Memory::default() };
        self.address = address;
        self.run_timers();
    }

    pub fn shut_down(&mut self, gracefully: bool) {
        if gracefully {
            self.flush_offsets();
        }
        self.memory = Memory::default();
        for name_server in self.name_servers() {
            name_server.borrow_mut().unregister(&self.name, &self.address.to_string());
        }
    }

    /// Those that it can reach.
    fn name_servers(&self) -> impl Iterator<Item = &Rc<RefCell<NameServer>>> {
        let is_reached = |name| self.site.links.delay(&self.server, name).is_some();
        self.site.name_servers.iter().filter(move |(name, _)| is_reached(name)).map(|it| &it.1)
    }

    /// Does what is due, and sets the alarm for the rest.
    pub fn run_timers(&mut self) {
        let now = self.now();
        if self.alarm.is_due(self.memory.registration_due, now) {
            self.register();
            self.memory.registration_due = self.ticks(REGISTRATION_PERIOD).after(now);
            self.alarm.ring_by(self.memory.registration_due);
        }
        if self.memory.flush_due.is_some_and(|due| self.alarm.is_due(due, now)) {
            self.flush_offsets();
        }
        self.expire_members(now);
        self.expire_relays(now);
        self.release_delayed(now);
        self.check_transactions(now);
        self.scan_parked(now);
        self.revive(now);
        self.expire_pops(now);
    }

    pub fn register(&self) {
        self.register_change(None);
    }

    /// Registers every topic. A name server that has all the others need only take `changed`.
    fn register_change(&self, changed: Option<(&Name, &Topic)>) {
        let allowed = if self.disk.read_only { permission::READ } else { !0 };
        let queues = |(name, topic): (&Name, &Topic)| {
            let queues = QueueData {
                broker: self.name.clone(),
                permission: topic.permission & allowed,
                read_queues: topic.read_queues,
                write_queues: topic.write_queues,
                sys_flag: 0,
            };
            (name.clone(), queues)
        };
        let address = self.address.to_string().into();
        let registration = Registration { name: self.name.clone(), id: self.id, address };
        for name_server in self.name_servers() {
            let all = self.disk.catalogue.topics.iter().map(queues);
            name_server.borrow_mut().register(&registration, all, changed.map(queues));
        }
    }

    /// Takes a master's new records, topics and groups.
    pub fn follow(&mut self, master: &Broker, lag: Duration) {
        self.copy_journal(master, lag);
        let (own, masters) = (&mut self.disk.catalogue, &master.disk.catalogue);
        own.groups.follow(&masters.groups);
        for removed in own.topics.follow(&masters.topics) {
            self.disk.log.remove_topic(&removed);
        }
    }

    pub fn now(&self) -> Duration {
        self.site.clock.now()
    }

    pub fn ticks(&self, period: Duration) -> Ticks {
        Ticks::new(self.memory.booted_at + FIRST_RUN, period)
    }

    pub fn is_five(&self) -> bool {
        self.site.options.generation == Generation::Five
    }

    pub fn is_slave(&self) -> bool {
        self.id != MASTER_ID
    }

    /// 5.x has a code for a bad argument; 4.x calls it a system error.
    pub fn invalid(&self, remark: impl Into<Name>) -> Refusal {
        let code =
            if self.is_five() { response::INVALID_PARAMETER } else { response::SYSTEM_ERROR };
        Refusal::new(code, remark)
    }

    pub fn topic(&self, name: &str) -> Result<Topic, Refusal> {
        self.disk.catalogue.topics.get(name).copied().ok_or_else(|| Refusal::no_topic(name))
    }

    pub fn put_topic(&mut self, name: Name, topic: Topic) {
        self.disk.catalogue.topics.put(name.clone(), topic);
        self.register_change(Some((&name, &topic)));
    }

    /// The topic of that name, which is made like `topic` if there is none.
    pub fn ensure_topic(&mut self, name: &Name, topic: Topic) -> Topic {
        if let Some(known) = self.disk.catalogue.topics.get(name) {
            return *known;
        }
        self.put_topic(name.clone(), topic);
        topic
    }

    /// A group's configuration. As by default, naming a group is enough to make it.
    pub fn ensure_group(&mut self, name: &Name) -> GroupConfig {
        if let Some(known) = self.disk.catalogue.groups.get(name) {
            return known.clone();
        }
        let config = GroupConfig {
            group: name.clone(),
            retry_queues: self.site.settings.retry_queues,
            notify_members: self.site.settings.notify_members,
            ..GroupConfig::default()
        };
        self.disk.catalogue.groups.put(name.clone(), config.clone());
        config
    }

    fn answer(&mut self, peer: &Peer, request: &Frame) -> Answer {
        match request.code {
            request::SEND | request::SEND_V2 | request::SEND_BATCH => self.send(peer, request),
            request::SEND_REPLY | request::SEND_REPLY_V2 => self.send_reply(peer, request),
            request::SEND_BACK => self.send_back(request),
            request::QUERY_OFFSET => self.query_offset(request),
            request::UPDATE_OFFSET => self.update_offset(request),
            request::MIN_OFFSET | request::MAX_OFFSET => self.queue_end(request),
            request::OFFSET_BY_TIME => self.offset_by_time(request),
            request::ALL_OFFSETS => Ok(self.all_offsets(request)),
            request::RESET_OFFSET => self.reset(request),
            request::HEARTBEAT => self.heartbeat(peer, request),
            request::UNREGISTER => self.unregister(peer, request),
            request::MEMBER_LIST => self.member_list(request),
            request::CONSUMER_CONNECTIONS => self.connections(request),
            request::LOCK => self.lock(request),
            request::UNLOCK => self.unlock(request),
            request::UPDATE_TOPIC => self.update_topic(request),
            request::DELETE_TOPIC => self.delete_topic(request),
            request::UPDATE_GROUP => self.update_group(request),
            request::DELETE_GROUP => self.delete_group(request),
            request::UPDATE_BROKER_CONFIG => self.update_config(request),
            request::RUNTIME_INFO => Ok(self.runtime_info(request)),
            request::CONSUME_STATS => self.consume_stats(request),
            request::TOPIC_GROUPS => self.topic_groups(request),
            request::TOPIC_STATS => self.topic_stats(request),
            request::QUERY_MESSAGE => self.query_message(request),
            request::END_TRANSACTION => self.end_transaction(request),
            request::VIEW_MESSAGE => self.view_message(request),
            _ => Err(Refusal::unsupported(request)),
        }
    }
}

impl Service for Broker {
    fn receive(&mut self, peer: &Peer, request: &Frame) {
        match request.code {
            request::PULL => self.pull(peer, request),
            request::LITE_PULL if self.is_five() => self.pull(peer, request),
            code if request::is_of_pop(code) || code == request::SET_REQUEST_MODE => {
                self.receive_pop_request(peer, request)
            }
            request::RUNNING_INFO => {
                if let Err(refusal) = self.ask_member(peer, request) {
                    peer.answer(request, Err(refusal));
                }
            }
            _ => peer.answer(request, self.answer(peer, request)),
        }
    }

    fn disconnected(&mut self, peer: &Peer) {
        self.drop_connection(peer);
    }
}
