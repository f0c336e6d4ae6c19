//! From a case that did not pass to a small scenario with the same symptom.

use std::ops::ControlFlow;
use std::time::Duration;

use super::symptom::symptoms;
use super::{attempt, is_live};
use crate::report::{Out, OutError};
use crate::results::{Expectations, Recurrence, Shrinking, Symptom, Verdict};
use crate::run::{Runner, Stopwatch, Trial, Width, side_by_side};
use crate::scenario::{Oracle, Overrides, Scenario, shrink};

const SIMULATED_BUDGET: Duration = Duration::from_secs(8);
const LIVE_BUDGET: Duration = Duration::from_secs(120);
/// Live runs mostly wait, so many are proposed at once.
const LIVE_WIDTH: usize = 24;
const LIVE_REPEATS: usize = 5;
/// How much longer in scenario time a smaller scenario may be, as when a setting gets its default.
pub const LEEWAY: Duration = Duration::from_secs(15);

/// Runs and shrinks generated cases.
#[derive(Clone, Copy)]
pub struct Reducer<'a> {
    pub runner: &'a Runner,
    pub expectations: &'a Expectations,
    pub overrides: &'a Overrides,
    /// For shrinking one case. Default: what suits the testbed.
    pub budget: Option<Duration>,
    /// How many runs there may be at once.
    pub width: Width,
}

impl Reducer<'_> {
    /// Runs a case, whose drivers write their logs to `out`.
    pub fn logged_trial(&self, scenario: &Scenario, out: &Out) -> Result<Trial, OutError> {
        self.runner.claim_logs(scenario, out)?;
        Ok(self.excused(self.runner.trial(scenario, attempt(scenario))))
    }

    fn once(&self, scenario: &Scenario) -> Trial {
        self.excused(self.runner.once(scenario, attempt(scenario)))
    }

    fn excused(&self, mut trial: Trial) -> Trial {
        self.expectations.apply(&mut trial.result);
        trial
    }

    /// Shrinks a case for its likeliest cause. One that passes stays as it is.
    pub fn reduce_any(&self, scenario: Scenario, trial: Trial) -> (Scenario, Trial) {
        match symptoms(&trial.result).into_iter().find(|it| self.can_shrink(it)) {
            Some(symptom) => self.reduce(scenario, trial, &symptom),
            None => (scenario, trial),
        }
    }

    /// In a live world, errors and doubts come from the machine and not from the scenario.
    pub fn can_shrink(&self, symptom: &Symptom) -> bool {
        symptom.verdict == Verdict::Fail
            || symptom.verdict != Verdict::Skipped && !is_live(self.runner)
    }

    /// The smallest scenario with `symptom` that the budget allows, and its run.
    pub fn reduce(&self, case: Scenario, trial: Trial, symptom: &Symptom) -> (Scenario, Trial) {
        let mut lab = Lab {
            reducer: self,
            symptom,
            longest: self.runner.testbed.length(&case) + LEEWAY,
            watch: Stopwatch::start(),
            runs: 0,
        };
        // So that a SHOULD breach fails the file without --strict.
        let proves = symptom.level.filter(|_| symptom.verdict == Verdict::Fail);
        let proves = proves.map(|_| symptom.what.as_str().into()).into_iter().collect();
        let (least, proof) = shrink(Scenario { proves, ..case }, &mut lab);
        let wall_ms = lab.watch.millis();

        let repeats =
            if is_live(self.runner) { LIVE_REPEATS } else { usize::from(proof.is_none()) };
        let again: Vec<_> =
            lab.run_all(&vec![least.clone(); repeats], || true).into_iter().flatten().collect();
        let recurrence =
            is_live(self.runner).then_some(Recurrence { failures: again.len(), runs: repeats });
        let mut trial = again.into_iter().next().or(proof).unwrap_or(trial);
        let lines = least.to_yaml().lines().count();
        trial.result.shrinking = Some(Shrinking { runs: lab.runs, wall_ms, lines, recurrence });
        (least, trial)
    }
}

struct Lab<'a> {
    reducer: &'a Reducer<'a>,
    symptom: &'a Symptom,
    longest: Duration,
    watch: Stopwatch,
    runs: usize,
}

impl Lab<'_> {
    fn has_time(&self) -> bool {
        let runner = self.reducer.runner;
        let usual = if is_live(runner) { LIVE_BUDGET } else { SIMULATED_BUDGET };
        self.watch.elapsed() < self.reducer.budget.unwrap_or(usual)
            && !runner.testbed.is_cancelled()
    }

    /// The runs that show the symptom, of those that began while `goes_on` held.
    fn run_all(&self, scenarios: &[Scenario], goes_on: impl Fn() -> bool) -> Vec<Option<Trial>> {
        let mut shown: Vec<_> = scenarios.iter().map(|_| None).collect();
        let run = |(index, scenario)| {
            let watch = Stopwatch::start();
            let mut trial = self.reducer.once(scenario);
            trial.result.wall_ms = watch.millis();
            let lagged = trial.lagged;
            ((index, trial), lagged)
        };
        let note = |(index, trial): (usize, Trial)| {
            shown[index] = symptoms(&trial.result).contains(self.symptom).then_some(trial);
            ControlFlow::<()>::Continue(())
        };
        let begun = scenarios.iter().enumerate().take_while(|_| goes_on());
        let _ = side_by_side(begun, self.reducer.width, run, note);
        shown
    }
}

impl Oracle for Lab<'_> {
    type Proof = Trial;

    /// A simulation shrinks alike whatever `--jobs` is.
    fn width(&self) -> usize {
        if is_live(self.reducer.runner) { LIVE_WIDTH } else { 1 }
    }

    fn admits(&self, scenario: &mut Scenario) -> bool {
        let testbed = &self.reducer.runner.testbed;
        self.reducer.overrides.apply(scenario);
        testbed.length(scenario) <= self.longest && testbed.obstacle(scenario).is_none()
    }

    fn run(&mut self, scenarios: &[Scenario]) -> Option<Vec<Option<Trial>>> {
        if !self.has_time() {
            return None;
        }
        self.runs += scenarios.len();
        Some(self.run_all(scenarios, || self.has_time()))
    }
}
