//! Which profile of a certificate a scenario is missing from, if it reaches no verdict.

use super::Runner;
use crate::judge::{CLAUSES, profile};
use crate::scenario::{Capability, Need, Scenario, Step};

impl Runner {
    /// Chosen so that what a client or a broker lacks leaves the other profiles complete.
    pub fn profile(&self, scenario: &Scenario) -> &'static str {
        if scenario.polls() {
            return profile::PULL;
        }
        if scenario.holds_leases() {
            return if scenario.is_grpc() { profile::GRPC } else { profile::POP };
        }
        let unmet = self.testbed.declaration().unmet(scenario);
        let broker_lacks = unmet.is_empty() && self.testbed.obstacle(scenario).is_some();
        let faults = scenario.steps.iter().any(Step::is_fault).then_some(profile::FAULTS);
        let proved = CLAUSES.iter().filter(|it| scenario.proves.iter().any(|id| id == it.id));
        mode(&unmet)
            .or(faults.filter(|_| broker_lacks))
            .or(mode(&Vec::from_iter(scenario.all_needs())))
            .or(proved.map(|clause| clause.profile).find(|&it| it != profile::CORE))
            .or(faults)
            .unwrap_or(profile::CORE)
    }
}

fn mode(needs: &[Need]) -> Option<&'static str> {
    let modes = [
        (Capability::OrderlyListener, profile::ORDERLY),
        (Capability::Broadcasting, profile::BROADCASTING),
    ];
    modes.into_iter().find(|(it, _)| needs.contains(&Need::Capability(*it))).map(|(_, name)| name)
}
