//! A model of RocketMQ's name server and broker, which speaks their protocol.
//!
//! Each server is a state machine that takes requests and the time; `server` gives it sockets.

mod admin;
mod awkward;
mod catalogue;
mod census;
mod cluster;
mod filter;
mod inspect;
mod leases;
mod locks;
mod log;
mod members;
mod name_server;
mod offsets;
mod on_lookup;
mod pop;
mod pull;
mod replication;
mod send;
mod server;
mod service;
mod state;
mod timing;
mod withheld;

pub use census::Census;
pub use cluster::{ModelCluster, ModelOptions};

#[cfg(test)]
pub mod tests;
