//! Histories that cannot convict a client: the machine lagged, or the run was cut short.

use super::prelude::*;
use super::simulated::{REFERENCE, simulate};

fn one_message_consumed() -> Script {
    let mut s = Script::new().live();
    s.produce(1).start("a").consume([0]).wait("12s");
    s
}

#[test]
fn lag_turns_a_timed_breach_into_doubt() {
    let stalled = one_message_consumed().idle("20s").wait("1m").finish();
    stalled.breaks("timer-persist", Should);
    assert!(stalled.judgement.findings.iter().flat_map(|it| &it.violations).all(|it| it.timed));

    one_message_consumed().lag("20s").wait("1m").finish().doubts("timer-persist");
}

#[test]
fn no_length_of_lag_convicts_a_sound_client() {
    for settings in ["", "orderly: true", "mode: broadcasting"] {
        for lag in ["1s", "4s", "12s", "40s", "3m", "10m"] {
            let mut s = Script::with(settings).live();
            s.produce(3).start("a").consume([0]).wait("12s").start("b").lag(lag).wait("1m");
            let findings = s.finish().judgement.findings;
            let breached: Vec<_> = findings.iter().filter(|it| it.breaches > 0).collect();
            assert!(breached.is_empty(), "{lag} with `{settings}`: {breached:#?}");
        }
    }
}

#[test]
fn lag_at_another_time_excuses_nothing() {
    let mut s = one_message_consumed();
    s.lag("3s").wait("1m").idle("20s").wait("1m").lag("3s");
    s.finish().breaks("timer-persist", Should);
}

#[test]
fn lag_does_not_excuse_what_the_order_of_events_proves() {
    let mut s = one_message_consumed();
    s.produce(1).pull().call([1]);
    s.lag("20s").commit(QUEUE, 2);
    s.finish().breaks("offset-no-pass", Must);
}

#[test]
fn a_sound_history_that_is_cut_off_anywhere_is_incomplete_and_blameless() {
    for whole in super::mangled::busy_histories() {
        assert!(whole.is_legal().judgement.complete);
        let mut history = whole.history;
        while history.events.pop().is_some() {
            let cut = Judged::new(history);
            assert!(!cut.is_legal().judgement.complete);
            history = cut.history;
        }
    }
}

#[test]
fn a_run_that_a_limit_ended_is_incomplete_and_shows_only_a_stall_that_it_saw() {
    let run = |length| {
        let mut s = one_message_consumed();
        s.halt(Routine::Listen).produce(1).record(Kind::Draining).wait(length);
        s.record(Kind::Finished { drained: false }).cut_off()
    };
    assert!(!run("2m").is_legal().judgement.complete);
    run("10m").breaks("delivery-at-least-once", Must);
}

#[test]
fn lag_before_a_crash_may_have_kept_the_offsets_file_from_being_written() {
    let run = |stall: for<'s> fn(&'s mut Script, &str) -> &'s mut Script| {
        let mut s = Script::with("mode: broadcasting").live();
        stall(s.produce(1).start("a").reject([0]).let_go(0), "21s").kill().start("a").finish()
    };
    run(Script::lag).is_legal();
    run(Script::idle).breaks("broadcast-drop-failure", Must);
}

#[test]
fn keys_may_come_in_any_order_but_none_may_be_missing() {
    let seeing = |change: fn(&mut Vec<crate::names::Name>)| {
        let yaml = "topics: [orders]\nsteps: [produce: {keys: [k1, k2]}, start: a]";
        let mut history = simulate(REFERENCE, yaml).history.clone();
        for event in &mut history.events {
            if let Kind::Call { messages, .. } = &mut event.kind {
                change(&mut messages[0].content.keys);
            }
        }
        Judged::new(history)
    };
    seeing(|keys| keys.reverse()).passes("delivery-intact");
    seeing(|keys| keys.truncate(1)).breaks("delivery-intact", Must);
}
