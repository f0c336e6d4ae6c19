//! The clauses of the consumer contract, and their checks.
