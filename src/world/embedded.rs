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
enum TaskStatus {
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
    let status = Rc::new(Watched::new(TaskStatus::Running));
    let own_status = status.clone();
    spawner.spawn(async move {
        run_unless_paused(&own_status, program).await;
        own_status.set(TaskStatus::Exited);
    });
    Box::new(status)
}

async fn run_unless_paused(status: &Watched<TaskStatus>, program: impl Future<Output = ()>) {
    let mut program = pin!(program);
    while *status.get() != TaskStatus::Killed {
        tokio::select! {
            biased;
            () = status.wait_for(|&status| status != TaskStatus::Running) => {}
            () = &mut program => return,
        }
        status.wait_for(|&status| status != TaskStatus::Paused).await;
    }
}

impl Process for Rc<Watched<TaskStatus>> {
    fn kill(&self) {
        if *self.get() != TaskStatus::Exited {
            self.set(TaskStatus::Killed);
        }
    }

    fn set_paused(&self, paused: bool) {
        if matches!(*self.get(), TaskStatus::Killed | TaskStatus::Exited) {
            return;
        }
        self.set(if paused { TaskStatus::Paused } else { TaskStatus::Running });
    }

    fn exited(&self) -> LocalFuture<'_, ()> {
        Box::pin(self.wait_for(|&status| status == TaskStatus::Exited))
    }

    fn last_words(&self) -> LocalFuture<'_, String> {
        Box::pin(async { "it ended by itself".into() })
    }
}
