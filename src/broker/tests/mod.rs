//! The model's behaviour, as a client meets it.

mod awkward;
mod faults;
mod live;
mod membership;
mod offsets;
mod pulls;
mod retries;
pub mod rig;
