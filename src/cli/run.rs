//! `hotfire run`.

use std::path::PathBuf;

use clap::Args;

use super::options::Options;
use super::session::Session;
use super::{Failure, list};
use crate::host;
use crate::report::Out;
use crate::results::{Exit, Results};
use crate::run::{Case, Rules, select};

const EXAMPLES: &str = "\
Examples:
  hotfire run                                  every built-in scenario, simulated
  hotfire run core --client java:5.3.3 --broker apache:5.3.3
  hotfire run my-scenarios/ --client go:./my-client --set threads=1
  hotfire run mixed --client java:5.5.0 --client go:v2.1.2
  hotfire run --proves expiry-bound --client java:4.9.8";

/// Suites about users' mistakes, applications and groups of several clients, and hours-long copies
/// of scenarios that are in other suites.
pub const NOT_ABOUT_THE_CLIENT: [&str; 4] = ["incidents", "app", "mixed", "defaults"];

/// Run scenarios, and judge what the consumer did.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Scenario files and folders, or built-in suites and scenarios, which can be written
    /// built-in:NAME [default: all that are built in].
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
        self.options.reporting(self.targets.iter().map(PathBuf::from)).run(|out| self.work(out))
    }

    fn work(&self, out: &Out) -> Result<Results, Failure> {
        let mut cases = select(&self.targets, &self.options.overrides()?)?;
        if let Some(id) = &self.proves {
            let id = list::clause(id)?.id;
            cases.retain(|case| case.scenario.proves.iter().any(|proved| proved == id));
            if cases.is_empty() {
                return Err(Failure::usage(format!("none of these scenarios proves {id}")));
            }
        }
        let session = Session::open(&self.options, out, Rules::default())?;
        session.leave_out_other_styles(&mut cases);
        if self.targets.is_empty() {
            leave_out_long_extras(&mut cases, &session);
        }
        let results = session.results_of("run", cases.iter().map(|case| &case.scenario));
        Ok(session.settle(session.run(results, &session.share(cases))?))
    }
}

/// To name no scenario is not to ask for hours that say nothing more of the client.
fn leave_out_long_extras(cases: &mut Vec<Case>, session: &Session) {
    let is_long_extra = |case: &mut Case| {
        case.suite.is_some_and(|suite| NOT_ABOUT_THE_CLIENT.contains(&suite))
            && session.runner.testbed.too_long(&case.scenario).is_some()
    };
    let names: Vec<_> =
        cases.extract_if(.., is_long_extra).map(|case| case.scenario.name).collect();
    if !names.is_empty() {
        let names = names.join(", ");
        host::notice(&format!(
            "left out unless you name them, as they outlast --max-wall: {names}"
        ));
    }
}
