//! What a scenario's steps ask of the servers themselves.

use crate::scenario::{Reach, Scenario, Step};

#[derive(Clone, Copy, Debug, Default)]
pub struct Demands {
    /// It kills, stops, pauses or moves a server, or makes one read-only.
    pub control: bool,
    pub moves: bool,
    pub retention: bool,
}

impl Demands {
    pub fn of(scenario: &Scenario) -> Self {
        let any = |test: fn(&Step) -> bool| scenario.steps.iter().any(test);
        Self {
            control: any(|step| step.nature().reach == Reach::Server),
            moves: any(|step| matches!(step, Step::MoveServer(_))),
            retention: any(|step| matches!(step, Step::Trim(_))),
        }
    }
}
