//! Concurrent listener calls, and what becomes of the records that fail in them.

use std::rc::Rc;
use std::time::Duration;

use super::assignment::{Assignment, Batch, Entry};
use super::member::Member;
use super::policy::Remedy;
use crate::history::Outcome;

const LOCAL_RETRY_DELAY: Duration = Duration::from_secs(5);

impl Member {
    pub fn dispatch(self: &Rc<Self>, assignment: &Rc<Assignment>, fresh: Batch) {
        let entries = self.policy.to_dispatch(assignment, fresh);
        for batch in entries.chunks(self.policy.batch_size(&self.config)) {
            self.spawner.spawn(self.clone().consume(assignment.clone(), batch.to_vec()));
        }
    }

    /// Calls the listener until each record of the batch is settled or no longer this member's.
    async fn consume(self: Rc<Self>, assignment: Rc<Assignment>, mut batch: Batch) {
        loop {
            let thread = self.threads.acquire().await;
            batch.retain(|entry| self.policy.still_delivers(&assignment, entry));
            if batch.is_empty() || self.stopping.get() {
                return;
            }
            let work = self.work();
            let Some(outcome) = self.call_listener(&assignment, &batch).await else { return };
            batch = self.settle(&assignment, batch, &outcome).await;
            drop((thread, work));
            if batch.is_empty() {
                return;
            }
            self.clock.sleep(LOCAL_RETRY_DELAY).await;
        }
    }

    /// Returns the records that have to be retried locally.
    async fn settle(&self, assignment: &Assignment, batch: Batch, outcome: &Outcome) -> Batch {
        let last = batch.last().map_or(0, |entry| entry.offset());
        let (mut failed, mut unsent) = (Batch::new(), Batch::new());
        for (position, entry) in batch.into_iter().enumerate() {
            match self.policy.succeeded(outcome, position, &self.config) {
                true => assignment.remove(&entry),
                false => failed.push(entry),
            }
        }
        for (nth, entry) in failed.into_iter().enumerate() {
            // A sweep may be handing it back just now.
            assignment.until(|| !entry.leaving.get()).await;
            if !self.policy.acts_on_failure(assignment, &entry) {
                continue;
            }
            let remedy = self.remedy(assignment, &entry, nth, outcome).await;
            if matches!(remedy, Remedy::Forget | Remedy::RetryUncached) {
                assignment.remove(&entry);
            }
            if matches!(remedy, Remedy::Retry | Remedy::RetryUncached) {
                entry.count_retry();
                unsent.push(entry);
            }
        }
        assignment.raise_offset(self.policy.offset_after_call(assignment, last));
        unsent
    }

    async fn remedy(
        &self,
        assignment: &Assignment,
        entry: &Entry,
        nth: usize,
        outcome: &Outcome,
    ) -> Remedy {
        if let Some(remedy) = self.policy.in_place_of_send_back(&self.config, nth) {
            return remedy;
        }
        let level = self.policy.delay_level(outcome);
        match self.send_back(assignment, entry, level).await {
            true => Remedy::Forget,
            false => self.policy.after_failed_send_back(),
        }
    }
}
