//! Finds out whether a client's timers follow a clock, before any scenario relies on that.
//!
//! An idle consumer has timers for its heartbeat, its route and its rebalance. If their requests
//! keep coming while nothing else happens, those timers run on the scenario's clock.

use smol_str::ToSmolStr;

use super::machine::process_names;
use crate::history::{History, Kind, Request};
use crate::host::EnvError;
use crate::scenario::{Declaration, Scenario, Step};

const SCENARIO: &str = r#"{"format": 1, "name": "clock-test", "topics": {"orders": {"queues": 1}},
    "steps": [{"wait": "150s"}]}"#;
/// In milliseconds. Each is twice the usual period of those timers.
const WINDOWS: [std::ops::Range<u64>; 2] = [30_000..90_000, 90_000..150_000];
/// The faster clock is tried at this speed, whichever the run has.
pub const SPEED: u32 = 50;

/// With a consumer for each of the run's clients.
pub fn scenario(declaration: &Declaration, clients: usize) -> Scenario {
    let mut scenario: Scenario =
        serde_json::from_str(SCENARIO).expect("every test of a real client runs it");
    scenario.steps.splice(..0, ('a'..).take(clients).map(|it| Step::Launch(it.to_smolstr())));
    declaration.impose_kind(&mut scenario.consumer);
    scenario
}

/// A consumer that does not start has no timers, and at the wall's speed a run would need hours to say so.
pub fn timers_followed(history: &History) -> Result<bool, EnvError> {
    for event in &history.events {
        if let Kind::Completed { refused: Some(reason), .. } = &event.kind {
            let problem = format!("{} refuses to start a plain consumer", history.header.client);
            return Err(EnvError::new(format!("{problem}: {reason}"))
                .advise("if it starts only with a scenario's settings, give it `--speed 1`"));
        }
    }
    Ok(process_names(&history.header.scenario).iter().all(|name| followed_in(history, name)))
}

fn followed_in(history: &History, name: &str) -> bool {
    // Commits are so frequent that a spinning client on the wall's clock would fill each window.
    let is_timed = |kind: &Kind| match kind {
        Kind::Request { process, request, .. } if process == name => {
            !matches!(request, Request::Pull(_) | Request::Receive(_) | Request::Commit { .. })
        }
        _ => false,
    };
    let has_request = |window: &std::ops::Range<u64>| {
        history.events.iter().any(|event| window.contains(&event.at_ms) && is_timed(&event.kind))
    };
    WINDOWS.iter().all(has_request)
}
