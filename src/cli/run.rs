//! `hotfire run`.

use clap::Args;

use super::options::Options;
use super::session::Session;
use super::{Failure, list};
use crate::report::Exit;
use crate::run::select;

const EXAMPLES: &str = "\
Examples:
  hotfire run                                  every built-in scenario, simulated
  hotfire run core --client java:5.3.3 --broker apache:5.3.3
  hotfire run my-scenarios/ --client go:./my-client --set threads=1
  hotfire run --proves expiry-bound --client java:4.9.8";

/// Run scenarios, and judge what the consumer did.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Scenario files and folders, or built-in suites and scenarios [default: all that are built in].
    #[arg(value_name = "FILE|DIR|NAME")]
    targets: Vec<String>,
    /// Run only the scenarios that prove this clause.
    #[arg(long, value_name = "CLAUSE")]
    proves: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub fn execute(self) -> Result<Exit, Failure> {
        let mut cases = select(&self.targets, &self.options.overrides()?)?;
        if let Some(id) = &self.proves {
            let id = list::clause(id)?.id;
            cases.retain(|case| case.scenario.proves.iter().any(|proved| proved == id));
            if cases.is_empty() {
                return Err(Failure::usage(format!("none of these scenarios proves {id}")));
            }
        }
        let session = Session::open(self.options, false)?;
        session.conclude(&mut session.run(&session.share(cases))?)
    }
}
