//! The decisions that a consumer takes.

pub trait Policy {}

/// The policy that is right in everything.
pub struct Reference;

impl Policy for Reference {}
