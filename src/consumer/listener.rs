//! The listener calls that run in a process. A call can outlive its assignment, and its consumer too.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, oneshot};

use crate::driver_protocol::{Message, Report};
use crate::history::Outcome;
use crate::names::{Name, Queue};

pub struct Listener {
    reports: UnboundedSender<Report>,
    last_call: Cell<u64>,
    running: RefCell<BTreeMap<u64, Call>>,
    ended: Notify,
}

struct Call {
    consumer: Name,
    queue: Queue,
    /// Gone once the call is interrupted.
    caller: Option<oneshot::Sender<Outcome>>,
}

impl Listener {
    pub fn new(reports: UnboundedSender<Report>) -> Self {
        let (last_call, running, ended) = Default::default();
        Self { reports, last_call, running, ended }
    }

    /// Runs one call. It has no outcome if it is interrupted.
    pub async fn call(
        &self,
        consumer: &Name,
        queue: &Queue,
        messages: Vec<Message>,
    ) -> Option<Outcome> {
        let call = self.last_call.get() + 1;
        self.last_call.set(call);
        let (caller, outcome) = oneshot::channel();
        let entry = Call { consumer: consumer.clone(), queue: queue.clone(), caller: Some(caller) };
        self.running.borrow_mut().insert(call, entry);
        let _ = self.reports.send(Report::Delivery { consumer: consumer.clone(), call, messages });
        outcome.await.ok()
    }

    pub fn end(&self, call: u64, outcome: Outcome) {
        if let Some(caller) = self.running.borrow_mut().remove(&call).and_then(|call| call.caller) {
            let _ = caller.send(outcome);
        }
        self.ended.notify_waiters();
    }

    /// Stops waiting for a consumer's calls. They run on until their outcomes come.
    pub fn interrupt(&self, consumer: &Name) {
        for (&call, entry) in self.running.borrow_mut().iter_mut() {
            if entry.consumer == *consumer && entry.caller.take().is_some() {
                let _ = self.reports.send(Report::Interrupted { consumer: consumer.clone(), call });
            }
        }
    }

    pub fn is_busy(&self, consumer: &Name, queue: &Queue) -> bool {
        let running = self.running.borrow();
        running.values().any(|call| call.consumer == *consumer && call.queue == *queue)
    }

    pub fn has_calls(&self, consumer: &Name) -> bool {
        self.running.borrow().values().any(|call| call.consumer == *consumer)
    }

    pub async fn idle(&self, consumer: &Name, queue: &Queue) {
        while self.is_busy(consumer, queue) {
            self.ended.notified().await;
        }
    }
}
