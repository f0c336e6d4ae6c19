//! Orderly listeners that repeat, rewind or overlap across owners, and locks that come and go.

use super::prelude::*;

const ORDERLY: &str = "orderly: true";

#[test]
fn a_queue_is_opened_with_two_offset_queries() {
    let mut s = Script::with(ORDERLY);
    s.produce(4).store(GROUP, QUEUE, Some(1)).start("a").consume(1..4).wait("3m");
    s.cut_off().passes("start-position").passes("orderly-sequence").passes("orderly-lock");
}

#[test]
fn the_offset_moves_between_the_two_queries() {
    let mut s = Script::with(ORDERLY);
    s.produce(4).store(GROUP, QUEUE, Some(1)).launch("a").members();
    s.lock(&[QUEUE]);
    s.position(QUEUE);
    s.store(GROUP, QUEUE, Some(3)).position(QUEUE);
    s.open_at(QUEUE, 3).hold(QUEUE).offset = 1;
    s.wait("2m").cut_off().passes("start-position");
}

#[test]
fn a_failed_batch_is_repeated_and_has_grown() {
    let run = |next: &[u32]| {
        let mut s = Script::with("orderly: true, batch_size: 3");
        s.produce(2).start("a").reject(0..2).produce(1).wait("1s");
        let call = s.call(next.iter().copied());
        s.succeed(call).finish()
    };
    run(&[0, 1, 2]).passes("orderly-sequence").passes("orderly-suspend");
    run(&[1, 2]).breaks("orderly-sequence", Must);
}

#[test]
fn filtered_records_leave_gaps() {
    let mut s = Script::with(ORDERLY);
    s.produce_tagged(&["Aa", "BB", "Aa"]).start(Consumer::tagged("a", "Aa")).consume([0, 2]);
    s.finish().passes("orderly-sequence");
}

#[test]
fn queues_have_no_order_among_themselves() {
    let run = |second| {
        let mut s = Script::with(ORDERLY);
        s.produce(1).produce_to(second, 1).start("a").call([0]);
        s.consume([1]).finish()
    };
    run(OTHER).passes("orderly-lock");
    run(QUEUE).breaks("orderly-sequence", Must);
}

#[test]
fn a_new_owner_waits_out_the_lease_and_goes_back_to_the_last_commit() {
    let mut s = Script::with(ORDERLY);
    s.produce(3).start("a").consume([0]).wait("12s").consume(1..3).kill();
    s.start("b").wait("90s").consume(1..3);
    s.finish().passes("orderly-sequence").passes("rebalance-allocation");
}

#[test]
fn a_running_call_outlives_its_lease_while_pulls_go_on() {
    let run = |goes_on: Option<u32>| {
        let mut s = Script::with(ORDERLY);
        let call = s.produce(2).start("a").outage(RequestKind::Lock, Effect::DropRequest).call([0]);
        s.wait("2m").succeed(call).consume(goes_on).heal().wait("21s").finish()
    };
    run(None).passes("orderly-lock");
    run(Some(1)).breaks("orderly-lock", Must);
}

#[test]
fn two_members_hold_one_lock_after_a_broker_restart() {
    let mut s = Script::with(ORDERLY);
    let old = s.produce(2).start("a").wait("2s").call([0]);
    s.server(BROKER, ServerChange::Killed).wait("2s").server(BROKER, ServerChange::Started);
    s.halt(Routine::Rebalance).start("b").consume(0..2).on("a").succeed(old).consume([1]);
    s.resume(Routine::Rebalance).wait("2m").finish().passes("orderly-lock");
}

#[test]
fn the_batch_that_ran_at_the_handover_is_delivered_again() {
    let run = |unlocks_at_once: bool| {
        let mut s = Script::with(ORDERLY);
        let call = s.produce(2).start("a").call([0]);
        s.start("b").wait("1s").on("a");
        if unlocks_at_once {
            s.unlock(QUEUE);
        }
        s.wait("30s").succeed(call).wait("45s").on("b").consume(0..2).finish()
    };
    run(false).passes("orderly-handover").passes("delivery-duplicates");
    run(true).breaks("orderly-handover", Must);
}

#[test]
fn an_unlock_is_delayed_by_twenty_seconds() {
    let run = |delay| {
        let mut s = Script::with(ORDERLY);
        s.produce(2).start("a").consume([0]).halt(Routine::Unlock).start("b").wait(delay);
        if delay == "21s" {
            s.on("a").unlock(QUEUE);
        }
        s.wait("1m").finish()
    };
    run("21s").passes("orderly-handover");
    run("2m").breaks("orderly-handover", Should);
}

#[test]
fn a_delayed_unlock_arrives_after_the_queue_has_come_back() {
    let mut s = Script::with(ORDERLY);
    s.produce(2)
        .start("a")
        .consume([0])
        .halt(Routine::Unlock)
        .start("b")
        .wait("2s")
        .stop()
        .wait("1s");
    let call = s.on("a").call([1]);
    s.wait("17s").unlock(QUEUE).wait("5s").succeed(call);
    s.finish().leaves_undecided("orderly-handover");
}

#[test]
fn a_stop_unlocks_without_waiting_and_before_it_commits() {
    let mut s = Script::with(ORDERLY);
    s.produce(2).start("a").consume([0]).wait("1s").call([1]);
    s.stop().start("b").consume([1]);
    s.finish().passes("offset-shutdown").passes("orderly-lock");
}

