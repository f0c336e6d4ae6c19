//! The brokers' queue locks, under which orderly listeners run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;

use super::member::Member;
use crate::names::{Name, Queue};
use crate::wire::{Frame, LockReply, LockRequest, request};

/// Each queue whose lock the member may hold, for a request whose reply is lost may have taken it.
/// A lease counts from when it was asked for, which is before the broker's own count begins.
#[derive(Default)]
pub struct Locks(RefCell<BTreeMap<Queue, Option<Duration>>>);

impl Member {
    pub fn has_lease(&self, queue: &Queue) -> bool {
        let asked = self.locks.0.borrow().get(queue).copied().flatten();
        asked.is_some_and(|asked| self.policy.trusts_lock(self.clock.now().saturating_sub(asked)))
    }

    pub async fn lock(&self, queue: &Queue) -> bool {
        self.locks.0.borrow_mut().entry(queue.clone()).or_default();
        self.ask_for_locks(&queue.broker, std::slice::from_ref(queue)).await;
        self.has_lease(queue)
    }

    /// Renews the locks of held queues, and of revoked ones whose call still runs.
    pub fn renew_locks(self: &Rc<Self>) {
        let in_use =
            |queue: &&Queue| self.assignments.borrow().contains_key(queue) || self.is_busy(queue);
        let queues = by_broker(self.locks.0.borrow().keys().filter(in_use).cloned());
        for (broker, queues) in queues {
            let member = self.clone();
            self.spawner.spawn(async move { member.ask_for_locks(&broker, &queues).await });
        }
    }

    async fn ask_for_locks(&self, broker: &Name, queues: &[Queue]) {
        let asked = self.clock.now();
        let reply = self.lock_request(request::LOCK, broker, queues).await;
        let Some(reply) = reply.and_then(|reply| reply.json::<LockReply>().ok()) else { return };
        for queue in queues {
            if let Some(lease) = self.locks.0.borrow_mut().get_mut(queue) {
                let granted = self.policy.is_granted(queue, &reply.granted);
                *lease = (*lease).max(Some(asked)).filter(|_| granted);
            }
        }
        self.wake_assignments();
    }

    /// Gives a lock back once no call of its queue runs, unless the queue is the member's by then.
    pub fn unlock_when_free(self: &Rc<Self>, queue: Queue) {
        if !self.locks.0.borrow().contains_key(&queue) || !self.policy.unlocks_on_revoke() {
            return;
        }
        let member = self.clone();
        self.spawner.spawn(async move {
            let idle = member.process.listener.idle(&member.config.name, &queue);
            match member.policy.patience_before_unlock() {
                Some(limit) => _ = member.clock.timeout(limit, idle).await,
                None => idle.await,
            }
            member.unlock(queue).await;
        });
    }

    async fn unlock(&self, queue: Queue) {
        let (assigned, in_transit) = (&self.allocation.queues, &self.allocation.in_transit);
        if assigned.borrow().contains(&queue)
            || in_transit.borrow().contains(&queue)
            || self.locks.0.borrow_mut().remove(&queue).is_none()
        {
            return;
        }
        // A lock taken before the broker has seen this request would be undone by it.
        in_transit.borrow_mut().insert(queue.clone());
        self.lock_request(request::UNLOCK, &queue.broker, std::slice::from_ref(&queue)).await;
        in_transit.borrow_mut().remove(&queue);
    }

    /// A queue whose call still runs stays locked until the broker lets the lock lapse.
    pub async fn unlock_all(&self) {
        let claimed = self.locks.0.take().into_keys();
        let free = by_broker(claimed.filter(|it| !self.is_busy(it)));
        let code = request::UNLOCK;
        join_all(free.iter().map(|(broker, queues)| self.lock_request(code, broker, queues))).await;
    }

    fn is_busy(&self, queue: &Queue) -> bool {
        self.process.listener.is_busy(&self.config.name, queue)
    }

    async fn lock_request(&self, code: i32, broker: &Name, queues: &[Queue]) -> Option<Frame> {
        let (group, client_id) = (self.config.group.clone(), self.client_id.clone());
        let body = LockRequest { group, client_id, queues: queues.to_vec() };
        self.ask(&self.routes.master(broker)?, Frame::request(code).with_json(&body)).await
    }
}

fn by_broker(queues: impl Iterator<Item = Queue>) -> BTreeMap<Name, Vec<Queue>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for queue in queues {
        groups.entry(queue.broker.clone()).or_default().push(queue);
    }
    groups
}
