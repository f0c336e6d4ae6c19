//! What happened in a scenario.
