//! Vendors' clients: builds a driver around one, and runs it as a process.

mod conversation;
mod go;
mod home;
mod java;
mod java_local;
mod process;
mod program;
mod python;
mod rust;
mod scratch;
mod self_check;
mod sources;
mod spec;
mod thread_times;

#[cfg(test)]
mod tests;

use std::path::Path;

pub use home::damage_offsets;
pub use process::Process;
pub use self_check::Blame;
pub use spec::{ClientSpec, Vendor};
pub use thread_times::{ThreadTime, ThreadTimes};

use crate::driver_protocol::{DriverClock, HarnessEnd, Hello};
use crate::host::{Cache, Context, EnvError, TempFolder, fast_clock};
use crate::input::secrets;
use crate::net::Pace;
use crate::scenario::Declaration;
use program::Program;

/// A driver that is built, and has said what its client can do.
#[derive(Debug)]
pub struct Driver {
    program: Program,
    hello: Hello,
}

impl Driver {
    /// Builds the driver unless it is cached, and runs it once for its hello. This blocks.
    ///
    /// `flags` go to the ecosystem's build tool, or for Java to the JVM.
    pub fn prepare(vendor: &Vendor, flags: &[String]) -> Result<Self, EnvError> {
        flags.iter().for_each(|flag| secrets::learn_from_command(flag));
        let prepared = build(vendor, flags).and_then(|program| {
            let hello = probe(&program)?;
            Ok(Self { program, hello })
        });
        prepared.map_err(|error| error.within(format!("cannot prepare the client {vendor}")))
    }

    /// The client's name and version, in the driver's words.
    pub fn client(&self) -> &str {
        &self.hello.client
    }

    pub fn declaration(&self) -> Declaration {
        self.hello.declaration()
    }

    /// A fingerprint of the client's artifact, such as `sha256:…`.
    pub fn digest(&self) -> &str {
        &self.program.digest
    }

    /// The speed at which this driver can run here: `wanted`, or else 1.
    pub fn usable_speed(&self, wanted: u32) -> u32 {
        match self.hello.clock {
            DriverClock::Wall => 1,
            DriverClock::Preload => fast_clock::usable_speed(wanted),
            DriverClock::Own => wanted.max(1),
        }
    }

    /// Starts a process that lives in `home`, and waits until it is warm and has said hello.
    ///
    /// If the driver breaks the protocol later, the last report is `Broken`. If the reports end
    /// without one, the process has ended or is about to.
    pub async fn launch(
        &self,
        home: &Path,
        log: &Path,
        pace: Pace,
    ) -> Result<(Process, HarnessEnd), EnvError> {
        if self.usable_speed(pace.speed) != pace.speed {
            let problem = format!("{} cannot run at speed {}", self.client(), pace.speed);
            return Err(EnvError::new(problem).advise("use `--speed 1`"));
        }
        let command = || self.program.command(home, pace, self.hello.clock);
        let (process, end, _) = Process::start(command, log).await?;
        Ok((process, end))
    }
}

fn build(vendor: &Vendor, flags: &[String]) -> Result<Program, EnvError> {
    match vendor {
        Vendor::Java(source) => java::build(&Cache::of_user()?, source, flags),
        Vendor::Go(source) => go::build(&Cache::of_user()?, source, flags),
        Vendor::Python(source) => python::build(&Cache::of_user()?, source, flags),
        Vendor::Rust(source) => rust::build(&Cache::of_user()?, source, flags),
        Vendor::Exec(line) => Program::of_user(line, flags),
    }
}

fn probe(program: &Program) -> Result<Hello, EnvError> {
    let home = TempFolder::home("probe")?;
    let command = || program.command(home.path(), Pace::starting_now(1), DriverClock::Wall);
    let log = home.path().join("driver.log");
    block_on(|| async { Ok(Process::start(command, &log).await?.2) })
}

/// Runs `task` on a thread of its own, since the caller may be inside a runtime.
fn block_on<T: Send, F: Future<Output = Result<T, EnvError>>>(
    task: impl FnOnce() -> F + Send,
) -> Result<T, EnvError> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.context("cannot start a runtime")?.block_on(task())
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
