//! The sweep, which hands back records whose listener has outrun the consume timeout.

use std::rc::Rc;

use super::assignment::Assignment;
use super::member::Member;
use super::send_back::FIRST_LEVEL;
use crate::scenario::Setting;

impl Member {
    pub fn sweep(self: &Rc<Self>) {
        let held = self.held();
        if !self.policy.goes_on_sweeping(&held) {
            return;
        }
        for assignment in held {
            if !assignment.is_empty() && !assignment.sweeping.replace(true) {
                self.spawner.spawn(self.clone().sweep_queue(assignment));
            }
        }
    }

    async fn sweep_queue(self: Rc<Self>, assignment: Rc<Assignment>) {
        let _work = self.work();
        let timeout = self.config.duration(Setting::ConsumeTimeout);
        for _ in 0..assignment.len().min(self.policy.sweep_limit()) {
            let Some(head) = assignment.head() else { break };
            let age = head.started.get().map(|started| self.clock.now().saturating_sub(started));
            let ended = assignment.is_dropped() || self.stopping.get();
            if ended || head.leaving.get() || !self.policy.is_expired(age, timeout) {
                break;
            }
            let taken = self.send_back(&assignment, &head, FIRST_LEVEL).await;
            if self.policy.sweep_removes(taken) {
                assignment.remove(&head);
            }
        }
        assignment.sweeping.set(false);
    }
}
