//! The ledger's indices, each against a plain search of the whole history.

use std::collections::BTreeSet;

use crate::contract::ledger::{BEGINNING, END, Exchange, Ix, Ledger, NEVER, Record, Window};
use crate::history::History;
use crate::scenario::parse;
use crate::world::{Attempt, Stage, StageOptions, execute};

/// Rounds with replays, full copies, changes of subscription, and routes that come too late to count.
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
    let stage = Stage::prepare(StageOptions::default()).unwrap();
    execute(&parse(&yaml).unwrap(), &stage, Attempt::default()).unwrap()
}

fn events(ledger: &Ledger) -> Vec<Ix> {
    let all = std::iter::successors(Some(BEGINNING), |&ix| Some(ledger.successor(ix)));
    all.take_while(|&ix| ix != END).collect()
}

#[test]
fn a_place_knows_its_event_and_its_time() {
    let history = repetitive();
    let ledger = Ledger::new(&history);
    let events = events(&ledger);
    assert_eq!(events.len(), history.events.len());
    for (index, (&ix, event)) in events.iter().zip(&history.events).enumerate() {
        assert_eq!((ledger.index(ix), ledger.at(ix)), (index, event.at_ms));
        let during = |from, to| ledger.events_in(Window { from, to }).contains(&ix);
        assert!(during(event.at_ms, event.at_ms) && !during(event.at_ms + 1, event.at_ms + 9));
        assert!(event.at_ms == 0 || !during(0, event.at_ms - 1));
    }
    assert_eq!((ledger.at(NEVER), ledger.event(NEVER)), (ledger.end_ms, None));
}

#[test]
fn a_record_is_safe_from_when_any_copy_of_it_is() {
    let history = repetitive();
    let ledger = Ledger::new(&history);
    let saves = |record: &Record, other: &Record| {
        let (here, there) = (ledger.queue_of(record), ledger.queue_of(other));
        let looks_alike = here.id == there.id
            && record.wire.commit_log_offset == other.wire.commit_log_offset
            && ledger.life_of(record).name() == ledger.life_of(other).name();
        let is_twin = record.wire.offset == other.wire.offset && (here == there || looks_alike);
        let copies = ledger.hand_backs(other, record.received);
        let copies = copies.filter(|it| it.send_back_level().is_none()).map(Exchange::accepted);
        copies.chain((is_twin && other.kept()).then_some(other.settled)).min()
    };
    let mut saved_by_others = 0;
    for record in ledger.records.iter() {
        let others = ledger.records.iter().filter(|it| it.wire.message == record.wire.message);
        let safe = others.filter_map(|it| saves(record, it)).fold(record.settled, Ix::min);
        assert!(!record.is_safe(safe), "{}", ledger.label(record));
        assert!(safe == NEVER || record.is_safe(safe.just_after()), "{}", ledger.label(record));
        saved_by_others += usize::from(safe < record.settled);
    }
    assert!(saved_by_others > 0 && !ledger.full_copies.is_empty());
}

#[test]
fn every_route_since_the_last_that_was_surely_heard_may_be_in_use() {
    let history = repetitive();
    let ledger = Ledger::new(&history);
    let (life, mut left_out) = (&ledger.lives[0], 0);
    for ix in events(&ledger).into_iter().step_by(7) {
        let mut all = Vec::new();
        for inquiry in
            ledger.routes_asked(life, "orders", BEGINNING..ix).filter(|it| it.replied <= ix)
        {
            if ledger.between(inquiry.replied, ix) > 120_000 && ledger.was_heard(inquiry) {
                all.clear();
            }
            all.extend(inquiry.route().map(|route| route[0].read_queues));
        }
        let listed: Vec<_> =
            ledger.routes_at(life, "orders", ix).map(|route| route[0].read_queues).collect();
        left_out += all.len() - listed.len();
        assert_eq!(listed.first(), all.last(), "at event {}", ledger.index(ix));
        assert_eq!(
            BTreeSet::from_iter(listed),
            BTreeSet::from_iter(all),
            "at event {}",
            ledger.index(ix)
        );
    }
    assert!(left_out > 0);
}

#[test]
fn a_life_subscribes_where_one_of_its_subscriptions_spans_the_time() {
    let history = repetitive();
    let ledger = Ledger::new(&history);
    let life = &ledger.lives[0];
    assert_eq!(life.subscriptions.iter().count(), 5);
    let events = events(&ledger);
    let later = events.iter().skip(300).chain(std::iter::repeat(&END));
    for (from, to) in events.iter().zip(later).flat_map(|(&ix, &later)| [(ix, ix), (ix, later)]) {
        let spanned = life.subscriptions.iter().any(|it| it.from <= from && to <= it.doubted);
        assert_eq!(life.subscribes("orders", from, to), spanned, "{from:?}..{to:?}");
    }
}
