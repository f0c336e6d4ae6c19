//! `hotfire replay`.

mod target;

use std::path::PathBuf;

use clap::Args;

use super::explore::{Generating, RULES};
use super::interrupt::Interrupt;
use super::options::Options;
use super::origin::Origin;
use super::session::{Session, prepare};
use super::{Failure, console};
use crate::explore::case;
use crate::report::{Out, terminal};
use crate::results::{Exit, Results, ScenarioResult};
use crate::run::{Case, Rules};
use crate::scenario::{Scenario, Space};
use crate::world::Testbed;
use target::{Earlier, Target};

const EXAMPLES: &str = "\
Examples:
  hotfire replay hotfire-out/reproductions/case-1234.yaml
  hotfire replay from-ci/ --client go:./       all that failed there, with your build
  hotfire replay from-ci/ offset-no-pass.passed-running
  hotfire replay case-1234                     from the latest run in --out that has it
  hotfire replay 1234 --client go:v2.1.2 --shrink
  hotfire replay 1234 --print";

/// Run again what an earlier run found, or one generated case.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// A scenario file, a history, an output folder, or the name of a scenario or a bug in --out.
    /// Each brings its client and broker. A case's seed needs the --client, --from and --set that it had.
    #[arg(value_name = "FILE|DIR|NAME|SEED")]
    target: String,
    /// Of a folder, only these scenarios or bugs [default: all that failed].
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Shrink it if it fails.
    #[arg(long)]
    shrink: bool,
    /// Print its scenario, and run nothing.
    #[arg(long, conflicts_with = "shrink")]
    print: bool,
    #[command(flatten)]
    generating: Generating,
    #[command(flatten)]
    options: Options,
}

/// What to run, and the flags that its origin has completed.
struct Plan {
    space: Space,
    target: Target,
    options: Options,
}

impl Replay {
    pub fn execute(self) -> Result<Exit, Failure> {
        // The target may be the run that is about to leave --out.
        let plan = self.plan();
        if self.print {
            return Self::print(plan?);
        }
        let file = Some(PathBuf::from(&self.target))
            .filter(|it| it.extension().is_none_or(|it| it != "json"));
        let inputs = file.into_iter().chain(self.generating.from.clone());
        self.options.reporting(inputs).run(|out| self.work(plan?, out))
    }

    fn plan(&self) -> Result<Plan, Failure> {
        let space = self.generating.space(&self.options)?;
        let (target, origin) =
            Target::find(&self.target, &self.names, &self.options, space.overrides())?;
        let complete = |origin: Origin| origin.complete(&self.options, &self.target);
        let options = origin.filter(|_| !self.print).map(complete).transpose()?;
        Ok(Plan { space, target, options: options.unwrap_or_else(|| self.options.clone()) })
    }

    fn print(Plan { space, target, options }: Plan) -> Result<Exit, Failure> {
        let testbed = prepare(&options, None, &Interrupt::watch()?)?;
        console::answer(
            &only(target, &space.for_client(testbed.declaration()), &testbed)?.to_yaml(),
        )
    }

    fn work(&self, Plan { space, target, options }: Plan, out: &Out) -> Result<Results, Failure> {
        let rules = match &target {
            Target::Earlier(earlier) => earlier.rules,
            // A scenario that a person wrote is judged as `run` judges it.
            Target::File(scenario) if scenario.seed().is_none() => Rules::default(),
            _ => RULES,
        };
        let target = match target {
            Target::Earlier(earlier) if !self.shrink => return self.again(earlier, options, out),
            target => target,
        };
        let session = Session::open(&options, out, rules)?;
        let space = space.for_client(session.runner.testbed.declaration());
        let scenario = only(target, &space, &session.runner.testbed)?;

        let mut results = session.results();
        let reducer = self.generating.reducer(&session, &space);
        let trial = reducer.logged_trial(&scenario, out)?;
        let (scenario, trial) =
            if self.shrink { reducer.reduce_any(scenario, trial) } else { (scenario, trial) };
        if self.shrink || trial.history.is_none() || session.runner.testbed.speed().is_none() {
            session.interrupt.check()?;
        }
        let result = trial.save(&scenario, &Origin::of_run(&results).comment(), None, out)?;
        let file = out.folder().join(result.reproduction.as_deref().unwrap_or_default());
        let repeat = session.options.command(&["replay", &file.display().to_string()]);
        console::say(&terminal::status_line(&result));
        (results.wall_ms, results.interrupted) = (result.wall_ms, session.interrupt.happened());
        results.scenarios.push(ScenarioResult { repeat, ..result });
        Ok(session.settle(results))
    }

    /// Runs scenarios of an earlier run side by side, as that run judged them.
    fn again(&self, earlier: Earlier, mut options: Options, out: &Out) -> Result<Results, Failure> {
        options.seed = options.seed.or(earlier.seed);
        options.judging.strict |= earlier.rules.strict;
        let session = Session::open(&options, out, earlier.rules)?;
        let as_case = |(scenario, _): &(Scenario, _)| {
            let (target, seed) = (scenario.name.to_string(), scenario.seed());
            Case { scenario: scenario.clone(), target, suite: None, seed }
        };
        let cases: Vec<_> = earlier.scenarios.iter().map(as_case).collect();
        let mut results = session.run(session.results(), &cases)?;
        let folder = out.folder().display().to_string();
        for (result, (_, profile)) in results.scenarios.iter_mut().zip(earlier.scenarios) {
            let source = earlier.source.as_ref().unwrap_or(&folder);
            result.repeat = options.seeded_command(&["replay", source, &result.name]);
            result.profile = profile;
        }
        Ok(session.settle(results))
    }
}

/// The one scenario of a target.
fn only(target: Target, space: &Space, testbed: &Testbed) -> Result<Scenario, Failure> {
    match target {
        Target::Seed(seed) => Ok(case(space, testbed, seed).scenario),
        Target::File(scenario) => Ok(*scenario),
        Target::Earlier(earlier) => match <[_; 1]>::try_from(earlier.scenarios) {
            Ok([(scenario, _)]) => Ok(scenario),
            Err(_) => Err(Failure::usage(
                "--shrink and --print take one scenario; name it after the folder",
            )),
        },
    }
}
