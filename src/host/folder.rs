//! Temporary folders that do not outlive the run.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::guardian::{Guardian, Ward};
use super::{Context, EnvError, Shortage};

/// A private folder, removed on drop, by [`super::shut_down`], or when this process dies.
#[derive(Debug)]
pub struct TempFolder {
    path: PathBuf,
    _guardian: Guardian,
}

impl TempFolder {
    /// `purpose` is one word that goes into the folder's name.
    pub fn new(purpose: &str) -> Result<Self, EnvError> {
        Self::guarded(purpose, Ward::Paths)
    }

    /// A folder for `HOME`. Whatever still runs with it there is killed before it is removed.
    pub fn home(purpose: &str) -> Result<Self, EnvError> {
        Self::guarded(purpose, Ward::Home)
    }

    fn guarded(purpose: &str, ward: Ward) -> Result<Self, EnvError> {
        use std::os::unix::fs::PermissionsExt;

        let folder = tempfile::Builder::new()
            .prefix(&format!("hotfire-{purpose}-"))
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .and_then(|folder| has_room(folder.path()).map(|()| folder))
            .context("cannot make a temporary folder")
            .map_err(|error| error.advise("set TMPDIR to a folder that you can write to"))?;
        let guardian = Guardian::start(ward, &[folder.path()])?;
        Ok(Self { path: folder.keep(), _guardian: guardian })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the disk has filled up since it was made.
    pub fn health(&self) -> Result<(), EnvError> {
        match has_room(&self.path).map_err(|error| error.to_string()) {
            Err(cause) => {
                Shortage::told_in(&cause).map_or(Ok(()), |(it, line)| Err(it.error(line)))
            }
            Ok(()) => Ok(()),
        }
    }
}

/// A client that cannot write its offsets must not be blamed for losing them.
fn has_room(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&[0; 4096])
}

/// Writes a file, and first makes the folders above it.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), EnvError> {
    let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
    parent
        .and_then(|()| fs::write(path, contents))
        .context(format!("cannot write {}", path.display()))
}
