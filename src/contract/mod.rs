//! The consumer contract: its clauses, and the checks that judge a history by them.

mod verdict;

pub use verdict::{
    Diagnosis, Evidence, Fate, Finding, Judgement, Level, MessageFate, Track, Violation,
};
