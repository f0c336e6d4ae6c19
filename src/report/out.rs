//! The output folder. Each file in it is whole or absent, and nobody else's file is replaced.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Certificate, Grid, Results, ScenarioResult, html, junit};
use crate::history::History;

const JUNIT: &str = "junit.xml";

/// Files with names so common that they may be another tool's. Ours name the kit at their top.
const COMMON_NAMES: [&str; 6] = [
    Results::FILE,
    JUNIT,
    Grid::FILE,
    html::FILE,
    Certificate::JSON_FILE,
    Certificate::MARKDOWN_FILE,
];
const SIGNED_WITHIN_BYTES: u64 = 256;

#[derive(Debug)]
pub struct Out {
    folder: PathBuf,
    /// By the path of their history, so that the report need not read it again.
    timelines: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum OutError {
    #[error("hotfire did not write {0}, and will not replace it; choose another --out")]
    Foreign(PathBuf),
    #[error("{0} is no folder; choose another --out")]
    NoFolder(PathBuf),
    #[error("cannot write {0}: {1}")]
    Io(PathBuf, io::Error),
}

impl Out {
    pub const REPRODUCTIONS: &str = "reproductions";
    pub const CASES: &str = "cases";

    pub fn open(folder: &Path) -> Result<Self, OutError> {
        if folder.exists() && !folder.is_dir() {
            return Err(OutError::NoFolder(folder.into()));
        }
        let mut files = COMMON_NAMES.iter().map(|name| folder.join(name));
        if let Some(path) = files.find(|it| it.exists() && !signed(it)) {
            return Err(OutError::Foreign(path));
        }
        fs::create_dir_all(folder).map_err(|cause| OutError::Io(folder.into(), cause))?;
        Ok(Self { folder: folder.into(), timelines: Mutex::default() })
    }

    /// Whether a run has put its results into `folder`.
    pub fn is_at(folder: &Path) -> bool {
        signed(&folder.join(Results::FILE))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path within this folder of a file that lies in it.
    pub fn holding(&self, file: &Path) -> Option<String> {
        let (file, folder) = (file.canonicalize().ok()?, self.folder.canonicalize().ok()?);
        Some(file.strip_prefix(folder).ok()?.to_str()?.into())
    }

    /// Saves a history, and returns its path within the folder.
    pub fn save_history(&self, name: &str, history: &History) -> Result<String, OutError> {
        let relative = format!("histories/{name}.jsonl");
        self.refuse_foreign(&relative)?;
        self.write(&relative, |file| history.write_to(file))?;
        if let (Ok(timeline), Ok(mut timelines)) = (html::pack(history), self.timelines.lock()) {
            timelines.insert(relative.clone(), timeline);
        }
        Ok(relative)
    }

    /// Takes over a history or a reproduction from another output folder.
    pub fn copy(&self, relative: &str, original: &mut File) -> Result<(), OutError> {
        self.refuse_foreign(relative)?;
        self.write(relative, |copy| io::copy(original, copy).map(drop))
    }

    /// Only a history or a generated case may be replaced.
    fn refuse_foreign(&self, relative: &str) -> Result<(), OutError> {
        let path = self.folder.join(relative);
        let within = |folder| path.parent().is_some_and(|it| it.ends_with(folder));
        let generated = within(Self::REPRODUCTIONS) || within(Self::CASES);
        if path.exists() && !top(&path).starts_with("{\"format\":") && !generated {
            return Err(OutError::Foreign(path));
        }
        Ok(())
    }

    /// Saves results.json alone, which is quick enough to do while the run goes on.
    pub fn checkpoint(&self, results: &Results) -> Result<(), OutError> {
        self.write_json(Results::FILE, results)
    }

    fn write_json(&self, relative: &str, value: &impl serde::Serialize) -> Result<(), OutError> {
        self.write(relative, |file| {
            serde_json::to_writer_pretty(&mut *file, value)?;
            file.write_all(b"\n")
        })
    }

    /// Saves the results in all their forms.
    pub fn save(&self, results: &Results) -> Result<(), OutError> {
        self.checkpoint(results)?;
        if let Some(certificate) = Certificate::of(results) {
            self.write_json(Certificate::JSON_FILE, &certificate)?;
            self.write_text(Certificate::MARKDOWN_FILE, &certificate.markdown())?;
        }
        self.write(JUNIT, |file| junit::report(results).serialize(file).map_err(io::Error::other))?;
        self.write(html::FILE, |file| html::write(file, results, |it| self.timeline(it)))
    }

    fn timeline(&self, result: &ScenarioResult) -> Option<String> {
        let relative = result.history.as_ref()?;
        let kept = self.timelines.lock().ok()?.get(relative).cloned();
        kept.or_else(|| html::pack(&History::open(&self.folder.join(relative)).ok()?).ok())
    }

    pub fn write_text(&self, relative: &str, text: &str) -> Result<(), OutError> {
        self.write(relative, |file| file.write_all(text.as_bytes()))
    }

    pub fn write(
        &self,
        relative: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), OutError> {
        write_whole(&self.folder.join(relative), fill)
    }
}

/// Writes a file that is whole or absent, whatever happens meanwhile.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), OutError> {
    replace(path, fill).map_err(|cause| OutError::Io(path.into(), cause))
}

/// The beginning of a file, or as much of it as can be read.
fn top(path: &Path) -> String {
    let mut top = Vec::new();
    let _ = File::open(path).and_then(|it| it.take(SIGNED_WITHIN_BYTES).read_to_end(&mut top));
    String::from_utf8_lossy(&top).into_owned()
}

fn signed(path: &Path) -> bool {
    let top = top(path);
    top.contains("\"hotfire\"") || top.starts_with("# hotfire ")
}

fn replace(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // A temporary file is private by default, and a report is not.
    let draft = tempfile::Builder::new()
        .prefix(".hotfire-draft-")
        .make_in(folder, |path| File::create_new(path))?;
    let mut writer = BufWriter::new(draft.as_file());
    fill(&mut writer)?;
    writer.flush()?;
    drop(writer);
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
