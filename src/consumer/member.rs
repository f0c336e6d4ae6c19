//! One consumer from its start to its stop: its state, its timers and the commands that it takes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Notify, Semaphore};

use super::Policy;
use super::assignment::{Assignment, Entry};
use super::config::Config;
use super::heartbeat::Heartbeats;
use super::locks::Locks;
use super::offsets::OffsetsFile;
use super::policy::{Channel, Timer};
use super::process::{Consumer, Process};
use super::rebalance::Allocation;
use super::routes::Routes;
use crate::driver_protocol::{Message, Start};
use crate::history::Outcome;
use crate::names::{Name, Queue, retry_topic};
use crate::net::{Clock, LocalFuture, Spawner};
use crate::scenario::{Producer, Setting};
use crate::transport::{Client, ClientEvent, ClientOptions};
use crate::wire::{Frame, Subscription, request, response};

pub const REQUEST_LIMIT: Duration = Duration::from_secs(3);
const FIRST_HEARTBEAT: Duration = Duration::from_secs(1);
const FIRST_RENEWAL: Duration = Duration::from_secs(1);
const FIRST_PERSIST: Duration = Duration::from_secs(10);
/// How long a stop waits for send-backs under way, which would otherwise be delivered twice.
const HAND_BACK_GRACE: Duration = Duration::from_secs(10);

pub struct Member {
    pub process: Rc<Process>,
    pub policy: Rc<dyn Policy>,
    pub clock: Clock,
    pub spawner: Spawner,
    pub client: Client,
    pub config: Config,
    pub client_id: Name,
    pub started_unix_ms: i64,
    pub subscriptions: RefCell<BTreeMap<Name, Subscription>>,
    pub assignments: RefCell<BTreeMap<Queue, Rc<Assignment>>>,
    pub routes: Routes,
    pub heartbeats: Heartbeats,
    pub allocation: Allocation,
    pub locks: Locks,
    /// Present when broadcasting.
    pub file: Option<OffsetsFile>,
    /// Fair, so calls start in the order in which they asked.
    pub threads: Semaphore,
    /// Tells an application that polls of new records.
    pub fetched: Notify,
    pub suspended: Cell<bool>,
    pub stopping: Cell<bool>,
    /// Whether a producer shares its client id.
    pub has_producer: Cell<bool>,
    working: Cell<usize>,
    work_ended: Notify,
}

/// A listener call with its aftermath, or a sweep: something that a stop waits for.
pub struct Work<'a>(&'a Member);

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.0.working.set(self.0.working.get() - 1);
        self.0.work_ended.notify_waiters();
    }
}

impl Member {
    pub fn new(process: Rc<Process>, spawner: Spawner, start: &Start) -> Rc<Self> {
        let (host, policy, config) = (&process.host, process.policy.clone(), Config::new(start));
        let (sender, events) = unbounded_channel();
        let credentials = start.credentials.clone();
        let options = ClientOptions { credentials, events: Some(sender), ..Default::default() };
        let (network, clock) = (host.network.clone(), host.clock.clone());
        let client_id = policy.client_id(host, &config);
        let open_file = || OffsetsFile::open(&host.disk, &client_id, &config.group, &*policy);
        let member = Rc::new(Self {
            client: Client::new(network, clock.clone(), process.spawner.clone(), options),
            file: config.broadcasting.then(open_file),
            started_unix_ms: clock.unix_ms(),
            threads: Semaphore::new(config.count(Setting::Threads)),
            routes: Routes::new(&start.name_servers),
            subscriptions: RefCell::default(),
            assignments: RefCell::default(),
            heartbeats: Heartbeats::default(),
            allocation: Allocation::default(),
            locks: Locks::default(),
            fetched: Notify::new(),
            suspended: Cell::new(false),
            stopping: Cell::new(false),
            has_producer: Cell::new(config.settings.producer().is_some()),
            working: Cell::new(0),
            work_ended: Notify::new(),
            process: process.clone(),
            policy,
            clock,
            spawner,
            config,
            client_id,
        });
        for (topic, tags) in &start.subscriptions {
            member.set_subscription(topic.clone(), tags);
        }
        if member.policy.subscribes_to_retries(&member.config) {
            member.set_subscription(retry_topic(&start.group), "*");
        }
        member.spawner.spawn(member.clone().listen_to_servers(events));
        member
    }

    /// Starts the timers, and joins the group on its brokers.
    pub async fn join(self: &Rc<Self>) {
        self.every(Timer::Heartbeat, Some(FIRST_HEARTBEAT), Self::heartbeat_soon);
        self.every(Timer::Persist, Some(FIRST_PERSIST), |it| it.commit_all(Channel::Timer));
        self.every(Timer::Route, None, Self::refresh_routes_soon);
        if self.policy.takes_locks(&self.config) {
            self.every(Timer::Lock, Some(FIRST_RENEWAL), Self::renew_locks);
        }
        if self.policy.sweeps(&self.config) {
            self.every(Timer::Sweep, None, Self::sweep);
        }
        self.fetch_routes(self.topics()).await;
        self.heartbeat().await;
        if self.config.settings.producer() == Some(Producer::Leaves) {
            self.unregister_producer().await;
        }
    }

