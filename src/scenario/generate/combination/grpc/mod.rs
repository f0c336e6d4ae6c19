//! Combinations for the gRPC consumers.

mod factors;
mod script;

use super::design::Design;
use factors::{Factor, Values, WORDS};

pub static DESIGN: Design = Design {
    prefix: "combo-grpc",
    words: WORDS,
    // Each kind of consumer has its own code to retry, and to make each call.
    triples: &[
        [Factor::Kind as usize, Factor::Outcome as usize, Factor::Policy as usize],
        [Factor::Kind as usize, Factor::Call as usize, Factor::Phase as usize],
    ],
    contradiction: |row| Values::of(row).contradiction(),
    write: |row, dice| script::write(Values::of(row), dice),
};
