//! Which of the cases that did not pass are shrunk.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::symptom::symptoms;
use super::{Observer, Reducer};
use crate::results::Symptom;
use crate::run::Trial;
use crate::scenario::Scenario;

/// A case that did not pass.
pub struct FailedCase {
    pub scenario: Scenario,
    pub trial: Trial,
    /// Those of the case as it was generated.
    pub symptoms: Vec<Symptom>,
}

impl FailedCase {
    pub fn new(scenario: Scenario, trial: Trial) -> Self {
        Self { symptoms: symptoms(&trial.result), scenario, trial }
    }
}

pub struct Triage<'a> {
    reducer: Reducer<'a>,
    observer: &'a dyn Observer,
    /// For each symptom.
    most: usize,
    shrunk: Mutex<BTreeMap<Symptom, usize>>,
}

impl<'a> Triage<'a> {
    pub fn new(reducer: Reducer<'a>, observer: &'a dyn Observer, most: usize) -> Self {
        Self { reducer, observer, most, shrunk: Mutex::default() }
    }

    /// Shrinks a case for the symptom with the fewest reproductions, if any still wants one.
    pub fn examine(&self, failed: FailedCase) -> FailedCase {
        let Some(symptom) = self.claim(&failed.symptoms) else { return failed };
        self.observer.shrinking(&failed.scenario.name, symptom);
        let (scenario, trial) = self.reducer.reduce(failed.scenario, failed.trial, symptom);
        FailedCase { scenario, trial, symptoms: failed.symptoms }
    }

    fn claim<'s>(&self, symptoms: &'s [Symptom]) -> Option<&'s Symptom> {
        let mut shrunk = self.shrunk.lock().unwrap_or_else(PoisonError::into_inner);
        let count = |symptom: &&Symptom| shrunk.get(*symptom).copied().unwrap_or(0);
        let wanting =
            symptoms.iter().filter(|it| count(it) < self.most && self.reducer.can_shrink(it));
        let symptom = wanting.min_by_key(count)?;
        *shrunk.entry(symptom.clone()).or_default() += 1;
        Some(symptom)
    }
}
