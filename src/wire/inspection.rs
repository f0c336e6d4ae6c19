//! What admin tools read: a member's report on itself, a topic's queue ends, and records by key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json::{loose_number, or_default, parse, queue_map, quote_keys};
use super::{Body, Subscription, WireError};
use crate::names::{Name, Queue};

/// The reply to request 307, which a broker passes on to one member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunningInfo {
    /// Java lists every field of its consumer. Go lists none of its settings.
    #[serde(deserialize_with = "or_default")]
    pub properties: BTreeMap<Name, serde_json::Value>,
    #[serde(rename = "subscriptionSet", deserialize_with = "or_default")]
    pub subscriptions: Vec<Subscription>,
    #[serde(rename = "mqTable", with = "queue_map")]
    pub queues: BTreeMap<Queue, HeldQueue>,
    #[serde(rename = "mqPopTable", with = "queue_map")]
    pub pop_queues: BTreeMap<Queue, serde_json::Value>,
}

impl RunningInfo {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name)?.as_str()
    }
}

/// A member's cache of one queue. An offset means nothing where its count is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldQueue {
    /// Negative where it has none.
    #[serde(rename = "commitOffset", deserialize_with = "loose_number")]
    pub committed: i64,
    #[serde(rename = "cachedMsgMinOffset", deserialize_with = "loose_number")]
    pub lowest: i64,
    #[serde(rename = "cachedMsgMaxOffset", deserialize_with = "loose_number")]
    pub highest: i64,
    #[serde(rename = "cachedMsgCount", deserialize_with = "loose_number")]
    pub count: i64,
    #[serde(rename = "cachedMsgSizeInMiB", deserialize_with = "loose_number")]
    pub size_mib: i64,
    /// The batch that an orderly listener has, which is apart from the cache.
    #[serde(rename = "transactionMsgMinOffset", deserialize_with = "loose_number")]
    pub batch_lowest: i64,
    #[serde(rename = "transactionMsgCount", deserialize_with = "loose_number")]
    pub batch_count: i64,
    #[serde(rename = "droped", alias = "dropped")]
    pub dropped: bool,
}

impl HeldQueue {
    /// The offset of the oldest message that is not finished.
    pub fn head(&self) -> Option<i64> {
        let batch = (self.batch_count > 0).then_some(self.batch_lowest);
        // C++ counts an orderly listener's message, and gives 0 as the offset if none waits behind it.
        let lowest = if self.lowest == 0 { self.committed.max(0) } else { self.lowest };
        batch.or((self.count > 0).then_some(lowest))
    }
}

/// The reply to request 202, which covers write queues and read queues.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicStats {
    #[serde(rename = "offsetTable", with = "queue_map")]
    pub queues: BTreeMap<Queue, QueueEnds>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueEnds {
    #[serde(rename = "minOffset")]
    pub min: i64,
    /// That of the next record.
    #[serde(rename = "maxOffset")]
    pub max: i64,
}

impl QueueEnds {
    /// How many of its records lie at `offset` or after it.
    pub fn count_from(&self, offset: i64) -> u64 {
        self.max.saturating_sub(self.min.max(offset)).max(0).unsigned_abs()
    }
}

impl Body for RunningInfo {
    const WHAT: &'static str = "a member's report";
    const BARE_KEYS: bool = true;

    /// A C++ member that holds no queue leaves out the brace that opens its table.
    fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        match bytes.strip_prefix(br#"{"mqTable":},"#) {
            Some(rest) => parse(&quote_keys(&[b"{", rest].concat()), Self::WHAT),
            None => parse(&quote_keys(bytes), Self::WHAT),
        }
    }
}

impl Body for TopicStats {
    const WHAT: &'static str = "a topic's statistics";
    const BARE_KEYS: bool = true;
}
