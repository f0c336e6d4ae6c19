//! Handing a record back to the broker: by reference, or else as a whole copy.

use std::time::Duration;

use super::assignment::{Assignment, Entry};
use super::member::Member;
use super::policy::origin_topic;
use crate::names::{Name, retry_topic};
use crate::wire::{
    DEFAULT_TOPIC, Frame, MASTER_ID, Record, SendBack, SendMessage, property, request, response,
};

const SEND_BACK_LIMIT: Duration = Duration::from_secs(5);
/// The time for all the tries of one copy.
const COPY_BUDGET: Duration = Duration::from_secs(3);
const COPY_TRIES: usize = 3;
/// The delay level of a first retry.
pub const FIRST_LEVEL: i32 = 3;
const PRODUCER_GROUP: &str = "CLIENT_INNER_PRODUCER";

impl Member {
    /// Whether a broker has taken the record over.
    pub async fn send_back(
        &self,
        assignment: &Assignment,
        entry: &Entry,
        delay_level: i32,
    ) -> bool {
        entry.leaving.set(true);
        let mut taken = self.request_send_back(assignment, entry, delay_level).await;
        if !taken && self.policy.falls_back() && assignment.holds(entry) {
            taken = self.send_copy(assignment, entry).await;
        }
        entry.leaving.set(false);
        assignment.wake();
        taken
    }

    async fn request_send_back(
        &self,
        assignment: &Assignment,
        entry: &Entry,
        delay_level: i32,
    ) -> bool {
        let Some(master) = self.routes.master(&assignment.queue.broker) else { return false };
        let request = Frame::request(request::SEND_BACK).with_header(&SendBack {
            group: self.config.group.clone(),
            commit_log_offset: self.policy.send_back_offset(&entry.record),
            delay_level,
            origin_id: Some(message_id(&entry.record)),
            origin_topic: Some(origin_topic(&entry.record)),
            unit_mode: Some(false),
            max_reconsume_times: Some(self.policy.max_retries(&self.config)),
        });
        let address = self.policy.send_back_address(master, &entry.record);
        let reply = self.client.call(&address, request, SEND_BACK_LIMIT).await;
        reply.is_ok_and(|reply| self.policy.is_accepted(reply.code))
    }

    /// Sends a copy to the retry topic: on the record's own broker, and then on the others.
    pub async fn send_copy(&self, assignment: &Assignment, entry: &Entry) -> bool {
        let topic = retry_topic(&self.config.group);
        let own = self.routes.master(&assignment.queue.broker);
        let others = self.routes.servers(Some(&topic)).into_iter();
        let others = others.filter(|(id, it)| *id == MASTER_ID && Some(it) != own.as_ref());
        let masters: Vec<_> = own.iter().cloned().chain(others.map(|(_, it)| it)).collect();
        let request = self.copy_request(topic, &entry.record, entry.reconsume_times.get());
        let deadline = self.clock.now() + COPY_BUDGET;
        for master in masters.iter().cycle().take(COPY_TRIES) {
            let left = deadline.saturating_sub(self.clock.now());
            if left.is_zero() || assignment.is_dropped() {
                break;
            }
            let reply = self.client.call(master, request.clone(), left).await;
            if reply.is_ok_and(|reply| response::is_stored(reply.code)) {
                return true;
            }
        }
        false
    }

    fn copy_request(&self, topic: Name, record: &Record, reconsume_times: i32) -> Frame {
        let mut properties = record.properties.clone();
        properties.set(property::IN_TRANSACTION, "");
        properties.set(property::RETRY_TOPIC, &origin_topic(record));
        properties.set(property::DELAY, &FIRST_LEVEL.saturating_add(reconsume_times).to_string());
        if properties.get(property::ORIGIN_ID).is_none() && self.policy.names_origin_id() {
            properties.set(property::ORIGIN_ID, &message_id(record));
        }
        let header = SendMessage {
            producer_group: PRODUCER_GROUP.into(),
            topic,
            default_topic: Some(DEFAULT_TOPIC.into()),
            default_queues: 4,
            queue_id: 0,
            sys_flag: record.sys_flag,
            born_ms: self.clock.unix_ms(),
            flag: record.flag,
            properties: Some(properties.text()),
            reconsume_times: Some(self.policy.count_of_copy(reconsume_times)),
            max_reconsume_times: self.policy.limit_of_copy(&self.config),
            batch: Some(false),
        };
        Frame::request(request::SEND_V2).with_header(&header).with_body(record.body.clone())
    }
}

fn message_id(record: &Record) -> Name {
    record.properties.get(property::UNIQUE_KEY).map_or_else(|| record.offset_id(), Name::from)
}
