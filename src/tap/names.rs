//! A scenario's names, and those that stand for them on a shared cluster.

use smol_str::format_smolstr;

use crate::names::{DEAD_LETTER_PREFIX, Name, Queue, RETRY_PREFIX};

#[derive(Clone, Debug, Default)]
pub struct WireNames {
    /// What the names of topics and groups begin with on the wire.
    pub prefix: Name,
    /// Each broker name of the scenario, with the cluster's.
    pub brokers: Vec<(Name, Name)>,
}

impl WireNames {
    /// A topic's or a group's name on the wire.
    pub fn to_wire(&self, name: &str) -> Name {
        let (kind, rest) = split_kind(name);
        format_smolstr!("{kind}{}{rest}", self.prefix)
    }

    /// The scenario's name for a topic or a group. One that is not ours stays as it is.
    pub fn to_scenario(&self, name: Name) -> Name {
        if self.prefix.is_empty() {
            return name;
        }
        let (kind, rest) = split_kind(&name);
        let own = rest.strip_prefix(self.prefix.as_str());
        own.map(|own| format_smolstr!("{kind}{own}")).unwrap_or(name)
    }

    pub fn broker_to_wire(&self, broker: &Name) -> Name {
        let pair = self.brokers.iter().find(|(own, _)| own == broker);
        pair.map_or(broker, |(_, wire)| wire).clone()
    }

    pub fn broker_to_scenario(&self, broker: &Name) -> Name {
        let pair = self.brokers.iter().find(|(_, wire)| wire == broker);
        pair.map_or(broker, |(own, _)| own).clone()
    }

    pub fn queue_to_wire(&self, queue: &Queue) -> Queue {
        let broker = self.broker_to_wire(&queue.broker);
        Queue { topic: self.to_wire(&queue.topic), broker, id: queue.id }
    }

    pub fn queue_to_scenario(&self, queue: Queue) -> Queue {
        let broker = self.broker_to_scenario(&queue.broker);
        Queue { topic: self.to_scenario(queue.topic), broker, id: queue.id }
    }
}

/// Parts the mark of a retry or dead-letter topic from its group's name.
fn split_kind(name: &str) -> (&str, &str) {
    let split = |kind| Some((kind, name.strip_prefix(kind)?));
    split(RETRY_PREFIX).or_else(|| split(DEAD_LETTER_PREFIX)).unwrap_or(("", name))
}
