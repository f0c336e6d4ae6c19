//! Scenarios: plain data that says what to run.

mod amount;
mod broker;
mod fault;
mod listener;
mod model;
mod needs;
mod numbers;
mod settings;
mod settings_text;
mod step;
mod suggest;
mod units;

pub use amount::{Count, Wait};
pub use broker::{BrokerSettings, DelayLevels, Generation, SLAVE};
pub use fault::{Effect, Fault, RequestKind, Times};
pub use listener::{Action, Mutation, Rule};
pub use model::{
    CLIENTS_OWN_INSTANCE, Consumer, DEFAULT_GROUP, Expect, FORMAT, Member, Scenario, Topic,
};
pub use needs::{Capability, Declaration, Need};
pub use numbers::Numbers;
pub use settings::{Domain, Setting, Settings, StartFrom, Value};
pub use settings_text::plain;
pub use step::{
    Compression, Damage, DamageOffsets, End, Latency, Produce, Release, ResetOffset, Resize, Step,
    Subscribe, Trim, Unsubscribe, Until,
};
pub use suggest::unknown;
pub use units::{Size, Span};
