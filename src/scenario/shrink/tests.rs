//! What shrinking keeps and removes.

use proptest::prelude::*;
use proptest::test_runner::{Config, TestError, TestRunner};

use super::*;
use crate::scenario::{Action, Overrides, Setting, Space, Step, parse};

struct Planted<F> {
    shows: F,
    width: usize,
    runs_left: usize,
}

impl<F: Fn(&Scenario) -> bool> Oracle for Planted<F> {
    type Proof = Scenario;

    fn width(&self) -> usize {
        self.width
    }

    fn admits(&self, _: &mut Scenario) -> bool {
        true
    }

    fn run(&mut self, scenarios: &[Scenario]) -> Option<Vec<Option<Scenario>>> {
        self.runs_left = self.runs_left.checked_sub(scenarios.len())?;
        assert!(scenarios.iter().all(|it| it.validate().is_ok()));
        Some(scenarios.iter().map(|it| (self.shows)(it).then(|| it.clone())).collect())
    }
}

const LARGE: &str = "
format: 1
name: large
tick: 250ms
topics: {orders: {queues: 4}, refunds: {queues: 2}}
broker: {brokers: 2, delay_levels: 1s}
consumer: {threads: 2, batch_size: 8}
consumers: {a: {instance: default}, b: {group: auditors}}
listener:
  - {messages: 0..3, attempt: 1, then: hang}
  - {messages: 20..24, attempt: 1..4, takes: 3s, then: fail}
steps:
  - produce: {topic: refunds, count: 10}
  - start: b
  - produce: {topic: orders, count: 30, tag: paid}
  - until: {delivered: 0}
  - start: a
  - wait: 1m
  - kill: a
  - stop: b
";

/// Two threads, a message that fails, and a consumer that starts and is killed.
fn planted_bug(scenario: &Scenario) -> bool {
    scenario.consumer.number(Setting::Threads) == Some(2)
        && scenario.listener.iter().any(|rule| rule.then == Action::Fail)
        && [Step::Start, Step::Kill].iter().all(|step| scenario.steps.contains(&step("a".into())))
}

#[test]
fn only_what_a_bug_needs_is_left_at_any_width() {
    for width in [1, 3, 32] {
        let mut oracle = Planted { shows: planted_bug, width, runs_left: 1000 };
        let (least, proof) = shrink(parse(LARGE).unwrap(), &mut oracle);
        let expected = "format: 1\nname: large\ntick: 250ms\ntopics: {orders: {}}\n\
            consumer: {threads: 2}\nlistener:\n  - {messages: 0, attempt: 1, then: fail}\n\
            steps:\n  - produce: {}\n  - start: a\n  - kill: a\n";
        assert_eq!(least.to_yaml(), expected);
        assert_eq!(proof, Some(least));
    }
}

#[test]
fn proptest_walks_to_the_same_scenario_and_stops_at_one_that_fails() {
    let large = parse(LARGE).unwrap();
    let shrunk = |max_shrink_iters| {
        let mut runner = TestRunner::new(Config { max_shrink_iters, ..Config::default() });
        let failed = runner.run_one(ScenarioTree::new(large.clone(), |_| true), |scenario| {
            prop_assert!(!planted_bug(&scenario));
            Ok(())
        });
        let Err(TestError::Fail(_, least)) = failed else { panic!("{failed:?}") };
        least
    };
    let mut oracle = Planted { shows: planted_bug, width: 1, runs_left: 1000 };
    assert_eq!(shrunk(1000), shrink(large.clone(), &mut oracle).0);
    let cut_short = shrunk(12);
    assert!(planted_bug(&cut_short) && cut_short.steps.len() < large.steps.len());
}

#[test]
fn rules_follow_their_messages_when_earlier_ones_go() {
    let edited = Edit::RemoveSteps(0..1).apply(&parse(LARGE).unwrap()).unwrap();
    assert_eq!(edited.listener.len(), 1);
    assert_eq!(edited.listener[0].messages, Some((10..14).into()));
    assert!(!edited.steps.iter().any(|step| matches!(step, Step::Until(_))));
}

#[test]
fn a_spent_budget_leaves_the_best_so_far() {
    let large = parse(LARGE).unwrap();
    let mut oracle = Planted { shows: planted_bug, width: 1, runs_left: 12 };
    let (smaller, _) = shrink(large.clone(), &mut oracle);
    assert!(planted_bug(&smaller) && smaller.steps.len() < large.steps.len());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn any_case_shrinks_to_an_end(seed: u64, kept in 1..8_usize) {
        let space = Space::new(None, Overrides::default()).unwrap();
        let case = space.draws(seed).draw();
        let kept = kept.min(case.steps.len());
        let shows = |it: &Scenario| it.steps.len() >= kept;
        let mut oracle = Planted { shows, width: 1, runs_left: 2000 };
        let (least, _) = shrink(case.clone(), &mut oracle);
        prop_assert!(oracle.runs_left > 0);
        prop_assert_eq!(least.tick, case.tick);
        prop_assert!(least.steps.len() <= kept + 1);
    }
}
