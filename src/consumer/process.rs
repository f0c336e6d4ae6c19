//! One process: it reads the harness's commands, and passes each to its consumer.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::leases::LeaseMember;
use super::listener::Listener;
use super::member::Member;
use super::{Host, Policy};
use crate::driver_protocol::{Command, DriverEnd, Report, Start};
use crate::names::{Name, in_namespace};
use crate::net::{LocalFuture, Spawner, Tasks};
use crate::scenario::Style;

/// One run of a consumer of any style, as the harness's commands reach it.
pub trait Consumer {
    fn start(&self) -> LocalFuture<'_, ()>;

    /// Without tags, it unsubscribes.
    fn subscribe(&self, topic: Name, tags: Option<Name>) -> LocalFuture<'_, ()>;

    fn set_suspended(&self, suspended: bool);

    /// Starts nothing new, and gives what runs its time to end.
    fn wind_down(&self) -> LocalFuture<'_, ()>;

    /// The last words to the servers, once the consumer's tasks are gone.
    fn leave(&self) -> LocalFuture<'_, ()>;
}

/// What the consumers of one process share.
pub struct Process {
    pub host: Host,
    pub policy: Rc<dyn Policy>,
    pub listener: Listener,
    /// For connections, which outlive a consumer's own tasks while it takes its leave.
    pub spawner: Spawner,
    reports: UnboundedSender<Report>,
    /// When a consumer last took its instance name from the clock.
    last_named_ms: Cell<Option<i64>>,
}

/// Runs one process until its commands end. Dropping the future kills the process.
pub async fn run(host: Host, policy: Rc<dyn Policy>, driver: DriverEnd) {
    let DriverEnd { commands, reports } = driver;
    let tasks = Tasks::default();
    let listener = Listener::new(reports.clone());
    let (spawner, last_named_ms) = (tasks.spawner(), Cell::default());
    let process = Rc::new(Process { host, policy, listener, spawner, reports, last_named_ms });
    tasks.run_until(process.dispatch(commands)).await;
}

impl Process {
    async fn dispatch(self: Rc<Self>, mut commands: UnboundedReceiver<Command>) {
        let mut consumers = BTreeMap::new();
        while let Some(command) = commands.recv().await {
            let name = match &command {
                Command::Outcome { call, outcome, .. } => {
                    self.listener.end(*call, *outcome);
                    continue;
                }
                Command::Start(start) => &start.consumer,
                Command::Subscribe { consumer, .. }
                | Command::Unsubscribe { consumer, .. }
                | Command::Suspend { consumer }
                | Command::Resume { consumer }
                | Command::Stop { consumer } => consumer,
            };
            let inbox = consumers.entry(name.clone()).or_insert_with(|| {
                let (inbox, commands) = unbounded_channel();
                self.spawner.spawn(self.clone().serve(name.clone(), commands));
                inbox
            });
            let _ = inbox.send(command);
        }
    }

    /// Answers the commands for one name in order, through all its starts and stops.
    async fn serve(self: Rc<Self>, name: Name, mut commands: UnboundedReceiver<Command>) {
        while let Some(command) = commands.recv().await {
            match command {
                Command::Start(start) => self.live(&start, &mut commands).await,
                _ => self.refuse(&name, "it is not running"),
            }
        }
    }

    async fn live(self: &Rc<Self>, start: &Start, commands: &mut UnboundedReceiver<Command>) {
        let name = &start.consumer;
        if start.name_servers.is_empty() {
            return self.refuse(name, "it has no name server");
        }
        if start.instance.is_none() {
            self.wait_for_unused_instance_name().await;
        }
        let wrapped = |name: &Name| in_namespace(start.settings.namespace(), name);
        let subscriptions = start.subscriptions.iter().map(|it| (wrapped(it.0), it.1.clone()));
        let (group, subscriptions) = (wrapped(&start.group), subscriptions.collect());
        let start = &Start { group, subscriptions, ..start.clone() };
        let tasks = Tasks::default();
        let (process, spawner) = (self.clone(), tasks.spawner());
        let member: Box<dyn Consumer> = match start.settings.style() {
            Style::Push | Style::Pull if !start.settings.is_grpc() => {
                Box::new(Member::new(process, spawner, start))
            }
            Style::Push | Style::Pull | Style::Pop | Style::Simple => {
                Box::new(LeaseMember::new(process, spawner, start))
            }
        };
        let obey = async {
            member.start().await;
            self.done(name);
            while let Some(command) = commands.recv().await {
                match command {
                    Command::Subscribe { topic, tags, .. } => {
                        member.subscribe(wrapped(&topic), Some(tags)).await
                    }
                    Command::Unsubscribe { topic, .. } => {
                        member.subscribe(wrapped(&topic), None).await
                    }
                    Command::Suspend { .. } => member.set_suspended(true),
                    Command::Resume { .. } => member.set_suspended(false),
                    Command::Stop { .. } => break,
                    Command::Start(_) | Command::Outcome { .. } => {
                        self.refuse(name, "it is already running");
                        continue;
                    }
                }
                self.done(name);
            }
            member.wind_down().await;
        };
        tasks.run_until(obey).await;
        member.leave().await;
        self.done(name);
    }

    async fn wait_for_unused_instance_name(&self) {
        let clock = &self.host.clock;
        while self.last_named_ms.replace(Some(clock.unix_ms())) == Some(clock.unix_ms()) {
            clock.sleep(Duration::from_millis(1)).await;
        }
    }

    pub fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }

    fn done(&self, consumer: &Name) {
        self.report(Report::Done { consumer: consumer.clone() });
    }

    fn refuse(&self, consumer: &Name, reason: &str) {
        self.report(Report::Refused { consumer: consumer.clone(), reason: reason.into() });
    }
}
