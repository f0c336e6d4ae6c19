//! The reference consumer, which keeps every clause, and its mutants, which each make one mistake.

mod disk;
pub mod mutants;
mod policy;

use std::net::Ipv4Addr;
use std::rc::Rc;

pub use disk::Disk;
pub use policy::{Policy, Reference};

use crate::net::{Clock, Network};
use crate::protocol::{Command, DriverEnd, Report};

/// What a world lends to one process.
#[derive(Clone)]
pub struct Host {
    pub network: Rc<dyn Network>,
    pub clock: Clock,
    pub disk: Disk,
    pub pid: u32,
    pub ip: Ipv4Addr,
}

/// Runs one process until its commands end. Dropping the future kills the process.
pub async fn run(_host: Host, _policy: Rc<dyn Policy>, mut driver: DriverEnd) {
    while let Some(command) = driver.commands.recv().await {
        if let Command::Start(start) = command {
            let reason = "the reference consumer cannot consume yet".into();
            let _ = driver.reports.send(Report::Refused { consumer: start.consumer, reason });
        }
    }
}
