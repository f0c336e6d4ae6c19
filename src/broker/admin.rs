//! What admin tools ask of a broker: topics, groups, its permission, and the parts of a track.

use std::collections::BTreeSet;

use super::catalogue::Topic;
use super::service::{Answer, Refusal};
use super::state::Broker;
use crate::names::{DEAD_LETTER_PREFIX, Name, RETRY_PREFIX};
use crate::wire::{
    ConsumeStats, DeleteGroup, Frame, GroupConfig, GroupList, OffsetHeader, QueueProgress,
    RuntimeInfo, StatsHeader, TopicHeader, UpdateTopic,
};

impl Broker {
    pub fn update_topic(&mut self, request: &Frame) -> Answer {
        let update: UpdateTopic = request.header()?;
        self.check_topic_name(&update.topic)?;
        let count = |count| u16::try_from(count).map_err(|_| self.invalid("too many queues"));
        let (read_queues, write_queues) = (count(update.read_queues)?, count(update.write_queues)?);
        let topic = Topic { read_queues, write_queues, permission: update.permission };
        self.put_topic(update.topic, topic);
        Ok(request.success())
    }

    pub fn check_topic_name(&self, name: &str) -> Result<(), Refusal> {
        let of_a_group = name.starts_with(RETRY_PREFIX) || name.starts_with(DEAD_LETTER_PREFIX);
        let limit = if of_a_group && self.is_five() { 255 } else { 127 };
        let allowed = |c: char| c.is_ascii_alphanumeric() || "%|_-".contains(c);
        if name.len() <= limit && name.chars().all(allowed) {
            return Ok(());
        }
        Err(self
            .invalid(format!("a topic's name is up to {limit} of a-z, A-Z, 0-9, %, |, _ and -")))
    }

    pub fn delete_topic(&mut self, request: &Frame) -> Answer {
        let TopicHeader { topic } = request.header()?;
        self.disk.catalogue.topics.remove(&topic);
        self.disk.log.remove_topic(&topic);
        if self.is_five() {
            self.forget_offsets(|(_, (of, _))| *of == topic);
        }
        Ok(request.success())
    }

    pub fn update_group(&mut self, request: &Frame) -> Answer {
        let config: GroupConfig = request.json()?;
        self.disk.catalogue.groups.put(config.group.clone(), config);
        Ok(request.success())
    }

    pub fn delete_group(&mut self, request: &Frame) -> Answer {
        let DeleteGroup { group, clean_offsets } = request.header()?;
        self.disk.catalogue.groups.remove(&group);
        if clean_offsets == Some(true) {
            self.forget_offsets(|(of, _)| *of == group);
        }
        Ok(request.success())
    }

    pub fn runtime_info(&self, request: &Frame) -> Frame {
        let release = if self.is_five() { "V5_3_3" } else { "V4_9_5" };
        let table = [(RuntimeInfo::VERSION.into(), release.into())].into();
        request.success().with_json(&RuntimeInfo { table })
    }

    pub fn view_message(&self, request: &Frame) -> Answer {
        let OffsetHeader { offset } = request.header()?;
        let entry =
            self.disk.log.find(offset).ok_or_else(|| Refusal::error("no record is there"))?;
        Ok(request.success().with_body(entry.bytes.clone()))
    }

    pub fn consume_stats(&self, request: &Frame) -> Answer {
        let StatsHeader { group, topic } = request.header()?;
        let with_offsets = self.memory.offsets.keys().filter(|(of, _)| *of == group);
        let topics: BTreeSet<_> = match &topic {
            Some(topic) => [topic].into(),
            None => with_offsets.map(|(_, (topic, _))| topic).collect(),
        };
        let mut stats = ConsumeStats::default();
        for topic in topics.into_iter().filter(|topic| self.is_reported(&group, topic)) {
            for id in 0..self.topic(topic).map_or(0, |topic| topic.read_queues.into()) {
                let queue = (topic.clone(), id);
                let committed = self.stored_offset(&(group.clone(), queue.clone())).unwrap_or(0);
                let last = self.disk.log.entries_from(&queue, committed - 1).first();
                let progress = QueueProgress {
                    max_offset: self.disk.log.range(&queue).end,
                    committed,
                    last_stored_ms: last.map_or(0, |entry| entry.stored_ms),
                };
                stats.queues.insert(self.named(&queue), progress);
            }
        }
        Ok(request.success().with_json(&stats))
    }

    /// A live group's statistics leave out the topics that it does not subscribe to just now.
    fn is_reported(&self, group: &Name, topic: &Name) -> bool {
        let Some(live) = self.live_group(group) else { return true };
        let attached = self.memory.membership.attached.contains(&(group.clone(), topic.clone()));
        let subscribed = live.subscriptions.contains_key(topic) || (attached && self.is_five());
        subscribed || live.subscriptions.is_empty()
    }

    pub fn topic_groups(&self, request: &Frame) -> Answer {
        let TopicHeader { topic } = request.header()?;
        let with_offsets = self.memory.offsets.keys().filter(|(_, (of, _))| *of == topic);
        let mut groups: BTreeSet<_> = with_offsets.map(|(group, _)| group).collect();
        let membership = &self.memory.membership;
        if self.is_five() {
            // 5.3.3 lists the topic's own name in place of each live group's.
            groups.extend(membership.named_topics.get(&topic));
        } else {
            let live = membership.groups.iter();
            let subscribed = live.filter(|(_, group)| group.subscriptions.contains_key(&topic));
            groups.extend(subscribed.map(|(name, _)| name));
        }
        Ok(request
            .success()
            .with_json(&GroupList { groups: groups.into_iter().cloned().collect() }))
    }
}
