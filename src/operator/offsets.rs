//! Where queues begin and end, and where groups stand in them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::admin::generation_of;
use super::{Operator, Result, accept};
use crate::names::Queue;
use crate::scenario::Generation;
use crate::wire::{
    AllOffsets, Frame, OffsetByTime, OffsetHeader, QueryOffset, QueueHeader, Reset, ResetTable,
    UpdateOffset, request, response,
};

const QUERY_PURPOSE: &str = "tell a stored offset";

/// Where a reset takes every queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetTo {
    Earliest,
    Latest,
}

impl Operator {
    /// The offset that a group has committed, and `None` where a broker would invent 0.
    pub async fn stored_offset(&self, group: &str, queue: &Queue) -> Result<Option<i64>> {
        match self.query_offset(group, queue).await? {
            Some((0, Generation::Four)) => {}
            answer => return Ok(answer.map(|(offset, _)| offset)),
        }
        // 4.x cannot be told not to invent it, so look in its whole table.
        let reply =
            self.demand(&queue.broker, QUERY_PURPOSE, Frame::request(request::ALL_OFFSETS)).await?;
        let all: AllOffsets = reply.json()?;
        let of_topic = all.offsets.get(format!("{}@{group}", queue.topic).as_str());
        let stored = of_topic.and_then(|offsets| offsets.get(&(queue.id as i32)));
        Ok(stored.copied().filter(|&offset| offset >= 0))
    }

    pub(super) async fn query_offset(
        &self,
        group: &str,
        queue: &Queue,
    ) -> Result<Option<(i64, Generation)>> {
        let request = Frame::request(request::QUERY_OFFSET).with_header(&QueryOffset {
            group: group.into(),
            topic: queue.topic.clone(),
            queue_id: queue.id,
            zero_if_not_found: Some(false),
        });
        let reply = match self.ask(&queue.broker, QUERY_PURPOSE, request).await? {
            reply if reply.code == response::QUERY_NOT_FOUND => return Ok(None),
            reply => accept(reply, &queue.broker, QUERY_PURPOSE)?,
        };
        Ok(Some((reply.header::<OffsetHeader>()?.offset, generation_of(&reply))))
    }

    /// Commits for a group, as one of its members would.
    pub async fn store_offset(&self, group: &str, queue: &Queue, offset: i64) -> Result<()> {
        let (group, topic) = (group.into(), queue.topic.clone());
        let header = UpdateOffset { group, topic, queue_id: queue.id, offset };
        let request = Frame::request(request::UPDATE_OFFSET).with_header(&header);
        self.demand(&queue.broker, "store an offset", request).await.map(drop)
    }

    /// From a queue's minimum offset to its maximum, which is that of the next record.
    pub async fn offset_range(&self, queue: &Queue) -> Result<Range<i64>> {
        Ok(self.min_offset(queue).await?..self.max_offset(queue).await?)
    }

    pub async fn min_offset(&self, queue: &Queue) -> Result<i64> {
        Ok(self.queue_offset(request::MIN_OFFSET, queue).await?.max(0))
    }

    pub async fn max_offset(&self, queue: &Queue) -> Result<i64> {
        self.queue_offset(request::MAX_OFFSET, queue).await
    }

    async fn queue_offset(&self, code: i32, queue: &Queue) -> Result<i64> {
        let header = QueueHeader { topic: queue.topic.clone(), queue_id: queue.id };
        let request = Frame::request(code).with_header(&header);
        let reply = self.demand(&queue.broker, "tell a queue's offsets", request).await?;
        Ok(reply.header::<OffsetHeader>()?.offset)
    }

    /// Resets a group on one broker name as the admin tool does, and returns the new offsets.
    ///
    /// 4.x asks the members to do it, and refuses unless every queue has a stored offset; for a
    /// group without members, the offsets are stored directly.
    pub async fn reset_offsets(
        &self,
        broker: &str,
        group: &str,
        topic: &str,
        to: ResetTo,
    ) -> Result<BTreeMap<Queue, i64>> {
        let purpose = format!("reset group {group} on topic {topic}");
        let timestamp = match to {
            ResetTo::Earliest => 0,
            ResetTo::Latest => -1,
        };
        let (group, topic) = (group.into(), topic.into());
        let reset =
            Reset { topic, group, timestamp, force: true, queue_id: Some(-1), offset: None };
        let request = Frame::request(request::RESET_OFFSET).with_header(&reset);
        match self.ask(broker, &purpose, request).await? {
            reply if reply.code == response::CONSUMER_NOT_ONLINE => {
                self.reset_offline(broker, &reset).await
            }
            reply => Ok(accept(reply, broker, &purpose)?.json::<ResetTable>()?.offsets),
        }
    }

    async fn reset_offline(&self, broker: &str, reset: &Reset) -> Result<BTreeMap<Queue, i64>> {
        let mut offsets = BTreeMap::new();
        let stats = self.consume_stats(broker, &reset.group, Some(&reset.topic)).await?;
        for (queue, progress) in stats.queues {
            let offset = match reset.timestamp {
                ..0 => progress.max_offset,
                timestamp => self.offset_at(&queue, timestamp).await?,
            };
            self.store_offset(&reset.group, &queue, offset).await?;
            offsets.insert(queue, offset);
        }
        Ok(offsets)
    }

    async fn offset_at(&self, queue: &Queue, timestamp: i64) -> Result<i64> {
        let header = OffsetByTime { topic: queue.topic.clone(), queue_id: queue.id, timestamp };
        let request = Frame::request(request::OFFSET_BY_TIME).with_header(&header);
        let reply = self.demand(&queue.broker, "find an offset by time", request).await?;
        Ok(reply.header::<OffsetHeader>()?.offset)
    }
}
