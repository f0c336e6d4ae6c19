//! POP: the bodies about assignments, and the receipt that names a lease.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::json::or_default;
use super::{Body, PopReply, Record, WireError, property};
use crate::names::{Name, RETRY_PREFIX};

/// The queue id that stands for all the queues of a topic on one broker.
pub const ANY_QUEUE: i32 = -1;

/// The revive queue in the receipt of a lease that blocks its queue.
pub const ORDERED: i32 = 999;

/// The values of a pop's `initMode`: where a group with no offset starts.
pub mod init_mode {
    pub const FIRST: i32 = 0;
    pub const LAST: i32 = 1;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RequestMode {
    #[default]
    Pull,
    Pop,
}

/// Request 400.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueryAssignment {
    pub topic: Name,
    pub consumer_group: Name,
    pub client_id: Name,
    pub strategy_name: Name,
    pub message_model: super::MessageModel,
}

/// The reply to request 400. A broker that cannot say gives no list, which differs from an empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignments {
    #[serde(rename = "messageQueueAssignments", skip_serializing_if = "Option::is_none")]
    pub list: Option<Vec<Assigned>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assigned {
    pub message_queue: AssignedQueue,
    #[serde(deserialize_with = "or_default")]
    pub mode: RequestMode,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AssignedQueue {
    pub topic: Name,
    pub broker_name: Name,
    /// Or [`ANY_QUEUE`].
    pub queue_id: i32,
}

/// Request 401.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetRequestMode {
    pub topic: Name,
    pub consumer_group: Name,
    pub mode: RequestMode,
    /// Below 1, every member pops every queue.
    pub pop_share_queue_num: i32,
}

impl Body for QueryAssignment {
    const WHAT: &'static str = "a query for an assignment";
    const BARE_KEYS: bool = false;
}

impl Body for Assignments {
    const WHAT: &'static str = "an assignment";
    const BARE_KEYS: bool = false;
}

impl Body for SetRequestMode {
    const WHAT: &'static str = "a request mode";
    const BARE_KEYS: bool = false;
}

/// Where a group's messages of one topic wait once their lease has ended.
pub fn pop_retry_topic(group: &str, topic: &str) -> Name {
    smol_str::format_smolstr!("{RETRY_PREFIX}{group}_{topic}")
}

/// The topic that `stored` holds a group's retries of, in the older form or the newer.
pub fn popped_topic<'a>(group: &str, stored: &'a str) -> Option<&'a str> {
    stored.strip_prefix(RETRY_PREFIX)?.strip_prefix(group)?.strip_prefix(['_', '+'])
}

/// The property `POP_CK`, and the field `extraInfo`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PopReceipt {
    /// Where the reply began to read the queue.
    pub start_offset: i64,
    pub pop_ms: i64,
    pub invisible_ms: i64,
    pub revive_queue: i32,
    /// 0 for the topic itself, and 1 or 2 for the two forms of its retry topic.
    pub retry_mark: u8,
    pub broker: Name,
    pub queue_id: u32,
    pub offset: i64,
}

impl PopReceipt {
    /// The receipt of a record in a reply. A broker writes it only into those that came back.
    pub fn of(record: &Record, reply: &PopReply, broker: &Name) -> Result<Self, WireError> {
        if let Some(written) = record.properties.get(property::POP_RECEIPT) {
            return written.parse();
        }
        let retry_mark = match record.topic.starts_with(RETRY_PREFIX) {
            true => 1 + u8::from(record.topic.contains('+')),
            false => 0,
        };
        let key = format!("{retry_mark} {} ", record.queue_id);
        let mut starts = reply.start_offsets.as_deref().unwrap_or_default().split(';');
        let start = starts.find_map(|it| it.strip_prefix(&key)?.parse().ok());
        Ok(Self {
            start_offset: start.ok_or(WireError::MissingField("startOffsetInfo"))?,
            pop_ms: reply.pop_ms,
            invisible_ms: reply.invisible_ms,
            revive_queue: reply.revive_queue,
            retry_mark,
            broker: broker.clone(),
            queue_id: record.queue_id,
            offset: record.queue_offset,
        })
    }

    /// The topic that holds the record.
    pub fn stored_topic(&self, group: &str, topic: &Name) -> Name {
        match self.retry_mark {
            0 => topic.clone(),
            1 => pop_retry_topic(group, topic),
            _ => smol_str::format_smolstr!("{RETRY_PREFIX}{group}+{topic}"),
        }
    }

    /// The receipt of the lease that a change began at `pop_ms`.
    pub fn changed(&self, pop_ms: i64, invisible_ms: i64) -> Self {
        Self { start_offset: self.offset, pop_ms, invisible_ms, ..self.clone() }
    }
}

impl fmt::Display for PopReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start_offset, pop_ms, invisible_ms, revive_queue, retry_mark, .. } = self;
        write!(f, "{start_offset} {pop_ms} {invisible_ms} {revive_queue} {retry_mark} ")?;
        write!(f, "{} {} {}", self.broker, self.queue_id, self.offset)
    }
}

impl FromStr for PopReceipt {
    type Err = WireError;

    /// Later releases add words, which are passed over.
    fn from_str(text: &str) -> Result<Self, WireError> {
        let mut words = text.split(' ');
        let mut read = || {
            Some(Self {
                start_offset: words.next()?.parse().ok()?,
                pop_ms: words.next()?.parse().ok()?,
                invisible_ms: words.next()?.parse().ok()?,
                revive_queue: words.next()?.parse().ok()?,
                retry_mark: words.next()?.parse().ok()?,
                broker: words.next()?.into(),
                queue_id: words.next()?.parse().ok()?,
                offset: words.next()?.parse().ok()?,
            })
        };
        read().ok_or_else(|| WireError::malformed("a receipt", text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_is_put_together_from_the_reply_unless_the_record_has_one() {
        let starts = Some("1 0 9;0 1 4;0 11 7".into());
        let reply =
            PopReply { pop_ms: 5, invisible_ms: 60, start_offsets: starts, ..Default::default() };
        let mut record =
            Record { topic: "orders".into(), queue_id: 1, queue_offset: 6, ..Record::default() };
        let text =
            |record: &Record| PopReceipt::of(record, &reply, &"b".into()).unwrap().to_string();
        assert_eq!(text(&record), "4 5 60 0 0 b 1 6");
        record.properties.set(property::POP_RECEIPT, "9 5 60 3 1 b 0 9 1234");
        assert_eq!(text(&record), "9 5 60 3 1 b 0 9");
        assert!("9 5 60".parse::<PopReceipt>().is_err());
    }

    #[test]
    fn both_forms_of_a_retry_topic_lead_back_to_their_topic() {
        assert_eq!(popped_topic("g", &pop_retry_topic("g", "a_b")), Some("a_b"));
        assert_eq!(popped_topic("g", "%RETRY%g+t"), Some("t"));
        assert_eq!([popped_topic("g", "%RETRY%g"), popped_topic("g", "t")], [None, None]);
    }
}
