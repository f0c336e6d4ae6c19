//! A scenario's names, and those that stand for them in a namespace or on a shared cluster.

use smol_str::format_smolstr;

use crate::names::{Name, Queue, in_namespace, out_of_namespace, split_kind};

#[derive(Clone, Debug, Default)]
pub struct WireNames {
    /// What the names of topics and groups begin with on the wire.
    pub prefix: Name,
    /// It stands before the prefix, and the client adds it by itself.
    pub namespace: Option<&'static str>,
    /// Each broker name of the scenario, with the cluster's.
    pub brokers: Vec<(Name, Name)>,
}

impl WireNames {
    /// A topic's or a group's name on the wire.
    pub fn to_wire(&self, name: &str) -> Name {
        in_namespace(self.namespace, &self.to_client(name))
    }

    /// The name that a client is given for it.
    pub fn to_client(&self, name: &str) -> Name {
        let (kind, rest) = split_kind(name);
        format_smolstr!("{kind}{}{rest}", self.prefix)
    }

    /// The scenario's name for a topic or a group on the wire. One that lacks the namespace is
    /// marked, or it would pass for the scenario's own.
    pub fn to_scenario(&self, name: Name) -> Name {
        match self.namespace {
            Some(namespace) if out_of_namespace(namespace, &name).is_none() => {
                format_smolstr!("{name} (outside {namespace})")
            }
            _ => self.seen_by_listener(name),
        }
    }

    /// The same for the topic in a message, which clients show with the namespace or without.
    /// One that is not ours stays as it is.
    pub fn seen_by_listener(&self, name: Name) -> Name {
        let name = self.namespace.and_then(|it| out_of_namespace(it, &name)).unwrap_or(name);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_follows_the_mark_of_a_retry_topic_and_its_lack_shows() {
        let names =
            WireNames { prefix: "run_".into(), namespace: Some("dev"), brokers: Vec::new() };
        for (own, on_wire) in [("orders", "dev%run_orders"), ("%RETRY%g", "%RETRY%dev%run_g")] {
            assert_eq!(names.to_wire(own), on_wire);
            assert_eq!(names.to_scenario(on_wire.into()), own);
            assert_eq!(names.seen_by_listener(on_wire.into()), own);
            assert_eq!(names.seen_by_listener(names.to_client(own)), own);
            assert!(names.to_scenario(names.to_client(own)).ends_with("(outside dev)"));
        }
        assert_eq!(names.to_scenario("devel%run_orders".into()), "devel%run_orders (outside dev)");
    }
}
