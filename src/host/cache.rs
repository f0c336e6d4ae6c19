//! The user's cache of downloads and builds, which several runs may use at once.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use sha2::{Digest, Sha256};

use super::{Context, EnvError, notice, write_file};

/// The empty file whose creation publishes an entry.
const COMPLETE: &str = ".complete";
const LONGEST_NAME: usize = 80;
const ADVICE: &str = "set HOTFIRE_CACHE to a folder that you can write to";

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// `$HOTFIRE_CACHE`, else `$XDG_CACHE_HOME/hotfire`, else `~/.cache/hotfire`.
    pub fn of_user() -> Result<Self, EnvError> {
        let root = user_root(|name| env::var_os(name));
        Self::at(&root.ok_or_else(|| EnvError::new("HOME is not set").advise(ADVICE))?)
    }

    pub fn at(root: &Path) -> Result<Self, EnvError> {
        let root = fs::create_dir_all(root.join("locks"))
            .and_then(|()| std::path::absolute(root))
            .context(format!("cannot use the cache {}", root.display()));
        root.map(|root| Self { root }).map_err(|error| error.advise(ADVICE))
    }

    /// The folder of the entry `key`, which may be any text.
    ///
    /// On first use, prints `task` (such as `fetching RocketMQ 5.3.3`) and has `build` fill the
    /// empty folder. It builds in place, so it may record its own path. Others wait meanwhile, and
    /// what a failed or interrupted build leaves is never used.
    pub fn entry(
        &self,
        key: &str,
        task: &str,
        build: impl FnOnce(&Path) -> Result<(), EnvError>,
    ) -> Result<PathBuf, EnvError> {
        let folder = self.root.join("entries").join(file_name(key));
        let complete = folder.join(COMPLETE);
        if complete.exists() {
            return Ok(folder);
        }
        let _lock = self.lock(&format!("entry-{key}"))?;
        if !complete.exists() {
            notice(&format!("{task} (first use only)"));
            empty(&folder).context(format!("cannot make {}", folder.display()))?;
            build(&folder).and_then(|()| write_file(&complete, "")).inspect_err(|_| {
                let _ = fs::remove_dir_all(&folder);
            })?;
        }
        Ok(folder)
    }

    /// Waits for the lock `name`, which is held until the file is dropped or this process ends.
    pub fn lock(&self, name: &str) -> Result<File, EnvError> {
        let path = self.root.join("locks").join(file_name(name));
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        locked
            .context(format!("cannot lock {}", path.display()))
            .map_err(|error| error.advise(ADVICE))
    }
}

pub(super) fn user_root(variable: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let shared = shared.or_else(|| Some(path("HOME")?.join(".cache")));
    path("HOTFIRE_CACHE").or_else(|| Some(shared?.join("hotfire")))
}

fn empty(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)
}

/// A readable name that no other key has, even where the file system ignores case.
fn file_name(key: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    let readable: String = key.chars().map(safe).take(LONGEST_NAME).collect();
    format!("{readable}-{}", digest([key]))
}

/// A short fingerprint of `parts`, to key an entry by the sources that it is built from.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
