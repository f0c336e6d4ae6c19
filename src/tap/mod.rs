//! The proxy between one consumer process and the cluster: it records, readdresses and disturbs.

mod connection;
mod describe;
mod doors;
mod faults;
mod flood;
mod link;
mod names;
mod routes;

#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

pub use describe::Describer;
pub use link::{Impairment, Link, RelayedLink};
pub use names::WireNames;

use crate::history::Recorder;
use crate::names::Name;
use crate::net::{Clock, Network, Spawner, Watched};
use crate::remoting::Reach;
use doors::{Door, Upstream};
use faults::Faults;
use flood::Gauge;
use routes::Routes;

/// What the taps of one scenario share.
pub struct Switchboard {
    pub recorder: Recorder,
    pub clock: Clock,
    pub describer: Describer,
    pub reach: Reach,
    pub faults: Faults,
    pub routes: Routes,
}

impl Switchboard {
    pub fn new(recorder: Recorder, clock: Clock, describer: Describer, reach: Reach) -> Rc<Self> {
        let (faults, routes) = (Faults::default(), Routes::default());
        Rc::new(Self { recorder, clock, describer, reach, faults, routes })
    }
}

/// Where one tap stands.
pub struct Site {
    pub process: Name,
    pub spawner: Spawner,
    /// Where the client finds the tap.
    pub inside: Rc<dyn Network>,
    /// Where the tap finds the servers.
    pub outside: Rc<dyn Link>,
}

/// Why a tap cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The client sent what no broker would take.
    Misbehaved(String),
    /// The machine refused the tap a socket.
    Broken(String),
}

pub struct Tap {
    board: Rc<Switchboard>,
    site: Site,
    /// The listener for each address that a broker advertises.
    doors: RefCell<BTreeMap<Name, SocketAddr>>,
    gauge: Gauge,
    open_connections: Watched<usize>,
    trouble: Watched<Option<Trouble>>,
    is_shared: Cell<bool>,
}

impl Tap {
    pub fn new(board: Rc<Switchboard>, site: Site) -> Rc<Self> {
        Rc::new(Self {
            board,
            site,
            doors: RefCell::default(),
            gauge: Gauge::default(),
            open_connections: Watched::default(),
            trouble: Watched::default(),
            is_shared: Cell::new(false),
        })
    }

    /// Lets any number of processes use it: one that misbehaves loses only that connection.
    pub fn share(&self) {
        self.is_shared.set(true);
    }

    /// The address at which the client reaches a name server.
    pub fn front(self: &Rc<Self>, server: Name, address: SocketAddr) -> io::Result<SocketAddr> {
        self.open(Door { broker: Name::default(), server, upstream: Upstream::Fixed(address) })
    }

    /// Completes when there is trouble. Until [`Self::quiet`], the client is not listened to.
    pub async fn trouble(&self) -> Trouble {
        loop {
            if let Some(trouble) = self.trouble.get().clone() {
                return trouble;
            }
            self.trouble.changed().await;
        }
    }

    /// Completes when all that an ended process sent is recorded, and readies the tap for the next.
    pub async fn quiet(&self) {
        let patience = doors::CLOSING_LIMIT * self.board.clock.speed();
        let closed = self.open_connections.wait_for(|&open| open == 0);
        self.board.clock.timeout(patience, closed).await;
        self.gauge.reset();
        self.trouble.update(|trouble| trouble.take_if(|it| matches!(it, Trouble::Misbehaved(_))));
    }

    fn report(&self, trouble: Trouble) {
        if self.is_shared.get() && matches!(trouble, Trouble::Misbehaved(_)) {
            return;
        }
        self.trouble.update(|first| {
            first.get_or_insert(trouble);
        });
    }
}
