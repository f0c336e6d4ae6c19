//! From the facts about a history to statuses and a verdict.

use crate::contract::{CLAUSES, Diagnosis, Finding, Judgement, Level};
use crate::history::{Event, History, Kind, Timing};
use crate::names::Name;
use crate::report::{
    ClauseResult, DiagnosisResult, FateGroup, ScenarioResult, Status, Verdict, levels,
};
use crate::scenario::Scenario;

/// Of the faults that never fired, a reason names only the first few.
const UNFIRED_SHOWN: usize = 3;

pub const NEVER_EXERCISED: &str = "the scenario proves this clause, but never exercised it";

/// What counts against a scenario.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// Whether every SHOULD breach fails it.
    pub strict: bool,
    /// Whether only the client is on trial, and not how the scenario sets it up. Then diagnoses
    /// never count, and neither does an expected breach that the client avoids.
    pub client_only: bool,
}

pub fn grade(history: &History, judgement: Judgement, rules: Rules) -> ScenarioResult {
    let (header, scenario) = (&history.header, &history.header.scenario);
    let Judgement { findings, diagnoses, fates, unfired, complete } = judgement;
    let mut result = ScenarioResult {
        scenario_ms: history.events.last().map_or(0, |event| event.at_ms),
        speed: match header.timing {
            Timing::Live { speed } => Some(speed),
            Timing::Simulated { .. } => None,
        },
        seed: header.generated.then_some(header.seed),
        clauses: findings.into_iter().map(|it| clause(scenario, it, rules)).collect(),
        diagnoses: diagnoses.into_iter().map(|it| diagnosis(scenario, it, rules)).collect(),
        fates: FateGroup::of(&fates),
        ..ScenarioResult::of(scenario)
    };
    // A mended client need not even reach the clause that a reproduction breached.
    if !header.generated {
        demand_proofs(scenario, &mut result);
        demand_any_hit(&mut result);
    }
    if !complete {
        let early = || "the history ends before the scenario drained".into();
        result.add_reason(Verdict::Inconclusive, history.overflow().unwrap_or_else(early));
    }
    let refused = |event: &Event| matches!(event.kind, Kind::Completed { refused: Some(_), .. });
    if history.events.iter().any(refused) && lagged(history) {
        result.add_reason(
            Verdict::Inconclusive,
            "the client refused a command on a machine that lagged",
        );
    }
    for index in unfired.into_iter().filter(|_| !header.generated).take(UNFIRED_SHOWN) {
        let step = scenario.steps.get(index).map(|step| step.to_yaml()).unwrap_or_default();
        let text = format!("step {} never fired: `{step}`", index + 1);
        result.add_reason(Verdict::Inconclusive, text);
    }
    if !rules.client_only {
        let sure = complete && !lagged(history);
        demand_expected(
            scenario,
            if sure { Verdict::Fail } else { Verdict::Inconclusive },
            &mut result,
        );
    }
    result.settle();
    result
}

pub fn lagged(history: &History) -> bool {
    history.events.iter().any(|event| matches!(event.kind, Kind::Lag { .. }))
}

impl ScenarioResult {
    /// A result with nothing judged yet.
    pub fn of(scenario: &Scenario) -> Self {
        Self { name: scenario.name.clone(), proves: scenario.proves.clone(), ..Self::default() }
    }
}

fn clause(scenario: &Scenario, finding: Finding, rules: Rules) -> ClauseResult {
    let Finding { clause, level, hits, violations, breaches, doubt, unsupported } = finding;
    let id = Name::new_static(clause);
    let status = match breaches {
        _ if unsupported => Status::Unsupported,
        1.. if scenario.expect.breaches.contains(&id) => Status::Expected,
        1.. => Status::Fail,
        0 if doubt.is_some() => Status::Inconclusive,
        0 if hits > 0 => Status::Pass,
        0 => Status::Unexercised,
    };
    let counts = level == Level::Must || rules.strict || scenario.proves.contains(&id);
    let warning = !counts && matches!(status, Status::Fail | Status::Inconclusive);
    ClauseResult { id, level, hits, status, violations, breaches, warning, doubt, known: None }
}

/// The clauses that `scenario` proves, for a client that cannot run it.
pub fn unsupported(scenario: &Scenario) -> Vec<ClauseResult> {
    let proved = CLAUSES.iter().filter(|it| scenario.proves.iter().any(|id| id == it.id));
    let findings = proved.flat_map(|it| {
        levels(it).map(|level| Finding {
            clause: it.id,
            level,
            hits: 0,
            violations: Vec::new(),
            breaches: 0,
            doubt: None,
            unsupported: true,
        })
    });
    findings.map(|finding| clause(scenario, finding, Rules::default())).collect()
}

fn diagnosis(scenario: &Scenario, diagnosis: Diagnosis, rules: Rules) -> DiagnosisResult {
    let status = match diagnosis.harmful {
        _ if scenario.expect.diagnoses.contains(&diagnosis.id) => Status::Expected,
        true if !rules.client_only => Status::Fail,
        _ => Status::Pass,
    };
    DiagnosisResult { diagnosis, status }
}

/// Unexercised is not passed, and neither is unsupported.
fn demand_proofs(scenario: &Scenario, result: &mut ScenarioResult) {
    for id in &scenario.proves {
        let mut levels: Vec<_> = result.clauses.iter_mut().filter(|it| it.id == *id).collect();
        levels.retain(|level| level.status != Status::Unsupported);
        if levels.iter().all(|level| level.status == Status::Unexercised)
            && let Some(first) = levels.first_mut()
        {
            first.status = Status::Inconclusive;
            first.doubt = Some(NEVER_EXERCISED.into());
        }
    }
    let mut proved = result.clauses.iter().filter(|it| scenario.proves.contains(&it.id)).peekable();
    if proved.peek().is_some() && proved.all(|clause| clause.status == Status::Unsupported) {
        let text =
            format!("unsupported: the client lacks what {} is about", scenario.proves.join(", "));
        result.add_reason(Verdict::Skipped, text);
    }
}

fn demand_any_hit(result: &mut ScenarioResult) {
    let is_idle =
        |it: &ClauseResult| matches!(it.status, Status::Unexercised | Status::Unsupported);
    if !result.clauses.is_empty()
        && result.clauses.iter().all(is_idle)
        && result.diagnoses.is_empty()
        && result.proves.is_empty()
    {
        result.add_reason(Verdict::Inconclusive, "it exercised no clause");
    }
}

fn demand_expected(scenario: &Scenario, if_missing: Verdict, result: &mut ScenarioResult) {
    for id in &scenario.expect.breaches {
        let has = |status| result.clauses.iter().any(|it| it.id == *id && it.status == status);
        let verdict = match () {
            () if has(Status::Expected) => continue,
            () if has(Status::Unsupported) => Verdict::Skipped,
            () if has(Status::Inconclusive) => Verdict::Inconclusive,
            () => if_missing,
        };
        result.add_reason(verdict, format!("the expected breach of {id} did not happen"));
    }
    for id in &scenario.expect.diagnoses {
        if !result.diagnoses.iter().any(|found| found.diagnosis.id == *id) {
            result.add_reason(if_missing, format!("the expected diagnosis {id} was not made"));
        }
    }
}
