//! The steps that act on servers, and what the interpreter knows of their state.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Interpreter, Result};
use crate::cluster::Control;
use crate::history::{Kind, ServerChange};
use crate::host::Context;
use crate::names::{Name, broker_of};
use crate::wire::DEFAULT_TOPIC;

#[derive(Default)]
pub struct Servers {
    /// Those that do not serve.
    away: RefCell<BTreeMap<Name, Away>>,
    read_only: RefCell<BTreeSet<Name>>,
    /// The master of each broker name that has had a change of master.
    masters: RefCell<BTreeMap<Name, Name>>,
    /// The broker name whose master is being changed.
    electing: RefCell<Option<Name>>,
    /// Broker names that the operator has failed to reach since a server last changed.
    lost: RefCell<BTreeSet<Name>>,
    /// How often a server has changed. Until one has, a failure of the operator is an error.
    changes: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Away {
    Paused,
    Down,
}

impl Servers {
    pub fn are_untouched(&self) -> bool {
        self.changes.get() == 0
    }

    pub fn count_change(&self) {
        self.changes.update(|changes| changes + 1);
        self.lost.borrow_mut().clear();
    }

    pub fn serves(&self, server: &Name) -> bool {
        !self.away.borrow().contains_key(server)
    }

    pub fn master_of(&self, broker: &Name) -> Name {
        self.masters.borrow().get(broker).unwrap_or(broker).clone()
    }

    pub fn have_changed_roles(&self) -> bool {
        !self.masters.borrow().is_empty()
    }

    pub fn begin_change_of_master(&self, broker: &Name, master: &Name) {
        self.count_change();
        self.masters.borrow_mut().insert(broker.clone(), master.clone());
        self.electing.replace(Some(broker.clone()));
    }

    pub fn end_change_of_master(&self) {
        self.count_change();
        self.electing.take();
    }

    /// Why the operator need not try the master of `broker`, if it need not.
    pub fn absence(&self, broker: &Name) -> Option<&'static str> {
        match self.away.borrow().get(&self.master_of(broker)) {
            Some(Away::Down) => Some("is down"),
            Some(Away::Paused) => Some("is paused"),
            None if self.electing.borrow().as_ref() == Some(broker) => Some("changes its master"),
            None => self.lost.borrow().contains(broker).then_some("cannot be reached"),
        }
    }

    pub fn is_read_only(&self, server: &Name) -> bool {
        self.read_only.borrow().contains(server)
    }

    /// Spares the operator more long waits for `broker`.
    pub fn give_up_on(&self, broker: &Name) {
        self.lost.borrow_mut().insert(broker.clone());
    }
}

impl Interpreter {
    pub(super) async fn change_server(&self, server: &Name, change: ServerChange) -> Result {
        use ServerChange::*;

        let away = self.servers.away.borrow().get(server).copied();
        match (change, away) {
            (Killed, None | Some(Away::Paused)) => self.harm(server, Killed, Control::Kill).await,
            (Stopped, None | Some(Away::Paused)) => {
                if away.is_some() {
                    self.mend(server, Unpaused, Control::Unpause).await?;
                }
                self.harm(server, Stopped, Control::Stop).await
            }
            (Paused, None) => self.harm(server, Paused, Control::Pause).await,
            (Unpaused, Some(Away::Paused)) => self.mend(server, Unpaused, Control::Unpause).await,
            (Started, Some(Away::Down)) => self.mend(server, Started, Control::Start).await,
            (Moved, _) if !self.scenario.broker.name_server_names().contains(server) => {
                if away != Some(Away::Down) {
                    self.harm(server, Killed, Control::Kill).await?;
                }
                self.mend(server, Moved, Control::Move).await
            }
            (ReadOnly, None) => self.set_writable(server, false).await,
            (Writable, None) => self.set_writable(server, true).await,
            _ => Ok(()),
        }
    }

