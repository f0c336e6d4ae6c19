//! The output folder of an earlier run, as the input of a command.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::history::History;
use crate::input::{InputError, unknown};
use crate::report::{Out, certificate, is_inside};
use crate::results::{Results, ScenarioResult};

pub struct SavedRun {
    pub folder: PathBuf,
    pub results: Results,
}

impl SavedRun {
    /// Whether a path stands for a whole run, and not for one scenario or history.
    pub fn is_meant_by(path: &Path) -> bool {
        path.is_dir() || path.extension().is_some_and(|it| it == "json")
    }

    /// Opens a folder, or the folder of a results.json or a certificate.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let is_certificate = [certificate::JSON_FILE, certificate::MARKDOWN_FILE]
            .iter()
            .any(|it| path.ends_with(it));
        let folder = match path.parent() {
            Some(parent) if path.is_file() && parent.as_os_str().is_empty() => Path::new("."),
            Some(parent) if path.is_file() => parent,
            _ => path,
        };
        let file = if path.is_file() && !is_certificate {
            path.into()
        } else {
            folder.join(Results::FILE)
        };
        if !file.exists() {
            let cause = "this is no output folder: there is no results.json in it";
            return Err(InputError::new(folder.display(), cause));
        }
        Ok(Self { folder: folder.into(), results: Results::open(&file)? })
    }

    /// Opens the run of one client.
    pub fn open_single(path: &Path) -> Result<Self, InputError> {
        let run = Self::open(path)?;
        if run.results.columns().len() > 1 {
            let cause = "this is a comparison of several clients; name the folder of one of them";
            return Err(InputError::new(path.display(), cause));
        }
        Ok(run)
    }

    /// The latest run in `out`, or in its earlier runs, that `is_wanted`.
    pub fn latest(out: &Path, is_wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        Out::runs_in(out).iter().filter_map(|folder| Self::open(folder).ok()).find(is_wanted)
    }

    /// The scenario of this name, or the smallest scenario of the bug with this id.
    pub fn scenario(&self, name: &str) -> Result<&ScenarioResult, Failure> {
        let (scenarios, bugs) = (&self.results.scenarios, self.results.bugs());
        let of_bug = bugs.iter().find(|bug| bug.id == name).map(|bug| bug.example.scenario);
        scenarios.iter().find(|it| it.name == name).or(of_bug).ok_or_else(|| {
            let names = scenarios.iter().map(|it| &*it.name).chain(bugs.iter().map(|it| &*it.id));
            InputError::new(self.folder.display(), unknown("scenario or bug", name, names)).into()
        })
    }

    /// The path of a file that the results name, or nothing if it was not kept with them.
    pub fn file(&self, file: &str) -> Result<Option<PathBuf>, InputError> {
        let path = self.folder.join(file);
        let linked_out = match (path.canonicalize(), self.folder.canonicalize()) {
            (Ok(file), Ok(folder)) => !file.starts_with(folder),
            _ => false,
        };
        if !is_inside(file) || linked_out {
            let cause = format!("`{file}` is not a path within its folder");
            return Err(InputError::new(self.folder.join(Results::FILE).display(), cause));
        }
        Ok(path.is_file().then_some(path))
    }

    pub fn history(&self, scenario: &ScenarioResult) -> Result<Option<History>, InputError> {
        let path = scenario.history.as_deref().map(|file| self.file(file)).transpose()?;
        path.flatten().map(|path| History::open(&path)).transpose()
    }

    /// Brings a scenario's files to `prefix` in `out`, and points its command at them there.
    pub fn hand_over(
        &self,
        scenario: &mut ScenarioResult,
        out: &Out,
        prefix: &str,
    ) -> Result<(), Failure> {
        for slot in [&mut scenario.history, &mut scenario.reproduction] {
            let Some(old) = slot.take() else { continue };
            let Some(path) = self.file(&old)? else { continue };
            let new = out.copy(&format!("{prefix}{old}"), &path)?;
            // `hotfire replay FILE` and `hotfire check FILE`, with flags after them.
            let (head, flags) = scenario
                .repeat
                .split_at(scenario.repeat.find(" --").unwrap_or(scenario.repeat.len()));
            if head.trim_end_matches('\'').ends_with(&old) {
                let verb = head.split(' ').nth(1).unwrap_or_default();
                let file =
                    super::options::shell_word(&out.folder().join(&new).display().to_string());
                scenario.repeat = format!("hotfire {verb} {file}{flags}");
            }
            *slot = Some(new);
        }
        Ok(())
    }
}
