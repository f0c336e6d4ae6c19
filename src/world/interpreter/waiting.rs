//! The steps that wait for the client: each follows the history until its condition is met.

use std::time::Duration;

use super::Interpreter;
use super::conditions::{Calls, Commits, Condition, FirstPull, Pulls, Received, Scope, Tally};
use crate::history::Kind;
use crate::names::{Name, Queue};
use crate::scenario::Until;
use crate::world::length;
use crate::world::session::Session;

const FIRST_PULL_LIMIT: Duration = Duration::from_secs(90);

impl Interpreter {
    /// Says whether the consumer has pulled since event `since`, or has no queue to pull.
    pub(super) async fn wait_for_first_pull(
        &self,
        consumer: &Name,
        session: &Session,
        since: usize,
    ) -> bool {
        let mut first_pull = FirstPull::new(self.scope(Some(consumer), None, None));
        tokio::select! {
            biased;
            met = self.follow(since, FIRST_PULL_LIMIT, &mut first_pull) => met,
            () = session.ended() => false,
        }
    }

    pub(super) async fn until(&self, step: usize, until: &Until) {
        let (since, mut condition) = self.condition(until);
        let met = self.follow(since, length::limit(until, &self.settings), &mut *condition).await;
        self.recorder.record(Kind::Waited { step, met });
    }

    /// A step's condition, and the first event that counts.
    fn condition(&self, until: &Until) -> (usize, Box<dyn Condition>) {
        let scope = self.scope(until.consumer.as_ref(), until.topic.clone(), until.queue);
        let (now, count) = (self.recorder.position(), until.count.resolve(&self.settings));
        if let Some(messages) = until.delivered.as_ref().or(until.succeeded.as_ref()) {
            let messages = messages.below(self.production.planned.get());
            let (consumer, must_succeed) = (until.consumer.clone(), until.delivered.is_none());
            (0, Box::new(Calls::new(messages, count, consumer, must_succeed)))
        } else if let Some(kind) = until.requests {
            (now, Tally::boxed(count, move |event| scope.sent(kind, event)))
        } else if let Some(offset) = until.committed {
            let queues = self.queues_to_commit(until, &scope);
            (0, Box::new(Commits { scope, offset, missing: queues.into_iter().collect() }))
        } else if let Some(queues) = until.pulling {
            (now, Box::new(Pulls::new(scope, queues as usize)))
        } else if let Some(records) = &until.received {
            (0, Box::new(Received::new(scope, records.resolve(&self.settings))))
        } else {
            let latest = self.latest_fault.get();
            let is_hit =
                move |it: &Kind| matches!(it, Kind::Fault { step, .. } if Some(*step) == latest);
            (0, Tally::boxed(until.fired.unwrap_or(0), is_hit))
        }
    }

    /// The readable queues in `scope` that a consumer whom the step means subscribes to.
    fn queues_to_commit(&self, until: &Until, scope: &Scope) -> Vec<Queue> {
        let is_subscribed = |queue: &Queue| {
            let meant =
                self.seats.iter().filter(|it| until.consumer.as_ref().is_none_or(|c| c == it.0));
            meant
                .into_iter()
                .any(|(_, seat)| seat.member().subscriptions.contains_key(&queue.topic))
        };
        let layout = self.layout.borrow();
        layout.read_queues().filter(|queue| scope.has(queue) && is_subscribed(queue)).collect()
    }

    fn scope(&self, consumer: Option<&Name>, topic: Option<Name>, queue: Option<u32>) -> Scope {
        let member = consumer.and_then(|name| self.seats.get(name)).map(|seat| seat.member());
        Scope { consumer: member.map(|it| (it.process.clone(), it.group.clone())), topic, queue }
    }

    /// Shows `condition` every event from `next` on, and says whether it was met within `limit`.
    async fn follow(
        &self,
        mut next: usize,
        limit: Duration,
        condition: &mut dyn Condition,
    ) -> bool {
        let deadline = self.recorder.now().saturating_add(limit);
        loop {
            for event in &self.recorder.history().events[next..] {
                condition.see(event);
            }
            next = self.recorder.position();
            let (now, due) = (self.recorder.now(), condition.met_at().unwrap_or(Duration::MAX));
            if now >= due.min(deadline) {
                return now >= due;
            }
            self.clock.timeout(due.min(deadline) - now, self.recorder.reached(next)).await;
        }
    }
}
