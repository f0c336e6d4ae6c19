//! Histories: everything that happened in one run of a scenario, and all that checks see.

mod event;
mod file;
mod leases;
mod recorder;
mod resent;
mod room;
mod traffic;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use event::{
    CallId, Command, ConnectionChange, ConnectionId, Content, Delivered, Event, ExchangeId, Kind,
    NetworkChange, Outcome, ProcessChange, Returned, Role, ServerChange,
};
pub use leases::{Lease, Receipt, Receive, Settle, Settlement, Source};
pub use recorder::Recorder;
pub use traffic::{
    Answer, Copy, Notice, Pull, Pulled, Record, Registration, Request, RouteEntry, Subscription,
    code,
};

use crate::scenario::{Declaration, Generation, Scenario};

/// The format that is written. An older one is upgraded as it is read.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub header: Header,
    pub events: Vec<Event>,
}

impl History {
    /// Whether it is of `hotfire app`, and so has effects in the place of listener calls.
    pub fn is_of_application(&self) -> bool {
        matches!(self.events.first(), Some(Event { kind: Kind::Effects { .. }, .. }))
    }

    /// Whether it lacks the event with which every run ends.
    pub fn is_cut_off(&self) -> bool {
        !matches!(self.events.last(), Some(Event { kind: Kind::Finished { .. }, .. }))
    }
}

/// The first line of a history's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// As it ran, with the command line's overrides.
    pub scenario: Scenario,
    /// As given to `--client`, or several in one name. No check reads it.
    pub client: String,
    /// Of every process, until a [`Kind::Declared`] says otherwise.
    pub declaration: Declaration,
    /// The clients that its processes take in turn, if the run has several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub participants: Vec<Participant>,
    /// As given to `--broker`.
    pub broker: String,
    pub generation: Generation,
    pub timing: Timing,
    pub seed: u64,
    /// Whether the scenario came from a seed, so that its faults need not fire.
    pub generated: bool,
}

/// One of a run's clients.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Participant {
    pub client: String,
    pub declaration: Declaration,
}

impl Header {
    /// Which of several clients a process runs.
    pub fn participant_of(&self, process: &str) -> Option<&Participant> {
        let count = std::num::NonZero::new(self.participants.len())?;
        self.participants.get(self.scenario.turn_of(process) % count)
    }

    pub fn declaration_of(&self, process: &str) -> &Declaration {
        self.participant_of(process).map_or(&self.declaration, |it| &it.declaration)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    Simulated {
        tick_ms: u64,
    },
    /// How much faster than the wall the clock ran.
    Live {
        speed: u32,
    },
    /// Live, on the clock that skips idle time.
    Virtual {
        /// Whether its processes were of those that serve one scenario after another.
        reused: bool,
    },
}

impl Timing {
    /// How much faster than a spinning process's processor time the virtual clock runs.
    pub const HASTE: u32 = 10;

    /// How many times as fast as the wall a live run's clock ran while anything was busy.
    pub fn speed(self) -> Option<u32> {
        match self {
            Self::Simulated { .. } => None,
            Self::Live { speed } => Some(speed),
            Self::Virtual { .. } => Some(1),
        }
    }

    pub fn reuses_processes(self) -> bool {
        self == Self::Virtual { reused: true }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
