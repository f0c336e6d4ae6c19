//! Hiding the brokers of a shared cluster that are not the scenario's.
//!
//! A Java client sends heartbeats to each broker of the default topic, which makes its group and a
//! retry topic there. Cutting it off from them would be a fault, and excuse the client.

use super::WireNames;
use crate::names::Name;
use crate::wire::{Body, ClusterInfo, Frame, Route, request, response};

impl WireNames {
    /// What takes the place of a name server's reply to the request `code`, if it names such a broker.
    pub(super) fn without_foreign_brokers(&self, code: i32, reply: &Frame) -> Option<Frame> {
        if self.brokers.is_empty() || reply.code != response::SUCCESS {
            return None;
        }
        let is_ours = |broker: &Name| self.brokers.iter().any(|(_, wire)| wire == broker);
        match code {
            request::ROUTE => {
                let mut route: Route = reply.json().ok()?;
                route.brokers.iter().find(|it| !is_ours(&it.name))?;
                route.brokers.retain(|it| is_ours(&it.name));
                route.queues.retain(|it| is_ours(&it.broker));
                route.filter_servers.clear();
                if route.queues.is_empty() {
                    let (code, body) = (response::TOPIC_NOT_EXIST, Default::default());
                    return Some(Frame { code, body, ..reply.clone() });
                }
                Some(in_same_dialect(reply, &route))
            }
            request::CLUSTER_INFO => {
                let mut info: ClusterInfo = reply.json().ok()?;
                info.brokers.keys().find(|it| !is_ours(it))?;
                info.brokers.retain(|name, _| is_ours(name));
                info.clusters.values_mut().for_each(|brokers| brokers.retain(is_ours));
                info.clusters.retain(|_, brokers| !brokers.is_empty());
                Some(in_same_dialect(reply, &info))
            }
            _ => None,
        }
    }
}

/// A name server writes numbers as bare keys, unless the client has asked for strict JSON.
fn in_same_dialect(reply: &Frame, body: &impl Body) -> Frame {
    let is_strict = serde_json::from_slice::<serde::de::IgnoredAny>(&reply.body).is_ok();
    reply.clone().with_body(if is_strict { body.encode_strict() } else { body.encode() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::BrokerData;

    #[test]
    fn a_list_of_brokers_keeps_only_the_scenarios() {
        let names =
            WireNames { brokers: vec![("broker-a".into(), "ours".into())], ..WireNames::default() };
        let list = |brokers: &[&str]| {
            let data = |name: &&str| {
                ((*name).into(), BrokerData { name: (*name).into(), ..BrokerData::default() })
            };
            let cluster = |name: &&str| ((*name).into(), vec![(*name).into()]);
            let info = ClusterInfo {
                brokers: brokers.iter().map(data).collect(),
                clusters: brokers.iter().map(cluster).collect(),
            };
            Frame::request(request::CLUSTER_INFO).success().with_json(&info)
        };
        let hide = |brokers| names.without_foreign_brokers(request::CLUSTER_INFO, &list(brokers));
        assert_eq!(hide(&["ours", "theirs"]), Some(list(&["ours"])));
        assert_eq!(hide(&["ours"]), None);
    }
}
