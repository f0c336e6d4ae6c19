//! A model of RocketMQ's name server and broker, which speaks their protocol.
//!
//! Each server is a state machine that takes requests and the time; `server` gives it sockets.

mod admin;
mod cluster;
mod locks;
mod log;
mod members;
mod name_server;
mod offsets;
mod pull;
mod replication;
mod send;
mod server;
mod service;
mod state;
mod timing;

pub use cluster::{ModelCluster, ModelOptions};

#[cfg(test)]
pub mod tests;
