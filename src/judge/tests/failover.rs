//! What the cluster loses in a failover is a diagnosis, and the next message over is the client's.

use super::bounds::{diagnosis, tells_apart};
use super::prelude::*;
use super::simulated::{REFERENCE, simulate};
use crate::history::Answer;
use crate::names::MessageId;

const WITH_SLAVE: &str = "topics: {orders: {}}\nbroker: {slaves: 1, delay_levels: 30s}";
const CUT: &str = "link: {between: [broker-a, broker-a-slave], do: cut}";
const FAILOVER: &str = "kill_server: broker-a, promote: broker-a-slave";

fn told(judged: &Judged, id: &str) -> Vec<MessageId> {
    assert_eq!(judged.alarms(), "");
    diagnosis(judged, id).messages.clone()
}

/// The same history, with each lost tail as `change` leaves its offsets and messages.
fn with_loss(
    judged: &Judged,
    change: fn(&mut std::ops::Range<i64>, &mut Vec<MessageId>),
) -> Judged {
    let mut history = judged.history.clone();
    for event in &mut history.events {
        if let Kind::TailLost { offsets, messages, .. } = &mut event.kind {
            change(offsets, messages);
        }
    }
    // The drain would have waited for a message that was owed.
    history.events.last_mut().unwrap().at_ms += 3_600_000;
    Judged::new(history)
}

#[test]
fn a_lost_tail_excuses_the_messages_in_it_and_no_other() {
    let steps =
        format!("produce: {{count: 3}}, {CUT}, produce: {{count: 2}}, {FAILOVER}, start: a");
    let sound = simulate(REFERENCE, &format!("{WITH_SLAVE}\nsteps: [{steps}]"));
    assert_eq!(told(&sound, "tail-lost"), [3, 4]);
    with_loss(&sound, |_, messages| messages.truncate(1)).breaks("delivery-at-least-once", Must);
}

#[test]
fn a_retry_is_the_clusters_loss_only_if_the_slave_lacked_it() {
    let yaml = |link: &str| {
        format!(
            "{WITH_SLAVE}\nlistener: [{{messages: 1, attempt: 1, then: fail}}]
steps: [produce: {{count: 3}}, {link}, start: a, until: {{committed: 3}}, {FAILOVER}]"
        )
    };
    assert_eq!(told(&simulate(REFERENCE, &yaml(CUT)), "tail-lost"), [1]);
    simulate(REFERENCE, &yaml("wait: 1s")).has_fate(1, Fate::Consumed);
}

#[test]
fn reused_offsets_are_excused_only_below_the_position_that_the_client_had() {
    let yaml = |more: &str| {
        format!(
            "{WITH_SLAVE}\nsteps: [produce: {{count: 4}}, {CUT}, produce: {{count: 3}}, start: a,
        until: {{committed: 7}}, {FAILOVER}, {more}]"
        )
    };
    let sound = simulate(REFERENCE, &yaml("produce: {count: 5}"));
    assert_eq!(told(&sound, "offset-beyond-end"), [7, 8, 9]);
    with_loss(&sound, |offsets, _| offsets.start += 1).breaks("delivery-at-least-once", Must);

    // The client is moved back before the last four come, so it owes them.
    let moved = yaml("produce: {count: 1}, wait: 3m, produce: {count: 4}");
    let sound = tells_apart("retries-moved-offset", "delivery-at-least-once", Must, &moved);
    assert_eq!(told(&sound, "offset-beyond-end"), [7]);
}

#[test]
fn a_record_at_a_reused_offset_is_owed_by_a_member_that_still_holds_its_queue() {
    let yaml = "topics: {orders: {queues: 2}}\nbroker: {slaves: 1, cold_reads: true}
steps: [start: a, produce: {count: 2}, start: b, lose_tail: {records: 2}, start_server: broker-a, wait: 2s, produce: {}]";
    let sound = simulate(REFERENCE, yaml);
    assert_eq!(told(&sound, "offset-beyond-end"), [2]);

    // b takes the queue while the broker lists it alone. Here it never hears that a is back.
    let mut history = sound.history.clone();
    let is_loss = |kind: &Kind| matches!(kind, Kind::TailLost { .. });
    for event in history.events.iter_mut().skip_while(|it| !is_loss(&it.kind)) {
        if let Kind::Reply { answer: Some(Answer::Members(ids)), .. } = &mut event.kind {
            ids.retain(|id| id.contains("@b"));
        }
    }
    history.events.last_mut().unwrap().at_ms += 3_600_000;
    Judged::new(history).breaks("delivery-at-least-once", Must);
}

#[test]
fn a_commit_from_before_a_lost_tail_justifies_none_after_it() {
    let yaml = "topics: {orders: {}}\nlistener: [{messages: 10, then: hang}]
steps: [produce: {count: 10}, start: a, until: {committed: 10}, lose_tail: {records: 5}, start_server: broker-a,
        wait: 3m, produce: {count: 3}, wait: 1m]";
    tells_apart("commits-highest-finished", "offset-no-pass", Must, yaml).passes("offset-no-pass");
}

#[test]
fn what_a_client_gives_up_when_it_is_moved_back_is_the_clusters_loss() {
    let yaml = "topics: {orders: {}}\nconsumer: {threads: 1}\nlistener: [{messages: 1, then: hang}]
steps: [produce: {count: 5}, start: a, until: {delivered: 1}, lose_tail: {records: 1}, start_server: broker-a, wait: 2m]";
    let sound = simulate(REFERENCE, yaml);
    assert_eq!(told(&sound, "offset-beyond-end"), [2, 3]);
    assert_eq!(told(&sound, "tail-lost"), [4]);
}

#[test]
fn a_master_that_was_replaced_excuses_only_the_time_to_find_the_new_one() {
    let yaml =
        format!("{WITH_SLAVE}\nsteps: [start: a, {FAILOVER}, produce: {{count: 1}}, wait: 5m]");
    tells_apart("never-refreshes-routes", "timer-route", Must, &yaml).passes("timer-route");
}
