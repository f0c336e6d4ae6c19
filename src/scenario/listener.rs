//! The script that says what listeners do with each message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::Stretch;
use super::numbers::Numbers;
use super::units::Span;
use crate::names::Name;

/// A call follows the first rule that matches any message of its batch, and succeeds if none does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Message ids, which count from 0 through the `produce` steps. Default: all.
    pub messages: Option<Numbers>,
    /// Which deliveries of the message to its group, from 1 (to the member, when broadcasting).
    pub attempt: Option<Numbers>,
    pub consumer: Option<Name>,
    /// When the call begins, counted from the first step, such as `10s..2m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<Stretch>,
    /// How long the call runs before it ends. With a range, that varies from call to call.
    pub takes: Option<Stretch>,
    pub then: Action,
    /// With `succeed`: how many messages at the front of the batch succeed. The rest fail.
    pub ack: Option<u32>,
    /// The delay level to ask for on failure; -1 asks for the dead-letter queue.
    pub delay_level: Option<i32>,
    /// The pause that an orderly listener asks for on failure.
    pub suspend: Option<Span>,
    /// What the listener changes in the messages that it was given.
    pub mutate: Option<Mutation>,
    /// How a running call ends, 200 ms after the client interrupts it. Default: it runs on.
    pub when_interrupted: Option<Action>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Succeed,
    /// Returns the failure value of the listener's mode.
    Fail,
    ReturnNull,
    Throw,
    /// Runs until a `release` step or the end of the scenario.
    Hang,
    /// Returns the concurrent failure value even from an orderly listener, where the API allows it.
    RetryLater,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Mutation {
    /// Replaces the body.
    Body,
    /// Replaces the topic.
    Topic,
    /// Overwrites the user properties that the message was produced with, but for its id.
    Properties,
}
