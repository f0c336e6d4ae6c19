//! The folder in which a consumer's process keeps its files. It outlives the process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::sources::files_below;
use crate::host::{Context, EnvError};
use crate::scenario::Damage;

/// The C++ client cannot be told to use another.
pub fn offsets_folder(home: &Path) -> PathBuf {
    home.join(".rocketmq_offsets")
}

/// Damages every offsets file in `home`. Backups stay, unless the folder is wiped.
pub fn damage_offsets(home: &Path, how: Damage) -> Result<(), EnvError> {
    let folder = offsets_folder(home);
    if !folder.exists() {
        return Ok(());
    }
    let is_copy = |file: &Path| file.extension().is_some_and(|end| end == "bak" || end == "tmp");
    let files = files_below(&folder, |_| false)?;
    for file in files.iter().filter(|file| how == Damage::Wiped || !is_copy(file)) {
        let damaged = match how {
            Damage::Torn => File::options()
                .write(true)
                .open(file)
                .and_then(|open| open.set_len(open.metadata()?.len() / 2)),
            Damage::Empty => fs::write(file, ""),
            Damage::Missing | Damage::Wiped => fs::remove_file(file),
        };
        damaged.context(format!("cannot damage {}", file.display()))?;
    }
    Ok(())
}
