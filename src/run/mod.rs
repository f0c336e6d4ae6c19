//! Running scenarios.
