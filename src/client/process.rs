//! A driver's process, from its start through its hello to its end.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

use super::{ThreadTimes, conversation};
use crate::driver_protocol::{HarnessEnd, Hello, Report};
use crate::host::{Child, Context, EnvError};

/// On the wall. A JVM needs about a second, but far longer on a crowded machine.
const HELLO_LIMIT: Duration = Duration::from_secs(120);
/// How long a process that closed its socket gets to exit, so that its last lines are complete.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
const ADVICE: &str = "this is the driver's fault or the machine's, not the client's; \
                      docs/drivers.md describes the protocol";

/// Dropping it kills the process and all that it started.
#[derive(Debug)]
pub struct Process(Child);

impl Process {
    pub(super) async fn start(
        command: impl FnOnce() -> Result<Command, EnvError>,
        log: &Path,
    ) -> Result<(Self, HarnessEnd, Hello), EnvError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on loopback")?;
        let address = listener.local_addr().context("cannot listen on loopback")?;
        let mut command = command()?;
        command.env("HOTFIRE_DRIVER_ADDR", address.to_string());
        let process = Self(Child::spawn(&mut command, log)?);
        let late = |_| Err(format!("it said no hello within {}s", HELLO_LIMIT.as_secs()));
        match timeout(HELLO_LIMIT, process.greeting(&listener)).await.unwrap_or_else(late) {
            Ok((end, hello)) => Ok((process, end, hello)),
            Err(problem) => Err(EnvError::new(format!("the driver is broken: {problem}"))
                .quoting(process.0.last_lines())
                .advise(ADVICE)),
        }
    }

    async fn greeting(&self, listener: &TcpListener) -> Result<(HarnessEnd, Hello), String> {
        let ended = |status| format!("it ended before its hello ({status})");
        let accepted = tokio::select! {
            biased;
            accepted = listener.accept() => accepted,
            status = self.exited() => return Err(ended(status)),
        };
        let end = accepted.and_then(|(socket, _)| conversation::open(socket.into_std()?));
        let mut end = end.map_err(|error| format!("its connection failed: {error}"))?;
        match end.reports.recv().await {
            Some(Report::Hello(hello)) => Ok((end, hello)),
            Some(Report::Broken { reason }) => Err(reason),
            _ => Err(match timeout(EXIT_LIMIT, self.exited()).await {
                Ok(status) => ended(status),
                Err(_) => "it closed its connection before its hello".into(),
            }),
        }
    }

    pub fn kill(&self) {
        self.0.kill();
    }

    pub fn pause(&self) {
        self.0.pause();
    }

    pub fn unpause(&self) {
        self.0.resume();
    }

    pub fn thread_times(&self) -> Option<ThreadTimes> {
        let folder = Path::new("/proc").join(self.0.id().to_string());
        cfg!(target_os = "linux").then(|| ThreadTimes::of(&folder))
    }

    /// Completes when the process has ended. Safe to cancel.
    pub async fn exited(&self) -> ExitStatus {
        self.0.exited().await
    }

    /// How a process whose reports have ended went down, with the end of its output.
    pub async fn last_words(&self) -> String {
        let ending = match timeout(EXIT_LIMIT, self.exited()).await {
            Ok(status) => status.to_string(),
            Err(_) => "it closed its connection".into(),
        };
        format!("{ending}\n{}", self.0.last_lines()).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_driver_that_says_no_hello_is_given_up() {
        let (log, mut silent) = (tempfile::NamedTempFile::new().unwrap(), Command::new("sleep"));
        silent.arg("600");
        let error = Process::start(|| Ok(silent), log.path()).await.map(drop).unwrap_err();
        assert!(error.to_string().contains("driver is broken: it said no hello within 120s"));
    }
}
