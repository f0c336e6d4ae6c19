//! Joining a group on each broker, staying in it, and leaving it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;

use super::member::Member;
use crate::names::Name;
use crate::scenario::StartFrom;
use crate::wire::{
    ConsumeFrom, ConsumeType, ConsumerData, Frame, Heartbeat, MessageModel, ProducerData,
    Unregister, WholeHeartbeat, request,
};

/// A heartbeat opens a connection, and a new connection asks for a heartbeat. This pause keeps
/// the two from chasing each other while a server accepts connections and closes them.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

const PRODUCER_GROUP: &str = "hotfire-producer";

/// How many heartbeats are under way to each address.
#[derive(Default)]
pub struct Heartbeats(RefCell<BTreeMap<Name, usize>>);

impl Member {
    pub async fn heartbeat(&self) {
        join_all(self.heartbeat_addresses().into_iter().map(|it| self.heartbeat_to(it))).await;
    }

    pub fn heartbeat_soon(self: &Rc<Self>) {
        let member = self.clone();
        self.spawner.spawn(async move { member.heartbeat().await });
    }

    /// Sends a heartbeat to a broker that does not know this member, unless one is under way.
    pub fn register_again(self: &Rc<Self>, address: &Name) {
        if !self.heartbeat_addresses().contains(address) {
            return;
        }
        let (member, address) = (self.clone(), address.clone());
        self.spawner.spawn(async move {
            if member.heartbeats.0.borrow().get(&address).is_none_or(|&count| count == 0) {
                member.heartbeat_to(address).await;
            }
        });
    }

    pub async fn unregister(&self) {
        self.take_leave(None, Some(self.config.group.clone())).await;
    }

    pub async fn unregister_producer(&self) {
        self.has_producer.set(false);
        self.take_leave(Some(PRODUCER_GROUP.into()), None).await;
    }

    async fn take_leave(&self, producer_group: Option<Name>, group: Option<Name>) {
        let header = Unregister { client_id: self.client_id.clone(), producer_group, group };
        let request = Frame::request(request::UNREGISTER).with_header(&header);
        let addresses = self.heartbeat_addresses();
        join_all(addresses.iter().map(|address| self.ask(address, request.clone()))).await;
    }

    fn heartbeat_addresses(&self) -> Vec<Name> {
        let servers = self.routes.servers(None).into_iter();
        servers.filter(|&(id, _)| self.policy.heartbeats_to(id)).map(|(_, it)| it).collect()
    }

    async fn heartbeat_to(&self, address: Name) {
        *self.heartbeats.0.borrow_mut().entry(address.clone()).or_default() += 1;
        let request = Frame::request(request::HEARTBEAT).with_json(&self.registration());
        if self.ask(&address, request).await.is_none() {
            self.clock.sleep(PAUSE_AFTER_FAILURE).await;
        }
        self.heartbeats.0.borrow_mut().entry(address).and_modify(|count| *count -= 1);
    }

    fn registration(&self) -> WholeHeartbeat {
        let consumer = ConsumerData {
            group: self.config.group.clone(),
            consume_type: ConsumeType::Push,
            model: match self.config.broadcasting {
                true => MessageModel::Broadcasting,
                false => MessageModel::Clustering,
            },
            from: match self.config.start_from {
                StartFrom::First => ConsumeFrom::First,
                StartFrom::Last => ConsumeFrom::Last,
                StartFrom::Timestamp => ConsumeFrom::Timestamp,
            },
            subscriptions: self.subscriptions.borrow().values().cloned().collect(),
        };
        let producer =
            self.has_producer.get().then(|| ProducerData { group: PRODUCER_GROUP.into() });
        WholeHeartbeat {
            of_consumers: Heartbeat {
                client_id: self.client_id.clone(),
                consumers: vec![consumer],
            },
            producers: Vec::from_iter(producer),
        }
    }
}
