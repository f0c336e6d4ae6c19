//! Consumer settings: one table of names, kinds, ranges and defaults.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator, IntoStaticStr, VariantArray};

use super::units::{Size, Span};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    /// `clustering` or `broadcasting`.
    Mode,
    /// Whether the listener is an orderly one.
    Orderly,
    /// Where a queue with no stored offset starts: `first`, `last` or `timestamp`.
    StartFrom,
    /// How long before the consumer's start the `timestamp` position lies.
    StartLookback,
    Threads,
    MaxThreads,
    /// The most messages in one listener call.
    BatchSize,
    PullBatchSize,
    PullInterval,
    ConsumeTimeout,
    /// Unset means 16, or no limit for an orderly listener.
    MaxRetries,
    /// The pause before an orderly listener gets a failed batch again.
    SuspendTime,
    QueueMaxMessages,
    QueueMaxSize,
    TopicMaxMessages,
    TopicMaxSize,
    MaxSpan,
    HeartbeatInterval,
    PersistInterval,
    RouteInterval,
    RebalanceInterval,
    LockInterval,
    /// How long a stop waits for running listener calls.
    ShutdownWait,
    /// Whether each pull carries the subscription.
    PostSubscription,
    /// How the consumer gets its messages: `push`, `pull`, `pop` or `simple`.
    Style,
    /// `remoting` or `grpc`.
    Protocol,
    /// Whether polling commits, or the application does after each poll.
    AutoCommit,
    /// How long the lease lasts that the consumer asks for.
    InvisibleTime,
    /// What stands with a `%` before the names of its topics and its group on the wire.
    Namespace,
    /// A producer that starts just before it, with its instance name: `none`, `stays` or `leaves`.
    Producer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Count(u64),
    Duration(Span),
    Size(Size),
    Flag(bool),
    /// One of a setting's choices, or its word.
    Choice(&'static str),
    /// What Java writes as -1.
    Unset,
}

/// The values that a setting takes. Ranges are in messages, milliseconds and bytes.
pub enum Domain {
    Count(RangeInclusive<u64>),
    Duration(RangeInclusive<u64>),
    Size(RangeInclusive<u64>),
    Flag,
    /// Each choice with Java's name for it.
    Choice(&'static [(&'static str, &'static str)]),
    /// Letters, digits, `_` and `-`, up to this many.
    Word(usize),
}

pub struct Definition {
    pub java_name: Option<&'static str>,
    /// What a bare number under Java's name is multiplied by.
    pub java_unit: u64,
    pub domain: Domain,
    /// Java's default, except that `start_from` is `first`.
    pub default: Value,
}

const MIB: u64 = 1 << 20;
const DAY_MS: u64 = 24 * 3_600_000;
const MODES: &[(&str, &str)] = &[("clustering", "CLUSTERING"), ("broadcasting", "BROADCASTING")];
const STYLES: &[(&str, &str)] =
    &[("push", "PUSH"), ("pull", "PULL"), ("pop", "POP"), ("simple", "SIMPLE")];
const PROTOCOLS: &[(&str, &str)] = &[("remoting", "REMOTING"), ("grpc", "GRPC")];
const PRODUCERS: &[(&str, &str)] = &[("none", "NONE"), ("stays", "STAYS"), ("leaves", "LEAVES")];
const STARTS: &[(&str, &str)] = &[
    ("first", "CONSUME_FROM_FIRST_OFFSET"),
    ("last", "CONSUME_FROM_LAST_OFFSET"),
    ("timestamp", "CONSUME_FROM_TIMESTAMP"),
];

impl Setting {
    #[rustfmt::skip]
    pub fn definition(self) -> Definition {
        use {Domain as D, Value as V};
        let seconds = |count| V::Duration(Span::seconds(count));
        let period = D::Duration(100..=DAY_MS);
        let (java_name, java_unit, domain, default) = match self {
            Self::Mode => ("messageModel", 1, D::Choice(MODES), V::Choice("clustering")),
            Self::Orderly => ("", 1, D::Flag, V::Flag(false)),
            Self::StartFrom => ("consumeFromWhere", 1, D::Choice(STARTS), V::Choice("first")),
            Self::StartLookback => ("", 1, D::Duration(0..=DAY_MS), seconds(1800)),
            Self::Threads => ("consumeThreadMin", 1, D::Count(1..=1000), V::Count(20)),
            Self::MaxThreads => ("consumeThreadMax", 1, D::Count(1..=1000), V::Count(20)),
            Self::BatchSize => ("consumeMessageBatchMaxSize", 1, D::Count(1..=1024), V::Count(1)),
            Self::PullBatchSize => ("pullBatchSize", 1, D::Count(1..=1024), V::Count(32)),
            Self::PullInterval => ("pullInterval", 1, D::Duration(0..=65_535), seconds(0)),
            Self::ConsumeTimeout => ("consumeTimeout", 60_000, D::Duration(1000..=DAY_MS), seconds(900)),
            Self::MaxRetries => ("maxReconsumeTimes", 1, D::Count(0..=i32::MAX as u64), V::Unset),
            Self::SuspendTime => ("suspendCurrentQueueTimeMillis", 1, D::Duration(0..=DAY_MS), seconds(1)),
            Self::QueueMaxMessages => ("pullThresholdForQueue", 1, D::Count(1..=65_535), V::Count(1000)),
            Self::QueueMaxSize => ("pullThresholdSizeForQueue", MIB, D::Size(MIB..=1024 * MIB), V::Size(Size(100 * MIB))),
            Self::TopicMaxMessages => ("pullThresholdForTopic", 1, D::Count(1..=6_553_500), V::Unset),
            Self::TopicMaxSize => ("pullThresholdSizeForTopic", MIB, D::Size(MIB..=102_400 * MIB), V::Unset),
            Self::MaxSpan => ("consumeConcurrentlyMaxSpan", 1, D::Count(1..=65_535), V::Count(2000)),
            Self::HeartbeatInterval => ("heartbeatBrokerInterval", 1, D::Duration(100..=110_000), seconds(30)),
            Self::PersistInterval => ("persistConsumerOffsetInterval", 1, period, seconds(5)),
            Self::RouteInterval => ("pollNameServerInterval", 1, period, seconds(30)),
            Self::RebalanceInterval => ("rebalance.waitInterval", 1, period, seconds(20)),
            Self::LockInterval => ("rebalance.lockInterval", 1, D::Duration(100..=29_000), seconds(20)),
            Self::ShutdownWait => ("awaitTerminationMillisWhenShutdown", 1, D::Duration(0..=DAY_MS), seconds(0)),
            Self::PostSubscription => ("postSubscriptionWhenPull", 1, D::Flag, V::Flag(false)),
            Self::Style => ("", 1, D::Choice(STYLES), V::Choice("push")),
            Self::Protocol => ("", 1, D::Choice(PROTOCOLS), V::Choice("remoting")),
            Self::AutoCommit => ("autoCommit", 1, D::Flag, V::Flag(true)),
            Self::InvisibleTime => ("popInvisibleTime", 1, D::Duration(10_000..=300_000), seconds(60)),
            Self::Namespace => ("", 1, D::Word(32), V::Unset),
            Self::Producer => ("", 1, D::Choice(PRODUCERS), V::Choice("none")),
        };
        let java_name = Some(java_name).filter(|name| !name.is_empty());
        Definition { java_name, java_unit, domain, default }
    }
}

impl Value {
    /// The number of messages, milliseconds or bytes.
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Count(count) => Some(count),
            Self::Duration(span) => Some(span.as_millis()),
            Self::Size(size) => Some(size.0),
            Self::Flag(_) | Self::Choice(_) | Self::Unset => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Duration(span) => span.fmt(f),
            Self::Size(size) => size.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Choice(choice) => choice.fmt(f),
            Self::Unset => "unset".fmt(f),
        }
    }
}

