//! What every clause is written with: its text, its breaches, and the tally of its check.

mod breach;
mod clause;
mod tally;

pub use breach::{Breach, Subject, Variant};
pub use clause::{Clause, profile};
pub use tally::Tally;
