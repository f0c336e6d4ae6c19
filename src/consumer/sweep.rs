//! The sweep, which hands back records whose listener has outrun the consume timeout.

use std::rc::Rc;

use super::hand_back::FIRST_LEVEL;
use super::member::Member;
use super::tenure::Tenure;
use crate::scenario::Setting;

impl Member {
    pub fn sweep(self: &Rc<Self>) {
        let held = self.held();
        if !self.policy.goes_on_sweeping(&held) {
            return;
        }
        for tenure in held {
            if !tenure.is_empty() && !tenure.sweeping.replace(true) {
                self.spawner.spawn(self.clone().sweep_queue(tenure));
            }
        }
    }

    async fn sweep_queue(self: Rc<Self>, tenure: Rc<Tenure>) {
        let _work = self.work();
        let timeout = self.config.duration(Setting::ConsumeTimeout);
        for _ in 0..tenure.len().min(self.policy.sweep_limit()) {
            let Some(head) = tenure.head() else { break };
            let age = head.started.get().map(|started| self.clock.now().saturating_sub(started));
            let ended = tenure.is_dropped() || self.stopping.get();
            if ended || head.leaving.get() || !self.policy.is_expired(age, timeout) {
                break;
            }
            let taken = self.hand_back(&tenure, &head, FIRST_LEVEL).await;
            if self.policy.sweep_removes(taken) {
                tenure.remove(&head);
            }
        }
        tenure.sweeping.set(false);
    }
}
