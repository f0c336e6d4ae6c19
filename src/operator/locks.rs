//! Giving up locks in the name of a client that is gone.

use super::{Operator, Result};
use crate::names::{Name, Queue};
use crate::wire::{Frame, LockRequest, request};

impl Operator {
    /// The broker frees the queue only if that client still holds it.
    pub async fn unlock(&self, group: &Name, client_id: &Name, queue: &Queue) -> Result<()> {
        let (group, client_id) = (group.clone(), client_id.clone());
        let body = LockRequest { group, client_id, queues: vec![queue.clone()] };
        let request = Frame::request(request::UNLOCK).with_json(&body);
        self.demand(&queue.broker, "unlock a queue", request).await.map(drop)
    }
}
