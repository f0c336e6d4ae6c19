//! What brokers and producers say to each other beside sends, and the list of topics.

use serde::{Deserialize, Serialize};

use super::{Body, Heartbeat};
use crate::names::Name;

/// The part of a heartbeat that is about producers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProducerHeartbeat {
    #[serde(rename = "clientID")]
    pub client_id: Name,
    #[serde(rename = "producerDataSet")]
    pub producers: Option<Vec<ProducerData>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProducerData {
    #[serde(rename = "groupName")]
    pub group: Name,
}

/// A heartbeat as a client writes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WholeHeartbeat {
    #[serde(flatten)]
    pub of_consumers: Heartbeat,
    #[serde(rename = "producerDataSet", default, skip_serializing_if = "Vec::is_empty")]
    pub producers: Vec<ProducerData>,
}

/// The reply to request 206.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TopicList {
    #[serde(rename = "topicList")]
    pub topics: Vec<Name>,
}

impl Body for ProducerHeartbeat {
    const WHAT: &'static str = "a heartbeat";
}

impl Body for WholeHeartbeat {
    const WHAT: &'static str = "a heartbeat";
}

impl Body for TopicList {
    const WHAT: &'static str = "a list of topics";
}
