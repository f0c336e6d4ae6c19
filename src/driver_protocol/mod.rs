//! The driver protocol: what the harness and a consumer's process say to each other.
//!
//! A vendor's driver speaks it as JSON lines over a socket, and the reference consumer over
//! channels. Names in it are those on the wire.

mod referee;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::history::Outcome;
use crate::names::{Credentials, Name};
use crate::scenario::{Capability, Declaration, Setting, Settings, plain};

pub use referee::{LINE_LIMIT, Referee};

/// The newest protocol format.
pub const FORMAT: u32 = 1;

/// From the harness. Each but `outcome` is answered by `done` or `refused`, in order per consumer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Start(Box<Start>),
    /// Ends the listener call with this number.
    Outcome {
        consumer: Name,
        call: u64,
        #[serde(flatten)]
        outcome: Outcome,
    },
    Subscribe {
        consumer: Name,
        topic: Name,
        tags: Name,
    },
    Unsubscribe {
        consumer: Name,
        topic: Name,
    },
    Suspend {
        consumer: Name,
    },
    Resume {
        consumer: Name,
    },
    /// Shuts the consumer down. Outcomes keep coming meanwhile.
    Stop {
        consumer: Name,
    },
}

impl Command {
    pub fn consumer(&self) -> &Name {
        match self {
            Self::Start(start) => &start.consumer,
            Self::Outcome { consumer, .. }
            | Self::Subscribe { consumer, .. }
            | Self::Unsubscribe { consumer, .. }
            | Self::Suspend { consumer }
            | Self::Resume { consumer }
            | Self::Stop { consumer } => consumer,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    pub consumer: Name,
    /// Each as `host:port`. A gRPC consumer gets its proxy's address here.
    pub name_servers: Vec<String>,
    pub group: Name,
    /// Null leaves the instance name to the client.
    pub instance: Option<Name>,
    /// A tag expression for each topic.
    pub subscriptions: BTreeMap<Name, Name>,
    /// `mode`, `orderly`, a `style` other than `push`, and every setting that the driver declared settable or fixed.
    #[serde(with = "plain")]
    #[schemars(with = "plain::Shape")]
    pub settings: Settings,
    /// The properties to report with each message. The first is the message's id.
    pub report_properties: Vec<Name>,
    /// The vendor's own settings, passed through.
    pub vendor: BTreeMap<String, String>,
    pub credentials: Option<Credentials>,
}

/// From a driver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Report {
    /// The first line. The reference consumer sends none.
    Hello(Hello),
    Done {
        consumer: Name,
    },
    /// The client's API rejected the command.
    Refused {
        consumer: Name,
        reason: String,
    },
    /// A listener call began, and waits for its outcome. `call` is unique in the process.
    Delivery {
        consumer: Name,
        call: u64,
        messages: Vec<Message>,
    },
    /// The client interrupted a call, which goes on waiting for its outcome.
    Interrupted {
        consumer: Name,
        call: u64,
    },
    /// A simple consumer's ack, or change of a lease, has returned. `id` is the first of the
    /// message's reported properties.
    Settled {
        consumer: Name,
        id: Option<Name>,
        /// The error that the client gave its application.
        refused: Option<String>,
    },
    /// The driver itself failed. It never counts against the client.
    Broken {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    pub format: u32,
    /// The client's name and version, for people.
    pub client: String,
    pub capabilities: BTreeSet<Capability>,
    pub settable: BTreeSet<Setting>,
    /// The values that the client is stuck with. A setting in neither list is unknown.
    #[serde(default, with = "plain")]
    #[schemars(with = "plain::Shape")]
    pub fixed: Settings,
    #[serde(default)]
    pub clock: DriverClock,
}

impl Hello {
    pub fn declaration(&self) -> Declaration {
        let Self { capabilities, settable, fixed, .. } = self.clone();
        Declaration { capabilities, settable, fixed }
    }
}

/// How a driver's process can run faster than the wall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DriverClock {
    /// It cannot.
    #[default]
    Wall,
    /// It reads the time and waits through the C library, where hotfire's clock is preloaded.
    Preload,
    /// It follows `HOTFIRE_SPEED` and `HOTFIRE_EPOCH_NS` by itself.
    Own,
}

/// A message as the listener was given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub topic: Name,
    pub queue_id: u32,
    pub queue_offset: i64,
    pub commit_log_offset: Option<i64>,
    pub reconsume_times: i32,
    pub tag: Option<Name>,
    #[serde(default)]
    pub keys: Vec<Name>,
    /// Those of `report_properties` that it has.
    pub properties: BTreeMap<Name, Name>,
    pub body_length: u64,
    pub body_crc32: u32,
}

/// The harness's end of the conversation with one process. Closing it asks the process to exit.
pub struct HarnessEnd {
    pub commands: UnboundedSender<Command>,
    pub reports: UnboundedReceiver<Report>,
}

pub struct DriverEnd {
    pub commands: UnboundedReceiver<Command>,
    pub reports: UnboundedSender<Report>,
}

pub fn link() -> (HarnessEnd, DriverEnd) {
    let ((send_command, commands), (send_report, reports)) =
        (unbounded_channel(), unbounded_channel());
    (HarnessEnd { commands: send_command, reports }, DriverEnd { commands, reports: send_report })
}
