//! `hotfire replay`.

use std::path::Path;

use clap::Args;

use super::explore::{Generating, load};
use super::options::Options;
use super::session::Session;
use super::{Failure, console};
use crate::explore::{Search, case};
use crate::report::{Exit, ScenarioResult, terminal};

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

impl Replay {
    pub fn execute(self) -> Result<Exit, Failure> {
        let space = self.generating.space(&self.options)?;
        let seed = self.target.parse::<u64>();
        let saved = seed.is_err().then(|| load(Path::new(&self.target), space.overrides()));
        let saved = saved.transpose()?;
        let session = Session::open(self.options, true)?;
        let (stage, out) = (&session.runner.stage, &session.out);
        let space = space.for_client(stage.declaration());
        let scenario = saved.unwrap_or_else(|| case(&space, stage, seed.unwrap_or(0)).scenario);
        if self.print {
            return console::answer(&scenario.to_yaml());
        }

        let reducer = self.generating.reducer(&session, &space);
        let trial = reducer.trial(&scenario);
        let (scenario, trial) =
            if self.shrink { reducer.reduce_any(scenario, trial) } else { (scenario, trial) };
        session.interrupt.check()?;
        let shrunk = trial.result.shrinking.is_some();
        let result = trial.save(
            &scenario,
            if shrunk { Search::REPRODUCTIONS } else { Search::CASES },
            out,
        )?;
        let file = out.folder().join(result.reproduction.as_deref().unwrap_or_default());
        let repeat = session.options.command(&["replay", &file.display().to_string()]);
        console::say(&terminal::status_line(&result));
        let mut results = session.results();
        results.wall_ms = result.wall_ms;
        results.scenarios.push(ScenarioResult { repeat, ..result });
        session.conclude(&mut results)
    }
}
