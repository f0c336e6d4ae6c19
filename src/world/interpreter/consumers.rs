//! The steps that act on consumers and their processes.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use smol_str::format_smolstr;

use super::slot::ProcessSlot;
use super::{Interpreter, Result};
use crate::driver_protocol::{self, HarnessEnd, Start};
use crate::history::{Command, Header, Kind, Participant, ProcessChange};
use crate::names::{ID_PROPERTY, Name};
use crate::scenario::{Capability, DamageOffsets, Member, Setting, Subscribe, Unsubscribe};
use crate::world::session::{Presence, Session};

/// A start makes several requests in a row, and under a fault each of them has to time out.
const COMMAND_LIMIT: Duration = Duration::from_secs(180);
/// What a stop may take beyond `shutdown_wait`.
const STOP_LIMIT: Duration = Duration::from_secs(60);

/// A consumer as it would start now. Changes of its subscriptions outlast a restart.
pub struct ConsumerState {
    member: RefCell<Member>,
    first_instance: Name,
    identities: Cell<u32>,
    /// For each topic whose last order was a subscription that the client refused.
    refused: RefCell<BTreeMap<Name, Subscribe>>,
}

impl ConsumerState {
    pub fn new(member: &Member, seat: Name, header: &Header) -> Self {
        let declaration = header.declaration_of(&member.process);
        let mut member = member.clone();
        member.settings = declaration.effective(&member.settings);
        member.instance.take_if(|_| !declaration.can(Capability::InstanceName));
        let first_instance =
            member.instance.clone().unwrap_or_else(|| seat.replace('/', "-").into());
        member.process = seat;
        Self {
            member: RefCell::new(member),
            first_instance,
            identities: Cell::new(1),
            refused: RefCell::default(),
        }
    }

    pub fn member(&self) -> Ref<'_, Member> {
        self.member.borrow()
    }

    pub fn rename(&self) {
        self.identities.update(|count| count + 1);
        let instance = format_smolstr!("{}-{}", self.first_instance, self.identities.get());
        self.member.borrow_mut().instance = Some(instance);
    }
}

impl Interpreter {
    /// Records which client each process runs, where there are several.
    pub(super) fn declare_clients(&self) {
        for (name, slot) in &self.process_slots {
            let participant = self.recorder.history().header.participant_of(name).cloned();
            let Some(Participant { client, declaration }) = participant else { return };
            for process in slot.seats().cloned() {
                let (client, declaration) = (client.clone(), declaration.clone().into());
                self.recorder.record(Kind::Declared { process, client, declaration });
            }
        }
    }

    pub(super) async fn start(self: &Rc<Self>, step: usize, consumer: &Name) -> Result {
        let Some((session, since)) = self.launch(consumer).await? else { return Ok(()) };
        let is_running = self.settle(consumer).await.running;
        let met = is_running && self.wait_for_first_pull(consumer, &session, since).await;
        self.recorder.record(Kind::Waited { step, met });
        Ok(())
    }

    /// Tells a consumer to start, unless it runs. Returns its process, and the command's position.
    pub(super) async fn launch(
        self: &Rc<Self>,
        consumer: &Name,
    ) -> Result<Option<(Rc<Session>, usize)>> {
        let Some((state, slot)) = self.consumers.get(consumer).zip(self.slot_of(consumer)) else {
            return Ok(None);
        };
        if self.presence(consumer).await.running {
            return Ok(None);
        }
        let member = state.member().clone();
        let session = match slot.session().filter(|session| session.takes_commands()) {
            Some(session) => session,
            None => self.launch_process(&member.process, slot).await?,
        };
        session.set_paused(false);
        let (start, position) = (self.start_command(&member, slot), self.recorder.position());
        session.command(consumer, Command::Start(member.into()), start, COMMAND_LIMIT);
        Ok(Some((session, position)))
    }

    async fn launch_process(self: &Rc<Self>, name: &Name, at: &ProcessSlot) -> Result<Rc<Session>> {
        if let Some(previous) = at.session() {
            previous.gone().await;
        }
        let (process, HarnessEnd { commands, reports }) = at.machine.launcher.launch().await?;
        let spawner = &at.machine.spawner;
        let (taps, tap_context) = (at.taps(), &self.tap_context);
        let session =
            Session::begin(name.clone(), spawner.clone(), process, commands, taps, tap_context);
        at.session.replace(Some(session.clone()));
        let (listener, script) = (session.clone(), self.script.clone());
        self.in_background(spawner, async move { listener.listen(reports, &script).await });
        Ok(session)
    }

    fn start_command(&self, member: &Member, slot: &ProcessSlot) -> driver_protocol::Command {
        let names = &self.run_settings.names;
        let subscriptions = member.subscriptions.iter();
        let properties = self.tap_context.describer.properties.iter().cloned();
        driver_protocol::Command::Start(Box::new(Start {
            consumer: member.name.clone(),
            name_servers: slot.name_servers(&member.process),
            group: names.to_client(&member.group),
            instance: member.instance.clone(),
            subscriptions: subscriptions.map(|it| (names.to_client(it.0), it.1.clone())).collect(),
            settings: member.settings.clone(),
            report_properties: [ID_PROPERTY.into()].into_iter().chain(properties).collect(),
            vendor: self.run_settings.vendor_settings.clone(),
            credentials: self.run_settings.consumer_credentials.clone(),
        }))
    }

    pub(super) async fn stop(&self, consumer: &Name) {
        let stopping = self.shut_down(consumer);
        match self.scenario.stop_grace {
            None => stopping.await,
            Some(grace) => {
                if self.clock.timeout(grace.0, stopping).await.is_none() {
                    return self.kill(consumer).await;
                }
            }
        }
        self.settle(consumer).await;
    }

