//! Caches that exceed their limits, and pulls that come at once, by Java's own rules.

use super::prelude::*;
use crate::history::{Command, Content};

#[test]
fn with_exactly_the_limit_the_client_still_pulls() {
    let run = |extra_pulls| {
        let mut s = Script::with("queue_max_messages: 32");
        s.produce(200).start("a");
        assert_eq!(s.hold(QUEUE).next, 64);
        (0..extra_pulls).for_each(|_| _ = s.send_pull(QUEUE).pull());
        s.call([0]);
        s.wait("3m").finish()
    };
    run(0).passes("flow-count").passes("rebalance-pull-idle");
    run(1).breaks("flow-count", Should);
}

#[test]
fn a_pull_is_not_due_the_moment_that_there_is_room() {
    let mut s = Script::with("queue_max_messages: 32");
    s.produce(100).start("a").consume(0..64).idle("3s");
    s.finish().passes("flow-count");
}

#[test]
fn filtered_records_do_not_count() {
    let mut s = Script::with("queue_max_messages: 4");
    s.produce_tagged(&["BB"; 100]).produce_tagged(&["Aa"; 40]).start(Consumer::tagged("a", "Aa"));
    assert_eq!(s.hold(QUEUE).next, 128);
    s.finish().passes("flow-count");
}

#[test]
fn a_dropped_assignments_cache_does_not_count() {
    let mut s = Script::with("queue_max_messages: 32");
    s.produce(100).start("a").launch("b").wait("1s").stop().wait("1s");
    assert_eq!(s.on("a").hold(QUEUE).next, 64);
    s.finish().passes("flow-count");
}

#[test]
fn a_size_limit_stops_pulls_only_at_the_next_whole_mebibyte() {
    let run = |extra_pulls| {
        let mut s = Script::with("queue_max_size: 1MiB, pull_batch_size: 1");
        s.produce_like(QUEUE, 6, Content { body_length: (1 << 20) - 1, ..Content::default() })
            .start("a");
        assert_eq!(s.hold(QUEUE).next, 3);
        (0..extra_pulls).for_each(|_| _ = s.send_pull(QUEUE).pull());
        s.finish()
    };
    run(0).passes("flow-size");
    run(1).breaks("flow-size", Should);
}

#[test]
fn pulls_run_far_ahead_of_one_stuck_record() {
    let mut s = Script::with("max_span: 10, pull_batch_size: 8");
    s.produce(200).start("a").call([0]);
    for id in 1..200 {
        s.pull().consume([id]);
    }
    assert_eq!(s.wait("1m").hold(QUEUE).offset, 0);
    s.finish().passes("flow-span").is_excused_as("span-misses-one-hang");

    let mut s = Script::with("max_span: 10, pull_batch_size: 8");
    s.produce(200).start("a").consume(1..11).consume(12..16).send_pull(QUEUE);
    s.finish().breaks("flow-span", Should);
}

#[test]
fn an_orderly_client_has_no_span_limit() {
    let mut s = Script::with("orderly: true, max_span: 10");
    assert_eq!(s.produce(100).start("a").hold(QUEUE).next, 100);
    s.finish().passes("orderly-sequence");
}

#[test]
fn a_topic_limit_changes_with_the_assignment() {
    let run = |extra_pulls| {
        let mut s = Script::with("topic_max_messages: 12, pull_batch_size: 1");
        s.start("a").wait("5s").produce_to(OTHER, 30).wait("5s");
        assert_eq!(s.hold(OTHER).next, 5);
        s.start("b").wait("5s").on("b").stop().wait("5s").on("a");
        assert_eq!(s.hold(OTHER).next, 7);
        (0..extra_pulls).for_each(|_| _ = s.send_pull(OTHER).pull());
        s.finish()
    };
    run(0).passes("flow-topic-threshold");
    run(1).breaks("flow-topic-threshold", Should);
}

#[test]
fn only_a_reply_with_records_is_followed_by_the_pull_interval() {
    let mut s = Script::with("pull_interval: 10s");
    s.produce(1).start("a").wait("1m").finish().passes("flow-pauses");

    let mut s = Script::with("pull_interval: 10s");
    s.produce(1).start("a").send_pull(QUEUE).finish().breaks("flow-pauses", Should);
}

#[test]
fn a_suspended_consumer_delivers_what_it_has() {
    let run = |pulls: bool| {
        let mut s = Script::new();
        s.produce(2).start("a").command(Command::Suspend).complete().halt(Routine::Rebalance);
        if !pulls {
            s.halt(Routine::Pull).produce(1).reply_to_pull(QUEUE);
        }
        s.wait("10s").consume(0..2).wait("3m").command(Command::Resume).complete();
        s.resume(Routine::Pull).resume(Routine::Rebalance).finish()
    };
    run(false).passes("flow-pauses");
    run(true).breaks("flow-pauses", Should);
}

#[test]
fn broker_flow_control_pauses_only_twenty_milliseconds() {
    let run = |code| {
        let mut s = Script::new();
        s.produce(1).launch("a").rebalance().outage(RequestKind::Pull, Effect::Answer(code));
        for _ in 0..10 {
            s.idle("20ms").send_pull(QUEUE).reply_to_pull(QUEUE);
        }
        s.finish()
    };
    run(215).passes("delivery-pull-chain");
    run(1).breaks("flow-pauses", Should);
}

#[test]
fn pulls_stall_below_the_limit_once_thirty_two_replies_wait() {
    let run = |replies| {
        let mut s = Script::with("pull_batch_size: 1");
        s.produce(40).launch("a").rebalance();
        (0..replies).for_each(|_| _ = s.send_pull(QUEUE).reply_to_pull(QUEUE));
        s.hold(QUEUE).paused_until = 100_000;
        s.wait("100s").finish()
    };
    run(32).passes("delivery-pull-chain");
    run(8).breaks("delivery-pull-chain", Should);
}

#[test]
fn pulls_go_on_once_only_a_stuck_message_is_left_of_a_full_cache() {
    let run = |silence| {
        let mut s = Script::with("queue_max_messages: 10");
        let stuck = s.produce(40).start("a").halt(Routine::Pull).call([0]);
        s.consume(1..32).wait(silence).resume(Routine::Pull).wait("5s").succeed(stuck).finish()
    };
    run("30s").passes("delivery-pull-chain");
    run("50s").breaks("delivery-pull-chain", Should);
}
