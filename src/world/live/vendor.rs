//! A vendor's processes, booted before the scenario's clock starts, since a boot takes long on it.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;

use super::in_flight::InFlight;
use super::shortage::ClientFiles;
use super::timekeeping::Timekeeping;
use crate::client::{self, Driver};
use crate::host::{Context, EnvError, TempFolder};
use crate::names::Name;
use crate::net::{LocalFuture, Spawner};
use crate::report::log_file;
use crate::scenario::{Damage, Role, Scenario, Settings};
use crate::world::machine::{Launched, Launcher, Process};

/// Each takes memory while it waits. Later incarnations boot when their turn comes.
const MOST_SPARES: usize = 6;

/// What a scenario's processes are made from.
pub struct Supply {
    pub driver: Arc<Driver>,
    pub timekeeping: Rc<Timekeeping>,
    pub in_flight: InFlight,
    pub spawner: Spawner,
    pub reuses: bool,
}

pub struct Vendor {
    spares: RefCell<VecDeque<(Rc<client::Process>, Launched)>>,
    supply: Supply,
    name: Name,
    /// Those of its first consumer.
    settings: Settings,
    log: PathBuf,
    /// Shared by all incarnations, and removed after them.
    home: Rc<TempFolder>,
}

impl Vendor {
    pub async fn boot(
        supply: Supply,
        scenario: &Scenario,
        process: &Name,
        logs: Option<&Path>,
    ) -> Result<Self, EnvError> {
        let home = Rc::new(TempFolder::home("client")?);
        let log = logs.unwrap_or(home.path()).join(log_file(&scenario.name, process));
        open_log(&log).context(format!("cannot write {}", log.display()))?;
        let first = scenario.members().into_iter().find(|member| member.process == *process);
        let settings = first.map(|member| member.settings).unwrap_or_default();
        let (name, settings) = (process.clone(), supply.driver.declaration().effective(&settings));
        let vendor = Self { spares: RefCell::default(), supply, name, settings, log, home };
        for _ in 0..incarnations(scenario, process).min(MOST_SPARES) {
            let spare = vendor.boot_one().await?;
            vendor.spares.borrow_mut().push_back(spare);
        }
        Ok(vendor)
    }

    pub fn files(&self) -> ClientFiles {
        ClientFiles { log: self.log.clone(), home: self.home.clone() }
    }

    async fn boot_one(&self) -> Result<(Rc<client::Process>, Launched), EnvError> {
        let Supply { driver, timekeeping, in_flight, spawner, reuses } = &self.supply;
        let (home, log) = (self.home.path(), &self.log);
        if let (Timekeeping::Virtual { lender, .. }, true) = (&**timekeeping, reuses) {
            let (loan, end) = lender.lend(driver, &self.settings, home, log, spawner).await?;
            return Ok((loan.process.clone(), (Box::new(loan), end)));
        }
        let (process, conversation) = timekeeping.boot(driver, home, log).await?;
        let (end, talk) = conversation.carry_on(&|socket| in_flight.watch(socket))?;
        spawner.spawn(talk);
        Ok((process.clone(), (Box::new(process), end)))
    }
}

impl Launcher for Vendor {
    fn launch(&self) -> LocalFuture<'_, Result<Launched, EnvError>> {
        let spare = self.spares.borrow_mut().pop_front();
        Box::pin(async {
            let (process, launched) = match spare {
                Some(spare) => spare,
                None => self.boot_one().await?,
            };
            self.supply.timekeeping.watch(&process, self.name.clone());
            Ok(launched)
        })
    }

    fn damage_offsets(&self, how: Damage) -> Result<(), EnvError> {
        client::damage_offsets(self.home.path(), how)
    }
}

impl Process for Rc<client::Process> {
    fn kill(&self) {
        client::Process::kill(self);
    }

    fn set_paused(&self, paused: bool) {
        client::Process::set_paused(self, paused);
    }

    fn exited(&self) -> LocalFuture<'_, ()> {
        Box::pin(client::Process::exited(self).map(drop))
    }

    fn last_words(&self) -> LocalFuture<'_, String> {
        Box::pin(client::Process::last_words(self))
    }
}

/// A repeat adds to the log, since the first run may be the one that is reported.
fn open_log(log: &Path) -> io::Result<()> {
    log.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = fs::File::options().create(true).append(true).open(log)?;
    if file.metadata()?.len() > 0 {
        writeln!(file, "[hotfire runs the scenario again]")?;
    }
    Ok(())
}

/// How often the steps launch `process`, if it never fails.
fn incarnations(scenario: &Scenario, process: &Name) -> usize {
    let members = scenario.members();
    let is_own = |name: &Name| members.iter().any(|it| it.name == *name && it.process == *process);
    let (mut running, mut launches) = (BTreeSet::new(), 0);
    for step in &scenario.steps {
        let started = match step.nature().role {
            Role::Starts(name) | Role::RestartsInProcess(name) => Some(name),
            Role::Restarts(name) => {
                running.remove(name);
                Some(name)
            }
            Role::Stops(name) => {
                running.remove(name);
                None
            }
            Role::Kills(name) => {
                running.retain(|_| !is_own(name));
                None
            }
            Role::Produces(_) | Role::Waits | Role::Disturbs | Role::Undoes | Role::Ordinary => {
                None
            }
        };
        if let Some(name) = started.filter(|name| is_own(name)) {
            launches += usize::from(running.is_empty());
            running.insert(name);
        }
    }
    launches
}
