//! A run as a whole: its frame, its limits and its worlds.

use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::*;
use crate::consumer::Policy;
use crate::history::{Recorder, Request, Timing};
use crate::scenario::Generation;
use crate::world::lineup::Client;
use crate::world::{Cause, TestbedError};

const BUSY: &str = "
    topics: {orders: {queues: 4}}
    broker: {brokers: 2, delay_levels: 1s}
    listener: [{messages: 0..10, attempt: 1, takes: 300ms, then: fail}]
    steps:
      - start: a
      - produce: {count: 60, every: 250ms}
      - start: b
      - partition: a
      - wait: 4s
      - heal
      - kill: b
      - until: {succeeded: 0..60, within: 10m}";

fn on(client: &str, broker: &str) -> TestbedOptions {
    let (clients, broker) = (vec![client.into()], Some(broker.into()));
    TestbedOptions { clients, broker, ..TestbedOptions::default() }
}

#[test]
fn a_run_begins_with_its_topics_and_ends_with_the_brokers_offsets() {
    let history = simulate("\nsteps: [{produce: {count: 3, tag: paid}}, {start: a}]");
    let topics = pick!(history, at Kind::TopicSet { topic, .. } => topic.as_str());
    assert_eq!(topics, [(0, "%RETRY%workers"), (0, "orders")]);
    assert_eq!(deliveries(&history), [0, 1, 2]);
    let produced = pick!(history, Kind::Produced { content, .. } => content);
    let delivered = pick!(history, Kind::Call { messages, .. } => &messages[0].content);
    assert_eq!(produced, delivered);
    assert_eq!(pick!(history, Kind::QueueEnd { min, max, .. } => (*min, *max)), [(0, 3), (0, 0)]);
    assert_eq!(pick!(history, Kind::StoredOffset { offset, .. } => *offset)[0], Some(3));
    assert_eq!(history.events.last().unwrap().kind, Kind::Finished { drained: true });
}

#[test]
fn a_simulation_repeats_itself_exactly() {
    let first = simulate(BUSY);
    assert_eq!(waits(&first), [true; 3]);
    assert_eq!(std::thread::spawn(|| simulate(BUSY)).join().unwrap(), first);
    assert_eq!(simulate(BUSY), first);
}

#[test]
fn the_model_on_real_sockets_carries_a_scenario_through_a_partition() {
    let options = TestbedOptions { speed: Some(20), ..on("reference", "model") };
    let history = run_on(options, &scenario(BUSY));
    assert_eq!(history.header.timing, Timing::Live { speed: 20 });
    assert_eq!(waits(&history).last(), Some(&true));
}

#[test]
fn the_tick_follows_the_length_unless_the_scenario_sets_it() {
    let tick = |sections| crate::world::sim::tick(&scenario(sections)).as_millis();
    let ladder = "\nlistener: [{then: fail}]\nsteps: [{produce: {}}, {start: a}]";
    assert_eq!(tick("\nsteps: [{start: a}, {wait: 5m}]"), 100);
    assert_eq!(tick(ladder), 250);
    assert_eq!(tick("\ntick: 10ms\nsteps: [{start: a}, {wait: 5h}]"), 10);
}

#[test]
fn a_scenario_too_long_for_the_wall_is_turned_away() {
    let ladder = scenario("\nlistener: [{then: fail}]\nsteps: [{produce: {}}, {start: a}]");
    let max_wall = Some(Duration::from_secs(600));
    let testbed =
        |broker| Testbed::prepare(TestbedOptions { max_wall, ..on("reference", broker) }).unwrap();
    assert_eq!(testbed("sim").length(&ladder), Duration::from_secs(17_140));
    assert_eq!(testbed("sim").obstacle(&ladder), None);
    assert!(testbed("model").obstacle(&ladder).unwrap().contains("--max-wall"));
}

#[test]
fn the_wall_limit_cuts_a_live_run_short() {
    let max_wall = Some(Duration::from_millis(50));
    let options = TestbedOptions { max_wall, ..on("reference", "model") };
    let history = run_on(options, &scenario("\nsteps: [{start: a}, {wait: 1h}]"));
    assert_eq!(history.events.last().unwrap().kind, Kind::Finished { drained: false });
}

#[test]
fn a_full_history_ends_undrained_at_a_million_events() {
    let testbed = Testbed::prepare(TestbedOptions::default()).unwrap();
    let header = testbed.header(&scenario("\nsteps: [{start: a}]"), Attempt::default());
    let recorder = Recorder::new(header);
    (0..1_000_100).for_each(|_| recorder.record(Kind::Healed));
    recorder.finish(true);
    let events = recorder.take().events;
    assert_eq!(events.len(), 1_000_000);
    assert_eq!(events.last().unwrap().kind, Kind::Finished { drained: false });
}

#[test]
fn the_scenario_chooses_the_models_generation() {
    let history = simulate("\nbroker: {generation: 4.x}\nsteps: [{start: a}]");
    assert_eq!(history.header.generation, Generation::Four);
}

