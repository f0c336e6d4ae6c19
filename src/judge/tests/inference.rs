//! What the passes infer, each against a plain search of the whole history.

use std::collections::BTreeSet;

use super::simulated::{REFERENCE, play};
use crate::history::{History, Request};
use crate::judge::facts::{Facts, InOrder, Moment};
use crate::judge::offsets::facts::{OffsetFacts, Record};
use crate::judge::outcomes::OutcomeFacts;
use crate::scenario::parse;

fn run(yaml: &str) -> History {
    play(&parse(yaml).unwrap(), REFERENCE)
}

/// Rounds with replays, fallback sends, changes of subscription, and routes that come too late to count.
fn repetitive() -> History {
    let round = "produce: {count: 6}, launch: b, wait: 30s, resize: {queues: 3}, wait: 200s,
        unsubscribe: {consumer: a, topic: orders}, wait: 30s, subscribe: {consumer: a, topic: orders},
        kill: b, resize: {queues: 2}, wait: 200s,";
    let yaml = format!(
        "format: 1\nname: x\ntick: 250ms\ntopics: {{orders: {{queues: 2}}}}
broker: {{delay_levels: 1s, brokers: 2}}\nconsumer: {{consume_timeout: 1h}}
listener: [{{messages: 0..4, then: hang}}, {{messages: 4..20, attempt: 1..4, then: fail}}]
steps: [start: a, fault: {{request: send_back, times: 30, do: {{answer: 1}}}}, {round}
        fault: {{request: route, times: 80, do: {{delay_reply: 2500ms}}}}, {}]",
        round.repeat(3)
    );
    run(&yaml)
}

/// A backlog with failures and a slow call, and queues that change hands in the middle of it.
fn busy(settings: &str) -> History {
    let yaml = format!(
        "format: 1\nname: x\ntick: 250ms\ntopics: {{orders: {{queues: 4}}}}
broker: {{delay_levels: 1s}}\nconsumer: {settings}
listener: [{{messages: 1, attempt: 1, takes: 8s, then: fail}},
           {{messages: [40, 41], attempt: 1, then: throw}}, {{messages: 302, attempt: 1..40, then: fail}}]
steps: [produce: {{count: 300}}, start: a, wait: 30s, produce: {{count: 20, every: 200ms}},
        launch: b, wait: 30s, produce: {{count: 20}}, kill: b, wait: 1m]"
    );
    run(&yaml)
}

#[test]
fn a_record_is_passable_once_any_receipt_of_it_is_finished() {
    let history = repetitive();
    let facts = Facts::of(&history, 0);
    let facts = OffsetFacts::of(&facts, &OutcomeFacts::of(&facts).waits);
    let saves = |record: &Record, other: &Record| {
        let looks_alike = record.queue.id == other.queue.id
            && record.stored.commit_log_offset == other.stored.commit_log_offset
            && record.member.name() == other.member.name();
        let is_same = record.offset == other.offset && (record.queue == other.queue || looks_alike);
        let send_backs = facts.send_backs.of_record(other).after(record.received).iter();
        let resent = send_backs.filter(|it| it.is_fallback()).filter_map(|it| it.accepted());
        resent.chain(facts.finishes.earliest(other).filter(|_| is_same && other.is_kept())).min()
    };
    let mut saved_by_others = 0;
    for record in facts.records.iter() {
        let others = facts.records.iter().filter(|it| it.message == record.message);
        let own = facts.finishes.earliest(record);
        let passable = others.map(|it| saves(record, it)).fold(own, Moment::or_sooner);
        assert_eq!(facts.finishes.passable(record), passable, "{:?}", record.id);
        saved_by_others += usize::from(passable.precedes(own));
    }
    assert!(saved_by_others > 0);
}

#[test]
fn every_route_since_the_last_that_was_surely_received_may_be_in_use() {
    let history = repetitive();
    let facts = Facts::of(&history, 0);
    let (member, mut left_out) = (&facts.members.all()[0], 0);
    let request = Request::Route { topic: "orders".into() };
    let queries = facts
        .exchanges
        .iter()
        .filter(|it| it.process == member.process() && *it.request == request);
    for (event, _) in facts.time.events().step_by(7) {
        let mut all = Vec::new();
        for query in queries.clone().filter(|it| !event.precedes(it.replied())) {
            if facts.time.between(query.replied(), event) > 120_000
                && facts.faults.received_in_time(query)
            {
                all.clear();
            }
            all.extend(query.route().map(|route| route[0].read_queues));
        }
        let in_hand: Vec<_> =
            facts.metadata.routes_at(member, "orders", event).map(|it| it[0].read_queues).collect();
        left_out += all.len() - in_hand.len();
        assert_eq!(in_hand.first(), all.last(), "at {event:?}");
        assert_eq!(BTreeSet::from_iter(in_hand), BTreeSet::from_iter(all), "at {event:?}");
    }
    assert!(left_out > 0);
}

#[test]
fn a_member_subscribes_where_one_of_its_subscriptions_spans_the_time() {
    let history = repetitive();
    let facts = Facts::of(&history, 0);
    let member = &facts.members.all()[0];
    assert_eq!(member.subscriptions.iter().count(), 5);
    let later =
        facts.time.events().skip(300).map(|(event, _)| Some(event)).chain(std::iter::repeat(None));
    for ((from, _), later) in facts.time.events().zip(later) {
        for to in [Some(from), later] {
            let spanned = member
                .subscriptions
                .iter()
                .any(|it| it.commanded <= from && !it.superseded.precedes(to));
            assert_eq!(member.subscribes("orders", from, to), spanned, "{from:?}..{to:?}");
        }
    }
}

#[test]
fn whatever_is_expected_may_be_committed() {
    for settings in ["{batch_size: 3}", "{orderly: true}"] {
        let history = busy(settings);
        let facts = Facts::of(&history, 0);
        let facts = OffsetFacts::of(&facts, &OutcomeFacts::of(&facts).waits);
        let mut most = 0;
        for assignment in facts.assignments.iter() {
            let all = facts.expected_commits.of_assignment(assignment);
            for expected in all {
                let watermark =
                    facts.early_commits.watermark(assignment, facts.time.successor(expected.since));
                assert!(watermark >= expected.offset, "{settings}");
            }
            most = all.len().max(most);
        }
        assert!(most > 10, "{settings}");
    }
}
