//! Warm JVMs, which serve one scenario after another, since a boot costs twenty scenarios' work.
//!
//! Where a fresh process would exit, a reusable one shuts its consumers down. Once all their
//! threads have ended it says hello again, and if they do not it exits after all.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;

use super::keeper::Keeper;
use crate::client::{self, Conversation, Driver, offsets_folder};
use crate::driver_protocol::HarnessEnd;
use crate::host::clock::{Timebase, VirtualClock};
use crate::host::{Context, EnvError, TempFolder};
use crate::net::{LocalFuture, Spawner, Watched};
use crate::scenario::Settings;
use crate::world::machine::Process;

/// Each takes about 100 MiB.
const MOST_IDLE: usize = 6;
/// On the virtual clock, for a shutdown and the delayed unlock that may follow it.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(600);

/// A virtual clock between scenarios, with the idle JVMs that live on it.
pub struct Stage {
    pub dial: VirtualClock,
    /// The latest used comes last.
    pub idle: Vec<Idle>,
}

pub struct Idle {
    process: client::Process,
    conversation: Conversation,
    lodging: Lodging,
}

/// What a JVM keeps from one scenario to the next.
struct Lodging {
    home: TempFolder,
    /// Of its client, since a run can have several.
    digest: String,
    /// The values of the settings that it reads once.
    read_once: Vec<Option<Duration>>,
}

impl Lodging {
    fn log(&self) -> PathBuf {
        self.home.path().join("log")
    }

    /// Gives the JVM the offsets of the machine that it now stands for, and an empty log.
    fn move_to(&self, machine: &Path) -> io::Result<()> {
        let (link, offsets) = (offsets_folder(self.home.path()), offsets_folder(machine));
        fs::create_dir_all(&offsets)?;
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(offsets, link)?;
        File::create(self.log()).map(drop)
    }
}

/// The JVMs of a stage during one scenario.
pub struct Lender {
    keeper: Rc<Keeper>,
    idle: RefCell<Vec<Idle>>,
    loans: RefCell<Vec<Rc<Loan>>>,
}

pub struct Loan {
    pub process: Rc<client::Process>,
    lodging: Lodging,
    scenario_log: PathBuf,
    /// Whether its conversation is over, so that for the scenario it has exited.
    released: Rc<Watched<bool>>,
    was_killed: Cell<bool>,
    /// Its next one.
    conversation: Cell<Option<Conversation>>,
}

impl Lender {
    pub fn new(keeper: Rc<Keeper>, idle: Vec<Idle>) -> Self {
        Self { keeper, idle: idle.into(), loans: RefCell::default() }
    }

    /// A JVM that can take `settings`, for the machine whose home is `machine`.
    pub async fn lend(
        &self,
        driver: &Driver,
        settings: &Settings,
        machine: &Path,
        log: &Path,
        spawner: &Spawner,
    ) -> Result<(Rc<Loan>, HarnessEnd), EnvError> {
        let read_once: Vec<_> = client::READ_ONCE.map(|it| settings.duration(it)).into();
        let digest = driver.digest().to_owned();
        let fits = |it: &Idle| {
            (&it.lodging.digest, &it.lodging.read_once) == (&digest, &read_once)
                && it.process.threads().is_some()
        };
        let position = self.idle.borrow().iter().rposition(fits);
        let (process, conversation, lodging) = match position {
            Some(position) => {
                let Idle { process, conversation, lodging } =
                    self.idle.borrow_mut().remove(position);
                (Rc::new(process), conversation, lodging)
            }
            None => {
                let lodging = Lodging { home: TempFolder::home("client")?, digest, read_once };
                let timebase = Timebase::Virtual(&self.keeper.dial);
                let process =
                    driver.spawn_reusable(lodging.home.path(), &lodging.log(), timebase)?;
                let process = Rc::new(process);
                (process.clone(), self.keeper.greet(&process).await?, lodging)
            }
        };
        lodging.move_to(machine).context("cannot prepare a client's files")?;
        let (end, talk) = conversation.carry_on(&|socket| self.keeper.in_flight.watch(socket))?;
        let released = Rc::new(Watched::new(false));
        let loan = Rc::new(Loan {
            process,
            lodging,
            scenario_log: log.to_owned(),
            released: released.clone(),
            was_killed: Cell::new(false),
            conversation: Cell::new(None),
        });
        spawner.spawn(async move {
            tokio::select! {
                biased;
                () = released.wait_for(|&released| released) => {}
                () = talk => released.set(true),
            }
        });
        self.loans.borrow_mut().push(loan.clone());
        Ok((loan, end))
    }

    /// Has every JVM clean up. Their taps must still listen, or a port that a consumer takes its
    /// leave from could by now be another scenario's.
    pub async fn recall(&self) {
        let (loans, clock) = (self.loans.borrow().clone(), &self.keeper.clock());
        let recall = async |loan: Rc<Loan>| {
            loan.released.set(true);
            let greeting = clock.timeout(CLEAN_UP_LIMIT, self.keeper.greet(&loan.process)).await;
            loan.conversation.set(greeting.and_then(Result::ok));
        };
        join_all(loans.into_iter().map(recall)).await;
    }

    /// Passes on what the JVMs printed, and returns those that are clean. Call it when the
    /// scenario's tasks are gone.
    pub fn close(self) -> Vec<Idle> {
        let mut idle = self.idle.into_inner();
        for loan in self.loans.into_inner().into_iter().filter_map(Rc::into_inner) {
            let Loan { process, lodging, scenario_log, conversation, .. } = loan;
            self.keeper.ignore(&process);
            // A log that cannot be written shows as a shortage of disk space.
            let _ = append(&lodging.log(), &scenario_log);
            let clean = Rc::into_inner(process).zip(conversation.into_inner());
            idle.extend(clean.map(|(process, conversation)| Idle {
                process,
                conversation,
                lodging,
            }));
        }
        idle.drain(..idle.len().saturating_sub(MOST_IDLE));
        idle
    }
}

fn append(from: &Path, to: &Path) -> io::Result<u64> {
    io::copy(&mut File::open(from)?, &mut File::options().append(true).open(to)?)
}

impl Process for Rc<Loan> {
    fn kill(&self) {
        if !*self.released.get() {
            self.was_killed.set(true);
            self.process.kill();
        }
    }

    fn set_paused(&self, paused: bool) {
        self.process.set_paused(paused);
    }

    fn exited(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            tokio::select! {
                biased;
                _ = self.process.exited() => {}
                () = self.released.wait_for(|&released| released && !self.was_killed.get()) => {}
            }
        })
    }

    fn last_words(&self) -> LocalFuture<'_, String> {
        Box::pin(self.process.last_words())
    }
}
