//! The retry policy that a proxy gives to a group's gRPC consumers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BrokerSettings, Span};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Backoff {
    /// The delay after each attempt. Later attempts have the last.
    Customized(Vec<Span>),
    Exponential(Exponential),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exponential {
    pub initial: Span,
    pub max: Span,
    pub multiplier: u32,
}

impl BrokerSettings {
    /// The delay levels serve where no policy is given. By default, they are a group's usual policy.
    pub fn retry_policy(&self) -> Backoff {
        let levels =
            (1..=self.delay_levels.count()).map(|level| Span(self.delay_levels.delay(level)));
        self.backoff.clone().unwrap_or_else(|| Backoff::Customized(levels.collect()))
    }
}
