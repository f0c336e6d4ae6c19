//! How long a process's threads were ready to run and had no processor. Only Linux tells.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Starvation {
    threads: PathBuf,
    /// Each thread's wait so far, or none for a thread that delays nobody.
    waited_ns: BTreeMap<PathBuf, Option<u64>>,
}

impl Starvation {
    pub(super) fn of(process: &Path) -> Self {
        let mut starvation = Self { threads: process.join("task"), waited_ns: BTreeMap::new() };
        starvation.sample();
        starvation
    }

    /// The longest that any one thread has waited since the last sample. None once it has ended.
    pub fn sample(&mut self) -> Option<Duration> {
        let (earlier, mut longest) = (std::mem::take(&mut self.waited_ns), 0);
        for thread in fs::read_dir(&self.threads).ok()?.flatten().map(|entry| entry.path()) {
            let before = earlier.get(&thread).copied();
            let before = before.unwrap_or_else(|| (!is_compiler(&thread)).then_some(0));
            let now = before.map(|before| waited_ns(&thread).unwrap_or(before));
            longest = longest.max(now.unwrap_or(0).saturating_sub(before.unwrap_or(0)));
            self.waited_ns.insert(thread, now);
        }
        Some(Duration::from_nanos(longest))
    }
}

fn is_compiler(thread: &Path) -> bool {
    fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.contains(" CompilerThre"))
}

fn waited_ns(thread: &Path) -> Option<u64> {
    fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').nth(1)?.parse().ok()
}
