//! Consumers that are leased single messages and settle each: the facts about them, and their clauses.
//!
//! [`LeaseFacts::of`] shows the order of the passes.

pub mod clauses;
pub mod patience;

mod fates;
mod ledger;
mod loops;

use std::ops::Deref;

use ledger::Ledger;
use loops::Loop;

use super::facts::Facts;
use super::offsets::facts::MessageOutcome;

pub struct LeaseFacts<'f> {
    facts: &'f Facts<'f>,
    ledger: Ledger<'f>,
    loops: Vec<Loop<'f>>,
    /// By group, and then by message.
    pub fates: Vec<MessageOutcome<'f>>,
}

impl<'f> LeaseFacts<'f> {
    /// `None` where the consumers commit offsets.
    pub fn of(facts: &'f Facts<'f>) -> Option<Self> {
        facts.header.scenario.holds_leases().then(|| {
            let ledger = Ledger::of(facts);
            let (loops, fates) = (loops::of(facts, &ledger), fates::of(facts, &ledger));
            Self { facts, ledger, loops, fates }
        })
    }
}

impl<'f> Deref for LeaseFacts<'f> {
    type Target = Facts<'f>;

    fn deref(&self) -> &Facts<'f> {
        self.facts
    }
}
