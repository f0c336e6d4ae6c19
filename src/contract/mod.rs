//! The consumer contract: its clauses, and the checks that judge a history by them.

mod pending;
mod verdict;

pub use pending::{CLAUSES, Clause, DIAGNOSES, describe, judge};
pub use verdict::{
    Diagnosis, Evidence, Fate, Finding, Judgement, Level, MessageFate, Track, Violation,
};