    async fn harm(&self, server: &Name, change: ServerChange, action: Control) -> Result {
        let away = if action == Control::Pause { Away::Paused } else { Away::Down };
        self.servers.away.borrow_mut().insert(server.clone(), away);
        self.record_change(server, change);
        self.control(server, action).await
    }

    async fn mend(&self, server: &Name, change: ServerChange, action: Control) -> Result {
        self.control(server, action).await?;
        self.servers.away.borrow_mut().remove(server);
        self.record_change(server, change);
        // This also renews the operator's connection, on which a send could not be repeated.
        let broker = Name::from(broker_of(server));
        let is_reached = self.is_master(server) && self.can_reach(&broker).await;
        // Whether a broker remembers this over a restart depends on how it was launched.
        if is_reached && self.servers.is_read_only(server) {
            self.operator
                .set_writable(&self.run_settings.names.broker_to_wire(&broker), false)
                .await?;
        }
        Ok(())
    }

    async fn control(&self, server: &Name, action: Control) -> Result {
        let verb = format!("{action:?}").to_lowercase();
        self.cluster.control(server, action).await.context(format!("cannot {verb} {server}"))
    }

    async fn set_writable(&self, server: &Name, writable: bool) -> Result {
        let broker = &Name::from(broker_of(server));
        let is_change = self.servers.is_read_only(server) == writable;
        if !self.is_master(server) || !is_change || !self.can_reach(broker).await {
            return Ok(());
        }
        if !writable {
            self.servers.read_only.borrow_mut().insert(server.clone());
            self.record_change(server, ServerChange::ReadOnly);
        }
        self.operator
            .set_writable(&self.run_settings.names.broker_to_wire(broker), writable)
            .await?;
        if writable {
            self.servers.read_only.borrow_mut().remove(server);
            self.record_change(server, ServerChange::Writable);
        }
        Ok(())
    }

    fn is_master(&self, server: &Name) -> bool {
        let broker = Name::from(broker_of(server));
        self.scenario.broker.broker_names().contains(&broker)
            && self.servers.master_of(&broker) == *server
    }

    fn record_change(&self, server: &Name, change: ServerChange) {
        self.servers.count_change();
        self.recorder.record(Kind::Server { server: server.clone(), change });
    }

    /// Whether the operator can work with a broker. One that moved can be lost to it for a while.
    pub(super) async fn can_reach(&self, broker: &Name) -> bool {
        if !self.servers.are_untouched() && self.servers.absence(broker).is_none() {
            self.aim_operator(broker);
            let on_wire = self.run_settings.names.broker_to_wire(broker);
            if self.operator.groups_of(&on_wire, DEFAULT_TOPIC).await.is_err() {
                self.servers.give_up_on(broker);
            }
        }
        self.servers.absence(broker).is_none()
    }

    /// Brings back every server, name servers first so that brokers can register with them.
    pub(super) async fn restore_servers(&self) -> Result {
        let servers = self.scenario.server_names();
        for server in &servers {
            self.change_server(server, ServerChange::Unpaused).await?;
            self.change_server(server, ServerChange::Started).await?;
        }
        if !self.servers.are_untouched() {
            self.await_all_routes().await?;
            self.scenario.broker.broker_names().iter().for_each(|it| self.aim_operator(it));
            self.servers.lost.borrow_mut().clear();
        }
        for server in &servers {
            self.change_server(server, ServerChange::Writable).await?;
        }
        Ok(())
    }

    /// Times one round trip to a broker that should answer at once, in scenario time.
    pub async fn sound_broker(&self) -> Option<Duration> {
        let queue = self.layout.borrow().queues().next()?;
        let (changes, began) = (self.servers.changes.get(), self.clock.now());
        self.servers.away.borrow().is_empty().then_some(())?;
        self.operator.max_offset(&self.run_settings.names.queue_to_wire(&queue)).await.ok()?;
        (self.servers.changes.get() == changes).then(|| self.clock.now() - began)
    }
}
