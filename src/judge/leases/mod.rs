//! Consumers that are leased single messages and settle each: the facts about them, and their clauses.
//!
//! [`LeaseFacts::of`] shows the order of the passes.

pub mod clauses;
pub mod patience;

mod fates;
mod ledger;
mod load;
mod loops;

use std::cell::OnceCell;
use std::ops::Deref;

use ledger::Ledger;
use loops::Loop;

use super::facts::{Facts, Incarnation, IncarnationId, Ms, Series, Table};
use super::offsets::facts::MessageOutcome;
use super::outcomes::saturation;
use crate::scenario::Backoff;

pub struct LeaseFacts<'f> {
    facts: &'f Facts<'f>,
    ledger: Ledger<'f>,
    loops: Vec<Loop<'f>>,
    saturations: Table<IncarnationId, OnceCell<Series<'static>>>,
    /// By group, and then by message.
    pub fates: Vec<MessageOutcome<'f>>,
}

impl<'f> LeaseFacts<'f> {
    /// `None` where the consumers commit offsets.
    pub fn of(facts: &'f Facts<'f>) -> Option<Self> {
        facts.header.scenario.holds_leases().then(|| {
            let ledger = Ledger::of(facts);
            let (loops, fates) = (loops::of(facts, &ledger), fates::of(facts, &ledger));
            let saturations = facts.members.iter().map(|_| OnceCell::new()).collect();
            Self { facts, ledger, loops, saturations, fates }
        })
    }

    /// While a member had no free thread.
    fn saturation(&self, member: &Incarnation) -> &Series<'static> {
        self.saturations[member.id].get_or_init(|| saturation(self, |it| it.id == member.id))
    }

    fn loops_of<'a>(&'a self, member: &'a Incarnation) -> impl Iterator<Item = &'a Loop<'f>> {
        let first = self.loops.partition_point(|it| it.member.id < member.id);
        self.loops[first..].iter().take_while(|it| it.member.id == member.id)
    }
}

impl<'f> Deref for LeaseFacts<'f> {
    type Target = Facts<'f>;

    fn deref(&self) -> &Facts<'f> {
        self.facts
    }
}

/// The delay that a gRPC group's policy gives after an attempt, from 1.
fn backoff(facts: &Facts, attempt: u64) -> Ms {
    let earlier = attempt.saturating_sub(1);
    match facts.header.scenario.broker.retry_policy() {
        Backoff::Customized(delays) => {
            delays.get(earlier as usize).or(delays.last()).map_or(0, |it| it.as_millis())
        }
        Backoff::Exponential(it) => {
            let factor = Ms::from(it.multiplier).saturating_pow(earlier.min(64) as u32);
            it.initial.as_millis().saturating_mul(factor).min(it.max.as_millis())
        }
    }
}
