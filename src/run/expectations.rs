//! Known failures, which keep a client's CI green until they are mended or a new one appears.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde::Deserialize;

use super::{built_in, known_ids};
use crate::contract::Level;
use crate::input::{InputError, Invalid, Place, Source, unknown};
use crate::names::Name;
use crate::report::{ClauseResult, Results, ScenarioResult, Status, Verdict};
use crate::scenario::yaml_text;

/// The newest format of an expectations file.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectations {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    failures: Vec<KnownFailure>,
    #[serde(default)]
    excused: Vec<Excuse>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownFailure {
    clause: Name,
    /// Default: both.
    level: Option<Level>,
    /// Default: any.
    #[serde(default)]
    scenarios: Vec<Name>,
    reason: String,
    /// Whether it may also pass.
    #[serde(default)]
    flaky: bool,
}

/// Scenarios that do not go as written with this client, though it breaches nothing in them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Excuse {
    scenarios: Vec<Name>,
    reason: String,
}

impl Expectations {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::read(&Source::open_yaml(path)?)
    }

    pub fn read(source: &Source) -> Result<Self, InputError> {
        let check = |it: &Self, _: &_| Vec::from_iter(it.validate().err());
        source.document(FORMAT)?.read(&["scenarios"], check)
    }

    fn validate(&self) -> Result<(), Invalid> {
        let clauses = known_ids().clauses;
        let explained = |at: Place, reason: &str| {
            at.join("reason").require(!reason.trim().is_empty(), "give the reason")
        };
        for (index, KnownFailure { clause, reason, .. }) in self.failures.iter().enumerate() {
            let at = Place::of("failures").join(index);
            if !clauses.contains(&clause.as_str()) {
                return Err(at.join("clause").invalid(unknown("clause", clause, clauses)));
            }
            explained(at, reason)?;
        }
        let mut excuses = self.excused.iter().enumerate();
        excuses.try_for_each(|(index, it)| explained(Place::of("excused").join(index), &it.reason))
    }

    /// Turns the known failures of `result` into `expected`.
    pub fn apply(&self, result: &mut ScenarioResult) {
        let failed = result.failures().next().is_some();
        for clause in result.clauses.iter_mut().filter(|clause| clause.status == Status::Fail) {
            if let Some(known) = self.failures.iter().find(|it| it.covers(&result.name, clause)) {
                (clause.status, clause.known) = (Status::Expected, Some(known.reason.clone()));
            }
        }
        if result.failures().next().is_some() {
            return;
        }
        // A breach derails the rest of its scenario, so what follows from it is known too.
        if failed {
            result.verdict = Verdict::Pass;
        } else if matches!(result.verdict, Verdict::Fail | Verdict::Inconclusive)
            && let Some(excuse) = self.excused.iter().find(|it| it.scenarios.contains(&result.name))
        {
            result.verdict = Verdict::Pass;
            result.add_reason(Verdict::Skipped, format!("excused: {}", excuse.reason));
        }
    }

    /// The entries that `results` refute. Those about scenarios that were left out say nothing.
    pub fn stale(&self, results: &Results) -> Vec<String> {
        let ran = results.scenarios.iter().map(|result| result.name.as_str());
        let names: Vec<_> = built_in().iter().map(|it| it.name).chain(ran).collect();
        let named = self.failures.iter().map(|it| &it.scenarios);
        let named = named.chain(self.excused.iter().map(|it| &it.scenarios)).flatten();
        // Another shard may have the scenario, and an exploration lists only some.
        let whole = results.shard.is_none() && results.explored.is_none() && !results.interrupted;
        // `run` can use the file that `certify` wrote, which may name generated cases.
        let left_out = |name: &str| results.certification.is_none() && name.starts_with("case-");
        let missing = named
            .filter(|name| whole && !names.contains(&name.as_str()) && !left_out(name))
            .map(|name| {
                let cause = unknown("scenario", name, names.iter().copied());
                format!("an expectation matches nothing: {cause}")
            });
        let firm = self.failures.iter().filter(|known| !known.flaky);
        missing.chain(firm.flat_map(|known| known.refutations(results, whole))).collect()
    }

    /// A first file, in which every breach and every inconclusive scenario of `results` is known.
    pub fn draft(results: &Results) -> String {
        let mut failures: BTreeMap<_, (Vec<_>, &str)> = BTreeMap::new();
        let mut excused = String::new();
        for result in &results.scenarios {
            for clause in result.failures() {
                let summary = clause.violations.first().map_or("breached", |it| &it.summary);
                let entry = failures.entry((&clause.id, clause.level));
                entry.or_insert((Vec::new(), summary)).0.push(yaml_text(&result.name));
            }
            let unsettled = matches!(result.verdict, Verdict::Fail | Verdict::Inconclusive);
            if unsettled && result.history.is_some() && result.failures().next().is_none() {
                let reason = yaml_text(&format!("{}: {}", result.verdict, result.headline()));
                let name = yaml_text(&result.name);
                let _ = writeln!(excused, "  - scenarios: [{name}]\n    reason: {reason}");
            }
        }
        let mut text = format!(
            "# Known failures of {}. Replace each reason with the cause, or a link to the bug.\n\
             format: {FORMAT}\nfailures:{}\n",
            crate::input::printable(&results.client),
            if failures.is_empty() { " []" } else { "" }
        );
        for ((id, level), (scenarios, summary)) in failures {
            let level = level.to_string().to_lowercase();
            let _ = writeln!(text, "  - clause: {id}\n    level: {level}\n    scenarios:");
            text.extend(scenarios.iter().map(|name| format!("      - {name}\n")));
            let _ = writeln!(text, "    reason: {}", yaml_text(summary));
        }
        if excused.is_empty() { text } else { format!("{text}excused:\n{excused}") }
    }
}

