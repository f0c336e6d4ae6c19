//! A reply as the two sides must agree on it: without addresses, times, remarks or set order.

use std::collections::BTreeMap;

use crate::wire::*;

#[derive(Debug, PartialEq)]
pub struct Observation {
    pub request: i32,
    pub code: i32,
    detail: String,
}

pub fn observe(request: i32, reply: &Frame) -> Observation {
    let detail = match (request, reply.code) {
        (request::PULL, 0 | 19..=21) => {
            let records: Vec<_> = records(&reply.body).map(|it| describe(&it.unwrap())).collect();
            format!("{} {:?} {records:?}", reply.remark, reply.header::<PullReply>())
        }
        (_, 1..) => String::new(),
        (request::SEND_V2, _) => {
            format!("{:?} {:?}", reply.fields.get("queueId"), reply.fields.get("queueOffset"))
        }
        (request::LOCK, _) => sorted(reply.json::<LockReply>().unwrap().granted),
        (request::MEMBER_LIST, _) => sorted(reply.json::<MemberList>().unwrap().client_ids),
        (request::TOPIC_GROUPS, _) => sorted(reply.json::<GroupList>().unwrap().groups),
        (request::RESET_OFFSET, _) => format!("{:?}", reply.json::<ResetTable>()),
        (request::CONSUMER_CONNECTIONS, _) => connections(reply.json().unwrap()),
        (request::CONSUME_STATS, _) => {
            let queues = reply.json::<ConsumeStats>().unwrap().queues.into_iter();
            sorted(
                queues
                    .map(|(queue, at)| (queue, at.max_offset, at.committed, at.last_stored_ms > 0)),
            )
        }
        _ => format!("{:?}", reply.fields.get("offset")),
    };
    Observation { request, code: reply.code, detail }
}

pub fn describe(record: &Record) -> String {
    let mut properties: BTreeMap<_, _> = record.properties.iter().collect();
    properties.entry(property::ORIGIN_ID).and_modify(|id| *id = "an id");
    let Record { topic, queue_id, queue_offset, flag, sys_flag, born_ms, reconsume_times, .. } =
        record;
    let (body, size) = (record.body.len(), record.stored_size());
    format!(
        "{topic}[{queue_id}]@{queue_offset} flags {flag} {sys_flag}, born {born_ms}, \
         times {reconsume_times}, {body} of {size} bytes, {properties:?}"
    )
}

fn connections(group: GroupConnections) -> String {
    let members = group.members.into_iter().map(|it| (it.client_id, it.language, it.version));
    let subscriptions = group.subscriptions.into_values();
    let subscriptions =
        subscriptions.map(|it| (it.topic, it.expression, it.version, sorted(it.hashes)));
    let kind = (group.consume_type, group.model, group.from);
    format!("{kind:?} {} {}", sorted(members), sorted(subscriptions))
}

fn sorted<T: Ord + std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    format!("{items:?}")
}
