//! This machine's processes, tools and cache.
//!
//! Functions that are not `async` may block, so call the slow ones before a scenario's clock starts.

mod cache;
mod child;
pub mod clock;
mod error;
mod folder;
mod guardian;
pub mod jvm;
pub mod kernel;
mod log;
mod mark;
pub mod maven;
mod service;
pub mod shortage;
mod tool;
mod user_command;

#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::Command;
use std::sync::OnceLock;

pub use cache::{Cache, digest};
pub use child::{Child, printable_tail, tail};
pub use error::{Context, EnvError};
pub use folder::{TempFolder, write_file};
pub use guardian::shut_down;
pub use service::{Service, shell_output};
pub use shortage::Shortage;
pub use tool::Tool;
pub use user_command::UserCommand;

/// Tells the user, in one line on standard error, why the run waits or differs from what they asked.
pub fn notice(text: &str) {
    // A closed standard error is no reason to stop.
    let _ = writeln!(std::io::stderr(), "note: {text}");
}

pub fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let output =
            Command::new("/bin/sh").args(["-c", "PATH=$PATH:/bin:/usr/bin; uname -n"]).output();
        output.map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned()).unwrap_or_default()
    })
}
