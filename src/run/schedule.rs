//! Doing many things side by side, on as many threads.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use super::Stopwatch;
use crate::host::kernel::{Ticks, free_memory_kib, used_ticks};

/// How long the load of one more live scenario takes to show.
const SAMPLE: Duration = Duration::from_millis(200);
const LEAST_LIVE_PER_CORE: usize = 2;
const MOST_LIVE_PER_CORE: usize = 16;
/// Room for one more broker and a few clients.
const SPARE_MEMORY_KIB: u64 = 1536 << 10;
const SPARE_CPU_PERCENT: u64 = 30;
/// Work that takes less processor time than this, in hundredths of a second, needs no idle core.
const LIGHT_TICKS: u64 = 30;
const LIGHT_SAMPLE: u64 = 4;
/// How much of such work runs beside other work.
const SPARE_LIGHT: usize = 8;

// Processor time is known only for the whole process, so all gates share the count.
static FINISHED: AtomicU64 = AtomicU64::new(0);
static USED_AT_START: OnceLock<Option<u64>> = OnceLock::new();

#[derive(Clone, Copy, Debug)]
pub enum Width {
    Fixed(usize),
    /// For work that mostly waits: one more whenever memory and processors are to spare.
    AsTheMachineAllows,
    /// The same beside other work, so that only one is sure of a place.
    Spare,
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Calls `work` on each item, in order, and `done` on this thread with each outcome as it comes.
///
/// `work` also says whether the machine lagged. Once `done` breaks, nothing more is begun, and the
/// outcomes of what still runs are dropped.
pub fn side_by_side<T: Send, R: Send, B>(
    items: impl IntoIterator<Item = T>,
    width: Width,
    work: impl Fn(T) -> (R, bool) + Sync,
    mut done: impl FnMut(R) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let mut items = items.into_iter().peekable();
    let mut gate = Gate::new(width);
    let (sender, outcomes) = mpsc::channel();
    let (orders, queue) = mpsc::channel();
    let queue = Mutex::new(queue);
    let next = || queue.lock().ok()?.recv().ok();
    thread::scope(|scope| {
        // The workers end when this does.
        let orders = orders;
        let (mut running, mut workers) = (0, 0);
        while running > 0 || items.peek().is_some() {
            while let Some(item) = items.next_if(|_| gate.admits(running)) {
                orders.send(item).ok();
                running += 1;
                // A thread for each item would spread over all of the allocator's arenas.
                if running > workers {
                    let (sender, work, next) = (sender.clone(), &work, &next);
                    scope.spawn(move || {
                        while let Some(item) = next() {
                            sender.send(catch_unwind(AssertUnwindSafe(|| work(item)))).ok();
                        }
                    });
                    workers += 1;
                }
            }
            let Ok(outcome) = outcomes.recv_timeout(SAMPLE) else { continue };
            let (outcome, lagged) = outcome.unwrap_or_else(|panic| resume_unwind(panic));
            gate.adapt(running, lagged);
            running -= 1;
            done(outcome)?;
        }
        ControlFlow::Continue(())
    })
}

/// Decides whether one more may begin.
struct Gate {
    width: Width,
    least: usize,
    most: usize,
    sampled: Stopwatch,
    ticks: Option<Ticks>,
}

impl Gate {
    fn new(width: Width) -> Self {
        let (least, most) = (cores() * LEAST_LIVE_PER_CORE, cores() * MOST_LIVE_PER_CORE);
        let least = if matches!(width, Width::Spare) { 1 } else { least };
        USED_AT_START.get_or_init(used_ticks);
        Self { width, least, most, sampled: Stopwatch::start(), ticks: Ticks::read() }
    }

    fn admits(&mut self, running: usize) -> bool {
        match self.width {
            _ if running == 0 => true,
            Width::Fixed(width) => running < width,
            _ if self.sampled.elapsed() < SAMPLE => false,
            Width::AsTheMachineAllows | Width::Spare => {
                let before = std::mem::replace(&mut self.ticks, Ticks::read());
                self.sampled = Stopwatch::start();
                let idle = before.zip(self.ticks).and_then(|(then, now)| now.idle_percent(then));
                // Where the load cannot be read, a modest number is safe.
                let spare = idle.map_or(running < 2 * self.least, |it| it >= SPARE_CPU_PERCENT);
                let room = free_memory_kib().is_none_or(|free| free >= SPARE_MEMORY_KIB);
                let light = is_work_light()
                    && (running < SPARE_LIGHT || !matches!(self.width, Width::Spare));
                room && (running < self.least || (spare || light) && running < self.most)
            }
        }
    }

    fn adapt(&mut self, running: usize, lagged: bool) {
        FINISHED.fetch_add(1, Ordering::Relaxed);
        let most = if lagged { self.most.min(running).saturating_sub(1) } else { self.most + 1 };
        self.most = most.clamp(self.least, cores() * MOST_LIVE_PER_CORE);
    }
}

/// Whether the work has proved so light that another program's load is no reason to wait.
fn is_work_light() -> bool {
    let (finished, at_start) =
        (FINISHED.load(Ordering::Relaxed), USED_AT_START.get().copied().flatten());
    let used = used_ticks().zip(at_start).map(|(now, then)| now.saturating_sub(then));
    finished >= LIGHT_SAMPLE && used.is_some_and(|used| used < LIGHT_TICKS * finished)
}
