//! `hotfire check`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::options::{Judging, shell_word};
use super::saved::SavedRun;
use super::{Failure, console};
use crate::history::History;
use crate::report::{Out, terminal};
use crate::results::{Exit, Ground, Results, ScenarioResult, Verdict, contract_version};
use crate::run::{Rules, Stopwatch, judge_saved, rejudge};

const EXAMPLES: &str = "\
Examples:
  hotfire check hotfire-out/histories/retries-then-dead-letters.jsonl --strict --out again
  hotfire check from-ci/ --expect known.yaml   a whole run, with its reports
  hotfire check case-1234                      from the latest run in --out that has it";

/// Judge saved histories again.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// A history, an output folder, or the name of a scenario or a bug in --out.
    #[arg(value_name = "FILE|DIR|NAME")]
    target: PathBuf,
    /// Of a folder, only these scenarios or bugs.
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    judging: Judging,
}

impl Check {
    pub fn execute(self) -> Result<Exit, Failure> {
        // The run may be the one that is about to leave --out.
        match self.saved_run().transpose() {
            None => self.judging.reporting([self.target.clone()]).run(|out| self.one_history(out)),
            Some(Err(failure)) => Err(failure),
            Some(Ok(run)) => {
                let scenarios = run.results.scenarios.iter();
                let histories =
                    scenarios.filter_map(|it| Some(run.folder.join(it.history.as_ref()?)));
                self.judging.reporting(histories).run(|out| self.whole_run(&run, out))
            }
        }
    }

    /// The run that is meant, with only the scenarios that are. Nothing if a history is meant.
    fn saved_run(&self) -> Result<Option<SavedRun>, Failure> {
        let word = self.target.display().to_string();
        let (mut run, names) = if SavedRun::is_meant_by(&self.target) || !self.names.is_empty() {
            (SavedRun::open(&self.target)?, self.names.clone())
        } else {
            let has_it = |run: &SavedRun| run.scenario(&word).is_ok();
            let run = (!self.target.exists()).then(|| SavedRun::latest(&self.judging.out, has_it));
            let Some(run) = run.flatten() else { return Ok(None) };
            (run, vec![word])
        };
        if !names.is_empty() {
            let chosen = names.iter().map(|name| Ok(run.scenario(name)?.name.clone()));
            let chosen = chosen.collect::<Result<Vec<_>, Failure>>()?;
            let Results { client, broker, speed, conditions, mut scenarios, .. } = run.results;
            scenarios.retain(|it| chosen.contains(&it.name));
            run.results =
                Results { conditions, scenarios, ..Results::new(&client, &broker, speed) };
        }
        Ok(Some(run))
    }

    fn one_history(&self, out: &Out) -> Result<Results, Failure> {
        let watch = Stopwatch::start();
        let history = History::open(&self.target)?;
        let expectations = self.judging.expectations()?;
        let (header, strict) = (&history.header, self.judging.strict);
        let mut result = judge_saved(&history, Rules { strict, ..Rules::default() });
        // Writing it again would lose a cut-off line, and fields that a later release added.
        let save = || out.save_history(&result.name, &history);
        result.history = Some(out.holding(&self.target).map_or_else(save, Ok)?);
        result.repeat = self.repeat(&self.target);
        result.wall_ms = watch.millis();
        expectations.apply(&mut result);
        console::say(&terminal::status_line(&result));
        let mut results = Results::new(&header.client, &header.broker, result.speed);
        // The report may read it again.
        drop(history);
        results.wall_ms = result.wall_ms;
        results.scenarios.push(result);
        Ok(self.judging.settle(&expectations, results))
    }

    fn repeat(&self, history: &Path) -> String {
        let strict = if self.judging.strict { " --strict" } else { "" };
        format!("hotfire check {}{strict}", shell_word(&history.display().to_string()))
    }

    fn whole_run(&self, run: &SavedRun, out: &Out) -> Result<Results, Failure> {
        let (expectations, mut results) = (self.judging.expectations()?, run.results.clone());
        for result in &mut results.scenarios {
            let rules = Rules::of(&run.results, result);
            let rules = Rules { strict: rules.strict || self.judging.strict, ..rules };
            match run.history(result)? {
                Some(history) => *result = rejudge(result, &history, rules),
                None if result.history.is_some() => *result = without_history(result),
                None => result.forget_known_failures(),
            }
            run.hand_over(result, out, "")?;
            expectations.apply(result);
            console::say(&terminal::status_line(result));
        }
        results.hotfire = env!("CARGO_PKG_VERSION").into();
        results.is_merged = results.columns().len() > 1;
        results.certification.iter_mut().for_each(|it| it.contract = contract_version());
        if let Some(conditions) = &mut results.conditions {
            conditions.strict |= self.judging.strict;
            conditions.expect = self.judging.expect.as_ref().map(|it| it.display().to_string());
        }
        Ok(self.judging.settle(&expectations, results))
    }
}

fn without_history(earlier: &ScenarioResult) -> ScenarioResult {
    let ScenarioResult { name, client, repeat, profile, .. } = earlier.clone();
    let mut result = ScenarioResult { name, client, repeat, profile, ..ScenarioResult::default() };
    result.add_reason_on(
        Ground::Unfinished,
        Verdict::Inconclusive,
        "its history is not in the folder",
    );
    result
}
