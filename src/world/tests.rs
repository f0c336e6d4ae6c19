//! The interpreter in simulation.
