//! Known failures, which keep a client's CI green until they are mended or a new one appears.

use std::path::Path;

use strum::IntoEnumIterator;

use super::grade::NEVER_EXERCISED;
use super::runner::UNCONFIRMED;
use super::{built_in, known_ids};
use crate::input::{InputError, Invalid, Place, Source, unknown};
use crate::judge::AWAITS_SWEEP;
use crate::names::Name;
use crate::results::{
    ClauseResult, Excuse, Expectations, Ground, KnownFailure, Reason, Results, ScenarioResult,
    Status, Verdict,
};

/// The newest format of an expectations file.
pub const FORMAT: u32 = 1;

/// An entry without `crash` covers one if its reason has any of these words. The last are from the
/// summary of such a breach, which `--write-expect` gives as the reason.
const CRASH_WORDS: [&str; 3] = ["crash", "panic", "so it delivers nothing more"];

/// Harmful diagnoses that a breach of one of these clauses can bring about.
const CONSEQUENCES: [(&str, &[&str]); 2] = [
    (
        "offsets-lost",
        &[
            "broadcast-file",
            "broadcast-resume",
            "offset-channels",
            "offset-shutdown",
            "timer-persist",
        ],
    ),
    ("late-start", &["rebalance-allocation", "rebalance-trigger", "timer-route"]),
];

impl Expectations {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::read(&Source::open_yaml(path)?)
    }

    pub fn read(source: &Source) -> Result<Self, InputError> {
        source.document(FORMAT)?.read(&["scenarios", "covers"], |it: &Self, _| it.mistakes())
    }

    fn mistakes(&self) -> Vec<Invalid> {
        let known = |at: Place, kind: &str, id: &str, ids: &[&str]| match ids.contains(&id) {
            true => Ok(()),
            false => Err(at.invalid(unknown(kind, id, ids.iter().copied()))),
        };
        let explained = |at: Place, reason: &str| {
            at.join("reason").require(!reason.trim().is_empty(), "give the reason")
        };
        let (clauses, mut checks) = (known_ids().clauses, Vec::new());
        for (index, KnownFailure { clause, reason, .. }) in self.failures.iter().enumerate() {
            let at = Place::of("failures").join(index);
            checks.push(known(at.join("clause"), "clause", clause, &clauses));
            checks.push(explained(at, reason));
        }
        let grounds = Ground::iter().filter(|&it| it != Ground::Unfinished).map(<&str>::from);
        let coverable: Vec<_> = grounds.chain(known_ids().diagnoses).collect();
        for (index, Excuse { covers, reason, .. }) in self.excused.iter().enumerate() {
            let at = Place::of("excused").join(index);
            let covered =
                |id: &Name| known(at.join("covers"), "ground or diagnosis", id, &coverable);
            checks.push(covers.iter().flatten().try_for_each(covered));
            checks.push(explained(at, reason));
        }
        checks.into_iter().filter_map(Result::err).collect()
    }

    /// Turns the known failures of `result` into `expected`, and skips it if an excuse covers the rest.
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
        if failed {
            self.waive_consequences(result);
        }
        let excuses = self.excused.iter().filter(|it| it.scenarios.contains(&result.name));
        let (excuses, open) = (Vec::from_iter(excuses), open_grounds(result));
        let excuse_for = |ground: &Name| excuses.iter().find(|excuse| excuse.covers(ground));
        let used = open.iter().map(excuse_for).collect::<Option<Vec<_>>>().unwrap_or_default();
        if let Some(excuse) = used.first().filter(|_| !result.has_ground(Ground::Unfinished)) {
            result.waived.extend(result.reasons.drain(..).map(|reason| reason.text));
            result.verdict = Verdict::Pass;
            result.add_reason(Verdict::Skipped, format!("excused: {}", excuse.reason));
        }
    }

    /// A breach derails the rest of its scenario, so what then does not happen is known too. A limit,
    /// a loss with another cause, and a seeming breach of another clause are not.
    fn waive_consequences(&self, result: &mut ScenarioResult) {
        let ScenarioResult { name, reasons, waived, clauses, diagnoses, .. } = result;
        let is_derailed = |it: &mut Reason| {
            it.ground == Ground::NotAsWritten
                && !matches!(it.verdict, Verdict::Pass | Verdict::Error)
        };
        waived.extend(reasons.extract_if(.., is_derailed).map(|reason| reason.text));
        for clause in clauses.iter_mut().filter(|it| it.status == Status::Inconclusive) {
            if !clause.warning
                && (matches!(clause.doubt.as_deref(), Some(NEVER_EXERCISED | UNCONFIRMED))
                    || self.failures.iter().any(|known| known.is_about(name, clause)))
            {
                clause.warning = true;
                waived.push(format!("{} is inconclusive", clause.id));
            }
        }
        let is_known = |id: &&str| clauses.iter().any(|it| it.id == *id && it.known.is_some());
        for found in diagnoses.iter_mut().filter(|found| found.status == Status::Fail) {
            let id = &found.diagnosis.id;
            if CONSEQUENCES.iter().any(|(it, causes)| id == it && causes.iter().any(is_known)) {
                found.status = Status::Pass;
                waived.push(id.to_string());
            }
        }
        result.settle();
    }

    /// The entries that `results` refute. Those about scenarios that were left out say nothing.
    pub fn stale(&self, results: &Results) -> Vec<String> {
        let ran = results.scenarios.iter().map(|result| result.name.as_str());
        let names: Vec<_> = built_in().iter().map(|it| it.name).chain(ran).collect();
        let named = self.failures.iter().map(|it| &it.scenarios);
        let named = named.chain(self.excused.iter().map(|it| &it.scenarios)).flatten();
        // Another shard may have the scenario, and an exploration lists only some.
        let whole = results.shard.is_none() && results.explored.is_none() && results.is_finished();
        // `run` can use the file that `certify` wrote, which may name generated cases.
        let left_out = |name: &str| results.certification.is_none() && name.starts_with("case-");
        let missing = named
            .filter(|name| whole && !names.contains(&name.as_str()) && !left_out(name))
            .map(|name| {
                let cause = unknown("scenario", name, names.iter().copied());
                format!("an expectation matches nothing: {cause}")
            });
        let firm = self.failures.iter().filter(|known| !known.flaky);
        let refuted = firm.flat_map(|known| known.refutations(results, whole));
        let needless =
            self.excused.iter().filter(|it| !it.flaky).flat_map(|it| it.refutations(results));
        missing.chain(refuted).chain(needless).collect()
    }
}

