//! How long a process's threads ran, and how long they waited for a processor. Only Linux tells.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadTime {
    pub ran: Duration,
    /// How long it was ready to run and had no processor.
    pub waited: Duration,
}

/// Leaves out a JVM's compiler threads, which do none of the client's work and delay nobody.
pub struct ThreadTimes {
    threads: PathBuf,
    /// Each thread's time so far, or none for a compiler thread.
    totals: BTreeMap<PathBuf, Option<ThreadTime>>,
}

impl ThreadTimes {
    /// `process` is its folder in /proc.
    pub fn of(process: &Path) -> Self {
        let mut times = Self { threads: process.join("task"), totals: BTreeMap::new() };
        times.sample();
        times
    }

    /// Each thread's time since the last sample. None once the process has ended.
    pub fn sample(&mut self) -> Option<Vec<ThreadTime>> {
        let (earlier, mut sample) = (std::mem::take(&mut self.totals), Vec::new());
        for thread in fs::read_dir(&self.threads).ok()?.flatten().map(|entry| entry.path()) {
            let before = earlier.get(&thread).copied();
            let before = before.unwrap_or_else(|| (!is_compiler(&thread)).then(Default::default));
            let now = before.map(|before| total(&thread).unwrap_or(before));
            sample.extend(now.zip(before).map(|(now, before)| ThreadTime {
                ran: now.ran.saturating_sub(before.ran),
                waited: now.waited.saturating_sub(before.waited),
            }));
            self.totals.insert(thread, now);
        }
        Some(sample)
    }
}

fn is_compiler(thread: &Path) -> bool {
    fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.contains(" CompilerThre"))
}

fn total(thread: &Path) -> Option<ThreadTime> {
    let text = fs::read_to_string(thread.join("schedstat")).ok()?;
    let mut fields = text.split(' ').map(|field| field.parse().ok().map(Duration::from_nanos));
    Some(ThreadTime { ran: fields.next()??, waited: fields.next()?? })
}
