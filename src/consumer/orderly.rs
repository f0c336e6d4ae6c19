//! Orderly listener calls: one at a time for each queue, and a failure is retried in place.

use std::rc::Rc;

use super::member::Member;
use super::tenure::{Entry, Tenure};
use crate::history::Outcome;

impl Member {
    pub async fn consume_in_order(self: Rc<Self>, tenure: Rc<Tenure>) {
        // The call of an earlier tenure may still run.
        self.process.listener.idle(&self.config.name, &tenure.queue).await;
        let ended = || tenure.is_dropped() || self.stopping.get();
        let needs_lease = self.policy.takes_locks(&self.config);
        let ready = || !tenure.is_empty() && (!needs_lease || self.has_lease(&tenure.queue));
        loop {
            tenure.until(|| ended() || ready()).await;
            let thread = self.threads.acquire().await;
            if ended() {
                return;
            }
            // The lease can run out during the wait for a thread.
            if !ready() {
                continue;
            }
            let work = self.work();
            let batch = tenure.front(self.policy.batch_size(&self.config));
            let Some(outcome) = self.call_listener(&tenure, &batch).await else { return };
            let settled = self.settle_in_order(&tenure, &batch, &outcome).await;
            drop((thread, work));
            if !settled {
                self.clock.sleep(self.policy.suspend_time(&outcome, &self.config)).await;
            }
        }
    }

    /// Settles the batch from its front, and says whether nothing of it is left.
    async fn settle_in_order(
        &self,
        tenure: &Tenure,
        batch: &[Rc<Entry>],
        outcome: &Outcome,
    ) -> bool {
        let mut settled = true;
        for (position, entry) in batch.iter().enumerate() {
            settled = settled
                && !tenure.is_dropped()
                && (self.policy.succeeded(outcome, position, &self.config)
                    || self.dead_letter(tenure, entry).await);
            if settled {
                tenure.remove(entry);
                tenure.raise_offset(self.policy.offset_after_call(tenure, entry.offset()));
            } else {
                entry.count_retry();
            }
        }
        settled
    }

    /// A broker diverts the copy of a message that is out of retries to the dead-letter queue.
    async fn dead_letter(&self, tenure: &Tenure, entry: &Entry) -> bool {
        if !self.policy.gives_up(entry.reconsume_times.get(), &self.config) {
            return false;
        }
        !self.policy.dead_letters_in_order()
            || self.policy.moves_on_in_order(self.send_copy(tenure, entry).await)
    }
}
