//! The name server: which brokers are alive, and which topics they have.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::service::{Answer, CLUSTER_NAME, Peer, Refusal, Service};
use super::timing::Ticks;
use crate::names::Name;
use crate::net::Clock;
use crate::scenario::Generation;
use crate::wire::codes::version;
use crate::wire::{
    Body, BrokerData, ClusterInfo, Frame, MASTER_ID, QueueData, Route, TopicHeader, TopicList,
    request,
};

const SILENCE_LIMIT: Duration = Duration::from_secs(120);

pub struct NameServer {
    clock: Clock,
    generation: Generation,
    /// When it looks for silent brokers; `None` while it is down.
    scans: Option<Ticks>,
    /// By broker name and id.
    brokers: BTreeMap<(Name, i64), Registered>,
    /// By topic and broker name.
    topics: BTreeMap<Name, BTreeMap<Name, QueueData>>,
    /// The masters of which it has every topic, since it has dropped none after their registration.
    up_to_date: BTreeSet<Name>,
}

struct Registered {
    address: Name,
    dropped_at: Duration,
}

/// What a broker says of itself.
pub struct Registration {
    pub name: Name,
    pub id: i64,
    pub address: Name,
}

impl NameServer {
    pub fn new(clock: Clock, generation: Generation) -> Self {
        let (brokers, topics, up_to_date) = Default::default();
        Self { clock, generation, scans: None, brokers, topics, up_to_date }
    }

    pub fn boot(&mut self) {
        let period = Duration::from_secs(if self.generation == Generation::Four { 10 } else { 5 });
        self.scans = Some(Ticks::new(self.clock.now() + Duration::from_secs(5), period));
    }

    pub fn shut_down(&mut self) {
        *self = Self::new(self.clock.clone(), self.generation);
    }

    /// Takes all of a broker's topics. `changed` is the only one that differs from its last time.
    pub fn register(
        &mut self,
        broker: &Registration,
        all: impl Iterator<Item = (Name, QueueData)>,
        changed: Option<(Name, QueueData)>,
    ) {
        let Some(scans) = self.scans else { return };
        self.drop_silent();
        let dropped_at = scans.after(self.clock.now() + SILENCE_LIMIT);
        let registered = Registered { address: broker.address.clone(), dropped_at };
        // A server that has changed its role gives up its old id.
        self.brokers.retain(|(name, _), it| *name != broker.name || it.address != broker.address);
        self.brokers.insert((broker.name.clone(), broker.id), registered);
        let stands_in = self.generation == Generation::Five
            && !self.brokers.contains_key(&(broker.name.clone(), MASTER_ID));
        let is_master = broker.id == MASTER_ID;
        let has_the_others = is_master && !self.up_to_date.insert(broker.name.clone());
        let mut take = |(topic, queues): (Name, QueueData)| {
            self.topics.entry(topic).or_default().insert(broker.name.clone(), queues);
        };
        match changed {
            Some(topic) if has_the_others => take(topic),
            _ if is_master || stands_in => all.for_each(take),
            _ => {}
        }
    }

    /// A broker's connection closed, which a name server notices at once.
    pub fn unregister(&mut self, name: &Name, address: &str) {
        self.brokers.retain(|(known, _), it| known != name || it.address != address);
        self.drop_orphaned_queues();
    }

    /// Takes every topic at each master's next registration, since it may have missed a change.
    pub fn distrust_topics(&mut self) {
        self.up_to_date.clear();
    }

    /// Nobody can tell when a scan ran but by asking, so it runs then.
    fn drop_silent(&mut self) {
        let (now, before) = (self.clock.now(), self.brokers.len());
        self.brokers.retain(|_, broker| broker.dropped_at > now);
        if self.brokers.len() < before {
            self.drop_orphaned_queues();
        }
    }

    fn drop_orphaned_queues(&mut self) {
        self.up_to_date.clear();
        self.topics.retain(|_, hosts| {
            hosts.retain(|host, _| self.brokers.keys().any(|(name, _)| name == host));
            !hosts.is_empty()
        });
    }

    fn broker_data(&self, name: &Name) -> BrokerData {
        let servers = self.brokers.iter().filter(|((known, _), _)| known == name);
        let addresses = servers.map(|((_, id), server)| (*id, server.address.clone())).collect();
        let acting_master = (self.generation == Generation::Five).then_some(false);
        BrokerData { addresses, name: name.clone(), cluster: CLUSTER_NAME.into(), acting_master }
    }

    pub fn route_of(&self, topic: &str) -> Option<Route> {
        let hosts = self.topics.get(topic)?;
        Some(Route {
            brokers: hosts.keys().map(|name| self.broker_data(name)).collect(),
            // A real name server takes each list from a hash table of its own.
            queues: hosts.values().rev().cloned().collect(),
            ..Route::default()
        })
    }

    fn route(&self, request: &Frame) -> Answer {
        let TopicHeader { topic } = request.header()?;
        let route = self.route_of(&topic).ok_or_else(|| Refusal::no_topic(&topic))?;
        let strict = request.version >= version::V4_9_4
            || request.fields.get("acceptStandardJsonOnly") == Some("true");
        Ok(request.success().with_body(if strict { route.encode_strict() } else { route.encode() }))
    }

    fn cluster_info(&self, request: &Frame) -> Frame {
        let brokers: BTreeMap<_, _> =
            self.brokers.keys().map(|(name, _)| (name.clone(), self.broker_data(name))).collect();
        let clusters = [(CLUSTER_NAME.into(), brokers.keys().cloned().collect())].into();
        request.success().with_json(&ClusterInfo { brokers, clusters })
    }

    fn delete_route(&mut self, request: &Frame) -> Answer {
        self.topics.remove(&request.header::<TopicHeader>()?.topic);
        self.up_to_date.clear();
        Ok(request.success())
    }
}

impl Service for NameServer {
    fn receive(&mut self, peer: &Peer, request: &Frame) {
        self.drop_silent();
        let answer = match request.code {
            request::ROUTE => self.route(request),
            request::CLUSTER_INFO => Ok(self.cluster_info(request)),
            request::ALL_TOPICS => Ok(request
                .success()
                .with_json(&TopicList { topics: self.topics.keys().cloned().collect() })),
            request::DELETE_ROUTE => self.delete_route(request),
            _ => Err(Refusal::unsupported(request)),
        };
        peer.answer(request, answer);
    }
}
