//! Running scenarios: which, how many at once, and what their judgements mean.

mod bounds;
mod departures;
mod draft;
mod expectations;
mod grade;
mod interruption;
mod profiles;
mod quick;
mod rejudge;
mod rewrite;
mod runner;
mod schedule;
mod select;
mod stale;
mod stopwatch;
mod unexercised;

#[cfg(test)]
mod tests;

pub use departures::unapplied;
pub use grade::{Rules, delivers, grade};
pub use quick::keep_quick;
pub use rejudge::{judge_saved, rejudge};
pub use runner::{DEFAULT_MAX_WALL, Runner, Trial};
pub use schedule::{Width, cores, side_by_side};
pub use select::{Case, SelectError, Shard, built_in, combinations, known_ids, select};
pub use stopwatch::Stopwatch;
pub use unexercised::unexercised_musts;

/// The generated cases that `certify` gives every client, as far as it can do what they draw.
pub const CERTIFIED_SEEDS: std::ops::RangeInclusive<u64> = 1..=16;
