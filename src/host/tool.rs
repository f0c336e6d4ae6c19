//! Programs that the user installs, such as `mvn` and `go`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use super::{Child, Context, EnvError, TempFolder};

#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub program: &'static str,
    /// What to do if it is missing, such as `install Maven 3.6 or later`.
    pub install: &'static str,
}

impl Tool {
    /// A command for the first such program on `PATH`.
    pub fn command(&self) -> Result<Command, EnvError> {
        self.locate().map(Command::new)
    }

    pub fn locate(&self) -> Result<PathBuf, EnvError> {
        let path = env::var_os("PATH").unwrap_or_default();
        let found =
            env::split_paths(&path).map(|dir| dir.join(self.program)).find(|it| runnable(it));
        found.and_then(|program| std::path::absolute(program).ok()).ok_or_else(|| {
            EnvError::new(format!("`{}` is not on PATH", self.program)).advise(self.install)
        })
    }

    /// Runs `command` to its end, and returns both its outputs as one text.
    pub fn run(&self, command: &mut Command, limit: Duration) -> Result<String, EnvError> {
        let folder = TempFolder::new("tool")?;
        let log = folder.path().join("output");
        // A tool that is killed cannot remove its own temporary files.
        command.env("TMPDIR", folder.path());
        // A build that asks Git for its version must not refresh the user's index.
        let child = Child::spawn(command.env("GIT_OPTIONAL_LOCKS", "0"), &log)?;
        let problem = match child.wait(limit) {
            Some(status) if status.success() => {
                let output = fs::read(&log).context(format!("cannot read {}", log.display()))?;
                return Ok(String::from_utf8_lossy(&output).into_owned());
            }
            Some(status) => format!("failed ({status})"),
            None => format!("did not finish within {}", humantime::format_duration(limit)),
        };
        Err(EnvError::new(format!("`{}` {problem}", self.program)).quoting(child.last_lines()))
    }
}

fn runnable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
