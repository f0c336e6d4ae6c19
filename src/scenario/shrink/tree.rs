//! The shrinker's walk as proptest's `ValueTree`, which asks for one scenario at a time.

use proptest::strategy::ValueTree;

use super::walk::Walk;
use crate::scenario::Scenario;

pub struct ScenarioTree {
    walk: Walk,
    /// The proposal that is being tried. Without one, the current value is the best so far.
    candidate: Option<Scenario>,
    admits: Box<dyn Fn(&Scenario) -> bool>,
}

impl ScenarioTree {
    /// Every value of the tree but `scenario` itself is valid, and one that `admits` accepts.
    pub fn new(scenario: Scenario, admits: impl Fn(&Scenario) -> bool + 'static) -> Self {
        Self { walk: Walk::from(scenario), candidate: None, admits: Box::new(admits) }
    }

    fn advance(&mut self) {
        let admits = |scenario: &mut Scenario| (self.admits)(scenario);
        self.candidate = loop {
            match self.walk.propose(&admits) {
                Some((scenario, _)) => break Some(scenario),
                None if self.walk.begin_pass() => {}
                None => break None,
            }
        };
    }
}

impl ValueTree for ScenarioTree {
    type Value = Scenario;

    fn current(&self) -> Scenario {
        self.candidate.as_ref().unwrap_or(self.walk.best()).clone()
    }

    /// The current scenario failed, so the next edits build on it.
    fn simplify(&mut self) -> bool {
        if let Some(failing) = self.candidate.take() {
            self.walk.accept(failing);
        }
        self.advance();
        self.candidate.is_some()
    }

    /// The current scenario passed, so another edit is tried. After the last, the best returns.
    fn complicate(&mut self) -> bool {
        let Some(passing) = self.candidate.take() else { return false };
        self.walk.refute(passing);
        self.advance();
        true
    }
}
