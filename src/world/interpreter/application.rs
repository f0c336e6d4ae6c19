//! The interpreter's part in a run of a user's application, whose processes and drain are the caller's.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Interpreter, Result};
use crate::history::Kind;
use crate::names::{MessageId, Name, Queue};
use crate::scenario::{End, Produce, Step};
use crate::tap::Link;

/// What a scenario cannot say, since only the application knows it.
pub trait Application {
    /// Those that have subscribed to the scenario's topic so far.
    fn groups(&self) -> BTreeSet<Name>;

    fn is_running(&self) -> bool;

    /// The way of each of the scenario's consumers to the cluster.
    fn links(&self) -> &BTreeMap<Name, Rc<dyn Link>>;

    /// `step` with the key, the body and the tag of one of its messages.
    fn fill_in(&self, step: &Produce, message: MessageId) -> Produce;
}

impl Interpreter {
    /// Starts the clock of a scenario whose consumers are instances of `application`.
    pub fn begin_with(&self, application: Rc<dyn Application>) {
        self.application.get_or_init(|| application);
        self.progress.borrow_mut().take_pulls_for_deliveries();
        self.recorder.start_clock(&self.clock);
    }

    /// Plays a step that acts on no process.
    pub async fn play(self: &Rc<Self>, index: usize, step: &Step) -> Result {
        self.step(index, step).await.map_err(|error| error.within(format!("step {}", index + 1)))
    }

    /// How many messages the steps so far have produced, or are about to.
    pub fn planned_messages(&self) -> MessageId {
        self.production.planned.get()
    }

    pub fn is_producing(&self) -> bool {
        *self.production.busy.get() > 0
    }

    /// The queues that consumers can read, retry queues apart.
    pub fn readable_queues(&self) -> Vec<Queue> {
        self.layout.borrow().read_queues().filter(|queue| !queue.is_retry()).collect()
    }

    /// Resets a group that has no member as the admin tool does for one on 4.x. The broker's own
    /// reset would make the next member drop its queues, and wait 20 s for its next rebalance.
    pub(super) async fn store_offsets(&self, group: &Name, to: End) -> Result {
        for queue in self.readable_queues() {
            if self.can_reach(&queue.broker).await {
                let range = self.operator.offset_range(&queue).await?;
                let offset = if to == End::First { range.start } else { range.end };
                self.operator.store_offset(group, &queue, offset).await?;
            }
        }
        Ok(())
    }

    /// Frees a lock as the broker would a minute later. One that is away has forgotten its locks.
    pub async fn expire_lock(&self, group: &Name, client_id: &Name, queue: &Queue) -> Result {
        if self.can_reach(&queue.broker).await {
            self.operator.unlock(group, client_id, queue).await?;
        }
        Ok(())
    }

    /// Waits for the last message, and undoes every fault but a pause.
    pub async fn begin_drain(&self) -> Result {
        self.production.busy.wait_for(|&busy| busy == 0).await;
        self.lift_faults();
        self.restore_servers().await?;
        self.recorder.record(Kind::Healed);
        self.recorder.record(Kind::Draining);
        Ok(())
    }
}
