//! The end of every scenario: undo all harm, let the consumers catch up, and look at the brokers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::{Interpreter, Result};
use crate::history::Kind;
use crate::judge::{next_look, unwitting_holders};
use crate::names::{Name, Queue, dead_letter_topic, retry_topic};

/// Longer than 32 retries take at the last default delay.
const LONGEST_DRAIN: Duration = Duration::from_secs(72 * 3600);

impl Interpreter {
    pub(super) async fn drain(self: &Rc<Self>) -> Result {
        self.production.busy.wait_for(|&busy| busy == 0).await;
        if let Some(limit) = self.scenario.expect.drained_within {
            // The drain ends every call at once, which must not be what keeps this bound.
            self.clock.sleep(limit.0 + Duration::from_secs(1)).await;
        }
        self.undo_harm().await?;
        self.script.drain();
        self.recorder.record(Kind::Healed);
        self.recorder.record(Kind::Draining);
        let drained = self.clock.timeout(LONGEST_DRAIN, self.let_catch_up()).await.transpose()?;
        self.record_queue_ends().await?;
        self.recorder.finish(drained.is_some());
        Ok(())
    }

    async fn undo_harm(&self) -> Result {
        self.consumers.keys().for_each(|consumer| self.set_paused(consumer, false));
        self.lift_faults();
        self.restore_servers().await?;
        for consumer in self.consumers.keys() {
            self.settle(consumer).await;
            self.set_suspended(consumer, false).await;
            self.subscribe_again(consumer).await;
        }
        Ok(())
    }

    async fn let_catch_up(self: &Rc<Self>) -> Result {
        let mut unread = BTreeMap::new();
        self.wait_for_judge(&mut unread).await?;
        // A proxy renews the leases of a reply that was lost for as long as their consumer runs.
        let holders = unwitting_holders(&self.recorder.history(), self.recorder.now());
        for consumer in &holders {
            self.stop(consumer).await;
            self.launch(consumer).await?;
            self.settle(consumer).await;
        }
        if holders.is_empty() { Ok(()) } else { self.wait_for_judge(&mut unread).await }
    }

    async fn wait_for_judge(&self, unread: &mut BTreeMap<Queue, i64>) -> Result {
        loop {
            self.record_dead_letters(unread).await?;
            let pause = next_look(&self.recorder.history(), self.recorder.now());
            match pause {
                Some(pause) => self.clock.sleep(pause).await,
                None => return self.record_dead_letters(unread).await,
            }
        }
    }

    /// `unread` holds the offset at which each dead-letter queue goes on.
    pub async fn record_dead_letters(&self, unread: &mut BTreeMap<Queue, i64>) -> Result {
        for group in self.groups() {
            for broker in self.scenario.broker.broker_names() {
                let queue = Queue { topic: dead_letter_topic(&group), broker, id: 0 };
                let on_wire = self.run_settings.names.queue_to_wire(&queue);
                let next = unread.entry(queue).or_default();
                for record in self.operator.read(&on_wire, *next).await? {
                    *next = record.queue_offset.saturating_add(1);
                    let (message, content) = self.tap_context.describer.stored(&record);
                    let (group, reconsume_times) = (group.clone(), record.reconsume_times);
                    self.recorder.record(Kind::DeadLetter {
                        group,
                        message,
                        reconsume_times,
                        content,
                    });
                }
            }
        }
        Ok(())
    }

    pub async fn record_queue_ends(&self) -> Result {
        let names = &self.run_settings.names;
        let groups = self.groups();
        let ordinary: Vec<_> = self.layout.borrow().queues().filter(|it| !it.is_retry()).collect();
        let of_retries = groups.iter().flat_map(|group| self.retry_queues(group));
        for queue in ordinary.iter().cloned().chain(of_retries) {
            let range = self.operator.offset_range(&names.queue_to_wire(&queue)).await?;
            self.recorder.record(Kind::QueueEnd { queue, min: range.start, max: range.end });
        }
        for group in &groups {
            for queue in ordinary.iter().cloned().chain(self.retry_queues(group)) {
                let on_wire = (names.to_wire(group), names.queue_to_wire(&queue));
                let offset = self.operator.stored_offset(&on_wire.0, &on_wire.1).await?;
                self.recorder.record(Kind::StoredOffset { group: group.clone(), queue, offset });
            }
        }
        Ok(())
    }

    /// Whether the operator made them or left that to the brokers.
    fn retry_queues(&self, group: &Name) -> impl Iterator<Item = Queue> {
        let (topic, settings) = (retry_topic(group), &self.scenario.broker);
        settings.broker_names().into_iter().flat_map(move |broker| {
            let topic = topic.clone();
            (0..settings.retry_queues).map(move |id| Queue {
                topic: topic.clone(),
                broker: broker.clone(),
                id,
            })
        })
    }
}
