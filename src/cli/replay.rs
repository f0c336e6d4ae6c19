//! `hotfire replay`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::explore::{Generating, RULES, load};
use super::interrupt::Interrupt;
use super::options::Options;
use super::session::{Session, prepare};
use super::{Failure, console};
use crate::explore::case;
use crate::report::{Out, terminal};
use crate::results::{Exit, Results, ScenarioResult};
use crate::run::Rules;
use crate::scenario::{Scenario, Space};
use crate::world::Testbed;

const EXAMPLES: &str = "\
Examples:
  hotfire replay hotfire-out/reproductions/case-1234.yaml --client go:v2.1.2
  hotfire replay 1234 --client go:v2.1.2 --shrink
  hotfire replay 1234 --print";

/// Run one generated case, or a saved reproduction.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// A case's seed, which needs the --client, --from and --set that it had; or a scenario file.
    #[arg(value_name = "SEED|FILE")]
    target: String,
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

enum Target {
    Seed(u64),
    File(Box<Scenario>),
}

impl Target {
    fn scenario(self, space: &Space, testbed: &Testbed) -> Scenario {
        match self {
            Self::Seed(seed) => case(space, testbed, seed).scenario,
            Self::File(scenario) => *scenario,
        }
    }
}

impl Replay {
    pub fn execute(self) -> Result<Exit, Failure> {
        if self.print {
            return self.print();
        }
        let inputs = [PathBuf::from(&self.target)].into_iter().chain(self.generating.from.clone());
        self.options.reporting(inputs).run(|out| self.work(out))
    }

    fn read(&self) -> Result<(Space, Target), Failure> {
        let space = self.generating.space(&self.options)?;
        let target = match self.target.parse() {
            Ok(seed) => Target::Seed(seed),
            Err(_) => Target::File(load(Path::new(&self.target), space.overrides())?.into()),
        };
        Ok((space, target))
    }

    fn print(&self) -> Result<Exit, Failure> {
        let (space, target) = self.read()?;
        let testbed = prepare(&self.options, None, &Interrupt::watch()?)?;
        console::answer(
            &target.scenario(&space.for_client(testbed.declaration()), &testbed).to_yaml(),
        )
    }

    fn work(&self, out: &Out) -> Result<Results, Failure> {
        let (space, target) = self.read()?;
        // A scenario that a person wrote is judged as `run` judges it.
        let is_written = matches!(&target, Target::File(scenario) if scenario.seed().is_none());
        let session =
            Session::open(&self.options, out, if is_written { Rules::default() } else { RULES })?;
        let space = space.for_client(session.runner.testbed.declaration());
        let scenario = target.scenario(&space, &session.runner.testbed);

        let reducer = self.generating.reducer(&session, &space);
        let trial = reducer.logged_trial(&scenario, out)?;
        let (scenario, trial) =
            if self.shrink { reducer.reduce_any(scenario, trial) } else { (scenario, trial) };
        if self.shrink || trial.history.is_none() || session.runner.testbed.speed().is_none() {
            session.interrupt.check()?;
        }
        let result = trial.save(&scenario, None, out)?;
        let file = out.folder().join(result.reproduction.as_deref().unwrap_or_default());
        let repeat = session.options.command(&["replay", &file.display().to_string()]);
        console::say(&terminal::status_line(&result));
        let mut results = session.results();
        (results.wall_ms, results.interrupted) = (result.wall_ms, session.interrupt.happened());
        results.scenarios.push(ScenarioResult { repeat, ..result });
        Ok(session.settle(results))
    }
}
