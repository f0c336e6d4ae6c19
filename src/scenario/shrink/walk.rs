//! The order in which smaller scenarios are proposed: pass after pass, until none of them helps.

use std::vec::IntoIter;

use super::edit::Edit;
use super::passes;
use crate::scenario::Scenario;

/// Fits a proposal to what is pinned, and says whether it may run.
pub type Admits<'a> = &'a dyn Fn(&mut Scenario) -> bool;

#[derive(Clone, Debug)]
pub struct Walk {
    best: Scenario,
    /// Proposals that have run, and did not fail.
    refuted: Vec<Scenario>,
    /// What is left of the current pass.
    edits: IntoIter<Edit>,
    passes_begun: usize,
    /// Whether `best` has changed in this round of all passes.
    has_improved: bool,
}

impl Walk {
    pub fn from(best: Scenario) -> Self {
        let edits = Vec::new().into_iter();
        Self { best, refuted: Vec::new(), edits, passes_begun: 0, has_improved: false }
    }

    /// The smallest scenario that is known to fail.
    pub fn best(&self) -> &Scenario {
        &self.best
    }

    /// Begins the next pass, unless a whole round has found nothing smaller.
    pub fn begin_pass(&mut self) -> bool {
        if self.passes_begun == passes::ALL.len() && self.has_improved {
            (self.passes_begun, self.has_improved) = (0, false);
        }
        let Some(pass) = passes::ALL.get(self.passes_begun) else { return false };
        self.edits = pass(&self.best).into_iter();
        self.passes_begun += 1;
        true
    }

    /// The next scenario of this pass that is worth a run, with the edit that made it.
    pub fn propose(&mut self, admits: Admits) -> Option<(Scenario, Edit)> {
        loop {
            let edit = self.edits.next()?;
            if let Some(scenario) = self.edited(&self.best, &edit, admits) {
                return Some((scenario, edit));
            }
        }
    }

    /// `base` after `edit`, if that is valid, admitted and new.
    pub fn edited(&self, base: &Scenario, edit: &Edit, admits: Admits) -> Option<Scenario> {
        let mut scenario = edit.apply(base)?;
        let admitted = admits(&mut scenario) && scenario.validate().is_ok();
        (admitted && scenario != *base && !self.refuted.contains(&scenario)).then_some(scenario)
    }

    pub fn accept(&mut self, failing: Scenario) {
        (self.best, self.has_improved) = (failing, true);
    }

    pub fn refute(&mut self, passing: Scenario) {
        self.refuted.push(passing);
    }
}
