//! Traffic of an ended life or assignment that is seen late, or after the next has begun.

use super::prelude::*;
use super::simulated::{REFERENCE, simulate};
use crate::history::{Command, Event};

/// Moves the latest request of a kind to just after the next start command, as if the tap read them late.
fn restart_overtakes(s: &mut Script, kind: RequestKind, restart: fn(&mut Script) -> &mut Script) {
    let is_late =
        |it: &Kind| matches!(it, Kind::Request { request, .. } if request.kind() == Some(kind));
    let position = s.history.events.iter().rposition(|it| is_late(&it.kind)).unwrap();
    let mut late = s.history.events.remove(position);
    let events = &mut restart(s).history.events;
    let is_start = |it: &Kind| matches!(it, Kind::Commanded { command: Command::Start(_), .. });
    let start = events.iter().rposition(|it| is_start(&it.kind)).unwrap();
    late.at_ms = events[start].at_ms;
    events.insert(start + 1, late);
}

#[test]
fn a_stops_one_way_commit_is_read_after_the_next_start() {
    let mut s = Script::new().live();
    s.produce(2).start("a").consume(0..2).wait("1s").command(Command::Stop).persist();
    restart_overtakes(&mut s, RequestKind::Commit, |s| s.exit().start("a"));
    s.finish().passes("offset-no-pass").passes("offset-shutdown");
}

#[test]
fn the_last_pull_before_a_kill_is_read_after_the_next_start() {
    let mut s = Script::new().live();
    s.produce(2).start("a").consume([0]).wait("12s").produce(1).pull();
    restart_overtakes(&mut s, RequestKind::Pull, |s| s.kill().start("a"));
    s.finish().passes("start-position");
}

#[test]
fn a_restart_still_has_to_ask_for_the_stored_offset() {
    let mut s = Script::new().live();
    s.produce(2).start("a").wait("1s").kill().launch("a").members();
    s.open_at(QUEUE, 2).finish().breaks("start-position", Must);
}

#[test]
fn a_queue_with_no_stored_offset_comes_back_at_the_same_position() {
    let mut s = Script::new();
    s.start("a").wait("2s").launch("b").wait("2s").stop().wait("1m");
    s.finish().passes("delivery-pull-chain");
}

#[test]
fn a_dropped_assignments_long_poll_brings_the_same_records_after_the_new_one() {
    for settings in ["max_span: 5, queue_max_messages: 4", "orderly: true, queue_max_messages: 4"] {
        let mut s = Script::with(settings).live();
        let old = s.produce(1).start("a").consume([0]).wait("16s").abandon_pull(QUEUE);
        s.halt(Routine::Pull)
            .launch("b")
            .wait("1s")
            .stop()
            .on("a")
            .resume(Routine::Pull)
            .wait("1s");
        s.produce(3).pull().answer_abandoned(QUEUE, old).consume(1..4);
        s.produce(3).pull().consume(4..7).produce(3).pull().consume(7..10);
        s.finish().passes("offset-no-pass");
    }
}

#[test]
fn an_orderly_client_waits_a_second_for_the_running_call_of_each_lost_queue() {
    let mut s = Script::with("orderly: true").live();
    s.resize("orders", 32).start("a");
    let lost = (16..32).map(|id| ("orders", id));
    lost.clone().for_each(|place| _ = s.produce_to(place, 2));
    s.pull().consume((0..32).step_by(2)).wait("1s");
    (1..32).step_by(2).for_each(|id| _ = s.call([id]));
    s.halt(Routine::Rebalance).start("b").on("a").rebalance_topic(RETRY.0).members();
    lost.for_each(|place| _ = s.release(place).wait("1s"));
    s.resume(Routine::Rebalance).wait("1m").finish().passes("rebalance-revoke");
}

#[test]
fn a_round_that_begins_as_a_new_route_arrives_may_use_the_old_one() {
    let round_after = |pause| {
        let mut s = Script::new().live();
        s.resize("orders", 2).start("a").wait("5s").halt(Routine::Rebalance);
        s.resize("orders", 1).route().wait(pause).members();
        s.members();
        s.wait("15s").produce_to(("orders", 1), 1).pull();
        s.rebalance().resume(Routine::Rebalance).wait("1m").finish()
    };
    assert!(!round_after("0s").alarms().contains("still pulling"));
    assert!(round_after("3s").alarms().contains("still pulling"));
}

#[test]
fn a_stop_that_hangs_is_no_hang_of_another_consumer_in_its_process() {
    let alarms = |last_step| {
        let yaml = format!(
            "topics: [orders]\nconsumers: {{a: {{}}, b: {{group: other, process: a}}}}
steps: [start: a, start: b, wait: 2m, {last_step}]"
        );
        let mut history = simulate(REFERENCE, &yaml).history.clone();
        let is_order = |it: &Event| matches!(it.kind, Kind::Commanded { .. });
        let told = history.events.iter().enumerate().filter(|it| is_order(it.1)).nth(2).unwrap();
        let (kept, at_ms) = (told.0 + 1, told.1.at_ms + 180_000);
        history.events.truncate(kept);
        let kind =
            Kind::Process { process: "a".into(), change: ProcessChange::Hung(String::new()) };
        history.events.push(Event { at_ms, kind });
        Judged::new(history).alarms()
    };
    assert!(!alarms("stop: a").contains("hung in a call"));
    assert!(alarms("subscribe: {consumer: a, topic: orders}").contains("hung in a call"));
}
