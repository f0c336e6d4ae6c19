//! The names that every layer shares.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of a topic, group, consumer, process or server. Cheap to clone.
pub type Name = smol_str::SmolStr;

/// A message's number in its scenario, in the order of the `produce` steps, from 0.
pub type MessageId = u32;

/// The entry by which an output folder of any name is known.
pub const OUT_MARK: &str = ".hotfire";

/// The user property that carries a message's [`MessageId`] through every copy.
pub const ID_PROPERTY: &str = "HOTFIRE_ID";

/// The property by which a producer puts a message into a FIFO message group.
pub const MESSAGE_GROUP_PROPERTY: &str = "__SHARDINGKEY";

/// What a group's name follows in the name of its retry topic.
pub const RETRY_PREFIX: &str = "%RETRY%";

/// What a group's name follows in the name of its dead-letter topic.
pub const DEAD_LETTER_PREFIX: &str = "%DLQ%";

pub fn retry_topic(group: &str) -> Name {
    smol_str::format_smolstr!("{RETRY_PREFIX}{group}")
}

pub fn dead_letter_topic(group: &str) -> Name {
    smol_str::format_smolstr!("{DEAD_LETTER_PREFIX}{group}")
}

/// Parts the mark of a retry or dead-letter topic from its group's name.
pub fn split_kind(name: &str) -> (&str, &str) {
    let split = |kind| Some((kind, name.strip_prefix(kind)?));
    split(RETRY_PREFIX).or_else(|| split(DEAD_LETTER_PREFIX)).unwrap_or(("", name))
}

/// A topic's or a group's name as Java's `NamespaceUtil` wraps it.
pub fn in_namespace(namespace: Option<&str>, name: &str) -> Name {
    let (kind, rest) = split_kind(name);
    namespace.map_or(name.into(), |it| smol_str::format_smolstr!("{kind}{it}%{rest}"))
}

/// The name without `namespace`, if it has that.
pub fn out_of_namespace(namespace: &str, name: &str) -> Option<Name> {
    let (kind, rest) = split_kind(name);
    Some(smol_str::format_smolstr!("{kind}{}", rest.strip_prefix(namespace)?.strip_prefix('%')?))
}

/// What several clients are called together, such as `java:5.5.0 + go:v2.1.2`.
pub fn joint_name(clients: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(clients.into_iter().map(|it| it.as_ref().to_owned())).join(" + ")
}

/// A server of a broker name: `broker-a`, which begins as its master, then `broker-a-slave` and
/// `broker-a-slave-2`. A server keeps its name when its role changes.
pub fn replica_name(broker: &str, position: usize) -> Name {
    match position {
        0 => broker.into(),
        1 => smol_str::format_smolstr!("{broker}-slave"),
        _ => smol_str::format_smolstr!("{broker}-slave-{position}"),
    }
}

/// The broker name that a server's name begins with.
pub fn broker_of(replica: &str) -> &str {
    replica.split_once("-slave").map_or(replica, |(broker, _)| broker)
}

/// One queue of a topic on one broker name. It sorts as clients sort queues to share them out.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Queue {
    pub topic: Name,
    pub broker: Name,
    pub id: u32,
}

impl Queue {
    pub fn is_retry(&self) -> bool {
        self.topic.starts_with(RETRY_PREFIX)
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}] on {}", self.topic, self.id, self.broker)
    }
}

/// A pair of ACL keys. Its `Debug` form hides them, so that they never reach a log or a report.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    pub access_key: String,
    pub secret_key: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}
