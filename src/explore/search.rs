//! The run of an exploration: saved failures first, then new cases until something ends it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Duration;

use super::triage::{FailedCase, Triage};
use super::{Reducer, attempt, case, case_seed, coverage, is_live};
use crate::judge::Level;
use crate::report::{Out, OutError};
use crate::results::{Explored, Results, ScenarioResult, Status, Symptom, Verdict};
use crate::run::{Shard, Stopwatch, Trial, Width, side_by_side};
use crate::scenario::{Scenario, Space};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
/// Thousands of simulated cases can fail, and a replay brings back the history of any.
const HISTORIES_KEPT: usize = 100;

pub struct Plan {
    pub seed: u64,
    /// In all shards together.
    pub cases: Option<u64>,
    pub time: Option<Duration>,
    pub shard: Option<Shard>,
    pub keep_going: bool,
    /// How many cases of one symptom are shrunk.
    pub most_shrunk: usize,
}

/// A reproduction that an earlier exploration left, or that the user put there.
pub struct Saved {
    /// Relative to the output folder.
    pub file: String,
    pub scenario: Scenario,
}

impl Plan {
    fn seeds(&self, began: Stopwatch) -> impl Iterator<Item = u64> {
        (0..self.cases.unwrap_or(u64::MAX))
            .filter(|&position| self.shard.is_none_or(|shard| shard.holds(position)))
            .take_while(move |_| self.time.is_none_or(|time| began.elapsed() < time))
            .map(|position| case_seed(self.seed, position))
    }
}

/// Whoever shows an exploration to a person.
pub trait Observer: Sync {
    /// The command that runs a seed or a file again.
    fn repeat(&self, target: &str) -> String;
    /// A comment for each saved scenario, which says what it was found with.
    fn origin(&self) -> &str;
    fn progress(&self, explored: &Explored);
    fn shrinking(&self, name: &str, symptom: &Symptom);
    fn found(&self, result: &ScenarioResult);
    /// Nothing more is wanted of the cases that still run.
    fn abandon(&self);
}

pub struct Search<'a> {
    plan: &'a Plan,
    space: &'a Space,
    reducer: Reducer<'a>,
    out: &'a Out,
    observer: &'a dyn Observer,
    results: Results,
    began: Stopwatch,
    saved: Stopwatch,
}

type Flow = ControlFlow<Result<(), OutError>>;

impl<'a> Search<'a> {
    pub fn new(
        plan: &'a Plan,
        space: &'a Space,
        reducer: Reducer<'a>,
        out: &'a Out,
        observer: &'a dyn Observer,
        results: Results,
    ) -> Self {
        let explored = Some(coverage::nothing(plan.seed));
        let results = Results { explored, interrupted: true, ..results };
        let began = Stopwatch::start();
        Self { plan, space, reducer, out, observer, results, began, saved: began }
    }

    /// Gives the results so far, also if a file could not be written.
    pub fn run(mut self, saved: Vec<Saved>) -> (Results, Result<(), OutError>) {
        let ending = match self.out.checkpoint(&self.results).map(|()| self.retry(saved)) {
            Ok(ControlFlow::Continue(())) => self.generate(),
            Ok(ended) => ended,
            Err(error) => self.end(Err(error)),
        };
        self.results.interrupted &= ending.is_break();
        let wall_ms = self.began.millis();
        (self.results.wall_ms, self.explored().wall_ms) = (wall_ms, wall_ms);
        self.results.scenarios.sort_by(|a, b| a.name.cmp(&b.name));
        (self.results, ending.break_value().unwrap_or(Ok(())))
    }

    fn explored(&mut self) -> &mut Explored {
        self.results.explored.get_or_insert_default()
    }

    /// Only a breach counts here: a file may not even suit this client.
    fn retry(&mut self, saved: Vec<Saved>) -> Flow {
        let (reducer, out) = (self.reducer, self.out);
        let run = |saved: Saved| {
            let trial = reducer.logged_trial(&saved.scenario, out);
            let lagged = trial.as_ref().is_ok_and(|trial| trial.lagged);
            ((saved, trial), lagged)
        };
        side_by_side(saved, reducer.width, run, |(Saved { file, scenario }, trial)| {
            self.heed_interruption()?;
            match trial {
                Ok(trial) if trial.result.verdict == Verdict::Fail => {
                    self.keep(FailedCase::new(scenario, trial), Some(file))
                }
                Ok(_) => ControlFlow::Continue(()),
                Err(error) => self.end(Err(error)),
            }
        })
    }

