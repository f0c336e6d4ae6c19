//! Cases for consumers that hold leases: the usual loads and disturbances, aimed at their requests.

use super::dice::Dice;
use crate::scenario::{Declaration, RequestKind, Scenario, Setting, Step};

/// Makes a case that was drawn for a consumer that commits offsets fit one that holds leases.
pub fn adapt(scenario: &mut Scenario, declaration: &Declaration, dice: &mut Dice) {
    if !scenario.holds_leases() {
        return;
    }
    (scenario.broker.generation, scenario.broker.slave) = (None, false);
    let lease = dice.maybe(40, &["10s", "10s", "20s", "2m"]);
    let is_free = scenario.consumer.get(Setting::InvisibleTime).is_none();
    if let Some(lease) =
        lease.filter(|_| is_free && declaration.settable.contains(&Setting::InvisibleTime))
    {
        scenario.consumer.set(Setting::InvisibleTime.into(), lease).ok();
    }
    // No offset is committed, so the wait for one would only run out.
    scenario.steps.retain(|step| !matches!(step, Step::Until(it) if it.committed.is_some()));
    for step in &mut scenario.steps {
        match step {
            Step::Fault(fault) => (fault.request, fault.queue) = (counterpart(fault.request), None),
            Step::Until(until) => until.requests = until.requests.map(counterpart),
            _ => {}
        }
    }
}

fn counterpart(kind: RequestKind) -> RequestKind {
    use RequestKind::*;
    match kind {
        Pull | MinOffset | MaxOffset | SearchOffset => Receive,
        Commit | QueryOffset | Lock => Ack,
        SendBack | Unlock => Change,
        Send => SendBack,
        Members | MembersChanged => Assignment,
        other => other,
    }
}
