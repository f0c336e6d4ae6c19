//! Sweeps that come late, stop short or double up, as Java's does.

use super::prelude::*;

/// A consumer whose listener hangs on `count` messages from 10 s on. It sweeps on each minute.
fn hung_on(count: u32) -> (Script, Vec<u64>) {
    let mut s = Script::with("consume_timeout: 1m, threads: 64");
    s.start("a").wait("10s").produce(count).pull();
    let calls = (0..count).map(|id| s.call([id])).collect();
    (s, calls)
}

#[test]
fn a_hung_record_leaves_between_one_and_two_timeouts() {
    let run = |age| hung_on(1).0.wait(age).sweep([0]).finish();
    run("60001ms").passes("expiry-sweep");
    run("2m").passes("expiry-sweep");
    run("50s").breaks("expiry-sweep", Should);
    run("140s").breaks("expiry-sweep", Should);
}

#[test]
fn an_overdue_record_waits_behind_a_younger_one() {
    let run = |first_sweep: Option<u32>| {
        let mut s = Script::with("consume_timeout: 1m");
        s.start("a").wait("10s").produce(2).pull().call([1]);
        s.wait("100s").call([0]);
        s.wait("10s").sweep(first_sweep).wait("1m").sweep([0, 1]).finish()
    };
    run(None).passes("expiry-sweep");
    run(Some(1)).breaks("expiry-sweep", Should);
}

#[test]
fn a_late_success_does_not_cancel_the_copy() {
    let (mut s, calls) = hung_on(1);
    s.wait("110s").sweep([0]).wait("5s").succeed(calls[0]).wait("10s").consume([0]);
    s.finish().passes("expiry-sweep").passes("delivery-duplicates");
}

#[test]
fn a_sweep_takes_a_record_whose_listener_has_just_succeeded() {
    let (mut s, calls) = hung_on(1);
    s.wait("110s").succeed(calls[0]).sweep([0]);
    s.finish().passes("delivery-duplicates");
}

#[test]
fn a_sweep_uses_up_a_retry_and_can_dead_letter() {
    let mut s = Script::with("consume_timeout: 1m, max_retries: 0");
    s.produce(1).start("a").halt(Routine::Listen).call([0]);
    s.wait("2m").sweep([0]).finish().passes("retry-count").has_fate(0, Fate::DeadLettered);
}

#[test]
fn orderly_and_broadcasting_listeners_hang_unswept() {
    let run = |settings, swept: Option<u32>| {
        let mut s = Script::with("consume_timeout: 1m");
        s.produce(1).start(Consumer { settings, .."a".into() }).call([0]);
        s.wait("5m").sweep(swept).finish()
    };
    run("orderly: true", None).is_excused_as("orderly-never-expires");
    run("mode: broadcasting", None).is_legal();
    run("orderly: true", Some(0)).breaks("expiry-sweep", Should);
    run("", None).breaks("expiry-sweep", Should);
}

#[test]
fn forty_hung_records_need_three_sweeps_whatever_the_retry_limit() {
    let mut s = Script::with("consume_timeout: 1m, threads: 64, max_retries: 2");
    s.start("a").wait("10s").produce(40).pull();
    (0..40).for_each(|id| _ = s.call([id]));
    s.wait("110s").sweep(0..16).wait("1m").sweep(16..32).wait("1m").sweep(32..40);
    s.finish().passes("expiry-bound").passes("expiry-sweep");

    hung_on(40).0.wait("110s").sweep(0..17).finish().breaks("expiry-bound", Should);
    hung_on(40).0.wait("110s").sweep(0..15).wait("1m").finish().breaks("expiry-sweep", Should);
}

#[test]
fn failed_attempts_count_toward_the_sixteen() {
    let (mut s, _) = hung_on(20);
    s.wait("110s").fault(RequestKind::SendBack, Effect::Answer(1));
    s.fault(RequestKind::Send, Effect::Answer(1)).sweep([0]).send_copy(0).sweep(0..15);
    s.wait("1m").sweep(15..20).finish().passes("expiry-sweep");
}

#[test]
fn a_sweep_tries_one_record_sixteen_times() {
    let run = |commit| {
        let (mut s, _) = hung_on(1);
        s.wait("110s").outage(RequestKind::SendBack, Effect::Answer(1));
        s.outage(RequestKind::Send, Effect::Answer(1));
        for _ in 0..16 {
            s.sweep([0]).send_copy(0);
        }
        s.commit(QUEUE, commit).heal().wait("1m").sweep([0]).finish()
    };
    run(0).passes("expiry-send-back-fails");
    run(1).breaks("expiry-send-back-fails", Must);
}

#[test]
fn a_sweep_falls_back_to_a_fallback_send() {
    let (mut s, _) = hung_on(1);
    s.wait("110s")
        .fault(RequestKind::SendBack, Effect::Answer(1))
        .sweep([0])
        .send_copy(0)
        .persist();
    s.finish().passes("expiry-send-back-fails");
}

#[test]
fn a_record_that_waits_for_a_thread_is_left_alone() {
    let run = |swept: &[u32]| {
        let mut s = Script::with("consume_timeout: 1m, threads: 1");
        s.produce(2).start("a").call([0]);
        s.wait("2m").sweep(swept.iter().copied()).wait("3m").finish()
    };
    run(&[0]).passes("expiry-head-not-started");
    run(&[0, 1]).breaks("expiry-head-not-started", Should);
}

#[test]
fn a_fallback_send_is_swept_while_it_waits_and_delivered_too() {
    let mut s = Script::with("consume_timeout: 1m, threads: 1");
    s.produce(1).start("a").fault(RequestKind::SendBack, Effect::Answer(1));
    s.reject([0]).send_back(0).send_copy(0).wait("2m");
    s.forget_calls_of(0).sweep([0]).consume([0]);
    s.finish().leaves_undecided("expiry-head-not-started");
}

#[test]
fn a_listener_that_fails_during_the_sweep_causes_a_second_send_back() {
    let run = |gap| {
        let (mut s, calls) = hung_on(1);
        s.wait("110s").sweep([0]).wait(gap).fail(calls[0]).send_back(0).finish()
    };
    run("5ms").passes("retry-send-back");
    run("5s").breaks("expiry-late-result", Should);
}

#[test]
fn a_failure_after_the_sweep_is_ignored() {
    let (mut s, calls) = hung_on(1);
    s.wait("110s").sweep([0]).wait("5s").fail(calls[0]).wait("30s");
    s.finish().passes("expiry-late-result").passes("retry-send-back");
}
