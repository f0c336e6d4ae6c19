//! The reference consumer that holds leases: its loops of receives, and what it does with each message.
//!
//! `Server` is all that depends on the protocol.

mod calls;
mod channel;
mod fifo;
mod grpc;
mod member;
mod policy;
mod pop;
mod receive;
mod server;
mod simple;

pub use member::LeaseMember;
pub use policy::{AfterFailure, LeasePolicy};
pub use server::Held;