/// The grounds and the diagnoses that keep `result` from passing, apart from breaches.
pub fn open_grounds(result: &ScenarioResult) -> Vec<Name> {
    let counts = |it: &&Reason| it.verdict > Verdict::Skipped || it.ground == Ground::MaxWall;
    let reasons = result.reasons.iter().filter(counts).map(|reason| reason.ground);
    let doubted =
        result.clauses.iter().filter(|it| it.status == Status::Inconclusive && !it.warning);
    let doubts = doubted.map(|clause| match clause.doubt.as_deref() {
        Some(NEVER_EXERCISED) => Ground::NotAsWritten,
        Some(doubt) if doubt.ends_with(AWAITS_SWEEP) => Ground::NotAsWritten,
        _ => Ground::Lag,
    });
    let grounds = reasons.chain(doubts).map(|ground| Name::new_static(ground.into()));
    let mut all: Vec<_> = grounds.chain(result.harms().map(|it| it.id.clone())).collect();
    all.sort();
    all.dedup();
    all
}

impl Excuse {
    fn covers(&self, ground: &Name) -> bool {
        match &self.covers {
            Some(covered) => covered.contains(ground),
            None => {
                Ground::iter().any(|it| ground == <&str>::from(it))
                    || self.reason.contains(ground.as_str())
            }
        }
    }

    /// Whether a scenario outlasts `--max-wall` depends on the machine, so passing refutes no such excuse.
    fn refutations(&self, results: &Results) -> Vec<String> {
        let is_about_wall =
            self.covers.iter().flatten().any(|it| it == <&str>::from(Ground::MaxWall));
        let named = results.scenarios.iter().filter(|it| self.scenarios.contains(&it.name));
        // A known breach may hide what the excuse is for.
        let is_derailed = |it: &ScenarioResult| {
            !it.waived.is_empty() || it.clauses.iter().any(|it| it.known.is_some() && !it.warning)
        };
        let passed = named.filter(|it| it.verdict == Verdict::Pass && !is_derailed(it));
        let text = |it: &ScenarioResult| {
            format!("{} is excused, but it passed; remove the entry", it.name)
        };
        passed.filter(|_| !is_about_wall).map(text).collect()
    }
}

impl KnownFailure {
    fn is_about(&self, scenario: &Name, clause: &ClauseResult) -> bool {
        (self.scenarios.is_empty() || self.scenarios.contains(scenario))
            && self.clause == clause.id
            && self.level.is_none_or(|level| level == clause.level)
    }

    fn covers(&self, scenario: &Name, clause: &ClauseResult) -> bool {
        let tells_of_crash =
            || CRASH_WORDS.iter().any(|it| self.reason.to_lowercase().contains(it));
        self.is_about(scenario, clause)
            && match self.crash {
                Some(crash) => crash == clause.crash,
                None => !clause.crash || tells_of_crash(),
            }
    }

    fn refutations(&self, results: &Results, whole: bool) -> Vec<String> {
        let clause = &self.clause;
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
