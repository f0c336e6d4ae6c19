//! What is wrong with a case, in a form that two cases can have in common.

use crate::report::{ClauseResult, ScenarioResult, Status, Symptom, Verdict};

/// Those of `result`, the likeliest cause first: MUST before SHOULD, and then the clause that
/// applied least often, since those that apply to every message show only the consequence.
pub fn symptoms(result: &ScenarioResult) -> Vec<Symptom> {
    let of_clause = |it: &ClauseResult| Symptom {
        verdict: result.verdict,
        what: it.id.to_string(),
        level: Some(it.level),
    };
    let mut clauses: Vec<_> = result.failures().collect();
    clauses.sort_by_key(|clause| (clause.level, clause.hits));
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
