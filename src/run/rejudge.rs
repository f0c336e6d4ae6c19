//! Judging saved histories again.

use super::interruption::doubt_crashes;
use super::{Rules, grade};
use crate::history::History;
use crate::judge::judge;
use crate::results::{Results, ScenarioResult, Status};

/// The result of a history on its own.
pub fn judge_saved(history: &History, rules: Rules) -> ScenarioResult {
    let rules = Rules { client_only: rules.client_only || history.header.generated, ..rules };
    let mut result = grade(history, judge(history), rules);
    doubt_crashes(history, &mut result);
    result
}

impl Rules {
    /// Those by which `run` judged one of its scenarios.
    pub fn of(run: &Results, scenario: &ScenarioResult) -> Self {
        let is_explored = scenario.seed.is_some() && scenario.profile.is_none();
        Self {
            strict: run.conditions.as_ref().is_some_and(|it| it.strict),
            every_breach: is_explored,
            client_only: is_explored || scenario.profile.is_some(),
        }
    }
}

/// The result that a scenario has by today's judge, and with no known failures.
pub fn rejudge(earlier: &ScenarioResult, history: &History, rules: Rules) -> ScenarioResult {
    let mut result = judge_saved(history, rules);
    // Only the run knew that a repeat had not confirmed these breaches.
    let unconfirmed =
        earlier.clauses.iter().filter(|it| it.status == Status::Inconclusive && it.breaches > 0);
    for doubted in unconfirmed {
        let same =
            result.clauses.iter_mut().find(|it| it.id == doubted.id && it.level == doubted.level);
        if let Some(clause) = same.filter(|it| it.status == Status::Fail) {
            (clause.status, clause.doubt) = (Status::Inconclusive, doubted.doubt.clone());
        }
    }
    result.settle();
    let ScenarioResult {
        client, history, wall_ms, reproduction, shrinking, repeat, profile, ..
    } = earlier.clone();
    ScenarioResult { client, history, wall_ms, reproduction, shrinking, repeat, profile, ..result }
}
