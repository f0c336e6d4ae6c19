//! What the name servers have said of topics, and where each broker is.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::join_all;

use super::member::Member;
use crate::names::{Name, Queue};
use crate::wire::{Frame, MASTER_ID, Route, TopicHeader, request};

pub struct Routes {
    name_servers: Vec<String>,
    /// The name server that answered last.
    preferred: Cell<usize>,
    topics: RefCell<BTreeMap<Name, Route>>,
    /// The latest addresses of each broker name. They outlast its routes, for a last commit.
    addresses: RefCell<BTreeMap<Name, BTreeMap<i64, Name>>>,
}

impl Routes {
    pub fn new(name_servers: &[String]) -> Self {
        let (preferred, topics, addresses) = Default::default();
        Self { name_servers: name_servers.to_vec(), preferred, topics, addresses }
    }

    pub fn knows(&self, topic: &Name) -> bool {
        self.topics.borrow().contains_key(topic)
    }

    pub fn forget(&self, topic: &Name) {
        self.topics.borrow_mut().remove(topic);
    }

    pub fn queues(&self, topic: &Name) -> Option<Vec<Queue>> {
        Some(self.topics.borrow().get(topic)?.readable_queues(topic))
    }

    pub fn master(&self, broker: &Name) -> Option<Name> {
        self.addresses.borrow().get(broker)?.get(&MASTER_ID).cloned()
    }

    /// The server of a broker name with this id; failing that its master, or else a slave.
    pub fn server(&self, broker: &Name, id: i64) -> Option<(i64, Name)> {
        let addresses = self.addresses.borrow();
        let servers = addresses.get(broker)?;
        let (&id, address) = servers.get_key_value(&id).or(servers.first_key_value())?;
        Some((id, address.clone()))
    }

    pub fn master_or_slave(&self, broker: &Name) -> Option<Name> {
        self.server(broker, MASTER_ID).map(|(_, address)| address)
    }

    /// The id and address of each server that hosts `topic`, or any topic: masters first, and then
    /// by broker name, so that all members ask the same one.
    pub fn servers(&self, topic: Option<&Name>) -> Vec<(i64, Name)> {
        let (topics, addresses) = (self.topics.borrow(), self.addresses.borrow());
        let routes = topics.iter().filter(|(name, _)| topic.is_none_or(|topic| topic == *name));
        let brokers: BTreeSet<_> =
            routes.flat_map(|(_, route)| &route.brokers).map(|broker| &broker.name).collect();
        let known = brokers.into_iter().filter_map(|broker| addresses.get(broker)).flatten();
        let mut servers: Vec<_> = known.map(|(&id, address)| (id, address.clone())).collect();
        servers.sort_by_key(|&(id, _)| id);
        servers
    }

    /// Whether it is news.
    fn learn(&self, topic: Name, mut route: Route) -> bool {
        route.brokers.sort_by(|a, b| a.name.cmp(&b.name));
        route.queues.sort_by(|a, b| a.broker.cmp(&b.broker));
        let brokers = route.brokers.iter().map(|it| (it.name.clone(), it.addresses.clone()));
        self.addresses.borrow_mut().extend(brokers);
        let mut topics = self.topics.borrow_mut();
        let news = topics.get(&topic) != Some(&route);
        topics.insert(topic, route);
        news
    }
}

impl Member {
    pub fn refresh_routes_soon(self: &Rc<Self>) {
        let member = self.clone();
        self.spawner.spawn(async move {
            if member.fetch_routes(member.topics()).await {
                member.heartbeat_soon();
                member.rebalance_now();
            }
        });
    }

    /// Whether any route changed. A topic that no name server knows keeps its old route.
    pub async fn fetch_routes(&self, topics: Vec<Name>) -> bool {
        join_all(topics.into_iter().map(|topic| self.fetch_route(topic))).await.contains(&true)
    }

    async fn fetch_route(&self, topic: Name) -> bool {
        let Routes { name_servers, preferred, .. } = &self.routes;
        let in_turn = name_servers.iter().enumerate().cycle().skip(preferred.get());
        for (index, address) in in_turn.take(name_servers.len()) {
            let header = TopicHeader { topic: topic.clone() };
            let reply =
                self.ask(address, Frame::request(request::ROUTE).with_header(&header)).await;
            if let Some(route) = reply.and_then(|reply| reply.json().ok()) {
                preferred.set(index);
                let wanted = self.subscriptions.borrow().contains_key(&topic);
                return wanted && self.routes.learn(topic, route);
            }
        }
        false
    }
}
