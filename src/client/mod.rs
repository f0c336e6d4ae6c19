//! Vendors' clients: builds a driver around one, and runs it as a process.

mod conversation;
mod coverage;
mod go;
mod home;
mod java;
mod java_grpc;
mod java_local;
mod node;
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
use std::process::Command;

pub use conversation::Conversation;
pub use coverage::Meter;
pub use home::{damage_offsets, offsets_folder};
pub use java::READ_ONCE;
pub use process::Process;
pub use self_check::Blame;
pub use spec::{ClientSpec, Vendor};
pub use thread_times::{ThreadTime, ThreadTimes};

use crate::driver_protocol::{DriverClock, Hello};
use crate::host::clock::{self, Timebase};
use crate::host::{Cache, Context, EnvError, TempFolder};
use crate::input::secrets;
use crate::scenario::Declaration;
use program::{Program, Runner};

/// A driver that is built, and has said what its client can do.
#[derive(Debug)]
pub struct Driver {
    program: Program,
    hello: Hello,
    meter: Option<Meter>,
}

impl Driver {
    /// Builds the driver unless it is cached, and runs it once for its hello. This blocks.
    ///
    /// `flags` go to the ecosystem's build tool, or for Java to the JVM.
    pub fn prepare(vendor: &Vendor, flags: &[String]) -> Result<Self, EnvError> {
        flags.iter().for_each(|flag| secrets::learn_from_command(flag));
        let prepared = build(vendor, flags).and_then(|program| {
            let hello = probe(&program)?;
            Ok(Self { program, hello, meter: None })
        });
        prepared.map_err(|error| error.within(format!("cannot prepare the client {vendor}")))
    }

    /// The same, with a meter on the client's code.
    pub fn prepare_measured(vendor: &Vendor, flags: &[String]) -> Result<Self, EnvError> {
        let meter = Meter::new(vendor)?;
        let mut driver = Self::prepare(vendor, &[&meter.build_flags(), flags].concat())?;
        driver.program.environment.push(meter.variable());
        Ok(Self { meter: Some(meter), ..driver })
    }

    pub fn meter(&self) -> Option<&Meter> {
        self.meter.as_ref()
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
            DriverClock::Preload => clock::usable_speed(wanted),
            DriverClock::Own => wanted.max(1),
        }
    }

    /// Whether it claims to follow the virtual clock too.
    pub fn can_be_virtual(&self) -> bool {
        self.hello.clock == DriverClock::Preload || self.has_patched_runtime()
    }

    /// Whether hotfire's clocks were built into its language's runtime.
    pub fn has_patched_runtime(&self) -> bool {
        matches!(self.program.runner, Runner::PatchedGo(_))
    }

    /// Whether one process can serve several scenarios. Only a JVM's boot is worth saving.
    pub fn is_reusable(&self) -> bool {
        matches!(self.program.runner, Runner::Jvm) && !self.hello.declaration().fixed.is_grpc()
    }

    /// Starts a process that lives in `home`. [`Process::greet`] comes next.
    pub fn spawn(&self, home: &Path, log: &Path, timebase: Timebase) -> Result<Process, EnvError> {
        self.spawn_command(self.program.command(home)?, log, timebase)
    }

    /// The same for one that says hello again where it would have exited.
    pub fn spawn_reusable(
        &self,
        home: &Path,
        log: &Path,
        timebase: Timebase,
    ) -> Result<Process, EnvError> {
        let mut command = self.program.command(home)?;
        command.arg("reuse");
        self.spawn_command(command, log, timebase)
    }

    fn spawn_command(
        &self,
        mut command: Command,
        log: &Path,
        timebase: Timebase,
    ) -> Result<Process, EnvError> {
        let roster = match self.hello.clock {
            DriverClock::Preload => timebase.impose(&mut command)?,
            DriverClock::Wall | DriverClock::Own => timebase.announce(&mut command)?,
        };
        Process::spawn(command, roster, log)
    }
}

fn build(vendor: &Vendor, flags: &[String]) -> Result<Program, EnvError> {
    match vendor {
        Vendor::Java(source) => java::build(&Cache::of_user()?, source, flags),
        Vendor::Go(source) => go::build(&Cache::of_user()?, &go::REMOTING, source, flags),
        Vendor::Python(source) => {
            python::build(&Cache::of_user()?, &python::REMOTING, source, flags)
        }
        Vendor::Rust(source) => rust::build(&Cache::of_user()?, source, flags),
        Vendor::JavaGrpc(source) => java_grpc::build(&Cache::of_user()?, source, flags),
        Vendor::GoGrpc(source) => go::build(&Cache::of_user()?, &go::GRPC, source, flags),
        Vendor::PythonGrpc(source) => {
            python::build(&Cache::of_user()?, &python::GRPC, source, flags)
        }
        Vendor::NodeGrpc(source) => node::build(&Cache::of_user()?, source, flags),
        Vendor::Exec(line) => Program::of_user(line, flags),
    }
}

fn probe(program: &Program) -> Result<Hello, EnvError> {
    let home = TempFolder::home("probe")?;
    let mut command = program.command(home.path())?;
    Timebase::wall().announce(&mut command)?;
    let process = Process::spawn(command, None, &home.path().join("driver.log"))?;
    block_on(|| async move { Ok(process.greet().await?.1) })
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