#[test]
fn options_that_make_no_sense_are_bad_usage() {
    for (client, broker, advice) in [
        ("java:5.3.3", "sim", "--broker model"),
        ("mutant:no-such", "sim", "mutant"),
        ("reference", "kafka", "apache:VERSION"),
    ] {
        let Err(TestbedError::Usage(text)) = Testbed::prepare(on(client, broker)) else { panic!() };
        assert!(text.contains(advice), "{text}");
    }
}

#[test]
fn cancelling_ends_a_run_in_either_world() {
    for broker in ["sim", "model"] {
        let options = on("reference", broker);
        let (cancel, testbed) = (options.cancel.clone(), Testbed::prepare(options).unwrap());
        let endless = scenario("\nsteps: [{start: a}, {wait: 160h}]");
        std::thread::scope(|scope| {
            let run = scope.spawn(|| execute(&endless, &testbed, Attempt::default()));
            std::thread::sleep(Duration::from_millis(100));
            cancel.store(true, Ordering::Relaxed);
            assert!(matches!(run.join().unwrap().unwrap_err().cause, Cause::Cancelled));
        });
    }
}

#[test]
fn a_panic_is_an_error_with_the_history_so_far() {
    fn broken() -> Rc<dyn Policy> {
        panic!("on purpose")
    }
    for broker in ["sim", "model"] {
        let mut testbed = Testbed::prepare(on("reference", broker)).unwrap();
        testbed.lineup.clients = vec![Client::Embedded(broken)];
        let scenario = scenario("\nsteps: [{produce: {}}, {start: a}]");
        let error = execute(&scenario, &testbed, Attempt::default()).unwrap_err();
        assert!(
            matches!(&error.cause, Cause::Panic(text) if text.contains("on purpose")),
            "{error}"
        );
        assert_eq!(pick!(error.history.as_ref().unwrap(), Kind::Produced { .. } => ()).len(), 1);
    }
}

#[test]
fn messages_take_the_write_queues_in_turn_across_steps() {
    let history = simulate(
        "
        topics: {orders: {queues: 2}}
        broker: {brokers: 2}
        steps:
          - produce: {count: 3}
          - produce: {queue: 0, broker: broker-b}
          - produce: {count: 2}
          - start: a",
    );
    let queues = pick!(history, Kind::Produced { queue, .. } => (&queue.broker[7..], queue.id));
    assert_eq!(queues, [("a", 0), ("a", 1), ("b", 0), ("b", 0), ("b", 1), ("a", 0)]);
}

#[test]
fn every_sort_of_body_arrives_as_it_was_produced() {
    let history = simulate(
        "
        steps:
          - produce: {count: 2, size: 5KiB, keys: [k1, k2], properties: {城市: 杭州}}
          - produce: {size: 100KiB, compress: zlib}
          - produce: {size: 9KiB, compress: lz4}
          - produce: {body: 你好, compress: zstd}
          - start: a",
    );
    let produced = pick!(history, Kind::Produced { content, .. } => content);
    assert_eq!(produced, pick!(history, Kind::Call { messages, .. } => &messages[0].content));
    assert_ne!(produced[0].body_crc32, produced[1].body_crc32);
    assert_eq!(produced[2].body_length, 100 << 10);
}

#[test]
fn a_background_producer_keeps_its_period_and_the_drain_waits_for_it() {
    let history = simulate("\nsteps: [{produce: {count: 3, every: 10s}}, {launch: a}]");
    let times = pick!(history, at Kind::Produced { message, .. } => *message);
    assert_eq!(times, [(0, 0), (10_000, 1), (20_000, 2)]);
    assert_eq!(drain_time(&history), 20_000);
}

#[test]
fn each_condition_is_met_when_it_holds_and_times_out_when_it_does_not() {
    let history = simulate(
        "
        topics: {orders: {queues: 2}}
        listener: [{messages: 3, then: hang}]
        steps:
          - produce: {count: 4}
          - launch: a
          - until: {pulling: 2}
          - until: {received: 4}
          - until: {delivered: 0..}
          - until: {succeeded: 0..3}
          - until: {committed: 2, queue: 0}
          - until: {requests: heartbeat, count: 2}
          - until: {pulling: 3, within: 30s}
          - until: {received: 5, within: 1s}
          - until: {delivered: 0, count: 2, within: 1s}
          - until: {succeeded: 3, within: 1s}
          - until: {committed: 2, within: 30s}
          - until: {requests: lock, within: 1s}",
    );
    assert_eq!(waits(&history), [[true; 6], [false; 6]].concat());
    let ends = pick!(history, at Kind::Waited { .. } => ());
    let beats = pick!(history, at Kind::Request { request: Request::Heartbeat { .. }, .. } => ());
    assert_eq!(beats.iter().filter(|it| (ends[4].0..=ends[5].0).contains(&it.0)).count(), 2);
}
