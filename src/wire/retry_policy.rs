//! The part of a group's configuration that says how long its gRPC consumers put a failure off.

use serde::{Deserialize, Serialize};

/// Times are in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupRetryPolicy {
    #[serde(rename = "type")]
    pub kind: RetryPolicyKind,
    #[serde(rename = "customizedRetryPolicy")]
    pub customized: CustomizedRetries,
    #[serde(rename = "exponentialRetryPolicy")]
    pub exponential: ExponentialRetries,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RetryPolicyKind {
    #[default]
    Customized,
    Exponential,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomizedRetries {
    pub next: Vec<i64>,
}

impl Default for CustomizedRetries {
    fn default() -> Self {
        let minutes = (1..=10).chain([20, 30, 60, 120]).map(|minutes| minutes * 60);
        Self { next: [1, 5, 10, 30].into_iter().chain(minutes).map(|it| it * 1000).collect() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExponentialRetries {
    pub initial: i64,
    pub max: i64,
    pub multiplier: i64,
}

impl Default for ExponentialRetries {
    fn default() -> Self {
        Self { initial: 5000, max: 7_200_000, multiplier: 2 }
    }
}
