//! The servers of one broker name: keeping slaves in step with their master, and changing the master.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::journal::Loss;
use super::server::Process;
use super::service::{Peer, Service};
use super::state::{Broker, Site};
use crate::names::{Name, Queue};
use crate::wire::{Frame, MASTER_ID};

pub struct Replica {
    pub name: Name,
    pub broker: Rc<RefCell<Broker>>,
    pub process: Rc<Process>,
}

pub struct ReplicaSet {
    site: Rc<Site>,
    pub replicas: Vec<Replica>,
    /// Its position among the replicas.
    master: Cell<usize>,
}

/// The id of the replica at `position` while it is a slave. A controller numbers them all from 1.
pub fn slave_id(site: &Site, position: usize) -> i64 {
    position as i64 + i64::from(site.options.has_controller)
}

impl ReplicaSet {
    /// The first replica is the master.
    pub fn new(site: Rc<Site>, replicas: Vec<Replica>) -> Rc<Self> {
        Rc::new(Self { site, replicas, master: Cell::new(0) })
    }

    pub fn master(&self) -> &Replica {
        &self.replicas[self.master.get()]
    }

    fn slaves(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|it| it.name != self.master().name)
    }

    /// How far a slave is behind its master, if the two can talk.
    fn lag(&self, slave: &Replica) -> Option<Duration> {
        let master = self.master();
        let are_up = master.process.is_responsive() && slave.process.is_responsive();
        self.site.links.delay(&master.name, &slave.name).filter(|_| are_up)
    }

    /// Topics and groups cross at once, and records after their link's delay.
    pub fn catch_up(&self) {
        if self.replicas.len() == 1 {
            return;
        }
        let mut master = self.master().broker.borrow_mut();
        let mut slaves: Vec<_> = self.slaves().map(|it| it.broker.borrow_mut()).collect();
        let own = &mut master.disk.catalogue;
        own.topics.hand_changes_to(slaves.iter_mut().map(|it| &mut it.disk.catalogue.topics));
        own.groups.hand_changes_to(slaves.iter_mut().map(|it| &mut it.disk.catalogue.groups));
        for (replica, mut slave) in self.slaves().zip(slaves) {
            self.lag(replica).into_iter().for_each(|lag| slave.follow(&master, lag));
        }
    }

    /// Offsets cross only now and then, so a slave's are stale when its master dies.
    pub async fn copy_offsets(self: Rc<Self>, position: usize) {
        let (clock, own) = (&self.site.clock, &self.replicas[position]);
        let (first, period) =
            match (self.site.options.has_controller, own.broker.borrow().is_five()) {
                (true, true) => (3, 12),
                (false, true) => (10, 60),
                (_, false) => (3, 10),
            };
        clock.sleep(Duration::from_secs(first)).await;
        loop {
            if position != self.master.get() && self.lag(own).is_some() {
                own.broker.borrow_mut().copy_offsets(&self.master().broker.borrow());
            }
            clock.sleep(Duration::from_secs(period)).await;
        }
    }

    /// Makes a replica the master. The others, running or not, give up what it lacks.
    pub fn promote(&self, position: usize) -> BTreeMap<Queue, Loss> {
        let kept = self.replicas[position].broker.borrow().disk.journal.len();
        let losses = self.cut_journals(kept);
        let (former, deposed) = (self.master.get(), self.master());
        self.master.set(position);
        for (replica, id) in [(deposed, slave_id(&self.site, former)), (self.master(), MASTER_ID)] {
            replica.broker.borrow_mut().id = id;
            if replica.process.is_responsive() {
                let mut broker = replica.broker.borrow_mut();
                broker.register();
                broker.run_timers();
            }
        }
        self.catch_up();
        losses
    }

    pub fn lose_tail(&self, records: usize) -> BTreeMap<Queue, Loss> {
        let written = self.master().broker.borrow().disk.journal.len();
        self.cut_journals(written.saturating_sub(records))
    }

    fn cut_journals(&self, kept: usize) -> BTreeMap<Queue, Loss> {
        let mut master = self.master().broker.borrow_mut();
        for slave in self.slaves() {
            let mut slave = slave.broker.borrow_mut();
            slave.cut_journal(kept);
            slave.disk.log.skip_past(&master.disk.log);
        }
        master.cut_journal(kept)
    }
}

/// A broker as its peers meet it: whatever a master stores reaches its slaves.
#[derive(Clone)]
pub struct Replicating {
    pub broker: Rc<RefCell<Broker>>,
    pub set: Rc<ReplicaSet>,
}

impl Replicating {
    pub async fn run_timers(self) {
        let alarm = self.broker.borrow().alarm.clone();
        let clock = self.broker.borrow().site.clock.clone();
        loop {
            alarm.rung(&clock).await;
            self.broker.borrow_mut().run_timers();
            self.set.catch_up();
        }
    }
}

impl Service for Replicating {
    fn receive(&mut self, peer: &Peer, request: &Frame) {
        self.broker.borrow_mut().receive(peer, request);
        if !self.broker.borrow().is_slave() {
            self.set.catch_up();
        }
    }

    fn hear_reply(&mut self, peer: &Peer, reply: &Frame) {
        self.broker.borrow_mut().pass_reply(peer, reply);
    }

    fn disconnected(&mut self, peer: &Peer) {
        self.broker.borrow_mut().disconnected(peer);
    }
}
