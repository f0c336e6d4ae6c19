//! What ends serving: a signal, or the end of the user's command.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

use crate::world::host::{Context, EnvError};

/// How long a command gets to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

pub struct Ending {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Ending {
    /// From now on, neither Ctrl-C nor SIGTERM kills this process.
    pub fn watch() -> Result<Self, EnvError> {
        let watch = |kind| unix::signal(kind).context("cannot watch for signals");
        Ok(Self {
            interrupt: watch(SignalKind::interrupt())?,
            terminate: watch(SignalKind::terminate())?,
        })
    }

    /// Runs `command`, if there is one, and returns how it ended; or `None` after a signal.
    pub async fn wait(
        mut self,
        command: &[OsString],
        name_servers: &str,
    ) -> Result<Option<ExitStatus>, EnvError> {
        let Some((program, arguments)) = command.split_first() else {
            self.signalled().await;
            return Ok(None);
        };
        let mut command = Command::new(program);
        command.args(arguments).env("NAMESRV_ADDR", name_servers).kill_on_drop(true);
        let mut child = command.spawn().context(format!("cannot start {}", program.display()))?;
        tokio::select! {
            biased;
            () = self.signalled() => {}
            status = child.wait() => return status.map(Some).context("cannot wait for the command"),
        }
        if let Some(id) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // Whatever becomes of this, it is killed when it is dropped.
            let _ = kill_process(id, Signal::TERM);
            let _ = tokio::time::timeout(GRACE, child.wait()).await;
        }
        Ok(None)
    }

    async fn signalled(&mut self) {
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