    fn generate(&mut self) -> Flow {
        let (plan, space, reducer, began) = (self.plan, self.space, self.reducer, self.began);
        // Shrinking a live case takes minutes, during which the search should go on.
        let aside = plan.keep_going && is_live(reducer.runner);
        let width = match reducer.width {
            Width::AsTheMachineAllows if aside => Width::Spare,
            Width::Fixed(_) if aside => Width::Fixed(1),
            width => width,
        };
        let triage = Triage::new(Reducer { width, ..reducer }, self.observer, plan.most_shrunk);
        let listed: Vec<_> = self.results.scenarios.iter().map(|it| it.name.clone()).collect();
        let out = self.out;
        let run = |(turn, seed)| {
            let scenario = case(space, &reducer.runner.testbed, seed).scenario;
            let trial = reducer.logged_trial(&scenario, out);
            let lagged = trial.as_ref().is_ok_and(|trial| trial.lagged);
            let examine = |trial: Trial| {
                let reached = coverage::of(&trial);
                if listed.contains(&scenario.name) {
                    return (reached, None);
                } else if trial.result.verdict == Verdict::Pass {
                    reducer.runner.testbed.driver().inspect(|_| out.discard_logs(&scenario));
                    return (reached, None);
                }
                let failed = FailedCase::new(scenario, trial);
                (reached, Some(if aside { triage.examine(failed) } else { failed }))
            };
            ((turn, trial.map(examine)), lagged)
        };
        // Simulated cases count in their order, so that what is found does not depend on --jobs.
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        side_by_side((0_u64..).zip(plan.seeds(began)), reducer.width, run, |(turn, outcome)| {
            waiting.insert(if is_live(reducer.runner) { due } else { turn }, outcome);
            while let Some(outcome) = waiting.remove(&due) {
                due += 1;
                self.heed_interruption()?;
                let (reached, failed) = match outcome {
                    Ok(outcome) => outcome,
                    Err(error) => return self.end(Err(error)),
                };
                self.count(reached)?;
                if let Some(failed) = failed {
                    let failed = if aside { failed } else { triage.examine(failed) };
                    self.keep(failed, None)?;
                }
            }
            ControlFlow::Continue(())
        })
    }

    fn count(&mut self, reached: Explored) -> Flow {
        let (observer, wall_ms) = (self.observer, self.began.millis());
        self.explored().absorb(Explored { wall_ms, ..reached });
        observer.progress(self.explored());
        self.checkpoint().map_or_else(|it| self.end(Err(it)), ControlFlow::Continue)
    }

    /// Lists a failed case, saves its scenario unless it has a `file`, and says whether to go on.
    fn keep(&mut self, failed: FailedCase, file: Option<String>) -> Flow {
        let FailedCase { scenario, mut trial, symptoms } = failed;
        let Reducer { runner, .. } = self.reducer;
        let only_should = symptoms.iter().all(|it| it.level == Some(Level::Should));
        let goes_on = self.plan.keep_going || only_should && !runner.rules.strict;
        let known = self.explored().symptoms.len();
        for symptom in symptoms {
            self.explored().note(symptom, [attempt(&scenario).seed]);
        }
        let is_news = self.explored().symptoms.len() > known || trial.result.shrinking.is_some();
        let has_room = self.results.scenarios.len() < HISTORIES_KEPT;
        if goes_on && file.is_none() && !is_news && !has_room && !is_live(runner) {
            abridge(&mut trial);
        }
        match self.list(&scenario, trial, file) {
            Ok(Verdict::Pass | Verdict::Inconclusive) => ControlFlow::Continue(()),
            Ok(Verdict::Fail | Verdict::Error) if goes_on => ControlFlow::Continue(()),
            // A skipped case means that the testbed can run none.
            listed => self.end(listed.map(drop)),
        }
    }

    fn list(
        &mut self,
        scenario: &Scenario,
        trial: Trial,
        file: Option<String>,
    ) -> Result<Verdict, OutError> {
        let mut result = trial.save(scenario, self.observer.origin(), file, self.out)?;
        let file = result.reproduction.iter().map(|it| self.out.folder().join(it));
        result.repeat = file.map(|it| self.observer.repeat(&it.display().to_string())).collect();
        if result.history.is_some() || !result.reasons.is_empty() {
            self.observer.found(&result);
        }
        let verdict = result.verdict;
        self.results.scenarios.push(result);
        Ok(verdict)
    }

    fn checkpoint(&mut self) -> Result<(), OutError> {
        if self.saved.elapsed() >= CHECKPOINT_EVERY {
            self.out.checkpoint(&self.results)?;
            self.saved = Stopwatch::start();
        }
        Ok(())
    }

    fn end(&mut self, outcome: Result<(), OutError>) -> Flow {
        self.results.interrupted = false;
        self.observer.abandon();
        ControlFlow::Break(outcome)
    }

    /// Ending a case's processes must not look like the client's crash.
    fn heed_interruption(&self) -> Flow {
        match self.reducer.runner.testbed.is_cancelled() {
            true => ControlFlow::Break(Ok(())),
            false => ControlFlow::Continue(()),
        }
    }
}

/// Keeps only the first breach of each clause and bug.
fn abridge(trial: &mut Trial) {
    let result = &mut trial.result;
    result.clauses.retain(|it| matches!(it.status, Status::Fail | Status::Inconclusive));
    for clause in &mut result.clauses {
        let mut seen = BTreeSet::new();
        clause.violations.retain(|it| seen.insert((it.bug(), it.harm)));
    }
    result.clauses.shrink_to_fit();
    result.diagnoses.retain(|it| it.status == Status::Fail);
    (result.fates, trial.history) = (Vec::new(), None);
}

impl Trial {
    /// Saves a generated scenario with `comment` unless it has a `file` in `out`, saves its history, and gives the result.
    pub fn save(
        self,
        scenario: &Scenario,
        comment: &str,
        file: Option<String>,
        out: &Out,
    ) -> Result<ScenarioResult, OutError> {
        let folder = if self.result.shrinking.is_some() { Out::REPRODUCTIONS } else { Out::CASES };
        let file = file.map_or_else(|| out.save_scenario(folder, scenario, comment), Ok)?;
        let history = self.history.map(|it| out.save_history(&scenario.name, &it)).transpose()?;
        Ok(ScenarioResult {
            history,
            seed: scenario.seed(),
            reproduction: Some(file),
            ..self.result
        })
    }
}
