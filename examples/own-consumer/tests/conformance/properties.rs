//! A property test: proptest makes scenarios, hotfire judges them, and a failure is shrunk.

use hotfire::{Harness, Scenario};
use libtest_mimic::Failed;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::{Config, TestError, TestRunner};

const MESSAGES: u32 = 12;

fn scenarios() -> impl Strategy<Value = String> {
    let failing = subsequence(Vec::from_iter(0..MESSAGES), 1..=4);
    (1..=4, failing, 1..=3).prop_map(|(queues, failing, refusals)| {
        format!(
            "
format: 1
name: some-messages-fail
topics: {{orders: {{queues: {queues}}}}}
broker: {{delay_levels: 1s}}
listener: [{{messages: {failing:?}, attempt: 1, then: fail}}]
steps:
  - fault: {{request: send_back, times: {refusals}, do: {{answer: 1}}}}
  - produce: {{count: {MESSAGES}}}
  - start: a
  - until: {{succeeded: 0..{MESSAGES}, within: 30s}}
"
        )
    })
}

pub fn check(harness: &Harness) -> Result<(), Failed> {
    // Each case runs on real sockets, and takes a second or more.
    let config = Config {
        cases: 4,
        max_shrink_time: 30_000,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&scenarios(), |yaml| {
        let scenario: Scenario = yaml.parse()?;
        harness.test(&scenario).map_err(|error| TestCaseError::fail(format!("{scenario}\n{error}")))
    });
    outcome.map_err(|error| match error {
        TestError::Fail(reason, _) | TestError::Abort(reason) => reason.into(),
    })
}
