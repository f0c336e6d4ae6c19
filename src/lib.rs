//! Conformance and chaos tests for Apache RocketMQ push consumers.

mod broker;
#[cfg(feature = "cli")]
pub mod cli;
mod consumer;
mod contract;
mod history;
mod input;
mod names;
mod net;
mod operator;
mod protocol;
mod remoting;
mod report;
mod run;
mod scenario;
mod tap;
mod wire;
mod world;
