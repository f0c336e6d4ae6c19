//! Combinations for push consumers that commit offsets.

mod cast;
mod factors;
mod script;
mod trouble;

use super::design::Design;
use factors::{Factor, Values, WORDS};

pub static DESIGN: Design = Design {
    prefix: "combo",
    words: WORDS,
    // Each mode has its own code to return what a call held of a limit, to split a batch, and to
    // find where a queue starts.
    triples: &[
        [Factor::Mode as usize, Factor::Limit as usize, Factor::Outcome as usize],
        [Factor::Mode as usize, Factor::Batch as usize, Factor::Outcome as usize],
        [Factor::Mode as usize, Factor::Store as usize, Factor::Start as usize],
    ],
    contradiction: |row| Values::of(row).contradiction(),
    write: |row, dice| script::write(Values::of(row), dice),
};
