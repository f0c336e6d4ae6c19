//! The conversation with one incarnation of a process, from its launch to its end.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::listener::Script;
use super::machine::Process;
use crate::driver_protocol::{self, Report};
use crate::history::{Command, Kind, ProcessChange, Recorder};
use crate::host::EnvError;
use crate::names::Name;
use crate::net::{Clock, Spawner, Watched};
use crate::scenario::Span;
use crate::tap::{Tap, TapContext, TapFailure};

/// How long on the wall a process gets to do anything, however fast the scenario's clock runs.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);
/// How long on the wall a process gets to exit when it is asked to.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

pub struct Session {
    name: Name,
    /// Its machine's, where its listeners' timers run.
    pub spawner: Spawner,
    process: Box<dyn Process>,
    /// By each name that the history has for the process.
    taps: BTreeMap<Name, Rc<Tap>>,
    recorder: Recorder,
    clock: Clock,
    commands: RefCell<Option<UnboundedSender<driver_protocol::Command>>>,
    state: Watched<State>,
}

#[derive(Default)]
struct State {
    status: ProcessStatus,
    consumers: BTreeMap<Name, Presence>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ProcessStatus {
    #[default]
    Running,
    Paused,
    /// It has been asked to exit.
    Leaving,
    Over,
}

/// Where a consumer stands in this process.
#[derive(Clone, Debug, Default)]
pub struct Presence {
    pub running: bool,
    pub suspended: bool,
    pub last_was_refused: bool,
    /// The command that it has yet to complete, and how long it may take.
    pending: Option<(Command, Duration)>,
}

impl Session {
    pub fn begin(
        name: Name,
        spawner: Spawner,
        process: Box<dyn Process>,
        commands: UnboundedSender<driver_protocol::Command>,
        taps: BTreeMap<Name, Rc<Tap>>,
        tap_context: &TapContext,
    ) -> Rc<Self> {
        let (recorder, clock) = (tap_context.recorder.clone(), tap_context.clock.clone());
        let (commands, state) = (RefCell::new(Some(commands)), Watched::default());
        let session = Self { name, spawner, process, taps, recorder, clock, commands, state };
        session.record(ProcessChange::Launched);
        Rc::new(session)
    }

    /// Acts on the process's reports until it ends. An error is the driver's or the machine's.
    pub async fn listen(
        self: &Rc<Self>,
        mut reports: UnboundedReceiver<Report>,
        script: &Rc<Script>,
    ) -> Result<(), EnvError> {
        let hear_all = async {
            while let Some(report) = reports.recv().await {
                self.hear(report, script)?;
            }
            if self.takes_commands() {
                self.end(ProcessChange::Crashed(self.process.last_words().await));
            }
            std::future::pending().await
        };
        let failures = select_all(self.taps.values().map(|tap| Box::pin(tap.failure())));
        tokio::select! {
            biased;
            () = self.ended() => Ok(()),
            (failure, ..) = failures => match failure {
                TapFailure::Misbehaved(how) => {
                    self.end(ProcessChange::Misbehaved(how));
                    Ok(())
                }
                TapFailure::Broken(cause) => {
                    let error = EnvError::new(format!("the tap cannot listen: {cause}"));
                    Err(error.advise("use fewer `--jobs`, or raise `ulimit -n`"))
                }
            },
            error = hear_all => error,
        }
    }

    fn hear(self: &Rc<Self>, report: Report, script: &Rc<Script>) -> Result<(), EnvError> {
        match report {
            _ if self.is_over() => {}
            Report::Done { consumer } => self.complete(consumer, None)?,
            Report::Refused { consumer, reason } => self.complete(consumer, Some(reason))?,
            Report::Delivery { consumer, call, messages } => {
                if !self.state.get().consumers.contains_key(&consumer) {
                    return Err(self.broken(&format!("it never started {consumer:?}")));
                }
                script.begin_call(self, consumer, call, messages);
            }
            Report::Interrupted { call, .. } => script.interrupt(self, call),
            Report::Settled { consumer, id, refused } => {
                let message = id.and_then(|id| id.parse().ok());
                self.recorder.record(Kind::Settled { consumer, message, refused });
            }
            Report::Hello(_) => return Err(self.broken("it said hello twice")),
            Report::Broken { .. } if !self.takes_commands() => {}
            Report::Broken { reason } => return Err(self.broken(&reason)),
        }
        Ok(())
    }

    fn broken(&self, reason: &str) -> EnvError {
        EnvError::new(format!("the driver of process {} failed: {reason}", self.name))
    }

