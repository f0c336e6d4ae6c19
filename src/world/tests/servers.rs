//! The steps that act on servers, topics and offsets.

use super::*;
use crate::history::ServerChange::{self, *};
use crate::history::{Answer, Request, code};

fn changes(history: &History) -> Vec<ServerChange> {
    pick!(history, Kind::Server { change, .. } => *change)
}

#[test]
fn the_drain_undoes_each_harm_and_producing_meanwhile_fails_at_once() {
    for (step, expected) in [
        ("kill_server", [Killed, Started]),
        ("stop_server", [Stopped, Started]),
        ("pause_server", [Paused, Unpaused]),
        ("read_only", [ReadOnly, Writable]),
    ] {
        let history = simulate(&format!(
            "\nsteps: [{{produce: {{}}}}, {{{step}: broker-a}}, {{produce: {{count: 2}}}}, {{launch: a}}]"
        ));
        assert_eq!(changes(&history), expected);
        let failed = pick!(history, at Kind::ProduceFailed { message, .. } => *message);
        assert_eq!(failed, [(0, 1), (0, 2)], "{step}");
        assert_eq!(deliveries(&history), [0], "{step}");
    }
}

#[test]
fn consumers_and_the_operator_follow_a_broker_that_moves() {
    let history = simulate(
        "\nsteps: [{start: a}, {move_server: broker-a}, {produce: {}}, {until: {succeeded: 0}}]",
    );
    assert_eq!((changes(&history), waits(&history)), (vec![Killed, Moved], vec![true; 2]));
}

#[test]
fn a_broker_that_moves_while_no_name_server_runs_stalls_the_scenario_once() {
    let history = simulate(
        "
        steps:
          - start: a
          - kill_server: name-server-1
          - move_server: broker-a
          - produce: {count: 50}
          - resize: {queues: 2}
          - reset_offset: {to: first}
          - trim: {below: 1}",
    );
    let failed = pick!(history, at Kind::ProduceFailed { .. } => ());
    assert!(failed.len() == 50 && failed[49].0 < 40_000);
    assert_eq!(pick!(history, Kind::OffsetReset { .. } | Kind::Trimmed { .. } => ()), []);
    assert_eq!(history.events.last().unwrap().kind, Kind::Finished { drained: true });
}

#[test]
fn a_slave_is_named_as_a_server_and_its_queues_by_their_broker() {
    let history = simulate(
        "
        broker: {slave: true}
        steps: [{produce: {}}, {kill_server: broker-a}, {start: a}, {wait: 1m}]",
    );
    let pulls = pick!(history, Kind::Request { server, request: Request::Pull(pull), .. } => (server, &pull.queue.broker));
    assert_eq!((pulls[0].0.as_str(), pulls[0].1.as_str()), ("broker-a-slave", "broker-a"));
}

#[test]
fn a_trim_stops_at_the_queues_end() {
    let history =
        simulate("\nsteps: [{produce: {count: 3}}, {trim: {below: 9}}, {produce: {}}, {start: a}]");
    assert_eq!(pick!(history, Kind::Trimmed { below, .. } => *below), [3]);
    assert!(pick!(history, Kind::Reply { code, .. } => *code).contains(&code::PULL_OFFSET_MOVED));
    assert_eq!(deliveries(&history), [3]);
}

#[test]
fn a_reset_replays_a_topic_on_both_generations() {
    for generation in ["4.x", "5.x"] {
        let history = simulate(&format!(
            "
            broker: {{generation: {generation}}}
            steps:
              - produce: {{count: 2}}
              - start: a
              - wait: 20s
              - reset_offset: {{to: first}}
              - until: {{delivered: 0..2, count: 2}}"
        ));
        assert_eq!(waits(&history), [true; 2], "{generation}");
    }
}

#[test]
fn a_topic_exists_from_its_step_and_keeps_the_queues_that_it_once_had() {
    let history = simulate(
        "
        topics: {orders: {queues: 3, exists: false}}
        steps:
          - start: a
          - create_topic: orders
          - create_topic: orders
          - resize: {queues: 1}
          - produce: {count: 2}",
    );
    let sets = pick!(history, Kind::TopicSet { topic, read_queues, .. } if topic == "orders" => *read_queues);
    assert_eq!(sets, [3, 1]);
    let ends = pick!(history, Kind::QueueEnd { queue, max, .. } if !queue.is_retry() => *max);
    assert_eq!(ends, [2, 0, 0]);
}

#[test]
fn a_server_keeps_its_name_through_changes_of_master_and_a_run_repeats() {
    let sections = "
        broker: {brokers: 8, slaves: 2}
        topics: {orders: {brokers: [broker-h]}}
        steps:
          - promote: broker-h-slave-2
          - start: a
          - link: {between: [a, broker-h-slave], do: {delay: 1s}}
          - produce: {count: 1}
          - until: {committed: 1}
          - promote: broker-h
          - wait: 1m";
    let history = simulate(sections);
    let mut pulled = pick!(history, Kind::Request { server, request: Request::Pull(it), .. } if it.queue.topic == "orders" => server.as_str());
    pulled.dedup();
    assert_eq!(pulled, ["broker-h-slave-2", "broker-h"]);
    assert_eq!(history, simulate(sections));
}

#[test]
fn a_lagging_slave_has_only_what_is_older_than_its_lag() {
    let history = simulate(
        "
        broker: {slaves: 1}
        steps:
          - link: {between: [broker-a-slave, broker-a], do: {delay: 10s}}
          - produce: {count: 2}
          - wait: 5s
          - produce: {count: 3}
          - wait: 6s
          - promote: broker-a-slave",
    );
    let lost = pick!(history, Kind::TailLost { offsets, messages, .. } => (offsets.clone(), messages.clone()));
    assert_eq!(lost, [(2..5, vec![2, 3, 4])]);
}

#[test]
fn a_fault_on_one_link_or_address_leaves_the_other_broker_alone() {
    for fault in [
        "link: {between: [a, broker-a], do: cut}",
        "link: {between: [a, broker-a], do: hold}",
        "dead_address: broker-a",
    ] {
        let history = simulate(&format!(
            "
            broker: {{brokers: 2}}
            steps: [start: a, wait: 5s, {fault}, produce: {{count: 2}}, wait: 20s]"
        ));
        let calls = pick!(history, at Kind::Call { messages, .. } => messages[0].message.unwrap());
        let before_healing = calls.iter().map(|&(at, id)| (id, at < drain_time(&history)));
        assert_eq!(Vec::from_iter(before_healing), [(1, true), (0, false)], "{fault}");
    }
}

#[test]
fn a_name_server_drops_a_broker_that_it_has_not_heard_for_two_minutes() {
    let history = simulate(
        "
        broker: {brokers: 2}
        steps: [start: a, link: {between: [broker-b, name-server-1], do: cut}, wait: 4m]",
    );
    let routes = pick!(history, at Kind::Reply { answer: Some(Answer::Route(it)), .. } => it.len());
    let dropped = routes.iter().find(|it| it.1 == 1).unwrap().0;
    assert!((120_000..160_000).contains(&dropped), "{dropped}");
}
