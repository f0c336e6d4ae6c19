//! A process's machine and taps, and the names under which a history knows it.
//!
//! A request names only its group, so the judge tells consumers apart by process and group. The
//! second consumer of a group in one process has a client instance of its own. It gets a tap of its
//! own too, and a *seat*: a name such as `app/b`, under which it passes for a process.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::rc::Rc;

use smol_str::format_smolstr;

use super::Result;
use crate::host::Context;
use crate::names::Name;
use crate::scenario::Member;
use crate::tap::{Link, Site, Tap, TapContext};
use crate::world::machine::Machine;
use crate::world::session::Session;

pub struct ProcessSlot {
    pub machine: Machine,
    /// By seat.
    fronts: BTreeMap<Name, Front>,
    /// With its latest incarnation.
    pub session: RefCell<Option<Rc<Session>>>,
}

struct Front {
    tap: Rc<Tap>,
    name_servers: Vec<String>,
}

pub fn seat_of(member: &Member, all: &[Member]) -> Name {
    match member.twin_among(all) {
        Some(_) => format_smolstr!("{}/{}", member.process, member.name),
        None => member.process.clone(),
    }
}

impl ProcessSlot {
    pub fn new(
        seats: BTreeSet<Name>,
        machine: Machine,
        tap_context: &Rc<TapContext>,
        name_servers: &[(Name, SocketAddr)],
    ) -> Result<Self> {
        let front = |seat: Name| {
            let (inside, outside) = (machine.loopback.clone(), machine.link.clone());
            let (process, spawner) = (seat.clone(), machine.spawner.clone());
            let tap = Tap::new(tap_context.clone(), Site { process, spawner, inside, outside });
            let listen = |(name, address): &(Name, SocketAddr)| {
                Ok(tap.front(name.clone(), *address).context("the tap cannot listen")?.to_string())
            };
            let name_servers = name_servers.iter().map(listen).collect::<Result<_>>()?;
            Ok((seat, Front { tap, name_servers }))
        };
        let fronts = seats.into_iter().map(front).collect::<Result<_>>()?;
        Ok(Self { machine, fronts, session: RefCell::default() })
    }

    pub fn seats(&self) -> impl Iterator<Item = &Name> {
        self.fronts.keys()
    }

    pub fn has(&self, seat: &Name) -> bool {
        self.fronts.contains_key(seat)
    }

    pub fn taps(&self) -> BTreeMap<Name, Rc<Tap>> {
        self.fronts.iter().map(|(seat, front)| (seat.clone(), front.tap.clone())).collect()
    }

    /// The addresses that a consumer in `seat` is given.
    pub fn name_servers(&self, seat: &Name) -> Vec<String> {
        self.fronts.get(seat).map(|front| front.name_servers.clone()).unwrap_or_default()
    }

    pub fn link(&self) -> &dyn Link {
        &*self.machine.link
    }

    pub fn session(&self) -> Option<Rc<Session>> {
        self.session.borrow().clone()
    }
}
