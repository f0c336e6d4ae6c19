//! A command of the user's that shares our input and output, with everything that it starts in turn.

use std::fs::File;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use super::guardian::{Guardian, Ward};
use super::mark::Mark;
use super::{Context, EnvError};

/// How long its processes get to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);
const GRACE_CHECK_PERIOD: Duration = Duration::from_millis(20);

/// Its processes die on drop, or when this process does.
pub struct UserCommand {
    child: Child,
    mark: Mark,
    /// Leads the command's process group. On a terminal the command stays in ours, since only the
    /// group in the foreground can read there, or be suspended with Ctrl-Z.
    leader: Option<Guardian>,
}

impl UserCommand {
    pub fn spawn(mut command: Command) -> Result<Self, EnvError> {
        let program = command.as_std().get_program().to_owned();
        let mark = Mark::put_on(command.as_std_mut())?;
        let has_terminal = File::open("/dev/tty").is_ok();
        let leader = (!has_terminal).then(|| Guardian::start(Ward::Group, &[&program]));
        let leader = leader.transpose()?;
        if let Some(leader) = &leader {
            command.process_group(leader.with_id(Pid::as_raw_pid)?);
        }
        let child = command.kill_on_drop(true).spawn();
        let child = child.context(format!("cannot start {}", program.display()))?;
        Ok(Self { child, mark, leader })
    }

    /// Safe to cancel.
    pub async fn exited(&mut self) -> Result<ExitStatus, EnvError> {
        self.child.wait().await.context("cannot wait for the command")
    }

    /// Sends SIGTERM once to each process that is left, and kills those that linger.
    pub async fn end(mut self) {
        let group = self.leader.as_ref().and_then(|leader| leader.with_id(|id| id).ok());
        let mut others = self.mark.bearers();
        let own = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        others.extend(own.filter(|own| !others.contains(own)));
        others.retain(|&id| getpgid(Some(id)).ok() != group);
        // Signalling fails only where the process is gone.
        let _ = group.map(|group| kill_process_group(group, Signal::TERM));
        for id in others {
            let _ = kill_process(id, Signal::TERM);
        }
        let all_ended = async {
            let _ = self.child.wait().await;
            while !self.mark.bearers().is_empty() {
                tokio::time::sleep(GRACE_CHECK_PERIOD).await;
            }
        };
        let _ = tokio::time::timeout(GRACE, all_ended).await;
    }
}
