//! Just enough of a broker to keep a history consistent, and the operator's steps.

use std::collections::BTreeMap;

use super::{BROKER, GROUP, Place, QUEUE, RETRY, Script, queue};
use crate::history::{Content, Kind, Record, ServerChange};
use crate::names::{MessageId, Name};
use crate::scenario::Effect;

#[derive(Default)]
pub(super) struct Cluster {
    pub topics: BTreeMap<&'static str, u32>,
    pub logs: BTreeMap<Place, Log>,
    /// Each message's topic and content.
    pub messages: Vec<(&'static str, Content)>,
    /// Retry copies, each with the time at which it falls due.
    delayed: Vec<(u64, Record)>,
    /// By group, or by instance name for a broadcasting member's file.
    pub offsets: BTreeMap<(Name, Place), i64>,
    /// The holder of each lock, and when it was granted.
    pub locks: BTreeMap<Place, (Name, u64)>,
    /// What becomes of requests to the servers that are away.
    pub down: BTreeMap<&'static str, Effect>,
    pub filter: Option<&'static str>,
    /// Client ids that the broker lists beside those of the running consumers.
    pub ghosts: Vec<Name>,
}

#[derive(Default)]
pub(super) struct Log {
    pub min: i64,
    pub records: Vec<Record>,
}

impl Cluster {
    fn append(&mut self, place: Place, record: Record) -> i64 {
        let stored: usize = self.logs.values().map(|log| log.records.len()).sum();
        let offset = self.end(place);
        let record = Record { offset, commit_log_offset: 200 * stored as i64, ..record };
        self.logs.entry(place).or_default().records.push(record);
        offset
    }

    pub fn end(&self, place: Place) -> i64 {
        self.logs.get(&place).map_or(0, |log| log.records.len() as i64)
    }

    pub fn release_copies(&mut self, now: u64) {
        for (_, copy) in self.delayed.extract_if(.., |it| it.0 <= now).collect::<Vec<_>>() {
            self.append(RETRY, copy);
        }
    }
}

impl Script {
    /// Messages are numbered from 0, in the order in which they are produced.
    pub fn produce(&mut self, count: u32) -> &mut Self {
        self.produce_to(QUEUE, count)
    }

    pub fn produce_to(&mut self, place: Place, count: u32) -> &mut Self {
        self.produce_like(place, count, Content { body_length: 10, ..Content::default() })
    }

    /// One message for each tag. An empty one means no tag.
    pub fn produce_tagged(&mut self, tags: &[&str]) -> &mut Self {
        for &tag in tags {
            let tag = (!tag.is_empty()).then(|| tag.into());
            self.produce_like(QUEUE, 1, Content { tag, ..Content::default() });
        }
        self
    }

    pub fn produce_like(&mut self, place: Place, count: u32, content: Content) -> &mut Self {
        for _ in 0..count {
            let message = self.cluster.messages.len() as MessageId;
            let record = Record {
                message: Some(message),
                offset: 0,
                commit_log_offset: 0,
                reconsume_times: 0,
                tag: content.tag.clone(),
                started: false,
            };
            let offset = self.cluster.append(place, record);
            self.cluster.messages.push((place.0, content.clone()));
            self.record(Kind::Produced {
                message,
                queue: queue(place),
                offset,
                content: content.clone(),
            });
        }
        self
    }

    /// Stores a handed-back copy: for a retry at a delay level, or without one as a dead letter.
    pub(super) fn store_copy(&mut self, copy: Record, level: Option<i32>) {
        let broker = &self.history.header.scenario.broker;
        match level {
            _ if broker.retry_queues == 0 => {}
            Some(level) => {
                let delay = broker.delay_levels.delay(level as u32).as_millis() as u64;
                self.cluster.delayed.push((self.now + delay, copy));
            }
            None => {
                let content = self.cluster.messages[copy.message.unwrap() as usize].1.clone();
                let Record { message, reconsume_times, .. } = copy;
                self.record(Kind::DeadLetter {
                    group: GROUP.into(),
                    message,
                    reconsume_times,
                    content,
                });
            }
        }
    }

    pub fn resize(&mut self, topic: &'static str, queues: u32) -> &mut Self {
        self.cluster.topics.insert(topic, queues);
        let (topic, broker) = (topic.into(), BROKER.into());
        self.record(Kind::TopicSet { topic, broker, read_queues: queues, write_queues: queues })
    }

    pub fn trim(&mut self, place: Place, below: i64) -> &mut Self {
        self.cluster.logs.entry(place).or_default().min = below;
        self.record(Kind::Trimmed { queue: queue(place), below })
    }

    /// Sets what the broker holds for a group, or what an instance's offsets file holds.
    pub fn store(&mut self, owner: &str, place: Place, offset: Option<i64>) -> &mut Self {
        match offset {
            Some(offset) => self.cluster.offsets.insert((owner.into(), place), offset),
            None => self.cluster.offsets.remove(&(owner.into(), place)),
        };
        self
    }

    /// Without this the broker filters nothing, as if all tags had one hash.
    pub fn broker_filters(&mut self, tags: &'static str) -> &mut Self {
        self.cluster.filter = Some(tags);
        self
    }

    /// The broker lists these consumers once more, until this is called without them.
    pub fn list_also(&mut self, instances: &[&str]) -> &mut Self {
        self.cluster.ghosts = instances.iter().map(|it| super::member::client_id(it)).collect();
        self
    }

    /// A killed broker forgets locks and subscriptions, and drops its connections.
    pub fn server(&mut self, server: &'static str, change: ServerChange) -> &mut Self {
        self.record(Kind::Server { server: server.into(), change });
        match change {
            ServerChange::Killed => self.cluster.down.insert(server, Effect::Cut),
            ServerChange::Paused => self.cluster.down.insert(server, Effect::DropRequest),
            _ => self.cluster.down.remove(server),
        };
        if server == BROKER && change == ServerChange::Killed {
            self.cluster.locks.clear();
            for client in &mut self.clients {
                client.registered = false;
                client.holds.values_mut().for_each(|hold| hold.poll = None);
            }
        }
        self
    }

    pub(super) fn record_ends(&mut self) {
        for (topic, queues) in self.cluster.topics.clone() {
            for place in (0..queues).map(|id| (topic, id)) {
                let min = self.cluster.logs.get(&place).map_or(0, |log| log.min);
                let offset = self.cluster.offsets.get(&(GROUP.into(), place)).copied();
                self.record(Kind::QueueEnd {
                    queue: queue(place),
                    min,
                    max: self.cluster.end(place),
                });
                self.record(Kind::StoredOffset {
                    group: GROUP.into(),
                    queue: queue(place),
                    offset,
                });
            }
        }
    }
}
