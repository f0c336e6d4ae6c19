//! What every command that runs scenarios sets up: the output folder, the stage and Ctrl-C.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Failure;
use super::checkpoint::Checkpoints;
use super::console::{self, Progress};
use super::interrupt::Interrupt;
use super::options::Options;
use crate::report::{Exit, Out, OutError, Results, ScenarioResult, Verdict, counted, terminal};
use crate::run::{Case, Expectations, Rules, Runner, Stopwatch, Trial, side_by_side};
use crate::world::{Attempt, Stage, StageOptions};

pub struct Session {
    pub options: Options,
    pub out: Out,
    pub runner: Arc<Runner>,
    pub interrupt: Interrupt,
    pub expectations: Expectations,
}

impl Session {
    /// Fetches and builds what the client and the broker need. See [`Rules`] for `client_only`.
    pub fn open(options: Options, client_only: bool) -> Result<Self, Failure> {
        let expectations = options.judging.expectations()?;
        let out = Out::open(&options.judging.out)?;
        let interrupt = Interrupt::watch()?;
        let max_wall = options.max_wall.0;
        let stage = Stage::prepare(StageOptions {
            client: options.client.clone(),
            broker: options.broker.clone(),
            speed: options.speed.map(u32::from),
            vendor: options.vendor_settings(),
            build_flags: options.build_flag.clone(),
            logs: Some(out.folder().join("logs")),
            max_wall: Some(max_wall),
            cancel: interrupt.flag.clone(),
        });
        interrupt.check()?;
        let rules = Rules { strict: options.judging.strict, client_only };
        let runner = Arc::new(Runner { stage: stage?, rules, max_wall });
        interrupt.guard(&runner);
        Ok(Self { options, out, runner, interrupt, expectations })
    }

    /// Results with no scenario yet.
    pub fn results(&self) -> Results {
        let stage = &self.runner.stage;
        let shard = self.options.shard.map(|shard| shard.to_string());
        Results { shard, ..Results::new(stage.client(), stage.broker(), stage.speed()) }
    }

    /// Those of `cases` that are this shard's.
    pub fn share(&self, cases: Vec<Case>) -> Vec<Case> {
        let held = |position| self.options.shard.is_none_or(|shard| shard.holds(position));
        (0..).zip(cases).filter_map(|(position, case)| held(position).then_some(case)).collect()
    }

    /// Runs `cases` side by side and saves their histories.
    pub fn run(&self, cases: &[Case]) -> Result<Results, Failure> {
        let mut results = self.results();
        results.scenarios = cases.iter().map(not_finished).collect();
        results.interrupted = true;
        self.out.checkpoint(&results)?;
        console::say(&self.announcement(cases, &results));
        let watch = Stopwatch::start();
        let (mut results, interrupted) =
            Checkpoints::during(&self.out, results, |results| self.run_all(cases, results));
        (results.interrupted, results.wall_ms) = (interrupted?, watch.millis());
        Ok(results)
    }

    /// Says whether it was interrupted.
    fn run_all(&self, cases: &[Case], results: &Checkpoints) -> Result<bool, OutError> {
        let mut order: Vec<_> = cases.iter().enumerate().collect();
        if self.runner.stage.speed().is_some() {
            order.sort_by_cached_key(|(_, case)| Reverse(self.runner.stage.length(&case.scenario)));
        }
        let progress = Progress::counting(cases.len());
        let record = |index: usize, result: Result<ScenarioResult, OutError>| {
            let mut result = result?;
            self.expectations.apply(&mut result);
            progress.0.inc(1);
            progress.say(&terminal::status_line(&result));
            results.set(index, result);
            Ok(())
        };
        // What is skipped need not wait for the machine to have room.
        let (skipped, order): (Vec<_>, Vec<_>) =
            order.into_iter().partition(|(_, case)| self.runner.skip(&case.scenario).is_some());
        skipped.into_iter().try_for_each(|(index, case)| record(index, self.run_one(case).0))?;
        let ending = side_by_side(
            order,
            self.runner.width(self.options.jobs.map(usize::from)),
            |(index, case)| {
                let (result, lagged) = self.run_one(case);
                ((index, result), lagged)
            },
            |(index, result)| {
                // Ending a scenario's processes must not look like the client's crash.
                if self.interrupt.happened() {
                    return ControlFlow::Break(Ok(()));
                }
                record(index, result).map_or_else(|it| self.abandon(it), ControlFlow::Continue)
            },
        );
        Ok(ending.break_value().transpose()?.is_some())
    }

    /// Holds the results against the expectations, saves and prints them, and gives the exit code.
    pub fn conclude(&self, results: &mut Results) -> Result<Exit, Failure> {
        results.stale_expectations = self.expectations.stale(results);
        let exit = console::conclude(results, &self.out)?;
        self.options.judging.write_expectations(results).map(|()| exit)
    }

    fn abandon(&self, error: OutError) -> ControlFlow<Result<(), OutError>> {
        self.interrupt.flag.store(true, std::sync::atomic::Ordering::Relaxed);
        ControlFlow::Break(Err(error))
    }

    fn run_one(&self, case: &Case) -> (Result<ScenarioResult, OutError>, bool) {
        let seed = case.seed.or(self.options.seed).unwrap_or(0);
        let attempt = Attempt { seed, generated: case.seed.is_some(), speed: None };
        let Trial { result, history, lagged } = self.runner.trial(&case.scenario, attempt);
        // After a signal the result is dropped, and a long history would only delay the end.
        let history = history.filter(|_| !self.interrupt.happened());
        let saved = history.map(|history| self.out.save_history(&result.name, &history));
        let repeat = self.repeat(case);
        (saved.transpose().map(|history| ScenarioResult { history, repeat, ..result }), lagged)
    }

    fn repeat(&self, case: &Case) -> String {
        match case.seed {
            Some(seed) => self.options.command(&["replay", &seed.to_string()]),
            None => self.options.seeded_command(&["run", &case.target]),
        }
    }

    fn announcement(&self, cases: &[Case], results: &Results) -> String {
        let what = format!("{}: {}", counted(cases.len(), "scenario"), terminal::stage(results));
        let running = terminal::paint(terminal::STRONG, format_args!("{:>12}", "running"));
        format!("{running} {}", crate::input::printable(&what))
    }
}

fn not_finished(case: &Case) -> ScenarioResult {
    let reason = "the run was interrupted before this scenario finished";
    Trial::unjudged(&case.scenario, Verdict::Inconclusive, reason.into()).result
}
