//! Opening a queue: taking its lock, and finding where to start.

use std::rc::Rc;
use std::time::Duration;

use super::assignment::Assignment;
use super::member::Member;
use crate::names::Queue;
use crate::scenario::{Setting, StartFrom};
use crate::wire::{Frame, OffsetByTime, OffsetHeader, QueryOffset, QueueHeader, request, response};

const QUERY_LIMIT: Duration = Duration::from_secs(5);

impl Member {
    /// Opens each assigned queue on its own, so that a slow one holds up no other.
    pub fn open_assigned(self: &Rc<Self>) {
        let assignments = self.assignments.borrow();
        for queue in self.allocation.queues.borrow().iter() {
            if assignments.contains_key(queue) {
                continue;
            }
            if self.allocation.in_transit.borrow_mut().insert(queue.clone()) {
                self.spawner.spawn(self.clone().open(queue.clone()));
            } else {
                self.rebalance_soon();
            }
        }
    }

    async fn open(self: Rc<Self>, queue: Queue) {
        let locked = !self.policy.takes_locks(&self.config) || self.lock(&queue).await;
        let assignment = if locked { self.new_assignment(&queue).await } else { None };
        self.allocation.in_transit.borrow_mut().remove(&queue);
        if !self.allocation.queues.borrow().contains(&queue) {
            return self.unlock_when_free(queue);
        }
        let Some(assignment) = assignment.map(Rc::new) else { return self.rebalance_soon() };
        self.assignments.borrow_mut().insert(queue, assignment.clone());
        if self.policy.runs_in_order(&self.config) {
            self.spawner.spawn(self.clone().consume_in_order(assignment.clone()));
        }
        self.keep_pulling(assignment).await;
    }

    async fn new_assignment(&self, queue: &Queue) -> Option<Assignment> {
        let stored = match &self.file {
            Some(file) => file.offset(queue),
            None => self.stored_offset(queue).await?,
        };
        if let Some(offset) = stored.filter(|&it| it >= 0 && self.policy.resumes(&self.config)) {
            return Some(Assignment::new(queue.clone(), offset, true));
        }
        Some(Assignment::new(queue.clone(), self.start_position(queue).await?, false))
    }

    /// `None` if the broker did not say, and `Some(None)` if it said that it has no offset.
    async fn stored_offset(&self, queue: &Queue) -> Option<Option<i64>> {
        let address = self.routes.master_or_slave(&queue.broker)?;
        let request = Frame::request(request::QUERY_OFFSET).with_header(&QueryOffset {
            group: self.config.group.clone(),
            topic: queue.topic.clone(),
            queue_id: queue.id,
            zero_if_not_found: None,
        });
        match self.client.call(&address, request, QUERY_LIMIT).await.ok() {
            Some(reply) if reply.code == response::SUCCESS => offset_in(&reply).map(Some),
            failure => self.policy.means_nothing_stored(failure.map(|it| it.code)).then_some(None),
        }
    }

    async fn start_position(&self, queue: &Queue) -> Option<i64> {
        let (topic, queue_id) = (queue.topic.clone(), queue.id);
        let request = match self.policy.start_from(&self.config, queue) {
            StartFrom::First => return Some(0),
            StartFrom::Last => {
                Frame::request(request::MAX_OFFSET).with_header(&QueueHeader { topic, queue_id })
            }
            StartFrom::Timestamp => {
                let lookback_ms = self.config.duration(Setting::StartLookback).as_millis() as i64;
                let timestamp = self.started_unix_ms - lookback_ms;
                let header = OffsetByTime { topic, queue_id, timestamp };
                Frame::request(request::OFFSET_BY_TIME).with_header(&header)
            }
        };
        let reply = self.ask(&self.routes.master_or_slave(&queue.broker)?, request).await?;
        offset_in(&reply).filter(|&offset| offset >= 0)
    }
}

fn offset_in(reply: &Frame) -> Option<i64> {
    Some(reply.header::<OffsetHeader>().ok()?.offset)
}
