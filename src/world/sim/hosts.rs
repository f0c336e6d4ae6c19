//! Runs each host's future in virtual time, and passes over the ticks in which nothing can happen.
//!
//! turmoil spends as much on an idle tick as on a busy one, and most ticks are idle. So its own
//! clock only counts the ticks that were run, and scenario time is kept here.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

use crate::net::VirtualTime;

pub struct Hosts {
    pub time: Rc<VirtualTime>,
    tick_ms: u64,
    /// When the present tick began.
    start_ms: Cell<u64>,
    bells: Vec<Arc<Bell>>,
}

/// Says whether a host has work to do.
#[derive(Default)]
struct Bell {
    rung: AtomicBool,
    /// Empty during the host's turn.
    task: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.store(true, Relaxed);
        self.task.wake();
    }
}

impl Hosts {
    pub fn new(count: usize, tick_ms: u64) -> Rc<Self> {
        let bells = (0..count).map(|_| Arc::default()).collect();
        Rc::new(Self { time: VirtualTime::new(count), tick_ms, start_ms: Cell::new(0), bells })
    }

    /// The task of one host: at each turn, it runs `program` through the rest of the tick.
    pub async fn run<T>(self: Rc<Self>, host: usize, program: impl Future<Output = T>) -> T {
        let bell = &self.bells[host];
        let waker = Waker::from(bell.clone());
        // tokio's fairness would make a host with work to do look idle.
        let mut program = pin!(tokio::task::unconstrained(program));
        let mut reached_ms = 0;
        waker.wake_by_ref();
        std::future::poll_fn(|cx| {
            bell.task.take();
            self.time.begin_turn(host, self.start_ms.get().max(reached_ms));
            while bell.rung.swap(false, Relaxed) || self.time.advance(self.end_ms()) {
                bell.rung.store(false, Relaxed);
                if let Poll::Ready(output) = program.as_mut().poll(&mut Context::from_waker(&waker))
                {
                    return Poll::Ready(output);
                }
            }
            reached_ms = self.time.now_ms();
            bell.task.register(cx.waker());
            Poll::Pending
        })
        .await
    }

    /// Moves on to the next tick, or with a quiet network to the next in which a host has work.
    pub fn next_tick(&self, is_network_quiet: bool) {
        let deadline = |host| self.time.next_deadline_ms(host);
        self.start_ms.set(self.end_ms());
        if is_network_quiet && !self.bells.iter().any(|bell| bell.rung.load(Relaxed)) {
            let first = (0..self.bells.len()).filter_map(deadline).min().unwrap_or(0);
            self.start_ms.update(|start| start.max(first - first % self.tick_ms));
        }
        for (host, bell) in self.bells.iter().enumerate() {
            if deadline(host).is_some_and(|due| due < self.end_ms()) {
                bell.task.wake();
            }
        }
    }

    fn end_ms(&self) -> u64 {
        self.start_ms.get() + self.tick_ms
    }
}
