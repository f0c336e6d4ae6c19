//! What is wrong with a case, in a form that two cases can have in common.

use crate::report::{ClauseResult, ScenarioResult, Status, Symptom, Verdict};

/// Those of `result`, the likeliest cause first: MUST before SHOULD, then the earliest breach.
pub fn symptoms(result: &ScenarioResult) -> Vec<Symptom> {
    let began = |clause: &ClauseResult| {
        let last_events = clause.violations.iter().filter_map(|it| it.evidence.last());
        last_events.map(|evidence| evidence.event).min().unwrap_or(usize::MAX)
    };
    let of_clause = |it: &ClauseResult| Symptom {
        verdict: result.verdict,
        what: it.id.to_string(),
        level: Some(it.level),
    };
    let mut clauses: Vec<_> = result.failures().collect();
    clauses.sort_by_key(|clause| (clause.level, began(clause)));
    if result.verdict == Verdict::Inconclusive {
        let doubted = |it: &&ClauseResult| it.status == Status::Inconclusive && !it.warning;
        clauses.extend(result.clauses.iter().filter(doubted));
    }
    if clauses.is_empty() && result.verdict != Verdict::Pass {
        // Step numbers and ports differ between cases that fail alike.
        let what = result.headline().split(char::is_numeric).collect();
        return vec![Symptom { verdict: result.verdict, what, level: None }];
    }
    clauses.into_iter().map(of_clause).collect()
}
