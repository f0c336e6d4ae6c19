//! What a broker asks of producers or brings them: checks on open transactions, and replies.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::service::{Answer, Peer, Refusal};
use super::state::Broker;
use super::timing::Ticks;
use crate::names::Name;
use crate::wire::{
    self, Encoding, Frame, ProducerHeartbeat, Properties, Record, SendMessage, Unregister,
    property, request,
};

const MOST_CHECKS: u32 = 15;
/// Where a transaction ends that was checked so often in vain.
const GIVEN_UP_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";

const PRODUCER_GROUP: &str = "PGROUP";
const CHECK_COUNT: &str = "TRANSACTION_CHECK_TIMES";
const IMMUNE_SECONDS: &str = "CHECK_IMMUNITY_TIME_IN_SECONDS";
const REPLY_TO: &str = "REPLY_TO_CLIENT";

#[derive(Default)]
pub struct Producers {
    /// By connection.
    connected: BTreeMap<u64, Producer>,
    /// Counts checks, so that a group's producers take them in turn.
    turn: usize,
    checks_due: Option<Duration>,
}

struct Producer {
    peer: Peer,
    client_id: Name,
    groups: BTreeSet<Name>,
    encoding: Encoding,
}

impl Producers {
    pub fn register(&mut self, peer: &Peer, heartbeat: &Frame) -> Result<(), Refusal> {
        let ProducerHeartbeat { client_id, producers } = heartbeat.json()?;
        for group in producers.into_iter().flatten().map(|it| it.group) {
            let (client_id, encoding) = (client_id.clone(), heartbeat.encoding);
            let new = Producer { peer: peer.clone(), client_id, groups: BTreeSet::new(), encoding };
            self.connected.entry(peer.id).or_insert(new).groups.insert(group);
        }
        Ok(())
    }

    pub fn unregister(&mut self, peer: &Peer, request: &Frame) -> Result<(), Refusal> {
        let group = request.header::<Unregister>()?.producer_group;
        if let Some((producer, group)) = self.connected.get_mut(&peer.id).zip(group) {
            producer.groups.remove(&group);
        }
        Ok(())
    }

    pub fn disconnect(&mut self, peer: &Peer) {
        self.connected.remove(&peer.id);
    }

    fn next_of(&mut self, group: &str) -> Option<&Producer> {
        let members: Vec<_> =
            self.connected.values().filter(|it| it.groups.contains(group)).collect();
        self.turn += 1;
        members.get(self.turn.checked_rem(members.len())?).copied()
    }
}

impl Producer {
    fn send(&self, request: Frame) {
        self.peer.send(Frame { encoding: self.encoding, ..request });
    }
}

impl Broker {
    /// Asks a producer about each transaction that has been open too long, at every check interval.
    /// A check counts even if no producer of its group is there.
    pub fn check_transactions(&mut self, now: Duration) {
        if self.memory.producers.checks_due.take_if(|due| *due <= now).is_some() {
            for (offset, record) in std::mem::take(&mut self.disk.half) {
                let open = self.check_transaction(offset, record);
                self.disk.half.extend(open.map(|record| (offset, record)));
            }
        }
        if !self.disk.half.is_empty() {
            let ticks = Ticks::new(self.memory.booted_at, self.disk.transaction_check_interval);
            self.alarm.ring_by(*self.memory.producers.checks_due.get_or_insert(ticks.after(now)));
        }
    }

    /// Returns the record if its transaction stays open.
    fn check_transaction(&mut self, offset: i64, mut record: Record) -> Option<Record> {
        let number = |name| record.properties.get(name)?.parse::<u32>().ok();
        let immunity = number(IMMUNE_SECONDS).map(|seconds| Duration::from_secs(seconds.into()));
        let age = self.site.clock.unix_ms().saturating_sub(record.born_ms);
        // A producer's clock can be ahead, and then its transaction is checked at once.
        let is_young = u64::try_from(age).is_ok_and(|age| {
            Duration::from_millis(age) <= immunity.unwrap_or(self.disk.transaction_timeout)
        });
        let checks = number(CHECK_COUNT).unwrap_or(0);
        if is_young {
            return Some(record);
        } else if checks >= MOST_CHECKS {
            self.store(Record { topic: GIVEN_UP_TOPIC.into(), queue_id: 0, ..record });
            return None;
        }
        record.properties.set(CHECK_COUNT, &(checks + 1).to_string());
        let mut body = Vec::new();
        Record { commit_log_offset: offset, store_host: self.address, ..record.clone() }
            .encode_into(&mut body);
        let id = record.properties.get(property::UNIQUE_KEY).map(Name::from);
        let check = Frame::request(request::CHECK_TRANSACTION)
            .with_field("topic", record.topic.clone())
            .with_field("bname", self.name.clone())
            .with_field("commitLogOffset", offset)
            .with_field("tranStateTableOffset", 0_i64)
            .with_field("offsetMsgId", wire::offset_id(self.address, offset))
            .with_field("msgId", id.clone())
            .with_field("transactionId", id);
        let group = record.properties.get(PRODUCER_GROUP).unwrap_or_default();
        if let Some(producer) = self.memory.producers.next_of(group) {
            producer.send(check.with_body(body.into()).one_way());
        }
        Some(record)
    }

    /// Stores a consumer's reply, and brings it to the producer that waits for it.
    pub fn send_reply(&mut self, peer: &Peer, request: &Frame) -> Answer {
        let (stored, send) = (self.send(peer, request)?, request.header::<SendMessage>()?);
        let properties = Properties::from(send.properties.as_deref().unwrap_or_default());
        let mut producers = self.memory.producers.connected.values();
        let asker = producers.find(|it| properties.get(REPLY_TO) == Some(&it.client_id));
        let asker =
            asker.ok_or_else(|| Refusal::error("the producer that asked is not connected"))?;
        let push = Frame::request(request::PUSH_REPLY)
            .with_field("producerGroup", send.producer_group)
            .with_field("topic", send.topic)
            .with_field("defaultTopic", send.default_topic)
            .with_field("defaultTopicQueueNums", send.default_queues)
            .with_field("queueId", send.queue_id)
            .with_field("sysFlag", send.sys_flag)
            .with_field("bornTimestamp", send.born_ms)
            .with_field("flag", send.flag)
            .with_field("properties", send.properties)
            .with_field("reconsumeTimes", send.reconsume_times.unwrap_or(0))
            .with_field("bornHost", Name::from(peer.address.to_string()))
            .with_field("storeHost", Name::from(self.address.to_string()))
            .with_field("storeTimestamp", self.site.clock.unix_ms());
        asker.send(push.with_body(request.body.clone()));
        Ok(stored)
    }
}
