//! Ctrl-C and SIGTERM: first ask every run to stop, then end what it started, then leave.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{io, process, thread};

use tokio::signal::unix::{SignalKind, signal};

use super::Failure;
use crate::host::{self, Context, EnvError};
use crate::results::{Exit, Results};
use crate::run::Runner;

/// How long each of the first two stages gets.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Interrupt {
    pub flag: Arc<AtomicBool>,
    /// With the output folder.
    runner: Arc<OnceLock<(Weak<Runner>, PathBuf)>>,
}

impl Interrupt {
    pub fn watch() -> Result<Self, EnvError> {
        let interrupt = Self::default();
        interrupt.clone().spawn_watcher().context("cannot watch for signals")?;
        Ok(interrupt)
    }

    /// From now on there are results to keep, and brokers to end.
    pub fn guard(&self, runner: &Arc<Runner>, out: &Path) {
        self.runner.get_or_init(|| (Arc::downgrade(runner), out.into()));
    }

    pub fn happened(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    /// Fails after a signal, since what else failed then did so because its processes were ended.
    pub fn check(&self) -> Result<(), Failure> {
        let failure = || Failure { exit: Exit::Inconclusive, message: "interrupted".into() };
        if self.happened() { Err(failure()) } else { Ok(()) }
    }

    fn spawn_watcher(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut interrupt, mut terminate) = {
            let _inside = runtime.enter();
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        };
        let signalled = async move {
            tokio::select! {
                biased;
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        let watcher = move || {
            runtime.block_on(signalled);
            self.stop();
        };
        thread::Builder::new().name("signals".into()).spawn(watcher).map(drop)
    }

    /// The main thread ends the process as soon as it has saved the results.
    fn stop(&self) {
        self.flag.store(true, Ordering::Relaxed);
        if let Some((runner, _)) = self.runner.get() {
            thread::sleep(PATIENCE);
            runner.upgrade().inspect(|runner| runner.testbed.shut_down());
        }
        host::shut_down();
        thread::sleep(PATIENCE);
        let saved =
            self.runner.get().and_then(|(_, out)| Results::open(&out.join(Results::FILE)).ok());
        process::exit(saved.map_or(Exit::Inconclusive, |results| results.exit()) as i32);
    }
}
