//! Frames over the world's sockets: one connection, and a client that holds several.

mod client;
mod connection;

pub use client::{Client, ClientEvent, ClientOptions, Reach, RemotingError};
pub use connection::{Outbox, pump, pump_watching};

#[cfg(test)]
mod tests;
