//! A scenario's steps for consumers that someone else runs, and that all share one tap.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Interpreter, Result};
use crate::history::{Kind, NetworkChange, Request};
use crate::scenario::{Fault, Step, Until};
use crate::tap::{Link, Switchboard};

/// Whether a step needs a listener or a process, which only a driver can lend.
pub fn needs_driver(step: &Step) -> bool {
    step.nature().reach == crate::scenario::Reach::Driver
}

impl Interpreter {
    pub fn board(&self) -> Rc<Switchboard> {
        self.board.clone()
    }

    /// Plays every step that needs no driver. `ready` is called before the first that waits.
    pub async fn play_for_strangers(
        self: &Rc<Self>,
        link: &dyn Link,
        ready: impl FnOnce(),
    ) -> Result {
        self.recorder.start_clock(&self.clock);
        let (mut ready, mut started) = (Some(ready), BTreeSet::new());
        for (index, step) in self.scenario.steps.iter().enumerate().filter(|it| !needs_driver(it.1))
        {
            let waits =
                matches!(step, Step::Start(_) | Step::Launch(_) | Step::Wait(_) | Step::Until(_));
            ready.take_if(|_| waits).into_iter().for_each(|ready| ready());
            if let Step::Start(name) | Step::Launch(name) = step {
                started.insert(name);
                self.await_strangers(started.len(), matches!(step, Step::Start(_))).await;
            } else {
                let played = self.step_for_all(index, step, link).await;
                played.map_err(|error| error.within(format!("step {}", index + 1)))?;
            }
        }
        ready.into_iter().for_each(|ready| ready());
        Ok(())
    }

    /// The tap cannot tell consumers apart, so a step that names one is for all of them.
    async fn step_for_all(self: &Rc<Self>, index: usize, step: &Step, link: &dyn Link) -> Result {
        match step {
            Step::Fault(fault) => self.arm(index, &Fault { consumer: None, ..fault.clone() }),
            Step::Until(until) => {
                self.until(index, &Until { consumer: None, ..until.clone() }).await
            }
            Step::Partition(_) => link.impair(NetworkChange::Partitioned),
            Step::PartitionOutbound(_) => link.impair(NetworkChange::PartitionedOutbound),
            Step::PartitionInbound(_) => link.impair(NetworkChange::PartitionedInbound),
            Step::Hold(_) => link.impair(NetworkChange::Held),
            Step::Latency(it) => link.impair(NetworkChange::LatencyMs(it.delay.as_millis())),
            Step::Heal => {
                self.heal();
                link.heal();
            }
            other => self.step(index, other).await?,
        }
        Ok(())
    }

    /// Waits until `count` consumers have joined, and with `and_pull` for a pull after that.
    async fn await_strangers(&self, count: usize, and_pull: bool) {
        let (mut joined, mut next) = (BTreeSet::new(), 0);
        loop {
            self.recorder.reached(next).await;
            for event in self.recorder.history().events.iter().skip(next) {
                let Kind::Request { request, .. } = &event.kind else { continue };
                if let Request::Heartbeat { client_id, groups } = request {
                    joined.extend(groups.iter().map(|it| (client_id.clone(), it.group.clone())));
                }
                if joined.len() >= count && (!and_pull || matches!(request, Request::Pull(_))) {
                    return;
                }
            }
            next = self.recorder.position();
        }
    }
}