    /// Stops a consumer and leaves its process running.
    pub(super) async fn shut_down(&self, consumer: &Name) {
        let state = self.consumers.get(consumer);
        let wait = state.and_then(|it| it.member().settings.duration(Setting::ShutdownWait));
        let stop = driver_protocol::Command::Stop { consumer: consumer.clone() };
        self.order(consumer, Command::Stop, stop, wait.unwrap_or_default() + STOP_LIMIT).await;
    }

    pub(super) async fn kill(&self, consumer: &Name) {
        if let Some(session) = self.session_of(consumer) {
            session.end(ProcessChange::Killed);
            session.gone().await;
        }
    }

    pub(super) fn set_paused(&self, consumer: &Name, paused: bool) {
        self.session_of(consumer).inspect(|session| session.set_paused(paused));
    }

    pub(super) async fn subscribe(&self, step: &Subscribe) {
        let Subscribe { consumer, topic, tags } = step;
        let Some(state) = self.consumers.get(consumer) else { return };
        state.refused.borrow_mut().remove(topic);
        let tags = tags.clone().unwrap_or("*".into());
        let (name, on_wire) = (consumer.clone(), self.run_settings.names.to_client(topic));
        let sent = driver_protocol::Command::Subscribe {
            consumer: name,
            topic: on_wire,
            tags: tags.clone(),
        };
        let command = Command::Subscribe { topic: topic.clone(), tags: tags.clone() };
        if self.order(consumer, command, sent, COMMAND_LIMIT).await {
            state.member.borrow_mut().subscriptions.insert(topic.clone(), tags);
        } else if self.presence(consumer).await.running {
            state.refused.borrow_mut().insert(topic.clone(), step.clone());
        }
    }

    /// A client may refuse a subscription while it cannot get the route. Its application then tries again.
    pub(super) async fn subscribe_again(&self, consumer: &Name) {
        let refused = self.consumers.get(consumer).map(|it| it.refused.take());
        for step in refused.unwrap_or_default().values() {
            self.subscribe(step).await;
        }
    }

    pub(super) async fn unsubscribe(&self, Unsubscribe { consumer, topic }: &Unsubscribe) {
        self.consumers.get(consumer).inspect(|it| drop(it.refused.borrow_mut().remove(topic)));
        let is_subscribed =
            |state: &&ConsumerState| state.member().subscriptions.contains_key(topic);
        let Some(state) = self.consumers.get(consumer).filter(is_subscribed) else { return };
        let (name, on_wire) = (consumer.clone(), self.run_settings.names.to_client(topic));
        let sent = driver_protocol::Command::Unsubscribe { consumer: name, topic: on_wire };
        let command = Command::Unsubscribe { topic: topic.clone() };
        if self.order(consumer, command, sent, COMMAND_LIMIT).await {
            state.member.borrow_mut().subscriptions.remove(topic);
        }
    }

    pub(super) async fn set_suspended(&self, name: &Name, suspended: bool) {
        let consumer = name.clone();
        let (command, sent) = match suspended {
            true => (Command::Suspend, driver_protocol::Command::Suspend { consumer }),
            false => (Command::Resume, driver_protocol::Command::Resume { consumer }),
        };
        if self.presence(name).await.suspended != suspended {
            self.order(name, command, sent, COMMAND_LIMIT).await;
        }
    }

    /// It spares a machine whose process runs, since the damage hits all the files on it.
    pub(super) async fn damage_offsets(&self, damage: &DamageOffsets) -> Result {
        let DamageOffsets { consumer, how } = damage.clone();
        self.settle(&consumer).await;
        let Some(slot) = self.slot_of(&consumer) else { return Ok(()) };
        let Some(session) = slot.session().filter(|it| it.is_over()) else { return Ok(()) };
        session.gone().await;
        let neighbours = self.consumers.iter().filter(|(_, it)| slot.has(&it.member().process));
        for (name, state) in neighbours {
            if *name == consumer || state.member().settings.broadcasting() {
                self.recorder.record(Kind::OffsetsDamaged { consumer: name.clone(), how });
            }
        }
        slot.machine.launcher.damage_offsets(how)
    }

    /// Has a running consumer carry out a command, and says whether it did. It wakes a paused one.
    async fn order(
        &self,
        consumer: &Name,
        command: Command,
        sent: driver_protocol::Command,
        limit: Duration,
    ) -> bool {
        let is_running = self.presence(consumer).await.running;
        let Some(session) = self.session_of(consumer).filter(|_| is_running) else { return false };
        session.set_paused(false);
        session.command(consumer, command, sent, limit);
        !session.settle(consumer).await.last_was_refused && !session.is_over()
    }

    /// Where a consumer stands once its last command is complete.
    async fn presence(&self, consumer: &Name) -> Presence {
        match self.session_of(consumer) {
            Some(session) => session.settle(consumer).await,
            None => Presence::default(),
        }
    }

    /// The same, but a process that is left with no consumer exits.
    pub(super) async fn settle(&self, consumer: &Name) -> Presence {
        let presence = self.presence(consumer).await;
        if let Some(session) = self.session_of(consumer).filter(|session| session.is_idle()) {
            session.leave().await;
        }
        presence
    }

    pub(super) fn slot_of(&self, consumer: &Name) -> Option<&ProcessSlot> {
        let seat = self.process_of(consumer);
        self.process_slots.values().find(|slot| slot.has(&seat))
    }

    fn session_of(&self, consumer: &Name) -> Option<Rc<Session>> {
        self.slot_of(consumer)?.session().filter(|session| !session.is_over())
    }
}
