//! Whole scenarios with the reference consumer, seen through their histories.

mod consumers;
mod faults;
mod listener;
mod rogues;
mod runs;
mod servers;

use super::{Attempt, Testbed, TestbedOptions, execute};
use crate::history::{History, Kind, ProcessChange};
use crate::names::MessageId;
use crate::scenario::{self, Scenario};

/// What `$value` is for each event that matches. With `at`, each comes with its time in ms.
macro_rules! pick {
    ($history:expr, at $pattern:pat $(if $guard:expr)? => $value:expr) => {
        Vec::from_iter($history.events.iter().filter_map(|event| match &event.kind {
            $pattern $(if $guard)? => Some((event.at_ms, $value)),
            _ => None,
        }))
    };
    ($history:expr, $pattern:pat $(if $guard:expr)? => $value:expr) => {
        Vec::from_iter(pick!($history, at $pattern $(if $guard)? => $value).into_iter().map(|it| it.1))
    };
}
use pick;

/// A scenario from its sections. Unless it says otherwise, it has the one queue of `orders`.
fn scenario(sections: &str) -> Scenario {
    let indent = sections.lines().nth(1).map_or(0, |line| line.len() - line.trim_start().len());
    let lines: Vec<_> = sections.lines().map(|line| line.get(indent..).unwrap_or("")).collect();
    let topics = if sections.contains("topics:") { "" } else { "topics: {orders: {}}" };
    let text = format!("format: 1\nname: test\n{topics}\n{}", lines.join("\n"));
    scenario::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

fn simulate(sections: &str) -> History {
    run_on(TestbedOptions::default(), &scenario(sections))
}

fn run_on(options: TestbedOptions, scenario: &Scenario) -> History {
    let testbed = Testbed::prepare(options).unwrap();
    let history =
        execute(scenario, &testbed, Attempt::default()).unwrap_or_else(|it| panic!("{it}"));
    assert!(history.events.is_sorted_by_key(|event| event.at_ms));
    history
}

fn deliveries(history: &History) -> Vec<MessageId> {
    let calls = pick!(history, Kind::Call { messages, .. } => messages);
    calls.into_iter().flatten().map(|it| it.message.unwrap()).collect()
}

fn process_changes(history: &History) -> Vec<ProcessChange> {
    pick!(history, Kind::Process { change, .. } => change.clone())
}

fn waits(history: &History) -> Vec<bool> {
    pick!(history, Kind::Waited { met, .. } => *met)
}

fn time_of(history: &History, is_it: impl Fn(&Kind) -> bool) -> u64 {
    history.events.iter().find(|event| is_it(&event.kind)).expect("no such event").at_ms
}

fn drain_time(history: &History) -> u64 {
    time_of(history, |kind| *kind == Kind::Draining)
}
