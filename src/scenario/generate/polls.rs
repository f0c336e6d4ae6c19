//! Cases for consumers that poll: the usual loads and disturbances, with both kinds of commit.

use super::dice::Dice;
use crate::scenario::{Declaration, RequestKind, Scenario, Setting, Step};

/// Makes a case that was drawn for a push consumer fit one that polls.
pub fn adapt(scenario: &mut Scenario, declaration: &Declaration, dice: &mut Dice) {
    if !scenario.polls() {
        return;
    }
    let is_free = scenario.consumer.get(Setting::AutoCommit).is_none();
    if dice.chance(50) && is_free && declaration.settable.contains(&Setting::AutoCommit) {
        scenario.consumer.set(Setting::AutoCommit.into(), "false").ok();
    }
    for step in &mut scenario.steps {
        match step {
            Step::Fault(fault) => fault.request = counterpart(fault.request),
            Step::Until(until) => until.requests = until.requests.map(counterpart),
            _ => {}
        }
    }
}

/// A failure is followed by a seek, which asks for both ends of its queue.
fn counterpart(kind: RequestKind) -> RequestKind {
    match kind {
        RequestKind::SendBack => RequestKind::MinOffset,
        RequestKind::Send => RequestKind::MaxOffset,
        other => other,
    }
}
