//! Groups' stored offsets: committing, flushing, querying and resetting them.

use std::collections::BTreeMap;

use super::log::QueueKey;
use super::members::not_online;
use super::service::{Answer, Refusal};
use super::state::Broker;
use crate::names::{Name, Queue};
use crate::wire::{
    AllOffsets, Frame, OffsetByTime, OffsetHeader, QueryOffset, QueueHeader, Reset, ResetTable,
    UpdateOffset, request, response,
};

/// A group and one of its queues.
pub type OffsetKey = (Name, QueueKey);
pub type OffsetTable = BTreeMap<OffsetKey, i64>;

impl Broker {
    /// Stores whatever it is given, lower or not, from whoever gives it.
    pub fn commit(&mut self, key: OffsetKey, offset: i64) {
        if self.memory.offsets.insert(key, offset) != Some(offset) {
            self.plan_flush();
        }
    }

    fn plan_flush(&mut self) {
        if self.memory.flush_due.is_none() {
            let due = self.ticks(self.site.settings.offset_flush_interval.0).after(self.now());
            self.memory.flush_due = Some(due);
            self.alarm.ring_by(due);
        }
    }

    pub fn flush_offsets(&mut self) {
        self.disk.flushed_offsets = self.memory.offsets.clone();
        self.memory.flush_due = None;
    }

    pub fn forget_offsets(&mut self, forget: impl Fn(&OffsetKey) -> bool) {
        self.memory.offsets.retain(|key, _| !forget(key));
        self.plan_flush();
    }

    pub fn copy_offsets(&mut self, master: &Broker) {
        for (key, &offset) in &master.memory.offsets {
            self.commit(key.clone(), offset);
        }
    }

    pub fn stored_offset(&self, key: &OffsetKey) -> Option<i64> {
        let stored = self.memory.pending_resets.get(key).or_else(|| self.memory.offsets.get(key));
        stored.copied().filter(|&offset| offset >= 0)
    }

    pub fn query_offset(&self, request: &Frame) -> Answer {
        let query: QueryOffset = request.header()?;
        let queue = (query.topic, query.queue_id);
        let range = self.disk.log.range(&queue);
        // A young queue is read from its start, wherever the client wanted to begin.
        let invents_zero = range.start == 0
            && match self.is_five() {
                true => !range.is_empty() && query.zero_if_not_found != Some(false),
                false => range.is_empty() || !self.site.settings.cold_reads,
            };
        match self.stored_offset(&(query.group, queue)).or(invents_zero.then_some(0)) {
            Some(offset) => Ok(request.success().with_header(&OffsetHeader { offset })),
            None => Err(Refusal::new(response::QUERY_NOT_FOUND, "no offset is stored")),
        }
    }

    pub fn update_offset(&mut self, request: &Frame) -> Answer {
        let UpdateOffset { group, topic, queue_id, offset } = request.header()?;
        if self.is_five() {
            self.known_group(&group)?;
            self.topic(&topic)?;
        }
        let key = (group, (topic, queue_id));
        if !self.memory.pending_resets.contains_key(&key) {
            self.commit(key, offset);
        }
        Ok(request.success())
    }

    fn known_group(&self, group: &str) -> Result<(), Refusal> {
        self.disk.catalogue.groups.get(group).map(drop).ok_or_else(|| Refusal::no_group(group))
    }

    pub fn all_offsets(&self, request: &Frame) -> Frame {
        let mut all = AllOffsets::default();
        for ((group, (topic, queue_id)), &offset) in &self.memory.offsets {
            let of_topic = all.offsets.entry(format!("{topic}@{group}").into()).or_default();
            of_topic.insert(*queue_id as i32, offset);
        }
        request.success().with_json(&all)
    }

    pub fn queue_end(&self, request: &Frame) -> Answer {
        let QueueHeader { topic, queue_id } = request.header()?;
        let range = self.disk.log.range(&(topic, queue_id));
        let offset = if request.code == request::MIN_OFFSET { range.start } else { range.end };
        Ok(request.success().with_header(&OffsetHeader { offset }))
    }

