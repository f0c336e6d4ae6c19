//! The edits to try on a scenario, the boldest first.
//!
//! Within a pass, an edit that succeeds leaves the later ones meaningful: lists are worked through
//! from their end.

use serde_json::Value as Json;

use super::edit::{Edit, Share};
use crate::scenario::Scenario;

pub const ALL: [fn(&Scenario) -> Vec<Edit>; 4] = [parts, keys, numbers, neighbours];

const SHARES: [Share; 4] = [Share::AllButOne, Share::OneIn(2), Share::OneIn(4), Share::OneIn(16)];

/// Without these a scenario grows longer, or a rule applies more widely.
const KEPT_KEYS: [&str; 4] = ["within", "attempt", "messages", "count"];

fn parts(scenario: &Scenario) -> Vec<Edit> {
    let steps = scenario.steps.len();
    let sections = ["jitter", "consumers", "broker", "consumer"];
    let sections = sections.map(|key| Edit::Unset(String::new(), key.into()));
    let rules = (0..scenario.listener.len()).rev().map(Edit::RemoveRule);
    let tails = (1..4).map(|quarters| Edit::RemoveSteps(steps * quarters / 4..steps));
    let singles = (0..steps).rev().map(|index| Edit::RemoveSteps(index..index + 1));
    let consumers = scenario.members().into_iter().rev().map(|it| Edit::RemoveConsumer(it.name));
    let topics = scenario.topics.keys().rev().cloned().map(Edit::RemoveTopic);
    let edits = sections.into_iter().chain(rules).chain(tails).chain(singles);
    edits.chain(consumers).chain(topics).collect()
}

/// Some steps can go only together, such as a stop and the start that follows it.
fn neighbours(scenario: &Scenario) -> Vec<Edit> {
    let of = |second| [Edit::JoinWaits(second), Edit::RemoveSteps(second - 1..second + 1)];
    (1..scenario.steps.len()).rev().flat_map(of).collect()
}

fn keys(scenario: &Scenario) -> Vec<Edit> {
    let json = serde_json::to_value(scenario).unwrap_or_default();
    let mut edits = Vec::new();
    for section in ["consumers", "broker", "consumer", "topics", "listener", "steps"] {
        collect_keys(&json[section], format!("/{section}"), &mut edits);
    }
    edits
}

fn collect_keys(json: &Json, at: String, edits: &mut Vec<Edit>) {
    match json {
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_keys(item, format!("{at}/{index}"), edits);
            }
        }
        Json::Object(map) => {
            for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
                if !KEPT_KEYS.contains(&key.as_str()) {
                    edits.push(Edit::Unset(at.clone(), key.clone()));
                }
                collect_keys(value, format!("{at}/{key}"), edits);
            }
        }
        _ => {}
    }
}

fn numbers(scenario: &Scenario) -> Vec<Edit> {
    let mut edits = Vec::new();
    for share in SHARES {
        edits.extend(scenario.topics.keys().map(|topic| Edit::FewerQueues(topic.clone(), share)));
        for step in (0..scenario.steps.len()).rev() {
            edits.extend([false, true].map(|from_front| Edit::Thin { step, share, from_front }));
            // Nobody cares for the last few seconds of a wait.
            edits.extend(
                (!matches!(share, Share::OneIn(4..))).then_some(Edit::Shorten(step, share)),
            );
        }
        for rule in 0..scenario.listener.len() {
            edits.extend([false, true].map(|attempts| Edit::Narrow { rule, share, attempts }));
        }
    }
    edits
}
