//! A value whose changes tasks can wait for. They wake in a repeatable order.

use std::cell::{Ref, RefCell};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

#[derive(Default)]
pub struct Watched<T> {
    value: RefCell<T>,
    changes: Notify,
}

impl<T> Watched<T> {
    pub fn new(value: T) -> Self {
        Self { value: RefCell::new(value), changes: Notify::new() }
    }

    pub fn get(&self) -> Ref<'_, T> {
        self.value.borrow()
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.borrow_mut());
        self.changes.notify_waiters();
        result
    }

    pub fn set(&self, value: T) {
        self.update(|old| *old = value);
    }

    /// Completes at the first update after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changes.notified()
    }

    pub async fn wait_for(&self, mut condition: impl FnMut(&T) -> bool) {
        while !condition(&self.get()) {
            self.changed().await;
        }
    }
}