/// Some settings with their values. In a history, an absent one is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub BTreeMap<Setting, Value>);

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, setting: Setting) -> Option<Value> {
        self.0.get(&setting).copied()
    }

    /// These settings, with `overrides` in place of their own.
    pub fn with(&self, overrides: &Self) -> Self {
        Self(self.0.iter().chain(&overrides.0).map(|(&setting, &value)| (setting, value)).collect())
    }

    /// These settings, with a default for each that is absent.
    pub fn or_defaults(&self) -> Self {
        let mut all =
            Self(Setting::iter().map(|it| (it, it.definition().default)).collect()).with(self);
        // A simple consumer has no other protocol.
        all.0.insert(Setting::Protocol, Value::Choice(self.protocol().into()));
        // Java refuses a maximum below the minimum.
        if let (Some(threads), None) = (self.get(Setting::Threads), self.get(Setting::MaxThreads)) {
            all.0.insert(Setting::MaxThreads, threads);
        }
        all
    }

    /// The number of messages, milliseconds or bytes, unless the setting is absent or unset.
    pub fn number(&self, setting: Setting) -> Option<u64> {
        self.get(setting)?.number()
    }

    pub fn duration(&self, setting: Setting) -> Option<Duration> {
        self.number(setting).map(Duration::from_millis)
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.get(setting) == Some(Value::Flag(true))
    }

    pub fn orderly(&self) -> bool {
        self.flag(Setting::Orderly)
    }

    pub fn broadcasting(&self) -> bool {
        self.get(Setting::Mode) == Some(Value::Choice("broadcasting"))
    }

    pub fn namespace(&self) -> Option<&'static str> {
        if let Value::Choice(word) = self.get(Setting::Namespace)? { Some(word) } else { None }
    }

    pub fn producer(&self) -> Option<Producer> {
        match self.get(Setting::Producer)? {
            Value::Choice("stays") => Some(Producer::Stays),
            Value::Choice("leaves") => Some(Producer::Leaves),
            _ => None,
        }
    }

    pub fn start_from(&self) -> Option<StartFrom> {
        match self.get(Setting::StartFrom)? {
            Value::Choice("first") => Some(StartFrom::First),
            Value::Choice("last") => Some(StartFrom::Last),
            Value::Choice("timestamp") => Some(StartFrom::Timestamp),
            _ => None,
        }
    }
}

/// What becomes of a producer in a consumer's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    /// It runs until the process ends.
    Stays,
    /// It is shut down as soon as the consumer has started.
    Leaves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartFrom {
    First,
    Last,
    Timestamp,
}
