//! What a user is owed, judged from listener calls and stored messages.
//!
//! Nothing here reads a pull or a commit, so these clauses hold where the inference in `offsets` is wrong.

pub mod one_worker;
pub mod repeats;
pub mod retries;
pub mod stall;

mod deliveries;
mod waits;

pub use waits::{Waits, saturation};

use deliveries::Deliveries;

use super::facts::Facts;

pub struct OutcomeFacts<'f> {
    pub facts: &'f Facts<'f>,
    deliveries: Deliveries<'f>,
    pub waits: Waits<'f>,
}

impl<'f> OutcomeFacts<'f> {
    pub fn of(facts: &'f Facts<'f>) -> Self {
        let deliveries = Deliveries::of(facts);
        Self { facts, waits: Waits::of(facts, &deliveries), deliveries }
    }
}
