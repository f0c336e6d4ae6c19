//! What looks like a breach and is none, each beside the nearest history that is one.
//!
//! The histories are those of an imaginary client, written with [`script::Script`]. It has the
//! habits of the Java and Go clients, and shares no code with the reference consumer.

mod broadcast;
mod delivery;
mod doubt;
mod expiry;
mod flow;
mod indices;
mod mangled;
mod offset;
mod orderly;
mod races;
mod rebalance;
mod retry;
mod script;
mod sound;
mod start;
mod subscription;
mod summaries;
mod timer;
mod track;

mod prelude {
    pub use super::script::*;
    pub use crate::contract::Fate;
    pub use crate::contract::Level::{Must, Should};
    pub use crate::history::{Kind, Outcome, ProcessChange, Request, Returned, ServerChange};
    pub use crate::scenario::{Effect, RequestKind, SLAVE};
}
