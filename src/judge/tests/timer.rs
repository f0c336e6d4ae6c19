//! Periodic work that comes early, late or twice.

use super::prelude::*;

fn with_a_slave() -> Script {
    let mut s = Script::new();
    s.history.header.scenario.broker.slave = true;
    s.produce(1).start("a").consume([0]).wait("40s");
    s
}

/// The one thread that persists, sends heartbeats and refreshes routes is stuck for a while.
fn stall_timers(s: &mut Script) -> Judged {
    let routines = [Routine::Persist, Routine::Heartbeat, Routine::Route];
    routines.into_iter().for_each(|it| _ = s.halt(it));
    s.wait("45s");
    routines.into_iter().for_each(|it| _ = s.resume(it));
    s.wait("1m").finish()
}

#[test]
fn extra_heartbeats_and_route_requests_are_harmless() {
    let mut s = with_a_slave();
    (0..20).for_each(|_| _ = s.heartbeat().route().wait("3s"));
    s.finish().passes("timer-heartbeat").passes("timer-route");
}

#[test]
fn a_server_that_hangs_delays_every_timer() {
    for server in [SLAVE, NAME_SERVER] {
        let judged = stall_timers(with_a_slave().server(server, ServerChange::Paused));
        judged.passes("timer-heartbeat").passes("timer-persist").passes("timer-route");
    }
    let judged = stall_timers(&mut with_a_slave());
    for clause in ["timer-heartbeat", "timer-persist", "timer-route"] {
        judged.breaks(clause, Should);
    }
}

#[test]
fn pulls_do_not_stand_in_for_heartbeats() {
    with_a_slave().halt(Routine::Heartbeat).wait("130s").finish().breaks("timer-heartbeat", Must);
}

#[test]
fn the_first_persist_comes_after_ten_seconds_whatever_the_interval() {
    let run = |first| {
        let mut s = Script::with("persist_interval: 1s");
        s.produce(1).start("a").consume([0]).halt(Routine::Persist).wait(first);
        s.resume(Routine::Persist).wait("10s").finish()
    };
    run("10s").passes("timer-persist");
    run("20s").breaks("timer-persist", Should);
}

#[test]
fn a_silent_broker_stays_in_the_routes_and_is_then_forgotten() {
    let mut s = with_a_slave();
    s.server(SLAVE, ServerChange::Paused).wait("160s");
    s.history.header.scenario.broker.slave = false;
    s.wait("5m").server(SLAVE, ServerChange::Unpaused).wait("30s");
    s.history.header.scenario.broker.slave = true;
    s.wait("3m").finish().passes("timer-route").passes("timer-heartbeat");
}

#[test]
fn a_broker_that_returns_to_the_routes_in_a_silence_is_owed_heartbeats_from_then_on() {
    let run = |returns| {
        let mut s = with_a_slave();
        s.history.header.scenario.broker.slave = false;
        s.wait("10m").halt(Routine::Heartbeat);
        s.history.header.scenario.broker.slave = returns;
        s.wait("5m").finish()
    };
    let names_the_slave = |judged: Judged| {
        let findings = judged.judgement.findings.iter().filter(|it| it.id == "timer-heartbeat");
        findings.flat_map(|it| &it.violations).any(|it| it.summary.contains(SLAVE))
    };
    assert_eq!([run(true), run(false)].map(names_the_slave), [true, false]);
}

#[test]
fn a_new_queue_waits_for_a_route_and_a_round() {
    let run = |refreshes: bool| {
        let mut s = Script::new();
        s.start("a").wait("31s").resize("orders", 3).produce_to(("orders", 2), 1);
        if !refreshes {
            s.halt(Routine::Route);
        }
        s.wait("1m").consume_all().wait("2m").finish()
    };
    run(true).passes("timer-route").has_fate(0, Fate::Consumed);
    run(false).breaks("timer-route", Must);
}

#[test]
fn a_queue_that_is_no_longer_readable_is_given_up() {
    let mut s = Script::new();
    s.start("a").wait("31s").resize("orders", 1).wait("1m").produce(1);
    s.finish().is_excused_as("unread-queues").has_fate(0, Fate::Stranded);
}
