//! The reference consumer as a process: a future that can be frozen or dropped.

use std::cell::Cell;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::rc::Rc;

use super::machine::{Launched, Launcher, Process};
use crate::consumer::{self, Disk, Host, Policy};
use crate::driver_protocol;
use crate::host::EnvError;
use crate::net::{Clock, LocalFuture, Network, Spawner, Watched};
use crate::scenario::Damage;

const PIDS_PER_MACHINE: u32 = 100_000;

pub struct Embedded {
    host: Host,
    spawner: Spawner,
    policy: fn() -> Rc<dyn Policy>,
    launches: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Running,
    Paused,
    Killed,
    Exited,
}

impl Embedded {
    /// All processes have one address, as real ones do here, and `index` keeps their pids apart.
    pub fn new(
        index: usize,
        policy: fn() -> Rc<dyn Policy>,
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: Spawner,
    ) -> Self {
        let pid = (index as u32 + 1) * PIDS_PER_MACHINE;
        let host = Host { network, clock, disk: Disk::default(), pid, ip: Ipv4Addr::LOCALHOST };
        Self { host, spawner, policy, launches: Cell::new(0) }
    }
}

impl Launcher for Embedded {
    fn launch(&self) -> LocalFuture<'_, Result<Launched, EnvError>> {
        self.launches.update(|launches| launches + 1);
        let host = Host { pid: self.host.pid + self.launches.get(), ..self.host.clone() };
        let (harness, driver) = driver_protocol::link();
        let process = spawn(&self.spawner, consumer::run(host, (self.policy)(), driver));
        Box::pin(async { Ok((process, harness)) })
    }

    fn damage_offsets(&self, how: Damage) -> Result<(), EnvError> {
        self.host.disk.damage(how);
        Ok(())
    }
}

/// Runs `program` as a process.
pub fn spawn(spawner: &Spawner, program: impl Future<Output = ()> + 'static) -> Box<dyn Process> {
    let life = Rc::new(Watched::new(Life::Running));
    let own_life = life.clone();
    spawner.spawn(async move {
        live(&own_life, program).await;
        own_life.set(Life::Exited);
    });
    Box::new(life)
}

async fn live(life: &Watched<Life>, program: impl Future<Output = ()>) {
    let mut program = pin!(program);
    while *life.get() != Life::Killed {
        tokio::select! {
            biased;
            () = life.wait_for(|&life| life != Life::Running) => {}
            () = &mut program => return,
        }
        life.wait_for(|&life| life != Life::Paused).await;
    }
}

impl Process for Rc<Watched<Life>> {
    fn kill(&self) {
        if *self.get() != Life::Exited {
            self.set(Life::Killed);
        }
    }

    fn set_paused(&self, paused: bool) {
        if matches!(*self.get(), Life::Killed | Life::Exited) {
            return;
        }
        self.set(if paused { Life::Paused } else { Life::Running });
    }

    fn exited(&self) -> LocalFuture<'_, ()> {
        Box::pin(self.wait_for(|&life| life == Life::Exited))
    }

    fn last_words(&self) -> LocalFuture<'_, String> {
        Box::pin(async { "it ended by itself".into() })
    }
}
