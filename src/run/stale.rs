//! The entries of an expectations file that a run refutes.

use super::built_in;
use super::expectations::{is_combination, is_generated};
use crate::input::unknown;
use crate::judge::BugId;
use crate::names::Name;
use crate::results::{
    Excuse, Expectations, Ground, KnownFailure, Results, ScenarioResult, Sighting, Status, Verdict,
};

pub(super) struct Refutation {
    /// The scenarios for which the entry no longer holds. With none, it holds nowhere.
    pub scenarios: Vec<Name>,
    pub text: String,
}

impl Refutation {
    fn in_scenario(name: &Name, text: String) -> Self {
        Self { scenarios: vec![name.clone()], text }
    }
}

impl Expectations {
    /// The entries that `results` refute. Those about scenarios that were left out say nothing.
    pub fn stale(&self, results: &Results) -> Vec<String> {
        let of_entry = |(index, refutations): (usize, Vec<Refutation>)| {
            let place = self.places.get(index).map(|it| format!("{it}: ")).unwrap_or_default();
            refutations.into_iter().map(move |it| format!("{place}{}", it.text))
        };
        self.refutations(results).into_iter().enumerate().flat_map(of_entry).collect()
    }

    /// Those of each failure, and then of each excuse.
    pub(super) fn refutations(&self, results: &Results) -> Vec<Vec<Refutation>> {
        let ran = results.scenarios.iter().map(|result| result.name.as_str());
        let names: Vec<_> = built_in().iter().map(|it| it.name).chain(ran).collect();
        // Another shard may have the scenario, and an exploration lists only some.
        let whole = results.shard.is_none() && results.explored.is_none() && results.is_finished();
        let missing = |named: &[Name], may_lack_cases: bool| {
            let is_missing = |name: &&Name| {
                let is_left_out = may_lack_cases && is_generated(name) || is_combination(name);
                whole && !names.contains(&name.as_str()) && !is_left_out
            };
            let refutation = |name: &Name| {
                let cause = unknown("scenario", name, names.iter().copied());
                Refutation::in_scenario(name, format!("an expectation matches nothing: {cause}"))
            };
            Vec::from_iter(named.iter().filter(is_missing).map(refutation))
        };
        // `run` can use the file that `certify` wrote, and both can use that of `explore`.
        let has_no_cases = results.certification.as_ref().is_none_or(|it| it.quick);
        let failures = self.failures.iter().map(|it| {
            let mut all = missing(&it.scenarios, has_no_cases || it.bug.is_some());
            match &it.bug {
                _ if it.flaky => {}
                Some(bug) => all.extend(it.refutation_of_bug(bug, results).filter(|_| whole)),
                None => all.extend(it.refutations_of_clause(results, whole)),
            }
            all
        });
        let excuses = self.excused.iter().map(|it| {
            let mut all = missing(&it.scenarios, has_no_cases);
            all.extend(it.refutations(results));
            all
        });
        failures.chain(excuses).collect()
    }
}

impl Excuse {
    /// Whether a scenario outlasts `--max-wall` depends on the machine, so passing refutes no such excuse.
    fn refutations(&self, results: &Results) -> Vec<Refutation> {
        let is_about_wall =
            self.covers.iter().flatten().any(|it| it == <&str>::from(Ground::MaxWall));
        let named = results.scenarios.iter().filter(|it| self.scenarios.contains(&it.name));
        // A known breach may hide what the excuse is for.
        let is_derailed = |it: &ScenarioResult| {
            !it.waived.is_empty() || it.clauses.iter().any(|it| it.known.is_some() && !it.warning)
        };
        let passed = named.filter(|it| it.verdict == Verdict::Pass && !is_derailed(it));
        let refutation = |it: &ScenarioResult| {
            let text = format!("{} is excused, but it passed; remove the entry", it.name);
            Refutation::in_scenario(&it.name, text)
        };
        passed.filter(|_| !is_about_wall && !self.flaky).map(refutation).collect()
    }
}

impl KnownFailure {
    /// A bug is mended when no scenario shows it, though one ran that used to.
    fn refutation_of_bug(&self, id: &str, results: &Results) -> Option<Refutation> {
        let bug = BugId::of(id);
        let would_show = |it: &&ScenarioResult| match self.scenarios.is_empty() {
            true => it.proves.iter().any(|proved| proved == bug.clause),
            false => self.scenarios.contains(&it.name),
        };
        let cleared = results.scenarios.iter().filter(would_show).filter(|it| it.clears(bug));
        let mut scenarios: Vec<_> = cleared.map(|it| it.name.clone()).collect();
        if scenarios.is_empty()
            || Sighting::all(&results.scenarios).any(|it| bug.covers(it.violation))
        {
            return None;
        }
        // Without a list, only the whole contract is sure to hold the scenario that shows it.
        if self.scenarios.is_empty() {
            results.certification.as_ref().filter(|it| !it.quick)?;
            scenarios.clear();
        }
        let text =
            format!("{id} is a known bug, but it passed; `hotfire update-expect` removes it");
        Some(Refutation { scenarios, text })
    }

    fn refutations_of_clause(&self, results: &Results, whole: bool) -> Vec<Refutation> {
        let level = self.level.map(|level| format!(" ({level})")).unwrap_or_default();
        let known = format!("{}{level} is a known failure", self.clause_id());
        let shows = |result: &ScenarioResult, statuses: &[Status]| {
            let mut own = result.clauses.iter().filter(|it| self.is_about(&result.name, it));
            own.any(|it| {
                statuses.contains(&it.status)
                    && (it.status != Status::Expected || self.covers(&result.name, it))
            })
        };
        // A breach that no entry covers fails the run by itself, and may hide this one.
        let cleared = |result: &&ScenarioResult| {
            matches!(result.verdict, Verdict::Pass | Verdict::Fail)
                && !shows(result, &[Status::Expected, Status::Inconclusive, Status::Fail])
        };
        let all = || results.scenarios.iter();
        if self.scenarios.is_empty() {
            let tried =
                all().filter(cleared).flat_map(|it| &it.proves).any(|it| it == self.clause_id());
            let mended = whole && tried && !all().any(|result| shows(result, &[Status::Expected]));
            let text = format!("{known}, but it passed; remove the entry");
            return Vec::from_iter(mended.then_some(Refutation { scenarios: Vec::new(), text }));
        }
        let refuted = all().filter(|result| self.scenarios.contains(&result.name));
        let refuted =
            refuted.filter(|result| cleared(result) || shows(result, &[Status::Unsupported]));
        let refutation = |result: &ScenarioResult| {
            let what = if cleared(&result) { "it passed" } else { "that cannot run" };
            let text = format!("{known} in {}, but {what}; remove the entry", result.name);
            Refutation::in_scenario(&result.name, text)
        };
        refuted.map(refutation).collect()
    }
}
