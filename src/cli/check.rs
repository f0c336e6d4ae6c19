//! `hotfire check`.

use std::path::PathBuf;

use clap::Args;

use super::options::{Judging, shell_word};
use super::{Failure, console};
use crate::history::History;
use crate::judge::judge;
use crate::report::{Out, terminal};
use crate::results::{Exit, Results};
use crate::run::{Rules, Stopwatch, doubt_crashes, grade};

const EXAMPLES: &str = "\
Example:
  hotfire check hotfire-out/histories/retries-then-dead-letters.jsonl --strict --out again";

/// Judge a saved history again.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// A .jsonl file that an earlier run wrote.
    history: PathBuf,
    #[command(flatten)]
    judging: Judging,
}

impl Check {
    pub fn execute(self) -> Result<Exit, Failure> {
        self.judging.reporting([self.history.clone()]).run(|out| self.work(out))
    }

    fn work(&self, out: &Out) -> Result<Results, Failure> {
        let watch = Stopwatch::start();
        let history = History::open(&self.history)?;
        let expectations = self.judging.expectations()?;
        let (header, strict) = (&history.header, self.judging.strict);
        let rules = Rules { strict, every_breach: false, client_only: header.generated };
        let mut result = grade(&history, judge(&history), rules);
        doubt_crashes(&history, &mut result);
        // Writing it again would lose a cut-off line, and fields that a later release added.
        let save = || out.save_history(&result.name, &history);
        result.history = Some(out.holding(&self.history).map_or_else(save, Ok)?);
        let file = shell_word(&self.history.display().to_string());
        result.repeat = format!("hotfire check {file}{}", if strict { " --strict" } else { "" });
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
}
