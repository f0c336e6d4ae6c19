//! Outages, deploys and bounds, as a user of a client would write them.

use crate::kit::{Kit, Run};

fn run(rest: &str) -> (Kit, Run) {
    let kit = Kit::new();
    kit.write("it.yaml", format!("format: 1\nname: it\ntopics: {{orders: {{queues: 2}}}}\n{rest}"));
    let run = kit.run("run it.yaml --strict");
    (kit, run)
}

/// The times of the events of one kind.
fn times(kit: &Kit, kind: &str) -> Vec<u64> {
    let history = kit.read("hotfire-out/histories/it.jsonl");
    let events =
        history.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    events.filter(|it| it["event"] == kind).map(|it| it["at_ms"].as_u64().unwrap()).collect()
}

#[test]
fn an_outage_makes_dead_letters_only_of_what_runs_out_of_retries_in_it() {
    // The retries come after 10 s and 30 s more, so only the calls at about 15 s and 25 s fail thrice.
    let outage = |most| {
        run(&format!(
            "consumer: {{max_retries: 2}}\nlistener: [{{during: 10s..72s, then: fail}}]\n\
             steps: [start: a, wait: 3s, produce: {{count: 8, every: 10s}}]\nexpect: {{dead_lettered: {most}}}"
        ))
    };
    outage(2).1.exits(0).says("6 consumed, 2 dead-lettered");
    outage(1).1.exits(1).says("2 dead letters (messages 1, 2)");
}

#[test]
fn calls_vary_over_their_range_and_the_drain_does_not_shorten_a_bounded_one() {
    let slow = |limit| {
        run(&format!(
            "listener: [takes: 10s..30s]\nsteps: [start: a, produce: {{count: 10}}]\nexpect: {{drained_within: {limit}}}"
        ))
    };
    let (kit, passed) = slow("31s");
    passed.exits(0);
    let (began, ended) = (times(&kit, "call"), times(&kit, "outcome"));
    assert!(ended[0] - began[0] < 13_000 && ended[9] - began[9] > 24_000, "{began:?} {ended:?}");
    slow("20s").1.exits(1).says("`drained_within`");
}

#[test]
fn a_stop_that_outlasts_its_grace_is_a_kill_and_its_calls_are_duplicates() {
    let deploy = |grace, most| {
        run(&format!(
            "stop_grace: {grace}\nconsumer: {{shutdown_wait: 1m}}\nlistener: [{{attempt: 1, takes: 20s}}]\n\
             steps: [start: a, produce: {{count: 3}}, until: {{delivered: 0..3}}, restart: a]\nexpect: {{duplicates: {most}}}"
        ))
    };
    deploy("30s", 0).1.exits(0);
    deploy("5s", 3).1.exits(0);
    let (kit, cut_off) = deploy("5s", 2);
    cut_off.exits(1).says("3 duplicates (of messages 0 to 2)");
    assert!(kit.read("hotfire-out/histories/it.jsonl").contains("\"killed\""));
}

#[test]
fn a_delayed_message_is_stored_and_owed_after_its_delay_and_a_brokers_restart() {
    let (kit, run) = run(
        "steps: [start: a, produce: {count: 3, delay_level: 5}, produce: {delay_level: 2}, produce: {}, \
         wait: 10s, kill_server: broker-a, wait: 5s, start_server: broker-a]",
    );
    run.exits(0);
    let stored = Vec::from_iter(times(&kit, "produced").iter().map(|at| (at / 5000).min(12)));
    assert_eq!((stored, times(&kit, "call").len()), (vec![0, 1, 12, 12, 12], 5));
}

#[test]
fn a_range_that_is_none_is_refused() {
    for (rule, cause) in [
        ("during: 10s", "to a later one"),
        ("during: 10s..", "lacks one of its ends"),
        ("takes: 2s..1s", "shorter time comes first"),
    ] {
        run(&format!("listener: [{rule}]\nsteps: [start: a]")).1.exits(2).says(cause);
    }
    run("steps: [produce: {delay_level: 19}]").1.exits(2).says("from 1 to 18");
}
