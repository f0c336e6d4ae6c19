//! Puts an unmodified process on a clock other than the wall's, by preloading `shim.c`.
//!
//! The faster clock runs at a multiple of the wall's speed. The virtual clock jumps to the next
//! deadline whenever every thread is idle. Go's runtime calls no C library, so its driver's build
//! adds the same to it.

#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod linux;
mod pages;
mod threads;

use std::io;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Once, OnceLock};
use std::time::{Duration, SystemTime};

use super::{Context, EnvError, notice};
use crate::net::Pace;
use linux::{Memory, Shared};
pub use linux::{acknowledge_now, unsent_bytes};
use pages::Board;
pub use threads::{Activity, Roster, Threads};

/// The clock that a process is started on.
#[derive(Clone, Copy)]
pub enum Timebase<'a> {
    Paced(Pace),
    Virtual(&'a VirtualClock),
}

impl Timebase<'_> {
    pub fn wall() -> Self {
        Self::Paced(Pace::starting_now(1))
    }

    /// Describes this clock in `command`'s environment, for the shim or a program that reads it.
    /// On the virtual clock, it returns where the process's threads will show.
    pub fn announce(self, command: &mut Command) -> Result<Option<Roster>, EnvError> {
        let (pace, roster) = match self {
            Self::Paced(pace) => (pace, None),
            Self::Virtual(clock) => {
                let roster = Roster::new()?;
                command.env("HOTFIRE_CLOCK_BOARD", clock.0.path());
                command.env("HOTFIRE_CLOCK_ROSTER", roster.path());
                (Pace::starting_now(1), Some(roster))
            }
        };
        let epoch = pace.epoch.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        command.env("HOTFIRE_SPEED", pace.speed.to_string());
        command.env("HOTFIRE_EPOCH_NS", epoch.as_nanos().to_string());
        Ok(roster)
    }

    /// The same for a program that knows nothing of hotfire.
    pub fn impose(self, command: &mut Command) -> Result<Option<Roster>, EnvError> {
        if !matches!(self, Self::Paced(Pace { speed: 1, .. })) {
            command.env("LD_PRELOAD", shim().map_err(EnvError::new)?.path());
        }
        self.announce(command)
    }
}

/// The speed at which the shim can run a process here: `wanted`, or else 1, which the user is told.
pub fn usable_speed(wanted: u32) -> u32 {
    static TOLD: Once = Once::new();
    let tell =
        |why: &&str| TOLD.call_once(|| notice(&format!("running at the wall's speed: {why}")));
    if wanted > 1 && shim().inspect_err(tell).is_ok() { wanted } else { 1 }
}

fn shim() -> Result<&'static Memory, &'static str> {
    static SHIM: OnceLock<Result<Memory, String>> = OnceLock::new();
    let load = || {
        let shim = linux::shim()?;
        // The loader only warns of a library that it cannot preload, which would go unnoticed.
        let mut date = Command::new("/bin/date");
        date.arg("+%s").env("LD_PRELOAD", shim.path());
        let told = date.envs([("HOTFIRE_SPEED", "2"), ("HOTFIRE_EPOCH_NS", "0")]).output()?;
        let seconds = String::from_utf8_lossy(&told.stdout).trim().parse().unwrap_or(0);
        match Duration::from_secs(seconds) > Pace::starting_now(1).since_unix_epoch() * 3 / 2 {
            true => Ok(shim),
            false => Err(io::Error::other(String::from_utf8_lossy(&told.stderr).trim())),
        }
    };
    let explain = |cause| format!("hotfire's clock cannot be preloaded here ({cause})");
    SHIM.get_or_init(|| load().map_err(explain)).as_ref().map_err(String::as_str)
}

/// A date that stands still until its keeper moves it.
pub struct VirtualClock(Shared<Board>);

impl VirtualClock {
    pub fn starting_now() -> Result<Self, EnvError> {
        let clock = Self(Shared::new().context("cannot make the virtual clock")?);
        clock.advance_to(Pace::starting_now(1).since_unix_epoch());
        Ok(clock)
    }

    /// Since the Unix epoch, as are all its deadlines.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.now.load(SeqCst))
    }

    pub fn advance_to(&self, date: Duration) {
        let latest = i64::MAX as u64 / 4 * 3;
        self.0.now.fetch_max(date.as_nanos().min(latest.into()) as u64, SeqCst);
    }

    /// A count that changes whenever a thread on this clock begins to wait.
    pub fn bell(&self) -> u32 {
        self.0.bell.load(SeqCst)
    }

    /// Blocks while the bell stands at `count`, for at most `limit` on the wall.
    pub fn wait_for_bell(&self, count: u32, limit: Duration) {
        self.0.keeper_sleeps.store(1, SeqCst);
        linux::wait_while(&self.0.bell, count, limit);
        self.0.keeper_sleeps.store(0, SeqCst);
    }
}
