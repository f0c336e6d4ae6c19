//! Tasks that belong to one future.
//!
//! Dropping that future kills a simulated process, not polling it pauses one, and a task's panic
//! reaches its owner. `tokio::spawn` gives none of these, and its drop order is not repeatable.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::LocalFuture;

#[derive(Default)]
struct Inbox {
    spawned: Vec<LocalFuture<'static, ()>>,
    waker: Option<Waker>,
}

/// Runs its tasks for as long as it is polled. As a future it never ends.
#[derive(Default)]
pub struct Tasks {
    running: FuturesUnordered<LocalFuture<'static, ()>>,
    inbox: Rc<RefCell<Inbox>>,
}

impl Tasks {
    pub fn spawner(&self) -> Spawner {
        Spawner { inbox: Rc::downgrade(&self.inbox) }
    }

    /// Runs the tasks until `main` ends, then drops them.
    pub async fn run_until<T>(self, main: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            output = main => output,
            never = self => match never {},
        }
    }
}

impl Future for Tasks {
    type Output = std::convert::Infallible;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            let spawned = std::mem::take(&mut self.inbox.borrow_mut().spawned);
            self.running.extend(spawned);
            while let Poll::Ready(Some(())) = self.running.poll_next_unpin(cx) {}
            let mut inbox = self.inbox.borrow_mut();
            if inbox.spawned.is_empty() {
                inbox.waker = Some(cx.waker().clone());
                return Poll::Pending;
            }
        }
    }
}

#[derive(Clone)]
pub struct Spawner {
    inbox: Weak<RefCell<Inbox>>,
}

impl Spawner {
    /// Adds a task, or drops it if the owner is gone.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let Some(inbox) = self.inbox.upgrade() else { return };
        let mut inbox = inbox.borrow_mut();
        inbox.spawned.push(Box::pin(task));
        if let Some(waker) = inbox.waker.take() {
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_task_can_spawn_another() {
        let tasks = Tasks::default();
        let (spawner, (sender, receiver)) = (tasks.spawner(), oneshot::channel());
        tasks.spawner().spawn(async move {
            spawner.spawn(async move { sender.send(7).unwrap() });
        });
        assert_eq!(tasks.run_until(receiver).await, Ok(7));
    }

    #[tokio::test]
    async fn tasks_end_with_their_owner() {
        let tasks = Tasks::default();
        let (sender, receiver) = oneshot::channel::<()>();
        tasks.spawner().spawn(async move {
            let _held = sender;
            std::future::pending().await
        });
        tasks.run_until(tokio::task::yield_now()).await;
        assert!(receiver.await.is_err());
    }
}
