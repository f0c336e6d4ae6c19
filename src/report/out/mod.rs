//! The output folder. One command holds it at a time, and its reports are that command's.
//!
//! Each file is whole or absent. An earlier run moves to `earlier/` before the next begins, and no
//! file is replaced but the running command's own results.

mod earlier;
mod journal;
mod reports;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::html;
use crate::history::History;
use crate::results::Results;
use crate::scenario::Scenario;
pub use journal::is_inside;
use journal::{Entry, Journal, checksum};
use reports::{REPORTS, is_own_report};

/// Holds the lock, the journal and drafts.
const PRIVATE: &str = crate::names::OUT_MARK;
const EARLIER: &str = "earlier";
const HISTORIES: &str = "histories";
const DRAFT_PREFIX: &str = ".hotfire-draft-";
const SIGNED_WITHIN_BYTES: u64 = 256;

pub struct Out {
    folder: PathBuf,
    journal: Mutex<Journal>,
    /// By the path of their history, so that the report need not read it again.
    timelines: Mutex<BTreeMap<String, String>>,
    earlier_run: Option<PathBuf>,
    /// The outermost folder that had to be made.
    made: Option<PathBuf>,
    _lock: File,
}

#[derive(Debug, thiserror::Error)]
pub enum OutError {
    #[error("hotfire did not write {0}, and will not replace it; choose another --out")]
    Foreign(PathBuf),
    #[error("{0} is no folder; choose another --out")]
    NoFolder(PathBuf),
    #[error("another hotfire is writing to {0}; wait for it, or choose another --out")]
    Busy(PathBuf),
    #[error("this command would replace {0} with its own report; choose another --out")]
    Named(PathBuf),
    #[error("cannot write {0}: {1}")]
    Io(PathBuf, io::Error),
}

type Writer<'a> = BufWriter<&'a File>;

impl Out {
    pub const REPRODUCTIONS: &str = "reproductions";
    pub const CASES: &str = "cases";
    pub const LOGS: &str = "logs";

    /// Takes `folder` for one command. The files that the command line `named` stay as they are.
    pub fn claim(folder: &Path, named: &[PathBuf]) -> Result<Self, OutError> {
        let reports = REPORTS.map(|(name, _)| resolved(&folder.join(name)));
        if let Some(path) = named.iter().find(|path| reports.contains(&resolved(path))) {
            return Err(OutError::Named(path.clone()));
        }
        let mut out = Self::lock(folder, |lock| lock.try_lock())?;
        out.set_aside(&Vec::from_iter(named.iter().map(|path| resolved(path))))?;
        Ok(out)
    }

    /// Takes `folder` to add a history or logs beside those of other tests, and waits its turn.
    pub fn join(folder: &Path) -> Result<Self, OutError> {
        let mut out = Self::lock(folder, |lock| lock.lock().map_err(TryLockError::Error))?;
        if is_own_report(folder, &out.journal(), Results::FILE) {
            out.set_aside(&[])?;
        }
        Ok(out)
    }

