//! Consumers whose application polls, as with Java's `DefaultLitePullConsumer`.
//!
//! A poll is a listener call. When it fails, the application seeks back to the first failed record,
//! so each queue is worked in order and nothing is sent back.

pub mod clauses;
mod progress;
