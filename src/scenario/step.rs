//! The steps of a scenario.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::amount::{Count, Wait};
use super::fault::{Fault, RequestKind};
use super::listener::Action;
use super::numbers::Numbers;
use super::units::{Size, Span};
use crate::names::Name;

/// A step that names a consumer but acts on a process acts on every consumer in that process.
/// A step that finds nothing to do, such as stopping what does not run, does nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Produce(Produce),
    /// Starts a consumer, and waits until it has a pull that is not refused.
    Start(Name),
    /// Starts a consumer without waiting for it to pull.
    Launch(Name),
    /// Shuts a consumer down through its API. Its process exits with its last consumer.
    Stop(Name),
    /// Kills a consumer's process.
    Kill(Name),
    /// Freezes a consumer's process.
    Pause(Name),
    Unpause(Name),
    /// Stops a consumer and starts it again, in a new process unless others share its own.
    Restart(Name),
    /// Stops a consumer and starts it again in the same process.
    RestartInProcess(Name),
    /// Gives a consumer another instance name from its next start on.
    NewIdentity(Name),
    Subscribe(Subscribe),
    Unsubscribe(Unsubscribe),
    /// Suspends a consumer's pulling through its API.
    Suspend(Name),
    Resume(Name),
    /// Damages the offsets file of a broadcasting consumer that is not running.
    DamageOffsets(DamageOffsets),
    Wait(Wait),
    Until(Until),
    /// Ends listener calls that hang.
    Release(Release),
    Fault(Fault),
    /// Loses everything between a consumer's process and the cluster.
    Partition(Name),
    /// Loses what a consumer's process sends.
    PartitionOutbound(Name),
    /// Loses what is sent to a consumer's process.
    PartitionInbound(Name),
    /// Holds back everything between a consumer's process and the cluster until `heal`.
    Hold(Name),
    Latency(Latency),
    /// Cuts, holds or slows one link: of a consumer to a server, or of a broker to another server.
    Link(Link),
    /// Makes a server's present address answer no consumer: connecting hangs, until `heal`.
    DeadAddress(Name),
    /// Ends every `fault`, partition, hold, latency, `link`, `dead_address` and `stale_routes`.
    Heal,
    KillServer(Name),
    /// Shuts a server down gracefully.
    StopServer(Name),
    StartServer(Name),
    /// Kills a broker if it runs, and brings it back with its store at a new address.
    MoveServer(Name),
    PauseServer(Name),
    UnpauseServer(Name),
    /// Makes a slave that runs the master of its broker name. What it has not copied is lost.
    Promote(Name),
    /// Kills a master if it runs, and takes its last records from it and from its slaves.
    LoseTail(LoseTail),
    /// Makes a broker refuse writes, as operators do to drain it.
    ReadOnly(Name),
    Writable(Name),
    /// Deletes old records, as retention does.
    Trim(Trim),
    ResetOffset(ResetOffset),
    Resize(Resize),
    /// Creates a topic that was declared with `exists: false`.
    CreateTopic(Name),
    /// Makes a name server repeat the routes that it last gave, until `heal`.
    StaleRoutes(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Produce {
    /// May be left out where the scenario has one topic, here and in the other steps.
    pub topic: Option<Name>,
    pub count: Count,
    /// Default: the topic's write queues in turn, in the order of broker name and id.
    pub queue: Option<u32>,
    pub broker: Option<Name>,
    pub tag: Option<Name>,
    pub keys: Vec<Name>,
    pub properties: BTreeMap<Name, Name>,
    /// The length of each body, which is incompressible unless `compress` is set.
    pub size: Option<Size>,
    /// Each body's text, in place of `size`.
    pub body: Option<String>,
    pub compress: Option<Compression>,
    /// The broker keeps each message back for the delay of this level, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_level: Option<u32>,
    /// Sends one message per this time, while the next steps go on.
    pub every: Option<Span>,
}

impl Produce {
    pub fn body_size(&self) -> Size {
        let of_text = self.body.as_ref().map(|text| Size(text.len() as u64));
        self.size.or(of_text).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Zlib,
    Lz4,
    Zstd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscribe {
    pub consumer: Name,
    pub topic: Name,
    /// A tag expression such as `paid || shipped`. Default: `*`.
    pub tags: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unsubscribe {
    pub consumer: Name,
    pub topic: Name,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DamageOffsets {
    pub consumer: Name,
    pub how: Damage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Damage {
    /// The main file is cut off halfway.
    Torn,
    Empty,
    /// The main file is gone; a backup beside it stays.
    Missing,
    /// The whole folder is gone, as on a fresh disk.
    Wiped,
}

/// Waits for one condition, counted from the scenario's start unless said otherwise. Running out
/// of time is recorded and is no error: the checks decide whether the client owed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Until {
    /// Each of these messages has reached a listener `count` times.
    pub delivered: Option<Numbers>,
    /// Each of these messages has succeeded `count` times.
    pub succeeded: Option<Numbers>,
    /// `count` requests of this kind have been sent since this step began.
    pub requests: Option<RequestKind>,
    /// Every matching queue, retry queues apart, has had a commit of at least this offset.
    pub committed: Option<i64>,
    /// This many queues, retry queues apart, have had a pull not refused since this step began.
    pub pulling: Option<u32>,
    /// Pull replies have brought this many records.
    pub received: Option<Count>,
    /// The latest `fault` has fired this many times.
    pub fired: Option<u32>,
    pub count: Count,
    pub consumer: Option<Name>,
    pub topic: Option<Name>,
    pub queue: Option<u32>,
    /// Default: 2 minutes.
    pub within: Option<Wait>,
}

impl Until {
    pub const DEFAULT_LIMIT: Span = Span::seconds(120);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    /// Default: all that hang now.
    pub messages: Option<Numbers>,
    pub consumer: Option<Name>,
    pub then: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Latency {
    pub consumer: Name,
    /// Added in each direction.
    pub delay: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// Its two ends, in any order.
    pub between: Vec<Name>,
    #[serde(rename = "do")]
    pub fault: LinkFault,
}

impl Link {
    /// The end that is no server, if there is one, and the other.
    pub fn consumer_and_server(&self, servers: &[Name]) -> Option<(&Name, &Name)> {
        let [one, other] = &self.between[..] else { return None };
        [(one, other), (other, one)].into_iter().find(|(end, _)| !servers.contains(end))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkFault {
    /// Loses everything, in both directions.
    Cut,
    /// Holds everything back until `heal`.
    Hold,
    /// Added in each direction. Between brokers, it is how far the slave lags.
    Delay(Span),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoseTail {
    /// A broker name. May be left out where there is one.
    pub broker: Option<Name>,
    /// How many of the last records of its commit log are lost, whatever their queues.
    pub records: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trim {
    pub topic: Option<Name>,
    /// Default: every queue of the topic.
    pub queue: Option<u32>,
    /// The lowest offset that is kept; past a queue's end, it is emptied.
    pub below: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResetOffset {
    pub topic: Option<Name>,
    /// Default: the default group.
    pub group: Option<Name>,
    pub to: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    First,
    Last,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resize {
    pub topic: Option<Name>,
    pub queues: u32,
    /// Default: as many as `queues`.
    pub read_queues: Option<u32>,
}
