//! The steps that wait for the client: each follows the history until its condition is met.

use std::time::Duration;

use super::Interpreter;
use super::conditions::{Condition, Countdown, FirstPull, Pulls, Scope, at_once_if};
use super::progress::{CallProgress, Progress};
use crate::history::{Event, Kind};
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
        let first_pull = FirstPull::new(self.scope(Some(consumer), None, None));
        tokio::select! {
            biased;
            met = self.follow(since, FIRST_PULL_LIMIT, first_pull) => met,
            () = session.ended() => false,
        }
    }

    pub(super) async fn until(&self, step: usize, until: &Until) {
        let scope =
            self.scope(self.addressee(until.consumer.as_ref()), until.topic.clone(), until.queue);
        let (now, count) = (self.recorder.position(), until.count.resolve(&self.settings));
        let limit = length::limit(until, &self.settings);
        let met = if let Some(kind) = until.requests {
            self.follow(now, limit, Countdown::new(count, |event| scope.sent(kind, event))).await
        } else if let Some(queues) = until.pulling {
            self.follow(now, limit, Pulls::new(scope, queues as usize)).await
        } else {
            let mut holds = self.goal(until, scope, count);
            let met_at = |events: &[Event]| {
                let mut progress = self.progress.borrow_mut();
                progress.catch_up(events);
                at_once_if(holds(&mut progress))
            };
            self.wait(limit, met_at).await
        };
        self.recorder.record(Kind::Waited { step, met });
    }

    /// The condition of a step that counts from the start of the scenario.
    fn goal<'a>(&self, until: &'a Until, scope: Scope, times: u32) -> Goal<'a> {
        let delivered =
            until.delivered.as_ref().map(|messages| (CallProgress::Delivered, messages));
        let succeeded =
            until.succeeded.as_ref().map(|messages| (CallProgress::Succeeded, messages));
        if let Some((call_progress, messages)) = delivered.or(succeeded) {
            let planned = self.production.planned.get();
            let ranges = messages.0.iter().map(|range| range.start..range.end.min(planned));
            each(ranges.collect(), move |progress, messages| {
                progress.has_reached(call_progress, until.consumer.as_ref(), messages, times)
            })
        } else if let Some(offset) = until.committed {
            each(self.queues_to_commit(until, &scope), move |progress, queue| {
                progress.has_committed(scope.consumer.as_ref(), queue, offset)
            })
        } else if let Some(records) = &until.received {
            let records = records.resolve(&self.settings) as usize;
            Box::new(move |progress| progress.received(&scope) >= records)
        } else {
            let (fault, hits) = (self.latest_fault.get(), until.fired.unwrap_or(0));
            Box::new(move |progress| fault.map_or(0, |step| progress.fired(step)) >= hits)
        }
    }

    /// The readable queues in `scope` that a consumer whom the step means subscribes to.
    fn queues_to_commit(&self, until: &Until, scope: &Scope) -> Vec<Queue> {
        let is_subscribed = |queue: &Queue| {
            let meant = self
                .consumers
                .iter()
                .filter(|it| self.addressee(until.consumer.as_ref()).is_none_or(|c| c == it.0));
            meant
                .into_iter()
                .any(|(_, state)| state.member().subscriptions.contains_key(&queue.topic))
        };
        let layout = self.layout.borrow();
        layout.read_queues().filter(|queue| scope.has(queue) && is_subscribed(queue)).collect()
    }

    fn scope(&self, consumer: Option<&Name>, topic: Option<Name>, queue: Option<u32>) -> Scope {
        let member = consumer.and_then(|name| self.consumers.get(name)).map(|state| state.member());
        let own_group = self.application.get().and_then(|it| it.groups().pop_first());
        let consumer = member.map(|it| (it.process.clone(), own_group.unwrap_or(it.group.clone())));
        Scope { consumer, topic, queue }
    }

    /// Shows `condition` every event from `next` on, and says whether it was met within `limit`.
    async fn follow(
        &self,
        mut next: usize,
        limit: Duration,
        mut condition: impl Condition,
    ) -> bool {
        let met_at = |events: &[Event]| {
            let news = &events[std::mem::replace(&mut next, events.len())..];
            news.iter().for_each(|event| condition.see(event));
            condition.met_at()
        };
        self.wait(limit, met_at).await
    }

    /// Asks `met_at` whenever the history grows, and says whether that time came within `limit`.
    async fn wait(
        &self,
        limit: Duration,
        mut met_at: impl FnMut(&[Event]) -> Option<Duration>,
    ) -> bool {
        let deadline = self.recorder.now().saturating_add(limit);
        loop {
            let due = met_at(&self.recorder.history().events).unwrap_or(Duration::MAX);
            let (now, next) = (self.recorder.now(), self.recorder.position());
            if now >= due.min(deadline) {
                return now >= due;
            }
            self.clock.timeout(due.min(deadline) - now, self.recorder.reached(next)).await;
        }
    }
}

type Goal<'a> = Box<dyn FnMut(&mut Progress) -> bool + 'a>;

/// The goal that `holds` for each of `missing`. What holds once is not asked about again.
fn each<'a, T: 'a>(
    mut missing: Vec<T>,
    holds: impl Fn(&mut Progress, &T) -> bool + 'a,
) -> Goal<'a> {
    Box::new(move |progress| {
        while missing.pop_if(|it| holds(progress, it)).is_some() {}
        missing.is_empty()
    })
}
