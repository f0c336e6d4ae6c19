//! A saved history can hold anything, and judging it must still end without a panic.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::prelude::*;
use crate::history::{Command, Event, History, NetworkChange, Notice, Timing};
use crate::judge::wording::describe;
use crate::judge::{Narrator, judge, next_look};
use crate::scenario::{Damage, End, Span};

/// Sound histories that between them reach most of every check.
pub fn busy_histories() -> [Judged; 3] {
    [concurrent(), orderly(), broadcasting()]
}

fn concurrent() -> Judged {
    let mut s = Script::with(
        "consume_timeout: 10s, max_retries: 1, batch_size: 2, queue_max_messages: 3, max_span: 3, start_from: timestamp",
    );
    let hung = s.produce(6).start("a").call([0]);
    let split = s.call([1, 2]);
    s.end(split, Outcome { ack_index: Some(0), delay_level: Some(1), ..Outcome::default() });
    s.send_back_at(2, 1).fault(RequestKind::SendBack, Effect::DelayReply(span("6s")));
    s.reject([3]).send_back(3).wait("5s").send_copy(3).reject([2]).send_back(2).wait("6s");
    s.sweep([0]).wait("1s").fail(hung).start("b").wait("5s").stop().wait("2s").finish()
}

fn orderly() -> Judged {
    let mut s =
        Script::with("orderly: true, max_retries: 1, topic_max_messages: 30, pull_interval: 1s")
            .live();
    s.produce(4)
        .store(GROUP, QUEUE, Some(0))
        .start("a")
        .reject([0])
        .wait("1s")
        .reject([0])
        .send_copy(0);
    s.consume([1]).start("b").wait("21s").server(BROKER, ServerChange::Killed).lag("1s");
    s.server(BROKER, ServerChange::Moved).record(Kind::Network {
        process: "a".into(),
        server: None,
        change: NetworkChange::LatencyMs(5),
    });
    s.record(Kind::OffsetReset { group: GROUP.into(), topic: "orders".into(), to: End::First });
    s.notice(Notice::Reset { group: GROUP.into(), topic: "orders".into(), offsets: Vec::new() })
        .finish()
}

fn broadcasting() -> Judged {
    let mut s = Script::with("mode: broadcasting");
    s.produce_tagged(&["A", "B", "A"])
        .start(Consumer::tagged("a", "A"))
        .reject([0])
        .let_go(0)
        .consume([2]);
    s.command(Command::Suspend)
        .complete()
        .command(Command::Resume)
        .complete()
        .wait("25s")
        .trim(QUEUE, 1)
        .stop();
    s.record(Kind::OffsetsDamaged { consumer: "a".into(), how: Damage::Torn });
    s.start(Consumer::tagged("a", "A"))
        .subscribe("orders", "*")
        .resize("orders", 3)
        .produce(1)
        .finish()
}

#[derive(Clone, Debug)]
enum Harm {
    Drop(Index),
    Swap(Index, Index),
    Repeat(Index, Index),
    /// One of an event's numbers, or each of them, gets this value where it fits.
    Number(Index, Option<Index>, Value),
    /// Time leaps before an event.
    Leap(Index, u64),
    Timing(Timing),
}

fn harm() -> impl Strategy<Value = Harm> {
    let index = any::<Index>;
    let signed = [0, 1, -1, i32::MIN.into(), i32::MAX.into(), u32::MAX.into(), i64::MIN, i64::MAX];
    let numbers: Vec<_> = signed.into_iter().map(Value::from).chain([json!(u64::MAX)]).collect();
    let timings = vec![
        Timing::Simulated { tick_ms: 0 },
        Timing::Simulated { tick_ms: u64::MAX },
        Timing::Live { speed: 0 },
        Timing::Live { speed: u32::MAX },
    ];
    prop_oneof![
        8 => index().prop_map(Harm::Drop),
        8 => (index(), index()).prop_map(|(one, other)| Harm::Swap(one, other)),
        8 => (index(), index()).prop_map(|(from, to)| Harm::Repeat(from, to)),
        32 => (index(), any::<Option<Index>>(), select(numbers)).prop_map(|(at, which, to)| Harm::Number(at, which, to)),
        2 => (index(), select(vec![30_000, 600_000, 1 << 40, u64::MAX])).prop_map(|(at, by)| Harm::Leap(at, by)),
        1 => select(timings).prop_map(Harm::Timing),
    ]
}

fn inflict(history: &mut History, harm: Harm) {
    let (count, events) = (history.events.len(), &mut history.events);
    match harm {
        Harm::Drop(at) => _ = events.remove(at.index(count)),
        Harm::Swap(one, other) => events.swap(one.index(count), other.index(count)),
        Harm::Repeat(from, to) => events.insert(to.index(count), from.get(events).clone()),
        Harm::Number(at, which, to) => set_numbers(at.get_mut(events), which, &to),
        Harm::Leap(at, by) => events[at.index(count)..]
            .iter_mut()
            .for_each(|it| it.at_ms = it.at_ms.saturating_add(by)),
        Harm::Timing(timing) => history.header.timing = timing,
    }
}

fn set_numbers(event: &mut Event, which: Option<Index>, to: &Value) {
    let mut places = Vec::new();
    find_numbers(&json!(event.kind), String::new(), &mut places);
    if let Some(which) = which.filter(|_| !places.is_empty()) {
        places = vec![which.get(&places).clone()];
    }
    for place in places {
        let mut changed = json!(event.kind);
        let number = changed.pointer_mut(&place).unwrap();
        *number = if number.is_string() { json!(format!("{to}ms")) } else { to.clone() };
        event.kind = serde_json::from_value(changed).unwrap_or(event.kind.clone());
    }
}

/// Collects the JSON pointers of numbers and durations.
fn find_numbers(value: &Value, place: String, found: &mut Vec<String>) {
    match value {
        Value::Number(_) => found.push(place),
        Value::String(text) if text.parse::<Span>().is_ok() => found.push(place),
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, it)| find_numbers(it, format!("{place}/{index}"), found)),
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| find_numbers(it, format!("{place}/{name}"), found))
        }
        _ => {}
    }
}

/// Set `PROPTEST_CASES` for a longer search.
#[test]
fn mangled_histories_are_judged_and_described() {
    let wholes = busy_histories();
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = (any::<Index>(), prop::collection::vec(harm(), 1..60));
    let outcome = TestRunner::new(config).run(&cases, |(which, harms)| {
        let mut history = which.get(&wholes).history.clone();
        harms.into_iter().for_each(|harm| inflict(&mut history, harm));
        // Reading a history refuses only times that fall.
        let mut times: Vec<_> = history.events.iter().map(|it| it.at_ms).collect();
        times.sort_unstable();
        history.events.iter_mut().zip(times).for_each(|(event, at_ms)| event.at_ms = at_ms);

        for finding in judge(&history).findings {
            prop_assert!(finding.hits >= finding.breaches);
            prop_assert_eq!(finding.violations.is_empty(), finding.breaches == 0);
        }
        let mut narrator = Narrator::default();
        for (index, event) in history.events.iter().enumerate() {
            narrator.note(index, &event.kind);
            let phrase = describe(&history, index);
            prop_assert!(!phrase.is_empty());
            prop_assert_eq!(narrator.describe(&history, index), phrase);
        }
        prop_assert_ne!(next_look(&history, Duration::ZERO), Some(Duration::ZERO));
        let ends = next_look(&history, Duration::MAX).is_none();
        prop_assert!(ends || history.events.iter().any(|it| it.at_ms == u64::MAX));
        Ok(())
    });
    outcome.unwrap();
}
