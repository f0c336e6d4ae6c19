//! Faults on the link of one process to one server, and addresses that answer nobody.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;

use super::{Link, RelayedLink};
use crate::history::NetworkChange;
use crate::names::Name;
use crate::net::Watched;

/// What the taps of one scenario share of them.
#[derive(Default)]
pub struct LinkFaults {
    is_armed: Cell<bool>,
    /// They also apply to a port that opens later.
    in_force: RefCell<Vec<Rule>>,
    detours: RefCell<Vec<Rc<Detour>>>,
}

enum Rule {
    /// Without a process, of every process.
    Link {
        process: Option<Name>,
        server: Name,
        change: NetworkChange,
    },
    DeadAddress(SocketAddr),
}

/// The way from one of a tap's ports to its server.
pub(super) struct Detour {
    pub process: Name,
    pub server: Name,
    pub address: Option<SocketAddr>,
    pub link: RelayedLink,
    pub is_dead: Watched<bool>,
}

impl LinkFaults {
    /// A relay costs time, so only a scenario with such a fault asks for one behind every port.
    pub fn arm(&self) {
        self.is_armed.set(true);
    }

    pub(super) fn detour(&self, new: impl FnOnce() -> Detour) -> Option<Rc<Detour>> {
        let detour = Rc::new(self.is_armed.get().then(new)?);
        self.in_force.borrow().iter().for_each(|rule| rule.apply(&detour));
        self.detours.borrow_mut().push(detour.clone());
        Some(detour)
    }

    pub fn impair(&self, process: Option<Name>, server: Name, change: NetworkChange) {
        self.add(Rule::Link { process, server, change });
    }

    pub fn kill_address(&self, address: SocketAddr) {
        self.add(Rule::DeadAddress(address));
    }

    fn add(&self, rule: Rule) {
        self.detours.borrow().iter().for_each(|detour| rule.apply(detour));
        self.in_force.borrow_mut().push(rule);
    }

    pub fn heal(&self) {
        self.in_force.borrow_mut().clear();
        for detour in self.detours.borrow().iter() {
            detour.link.heal();
            detour.is_dead.set(false);
        }
    }
}

impl Rule {
    fn apply(&self, detour: &Detour) {
        match self {
            Self::Link { process, server, change }
                if *server == detour.server && process.iter().all(|it| *it == detour.process) =>
            {
                detour.link.impair(*change);
            }
            Self::DeadAddress(address) if detour.address == Some(*address) => {
                detour.link.impair(NetworkChange::Partitioned);
                detour.is_dead.set(true);
            }
            _ => {}
        }
    }
}
