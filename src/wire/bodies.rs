//! The JSON bodies that brokers exchange with consumers and operators.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json::{Loose, or_default, queue_list, queue_map};
use super::{Body, GroupRetryPolicy, Subscription};
use crate::names::{Name, Queue};

/// An enum that Java and Go send by name and C++ by its position in Java's declaration.
macro_rules! java_enum {
    ($($name:ident { $($(#[$attribute:meta])* $variant:ident = $text:literal,)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "Loose<usize>")]
        pub enum $name {
            $($(#[$attribute])* #[serde(rename = $text)] $variant,)*
        }

        impl TryFrom<Loose<usize>> for $name {
            type Error = &'static str;

            fn try_from(value: Loose<usize>) -> Result<Self, Self::Error> {
                let index = match value {
                    Loose::Number(index) => Some(index),
                    Loose::Text(text) => [$($text),*].iter().position(|known| *known == text),
                };
                let variant = index.and_then(|index| [$(Self::$variant),*].get(index).copied());
                variant.ok_or(concat!("unknown ", stringify!($name)))
            }
        }
    )*};
}

java_enum! {
    ConsumeType {
        Pull = "CONSUME_ACTIVELY",
        #[default]
        Push = "CONSUME_PASSIVELY",
        Pop = "CONSUME_POP",
    }

    MessageModel {
        Broadcasting = "BROADCASTING",
        #[default]
        Clustering = "CLUSTERING",
    }

    ConsumeFrom {
        #[default]
        Last = "CONSUME_FROM_LAST_OFFSET",
        LastOrMinAtFirstBoot = "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
        Min = "CONSUME_FROM_MIN_OFFSET",
        Max = "CONSUME_FROM_MAX_OFFSET",
        First = "CONSUME_FROM_FIRST_OFFSET",
        Timestamp = "CONSUME_FROM_TIMESTAMP",
    }
}

/// Request 34.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    #[serde(rename = "clientID")]
    pub client_id: Name,
    #[serde(rename = "consumerDataSet", deserialize_with = "or_default")]
    pub consumers: Vec<ConsumerData>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConsumerData {
    #[serde(rename = "groupName")]
    pub group: Name,
    #[serde(rename = "consumeType")]
    pub consume_type: ConsumeType,
    #[serde(rename = "messageModel")]
    pub model: MessageModel,
    #[serde(rename = "consumeFromWhere", deserialize_with = "or_default")]
    pub from: ConsumeFrom,
    #[serde(rename = "subscriptionDataSet", deserialize_with = "or_default")]
    pub subscriptions: Vec<Subscription>,
}

/// The reply to request 38.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemberList {
    #[serde(rename = "consumerIdList")]
    pub client_ids: Vec<Name>,
}

/// Requests 41 and 42.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LockRequest {
    #[serde(rename = "consumerGroup")]
    pub group: Name,
    #[serde(rename = "clientId")]
    pub client_id: Name,
    #[serde(rename = "mqSet", with = "queue_list")]
    pub queues: Vec<Queue>,
}

/// The reply to request 41. A refused queue is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LockReply {
    #[serde(rename = "lockOKMQSet", with = "queue_list")]
    pub granted: Vec<Queue>,
}

/// Request 220, and the reply to 222.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResetTable {
    #[serde(rename = "offsetTable", with = "queue_map")]
    pub offsets: BTreeMap<Queue, i64>,
}

/// Request 200.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupConfig {
    #[serde(rename = "groupName")]
    pub group: Name,
    #[serde(rename = "consumeEnable")]
    pub may_consume: bool,
    #[serde(rename = "consumeBroadcastEnable")]
    pub may_broadcast: bool,
    #[serde(rename = "retryQueueNums")]
    pub retry_queues: u32,
    #[serde(rename = "retryMaxTimes")]
    pub max_retries: i32,
    #[serde(rename = "notifyConsumerIdsChangedEnable")]
    pub notify_members: bool,
    /// Whether its gRPC consumers get each queue's messages in order.
    #[serde(rename = "consumeMessageOrderly")]
    pub is_fifo: bool,
    #[serde(rename = "groupRetryPolicy", skip_serializing_if = "Option::is_none")]
    pub retry_policy: Option<GroupRetryPolicy>,
}

impl Default for GroupConfig {
    fn default() -> Self {
        Self {
            group: Name::default(),
            may_consume: true,
            may_broadcast: true,
            retry_queues: 1,
            max_retries: 16,
            notify_members: true,
            is_fifo: false,
            retry_policy: None,
        }
    }
}

/// The reply to request 203.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupConnections {
    #[serde(rename = "connectionSet")]
    pub members: Vec<MemberConnection>,
    #[serde(rename = "subscriptionTable")]
    pub subscriptions: BTreeMap<Name, Subscription>,
    #[serde(rename = "consumeType")]
    pub consume_type: ConsumeType,
    #[serde(rename = "messageModel")]
    pub model: MessageModel,
    #[serde(rename = "consumeFromWhere")]
    pub from: ConsumeFrom,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemberConnection {
    #[serde(rename = "clientId")]
    pub client_id: Name,
    #[serde(rename = "clientAddr")]
    pub address: Name,
    pub language: Name,
    pub version: i32,
}

/// The reply to request 208.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConsumeStats {
    #[serde(rename = "offsetTable", with = "queue_map")]
    pub queues: BTreeMap<Queue, QueueProgress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueProgress {
    #[serde(rename = "brokerOffset")]
    pub max_offset: i64,
    /// 0 also where nothing is stored.
    #[serde(rename = "consumerOffset")]
    pub committed: i64,
    /// When the last committed record was stored.
    #[serde(rename = "lastTimestamp")]
    pub last_stored_ms: i64,
}

/// The reply to request 300.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupList {
    #[serde(rename = "groupList")]
    pub groups: Vec<Name>,
}

/// The reply to request 43: offsets by `topic@group` and queue id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AllOffsets {
    #[serde(rename = "offsetTable")]
    pub offsets: BTreeMap<Name, BTreeMap<i32, i64>>,
}

/// The reply to request 28.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuntimeInfo {
    pub table: BTreeMap<Name, Name>,
}

impl RuntimeInfo {
    /// The entry that holds a name such as `V5_3_3`.
    pub const VERSION: &str = "brokerVersionDesc";
}

macro_rules! bodies {
    ($($body:ty: $what:literal, bare keys $bare:literal;)*) => {$(
        impl Body for $body {
            const WHAT: &'static str = $what;
            const BARE_KEYS: bool = $bare;
        }
    )*};
}

bodies! {
    Heartbeat: "a heartbeat", bare keys false;
    MemberList: "a member list", bare keys false;
    LockRequest: "a lock request", bare keys false;
    LockReply: "a lock reply", bare keys false;
    ResetTable: "an offset reset", bare keys true;
    GroupConfig: "a group's configuration", bare keys false;
    GroupConnections: "a group's connection list", bare keys false;
    ConsumeStats: "a group's statistics", bare keys true;
    GroupList: "a list of groups", bare keys false;
    RuntimeInfo: "a broker's status", bare keys false;
    AllOffsets: "a table of offsets", bare keys true;
}
