//! From the facts about a history to statuses and a verdict.

use std::collections::BTreeMap;

use crate::history::{Event, Header, History, Kind, ProcessChange};
use crate::judge::{CLAUSES, Diagnosis, Fate, Finding, Judgement, Level, Violation};
use crate::names::Name;
use crate::results::{
    ClauseResult, DiagnosisResult, FateGroup, Ground, ScenarioResult, Status, Verdict, levels,
};
use crate::scenario::Scenario;

/// Of the faults that never fired, a reason names only the first few.
const UNFIRED_SHOWN: usize = 3;

pub const NEVER_EXERCISED: &str = "the scenario proves this clause, but never exercised it";

/// The clause that any crash of a process breaches, beside the loss of a message.
const NO_CRASH: &str = "delivery-at-least-once";

/// What counts against a scenario.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// Whether every SHOULD breach fails it.
    pub strict: bool,
    /// Whether every SHOULD breach fails it, though doubt of one does not as with `strict`.
    pub every_breach: bool,
    /// Whether only the client is on trial, and not how the scenario sets it up. Then a diagnosis
    /// counts only if the scenario rules it out, and an expected breach that the client avoids never.
    pub client_only: bool,
}

pub fn grade(history: &History, judgement: Judgement, rules: Rules) -> ScenarioResult {
    let (header, scenario) = (&history.header, &history.header.scenario);
    let Judgement { findings, diagnoses, fates, unfired, complete } = judgement;
    let mut result = ScenarioResult {
        scenario_ms: history.events.last().map_or(0, |event| event.at_ms),
        speed: header.timing.speed(),
        seed: (header.generated && !scenario.is_combination()).then_some(header.seed),
        clauses: findings.into_iter().map(|it| clause(scenario, it, rules)).collect(),
        diagnoses: diagnoses.into_iter().map(|it| diagnosis(scenario, it, rules)).collect(),
        fates: FateGroup::of(&fates),
        members: clients_by_consumer(header),
        departures: super::departures::departures(history),
        ..ScenarioResult::of(scenario)
    };
    note_crashes(history, &mut result);
    // A mended client need not even reach the clause that a reproduction breached.
    if !header.generated {
        demand_proofs(scenario, &mut result);
    }
    demand_any_test(history, &mut result);
    if !complete {
        let early = || "the history ends before the scenario drained".into();
        let ground = if history.is_cut_off() { Ground::Unfinished } else { Ground::CutShort };
        let text = history.overflow().unwrap_or_else(early);
        result.add_reason_on(ground, Verdict::Inconclusive, text);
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
    let sure = complete && !lagged(history);
    let if_missing = if sure { Verdict::Fail } else { Verdict::Inconclusive };
    let mut unmet = unmet_expectations(scenario, if_missing, &result);
    unmet.extend(super::bounds::exceeded(history, &result));
    for (verdict, text) in unmet {
        if rules.client_only { result.waived.push(text) } else { result.add_reason(verdict, text) }
    }
    let spared = result.diagnoses.iter().filter(|it| it.status == Status::Pass);
    result
        .waived
        .extend(spared.filter(|it| it.diagnosis.harmful).map(|it| it.diagnosis.id.to_string()));
    result.settle();
    result
}

fn clients_by_consumer(header: &Header) -> BTreeMap<Name, String> {
    let members = header.scenario.members().into_iter();
    members
        .filter_map(|it| Some((it.name, header.participant_of(&it.process)?.client.clone())))
        .collect()
}

pub fn lagged(history: &History) -> bool {
    history.events.iter().any(|event| matches!(event.kind, Kind::Lag { .. }))
}

impl ScenarioResult {
    /// A result with nothing judged yet.
    pub fn of(scenario: &Scenario) -> Self {
        let Scenario { name, proves, consumers, listener, steps, .. } = scenario;
        let size = consumers.len() + listener.len() + steps.len();
        Self { name: name.clone(), proves: proves.clone(), size, ..Self::default() }
    }
}

fn clause(scenario: &Scenario, finding: Finding, rules: Rules) -> ClauseResult {
    let Finding { id, level, hits, breaches, doubt, unsupported, .. } = &finding;
    let status = match breaches {
        _ if *unsupported => Status::Unsupported,
        1.. if scenario.expect.breaches.contains(id) => Status::Expected,
        1.. => Status::Fail,
        0 if doubt.is_some() => Status::Inconclusive,
        0 if *hits > 0 => Status::Pass,
        0 => Status::Unexercised,
    };
    let counts = *level == Level::Must || rules.strict || scenario.proves.contains(id);
    let warning = match status {
        Status::Fail => !counts && !rules.every_breach,
        Status::Inconclusive => !counts,
        _ => false,
    };
    let (crash, known, known_bugs) = Default::default();
    ClauseResult { finding, status, crash, warning, known, known_bugs }
}

/// Marks the clause that a process's end breached, and puts that breach before what it stranded.
fn note_crashes(history: &History, result: &mut ScenarioResult) {
    use ProcessChange::{Crashed, Hung, Misbehaved};
    let is_crash = |event: &Event| {
        matches!(event.kind, Kind::Process { change: Crashed(_) | Hung(_) | Misbehaved(_), .. })
    };
    let shows_crash = |violation: &Violation| {
        violation.evidence.iter().filter_map(|it| history.events.get(it.event)).any(is_crash)
    };
    for clause in result.clauses.iter_mut().filter(|it| it.id == NO_CRASH && it.breaches > 0) {
        clause.crash = clause.violations.iter().any(shows_crash);
        clause.violations.sort_by_key(|violation| !shows_crash(violation));
    }
}

/// The clauses that `scenario` proves, for a client that cannot run it.
pub fn unsupported(scenario: &Scenario) -> Vec<ClauseResult> {
    let proved = CLAUSES.iter().filter(|it| scenario.proves.iter().any(|id| id == it.id));
    let findings = proved.flat_map(|it| {
        levels(it).map(|level| Finding { unsupported: true, ..Finding::new(it.id, level) })
    });
    findings.map(|finding| clause(scenario, finding, Rules::default())).collect()
}

fn diagnosis(scenario: &Scenario, diagnosis: Diagnosis, rules: Rules) -> DiagnosisResult {
    let status = match diagnosis.harmful {
        _ if scenario.expect.diagnoses.contains(&diagnosis.id) => Status::Expected,
        _ if scenario.expect.absent.contains(&diagnosis.id) => Status::Fail,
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

/// A scenario that names nothing to prove or to find is about its messages, so one must arrive.
fn demand_any_test(history: &History, result: &mut ScenarioResult) {
    let Header { scenario, generated, .. } = &history.header;
    let (breaches, diagnoses) = (&scenario.expect.breaches, &scenario.expect.diagnoses);
    let is_idle =
        |it: &ClauseResult| matches!(it.status, Status::Unexercised | Status::Unsupported);
    // A search is judged as a whole: one of its cases may well filter out every message.
    let is_drawn = *generated && !scenario.steps.is_empty();
    if result.clauses.is_empty() || is_drawn || !scenario.proves.is_empty() && !generated {
        return;
    }
    if result.clauses.iter().all(is_idle) && result.diagnoses.is_empty() {
        result.add_reason(Verdict::Inconclusive, "it exercised no clause");
    } else if !generated && breaches.is_empty() && diagnoses.is_empty() && !delivers(history) {
        let text = format!("no message reached a listener: {}", why_undelivered(history, result));
        result.add_reason(Verdict::Inconclusive, text);
    }
}

pub fn delivers(history: &History) -> bool {
    history
        .events
        .iter()
        .any(|event| matches!(event.kind, Kind::Call { .. } | Kind::Effects { .. }))
}

fn why_undelivered(history: &History, result: &ScenarioResult) -> String {
    let kinds = || history.events.iter().map(|event| &event.kind);
    let stored = kinds().any(|kind| matches!(kind, Kind::Produced { .. }));
    let refusal = kinds().find_map(|kind| match kind {
        Kind::ProduceFailed { cause, .. } => Some(cause),
        _ => None,
    });
    match refusal {
        Some(cause) if !stored => format!("every send failed ({cause})"),
        None if !stored => "nothing was produced".into(),
        _ if result.fates.is_empty() => "no consumer subscribed to their topic".into(),
        _ if result.fates.iter().all(|group| group.fate == Fate::Filtered) => {
            "no subscription matches their tags".into()
        }
        _ => "the consumers skipped them, or never pulled them".into(),
    }
}

fn unmet_expectations(
    scenario: &Scenario,
    if_missing: Verdict,
    result: &ScenarioResult,
) -> Vec<(Verdict, String)> {
    let mut unmet = Vec::new();
    for id in &scenario.expect.breaches {
        let has = |status| result.clauses.iter().any(|it| it.id == *id && it.status == status);
        let verdict = match () {
            () if has(Status::Expected) => continue,
            () if has(Status::Unsupported) => Verdict::Skipped,
            () if has(Status::Inconclusive) => Verdict::Inconclusive,
            () => if_missing,
        };
        unmet.push((verdict, format!("the expected breach of {id} did not happen")));
    }
    for id in &scenario.expect.diagnoses {
        if !result.diagnoses.iter().any(|found| found.diagnosis.id == *id) {
            unmet.push((if_missing, format!("the expected diagnosis {id} was not made")));
        }
    }
    unmet
}