    /// Ticks at a fixed rate. A tick cannot wait, so no timer holds up itself or another.
    fn every(self: &Rc<Self>, timer: Timer, first: Option<Duration>, tick: fn(&Rc<Self>)) {
        let Some(period) = self.policy.period(timer, &self.config) else { return };
        let (member, period) = (self.clone(), period.max(Duration::from_millis(1)));
        let mut due = self.clock.now() + first.unwrap_or(period);
        self.spawner.spawn(async move {
            loop {
                member.clock.sleep(due.saturating_sub(member.clock.now())).await;
                tick(&member);
                // Ticks that a frozen process missed are not made up.
                let missed = member.clock.now().saturating_sub(due).div_duration_f64(period);
                due += period * (missed as u32).saturating_add(1);
            }
        });
    }

    async fn listen_to_servers(self: Rc<Self>, mut events: UnboundedReceiver<ClientEvent>) {
        while let Some(event) = events.recv().await {
            match event {
                ClientEvent::Connected { address } => self.register_again(&address),
                ClientEvent::Request { frame, .. } => match frame.code {
                    request::MEMBERS_CHANGED if self.policy.heeds_members_changed() => {
                        self.rebalance_now()
                    }
                    request::RESET_CLIENT_OFFSET if self.policy.follows_resets() => {
                        self.reset_offsets(&frame)
                    }
                    _ => {}
                },
            }
        }
    }

    async fn add_subscription(self: &Rc<Self>, topic: Name, tags: &str) {
        self.set_subscription(topic.clone(), tags);
        self.fetch_routes(vec![topic]).await;
        self.heartbeat().await;
        self.rebalance_now();
    }

    async fn unsubscribe(self: &Rc<Self>, topic: &Name) {
        self.subscriptions.borrow_mut().remove(topic);
        self.assign(topic, Vec::new());
        self.heartbeat().await;
        self.routes.forget(topic);
    }

    /// A broker takes a subscription only if its version is above the one that it has.
    fn set_subscription(&self, topic: Name, tags: &str) {
        let mut subscriptions = self.subscriptions.borrow_mut();
        let after_old = subscriptions.get(&topic).map_or(0, |old| old.version + 1);
        let version = self.clock.unix_ms().max(after_old);
        subscriptions.insert(topic.clone(), self.policy.subscription(topic, tags, version));
    }

    /// Starts nothing new, and gives what runs its time to end. Timers go on meanwhile.
    pub async fn wind_down(&self) {
        self.stopping.set(true);
        let quiet = async || {
            while self.working.get() > 0 {
                self.work_ended.notified().await;
            }
        };
        let patience = self.config.duration(Setting::ShutdownWait);
        if !patience.is_zero() {
            self.clock.timeout(patience, quiet()).await;
        }
        self.process.listener.interrupt(&self.config.name);
        self.clock.timeout(HAND_BACK_GRACE, quiet()).await;
    }

    /// The last words to the brokers, once the consumer's tasks are gone.
    pub async fn leave(&self) {
        self.commit_all(Channel::Stop);
        if self.policy.unlocks_at_stop() {
            self.unlock_all().await;
        }
        self.unregister().await;
        self.client.close_all();
    }

    pub fn work(&self) -> Work<'_> {
        self.working.set(self.working.get() + 1);
        Work(self)
    }

    pub async fn call_listener(
        &self,
        assignment: &Assignment,
        batch: &[Rc<Entry>],
    ) -> Option<Outcome> {
        let now = self.clock.now();
        let show = |entry: &Rc<Entry>| {
            entry.started.set(Some(now));
            Message { reconsume_times: entry.reconsume_times.get(), ..entry.message.clone() }
        };
        let messages = batch.iter().map(show).collect();
        self.process.listener.call(&self.config.name, &assignment.queue, messages).await
    }

    /// The reply, if one comes in time and says success.
    pub async fn ask(&self, address: &str, request: Frame) -> Option<Frame> {
        let reply = self.client.call(address, request, REQUEST_LIMIT).await;
        reply.ok().filter(|reply| reply.code == response::SUCCESS)
    }

    pub fn topics(&self) -> Vec<Name> {
        self.subscriptions.borrow().keys().cloned().collect()
    }

    pub fn held(&self) -> Vec<Rc<Assignment>> {
        self.assignments.borrow().values().cloned().collect()
    }

    pub fn wake_assignments(&self) {
        self.assignments.borrow().values().for_each(|assignment| assignment.wake());
    }
}

impl Consumer for Rc<Member> {
    fn start(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            self.join().await;
            self.spawner.spawn(self.clone().keep_balanced());
            if self.config.polls {
                self.spawner.spawn(self.clone().keep_polling());
            }
        })
    }

    fn subscribe(&self, topic: Name, tags: Option<Name>) -> LocalFuture<'_, ()> {
        Box::pin(async move {
            match tags {
                Some(tags) => self.add_subscription(topic, &tags).await,
                None => self.unsubscribe(&topic).await,
            }
        })
    }

    fn set_suspended(&self, suspended: bool) {
        self.suspended.set(suspended);
        self.wake_assignments();
    }

    fn wind_down(&self) -> LocalFuture<'_, ()> {
        Box::pin(Member::wind_down(self))
    }

    fn leave(&self) -> LocalFuture<'_, ()> {
        Box::pin(Member::leave(self))
    }
}
