//! The traffic of consumers that hold leases, in terms that are the same for every protocol.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::names::{MessageId, Name};

/// What one loop of receives reads: a topic on one broker name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub topic: Name,
    pub broker: Name,
    /// Absent where it stands for every queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Option<u32>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.queue {
            Some(id) => write!(f, "{}[{id}] on {}", self.topic, self.broker),
            None => write!(f, "{} on {}", self.topic, self.broker),
        }
    }
}

/// A request for messages, each of which comes under a lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receive {
    pub group: Name,
    pub source: Source,
    pub tags: Name,
    pub max_messages: i32,
    /// How long each lease is to last. Absent where the server is to renew it.
    pub invisible_ms: Option<u64>,
    /// How long the client surely waits for the reply.
    pub patience_ms: u64,
    /// What tells a repeat of a FIFO receive from a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt_id: Option<Name>,
}

/// One hand-out of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub message: Option<MessageId>,
    #[serde(flatten)]
    pub receipt: Receipt,
    /// From 1.
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
    /// Whether its body does not fit its digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_corrupt: bool,
}

/// What names a lease to the server that granted it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub handle: Name,
    /// The message's own id, where the protocol wants it beside the handle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<Name>,
}

/// A request that ends or changes leases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub group: Name,
    /// The topic that was subscribed to, also for a message that came back.
    pub topic: Name,
    pub receipts: Vec<Receipt>,
    pub how: Settle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settle {
    Ack,
    /// A new lease, of this length from now. After a failure it is a nack.
    Change {
        invisible_ms: u64,
    },
    /// To the dead-letter queue.
    Forward,
}
