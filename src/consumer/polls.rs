//! The style `pull`: one thread of the application polls, and seeks back to whatever fails.

use std::ops::Bound;
use std::rc::Rc;

use super::assignment::Assignment;
use super::member::Member;
use super::policy::Channel;
use crate::names::Queue;
use crate::scenario::Setting;

impl Member {
    pub async fn keep_polling(self: Rc<Self>) {
        let mut last = None;
        while !self.stopping.get() {
            let Some(assignment) = self.next_to_poll(last.as_ref()) else {
                self.fetched.notified().await;
                continue;
            };
            last = Some(assignment.queue.clone());
            if !self.poll(&assignment).await {
                self.clock.sleep(self.config.duration(Setting::SuspendTime)).await;
            }
        }
    }

    /// The queues that have records take turns.
    fn next_to_poll(&self, last: Option<&Queue>) -> Option<Rc<Assignment>> {
        let assignments = self.assignments.borrow();
        let later =
            assignments.range((last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        later.chain(assignments.iter()).map(|it| it.1).find(|it| !it.is_empty()).cloned()
    }

    /// Says whether the whole batch succeeded. What failed stays cached, which is all that a seek needs.
    async fn poll(&self, assignment: &Assignment) -> bool {
        let (_work, batch) =
            (self.work(), assignment.front(self.config.count(Setting::PullBatchSize)));
        let Some(outcome) = self.call_listener(assignment, &batch).await else { return false };
        let succeeded = (0..batch.len()).take_while(|&position| outcome.succeeds(position)).count();
        batch
            .iter()
            .take(self.policy.leaves_cache(succeeded, batch.len()))
            .for_each(|it| assignment.remove(it));
        assignment.raise_offset(self.policy.polled_offset(assignment));
        if !self.config.flag(Setting::AutoCommit) && !assignment.is_dropped() {
            self.commit(&[assignment], Channel::Timer);
        }
        succeeded == batch.len()
    }
}
