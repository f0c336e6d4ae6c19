//! Which client each process runs, and which role each broker has, at any event.

use super::{ControlEvents, EventId, Incarnation, Moment};
use crate::history::{Header, Kind, Role};
use crate::names::broker_of;
use crate::scenario::{Capability, Declaration};

pub struct Roster<'h> {
    usual: &'h Declaration,
    declarations: Vec<(EventId, &'h str, &'h Declaration)>,
    clients: Vec<(EventId, &'h str, &'h str)>,
    roles: Vec<(EventId, &'h str, Role)>,
}

impl<'h> Roster<'h> {
    pub(super) fn of(header: &'h Header, control: &ControlEvents<'h>) -> Self {
        let (mut declarations, mut clients, mut roles) = (Vec::new(), Vec::new(), Vec::new());
        for (event, kind) in control.iter() {
            match kind {
                Kind::Declared { process, client, declaration } => {
                    clients.push((event, process.as_str(), client.as_str()));
                    declarations.push((event, process.as_str(), &**declaration))
                }
                Kind::Role { server, role } => roles.push((event, server.as_str(), *role)),
                _ => {}
            }
        }
        Self { usual: &header.declaration, declarations, clients, roles }
    }

    pub fn can(&self, process: &str, at: EventId, capability: Capability) -> bool {
        latest(&self.declarations, process, at).unwrap_or(self.usual).can(capability)
    }

    /// The name of a process's client, if the run has several. It is for wording, and for no check.
    pub fn client(&self, process: &str, at: EventId) -> Option<&'h str> {
        latest(&self.clients, process, at)
    }

    pub fn sweeps(&self, member: &Incarnation) -> bool {
        self.can(member.process(), member.commanded, Capability::Expiry)
    }

    pub fn any_can(&self, capability: Capability) -> bool {
        self.usual.can(capability) || self.declarations.iter().any(|it| it.2.can(capability))
    }

    pub fn is_slave(&self, server: &str, at: EventId) -> bool {
        latest(&self.roles, server, at)
            .map_or(server != broker_of(server), |role| role == Role::Slave)
    }

    /// When a server last changed its role before an event.
    pub fn role_changed(&self, server: &str, before: impl Moment) -> Option<EventId> {
        self.roles.iter().rfind(|it| it.0.precedes(before) && it.1 == server).map(|it| it.0)
    }
}

fn latest<T: Copy>(changes: &[(EventId, &str, T)], name: &str, at: EventId) -> Option<T> {
    changes.iter().rfind(|it| it.0 <= at && it.1 == name).map(|it| it.2)
}
