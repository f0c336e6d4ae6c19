//! A user's service, run as a supervisor would run it, and the shell commands that ask about it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::{Pid, Signal, getpgid, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::guardian::{Guardian, Ward};
use super::mark::Mark;
use super::{Child, Context, EnvError, printable_tail};
use crate::input::secrets;

const MOST_OUTPUT_BYTES: u64 = 256 << 20;

/// A command with all that it starts, since it may be a script or a build tool in front of the service.
pub struct Service {
    child: Child,
    group: Option<Pid>,
    mark: Mark,
}

impl Service {
    /// Appends both its outputs to the file `log`.
    pub fn spawn(
        (program, arguments): (&OsString, &[OsString]),
        environment: &[(&str, String)],
        log: &Path,
    ) -> Result<Self, EnvError> {
        let mut command = Command::new(program);
        command.args(arguments).envs(environment.iter().cloned());
        let mark = Mark::put_on(&mut command)?;
        let child = Child::spawn(&mut command, log)?;
        let id = child.id().try_into().ok().and_then(Pid::from_raw);
        Ok(Self { group: id.and_then(|id| getpgid(Some(id)).ok()), child, mark })
    }

    /// How the command ended, once nothing that it started runs any more.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child.status().filter(|_| self.mark.bearers().is_empty())
    }

    pub fn kill(&self) {
        self.child.kill();
        self.signal_strays(Signal::KILL);
    }

    pub fn terminate(&self) {
        self.signal_strays(Signal::TERM);
        self.child.terminate();
    }

    pub fn set_paused(&self, paused: bool) {
        if paused {
            self.child.pause()
        } else {
            self.child.resume()
        }
        self.signal_strays(if paused { Signal::STOP } else { Signal::CONT });
    }

    /// The processor time of its running processes, in hundredths of a second. Only Linux tells.
    pub fn used_ticks(&self) -> u64 {
        let stat = |id: Pid| Stat::from_file(format!("/proc/{}/stat", id.as_raw_pid())).ok();
        self.mark.bearers().into_iter().filter_map(stat).map(|it| it.utime + it.stime).sum()
    }

    pub fn last_lines(&self) -> String {
        self.child.last_lines()
    }

    /// Signals the processes that have left its group. That fails only where one is gone.
    fn signal_strays(&self, signal: Signal) {
        for id in self.mark.bearers().into_iter().filter(|&id| getpgid(Some(id)).ok() != self.group)
        {
            let _ = kill_process(id, signal);
        }
    }
}

/// What a shell command prints. It is an error if it fails, floods or outlasts `limit`.
pub async fn shell_output(script: &str, limit: Duration) -> Result<String, EnvError> {
    let leader = Guardian::start(Ward::Group, &["sh"])?;
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", script]).process_group(leader.with_id(Pid::as_raw_pid)?).kill_on_drop(true);
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut shell = shell.spawn().context("cannot start /bin/sh")?;
    let (output, errors) = (read_all(shell.stdout.take()), read_all(shell.stderr.take()));
    let status = async { shell.wait().await.context("cannot wait for it") };
    let all = futures_util::future::try_join3(output, errors, status);
    let late = |_| EnvError::new(format!("it did not end within {}s", limit.as_secs()));
    let (output, errors, status) = tokio::time::timeout(limit, all).await.map_err(late)??;
    if !status.success() {
        let errors = printable_tail(&secrets::mask(&errors));
        return Err(EnvError::new(format!("it ended with {status}")).quoting(errors));
    }
    Ok(output)
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, EnvError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_OUTPUT_BYTES)
            .read_to_end(&mut bytes)
            .await
            .context("cannot read from it")?;
    }
    if bytes.len() as u64 == MOST_OUTPUT_BYTES {
        return Err(EnvError::new(format!("it printed over {} MiB", MOST_OUTPUT_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
