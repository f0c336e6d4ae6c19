//! The listener's script.

use super::*;
use crate::history::{Outcome, Returned};

fn results(history: &History) -> Vec<Returned> {
    pick!(history, Kind::Outcome { outcome, .. } => outcome.result)
}

#[test]
fn each_attempt_follows_the_first_rule_that_matches() {
    let history = simulate(
        "
        broker: {delay_levels: 1s}
        listener:
          - {attempt: 1, then: throw}
          - {attempt: 1..3, then: return_null}
          - {messages: 0, attempt: 3, takes: 7s, then: fail}
        steps: [{produce: {}}, {start: a}, {until: {succeeded: 0}}]",
    );
    use Returned::*;
    assert_eq!(results(&history), [Throw, Null, Fail, Success]);
    let times = pick!(history, at Kind::Call { .. } | Kind::Outcome { .. } => ());
    assert_eq!((times[1].0 - times[0].0, times[5].0 - times[4].0), (0, 7000));
}

#[test]
fn attempts_count_by_group_and_under_broadcasting_by_member() {
    let history = simulate(
        "
        broker: {delay_levels: 1s}
        consumers:
          a: {}
          b: {}
          c: {group: all, settings: {mode: broadcasting}}
          d: {group: all, settings: {mode: broadcasting}}
        listener: [{attempt: 1, then: hang}]
        steps: [{produce: {}}, {start: a}, {kill: a}, {start: b}, {start: c}, {start: d}, {wait: 5s}]",
    );
    let ends = pick!(history, at Kind::Outcome { call, .. } => *call);
    let in_drain: Vec<_> = ends.iter().map(|it| (it.1, it.0 == drain_time(&history))).collect();
    assert_eq!(in_drain, [(1, false), (2, true), (3, true)]);
}

#[test]
fn a_batch_follows_a_rule_for_any_of_its_messages() {
    let history = simulate(
        "
        consumer: {batch_size: 4}
        listener: [{messages: 3, attempt: 1, ack: 2, delay_level: 1}]
        steps: [{produce: {count: 4}}, {start: a}, {until: {succeeded: 0..4}}]",
    );
    let first = pick!(history, Kind::Outcome { outcome, .. } => *outcome)[0];
    assert_eq!(first, Outcome { ack_index: Some(1), delay_level: Some(1), ..Outcome::default() });
    assert_eq!(deliveries(&history), [0, 1, 2, 3, 2, 3]);
}

#[test]
fn release_ends_the_named_calls_and_the_drain_ends_the_rest() {
    let history = simulate(
        "
        listener: [{messages: 2, attempt: 1, takes: 10m, then: throw}, {attempt: 1, then: hang}]
        steps:
          - produce: {count: 3}
          - start: a
          - release: {messages: 1..3, then: fail}
          - wait: 5s",
    );
    let ends = pick!(history, at Kind::Outcome { call, outcome } => (*call, outcome.result));
    let drain = drain_time(&history);
    assert!(ends[0].0 < drain && ends[0].1 == (1, Returned::Fail));
    assert_eq!(ends[1..3], [(drain, (0, Returned::Success)), (drain, (2, Returned::Throw))]);
}

#[test]
fn a_message_stops_failing_32_attempts_into_the_drain() {
    let history = simulate(
        "
        consumer: {orderly: true, suspend_time: 100ms}
        listener: [{then: fail}]
        steps: [{produce: {}}, {start: a}]",
    );
    let in_drain = history.events.iter().skip_while(|event| event.kind != Kind::Draining);
    assert_eq!(in_drain.filter(|event| matches!(event.kind, Kind::Call { .. })).count(), 33);
    assert_eq!(results(&history).last(), Some(&Returned::Success));
}

#[test]
fn a_dead_letter_is_recorded_once_with_its_content() {
    let history = simulate(
        "
        consumer: {max_retries: 2}
        listener: [{then: fail}]
        steps: [{produce: {tag: paid, properties: {shop: '7'}}}, {start: a}]",
    );
    let produced = pick!(history, Kind::Produced { content, .. } => content)[0];
    let letters = pick!(history, Kind::DeadLetter { message, reconsume_times, content, .. } => (*message, *reconsume_times, content));
    assert_eq!(letters, [(Some(0), 3, produced)]);
}
