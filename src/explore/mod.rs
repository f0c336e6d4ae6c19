//! Exploration: generated cases by the thousand, and a small reproduction for each that fails.

mod coverage;
mod pinned;
mod reduce;
mod search;
mod symptom;
mod triage;

#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};

pub use reduce::{LEEWAY, Reducer};
pub use search::{Observer, Plan, Saved, Search};

use crate::run::{Case, Runner};
use crate::scenario::{Scenario, Space, Span};
use crate::world::{Attempt, Testbed};

/// Seeds stay below 2^48, which every JSON reader holds exactly.
pub const SEED_BITS: u32 = 48;
/// How many of a seed's draws a testbed may refuse.
const MOST_DRAWS: usize = 500;
/// The waits of a case on a clock that does not skip them.
const LONGEST_LIVE: Span = Span::seconds(150);

pub fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) >> (u64::BITS - SEED_BITS)
}

/// The seed of the case at `position` in the run that has `seed`. This is SplitMix64.
pub fn case_seed(seed: u64, position: u64) -> u64 {
    let mix = |mut z: u64| {
        z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    };
    let step = position.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(seed).wrapping_add(step)) >> (u64::BITS - SEED_BITS)
}

/// The case that `seed` stands for: its first draw that can run on `testbed`, and is short if waits
/// cost wall time there. If there is none, it is one that the runner will skip, with the reason.
pub fn case(space: &Space, testbed: &Testbed, seed: u64) -> Case {
    let flaws = |scenario: &Scenario| {
        let too_long = testbed.is_paced() && testbed.length(scenario) > LONGEST_LIVE.0;
        (scenario.validate().is_err(), testbed.obstacle(scenario).is_some(), too_long)
    };
    let mut draws = space.draws(seed);
    let mut best = draws.draw();
    let mut least = flaws(&best);
    for _ in 1..MOST_DRAWS {
        if least == (false, false, false) {
            break;
        }
        let next = draws.draw();
        if flaws(&next) < least {
            (least, best) = (flaws(&next), next);
        }
    }
    best.expect.absent = pinned::harms(&space.pinned());
    Case { scenario: best, target: seed.to_string(), suite: None, seed: Some(seed) }
}

/// A case and all that is shrunk from it run alike, so that their histories can be compared.
pub fn attempt(scenario: &Scenario) -> Attempt {
    let seed = scenario.seed();
    Attempt { seed: seed.unwrap_or(0), generated: seed.is_some(), ..Attempt::default() }
}

fn is_live(runner: &Runner) -> bool {
    runner.testbed.speed().is_some()
}
