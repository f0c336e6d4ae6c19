//! The run of an exploration: saved failures first, then new cases until something ends it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::time::Duration;

use super::symptom::symptoms;
use super::{Reducer, attempt, case, case_seed, coverage, is_live};
use crate::report::{Explored, Out, OutError, Results, ScenarioResult, Status, Symptom, Verdict};
use crate::run::{Shard, Stopwatch, Trial, side_by_side};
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

/// Whoever shows an exploration to a person.
pub trait Observer {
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
    shrunk: BTreeMap<Symptom, usize>,
    began: Stopwatch,
    saved: Stopwatch,
}

/// A case that has run. One that passed leaves only its counts.
struct Outcome {
    reached: Explored,
    unpassed: Option<(Scenario, Trial)>,
}

type Flow = ControlFlow<Result<(), OutError>>;

impl<'a> Search<'a> {
    /// Where the shrunk scenarios go, within the output folder.
    pub const REPRODUCTIONS: &'static str = "reproductions";
    /// Where the others go.
    pub const CASES: &'static str = "cases";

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
        let (began, shrunk) = (Stopwatch::start(), BTreeMap::new());
        Self { plan, space, reducer, out, observer, results, shrunk, began, saved: began }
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
        side_by_side(saved, reducer.runner.width(reducer.jobs), run, |(scenario, trial)| {
            self.heed_interruption()?;
            if trial.result.verdict != Verdict::Fail {
                return ControlFlow::Continue(());
            }
            self.count(&scenario, &trial);
            let kept = self.keep(&scenario, trial, Self::REPRODUCTIONS);
            self.go_on_after(kept)
        })
    }

    fn generate(&mut self) -> Flow {
        let (plan, space, reducer, began) = (self.plan, self.space, self.reducer, self.began);
        let logs = self.out.folder().join("logs");
        let positions = (0..plan.cases.unwrap_or(u64::MAX))
            .filter(|&position| plan.shard.is_none_or(|shard| shard.holds(position)))
            .take_while(|_| plan.time.is_none_or(|time| began.elapsed() < time));
        let run = |(turn, position): (u64, u64)| {
            let scenario =
                case(space, &reducer.runner.stage, case_seed(plan.seed, position)).scenario;
            let trial = reducer.trial(&scenario);
            let (reached, lagged) = (coverage::of(&trial), trial.lagged);
            let passed = trial.result.verdict == Verdict::Pass;
            if passed && is_live(reducer.runner) {
                fs::remove_dir_all(logs.join(scenario.name.as_str())).ok();
            }
            ((turn, Outcome { reached, unpassed: (!passed).then_some((scenario, trial)) }), lagged)
        };
        // Simulated cases count in their order, so that what is found does not depend on --jobs.
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        let width = reducer.runner.width(reducer.jobs);
        side_by_side((0..).zip(positions), width, run, |(turn, outcome)| {
            waiting.insert(if is_live(reducer.runner) { due } else { turn }, outcome);
            while let Some(outcome) = waiting.remove(&due) {
                due += 1;
                self.take(outcome)?;
            }
            ControlFlow::Continue(())
        })
    }

    fn take(&mut self, Outcome { reached, unpassed }: Outcome) -> Flow {
        self.heed_interruption()?;
        let skipped = unpassed.as_ref().is_some_and(|it| it.1.result.verdict == Verdict::Skipped);
        if !skipped {
            let (observer, wall_ms) = (self.observer, self.began.millis());
            self.explored().absorb(Explored { wall_ms, ..reached });
            observer.progress(self.explored());
        }
        match unpassed {
            Some((scenario, trial)) if !self.is_listed(&scenario) => {
                let kept = self.investigate(scenario, trial);
                self.go_on_after(kept)
            }
            _ => self.checkpoint().map_or_else(|it| self.end(Err(it)), ControlFlow::Continue),
        }
    }

    fn is_listed(&self, scenario: &Scenario) -> bool {
        self.results.scenarios.iter().any(|it| it.name == scenario.name)
    }

    fn count(&mut self, scenario: &Scenario, trial: &Trial) {
        for symptom in symptoms(&trial.result) {
            self.explored().note(symptom, [attempt(scenario).seed]);
        }
    }

    fn investigate(&mut self, scenario: Scenario, mut trial: Trial) -> Result<Verdict, OutError> {
        self.count(&scenario, &trial);
        let has_room = |it: &Symptom| self.shrunk.get(it).unwrap_or(&0) < &self.plan.most_shrunk;
        let mut symptoms = symptoms(&trial.result).into_iter();
        if let Some(symptom) = symptoms.find(|it| has_room(it) && self.reducer.can_shrink(it)) {
            self.observer.shrinking(&scenario.name, &symptom);
            let (least, trial) = self.reducer.reduce(scenario, trial, &symptom);
            *self.shrunk.entry(symptom).or_default() += 1;
            return self.keep(&least, trial, Self::REPRODUCTIONS);
        }
        if self.plan.keep_going && !is_live(self.reducer.runner) {
            // There can be thousands, and the seed brings back the rest.
            trial.history = None;
            trial
                .result
                .clauses
                .retain(|it| matches!(it.status, Status::Fail | Status::Inconclusive));
            trial.result.clauses.iter_mut().for_each(|it| it.violations.truncate(1));
            trial.result.clauses.shrink_to_fit();
            (trial.result.fates, trial.result.diagnoses) = (Vec::new(), Vec::new());
        }
        self.keep(&scenario, trial, Self::CASES)
    }

    fn keep(
        &mut self,
        scenario: &Scenario,
        trial: Trial,
        folder: &str,
    ) -> Result<Verdict, OutError> {
        let mut result = trial.save(scenario, folder, self.out)?;
        let file = result.reproduction.iter().map(|it| self.out.folder().join(it));
        result.repeat = file.map(|it| self.observer.repeat(&it.display().to_string())).collect();
        if result.history.is_some() || result.verdict == Verdict::Skipped {
            self.observer.found(&result);
        }
        let verdict = result.verdict;
        self.results.scenarios.push(result);
        self.checkpoint().map(|()| verdict)
    }

    fn checkpoint(&mut self) -> Result<(), OutError> {
        if self.saved.elapsed() >= CHECKPOINT_EVERY {
            self.out.checkpoint(&self.results)?;
            self.saved = Stopwatch::start();
        }
        Ok(())
    }

    /// A skipped case means that the stage can run none.
    fn go_on_after(&mut self, kept: Result<Verdict, OutError>) -> Flow {
        match kept {
            Ok(Verdict::Pass | Verdict::Inconclusive) => ControlFlow::Continue(()),
            Ok(Verdict::Fail | Verdict::Error) if self.plan.keep_going => ControlFlow::Continue(()),
            kept => self.end(kept.map(drop)),
        }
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
