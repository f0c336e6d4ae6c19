//! The one place where events get their order and their time.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::room::Room;
use super::{CallId, ConnectionId, Event, ExchangeId, Header, History, Kind};
use crate::net::{Clock, Watched};

/// A history in the making. Clones share it.
#[derive(Clone)]
pub struct Recorder(Rc<Shared>);

struct Shared {
    history: Watched<History>,
    /// The world's clock, and what it read when the scenario began.
    clock: OnceCell<(Clock, Duration)>,
    closed: Watched<bool>,
    is_endless: Cell<bool>,
    room: RefCell<Room>,
    calls: Cell<CallId>,
    exchanges: Cell<ExchangeId>,
    connections: Cell<ConnectionId>,
}

impl Recorder {
    pub fn new(header: Header) -> Self {
        Self(Rc::new(Shared {
            room: RefCell::new(Room::of(&header.scenario)),
            history: Watched::new(History { header, events: Vec::new() }),
            clock: OnceCell::new(),
            closed: Watched::new(false),
            is_endless: Cell::new(false),
            calls: Cell::new(0),
            exchanges: Cell::new(0),
            connections: Cell::new(0),
        }))
    }

    /// Puts into the header what is known only once there is a cluster.
    pub fn amend(&self, change: impl FnOnce(&mut Header)) {
        self.0.history.update(|history| change(&mut history.header));
    }

    /// Lifts the limit on its size, for an owner that takes the events away as they come.
    pub fn make_endless(&self) {
        self.0.is_endless.set(true);
    }

    /// Scenario time stands at zero until this call.
    pub fn start_clock(&self, clock: &Clock) {
        self.0.clock.get_or_init(|| (clock.clone(), clock.now()));
    }

    /// Scenario time. Simulated hosts take turns at each tick, so it is held from going back.
    pub fn now(&self) -> Duration {
        let read = self.0.clock.get().map(|(clock, start)| clock.now().saturating_sub(*start));
        let latest = self.history().events.last().map_or(0, |event| event.at_ms);
        read.unwrap_or_default().max(Duration::from_millis(latest))
    }

    pub fn record(&self, kind: Kind) {
        if self.is_closed() {
            return;
        }
        self.0.room.borrow_mut().admit(&kind);
        let event = Event { at_ms: self.now().as_millis() as u64, kind };
        self.0.history.update(|history| history.events.push(event));
        if self.0.room.borrow().is_spent() && !self.0.is_endless.get() {
            self.finish(false);
        }
    }

    /// Records the last event, unless there is one already.
    pub fn finish(&self, drained: bool) {
        if !self.is_closed() {
            let at_ms = self.now().as_millis() as u64;
            let event = Event { at_ms, kind: Kind::Finished { drained } };
            self.0.history.update(|history| history.events.push(event));
            self.close();
        }
    }

    /// Replaces or removes the events at these positions, once nothing waits for a position.
    /// A full history stays as it is, since only its size tells why it was cut short.
    pub fn revise(&self, mut revisions: BTreeMap<usize, Option<Kind>>) {
        if revisions.is_empty() || self.0.room.borrow().is_spent() {
            return;
        }
        self.0.history.update(|history| {
            let mut positions = 0..;
            history.events.retain_mut(|event| {
                let revision = positions.next().and_then(|position| revisions.remove(&position));
                revision.is_none_or(|kind| kind.map(|kind| event.kind = kind).is_some())
            });
        });
    }

    /// Records nothing more.
    pub fn close(&self) {
        self.0.closed.set(true);
    }

    pub fn is_closed(&self) -> bool {
        *self.0.closed.get()
    }

    pub async fn closed(&self) {
        self.0.closed.wait_for(|&closed| closed).await;
    }

    pub fn history(&self) -> Ref<'_, History> {
        self.0.history.get()
    }

    /// The index that the next event will have.
    pub fn position(&self) -> usize {
        self.history().events.len()
    }

    /// Completes once there is an event at `position`.
    pub async fn reached(&self, position: usize) {
        self.0.history.wait_for(|history| history.events.len() > position).await;
    }

    pub fn take(&self) -> History {
        self.0.room.replace(Room::of(&self.history().header.scenario));
        self.0.history.update(|history| History {
            header: history.header.clone(),
            events: std::mem::take(&mut history.events),
        })
    }

    pub fn next_call(&self) -> CallId {
        self.0.calls.replace(self.0.calls.get() + 1)
    }

    pub fn next_exchange(&self) -> ExchangeId {
        self.0.exchanges.replace(self.0.exchanges.get() + 1)
    }

    pub fn next_connection(&self) -> ConnectionId {
        self.0.connections.replace(self.0.connections.get().wrapping_add(1))
    }
}
