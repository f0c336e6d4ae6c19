//! Listener calls on leased messages, and the settlement that each outcome demands.

use std::rc::Rc;

use futures_util::future::join_all;

use super::receive::Loop;
use super::{AfterFailure, Held, LeaseMember};
use crate::history::Outcome;
use crate::names::Queue;
use crate::scenario::Setting;
use crate::wire::Subscription;

impl LeaseMember {
    pub(super) fn dispatch(self: &Rc<Self>, own: &Rc<Loop>, reply: Vec<Held>) {
        let Some(first) = reply.first() else { return };
        let Some(tags) = self.subscriptions.borrow().get(&first.source.topic).cloned() else {
            return;
        };
        // A broker filters by the hashes of tags, which can collide.
        let subscription = Subscription::new(first.source.topic.clone(), &tags, 0);
        let is_wanted = |it: &Held| subscription.matches_tag(it.message.tag.as_deref());
        for held in reply.iter().filter(|it| !is_wanted(it) || self.policy().acks_on_receipt()) {
            let (member, held) = (self.clone(), held.clone());
            self.spawner.spawn(async move { member.server.ack(&held).await });
        }
        let wanted = self.policy().to_dispatch(reply.into_iter().filter(is_wanted).collect());
        own.held.update(|held| held + wanted.len() as u64);
        for batch in wanted.chunks(self.config.count(Setting::BatchSize)) {
            let (member, own, batch) = (self.clone(), own.clone(), batch.to_vec());
            self.spawner.spawn(async move {
                let count = batch.len() as u64;
                member.consume(&own, batch).await;
                member.state.update(|_| own.held.update(|held| held - count));
            });
        }
    }

    async fn consume(&self, own: &Loop, mut batch: Vec<Held>) {
        while !batch.is_empty() {
            let Some((outcome, _work)) = self.call(own, &batch).await else { return };
            let settling =
                batch.iter().enumerate().map(|(at, it)| self.settle(own, it, &outcome, at));
            let mut is_retried = join_all(settling).await.into_iter();
            batch.retain(|_| is_retried.next().unwrap_or(false));
        }
    }

    /// Runs one call once a thread is free, unless its messages are no longer the member's to run.
    async fn call(&self, own: &Loop, batch: &[Held]) -> Option<(Outcome, Work<'_>)> {
        let (_thread, first) = (self.threads.acquire().await, batch.first()?);
        if self.is_stopping() || own.is_dropped() || self.has_lapsed(first) {
            return None;
        }
        let work = Work::begin(self);
        let (topic, broker) = (first.source.topic.clone(), first.source.broker.clone());
        let queue = Queue { topic, broker, id: first.message.queue_id };
        let messages = batch.iter().map(|it| it.message.clone()).collect();
        own.calls.update(|calls| calls + 1);
        let outcome = self.process.listener.call(&self.config.name, &queue, messages).await;
        self.state.update(|_| own.calls.update(|calls| calls - 1));
        Some((outcome?, work))
    }

    fn has_lapsed(&self, held: &Held) -> bool {
        held.ends.is_some_and(|end| self.clock.now() >= end)
    }

    /// Returns whether the message goes to the listener again.
    async fn settle(&self, own: &Loop, held: &Held, outcome: &Outcome, position: usize) -> bool {
        let policy = self.policy();
        if policy.is_success(outcome, position) {
            self.state.wait_for(|_| !policy.acks_when_idle() || own.calls.get() == 0).await;
            if policy.acks(held) {
                self.server.ack(held).await;
            }
            return false;
        }
        let is_last = held.attempt() >= self.server.max_attempts()
            || outcome.delay_level.is_some_and(|level| level < 0);
        match policy.after_failure(is_last) {
            // The message is on its way back, and a nack would double it.
            _ if self.has_lapsed(held) => {}
            AfterFailure::Nack => {
                let attempt = policy.attempt_of_delay(held.attempt());
                self.server.nack(held, self.server.retry_delay(attempt, outcome.delay_level)).await;
            }
            AfterFailure::GiveUp => self.server.give_up(held).await,
            AfterFailure::Ack => self.server.ack(held).await,
            AfterFailure::Retry => return true,
            AfterFailure::Forget => {}
        }
        false
    }
}

/// A listener call with its settlement: something that a stop waits for.
struct Work<'a>(&'a LeaseMember);

impl<'a> Work<'a> {
    fn begin(member: &'a LeaseMember) -> Self {
        member.state.update(|state| state.working += 1);
        Self(member)
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.0.state.update(|state| state.working -= 1);
    }
}
