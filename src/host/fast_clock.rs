//! Runs an unmodified JVM faster than the wall, by preloading libfaketime.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Once, OnceLock};

use super::{EnvError, notice};
use crate::net::Pace;

const INSTALL: &str = "install libfaketime (`apt install libfaketime`), or set HOTFIRE_LIBFAKETIME \
                       to the path of libfaketimeMT.so.1";

/// The speed at which JVMs can run here: `wanted`, or else 1, which the user is told once.
pub fn usable_speed(wanted: u32) -> u32 {
    static TOLD: Once = Once::new();
    if wanted <= 1 || library().is_some() {
        return wanted.max(1);
    }
    TOLD.call_once(|| match cfg!(target_os = "linux") {
        true => notice(&format!("running at the wall's speed; for a faster clock, {INSTALL}")),
        false => notice("running at the wall's speed; the faster clock needs Linux"),
    });
    1
}

/// Puts `command` on `pace`'s clock.
///
/// Start it at once: it counts from its own start, so it lags by the delay times the speed.
pub fn apply(command: &mut Command, pace: Pace) -> Result<(), EnvError> {
    if pace.speed <= 1 {
        return Ok(());
    }
    let missing =
        || EnvError::new(format!("speed {} needs libfaketime", pace.speed)).advise(INSTALL);
    let library = library().ok_or_else(missing)?;
    let lead = pace.epoch.elapsed().unwrap_or_default() * (pace.speed - 1);
    preload(command, library, &format!("+{:.3} x{}", lead.as_secs_f64(), pace.speed));
    Ok(())
}

fn preload(command: &mut Command, library: &Path, setting: &str) {
    command.env("LD_PRELOAD", library).env("FAKETIME", setting);
    // Timers have to speed up too, and a JVM hangs without the fix.
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "0").env("FAKETIME_FORCE_MONOTONIC_FIX", "1");
}

/// The shared memory that libfaketime leaves behind if `command`'s process, `id`, is killed.
pub(super) fn leftovers(command: &Command, id: u32) -> Option<[String; 2]> {
    let preloaded = command.get_envs().any(|(name, _)| name == "FAKETIME");
    preloaded
        .then(|| ["faketime_shm", "sem.faketime_sem"].map(|name| format!("/dev/shm/{name}_{id}")))
}

fn library() -> Option<&'static Path> {
    static LIBRARY: OnceLock<Option<PathBuf>> = OnceLock::new();
    LIBRARY.get_or_init(|| candidates().into_iter().find(|it| it.is_file() && works(it))).as_deref()
}

fn candidates() -> Vec<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    if let Some(path) = std::env::var_os("HOTFIRE_LIBFAKETIME") {
        return std::path::absolute(path).into_iter().collect();
    }
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [debian.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    folders.map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1")).into()
}

/// The loader only warns of a library that it cannot preload, which would go unnoticed.
fn works(library: &Path) -> bool {
    let mut date = Command::new("date");
    preload(date.arg("+%Y"), library, "@2001-06-01 00:00:00");
    date.output().is_ok_and(|output| output.stdout.trim_ascii() == b"2001")
}
