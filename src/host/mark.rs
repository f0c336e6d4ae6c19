//! Finding all that a command has started, whatever process group it has moved to.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;

use rustix::process::Pid;

use super::EnvError;
use super::guardian::{Guardian, Ward};

/// An entry in a command's environment. Whatever has it dies on drop, or when this process does.
pub struct Mark {
    /// `NAME=1`.
    entry: String,
    _guardian: Guardian,
}

impl Mark {
    pub fn put_on(command: &mut Command) -> Result<Self, EnvError> {
        // The name is unique, and not the value, so that a command can run another such command.
        let unique = RandomState::new().hash_one(command.get_program());
        let name = format!("HOTFIRE_COMMAND_{unique:016X}");
        let entry = format!("{name}=1");
        command.env(name, "1");
        Ok(Self { _guardian: Guardian::start(Ward::Marked, &[&entry])?, entry })
    }

    /// Only Linux tells.
    pub fn bearers(&self) -> Vec<Pid> {
        let bearer = |process: fs::DirEntry| {
            let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(process.path().join("environ")).ok()?;
            environment.split(|&byte| byte == 0).any(|it| it == self.entry.as_bytes()).then_some(id)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(bearer).collect()
    }
}
