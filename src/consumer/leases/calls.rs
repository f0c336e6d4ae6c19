//! Listener calls on leased messages, and the settlement that each outcome demands.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;

use super::receive::Loop;
use super::server::SettleError;
use super::{AfterFailure, Held, LeaseMember};
use crate::history::{Outcome, Settle};
use crate::names::{Name, Queue};
use crate::scenario::Setting;
use crate::wire::Subscription;

const PAUSE_BEFORE_REPEAT: Duration = Duration::from_secs(1);

impl LeaseMember {
    /// `tags` are those that were subscribed to when the reply was asked for.
    pub(super) fn dispatch(self: &Rc<Self>, own: &Rc<Loop>, tags: &Name, reply: Vec<Held>) {
        // A broker filters by the hashes of tags, which can collide.
        let subscription = Subscription::new(Name::default(), tags, 0);
        let is_wanted = |it: &Held| subscription.matches_tag(it.message.tag.as_deref());
        for held in reply.iter().filter(|it| !is_wanted(it) || self.policy().acks_on_receipt()) {
            let (member, held) = (self.clone(), held.clone());
            self.spawner.spawn(async move { member.settle_surely(&held, Settle::Ack).await });
        }
        let wanted = self.policy().to_dispatch(reply.into_iter().filter(is_wanted).collect());
        let is_fifo = self.server.is_fifo();
        let size = match self.config.settings.is_grpc() {
            true if is_fifo && self.policy().keeps_order() => wanted.len().max(1),
            true => 1,
            false => self.config.count(Setting::BatchSize),
        };
        for batch in wanted.chunks(size) {
            self.count(own, batch, 1);
            let (member, own, batch) = (self.clone(), own.clone(), batch.to_vec());
            self.spawner.spawn(async move {
                if !is_fifo {
                    member.consume(&own, batch.clone()).await;
                    return member.count(&own, &batch, -1);
                }
                for held in batch {
                    member.consume_in_order(&own, held.clone()).await;
                    member.count(&own, &[held], -1);
                }
            });
        }
    }

    /// Adds messages to what a loop holds, or takes them away.
    fn count(&self, own: &Loop, batch: &[Held], sign: i64) {
        let bytes: u64 = batch.iter().map(|it| it.message.body_length).sum();
        own.held.update(|it| it.saturating_add_signed(sign * batch.len() as i64));
        own.held_bytes.update(|it| it.saturating_add_signed(sign * bytes as i64));
        self.state.update(|_| {});
    }

    /// Repeats a settlement until it is accepted, or can never be.
    pub(super) async fn settle_surely(&self, held: &Held, how: Settle) {
        while self.server.settle(held, how).await == Err(SettleError::Passing)
            && self.policy().repeats_settlements()
        {
            self.clock.sleep(PAUSE_BEFORE_REPEAT).await;
        }
    }

    async fn nack(&self, held: &Held, level: Option<i32>) {
        let delay = self.server.retry_delay(self.policy().attempt_of_delay(held.attempt()), level);
        self.settle_surely(held, Settle::Change { invisible_ms: delay.as_millis() as u64 }).await;
    }

    async fn consume(&self, own: &Loop, mut batch: Vec<Held>) {
        for corrupt in batch.extract_if(.., |it| it.is_corrupt) {
            self.nack(&corrupt, None).await;
        }
        for calls_left in (0..self.policy().calls_per_lease()).rev() {
            let Some((outcome, _work)) = self.call(own, &batch).await else { return };
            if calls_left == 0 || (0..batch.len()).all(|at| outcome.succeeds(at)) {
                let batch = batch.iter().enumerate();
                join_all(batch.map(|(at, it)| self.settle(own, it, &outcome, at))).await;
                return;
            }
        }
    }

    /// Runs one call once a thread is free, unless its messages are no longer the member's to run.
    pub(super) async fn call(&self, own: &Loop, batch: &[Held]) -> Option<(Outcome, Work<'_>)> {
        let (_thread, first) = (self.threads.acquire().await, batch.first()?);
        // A lease that the proxy renews would never come back, so it is worked off in any case.
        if self.has_lapsed(first) || (own.is_dropped() && first.ends.is_some()) {
            return None;
        }
        own.calls.update(|calls| calls + 1);
        let ended = self.call_listener(batch).await;
        self.state.update(|_| own.calls.update(|calls| calls - 1));
        ended
    }

    pub(super) async fn call_listener(&self, batch: &[Held]) -> Option<(Outcome, Work<'_>)> {
        let first = batch.first().filter(|_| !self.is_stopping())?;
        let work = Work::begin(self);
        let (topic, broker) = (first.source.topic.clone(), first.source.broker.clone());
        let queue = Queue { topic, broker, id: first.message.queue_id };
        let messages = batch.iter().map(|it| it.message.clone()).collect();
        Some((self.process.listener.call(&self.config.name, &queue, messages).await?, work))
    }

    fn has_lapsed(&self, held: &Held) -> bool {
        held.ends.is_some_and(|end| self.clock.now() >= end)
    }

    async fn settle(&self, own: &Loop, held: &Held, outcome: &Outcome, position: usize) {
        let policy = self.policy();
        if policy.is_success(outcome, position) {
            self.state.wait_for(|_| !policy.acks_when_idle() || own.calls.get() == 0).await;
            if policy.acks(held) {
                self.settle_surely(held, Settle::Ack).await;
            }
            return;
        }
        let is_last = held.attempt() >= self.server.max_attempts()
            || outcome.delay_level.is_some_and(|level| level < 0);
        match policy.after_failure(is_last) {
            // The message is on its way back, and a nack would double it.
            _ if self.has_lapsed(held) => {}
            AfterFailure::Nack => self.nack(held, outcome.delay_level).await,
            AfterFailure::GiveUp => self.settle_surely(held, Settle::Forward).await,
            AfterFailure::Ack => self.settle_surely(held, Settle::Ack).await,
            AfterFailure::Forget => {}
        }
    }
}

/// A listener call with its settlement: something that a stop waits for.
pub struct Work<'a>(&'a LeaseMember);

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
