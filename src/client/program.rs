//! How to start a built driver, and the environment that it is given.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::home::offsets_folder;
use super::sources::file_digest;
use super::spec::CommandLine;
use crate::host::{Context, EnvError, digest, jvm};
use crate::input::secrets;

/// A ceiling, not a cost: the heap starts small. Flow control lets a client cache 100 MiB a queue.
const HEAP_MIB: u32 = 1024;

#[derive(Debug)]
pub struct Program {
    pub runner: Runner,
    pub arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
    /// Of the client's artifact.
    pub digest: String,
}

#[derive(Debug)]
pub enum Runner {
    Jvm,
    /// A bundled driver, which like a JVM keeps all its files in its home.
    Executable(PathBuf),
    /// The same, built with hotfire's clocks in Go's runtime.
    PatchedGo(PathBuf),
    /// The user's own driver.
    Command(PathBuf),
}

impl Program {
    /// A driver that the user built. It runs in the current folder, so relative paths hold.
    pub fn of_user(line: &CommandLine, flags: &[String]) -> Result<Self, EnvError> {
        if !flags.is_empty() {
            let error = EnvError::new("an `exec:` driver takes no build flags");
            return Err(error.advise("put its arguments in the command"));
        }
        let words = || std::iter::once(&line.program).chain(&line.arguments);
        let fingerprint = |word: &String| file_digest(word.as_ref()).unwrap_or(secrets::mask(word));
        Ok(Self {
            runner: Runner::Command(line.program.clone().into()),
            arguments: line.arguments.iter().map(OsString::from).collect(),
            environment: Vec::new(),
            digest: format!("command:{}", digest(words().map(fingerprint))),
        })
    }

    pub fn command(&self, home: &Path) -> Result<Command, EnvError> {
        let home = std::fs::create_dir_all(home)
            .and_then(|()| std::path::absolute(home))
            .context(format!("cannot make {}", home.display()))?;
        let mut command = match &self.runner {
            Runner::Jvm => jvm::command(&home, HEAP_MIB)?,
            Runner::Command(path) => Command::new(path),
            Runner::Executable(path) | Runner::PatchedGo(path) => {
                let mut command = Command::new(path);
                command.current_dir(&home).env("TMPDIR", &home);
                command
            }
        };
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        command.env("HOME", &home).env("TZ", "UTC");
        command.env("HOTFIRE_OFFSETS_DIR", offsets_folder(&home));
        // The Go client reads this as it loads, before its driver could set it.
        command.env("rocketmq.client.localOffsetStoreDir", offsets_folder(&home));
        // A developer's shell may point this at a real cluster.
        command.env_remove("NAMESRV_ADDR");
        Ok(command)
    }
}
