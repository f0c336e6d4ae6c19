//! A vendor's processes, booted before the scenario's clock starts, since a boot takes long on it.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;

use super::clients::Clients;
use super::shortage::ClientFiles;
use crate::client::{self, Driver};
use crate::driver_protocol::HarnessEnd;
use crate::host::{Context, EnvError, TempFolder};
use crate::names::Name;
use crate::net::{LocalFuture, Pace};
use crate::report::log_file;
use crate::scenario::{Damage, Role, Scenario};
use crate::world::machine::{Launched, Launcher, Process};

/// Each takes memory while it waits. Later incarnations boot when their turn comes.
const MOST_SPARES: usize = 6;

pub struct Vendor {
    spares: RefCell<VecDeque<(client::Process, HarnessEnd)>>,
    watched: Clients,
    name: Name,
    driver: Arc<Driver>,
    pace: Pace,
    log: PathBuf,
    /// Shared by all incarnations, and removed after them.
    home: Rc<TempFolder>,
}

impl Vendor {
    pub async fn boot(
        driver: Arc<Driver>,
        pace: Pace,
        scenario: &Scenario,
        process: &Name,
        logs: Option<&Path>,
        watched: Clients,
    ) -> Result<Self, EnvError> {
        let home = Rc::new(TempFolder::home("client")?);
        let log = logs.unwrap_or(home.path()).join(log_file(&scenario.name, process));
        open_log(&log, pace).context(format!("cannot write {}", log.display()))?;
        let name = process.clone();
        let vendor = Self { spares: RefCell::default(), watched, name, driver, pace, log, home };
        for _ in 0..incarnations(scenario, process).min(MOST_SPARES) {
            let spare = vendor.boot_one().await?;
            vendor.spares.borrow_mut().push_back(spare);
        }
        Ok(vendor)
    }

    pub fn files(&self) -> ClientFiles {
        ClientFiles { log: self.log.clone(), home: self.home.clone() }
    }

    async fn boot_one(&self) -> Result<(client::Process, HarnessEnd), EnvError> {
        self.driver.launch(self.home.path(), &self.log, self.pace).await
    }
}

impl Launcher for Vendor {
    fn launch(&self) -> LocalFuture<'_, Result<Launched, EnvError>> {
        let spare = self.spares.borrow_mut().pop_front();
        Box::pin(async {
            let (process, end) = match spare {
                Some(spare) => spare,
                None => self.boot_one().await?,
            };
            if let Some(times) = process.thread_times() {
                self.watched.add(self.name.clone(), times);
            }
            Ok((Box::new(process) as Box<dyn Process>, end))
        })
    }

    fn damage_offsets(&self, how: Damage) -> Result<(), EnvError> {
        client::damage_offsets(self.home.path(), how)
    }
}

impl Process for client::Process {
    fn kill(&self) {
        self.kill();
    }

    fn set_paused(&self, paused: bool) {
        if paused { self.pause() } else { self.unpause() }
    }

    fn exited(&self) -> LocalFuture<'_, ()> {
        Box::pin(self.exited().map(drop))
    }

    fn last_words(&self) -> LocalFuture<'_, String> {
        Box::pin(self.last_words())
    }
}

/// A slower repeat adds to the log, since the first run may be the one that is reported.
fn open_log(log: &Path, pace: Pace) -> io::Result<()> {
    log.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = fs::File::options().create(true).append(true).open(log)?;
    if file.metadata()?.len() > 0 {
        writeln!(file, "[hotfire runs the scenario again, at speed {}]", pace.speed)?;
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