#[test]
fn a_new_owner_counts_retries_from_zero() {
    let mut s = Script::with("orderly: true, max_retries: 3");
    s.produce(1).start("a");
    for owner in ["b", "c"] {
        (0..3).for_each(|_| _ = s.reject([0]).wait("1s"));
        s.stop().start(owner);
    }
    assert_eq!(s.consume([0]).last_delivery().reconsume_times, 0);
    s.finish().passes("orderly-suspend");
}

#[test]
fn a_pause_is_kept_within_thirty_seconds() {
    let run = |pause| {
        let mut s = Script::with(ORDERLY);
        let call = s.produce(1).start("a").call([0]);
        s.end(
            call,
            Outcome { result: Returned::Fail, suspend_ms: Some(90_000), ..Outcome::default() },
        );
        s.wait(pause).consume([0]).finish()
    };
    run("30s").passes("orderly-suspend");
    run("1s").breaks("orderly-suspend", Should);
}

#[test]
fn with_no_limit_the_queue_waits_for_ever() {
    let run = |settings| {
        let mut s = Script::with(settings);
        s.produce(2).start("a");
        (0..200).for_each(|_| _ = s.reject([0]).wait("1s"));
        s.finish()
    };
    run(ORDERLY).passes("orderly-suspend");
    run("orderly: true, max_retries: 16").breaks("orderly-max-retries", Must);
}

#[test]
fn retries_go_on_beyond_the_limit_while_the_hand_off_fails() {
    let run = |moves_on: bool| {
        let mut s = Script::with("orderly: true, max_retries: 1");
        s.produce(2).start("a").outage(RequestKind::Send, Effect::Answer(1)).reject([0]).wait("1s");
        (0..5).for_each(|_| _ = s.reject([0]).send_copy(0).wait("1s"));
        if !moves_on {
            s.heal().reject([0]).send_copy(0);
        }
        s.let_go(0).consume([1]).finish()
    };
    run(false).passes("orderly-max-retries").has_fate(0, Fate::DeadLettered);
    run(true).breaks("orderly-max-retries", Must);
}

#[test]
fn a_hand_off_during_the_last_retry_comes_too_early() {
    let mut s = Script::with("orderly: true, max_retries: 1");
    let last = s.produce(1).start("a").reject([0]).wait("1s").call([0]);
    s.wait("30s").send_copy(0).fail(last);
    assert!(s.finish().breaks("orderly-suspend", Must).alarms().contains("while its retry ran"));
}

#[test]
fn a_record_of_a_batch_is_dead_lettered_more_than_once() {
    let mut s = Script::with("orderly: true, max_retries: 1, batch_size: 2");
    s.produce(1).start("a").reject([0]).produce(2).wait("1s");
    s.reject(0..2).send_copy(0).wait("1s").reject(0..2).send_copy(0).send_copy(1).consume([2]);
    s.finish().passes("orderly-max-retries").has_fate(0, Fate::DeadLettered);
}

#[test]
fn a_client_gives_up_one_delivery_later_and_by_a_send_back() {
    let mut s = Script::with("orderly: true, max_retries: 1");
    s.produce(2).start("a").reject([0]).wait("1s").reject([0]).wait("1s").reject([0]);
    s.send_back_at(0, -1).consume([1]);
    s.finish().passes("orderly-max-retries").has_fate(0, Fate::DeadLettered);
}

#[test]
fn calls_go_on_after_a_refused_renewal_until_the_lease_ends() {
    let run = |later| {
        let mut s = Script::with(ORDERLY);
        s.produce(1).start("a").wait("2s").halt(Routine::Rebalance);
        s.server(BROKER, ServerChange::Killed).server(BROKER, ServerChange::Started).start("b");
        assert!(!s.on("a").lock(&[QUEUE]));
        s.wait(later).consume([0]).resume(Routine::Rebalance).finish()
    };
    run("28s").passes("orderly-lock");
    run("32s").breaks("orderly-lock", Must);
}

#[test]
fn a_gained_queue_idles_until_the_next_renewal() {
    let mut s = Script::with(ORDERLY);
    s.produce(1).launch("a").wait("2s").rebalance().hold(QUEUE).paused_until = 24_000;
    s.wait("3m").finish().passes("rebalance-allocation").passes("orderly-lock");
}

#[test]
fn an_idle_queues_lock_is_renewed_too() {
    let run = |silence| {
        let mut s = Script::with(ORDERLY);
        s.produce(1).start("a").consume([0]).wait("21s").halt(Routine::Lock).wait(silence);
        s.resume(Routine::Lock).wait("1m").finish()
    };
    run("3s").passes("orderly-lock");
    run("15s").breaks("orderly-lock", Should);
}

#[test]
fn an_unlock_in_another_name_frees_nothing() {
    let mut s = Script::with(ORDERLY);
    let sound = s.produce(1).start("a").consume([0]).wait("5s").stop().finish();
    sound.passes("orderly-handover");
    let mut history = sound.history.clone();
    for event in &mut history.events {
        if let Kind::Request { request: Request::Unlock { client_id, .. }, .. } = &mut event.kind {
            *client_id = "".into();
        }
    }
    Judged::new(history).breaks("orderly-handover", Should);
}