impl KnownFailure {
    fn covers(&self, scenario: &Name, clause: &ClauseResult) -> bool {
        (self.scenarios.is_empty() || self.scenarios.contains(scenario))
            && self.clause == clause.id
            && self.level.is_none_or(|level| level == clause.level)
    }

    fn refutations(&self, results: &Results, whole: bool) -> Vec<String> {
        let clause = &self.clause;
        let shows = |result: &ScenarioResult, statuses: &[Status]| {
            let mut covered = result.clauses.iter().filter(|it| self.covers(&result.name, it));
            covered.any(|it| statuses.contains(&it.status))
        };
        let cleared = |result: &&ScenarioResult| {
            matches!(result.verdict, Verdict::Pass | Verdict::Fail)
                && !shows(result, &[Status::Expected, Status::Inconclusive])
        };
        let all = || results.scenarios.iter();
        if self.scenarios.is_empty() {
            let tried = all().filter(cleared).any(|result| result.proves.contains(clause));
            let mended = whole && tried && !all().any(|result| shows(result, &[Status::Expected]));
            let text = || format!("{clause} is a known failure, but it passed; remove the entry");
            return mended.then(text).into_iter().collect();
        }
        let refuted = all().filter(|result| self.scenarios.contains(&result.name));
        let refuted =
            refuted.filter(|result| cleared(result) || shows(result, &[Status::Unsupported]));
        let text = |result: &ScenarioResult| {
            let what = if cleared(&result) { "it passed" } else { "that cannot run" };
            format!("{clause} is a known failure in {}, but {what}; remove the entry", result.name)
        };
        refuted.map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_known_failures_of_real_clients_name_built_in_scenarios() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/expectations");
        let files: Vec<_> =
            std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
        assert!(!files.is_empty());
        for file in files {
            let Expectations { failures, excused, .. } = Expectations::open(&file).unwrap();
            let failing = failures.iter().flat_map(|it| &it.scenarios);
            for name in failing.chain(excused.iter().flat_map(|it| &it.scenarios)) {
                let is_generated = crate::run::CERTIFIED_SEEDS
                    .map(|it| format!("case-{it}"))
                    .any(|it| it == *name);
                assert!(
                    is_generated || built_in().iter().any(|it| it.name == *name),
                    "{name} in {file:?}"
                );
            }
        }
    }
}
