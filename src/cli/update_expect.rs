//! `hotfire update-expect`.

use std::path::PathBuf;

use clap::Args;

use super::saved::SavedRun;
use super::{Failure, console};
use crate::input::{Source, printable};
use crate::report::write_over;
use crate::results::{Exit, Expectations, counted};

const EXAMPLES: &str = "\
Examples:
  hotfire update-expect known.yaml             from the latest run
  hotfire update-expect known.yaml from-ci/";

/// Bring a file of known failures up to date with a finished run, and keep its reasons and comments.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct UpdateExpect {
    /// The file for --expect. It is made if there is none.
    file: PathBuf,
    /// The run's output folder.
    #[arg(value_name = "DIR", default_value = "hotfire-out")]
    folder: PathBuf,
}

impl UpdateExpect {
    pub fn execute(self) -> Result<Exit, Failure> {
        let (results, name) = (SavedRun::open_single(&self.folder)?.results, self.file.display());
        if !results.is_finished() {
            let message = format!("the run did not reach its end, so {name} stays as it is");
            return Err(Failure { exit: Exit::Inconclusive, message });
        }
        let source = match self.file.exists() {
            true => Source::open_yaml(&self.file)?,
            false => Expectations::blank(&name.to_string(), &results.client),
        };
        let update = Expectations::update(&source, &results)?;
        if !update.changes.is_empty() || !self.file.exists() {
            write_over(&self.file, &update.text)?;
        }
        let summary = format!("{} in {name}", counted(update.changes.len(), "change"));
        let lines = update.changes.iter().chain([&summary]);
        console::answer(&String::from_iter(lines.map(|line| printable(line) + "\n")))
    }
}
