//! Which files in an output folder hotfire wrote. Any other file there is the user's.
//!
//! A line is added before its file appears, so that a killed run leaves no file unlisted.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::PRIVATE;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the folder.
    pub file: String,
    /// Absent for a log, which a driver goes on writing.
    pub checksum: Option<u32>,
    /// Whether it is of an earlier run, whose folder in `earlier/` has a copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_copied: bool,
}

pub struct Journal {
    folder: PathBuf,
    entries: BTreeMap<String, Entry>,
}

impl Journal {
    /// It is empty for a folder that has none. A line that a full disk cut off names no file.
    pub fn of(folder: &Path) -> Self {
        let text = fs::read_to_string(path(folder)).unwrap_or_default();
        let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        let entries = entries.filter(|it| is_inside(&it.file)).map(|it| (it.file.clone(), it));
        Self { folder: folder.into(), entries: entries.collect() }
    }

    pub fn exists(&self) -> bool {
        path(&self.folder).exists()
    }

    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        let line = format!("\n{}", serde_json::to_string(&entry)?);
        let mut file = File::options().create(true).append(true).open(path(&self.folder))?;
        file.write_all(line.as_bytes())?;
        self.entries.insert(entry.file.clone(), entry);
        Ok(())
    }

    /// Whether `file` is there as hotfire wrote it.
    pub fn owns(&self, file: &str) -> bool {
        let path = self.folder.join(file);
        let is_unchanged = |sum| checksum(&path).is_ok_and(|found| found == sum);
        path.symlink_metadata().is_ok_and(|it| it.is_file())
            && self.entries.get(file).is_some_and(|entry| entry.checksum.is_none_or(is_unchanged))
    }

    pub fn owned(&self) -> Vec<Entry> {
        self.entries.values().filter(|entry| self.owns(&entry.file)).cloned().collect()
    }

    /// Lists `entries` in place of all that it listed.
    pub fn reset(&mut self, entries: Vec<Entry>) -> io::Result<()> {
        let lines = entries.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let private = self.folder.join(PRIVATE);
        let draft = super::draft(&private, |file| file.write_all(lines.join("\n").as_bytes()))?;
        draft.persist(path(&self.folder))?;
        self.entries = entries.into_iter().map(|it| (it.file.clone(), it)).collect();
        Ok(())
    }
}

fn path(folder: &Path) -> PathBuf {
    folder.join(PRIVATE).join("files")
}

/// Whether a relative path stays within its folder.
pub fn is_inside(file: &str) -> bool {
    Path::new(file).components().all(|part| matches!(part, Component::Normal(_)))
}

pub fn checksum(path: &Path) -> io::Result<u32> {
    struct Sum(crc32fast::Hasher);
    impl Write for Sum {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut sum = Sum(crc32fast::Hasher::new());
    io::copy(&mut File::open(path)?, &mut sum)?;
    Ok(sum.0.finalize())
}
