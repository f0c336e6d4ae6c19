//! Where scenarios run.

pub mod cluster;
pub mod driver;
pub mod host;
