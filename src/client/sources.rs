//! What drivers are built from: the embedded sources, and a user's own copy of a client.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::spec::Source;
use crate::host::{Context, EnvError, digest, write_file};
use crate::names::OUT_MARK;

/// For one step of a build, on the wall.
pub const BUILD_LIMIT: Duration = Duration::from_secs(3600);

/// The files of one bundled driver, each as its name and its text.
pub struct Embedded(pub &'static [(&'static str, &'static str)]);

/// Embeds the named files of each folder under `drivers`.
macro_rules! embed {
    ($($folder:literal: $($name:literal),+);+) => {
        $crate::client::sources::Embedded(&[$($((
            $name,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/drivers/", $folder, "/", $name)),
        )),+),+])
    };
}
pub(super) use embed;

impl Embedded {
    /// The cache key of the build `name` from these files, which also depends on the rest.
    pub fn key(&self, name: &str, inputs: &[&str], flags: &[String]) -> String {
        let texts = self.0.iter().map(|&(_, text)| text).chain(inputs.iter().copied());
        format!("{name} {}", digest(texts.chain(flags.iter().map(String::as_str))))
    }

    pub fn write(&self, folder: &Path) -> Result<(), EnvError> {
        self.0.iter().try_for_each(|(name, text)| write_file(&folder.join(name), text))
    }
}

/// Where a client comes from.
pub enum Origin<'a> {
    /// This version, from the ecosystem's registry.
    Published(&'a str),
    Local(Local),
}

impl<'a> Origin<'a> {
    pub fn of(source: &'a Source) -> Result<Self, EnvError> {
        match source {
            Source::Version(version) => Ok(Self::Published(version)),
            Source::Path(path) => Local::read(path).map(Self::Local),
        }
    }

    /// Text that differs between any two clients.
    pub fn identity(&self) -> &str {
        match self {
            Self::Published(version) => version,
            Self::Local(local) => &local.digest,
        }
    }

    /// The digest of a local client, or else the one that its registry publishes.
    pub fn digest(&self, published: impl FnOnce() -> Option<String>) -> String {
        match self {
            Self::Published(_) => published().unwrap_or("unknown".into()),
            Self::Local(local) => local.digest.clone(),
        }
    }
}

/// A file or folder of the user's.
pub struct Local {
    pub path: PathBuf,
    /// Changes with the name or the content of any file in it.
    pub digest: String,
}

impl Local {
    pub fn read(path: &Path) -> Result<Self, EnvError> {
        let path = path.canonicalize().context(format!("cannot read {}", path.display()))?;
        let mut hasher = Sha256::new();
        for file in files_below(&path, is_derived)? {
            hasher.update(file.strip_prefix(&path).unwrap_or(&file).as_os_str().as_encoded_bytes());
            hasher.update(file_digest(&file)?);
        }
        Ok(Self { path, digest: format!("content:{}", hex(hasher)) })
    }
}

/// Whether a folder holds history, caches or results, and so is no input of a build.
pub fn is_derived(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let beside = |file: &str| folder.with_file_name(file).exists();
    name.starts_with('.')
        || name.ends_with(".egg-info")
        || name == "build" && (beside("setup.py") || beside("pyproject.toml"))
        || name == "target" && (beside("pom.xml") || beside("Cargo.toml"))
        || name == "__pycache__"
        || name == "hotfire-out"
        || folder.join(OUT_MARK).exists()
        || folder.join("CACHEDIR.TAG").exists()
}

/// The files at or below `root`, sorted. Links to folders are not followed.
pub fn files_below(root: &Path, skip: fn(&Path) -> bool) -> Result<Vec<PathBuf>, EnvError> {
    let is_skipped = |it: &DirEntry| it.depth() > 0 && it.file_type().is_dir() && skip(it.path());
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = entries.filter_entry(|it| !is_skipped(it)).map(|it| it.map(DirEntry::into_path));
    let paths: Result<Vec<_>, _> = paths.collect();
    let paths =
        paths.map_err(std::io::Error::from).context(format!("cannot read {}", root.display()))?;
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
}

pub fn read_text(path: &Path) -> Result<String, EnvError> {
    fs::read_to_string(path).context(format!("cannot read {}", path.display()))
}

/// `sha256:` and what `sha256sum` prints.
pub fn file_digest(path: &Path) -> Result<String, EnvError> {
    let read = || {
        let (mut file, mut hasher, mut chunk) = (File::open(path)?, Sha256::new(), [0; 1 << 16]);
        loop {
            match file.read(&mut chunk)? {
                0 => return Ok(format!("sha256:{}", hex(hasher))),
                length => hasher.update(&chunk[..length]),
            }
        }
    };
    std::io::Result::context(read(), format!("cannot read {}", path.display()))
}

fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
