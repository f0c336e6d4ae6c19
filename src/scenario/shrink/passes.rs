//! The edits to try on a scenario, the boldest first.
//!
//! Within a pass, an edit that succeeds leaves the later ones meaningful: lists are worked through
//! from their end.

use serde_json::Value as Json;

use super::edit::{Edit, Share};
use crate::scenario::Scenario;

pub const ALL: [fn(&Scenario) -> Vec<Edit>; 7] =
    [tails, participants, runs_of_steps, single_steps, sections, keys, numbers];

const SHARES: [Share; 4] = [Share::AllButOne, Share::OneIn(2), Share::OneIn(4), Share::OneIn(16)];
const RUN: usize = 3;

/// Without these a scenario grows longer, or a rule applies more widely.
const KEPT_KEYS: [&str; 4] = ["within", "attempt", "messages", "count"];

fn tails(scenario: &Scenario) -> Vec<Edit> {
    let count = scenario.steps.len();
    (1..4).map(|quarters| Edit::RemoveSteps(count * quarters / 4..count)).collect()
}

fn participants(scenario: &Scenario) -> Vec<Edit> {
    let consumers = scenario.members().into_iter().rev().map(|it| Edit::RemoveConsumer(it.name));
    let topics = scenario.topics.keys().rev().cloned().map(Edit::RemoveTopic);
    consumers
        .chain(topics)
        .chain((0..scenario.listener.len()).rev().map(Edit::RemoveRule))
        .collect()
}

fn runs_of_steps(scenario: &Scenario) -> Vec<Edit> {
    let runs = if scenario.steps.len() > 3 * RUN { scenario.steps.len() / RUN } else { 0 };
    (0..runs).rev().map(|run| Edit::RemoveSteps(run * RUN..(run + 1) * RUN)).collect()
}

fn single_steps(scenario: &Scenario) -> Vec<Edit> {
    (0..scenario.steps.len()).rev().map(|index| Edit::RemoveSteps(index..index + 1)).collect()
}

fn sections(_: &Scenario) -> Vec<Edit> {
    ["consumers", "broker", "consumer"].map(|key| Edit::Unset(String::new(), key.into())).into()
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
