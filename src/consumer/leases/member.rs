//! One consumer that holds leases, from its start to its stop.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};

use super::LeasePolicy;
use super::grpc::GrpcServer;
use super::pop::PopServer;
use super::receive::Loop;
use super::server::Server;
use crate::consumer::config::Config;
use crate::consumer::process::{Consumer, Process};
use crate::driver_protocol::Start;
use crate::history::Source;
use crate::names::Name;
use crate::net::{Clock, LocalFuture, Spawner, Watched};
use crate::scenario::{Protocol, Setting, Style};

/// How long a stop waits for settlements that are under way.
const SETTLING_GRACE: Duration = Duration::from_secs(10);

/// Over gRPC, how long a stop waits for running calls at least.
const CALL_GRACE: Duration = Duration::from_secs(20);

pub struct LeaseMember {
    pub(super) process: Rc<Process>,
    pub(super) clock: Clock,
    pub(super) spawner: Spawner,
    pub(super) config: Config,
    pub(super) server: Box<dyn Server>,
    pub(super) subscriptions: RefCell<BTreeMap<Name, Name>>,
    pub(super) loops: RefCell<BTreeMap<Source, Rc<Loop>>>,
    /// Fair, so calls start in the order in which they asked.
    pub(super) threads: Semaphore,
    /// Everything that a loop or a stop waits on. A change of a [`Loop`] is announced here too.
    pub(super) state: Watched<State>,
    pub(super) resubscribed: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub is_suspended: bool,
    pub is_stopping: bool,
    /// How many calls run, or have yet to be settled.
    pub working: usize,
}

impl LeaseMember {
    pub fn new(process: Rc<Process>, spawner: Spawner, start: &Start) -> Rc<Self> {
        let config = Config::new(start);
        Rc::new(Self {
            server: match start.settings.protocol() {
                Protocol::Remoting => {
                    Box::new(PopServer::new(process.clone(), spawner.clone(), start))
                }
                Protocol::Grpc => {
                    Box::new(GrpcServer::new(process.clone(), spawner.clone(), start))
                }
            },
            clock: process.host.clock.clone(),
            subscriptions: RefCell::new(start.subscriptions.clone()),
            loops: RefCell::default(),
            threads: Semaphore::new(config.count(Setting::Threads)),
            state: Watched::default(),
            resubscribed: Notify::new(),
            process,
            spawner,
            config,
        })
    }

    pub(super) fn policy(&self) -> &dyn LeasePolicy {
        self.process.policy.leases()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.state.get().is_stopping
    }
}

impl Consumer for Rc<LeaseMember> {
    fn start(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            self.server.join().await;
            if self.config.settings.style() == Style::Simple {
                self.spawner.spawn(self.clone().receive_in_turns());
            } else {
                self.spawner.spawn(self.clone().follow_assignments());
            }
        })
    }

    fn subscribe(&self, topic: Name, tags: Option<Name>) -> LocalFuture<'_, ()> {
        Box::pin(async move {
            match &tags {
                Some(tags) => self.subscriptions.borrow_mut().insert(topic.clone(), tags.clone()),
                None => self.subscriptions.borrow_mut().remove(&topic),
            };
            if tags.is_none() {
                self.assign(&topic, Vec::new());
            }
            self.server.subscribe(&topic, tags.as_ref()).await;
            self.resubscribed.notify_one();
        })
    }

    fn set_suspended(&self, suspended: bool) {
        self.state.update(|state| state.is_suspended = suspended);
    }

    fn wind_down(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            self.state.update(|state| state.is_stopping = true);
            let quiet = || self.state.wait_for(|state| state.working == 0);
            if self.policy().notifies_first() {
                self.server.take_leave().await;
            }
            let least = if self.config.settings.is_grpc() { CALL_GRACE } else { Duration::ZERO };
            self.clock
                .timeout(self.config.duration(Setting::ShutdownWait).max(least), quiet())
                .await;
            self.process.listener.interrupt(&self.config.name);
            self.clock.timeout(SETTLING_GRACE, quiet()).await;
        })
    }

    fn leave(&self) -> LocalFuture<'_, ()> {
        self.server.leave()
    }
}
