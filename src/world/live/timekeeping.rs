//! The clock of one live scenario, and what looks after its processes on that clock.

use std::path::Path;
use std::rc::Rc;

use super::clients::Clients;
use super::in_flight::InFlight;
use super::keeper::Keeper;
use super::reuse::{Lender, Stage};
use crate::client::{Conversation, Driver, Process};
use crate::history::Recorder;
use crate::host::EnvError;
use crate::host::clock::Timebase;
use crate::names::Name;
use crate::net::{Clock, Pace};

pub enum Timekeeping {
    /// The machine can fall behind this clock, so its lag is watched.
    Paced {
        pace: Pace,
        clients: Clients,
    },
    Virtual {
        keeper: Rc<Keeper>,
        lender: Lender,
    },
}

impl Timekeeping {
    pub fn on_stage(stage: Stage, in_flight: &InFlight, recorder: &Recorder) -> Self {
        let keeper = Rc::new(Keeper::new(stage.dial, in_flight.clone(), recorder.clone()));
        Self::Virtual { lender: Lender::new(keeper.clone(), stage.idle), keeper }
    }

    pub fn clock(&self) -> Clock {
        match self {
            Self::Paced { pace, .. } => pace.clock(),
            Self::Virtual { keeper, .. } => keeper.clock(),
        }
    }

    /// Runs `world`, which holds all of the scenario's tasks.
    pub async fn keep<T>(&self, world: impl Future<Output = T>) -> T {
        match self {
            Self::Paced { .. } => world.await,
            Self::Virtual { keeper, .. } => keeper.keep(world).await,
        }
    }

    /// Starts a process for this scenario alone, and waits for its hello.
    pub async fn boot(
        &self,
        driver: &Driver,
        home: &Path,
        log: &Path,
    ) -> Result<(Rc<Process>, Conversation), EnvError> {
        match self {
            Self::Paced { pace, .. } => {
                let process = driver.spawn(home, log, Timebase::Paced(*pace))?;
                let (conversation, _) = process.greet().await?;
                Ok((Rc::new(process), conversation))
            }
            Self::Virtual { keeper, .. } => {
                let process = Rc::new(driver.spawn(home, log, Timebase::Virtual(&keeper.dial))?);
                keeper.greet(&process).await.map(|conversation| (process, conversation))
            }
        }
    }

    /// Call this as `process` enters the scenario.
    pub fn watch(&self, process: &Rc<Process>, name: Name) {
        match self {
            Self::Paced { clients, .. } => {
                process
                    .thread_times()
                    .into_iter()
                    .for_each(|times| clients.add(name.clone(), times));
            }
            Self::Virtual { keeper, .. } => keeper.watch(process, Some(name)),
        }
    }

    /// Call this when the scenario's tasks are gone. Returns the stage, if it had one.
    pub fn close(self, recorder: &Recorder) -> Option<Stage> {
        match self {
            Self::Paced { clients, .. } => {
                clients.retract_lag_of_spins(recorder);
                None
            }
            Self::Virtual { keeper, lender } => {
                let idle = lender.close();
                Rc::into_inner(keeper).map(|keeper| Stage { dial: keeper.dial, idle })
            }
        }
    }
}
