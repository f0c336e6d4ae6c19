//! The leases under which orderly consumers hold queues.

use std::collections::BTreeMap;
use std::time::Duration;

use super::service::Answer;
use super::state::Broker;
use crate::names::{Name, Queue};
use crate::wire::{Frame, LockReply, LockRequest};

const LEASE: Duration = Duration::from_secs(60);

/// By group, and then by queue.
pub type Locks = BTreeMap<Name, BTreeMap<Queue, Lock>>;

pub struct Lock {
    holder: Name,
    renewed_at: Duration,
}

impl Lock {
    fn is_live(&self, now: Duration) -> bool {
        now <= self.renewed_at + LEASE
    }
}

impl Broker {
    pub fn lock(&mut self, request: &Frame) -> Answer {
        let LockRequest { group, client_id, mut queues } = request.json()?;
        let (now, locks) = (self.now(), self.memory.locks.entry(group).or_default());
        queues.retain(|queue| {
            let free =
                locks.get(queue).is_none_or(|lock| lock.holder == client_id || !lock.is_live(now));
            if free {
                locks.insert(queue.clone(), Lock { holder: client_id.clone(), renewed_at: now });
            }
            free
        });
        // A real broker's reply is a hash set, which need not follow the request's order.
        queues.reverse();
        Ok(request.success().with_json(&LockReply { granted: queues }))
    }

    pub fn unlock(&mut self, request: &Frame) -> Answer {
        let LockRequest { group, client_id, queues } = request.json()?;
        let locks = self.memory.locks.entry(group).or_default();
        for queue in queues {
            if locks.get(&queue).is_some_and(|lock| lock.holder == client_id) {
                locks.remove(&queue);
            }
        }
        Ok(request.success())
    }

    pub fn holds_any_lock(&self, group: &str) -> bool {
        let now = self.now();
        self.memory.locks.get(group).is_some_and(|locks| locks.values().any(|it| it.is_live(now)))
    }
}
