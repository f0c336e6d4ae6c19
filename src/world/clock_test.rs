//! Finds out whether a client's timers follow a clock, before any scenario relies on that.
//!
//! An idle consumer has timers for its heartbeat, its route and its rebalance. If their requests
//! keep coming while nothing else happens, those timers run on the scenario's clock.

use crate::history::{History, Kind, Request};
use crate::scenario::{Declaration, Scenario};

const SCENARIO: &str = r#"{"format": 1, "name": "clock-test", "topics": {"orders": {"queues": 1}},
    "steps": [{"launch": "a"}, {"wait": "150s"}]}"#;
/// In milliseconds. Each is twice the usual period of those timers.
const WINDOWS: [std::ops::Range<u64>; 2] = [30_000..90_000, 90_000..150_000];
/// The faster clock is tried at this speed, whichever the run has.
pub const SPEED: u32 = 50;

pub fn scenario(declaration: &Declaration) -> Scenario {
    let mut scenario: Scenario =
        serde_json::from_str(SCENARIO).expect("every test of a real client runs it");
    declaration.impose_kind(&mut scenario.consumer);
    scenario
}

pub fn timers_followed(history: &History) -> bool {
    // Commits are so frequent that a spinning client on the wall's clock would fill each window.
    let is_timed = |kind: &Kind| match kind {
        Kind::Request { request, .. } => {
            !matches!(request, Request::Pull(_) | Request::Receive(_) | Request::Commit { .. })
        }
        _ => false,
    };
    let has_request = |window: &std::ops::Range<u64>| {
        history.events.iter().any(|event| window.contains(&event.at_ms) && is_timed(&event.kind))
    };
    WINDOWS.iter().all(has_request)
}
