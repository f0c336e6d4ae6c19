//! Keeping a slave in step with its master, while both can talk.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::server::Process;
use super::service::{Peer, Service};
use super::state::Broker;
use crate::wire::Frame;

/// The link between a master and its slave.
pub struct Replication {
    pub master: Rc<RefCell<Broker>>,
    pub slave: Rc<RefCell<Broker>>,
    pub processes: [Rc<Process>; 2],
}

impl Replication {
    fn is_up(&self) -> bool {
        self.processes.iter().all(|process| process.is_responsive())
    }

    /// Records, topics and groups cross at once.
    pub fn catch_up(&self) {
        if self.is_up() {
            self.slave.borrow_mut().follow(&mut self.master.borrow_mut());
        }
    }

    /// Offsets cross only now and then, so a slave's are stale when its master dies.
    pub async fn copy_offsets(self: Rc<Self>) {
        let clock = self.slave.borrow().site.clock.clone();
        let (first, period) = if self.slave.borrow().is_five() { (10, 60) } else { (3, 10) };
        clock.sleep(Duration::from_secs(first)).await;
        loop {
            if self.is_up() {
                self.slave.borrow_mut().copy_offsets(&self.master.borrow());
            }
            clock.sleep(Duration::from_secs(period)).await;
        }
    }
}

/// A broker as its peers meet it: whatever it stores reaches its slave.
#[derive(Clone)]
pub struct Replicating {
    pub broker: Rc<RefCell<Broker>>,
    pub to_slave: Option<Rc<Replication>>,
}

impl Replicating {
    fn change(&self, change: impl FnOnce(&mut Broker)) {
        change(&mut self.broker.borrow_mut());
        if let Some(replication) = &self.to_slave {
            replication.catch_up();
        }
    }

    pub async fn run_timers(self) {
        let alarm = self.broker.borrow().alarm.clone();
        let clock = self.broker.borrow().site.clock.clone();
        loop {
            alarm.rung(&clock).await;
            self.change(Broker::run_timers);
        }
    }
}

impl Service for Replicating {
    fn receive(&mut self, peer: &Peer, request: &Frame) {
        self.change(|broker| broker.receive(peer, request));
    }

    fn hear_reply(&mut self, peer: &Peer, reply: &Frame) {
        self.broker.borrow_mut().pass_reply(peer, reply);
    }

    fn disconnected(&mut self, peer: &Peer) {
        self.broker.borrow_mut().disconnected(peer);
    }
}
