//! What can happen in a scenario.
//!
//! Events stand in causal order: an outcome or a command is recorded before the client is told,
//! a reply before it is forwarded, and a request or a delivery as soon as it arrives. Names are
//! the scenario's own, without the prefix that a shared broker needs.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::is_default;
use super::traffic::{Answer, Notice, Request};
use crate::names::{MessageId, Name, Queue};
use crate::scenario::{Damage, Declaration, Effect, End, LinkFault, Member, Mutation, Numbers};

/// A listener call's number, unique in its history.
pub type CallId = u64;

/// The number of a request and its reply, unique in its history.
pub type ExchangeId = u64;

/// A connection's number, unique in its history.
pub type ConnectionId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Scenario time. It never falls.
    pub at_ms: u64,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Kind {
    /// The operator made or resized a topic, a retry topic too, on one broker name.
    TopicSet {
        topic: Name,
        broker: Name,
        read_queues: u32,
        write_queues: u32,
    },
    /// The broker stored a message. A fast consumer's delivery can come first.
    Produced {
        message: MessageId,
        queue: Queue,
        offset: i64,
        content: Content,
    },
    /// The operator got no confirmation, so the message may or may not exist.
    ProduceFailed {
        message: MessageId,
        queue: Queue,
        content: Content,
        cause: String,
    },

    /// Sent to a consumer. Its commands complete in order, unless its process ends first.
    Commanded {
        consumer: Name,
        command: Command,
    },
    Completed {
        consumer: Name,
        #[serde(default, skip_serializing_if = "is_default")]
        refused: Option<String>,
    },
    /// `Killed` and `Paused` come before the signal; `Launched` before the first command.
    Process {
        process: Name,
        change: ProcessChange,
    },
    OffsetsDamaged {
        consumer: Name,
        how: Damage,
    },

    /// A listener call began.
    Call {
        consumer: Name,
        call: CallId,
        messages: Vec<Delivered>,
    },
    /// The harness told the listener how to end.
    Outcome {
        call: CallId,
        outcome: Outcome,
    },
    /// The client interrupted a running call.
    Interrupted {
        call: CallId,
    },

    /// From here on a process runs this client, and not the header's.
    Declared {
        process: Name,
        client: String,
        declaration: Box<Declaration>,
    },
    /// From here on a broker has this role, and not the one that its name says.
    Role {
        server: Name,
        role: Role,
    },
    /// A simple consumer told its application how an ack or a change had ended.
    Settled {
        consumer: Name,
        message: Option<MessageId>,
        #[serde(default, skip_serializing_if = "is_default")]
        refused: Option<String>,
    },

    /// The tap read a request from a client, whatever became of it.
    Request {
        process: Name,
        connection: ConnectionId,
        exchange: ExchangeId,
        server: Name,
        request: Request,
    },
    /// A `fault` step, by its index among the steps, began to apply.
    FaultArmed {
        step: usize,
    },
    /// It hit the request or notice that was just recorded.
    Fault {
        step: usize,
        exchange: Option<ExchangeId>,
        effect: Effect,
    },
    /// The server answered, and the tap did not forward that at once.
    Withheld {
        exchange: ExchangeId,
        code: i32,
    },
    /// What the client was sent in answer. It may have stopped waiting.
    Reply {
        exchange: ExchangeId,
        code: i32,
        #[serde(default, skip_serializing_if = "is_default")]
        answer: Option<Answer>,
        /// Whether the tap made it up.
        #[serde(default, skip_serializing_if = "is_default")]
        forged: bool,
    },
    /// A broker's own request was forwarded to a client.
    Notice {
        process: Name,
        server: Name,
        notice: Notice,
    },
    Connection {
        process: Name,
        connection: ConnectionId,
        server: Name,
        change: ConnectionChange,
    },

    Network {
        process: Name,
        /// The one server to which the link is impaired. Without it, all are.
        #[serde(default, skip_serializing_if = "is_default")]
        server: Option<Name>,
        change: NetworkChange,
    },
    /// The link of a broker to a name server, or to another server of its name, is impaired.
    ServerLink {
        servers: [Name; 2],
        change: NetworkChange,
    },
    /// The address that a server has now answers no consumer, and connecting to it hangs.
    AddressDied {
        server: Name,
    },
    RoutesFrozen {
        server: Name,
    },
    /// Harm comes before it is done, and its end after the server serves again.
    Server {
        server: Name,
        change: ServerChange,
    },
    /// Recorded before it is done, as is a reset.
    Trimmed {
        queue: Queue,
        below: i64,
    },
    /// The cluster lost the end of a queue, or records that waited for their delay to join it.
    TailLost {
        queue: Queue,
        /// The offsets that are gone, and that the next records take again.
        offsets: Range<i64>,
        messages: Vec<MessageId>,
    },
    OffsetReset {
        group: Name,
        topic: Name,
        to: End,
    },
    /// Every request fault, network fault, dead address and frozen route has ended.
    Healed,
    /// The steps are over, everything is healed, and no listener hangs any more.
    Draining,
    /// The machine fell behind a live world's clock by this much scenario time, until now.
    Lag {
        lag_ms: u64,
    },
    /// For `wall_ms` until now, a process never slept, and used more processor time than its work
    /// explains. Neither figure is scenario time. Recorded once for each launch.
    Spinning {
        process: Name,
        wall_ms: u64,
        cpu_ms: u64,
    },
    /// A step that waits for the client ended, with or without what it waited for.
    Waited {
        step: usize,
        met: bool,
    },

    /// An application's effects command now shows this many lines for each of these messages.
    /// Its history begins with one that shows none.
    Effects {
        messages: Numbers,
        count: u32,
    },

    /// The operator found a record in a group's dead-letter topic.
    DeadLetter {
        group: Name,
        message: Option<MessageId>,
        reconsume_times: i32,
        content: Content,
    },
    /// At the end: a queue's lowest offset, and the offset of its next record.
    QueueEnd {
        queue: Queue,
        min: i64,
        max: i64,
    },
    /// At the end: what the broker holds for a group, on each queue of its topics and retry topic.
    StoredOffset {
        group: Name,
        queue: Queue,
        offset: Option<i64>,
    },
    /// The last event. `drained` is false if a limit cut the scenario short.
    Finished {
        drained: bool,
    },
}

