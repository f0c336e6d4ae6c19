//! The threads of one process on the virtual clock: whether any is busy, and when each is due.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::linux::{self, Shared};
use super::pages::{NEVER, PARKED, Slot, Slots, WOKEN};
use crate::host::{Context, EnvError};

/// Where the threads of a process publish their waits. It is made before the process.
pub struct Roster(Shared<Slots>);

impl Roster {
    pub(super) fn new() -> Result<Self, EnvError> {
        Shared::new().map(Self).context("cannot make the virtual clock")
    }

    pub(super) fn path(&self) -> String {
        self.0.path()
    }

    fn slots(&self) -> &[Slot] {
        self.0.slots.get(..self.0.used.load(SeqCst) as usize).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// A thread runs or waits for a processor or a disk, or the process is ending.
    Busy,
    Asleep,
    /// By a signal.
    Stopped,
}

pub struct Threads {
    process: u32,
    roster: Roster,
    /// Its folder of threads in /proc.
    folder: Option<File>,
    /// Each thread that was last seen not to be parked, with its `stat` file. Reading these few
    /// takes a fifth of the time that all would.
    unparked: Vec<(u32, File)>,
    parked: Vec<u32>,
}

impl Threads {
    pub fn of(process: u32, roster: Roster) -> Self {
        let folder = File::open(format!("/proc/{process}/task")).ok();
        Self { process, roster, folder, unparked: Vec::new(), parked: Vec::new() }
    }

    pub fn processor_time(&self) -> Duration {
        linux::processor_time(self.process).unwrap_or_default()
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        let deadlines = self.roster.slots().iter().map(|slot| slot.deadline.load(SeqCst));
        deadlines.filter(|&it| it != 0 && it < NEVER).min().map(Duration::from_nanos)
    }

    /// A nudge that comes just before its wait is lost, so call this for as long as any is due.
    pub fn wake_due(&self, now: Duration) {
        let due = 1..=now.as_nanos() as u64;
        for slot in self.roster.slots().iter().filter(|it| due.contains(&it.deadline.load(SeqCst)))
        {
            match slot.state.compare_exchange(PARKED, WOKEN, SeqCst, SeqCst) {
                Ok(_) => linux::wake(&slot.state),
                Err(_) => linux::nudge(self.process, slot.thread.load(SeqCst)),
            }
        }
    }

    /// Threads are read one after another, so the answer holds only if the process's
    /// [`Self::processor_time`] and the clock's bell are the same before and after.
    pub fn activity(&mut self) -> Activity {
        self.parked.clear();
        for slot in self.roster.slots() {
            if slot.state.load(SeqCst) == PARKED {
                self.parked.push(slot.thread.load(SeqCst));
            }
        }
        self.unparked.retain(|(thread, _)| !self.parked.contains(thread));
        let activity = self.read_unparked();
        if activity == Activity::Busy
            || self.count() == Some(self.parked.len() + self.unparked.len())
        {
            return activity;
        }
        if self.find_unparked().is_some() { self.read_unparked() } else { Activity::Busy }
    }

    fn read_unparked(&mut self) -> Activity {
        let mut activity = Activity::Asleep;
        for position in 0..self.unparked.len() {
            match state(&self.unparked[position].1) {
                Some(b'S') => {}
                Some(b'T' | b't') => activity = Activity::Stopped,
                Some(_) => {
                    // It is the likeliest to be busy at the next look.
                    self.unparked.swap(0, position);
                    return Activity::Busy;
                }
                None => {
                    self.unparked.swap_remove(position);
                    return Activity::Busy;
                }
            }
        }
        activity
    }

    /// The folder has a link for each thread, and two of its own.
    fn count(&self) -> Option<usize> {
        (self.folder.as_ref()?.metadata().ok()?.nlink() as usize)
            .checked_sub(2)
            .filter(|&it| it > 0)
    }

    fn find_unparked(&mut self) -> Option<()> {
        for entry in fs::read_dir(format!("/proc/{}/task", self.process)).ok()? {
            let entry = entry.ok()?;
            let thread = entry.file_name().to_str()?.parse().ok()?;
            if !self.parked.contains(&thread) && self.unparked.iter().all(|it| it.0 != thread) {
                self.unparked.push((thread, File::open(entry.path().join("stat")).ok()?));
            }
        }
        Some(())
    }
}

/// The letter that follows the thread's name, which is in brackets and may hold more of them.
fn state(stat: &File) -> Option<u8> {
    let mut line = [0; 64];
    let length = stat.read_at(&mut line, 0).ok()?;
    let name_end = line[..length].iter().rposition(|&byte| byte == b')')?;
    line.get(name_end + 2).copied()
}
