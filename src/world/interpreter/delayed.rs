//! Delayed messages. One has no offset until its broker releases it, and is recorded as stored only then.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::{Interpreter, Result};
use crate::history::{Content, Kind};
use crate::names::{MessageId, Queue};
use crate::net::Watched;

/// How often a queue is read while one of its messages is overdue.
const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// How long after its delay a message is looked for, since its broker may be away.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Delayed {
    waiting: Watched<BTreeMap<MessageId, Waiting>>,
    /// The offset at which the search in each queue goes on.
    unread: RefCell<BTreeMap<Queue, i64>>,
}

struct Waiting {
    due: Duration,
    queue: Queue,
    content: Content,
}

impl Delayed {
    /// For a queue that has lost its records from `offset` on.
    pub(super) fn look_again_from(&self, queue: &Queue, offset: i64) {
        self.unread.borrow_mut().entry(queue.clone()).and_modify(|next| *next = offset.min(*next));
    }
}

impl Interpreter {
    pub(super) fn await_delayed(
        self: &Rc<Self>,
        id: MessageId,
        level: u32,
        queue: Queue,
        content: Content,
    ) {
        let due = self.clock.now() + self.scenario.broker.delay_levels.delay(level);
        let count = self.production.delayed.waiting.update(|all| {
            all.insert(id, Waiting { due, queue, content });
            all.len()
        });
        if count == 1 {
            self.production.busy.update(|busy| *busy += 1);
            let this = self.clone();
            self.in_background(&self.spawner, async move { this.look_for_delayed().await });
        }
    }

    /// Runs for as long as any message waits.
    async fn look_for_delayed(&self) -> Result {
        let waiting = &self.production.delayed.waiting;
        loop {
            let first = waiting.get().values().map(|it| it.due).min();
            let Some(due) = first else { break };
            let pause = due.saturating_sub(self.clock.now());
            if !pause.is_zero() {
                self.clock.timeout(pause, waiting.changed()).await;
                continue;
            }
            self.record_released().await;
            if waiting.get().values().any(|it| it.due <= self.clock.now()) {
                self.clock.sleep(LOOK_PERIOD).await;
            }
        }
        self.production.busy.update(|busy| *busy -= 1);
        Ok(())
    }

    async fn record_released(&self) {
        let (Delayed { waiting, unread }, now) = (&self.production.delayed, self.clock.now());
        let due = |it: &Waiting| (it.due <= now).then(|| it.queue.clone());
        let queues: BTreeSet<_> = waiting.get().values().filter_map(due).collect();
        let mut offsets = BTreeMap::new();
        for queue in queues.iter().filter(|it| self.servers.absence(&it.broker).is_none()) {
            let from = unread.borrow().get(queue).copied().unwrap_or(0);
            let on_wire = self.run_settings.names.queue_to_wire(queue);
            // A broker that goes away meanwhile is asked again.
            for record in self.operator.read(&on_wire, from).await.unwrap_or_default() {
                unread.borrow_mut().insert(queue.clone(), record.queue_offset.saturating_add(1));
                if let (Some(id), _) = self.tap_context.describer.stored(&record) {
                    offsets.entry(id).or_insert(record.queue_offset);
                }
            }
        }
        let is_over =
            |(id, it): &(MessageId, Waiting)| offsets.contains_key(id) || it.due + PATIENCE <= now;
        let over: BTreeMap<_, _> = waiting.update(|all| {
            let over;
            (over, *all) = std::mem::take(all).into_iter().partition(is_over);
            over
        });
        for (message, Waiting { queue, content, .. }) in over {
            self.recorder.record(match offsets.get(&message) {
                Some(&offset) => Kind::Produced { message, queue, offset, content },
                None => {
                    let cause = "it was not in its queue two minutes after its delay".into();
                    Kind::ProduceFailed { message, queue, content, cause }
                }
            });
        }
    }
}
