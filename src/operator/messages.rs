//! Producing messages, and reading queues without leaving a trace in any group.

use bytes::Bytes;

use super::{Operator, OperatorError, Result};
use crate::names::{Name, Queue};
use crate::wire::codes::pull_flag;
use crate::wire::{
    self, Compression, DEFAULT_TOPIC, Frame, Properties, Pull, PullReply, Record, SendMessage,
    SendReply, property, request, response,
};

const PRODUCER_GROUP: &str = "hotfire-operator";
/// The group that every broker keeps for its admin tools.
const READER_GROUP: &str = "TOOLS_CONSUMER";
const READ_BATCH: i32 = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub body: Bytes,
    pub tag: Option<Name>,
    pub keys: Vec<Name>,
    /// The user's own.
    pub properties: Vec<(Name, Name)>,
    pub compression: Option<Compression>,
}

impl Operator {
    /// Stores a message once. It is sent again only if it certainly was not stored.
    pub async fn produce(&self, queue: &Queue, message: &Message) -> Result<SendReply> {
        let purpose = "store a message";
        let request = self.send_request(queue, message);
        self.persist(async || self.master_address(&queue.broker).await).await?;
        let attempt = async || {
            let outcome = self.try_master(&queue.broker, purpose, &request).await;
            outcome.map_err(OperatorError::unless_delivered)
        };
        match self.persist(attempt).await? {
            reply if response::is_stored(reply.code) => Ok(reply.header()?),
            reply => Err(OperatorError::refusal(&queue.broker, purpose, &reply)),
        }
    }

    fn send_request(&self, queue: &Queue, message: &Message) -> Frame {
        let born_ms = self.clock.unix_ms();
        let number = self.sent.replace(self.sent.get().wrapping_add(1));
        // Shaped like Java's, which some tools take apart; its address is loopback.
        let unique_key = format!("7F000001{born_ms:016X}{number:08X}");
        let keys = message.keys.join(" ");
        let own = [
            (property::UNIQUE_KEY, unique_key.as_str()),
            (property::TAGS, message.tag.as_deref().unwrap_or_default()),
            (property::KEYS, &keys),
        ];
        let user = message.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let header = SendMessage {
            producer_group: PRODUCER_GROUP.into(),
            topic: queue.topic.clone(),
            default_topic: Some(DEFAULT_TOPIC.into()),
            default_queues: 4,
            queue_id: queue.id as i32,
            sys_flag: message.compression.map_or(0, Compression::sys_flag),
            born_ms,
            properties: Some(user.chain(own).collect::<Properties>().text()),
            ..SendMessage::default()
        };
        let compressed = message.compression.map(|codec| codec.compress(&message.body));
        let body = compressed.unwrap_or_else(|| message.body.clone());
        Frame::request(request::SEND_V2).with_header(&header).with_body(body)
    }

    /// Every record of a queue from offset `from` on. A topic that does not exist, like a
    /// dead-letter topic before its first letter, has none.
    pub async fn read(&self, queue: &Queue, from: i64) -> Result<Vec<Record>> {
        let purpose = "read a queue";
        let mut records = Vec::new();
        let mut pull = reading(&queue.topic, queue.id, from);
        loop {
            let request = Frame::request(request::PULL).with_header(&pull);
            let reply = self.ask(&queue.broker, purpose, request).await?;
            let position: PullReply = match reply.code {
                response::TOPIC_NOT_EXIST | response::PULL_NOT_FOUND => return Ok(records),
                response::SUCCESS | response::PULL_RETRY_IMMEDIATELY => reply.header()?,
                response::PULL_OFFSET_MOVED => reply.header()?,
                _ => return Err(OperatorError::refusal(&queue.broker, purpose, &reply)),
            };
            for record in wire::records(&reply.body) {
                records.push(record?);
            }
            if position.next_offset <= pull.offset || position.next_offset >= position.max_offset {
                return Ok(records);
            }
            pull.offset = position.next_offset;
        }
    }

    pub(super) async fn has_topic(&self, broker: &str, topic: &str) -> Result<bool> {
        let request = Frame::request(request::PULL).with_header(&reading(topic, 0, 0));
        Ok(self.ask(broker, "read a queue", request).await?.code != response::TOPIC_NOT_EXIST)
    }
}

fn reading(topic: &str, queue_id: u32, offset: i64) -> Pull {
    Pull {
        group: READER_GROUP.into(),
        topic: topic.into(),
        queue_id,
        offset,
        max_messages: READ_BATCH,
        sys_flag: pull_flag::SUBSCRIPTION,
        subscription: Some("*".into()),
        expression_type: Some("TAG".into()),
        ..Pull::default()
    }
}
