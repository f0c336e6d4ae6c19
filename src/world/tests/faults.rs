//! Faults as steps, and the simulated network. The tap's own tests cover each effect.

use super::*;
use crate::history::{Answer, ConnectionChange, Request};

fn first_call_time(history: &History) -> u64 {
    time_of(history, |kind| matches!(kind, Kind::Call { .. }))
}

#[test]
fn a_fault_hits_the_send_back_of_its_queue_and_the_client_falls_back() {
    let history = simulate(
        "
        topics: {orders: {queues: 2}}
        listener: [{attempt: 1, then: fail}]
        steps:
          - fault: {request: send_back, consumer: a, topic: orders, queue: 1, do: {answer: 1}}
          - produce: {count: 2}
          - start: a
          - until: {fired: 1}
          - until: {succeeded: 0..2}",
    );
    assert_eq!(waits(&history), [true; 3]);
    let copies = pick!(history, Kind::Request { request: Request::Send(copy), .. } => copy);
    let [copy] = copies[..] else { panic!("{copies:?}") };
    assert_eq!((copy.message, copy.topic.as_str()), (Some(1), "%RETRY%workers"));
    assert_eq!(copy.origin_topic.as_deref(), Some("orders"));
    assert_eq!(&copy.content, pick!(history, Kind::Produced { content, .. } => content)[1]);
}

#[test]
fn nothing_crosses_a_partition_and_no_stale_member_survives_it() {
    for step in ["partition", "partition_outbound", "partition_inbound"] {
        let history = simulate(&format!(
            "
            steps:
              - start: a
              - {step}: a
              - wait: 25s
              - produce: {{}}
              - wait: 20s
              - heal
              - until: {{succeeded: 0}}
              - until: {{requests: members, count: 4}}"
        ));
        assert!(first_call_time(&history) > time_of(&history, |it| *it == Kind::Healed), "{step}");
        assert_eq!(waits(&history), [true; 3], "{step}");
        let lists =
            pick!(history, Kind::Reply { answer: Some(Answer::Members(ids)), .. } => ids.len());
        assert_eq!(lists.iter().max(), Some(&1), "{step}");
    }
}

#[test]
fn a_hold_delivers_everything_at_the_heal_on_the_same_connection() {
    let history =
        simulate("\nsteps: [{start: a}, {hold: a}, {produce: {}}, {wait: 2s}, heal, {wait: 2s}]");
    let healed = time_of(&history, |it| *it == Kind::Healed);
    assert!((healed..healed + 300).contains(&first_call_time(&history)));
    let changes = pick!(history, Kind::Connection { change, .. } => *change);
    assert_eq!(changes, [ConnectionChange::Opened; 2]);
}

#[test]
fn latency_delays_each_direction() {
    let history = simulate(
        "\nsteps: [{start: a}, {latency: {consumer: a, delay: 1s}}, {wait: 1s}, {produce: {}}, {wait: 9s}]",
    );
    let produced = time_of(&history, |it| matches!(it, Kind::Produced { .. }));
    assert!((1000..=1200).contains(&(first_call_time(&history) - produced)));
}

#[test]
fn stale_routes_hide_a_resize_until_the_heal() {
    let history = simulate(
        "
        steps:
          - start: a
          - stale_routes: name-server-1
          - resize: {queues: 2}
          - until: {pulling: 2, within: 2m}
          - heal
          - until: {pulling: 2, within: 2m}",
    );
    assert_eq!(waits(&history), [true, false, true]);
}
