//! The reference consumer and its mutants.
