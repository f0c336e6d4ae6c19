//! Committing offsets: to the broker, or to a local file when broadcasting.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::assignment::Assignment;
use super::disk::Folder;
use super::member::Member;
use super::policy::Channel;
use super::{Disk, Policy};
use crate::names::{Name, Queue};
use crate::wire::{Frame, ResetTable, UpdateOffset, request};

const MOVE_TRIES: usize = 3;

pub struct OffsetsFile {
    disk: Disk,
    path: String,
    /// Queues that are no longer held stay in it.
    offsets: RefCell<BTreeMap<Queue, i64>>,
}

impl OffsetsFile {
    pub fn open(disk: &Disk, client_id: &Name, group: &Name, policy: &dyn Policy) -> Self {
        let path = format!("{client_id}/{group}");
        let Folder { main, backup } = disk.read(&path);
        let parse = |bytes: Vec<u8>| serde_json::from_slice::<Vec<(Queue, i64)>>(&bytes).ok();
        let backup = backup.filter(|_| policy.reads_backup());
        let offsets = main.and_then(parse).or_else(|| backup.and_then(parse)).unwrap_or_default();
        Self { disk: disk.clone(), path, offsets: RefCell::new(offsets.into_iter().collect()) }
    }

    pub fn offset(&self, queue: &Queue) -> Option<i64> {
        self.offsets.borrow().get(queue).copied()
    }

    /// The backup is written from memory, so that a damaged file never replaces a sound one.
    fn write(&self, changes: Vec<(Queue, i64)>) {
        let backup = self.bytes();
        self.offsets.borrow_mut().extend(changes);
        self.disk.write(&self.path, Folder { main: self.bytes(), backup });
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        serde_json::to_vec(&self.offsets.borrow().iter().collect::<Vec<_>>()).ok()
    }
}

impl Member {
    pub fn commit_all(&self, channel: Channel) {
        let assignments = self.assignments.borrow();
        self.commit(&assignments.values().map(Rc::as_ref).collect::<Vec<_>>(), channel);
    }

    pub fn commit(&self, assignments: &[&Assignment], channel: Channel) {
        let offsets: Vec<_> = assignments
            .iter()
            .filter_map(|it| Some((it.queue.clone(), self.policy.commit(channel, it.progress())?)))
            .collect();
        match &self.file {
            Some(_) if offsets.is_empty() => {}
            Some(file) => {
                if channel == Channel::Timer && !self.policy.keeps_other_offsets() {
                    file.offsets.borrow_mut().clear();
                }
                file.write(offsets);
            }
            None => {
                for (queue, offset) in offsets {
                    if let Some(address) = self.routes.master_or_slave(&queue.broker) {
                        self.client.send(&address, self.commit_request(&queue, offset));
                    }
                }
            }
        }
    }

    /// Follows an operator's reset, which a broker passes on.
    pub fn reset_offsets(self: &Rc<Self>, request: &Frame) {
        let Ok(table) = request.json::<ResetTable>() else { return };
        for assignment in self.held() {
            if let Some(&offset) = table.offsets.get(&assignment.queue) {
                self.move_offset(&assignment, offset);
            }
        }
    }

    /// Ends an assignment, and stores the offset at which the next one opens.
    pub fn move_offset(self: &Rc<Self>, assignment: &Assignment, offset: i64) {
        self.drop_assignment(assignment);
        let (member, queue) = (self.clone(), assignment.queue.clone());
        self.allocation.in_transit.borrow_mut().insert(queue.clone());
        self.spawner.spawn(async move {
            member.store_offset(&queue, offset).await;
            member.allocation.in_transit.borrow_mut().remove(&queue);
            member.unlock_when_free(queue);
            member.rebalance_now();
        });
    }

    /// Unlike other commits it waits for the reply, or the next query could overtake it.
    async fn store_offset(&self, queue: &Queue, offset: i64) {
        if let Some(file) = &self.file {
            return file.write(vec![(queue.clone(), offset)]);
        }
        for _ in 0..MOVE_TRIES {
            let Some(address) = self.routes.master_or_slave(&queue.broker) else { return };
            if self.ask(&address, self.commit_request(queue, offset)).await.is_some() {
                return;
            }
        }
    }

    fn commit_request(&self, queue: &Queue, offset: i64) -> Frame {
        let (group, topic) = (self.config.group.clone(), queue.topic.clone());
        let header = UpdateOffset { group, topic, queue_id: queue.id, offset };
        Frame::request(request::UPDATE_OFFSET).with_header(&header)
    }
}
