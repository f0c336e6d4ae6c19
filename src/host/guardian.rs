//! Cleans up after a run that cannot: one that is interrupted, crashes or is killed.
//!
//! A guardian is a shell that waits on a pipe which only this process holds open, and runs its
//! script when the pipe closes. Unlike Linux's parent-death signal, that reaches grandchildren and
//! does not depend on the thread that started the child.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;

use super::{Context, EnvError};

/// What a guardian looks after, in the order of cleaning up: writers go before their folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ward {
    /// The process group that the guardian leads.
    Group,
    /// The processes whose environment has the guardian's argument, a `NAME=VALUE`, whatever their
    /// group. Finding them takes Linux's `/proc`.
    Marked,
    /// The processes whose `HOME` is the guardian's argument, and then that folder.
    Home,
    /// The files and folders that are the guardian's arguments.
    Paths,
}

impl Ward {
    fn script(self) -> String {
        // After a crash all guardians wake at once, so a dying child may still add a file.
        const REMOVE: &str = r#"rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }"#;
        // A process may start another between the search and its death, so the search is repeated.
        const EVICT: &str = r#"for _ in 1 2 3 4 5; do
            all=$(grep -lsxzF "$mark" /proc/[0-9]*/environ); [ -n "$all" ] || break
            for found in $all; do found=${found#/proc/}; kill -s KILL "${found%/environ}"; done
            done"#;
        match self {
            Self::Group => "kill -s KILL 0".into(),
            Self::Marked => format!("PATH=$PATH:/bin; mark=$1; {EVICT}"),
            Self::Home => format!("PATH=$PATH:/bin; mark=HOME=$1; {EVICT}; {REMOVE}"),
            Self::Paths => format!("PATH=$PATH:/bin; {REMOVE}"),
        }
    }
}

struct Registry {
    shells: BTreeMap<(Ward, u64), process::Child>,
    started: u64,
    shut_down: bool,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { shells: BTreeMap::new(), started: 0, shut_down: false });

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Cleans up its ward when it is dropped, or else when this process ends.
#[derive(Debug)]
pub struct Guardian {
    key: (Ward, u64),
}

impl Guardian {
    pub fn start(ward: Ward, arguments: &[impl AsRef<OsStr>]) -> Result<Self, EnvError> {
        let mut registry = registry();
        if registry.shut_down {
            return Err(interrupted());
        }
        let script = format!("trap '' HUP INT TERM; read -r _; {}", ward.script());
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "hotfire-guardian"]).args(arguments).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = shell.spawn().context("cannot start /bin/sh")?;
        registry.started += 1;
        let key = (ward, registry.started);
        registry.shells.insert(key, shell);
        Ok(Self { key })
    }

    /// Calls `action` with the guardian's id, which cannot pass to another process meanwhile.
    pub fn with_id<T>(&self, action: impl FnOnce(Pid) -> T) -> Result<T, EnvError> {
        registry().shells.get(&self.key).map(Pid::from_child).map(action).ok_or_else(interrupted)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let shell = registry().shells.remove(&self.key);
        shell.into_iter().for_each(release);
    }
}

/// Waiting closes the pipe, so the script runs.
fn release(mut shell: process::Child) {
    let _ = rustix::process::kill_process(Pid::from_child(&shell), rustix::process::Signal::CONT);
    let _ = shell.wait();
}

fn interrupted() -> EnvError {
    EnvError::new("the run was interrupted")
}

/// Ends every child, removes every temporary folder, and refuses new ones. For Ctrl-C.
pub fn shut_down() {
    let mut registry = registry();
    registry.shut_down = true;
    std::mem::take(&mut registry.shells).into_values().for_each(release);
}