    fn lock(folder: &Path, take: fn(&File) -> Result<(), TryLockError>) -> Result<Self, OutError> {
        if folder.exists() && !folder.is_dir() {
            return Err(OutError::NoFolder(folder.into()));
        }
        let is_absent = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let made = folder.ancestors().take_while(is_absent).last().map(Path::to_path_buf);
        let (private, failed) = (folder.join(PRIVATE), |cause| OutError::Io(folder.into(), cause));
        fs::create_dir_all(private.join(earlier::LEAVING)).map_err(failed)?;
        let lock = File::options().create(true).append(true).open(private.join("lock"));
        let lock = lock.map_err(failed)?;
        take(&lock).map_err(|error| match error {
            TryLockError::WouldBlock => OutError::Busy(folder.into()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        // A run that was killed leaves its drafts.
        for entry in fs::read_dir(&private).map_err(failed)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) {
                fs::remove_file(entry.path()).map_err(failed)?;
            }
        }
        Ok(Self {
            folder: folder.into(),
            journal: Mutex::new(Journal::of(folder)),
            timelines: Mutex::default(),
            earlier_run: None,
            made,
            _lock: lock,
        })
    }

    fn set_aside(&mut self, named: &[PathBuf]) -> Result<(), OutError> {
        let place = earlier::set_aside(&self.folder, &mut self.journal(), named);
        self.earlier_run = place.map_err(|cause| self.failed(EARLIER, cause))?;
        Ok(())
    }

    /// Removes a folder that was made for a command that then ran nothing.
    pub fn abandon(&self) {
        let Some(made) = &self.made else { return };
        let _ = fs::remove_dir_all(self.folder.join(PRIVATE));
        let mut folders = self.folder.ancestors().take_while(|path| path.starts_with(made));
        let _ = folders.try_for_each(fs::remove_dir);
    }

    /// Tells the scenario files and folders in `folder` that are hotfire's own output.
    pub fn written_in(folder: &Path) -> impl Fn(&Path) -> bool + use<> {
        let (journal, folder) = (Journal::of(folder), folder.to_owned());
        let has_results = is_own_report(&folder, &journal, Results::FILE);
        move |path| {
            let Ok(relative) = path.strip_prefix(&folder) else { return false };
            let within = |name| relative.parent() == Some(Path::new(name));
            let is_case =
                relative.file_name().is_some_and(|it| it.to_string_lossy().starts_with("case-"));
            within(EARLIER) && Journal::of(path).exists()
                || journal.owns(&relative.to_string_lossy())
                || has_results && is_case && (within(Self::CASES) || within(Self::REPRODUCTIONS))
        }
    }

    /// `folder` and then its earlier runs, the latest first.
    pub fn runs_in(folder: &Path) -> Vec<PathBuf> {
        let earlier = earlier::runs_in(&folder.join(EARLIER)).into_iter().rev().map(|it| it.1);
        [folder.to_owned()].into_iter().chain(earlier).collect()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the run that was in this folder went.
    pub fn earlier_run(&self) -> Option<&Path> {
        self.earlier_run.as_deref()
    }

    /// The path within this folder of a file that lies in it.
    pub fn holding(&self, file: &Path) -> Option<String> {
        let (file, folder) = (file.canonicalize().ok()?, self.folder.canonicalize().ok()?);
        Some(file.strip_prefix(folder).ok()?.to_str()?.into())
    }

    /// Saves a history, and returns its path within the folder.
    pub fn save_history(&self, name: &str, history: &History) -> Result<String, OutError> {
        let file = self.add(&history_file(name), |file| history.write_to(file))?;
        if let (Ok(timeline), Ok(mut timelines)) = (html::pack(history), self.timelines.lock()) {
            timelines.insert(file.clone(), timeline);
        }
        Ok(file)
    }

    /// Saves a history in place of its scenario's last one, for a test that runs again and again.
    pub fn replace_history(&self, name: &str, history: &History) -> Result<String, OutError> {
        let file = history_file(name);
        if self.journal().owns(&file) {
            fs::remove_file(self.folder.join(&file)).map_err(|cause| self.failed(&file, cause))?;
        }
        self.add(&file, |file| history.write_to(file))
    }

    /// Saves a history where no later test replaces it.
    pub fn preserve_history(&self, name: &str, history: &History) -> Result<String, OutError> {
        self.add(&format!("failures/{name}.jsonl"), |file| history.write_to(file))
    }

    /// Saves a scenario and then `comment` in `subfolder`, and returns its path within the folder.
    pub fn save_scenario(
        &self,
        subfolder: &str,
        scenario: &Scenario,
        comment: &str,
    ) -> Result<String, OutError> {
        let wanted = format!("{subfolder}/{}.yaml", scenario.name);
        self.add(&wanted, |file| write!(file, "{}{comment}", scenario.to_yaml()))
    }

    /// Takes over a history or a reproduction from an output folder, and returns its path.
    pub fn copy(&self, wanted: &str, original: &Path) -> Result<String, OutError> {
        self.add(wanted, |copy| io::copy(&mut File::open(original)?, copy).map(drop))
    }

    /// Lists the logs that the drivers of `scenario` are about to write, and empties them.
    pub fn claim_logs(&self, scenario: &Scenario) -> Result<(), OutError> {
        let mut journal = self.journal();
        for member in scenario.members() {
            let file = format!("{}/{}", Self::LOGS, log_file(&scenario.name, &member.process));
            if journal.owns(&file) {
                fs::remove_file(self.folder.join(&file))
                    .map_err(|cause| self.failed(&file, cause))?;
            } else if self.is_taken(&file) {
                return Err(OutError::Foreign(self.folder.join(file)));
            }
            let entry = Entry { file: file.clone(), checksum: None, is_copied: false };
            journal.add(entry).map_err(|cause| self.failed(&file, cause))?;
        }
        Ok(())
    }

    /// Removes the logs that [`Self::claim_logs`] listed. Any that cannot go does no harm.
    pub fn discard_logs(&self, scenario: &Scenario) {
        let logs = self.folder.join(Self::LOGS);
        for member in scenario.members() {
            let _ = fs::remove_file(logs.join(log_file(&scenario.name, &member.process)));
        }
        let _ = fs::remove_dir(logs.join(log_folder(&scenario.name)));
    }

    /// Writes a new file as `wanted`, or with a number if another file has that name.
    fn add(
        &self,
        wanted: &str,
        fill: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<String, OutError> {
        let path = self.folder.join(wanted);
        if wanted.ends_with(".jsonl") && path.exists() && !top(&path).contains("{\"format\":") {
            return Err(OutError::Foreign(path));
        }
        let place = || {
            let draft = draft(&self.folder.join(PRIVATE), fill)?;
            let sum = checksum(draft.path())?;
            let is_same = |file: &str| checksum(&self.folder.join(file)).is_ok_and(|it| it == sum);
            let mut journal = self.journal();
            let (stem, extension) = wanted.rsplit_once('.').unwrap_or((wanted, ""));
            let (mut file, mut number) = (wanted.to_owned(), 1);
            while self.is_taken(&file) && !is_same(&file) {
                number += 1;
                file = format!("{stem}.{number}.{extension}");
            }
            let is_new = !self.is_taken(&file);
            if is_new || journal.owns(&file) {
                journal.add(Entry { file: file.clone(), checksum: Some(sum), is_copied: false })?;
            }
            if is_new {
                fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
                draft.persist(self.folder.join(&file))?;
            }
            Ok(file)
        };
        place().map_err(|cause| self.failed(wanted, cause))
    }

    fn is_taken(&self, file: &str) -> bool {
        self.folder.join(file).symlink_metadata().is_ok()
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failed(&self, file: &str, cause: io::Error) -> OutError {
        OutError::Io(self.folder.join(file), cause)
    }
}

/// Writes a file that is whole or absent, and replaces none.
pub fn write_new(path: &Path, text: &str) -> Result<(), OutError> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        draft(folder, |file| file.write_all(text.as_bytes()))?.persist_noclobber(path)?;
        Ok(())
    };
    write().map_err(|cause| OutError::Io(path.into(), cause))
}

/// Replaces a file as a whole or not at all. A link to it and its permissions stay.
pub fn write_over(path: &Path, text: &str) -> Result<(), OutError> {
    let Ok(file) = path.canonicalize() else { return write_new(path, text) };
    let write = || {
        let draft = draft(file.parent().unwrap_or(&file), |it| it.write_all(text.as_bytes()))?;
        draft.as_file().set_permissions(file.metadata()?.permissions())?;
        draft.persist(&file)?;
        Ok(())
    };
    write().map_err(|cause| OutError::Io(path.into(), cause))
}

/// Where a process's output goes, within the folder of logs.
pub fn log_file(scenario: &str, process: &str) -> String {
    format!("{}/{}.log", log_folder(scenario), log_folder(process))
}

fn log_folder(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
}

fn history_file(name: &str) -> String {
    format!("{HISTORIES}/{name}.jsonl")
}

/// The beginning of a file, or as much of it as can be read.
fn top(path: &Path) -> String {
    let mut top = Vec::new();
    let _ = File::open(path).and_then(|it| it.take(SIGNED_WITHIN_BYTES).read_to_end(&mut top));
    String::from_utf8_lossy(&top).into_owned()
}

/// The one name of a path whose last parts may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let through = |base: &Path| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.clone())
}

fn draft(
    folder: &Path,
    fill: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    // A temporary file is private by default, and a report is not.
    let mut builder = tempfile::Builder::new();
    let draft = builder.prefix(DRAFT_PREFIX).make_in(folder, |path| File::create_new(path))?;
    let mut writer = BufWriter::new(draft.as_file());
    fill(&mut writer)?;
    writer.flush()?;
    drop(writer);
    Ok(draft)
}