    fn complete(&self, consumer: Name, refused: Option<String>) -> Result<(), EnvError> {
        let completed = self.state.update(|state| {
            let presence = state.consumers.get_mut(&consumer)?;
            presence.last_was_refused = refused.is_some();
            match (presence.pending.take()?.0, refused.is_none()) {
                (Command::Start(_), done) => (presence.running, presence.suspended) = (done, false),
                (Command::Stop, true) => presence.running = false,
                (Command::Suspend, true) => presence.suspended = true,
                (Command::Resume, true) => presence.suspended = false,
                _ => {}
            }
            Some(())
        });
        completed.ok_or_else(|| self.broken(&format!("{consumer:?} had no command to answer")))?;
        self.recorder.record(Kind::Completed { consumer, refused });
        Ok(())
    }

    /// Sends a command to a consumer that has none pending. [`Self::settle`] waits for it.
    pub fn command(
        &self,
        consumer: &Name,
        it: Command,
        sent: driver_protocol::Command,
        limit: Duration,
    ) {
        self.recorder.record(Kind::Commanded { consumer: consumer.clone(), command: it.clone() });
        self.state.update(|state| {
            state.consumers.entry(consumer.clone()).or_default().pending = Some((it, limit));
        });
        self.send(sent);
    }

    pub fn send(&self, command: driver_protocol::Command) {
        if let Some(commands) = &*self.commands.borrow() {
            // A process that is gone shows that by the end of its reports.
            let _ = commands.send(command);
        }
    }

    /// Waits for a consumer's pending command, and kills a process that does not complete it.
    pub async fn settle(&self, consumer: &Name) -> Presence {
        if let Some((command, limit)) = self.presence(consumer).pending {
            self.set_paused(false);
            let limit = limit.max(LEAST_PATIENCE * self.clock.speed());
            let is_settled = |_: &State| self.presence(consumer).pending.is_none();
            if self.clock.timeout(limit, self.state.wait_for(is_settled)).await.is_none() {
                let (verb, limit) = (verb(&command), Span(limit));
                self.end(ProcessChange::Hung(format!("{consumer} did not {verb} within {limit}")));
            }
        }
        self.presence(consumer)
    }

    pub fn presence(&self, consumer: &Name) -> Presence {
        self.state.get().consumers.get(consumer).cloned().unwrap_or_default()
    }

    /// Whether none of its consumers runs or is about to.
    pub fn is_idle(&self) -> bool {
        self.state.get().consumers.values().all(|it| !it.running && it.pending.is_none())
    }

    pub fn takes_commands(&self) -> bool {
        matches!(self.state.get().status, ProcessStatus::Running | ProcessStatus::Paused)
    }

    pub fn is_over(&self) -> bool {
        self.state.get().status == ProcessStatus::Over
    }

    pub async fn ended(&self) {
        self.state.wait_for(|state| state.status == ProcessStatus::Over).await;
    }

    pub fn set_paused(&self, paused: bool) {
        let (from, to, change) = match paused {
            true => (ProcessStatus::Running, ProcessStatus::Paused, ProcessChange::Paused),
            false => (ProcessStatus::Paused, ProcessStatus::Running, ProcessChange::Unpaused),
        };
        if self.state.get().status == from {
            self.record(change);
            self.state.update(|state| state.status = to);
            self.process.set_paused(paused);
        }
    }

    /// Asks the process to exit. One that lingers has stopped its consumers, and is killed quietly.
    pub async fn leave(&self) {
        if self.takes_commands() {
            self.set_paused(false);
            self.state.update(|state| state.status = ProcessStatus::Leaving);
            self.commands.take();
            self.clock.timeout(EXIT_LIMIT * self.clock.speed(), self.process.exited()).await;
            self.process.kill();
            self.gone().await;
            self.end(ProcessChange::Exited);
        }
    }

    /// Records how the process ends, and then makes sure of it.
    pub fn end(&self, how: ProcessChange) {
        if !self.is_over() {
            self.record(how);
            self.state.set(State { status: ProcessStatus::Over, consumers: BTreeMap::new() });
            self.process.kill();
            self.commands.take();
        }
    }

    /// Completes when a killed process has left its files alone, and its last frame is recorded.
    pub async fn gone(&self) {
        self.clock.timeout(LEAST_PATIENCE * self.clock.speed(), self.process.exited()).await;
        for tap in self.taps.values() {
            tap.quiet().await;
        }
    }

    fn record(&self, change: ProcessChange) {
        for process in self.taps.keys().cloned() {
            self.recorder.record(Kind::Process { process, change: change.clone() });
        }
    }
}

fn verb(command: &Command) -> &'static str {
    match command {
        Command::Start(_) => "start",
        Command::Stop => "stop",
        Command::Subscribe { .. } => "subscribe",
        Command::Unsubscribe { .. } => "unsubscribe",
        Command::Suspend => "suspend",
        Command::Resume => "resume",
    }
}
