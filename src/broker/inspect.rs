//! What admin tools ask about queue ends, records by key, and members, who answer for themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use super::members::not_online;
use super::service::{Answer, Peer, Refusal};
use super::state::Broker;
use crate::wire::{AskMember, Frame, QueryMessage, QueueEnds, TopicHeader, TopicStats, response};

const MEMBER_LIMIT: Duration = Duration::from_secs(10);
const MOST_BY_KEY: usize = 64;
/// Leaves room in a frame for one more record of any size.
const MOST_FOUND_BYTES: usize = 8 << 20;

/// Requests that were passed on to a member and await its reply.
#[derive(Default)]
pub struct Relays {
    /// By the member's connection and the opaque that it was given.
    waiting: BTreeMap<(u64, i32), Relay>,
    last_opaque: i32,
}

struct Relay {
    asker: Peer,
    request: Frame,
    given_up_at: Duration,
}

impl Broker {
    pub fn topic_stats(&self, request: &Frame) -> Answer {
        let TopicHeader { topic: name } = request.header()?;
        let topic = self.topic(&name)?;
        let ends = |id: u16| {
            let queue = (name.clone(), id.into());
            let range = self.disk.log.range(&queue);
            (self.named(&queue), QueueEnds { min: range.start, max: range.end })
        };
        let queues = (0..topic.read_queues.max(topic.write_queues)).map(ends).collect();
        Ok(request.success().with_json(&TopicStats { queues }))
    }

    pub fn query_message(&self, request: &Frame) -> Answer {
        let query: QueryMessage = request.header()?;
        let found = self.disk.log.of_topic(&query.topic).filter(|entry| {
            (query.from_ms..=query.to_ms).contains(&entry.stored_ms)
                && entry.record().is_some_and(|record| record.properties.has_key(&query.key))
        });
        let mut body = Vec::new();
        for entry in found.take(usize::try_from(query.most).unwrap_or(0).min(MOST_BY_KEY)) {
            if body.len() < MOST_FOUND_BYTES {
                body.extend_from_slice(&entry.bytes);
            }
        }
        if body.is_empty() {
            return Err(Refusal::new(response::QUERY_NOT_FOUND, "no record has that key"));
        }
        let reply = request.success().with_body(body.into());
        let reply = reply.with_field("indexLastUpdateTimestamp", self.site.clock.unix_ms());
        Ok(reply.with_field("indexLastUpdatePhyoffset", 0_i64))
    }

    pub fn ask_member(&mut self, asker: &Peer, request: &Frame) -> Result<(), Refusal> {
        let AskMember { group, client_id, .. } = request.header()?;
        let opaque = self.memory.relays.last_opaque.wrapping_add(1);
        let members = self.live_group(&group).ok_or_else(|| not_online(&group))?;
        let connection = members.ask(&client_id, Frame { opaque, ..request.clone() });
        let connection = connection.ok_or_else(|| Refusal::error("that member is not online"))?;
        let given_up_at = self.now() + MEMBER_LIMIT;
        self.alarm.ring_by(given_up_at);
        let relay = Relay { asker: asker.clone(), request: request.clone(), given_up_at };
        self.memory.relays.last_opaque = opaque;
        self.memory.relays.waiting.insert((connection, opaque), relay);
        Ok(())
    }

    pub fn pass_reply(&mut self, member: &Peer, reply: &Frame) {
        if let Some(relay) = self.memory.relays.waiting.remove(&(member.id, reply.opaque)) {
            let passed = relay.request.reply(reply.code).with_remark(reply.remark.clone());
            relay.asker.answer(&relay.request, Ok(passed.with_body(reply.body.clone())));
        }
    }

    pub fn expire_relays(&mut self, now: Duration) {
        self.memory.relays.waiting.retain(|_, relay| {
            let is_late = self.alarm.is_due(relay.given_up_at, now);
            if is_late {
                let refusal = Refusal::new(response::MEMBER_TIMEOUT, "the member did not answer");
                relay.asker.answer(&relay.request, Err(refusal));
            }
            !is_late
        });
    }
}
