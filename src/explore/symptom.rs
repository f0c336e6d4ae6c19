//! What is wrong with a case, in a form that two cases can have in common.

use crate::judge::{Diagnosis, Level};
use crate::results::{ClauseResult, ScenarioResult, Status, Symptom, Verdict};

/// Those of `result`, the likeliest cause first: MUST, diagnoses, SHOULD, and then the clause that
/// applied least often, since those that apply to every message show only the consequence.
pub fn symptoms(result: &ScenarioResult) -> Vec<Symptom> {
    let of_clause = |it: &ClauseResult| Symptom {
        verdict: result.verdict,
        what: it.id.to_string(),
        level: Some(it.level),
        root: it.violations.first().map(|violation| violation.root.clone()),
    };
    let mut clauses: Vec<_> = result.failures().collect();
    clauses.sort_by_key(|clause| (clause.level, clause.hits));
    if result.verdict == Verdict::Inconclusive {
        let doubted = |it: &&ClauseResult| it.status == Status::Inconclusive && !it.warning;
        clauses.extend(result.clauses.iter().filter(doubted));
    }
    let of_harm = |it: &Diagnosis| Symptom {
        verdict: Verdict::Fail,
        what: it.id.to_string(),
        level: None,
        root: None,
    };
    let harms: Vec<_> =
        result.harms().filter(|_| result.verdict == Verdict::Fail).map(of_harm).collect();
    if clauses.is_empty() && harms.is_empty() && result.verdict != Verdict::Pass {
        let what = without_numbers(&result.headline());
        return vec![Symptom { verdict: result.verdict, what, level: None, root: None }];
    }
    let mut all: Vec<_> = clauses.into_iter().map(of_clause).chain(harms).collect();
    all.sort_by_key(|symptom| symptom.level == Some(Level::Should));
    all
}

/// Step numbers and ports differ between cases that fail alike, so each number becomes `N`.
fn without_numbers(text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    let runs = letters.chunk_by(|a, b| a.is_numeric() && b.is_numeric());
    runs.map(|run| if run[0].is_numeric() { 'N' } else { run[0] }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_length_read_alike() {
        let texts = ["step 7 met its limit of 256 MiB", "step 12 met its limit of 1024 MiB"];
        assert_eq!(texts.map(without_numbers), ["step N met its limit of N MiB"; 2]);
    }
}
