//! A copy of a user's project, for build tools that write into the folder that they build.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::sources::is_derived;
use crate::host::{Context, EnvError, TempFolder};

/// Removed on drop.
pub struct ScratchCopy {
    path: PathBuf,
    _folder: TempFolder,
}

impl ScratchCopy {
    /// `project` is a canonical path. What lies around it is linked, so that a build still finds
    /// what it names by `..`, such as a parent pom.
    pub fn of(project: &Path) -> Result<Self, EnvError> {
        let folder = TempFolder::new("build")?;
        let copied = mirror(project, folder.path());
        let path = copied.context(format!("cannot copy {} to build it", project.display()))?;
        Ok(Self { path, _folder: folder })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn mirror(project: &Path, root: &Path) -> io::Result<PathBuf> {
    let (mut original, mut copy) = (PathBuf::from("/"), root.to_owned());
    for name in project.iter().skip(1) {
        // A build cannot have named what is in a folder that may not be listed.
        for entry in fs::read_dir(&original).into_iter().flatten().flatten() {
            if entry.file_name() != name {
                symlink(entry.path(), copy.join(entry.file_name()))?;
            }
        }
        original.push(name);
        copy.push(name);
        fs::create_dir(&copy)?;
    }
    copy_sources(project, &copy, &root.canonicalize()?).map(|()| copy)
}

/// `root` is left out, in case the folder for temporary files lies inside the project.
fn copy_sources(from: &Path, to: &Path, root: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (path, kind, name) = (entry.path(), entry.file_type()?, entry.file_name());
        let copy = to.join(&name);
        if kind.is_file() {
            fs::copy(&path, &copy)?;
        } else if kind.is_dir() && path != root && !is_derived(&path) {
            fs::create_dir(&copy)?;
            copy_sources(&path, &copy, root)?;
        } else if kind.is_symlink() && !(path.is_dir() && is_derived(&path)) {
            symlink(fs::read_link(&path)?, &copy)?;
        } else if is_hidden(&name) {
            // Builds read such folders as `.git` and `.mvn`, and some are too large to copy.
            symlink(&path, &copy)?;
        }
    }
    Ok(())
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
