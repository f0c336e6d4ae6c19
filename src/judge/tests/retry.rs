//! Failures that are thrown away, copied in full or retried in place.

use super::prelude::*;

fn refusing_hand_backs(settings: &'static str, count: u32) -> Script {
    let mut s = Script::with(settings);
    s.produce(count).start("a").outage(RequestKind::SendBack, Effect::Answer(1));
    s.outage(RequestKind::Send, Effect::Answer(1));
    s
}

#[test]
fn a_failure_on_a_lost_queue_is_thrown_away() {
    let mut s = Script::new();
    let call = s.produce(1).start("a").call([0]);
    s.start("b").wait("2s").on("a").fail(call).wait("30s");
    s.finish().passes("delivery-at-least-once");

    let mut s = Script::new();
    s.produce(1).start("a").reject([0]).wait("30s");
    s.finish().breaks("retry-send-back", Must);
}

#[test]
fn a_failure_just_before_the_queue_is_lost_is_thrown_away_too() {
    let mut s = Script::new().live();
    let call = s.produce(1).start("a").call([0]);
    s.start("b").on("a").fail(call).rebalance().wait("30s");
    s.finish().passes("delivery-at-least-once");
}

#[test]
fn a_message_that_always_fails_is_delivered_once_more_than_the_limit() {
    let run = |last_retry_level| {
        let mut s = Script::with("max_retries: 2");
        s.produce(1).start("a").reject([0]).send_back(0).wait("11s");
        s.reject([0]).send_back_at(0, last_retry_level).wait("31s");
        if last_retry_level >= 0 {
            s.reject([0]).send_back(0);
        }
        s.finish()
    };
    run(0).passes("retry-count").has_fate(0, Fate::DeadLettered);
    run(-1).breaks("retry-count", Must);
}

#[test]
fn retries_in_place_pass_the_limit_and_the_count_falls_again() {
    let mut s = refusing_hand_backs("max_retries: 1", 1);
    for _ in 0..4 {
        s.reject([0]).send_back(0).send_copy(0).wait("5s");
    }
    s.heal().reject([0]).send_back(0);
    assert_eq!(s.last_delivery().reconsume_times, 4);
    s.wait("11s").reject([0]).send_back(0);
    assert_eq!(s.last_delivery().reconsume_times, 1);
    s.finish().passes("retry-send-back-fails").has_fate(0, Fate::DeadLettered);
}

#[test]
fn a_replay_repeats_a_count() {
    let mut s = Script::with("max_retries: 1");
    s.produce(1).start("a").reject([0]).send_back(0).wait("11s").call([0]);
    s.kill().start("a").reject([0]).send_back(0);
    s.finish().passes("retry-count").has_fate(0, Fate::DeadLettered);
}

#[test]
fn a_fallback_send_shortens_the_chain_by_one() {
    let mut s = Script::with("max_retries: 2");
    s.produce(1).start("a").reject([0]).send_back(0).wait("11s");
    s.fault(RequestKind::SendBack, Effect::Answer(1)).reject([0]).send_back(0).send_copy(0);
    s.finish().passes("retry-send-back-fails").has_fate(0, Fate::DeadLettered);
}

#[test]
fn a_fallback_send_ignores_the_level_that_the_listener_asked_for() {
    let run = |level| {
        let mut s = Script::new();
        let call =
            s.produce(1).start("a").fault(RequestKind::SendBack, Effect::Answer(1)).call([0]);
        s.end(
            call,
            Outcome { result: Returned::Fail, delay_level: Some(-1), ..Outcome::default() },
        );
        s.send_back_at(0, level).send_copy(0).wait("11s").finish()
    };
    run(-1).passes("retry-delay").has_fate(0, Fate::Consumed);
    run(0).breaks("retry-delay", Should);
}

#[test]
fn a_sweep_at_level_three_overtakes_a_failure() {
    let run = |age| {
        let mut s = Script::with("consume_timeout: 1m");
        let call = s.produce(1).start("a").call([0]);
        s.wait(age).fail(call).sweep([0]).finish()
    };
    run("100s").leaves_undecided("retry-delay");
    run("10s").breaks("retry-delay", Should);
}

#[test]
fn an_accepted_fallback_send_finishes_the_record() {
    for (effect, patience) in
        [(Effect::Answer(1), "1ms"), (Effect::DropRequest, "5s"), (Effect::Cut, "5s")]
    {
        let mut s = Script::new();
        s.produce(1).start("a").fault(RequestKind::SendBack, effect);
        s.reject([0]).send_back(0).wait(patience).send_copy(0).persist();
        s.finish().passes("retry-send-back-fails");
    }
}

#[test]
fn the_failures_of_a_batch_time_out_one_after_another() {
    let mut s = Script::with("batch_size: 8");
    s.produce(8).start("a").outage(RequestKind::SendBack, Effect::DropRequest).reject(0..8);
    for id in 0..8 {
        s.send_back(id).wait("5s").send_copy(id);
    }
    s.finish().passes("retry-send-back").passes("retry-send-back-fails");
}

#[test]
fn retries_in_place_go_on_without_limit() {
    let run = |pause| {
        let mut s = refusing_hand_backs("", 1);
        for _ in 0..30 {
            s.reject([0]).send_back(0).send_copy(0).wait(pause);
        }
        s.finish()
    };
    run("5s").passes("retry-send-back-fails").is_excused_as("retried-in-place");
    run("1s").breaks("retry-send-back-fails", Should);
}

#[test]
fn a_broadcasting_client_drops_a_batch_that_throws() {
    let run = |settings| {
        let mut s = Script::with(settings);
        let call = s.produce(1).start("a").call([0]);
        s.end(call, Outcome { result: Returned::Throw, ..Outcome::default() });
        s.let_go(0).persist().finish()
    };
    run("mode: broadcasting").passes("broadcast-drop-failure").has_fate(0, Fate::Dropped);
    run("mode: clustering").breaks("retry-null-or-throw", Must);
}

#[test]
fn only_what_could_not_be_sent_back_is_retried_as_a_smaller_batch() {
    let run = |sent_back| {
        let mut s = Script::with("batch_size: 4");
        let call = s.produce(4).start("a").call(0..4);
        s.end(call, Outcome { ack_index: Some(0), ..Outcome::default() }).send_back(sent_back);
        s.outage(RequestKind::SendBack, Effect::Answer(1))
            .outage(RequestKind::Send, Effect::Answer(1));
        s.send_back(2).send_copy(2).send_back(3).send_copy(3).wait("5s");
        let again = s.call_again([2, 3]);
        s.succeed(again).finish()
    };
    run(1).passes("retry-ack-index").passes("delivery-batch");
    run(0).breaks("retry-ack-index", Must);
}

#[test]
fn a_retry_waits_for_a_member_although_the_last_one_replayed_the_original() {
    let mut s = Script::new();
    s.produce_to(OTHER, 1).start("b").reject([0]).send_back(0);
    s.start("a").wait("1s").stop().on("b").stop();
    s.finish().is_legal().has_fate(0, Fate::Stranded);
}

#[test]
fn a_send_back_that_is_accepted_after_the_retry_in_place_had_failed() {
    let mut s = Script::new();
    s.produce(1).start("a").fault(RequestKind::SendBack, Effect::DelayReply(span("12s")));
    s.reject([0]).send_back(0).wait("8s").consume([0]).wait("1m");
    // The fallback send is missing, which only a failed send-back calls for.
    s.finish().breaks("retry-send-back-fails", Should);
}
