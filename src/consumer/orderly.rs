//! Orderly listener calls: one at a time for each queue, and a failure is retried in place.

use std::rc::Rc;

use super::assignment::{Assignment, Entry};
use super::member::Member;
use crate::history::Outcome;

impl Member {
    pub async fn consume_in_order(self: Rc<Self>, assignment: Rc<Assignment>) {
        // The call of an earlier assignment may still run.
        self.process.listener.idle(&self.config.name, &assignment.queue).await;
        let ended = || assignment.is_dropped() || self.stopping.get();
        let needs_lease = self.policy.takes_locks(&self.config);
        let ready =
            || !assignment.is_empty() && (!needs_lease || self.has_lease(&assignment.queue));
        loop {
            assignment.until(|| ended() || ready()).await;
            let thread = self.threads.acquire().await;
            if ended() {
                return;
            }
            // The lease can run out during the wait for a thread.
            if !ready() {
                continue;
            }
            let work = self.work();
            let batch = assignment.front(self.policy.batch_size(&self.config));
            let Some(outcome) = self.call_listener(&assignment, &batch).await else { return };
            let settled = self.settle_in_order(&assignment, &batch, &outcome).await;
            drop((thread, work));
            if !settled {
                self.clock.sleep(self.policy.suspend_time(&outcome, &self.config)).await;
            }
        }
    }

    /// Settles the batch from its front, and says whether nothing of it is left.
    async fn settle_in_order(
        &self,
        assignment: &Assignment,
        batch: &[Rc<Entry>],
        outcome: &Outcome,
    ) -> bool {
        let mut settled = true;
        for (position, entry) in batch.iter().enumerate() {
            settled = settled
                && !assignment.is_dropped()
                && (self.policy.succeeded(outcome, position, &self.config)
                    || self.dead_letter(assignment, entry).await);
            if settled {
                assignment.remove(entry);
                assignment.raise_offset(self.policy.offset_after_call(assignment, entry.offset()));
            } else {
                entry.count_retry();
            }
        }
        settled
    }

    /// A broker diverts the copy of a message that is out of retries to the dead-letter queue.
    async fn dead_letter(&self, assignment: &Assignment, entry: &Entry) -> bool {
        if !self.policy.gives_up(entry.reconsume_times.get(), &self.config) {
            return false;
        }
        !self.policy.dead_letters_in_order()
            || self.policy.moves_on_in_order(self.send_copy(assignment, entry).await)
    }
}
