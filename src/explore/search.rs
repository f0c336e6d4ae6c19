//! The run of an exploration: saved failures first, then new cases until something ends it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::triage::{Finding, Triage};
use super::{Reducer, attempt, case, case_seed, coverage, is_live};
use crate::report::{Explored, Out, OutError, Results, ScenarioResult, Status, Symptom, Verdict};
use crate::run::{Shard, Stopwatch, Trial, Width, side_by_side};
use crate::scenario::{Scenario, Space};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);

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
    /// Where the shrunk scenarios go, within the output folder.
    pub const REPRODUCTIONS: &'static str = Out::REPRODUCTIONS;
    /// Where the others go.
    pub const CASES: &'static str = Out::CASES;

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

    pub fn run(mut self, saved: Vec<Scenario>) -> Result<Results, OutError> {
        self.out.checkpoint(&self.results)?;
        let ending = match self.retry(saved) {
            ControlFlow::Continue(()) => self.generate(),
            ended => ended,
        };
        self.results.interrupted &= ending.break_value().transpose()?.is_some();
        let wall_ms = self.began.millis();
        (self.results.wall_ms, self.explored().wall_ms) = (wall_ms, wall_ms);
        self.results.scenarios.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(self.results)
    }

    fn explored(&mut self) -> &mut Explored {
        self.results.explored.get_or_insert_default()
    }

    /// Only a breach counts here: a file may not even suit this client.
    fn retry(&mut self, saved: Vec<Scenario>) -> Flow {
        let reducer = self.reducer;
        let run = |scenario: Scenario| {
            let trial = reducer.trial(&scenario);
            let lagged = trial.lagged;
            ((scenario, trial), lagged)
        };
        side_by_side(saved, reducer.width, run, |(scenario, trial)| {
            self.heed_interruption()?;
            if trial.result.verdict != Verdict::Fail {
                return ControlFlow::Continue(());
            }
            self.keep(Finding::new(scenario, trial), Self::REPRODUCTIONS)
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
        let logs = self.out.folder().join("logs");
        let run = |(turn, seed)| {
            let (reached, finding, lagged) = run_case(space, reducer, seed, &logs);
            let finding = finding.filter(|it| !listed.contains(&it.scenario.name));
            let finding = finding.map(|it| if aside { triage.examine(it) } else { it });
            ((turn, (reached, finding)), lagged)
        };
        // Simulated cases count in their order, so that what is found does not depend on --jobs.
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        side_by_side((0_u64..).zip(plan.seeds(began)), reducer.width, run, |(turn, outcome)| {
            waiting.insert(if is_live(reducer.runner) { due } else { turn }, outcome);
            while let Some((reached, finding)) = waiting.remove(&due) {
                due += 1;
                self.heed_interruption()?;
                self.count(reached)?;
                if let Some(finding) = finding {
                    let finding = if aside { finding } else { triage.examine(finding) };
                    let shrunk = finding.trial.result.shrinking.is_some();
                    self.keep(finding, if shrunk { Self::REPRODUCTIONS } else { Self::CASES })?;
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

    fn keep(&mut self, finding: Finding, folder: &str) -> Flow {
        let Finding { scenario, mut trial, symptoms } = finding;
        for symptom in symptoms {
            self.explored().note(symptom, [attempt(&scenario).seed]);
        }
        if folder == Self::CASES && self.plan.keep_going && !is_live(self.reducer.runner) {
            // There can be thousands, and a replay brings back the rest.
            abridge(&mut trial);
        }
        match self.list(&scenario, trial, folder) {
            Ok(Verdict::Pass | Verdict::Inconclusive) => ControlFlow::Continue(()),
            Ok(Verdict::Fail | Verdict::Error) if self.plan.keep_going => ControlFlow::Continue(()),
            // A skipped case means that the stage can run none.
            listed => self.end(listed.map(drop)),
        }
    }

    fn list(
        &mut self,
        scenario: &Scenario,
        trial: Trial,
        folder: &str,
    ) -> Result<Verdict, OutError> {
        let mut result = trial.save(scenario, folder, self.out)?;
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
        match self.reducer.runner.stage.is_cancelled() {
            true => ControlFlow::Break(Ok(())),
            false => ControlFlow::Continue(()),
        }
    }
}

/// What a case reached, the case itself unless it passed, and whether the machine lagged.
fn run_case(
    space: &Space,
    reducer: Reducer,
    seed: u64,
    logs: &Path,
) -> (Explored, Option<Finding>, bool) {
    let scenario = case(space, &reducer.runner.stage, seed).scenario;
    let trial = reducer.trial(&scenario);
    let (reached, lagged) = (coverage::of(&trial), trial.lagged);
    let passed = trial.result.verdict == Verdict::Pass;
    if passed && is_live(reducer.runner) {
        fs::remove_dir_all(logs.join(scenario.name.as_str())).ok();
    }
    (reached, (!passed).then(|| Finding::new(scenario, trial)), lagged)
}

/// Keeps only the first breach of each clause.
fn abridge(trial: &mut Trial) {
    let result = &mut trial.result;
    result.clauses.retain(|it| matches!(it.status, Status::Fail | Status::Inconclusive));
    result.clauses.iter_mut().for_each(|it| it.violations.truncate(1));
    result.clauses.shrink_to_fit();
    (result.fates, result.diagnoses, trial.history) = (Vec::new(), Vec::new(), None);
}

impl Trial {
    /// Saves a generated scenario in `folder`, with its history, and gives the result.
    pub fn save(
        self,
        scenario: &Scenario,
        folder: &str,
        out: &Out,
    ) -> Result<ScenarioResult, OutError> {
        let file = format!("{folder}/{}.yaml", scenario.name);
        out.write_text(&file, &scenario.to_yaml())?;
        let history = self.history.map(|it| out.save_history(&scenario.name, &it)).transpose()?;
        Ok(ScenarioResult {
            history,
            seed: scenario.seed(),
            reproduction: Some(file),
            ..self.result
        })
    }
}