    pub fn offset_by_time(&self, request: &Frame) -> Answer {
        let OffsetByTime { topic, queue_id, timestamp } = request.header()?;
        let (queue, boundary) = ((topic, queue_id), request.fields.get("boundaryType"));
        let offset = match boundary.filter(|it| self.is_five() && it.eq_ignore_ascii_case("upper"))
        {
            None => self.search(&queue, timestamp),
            // The last record that was stored by then, or else 0.
            Some(_) => {
                let last = self.search(&queue, timestamp.saturating_add(1)) - 1;
                if self.disk.log.range(&queue).contains(&last) { last } else { 0 }
            }
        };
        Ok(request.success().with_header(&OffsetHeader { offset }))
    }

    /// 5.x finds the first record stored at or after a time; 4.x the one stored nearest to it.
    fn search(&self, queue: &QueueKey, unix_ms: i64) -> i64 {
        let first = self.disk.log.range(queue).start;
        let entries = self.disk.log.entries_from(queue, first);
        let later = entries.partition_point(|entry| entry.stored_ms < unix_ms);
        let distance = |index: usize| Some(entries.get(index)?.stored_ms.abs_diff(unix_ms));
        let earlier_is_nearer =
            later > 0 && distance(later).is_none_or(|after| distance(later - 1) <= Some(after));
        first + later as i64 - i64::from(earlier_is_nearer && !self.is_five())
    }

    pub fn reset(&mut self, request: &Frame) -> Answer {
        let reset: Reset = request.header()?;
        let table = if self.is_five() { self.reset_here(&reset) } else { self.ask_members(&reset) };
        Ok(request.success().with_json(&table?))
    }

    /// 5.x stores the new offsets, and answers each queue's next pull with "offset moved".
    fn reset_here(&mut self, reset: &Reset) -> Result<ResetTable, Refusal> {
        if self.is_slave() {
            return Err(Refusal::error("a slave cannot reset offsets"));
        }
        let all_queues = 0..self.topic(&reset.topic)?.read_queues.into();
        self.known_group(&reset.group)?;
        let chosen = reset.queue_id.and_then(|id| u32::try_from(id).ok());
        let mut table = ResetTable::default();
        for id in chosen.map_or(all_queues, |id| id..id + 1) {
            let queue = (reset.topic.clone(), id);
            let range = self.disk.log.range(&queue);
            let offset = match chosen.and(reset.offset).filter(|&offset| offset != -1) {
                None => self.reset_target(&queue, reset),
                Some(offset) if (range.start..=range.end + 1).contains(&offset) => offset,
                Some(offset) => {
                    return Err(Refusal::error(format!("{offset} is not in {range:?}")));
                }
            };
            table.offsets.insert(self.named(&queue), offset);
            self.memory.pending_resets.insert((reset.group.clone(), queue.clone()), offset);
            self.commit((reset.group.clone(), queue), offset);
        }
        Ok(table)
    }

    /// 4.x stores nothing, and leaves it to the members to commit the new offsets.
    fn ask_members(&self, reset: &Reset) -> Result<ResetTable, Refusal> {
        let topic =
            self.topic(&reset.topic).map_err(|_| Refusal::error("there is no such topic"))?;
        let mut table = ResetTable::default();
        for id in 0..topic.write_queues.into() {
            let queue = (reset.topic.clone(), id);
            let stored = self.stored_offset(&(reset.group.clone(), queue.clone()));
            let stored = stored.ok_or_else(|| Refusal::error("a queue has no stored offset"))?;
            let target = self.reset_target(&queue, reset);
            let offset = if reset.force { target } else { target.min(stored) };
            table.offsets.insert(self.named(&queue), offset);
        }
        let group = self.live_group(&reset.group).ok_or_else(|| not_online(&reset.group))?;
        let header = Reset { force: false, queue_id: None, offset: None, ..reset.clone() };
        let order = Frame::request(request::RESET_CLIENT_OFFSET).with_header(&header);
        group.tell(&order.with_json(&table));
        Ok(table)
    }

    fn reset_target(&self, queue: &QueueKey, reset: &Reset) -> i64 {
        match reset.timestamp {
            ..0 => self.disk.log.range(queue).end,
            unix_ms => self.search(queue, unix_ms),
        }
    }

    pub fn named(&self, (topic, id): &QueueKey) -> Queue {
        Queue { topic: topic.clone(), broker: self.name.clone(), id: *id }
    }
}
