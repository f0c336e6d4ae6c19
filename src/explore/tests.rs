//! Exploration, end to end in simulation.

use std::collections::BTreeSet;

use super::*;
use crate::scenario::{Overrides, parse};
use crate::world::{TestbedOptions, execute};

fn testbed(broker: &str) -> Testbed {
    Testbed::prepare(TestbedOptions { broker: Some(broker.into()), ..TestbedOptions::default() })
        .unwrap()
}

fn space() -> Space {
    Space::new(None, Overrides::default()).unwrap()
}

#[test]
fn a_case_and_its_file_give_the_same_bytes_within_a_process() {
    let (space, testbed) = (space(), testbed("sim"));
    let bytes = |scenario: &Scenario| {
        let mut bytes = Vec::new();
        execute(scenario, &testbed, attempt(scenario)).unwrap().write_to(&mut bytes).unwrap();
        bytes
    };
    for seed in 0..60 {
        let scenario = case(&space, &testbed, seed).scenario;
        assert!(bytes(&scenario) == bytes(&parse(&scenario.to_yaml()).unwrap()), "seed {seed}");
    }
}

#[test]
fn runs_with_neighbouring_seeds_share_no_case() {
    let seeds = (0..10).flat_map(|run| (0..1000).map(move |position| case_seed(run, position)));
    let seeds: BTreeSet<_> = seeds.collect();
    assert_eq!(seeds.len(), 10_000);
    assert!(seeds.last().unwrap() >> SEED_BITS == 0);
}

#[test]
fn a_case_on_real_sockets_is_the_simulated_one_unless_that_is_long() {
    let (space, simulated, live) = (space(), testbed("sim"), testbed("model"));
    let mut replaced = 0;
    for seed in 0..200 {
        let [first, short] =
            [&simulated, &live].map(|testbed| case(&space, testbed, seed).scenario);
        assert!(live.length(&short) <= LONGEST_LIVE.0);
        assert_eq!(first == short, live.length(&first) <= LONGEST_LIVE.0);
        replaced += usize::from(first != short);
    }
    assert!((1..100).contains(&replaced));
}
