//! The memory that hotfire shares with processes on the virtual clock.
//!
//! `shim.c` and the Go driver's `clock.go.overlay` declare the same. Times are Unix nanoseconds.

use std::sync::atomic::{AtomicU32, AtomicU64};

const MOST_THREADS: usize = 65_536;

/// The thread sleeps on its `state`, and whoever wakes it first sets that to [`WOKEN`].
pub const PARKED: u32 = 1;
pub const WOKEN: u32 = 2;
/// The deadline of a wait without one. A thread that does not wait has zero.
pub const NEVER: u64 = i64::MAX as u64;

/// One for each clock.
#[repr(C)]
pub struct Board {
    pub now: AtomicU64,
    /// A thread adds one as it begins to wait, and wakes the keeper if that sleeps on it.
    pub bell: AtomicU32,
    pub keeper_sleeps: AtomicU32,
}

/// One for each process.
#[repr(C)]
pub struct Slots {
    /// The process that claimed them. Its children find them taken.
    _process: AtomicU32,
    /// How many from the first have ever had a thread.
    pub used: AtomicU32,
    pub slots: [Slot; MOST_THREADS],
}

/// A thread takes one at its first wait, and gives it back as it ends.
#[repr(C)]
pub struct Slot {
    pub deadline: AtomicU64,
    pub thread: AtomicU32,
    /// Unless it is [`PARKED`], only the kernel knows whether the thread runs or waits.
    pub state: AtomicU32,
}
