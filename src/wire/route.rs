//! What a name server says of topics and brokers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Body;
use super::codes::permission;
use super::json::{flat_object, token};
use crate::names::{Name, Queue};

/// The id of a broker name's master; its slaves have higher ones.
pub const MASTER_ID: i64 = 0;

/// A 5.x proxy that runs apart from the brokers makes this topic, so its route shows that one has run.
pub const PROXY_TOPIC: &str = "DefaultHeartBeatSyncerTopic";

/// The reply to request 105.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    #[serde(rename = "brokerDatas")]
    pub brokers: Vec<BrokerData>,
    #[serde(rename = "filterServerTable")]
    pub filter_servers: BTreeMap<Name, Vec<Name>>,
    #[serde(rename = "queueDatas")]
    pub queues: Vec<QueueData>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BrokerData {
    #[serde(rename = "brokerAddrs")]
    pub addresses: BTreeMap<i64, Name>,
    #[serde(rename = "brokerName")]
    pub name: Name,
    pub cluster: Name,
    /// Only 5.x sends it, and the Rust client reads no route without it.
    #[serde(rename = "enableActingMaster", skip_serializing_if = "Option::is_none")]
    pub acting_master: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueData {
    #[serde(rename = "brokerName")]
    pub broker: Name,
    #[serde(rename = "perm")]
    pub permission: i32,
    #[serde(rename = "readQueueNums")]
    pub read_queues: u16,
    #[serde(rename = "topicSysFlag")]
    pub sys_flag: i32,
    #[serde(rename = "writeQueueNums")]
    pub write_queues: u16,
}

/// The reply to request 106.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterInfo {
    #[serde(rename = "brokerAddrTable")]
    pub brokers: BTreeMap<Name, BrokerData>,
    #[serde(rename = "clusterAddrTable")]
    pub clusters: BTreeMap<Name, Vec<Name>>,
}

impl Body for Route {
    const WHAT: &'static str = "a route";
    const BARE_KEYS: bool = true;
}

impl Body for ClusterInfo {
    const WHAT: &'static str = "a list of brokers";
    const BARE_KEYS: bool = true;
}

impl BrokerData {
    pub fn master(&self) -> Option<&Name> {
        self.addresses.get(&MASTER_ID)
    }
}

impl QueueData {
    pub fn is_readable(&self) -> bool {
        self.permission & permission::READ != 0
    }
}

impl Route {
    pub fn broker(&self, name: &str) -> Option<&BrokerData> {
        self.brokers.iter().find(|broker| broker.name == name)
    }

    /// The queues that consumers share out, in order.
    pub fn readable_queues(&self, topic: &Name) -> Vec<Queue> {
        let readable = self.queues.iter().filter(|data| data.is_readable());
        let mut queues: Vec<_> = readable
            .flat_map(|data| (0..data.read_queues).map(|id| (data.broker.clone(), id.into())))
            .map(|(broker, id)| Queue { topic: topic.clone(), broker, id })
            .collect();
        queues.sort();
        queues
    }
}

/// A reply to 105 or 106 with other broker addresses, and every other byte as it was.
pub fn rewrite_addresses(mut body: &[u8], mut rewrite: impl FnMut(&str) -> String) -> Vec<u8> {
    let mut out = Vec::with_capacity(body.len() + 16);
    let (mut table_is_next, mut left_in_table, mut is_value) = (false, 0, false);
    while !body.is_empty() {
        let piece = token(body);
        match piece {
            [b'"', address @ .., b'"'] if left_in_table > 0 && is_value => {
                let address = rewrite(&String::from_utf8_lossy(address));
                out.extend(serde_json::Value::from(address).to_string().bytes());
            }
            _ => out.extend_from_slice(piece),
        }
        if table_is_next && piece == b"{" {
            left_in_table = flat_object(body).map_or(0, <[u8]>::len);
        }
        if !piece.trim_ascii().is_empty() {
            is_value = piece == b":";
            table_is_next = piece == b"\"brokerAddrs\"" || (table_is_next && is_value);
        }
        left_in_table = left_in_table.saturating_sub(piece.len());
        body = &body[piece.len()..];
    }
    out
}
