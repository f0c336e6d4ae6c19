//! What is reported of a live scenario that a signal or the machine cut short.

use super::grade::Rules;
use super::runner::{Trial, rests_on_time};
use crate::history::History;
use crate::results::{Ground, ScenarioResult, Status, Verdict};

impl Trial {
    /// Judges what happened before the signal.
    pub(super) fn interrupted(history: History, rules: Rules) -> Self {
        let mut trial = Self::judged(history, rules);
        let reasons = &mut trial.result.reasons;
        // What had yet to happen is no news, and nothing excuses an interruption.
        reasons.retain(|reason| reason.verdict >= Verdict::Error);
        let text = "the run was interrupted, and this scenario is judged as far as it went";
        trial.result.add_reason_on(Ground::Unfinished, Verdict::Inconclusive, text);
        trial.result.settle();
        trial
    }

    /// What stands of a run whose slower repeat a signal prevented.
    pub(super) fn unrepeated(mut self) -> Self {
        self.doubt("the run was interrupted before it confirmed this breach", rests_on_time);
        self.result.settle();
        self
    }
}

/// A run that the machine failed leaves a history without its last event. Only that run could tell
/// whether the machine also brought the client's process down.
pub fn doubt_crashes(history: &History, result: &mut ScenarioResult) {
    let may_be_starved = history.is_cut_off() && result.speed.is_some();
    for clause in result.clauses.iter_mut().filter(|it| it.crash && may_be_starved) {
        clause.status = Status::Inconclusive;
        clause.doubt =
            Some("the run did not end well, so the machine may have caused this crash".into());
    }
    result.settle();
}