/// What a message holds. The body itself is never recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<Name>,
    /// Only properties with a name that the scenario produces; never the id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: BTreeMap<Name, Name>,
    /// Of the inflated body.
    pub body_length: u64,
    pub body_crc32: u32,
}

/// A message as a listener saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// Absent if it carried no id.
    pub message: Option<MessageId>,
    pub topic: Name,
    pub queue_id: u32,
    pub queue_offset: i64,
    /// Absent where the client does not show it.
    pub commit_log_offset: Option<i64>,
    pub reconsume_times: i32,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// With the subscriptions, instance name and effective settings of this start.
    Start(Box<Member>),
    Stop,
    Subscribe {
        topic: Name,
        tags: Name,
    },
    Unsubscribe {
        topic: Name,
    },
    Suspend,
    Resume,
}

/// How a listener call ends.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Outcome {
    pub result: Returned,
    /// With `success`: the last position in the batch that succeeds; -1 for none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ack_index: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delay_level: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend_ms: Option<u64>,
    /// What to change in each message before returning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutate: Option<Mutation>,
}

impl Outcome {
    /// Whether the message at `position` of the batch succeeded.
    pub fn succeeds(&self, position: usize) -> bool {
        self.result == Returned::Success
            && self.ack_index.is_none_or(|last| position as i64 <= last.into())
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Returned {
    #[default]
    Success,
    /// The failure value of the listener's mode.
    Fail,
    Null,
    Throw,
    /// The concurrent failure value, whatever the mode.
    RetryLater,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProcessChange {
    Launched,
    /// It ended as asked, after its last consumer stopped.
    Exited,
    Killed,
    Paused,
    Unpaused,
    /// It ended unasked, with these last words.
    Crashed(String),
    /// It did not complete a command in time, and was killed.
    Hung(String),
    /// It sent what no broker would take, or a flood, and was killed.
    Misbehaved(String),
}

impl ProcessChange {
    /// Whether the process is gone after it.
    pub fn is_end(&self) -> bool {
        match self {
            Self::Launched | Self::Paused | Self::Unpaused => false,
            Self::Exited
            | Self::Killed
            | Self::Crashed(_)
            | Self::Hung(_)
            | Self::Misbehaved(_) => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectionChange {
    Opened,
    ClosedByClient,
    /// By the server or a fault, or because the server could not be reached.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NetworkChange {
    Partitioned,
    PartitionedOutbound,
    PartitionedInbound,
    Held,
    LatencyMs(u64),
}

impl From<LinkFault> for NetworkChange {
    fn from(fault: LinkFault) -> Self {
        match fault {
            LinkFault::Cut => Self::Partitioned,
            LinkFault::Hold => Self::Held,
            LinkFault::Delay(delay) => Self::LatencyMs(delay.as_millis()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServerChange {
    Killed,
    Stopped,
    Started,
    /// It serves again, at a new address. If it was running, `Killed` came first.
    Moved,
    Paused,
    Unpaused,
    ReadOnly,
    Writable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Master,
    Slave,
}
