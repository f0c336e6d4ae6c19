//! FIFO: one message after another, each retried in place until it succeeds or is given up.

use super::receive::Loop;
use super::{Held, LeaseMember};
use crate::history::Settle;

impl LeaseMember {
    /// Returns when the message's group may move on, or the member stops.
    pub(super) async fn consume_in_order(&self, own: &Loop, mut held: Held) {
        let policy = self.policy();
        if held.is_corrupt {
            return self.settle_surely(&held, Settle::Forward).await;
        }
        for attempt in held.attempt().. {
            let Some((outcome, work)) = self.call(own, std::slice::from_ref(&held)).await else {
                return;
            };
            if policy.is_success(&outcome, 0) {
                return self.settle_surely(&held, Settle::Ack).await;
            }
            if policy.gives_up_in_order(attempt, self.server.max_attempts()) {
                return self.settle_surely(&held, Settle::Forward).await;
            }
            drop(work);
            self.clock.sleep(self.server.retry_delay(policy.attempt_of_delay(attempt), None)).await;
            held.message.reconsume_times += i32::from(policy.raises_attempt());
        }
    }
}
