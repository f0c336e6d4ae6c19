//! A property test: hotfire generates scenarios for this consumer, and proptest shrinks a failure.

use hotfire::{Harness, Scenario};
use libtest_mimic::Failed;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The stand-in consumer has one member and one broker. A whole client needs no template and no
/// filter: it takes `harness.scenarios()`.
const TEMPLATE: &str = "
format: 1
name: one-member
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumers: [a]
steps: []
";

/// The stand-in neither reconnects nor inflates bodies. Of all faults it survives refused send-backs.
fn suits_the_stand_in(scenario: &Scenario) -> bool {
    let harmless = ["produce", "start:", "launch", "wait", "until", "release", "heal"];
    scenario.steps().all(|step| {
        let is_refusal = step.starts_with("fault: {request: send") && step.contains("answer");
        let is_harmless = harmless.iter().any(|kind| step.starts_with(kind));
        is_refusal || is_harmless && !step.contains("compress")
    })
}

pub fn check(harness: &Harness) -> Result<(), Failed> {
    let scenarios = harness.scenarios_from(&TEMPLATE.parse()?)?;
    let scenarios = scenarios.prop_filter("it asks too much of the stand-in", suits_the_stand_in);
    // Each case runs on real sockets, and takes seconds. PROPTEST_RNG_SEED chooses other cases.
    let config = ProptestConfig {
        cases: 4,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 500,
        max_shrink_time: 60_000,
        ..ProptestConfig::default()
    };
    proptest!(config, |(scenario in scenarios)| {
        harness.check(&scenario)?;
    });
    Ok(())
}
