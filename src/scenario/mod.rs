//! Scenarios: plain data that says what to run.

mod broker;
mod units;

pub use broker::{BrokerSettings, DelayLevels, Generation, SLAVE};
pub use units::{Size, Span};
