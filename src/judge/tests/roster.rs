//! Events that give a process another client, or a broker another role.

use super::prelude::*;
use super::simulated::{REFERENCE, simulate};
use crate::history::Role;
use crate::scenario::SLAVE;

#[test]
fn a_slave_that_is_promoted_is_owed_what_a_master_is() {
    let yaml = "topics: {orders: {}}\nbroker: {slave: true, generation: 4.x}
steps: [produce: {count: 2}, start: a, until: {committed: 2}, wait: 15s, kill_server: broker-a, wait: 4m]";
    let mut history = simulate(REFERENCE, yaml).passes("offset-channels").history.clone();
    let killed =
        history.events.iter().position(|it| matches!(it.kind, Kind::Server { .. })).unwrap();
    // In the place of the outage, which would excuse the pulls.
    history.events[killed].kind = Kind::Role { server: SLAVE.into(), role: Role::Master };
    Judged::new(history).breaks("offset-channels", Should);
}

#[test]
fn a_process_is_judged_by_its_own_declaration() {
    let sweeps_unseen = |without_expiry: &str| {
        let mut s = Script::with("consume_timeout: 1m");
        let (process, client) = (without_expiry.into(), "other".into());
        s.record(Kind::Declared { process, client, declaration: Box::default() });
        s.produce(1).start("a").wait("90s").sweep([0]);
        s.finish().alarms().contains("no listener saw")
    };
    assert!(sweeps_unseen("a"));
    assert!(!sweeps_unseen("b"));
}
