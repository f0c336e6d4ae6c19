//! The facts and clauses of consumers that pull records and commit offsets.

pub mod clauses;
pub mod facts;
pub mod patience;
