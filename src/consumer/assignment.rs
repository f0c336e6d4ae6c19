//! One unbroken hold on a queue, and the records that it has yet to settle.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use super::config::Load;
use crate::driver_protocol::Message;
use crate::names::Queue;
use crate::wire::Record;

/// A record that was pulled.
pub struct Entry {
    pub record: Record,
    /// What a listener is shown, but for the count of retries.
    pub message: Message,
    /// What it counts for against the size limit.
    pub size: u64,
    /// The stored count, and one more for each local retry.
    pub reconsume_times: Cell<i32>,
    /// When its latest listener call began.
    pub started: Cell<Option<Duration>>,
    /// Whether a send-back of it awaits its reply.
    pub leaving: Cell<bool>,
}

pub type Batch = Vec<Rc<Entry>>;

impl Entry {
    pub fn offset(&self) -> i64 {
        self.record.queue_offset
    }

    pub fn count_retry(&self) {
        self.reconsume_times.set(self.reconsume_times.get().saturating_add(1));
    }
}

/// Where an assignment stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The offset of its first pull.
    pub opened_at: i64,
    /// The offset of its next pull.
    pub next_pull: i64,
    /// What it may commit. A start position that was not stored becomes one only with progress.
    pub offset: Option<i64>,
}

pub struct Assignment {
    pub queue: Queue,
    pub sweeping: Cell<bool>,
    progress: Cell<Progress>,
    cache: RefCell<BTreeMap<i64, Rc<Entry>>>,
    cached_bytes: Cell<u64>,
    highest_cached: Cell<i64>,
    dropped: Cell<bool>,
    changed: Notify,
}

impl Assignment {
    pub fn new(queue: Queue, position: i64, stored: bool) -> Self {
        let offset = stored.then_some(position);
        Self {
            queue,
            sweeping: Cell::new(false),
            progress: Cell::new(Progress { opened_at: position, next_pull: position, offset }),
            cache: RefCell::default(),
            cached_bytes: Cell::new(0),
            highest_cached: Cell::new(position.saturating_sub(1)),
            dropped: Cell::new(false),
            changed: Notify::new(),
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.get()
    }

    pub fn pull_next_from(&self, next_pull: i64) {
        self.progress.set(Progress { next_pull, ..self.progress() });
    }

    pub fn raise_offset(&self, offset: i64) {
        let progress = self.progress();
        self.progress.set(Progress { offset: progress.offset.max(Some(offset)), ..progress });
    }

    /// The lowest offset that is not settled.
    pub fn watermark(&self) -> i64 {
        self.head().map_or(self.highest_cached.get().saturating_add(1), |head| head.offset())
    }

    pub fn admit(&self, entries: &[Rc<Entry>]) {
        let mut cache = self.cache.borrow_mut();
        for entry in entries {
            let replaced = cache.insert(entry.offset(), entry.clone()).map_or(0, |old| old.size);
            self.cached_bytes.set(self.cached_bytes.get() + entry.size - replaced);
            self.highest_cached.set(self.highest_cached.get().max(entry.offset()));
        }
        self.wake();
    }

    pub fn remove(&self, entry: &Entry) {
        if let Some(removed) = self.cache.borrow_mut().remove(&entry.offset()) {
            self.cached_bytes.set(self.cached_bytes.get() - removed.size);
        }
        self.wake();
    }

    pub fn holds(&self, entry: &Entry) -> bool {
        self.cache.borrow().contains_key(&entry.offset())
    }

    pub fn head(&self) -> Option<Rc<Entry>> {
        self.cache.borrow().values().next().cloned()
    }

    /// The lowest `count` cached records.
    pub fn front(&self, count: usize) -> Batch {
        self.cache.borrow().values().take(count).cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.cache.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn load(&self) -> Load {
        let cache = self.cache.borrow();
        let ends = cache.keys().next().zip(cache.keys().next_back());
        let span = ends.map_or(0, |(lowest, highest)| highest.abs_diff(*lowest));
        Load::new(cache.len(), self.cached_bytes.get(), span)
    }

    pub fn is_dropped(&self) -> bool {
        self.dropped.get()
    }

    pub fn mark_dropped(&self) {
        self.dropped.set(true);
        self.wake();
    }

    /// Makes every `until` look at its condition again.
    pub fn wake(&self) {
        self.changed.notify_waiters();
    }

    pub async fn until(&self, condition: impl Fn() -> bool) {
        while !condition() {
            self.changed.notified().await;
        }
    }
}
