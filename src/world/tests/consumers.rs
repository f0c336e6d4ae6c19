//! The steps that act on consumers and their processes.

use super::*;
use crate::history::ProcessChange::{Exited, Killed, Launched, Paused, Unpaused};
use crate::history::{Command, Request};

fn starts(history: &History) -> Vec<&crate::scenario::Member> {
    pick!(history, Kind::Commanded { command: Command::Start(member), .. } => &**member)
}

#[test]
fn start_waits_for_a_parked_pull_and_launch_does_not() {
    assert!((1000..3000).contains(&drain_time(&simulate("\nsteps: [{start: a}]"))));
    let launched = simulate("\nsteps: [{launch: a}, {produce: {}}]");
    assert_eq!(time_of(&launched, |kind| matches!(kind, Kind::Produced { .. })), 0);
}

#[test]
fn start_gives_up_on_a_surplus_member_soon_and_on_refused_pulls_late() {
    let history = simulate("\nsteps: [{start: a}, {start: b}]");
    let ends = pick!(history, at Kind::Waited { met, .. } => *met);
    assert!(ends[1].1 && (5000..8000).contains(&(ends[1].0 - ends[0].0)), "{ends:?}");

    let refused =
        "\nsteps: [{fault: {request: pull, times: always, do: {answer: 25}}}, {start: a}]";
    let ends = pick!(simulate(refused), at Kind::Waited { met, .. } => *met);
    assert!(!ends[0].1 && (90_000..92_000).contains(&ends[0].0), "{ends:?}");
}

#[test]
fn a_step_that_finds_nothing_to_do_records_nothing() {
    let history = simulate(
        "
        steps:
          - stop: a
          - kill: a
          - pause: a
          - suspend: a
          - start: a
          - start: a
          - unpause: a
          - resume: a
          - start_server: broker-a
          - writable: broker-a",
    );
    assert_eq!(process_changes(&history), [Launched]);
    assert_eq!(pick!(history, Kind::Commanded { .. } | Kind::Server { .. } => ()).len(), 1);
}

#[test]
fn a_restart_takes_a_new_process_unless_told_otherwise() {
    let history =
        simulate("\nsteps: [{start: a}, {restart: a}, {restart_in_process: a}, {kill: a}]");
    assert_eq!(process_changes(&history), [Launched, Exited, Launched, Killed]);
    assert_eq!((starts(&history).len(), waits(&history)), (3, vec![true; 3]));
}

#[test]
fn a_shared_process_exits_with_its_last_consumer() {
    let history = simulate(
        "
        consumers: {a: {process: p}, b: {process: p, group: audit}}
        steps: [{start: a}, {start: b}, {restart: a}, {stop: a}, {wait: 10s}, {stop: b}]",
    );
    assert_eq!(process_changes(&history), [Launched, Exited]);
    assert!(time_of(&history, |it| matches!(it, Kind::Process { change: Exited, .. })) > 10_000);
}

#[test]
fn an_ended_process_is_heard_of_no_more() {
    for step in ["kill", "stop"] {
        let history = simulate(&format!(
            "\nlistener: [{{takes: 20s}}]\nsteps: [{{produce: {{}}}}, {{start: a}}, {{{step}: a}}, {{wait: 1m}}]"
        ));
        let is_end = |it: &Kind| matches!(it, Kind::Process { change: Killed | Exited, .. });
        let mut after = history.events.iter().skip_while(|event| !is_end(&event.kind));
        assert!(!after.any(|it| matches!(it.kind, Kind::Request { .. } | Kind::Outcome { .. })));
        assert_eq!(deliveries(&history), [0]);
    }
}

#[test]
fn a_paused_process_is_silent_until_the_drain_wakes_it() {
    let history = simulate("\nsteps: [{start: a}, {pause: a}, {produce: {}}, {wait: 20s}]");
    assert_eq!(process_changes(&history), [Launched, Paused, Unpaused]);
    let paused = time_of(&history, |it| matches!(it, Kind::Process { change: Paused, .. }));
    let signs = pick!(history, at Kind::Request { .. } | Kind::Call { .. } => ());
    assert!(!signs.iter().any(|it| (paused + 1..drain_time(&history)).contains(&it.0)));
    assert_eq!(deliveries(&history), [0]);
}

#[test]
fn a_command_wakes_a_paused_process() {
    let history = simulate("\nsteps: [{start: a}, {pause: a}, {stop: a}]");
    assert_eq!(process_changes(&history), [Launched, Paused, Unpaused, Exited]);
}

#[test]
fn a_new_identity_and_new_subscriptions_outlast_a_restart() {
    let history = simulate(
        "
        topics: {orders: {}, refunds: {}}
        consumers: {a: {subscribe: {orders: '*'}}}
        steps:
          - start: a
          - subscribe: {consumer: a, topic: refunds, tags: big}
          - unsubscribe: {consumer: a, topic: orders}
          - new_identity: a
          - restart: a",
    );
    let second = starts(&history)[1];
    assert_eq!(second.instance.as_deref(), Some("a-2"));
    assert_eq!(second.subscriptions, [("refunds".into(), "big".into())].into());
    let ids = pick!(history, Kind::Request { request: Request::Heartbeat { client_id, .. }, .. } => client_id);
    assert!(ids.last().unwrap().ends_with("@a-2"));
}

#[test]
fn the_drain_resumes_a_suspended_consumer() {
    let history =
        simulate("\nsteps: [{start: a}, {suspend: a}, {wait: 30s}, {produce: {}}, {wait: 30s}]");
    let resumed =
        time_of(&history, |it| matches!(it, Kind::Commanded { command: Command::Resume, .. }));
    assert!(resumed > 60_000 && time_of(&history, |it| matches!(it, Kind::Call { .. })) >= resumed);
}

#[test]
fn offsets_outlive_a_process_until_they_are_wiped() {
    let history = simulate(
        "
        consumer: {mode: broadcasting}
        steps:
          - produce: {}
          - start: a
          - damage_offsets: {consumer: a, how: wiped}
          - wait: 20s
          - restart: a
          - stop: a
          - damage_offsets: {consumer: a, how: wiped}
          - start: a",
    );
    assert_eq!(pick!(history, Kind::OffsetsDamaged { .. } => ()).len(), 1);
    assert_eq!(deliveries(&history), [0, 0]);
}
