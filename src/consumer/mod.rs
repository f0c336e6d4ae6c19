//! The reference consumer, which keeps every clause, and its mutants, which each make one mistake.
//!
//! Each consumer of a process has its own connections, routes and heartbeat. Brokers keep
//! membership by group and connection, so two groups may use one client id. A listener is given a
//! copy of each message, so nothing that it changes reaches the cache or a send-back.

mod assignment;
mod concurrent;
mod config;
mod disk;
mod heartbeat;
mod leases;
mod listener;
mod locks;
mod member;
pub mod mutants;
mod offsets;
mod open;
mod orderly;
mod policy;
mod polls;
mod process;
mod pull;
mod rebalance;
mod routes;
mod send_back;
mod sweep;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;
use std::rc::Rc;

pub use disk::Disk;
pub use policy::{Policy, Reference};
pub use process::run;

use crate::net::{Clock, Network};

/// What a world lends to one process.
#[derive(Clone)]
pub struct Host {
    pub network: Rc<dyn Network>,
    pub clock: Clock,
    pub disk: Disk,
    pub pid: u32,
    pub ip: Ipv4Addr,
}
