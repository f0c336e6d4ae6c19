//! A simulation's time and timers. It knows the next deadline, so idle time can be skipped.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// A deadline in milliseconds, and a number that orders the timers which share it.
type Key = (u64, u64);

/// Hosts take turns at each stretch of time, so each has timers of its own.
pub struct VirtualTime {
    now_ms: Cell<u64>,
    /// The host whose turn it is.
    host: Cell<usize>,
    timers: RefCell<Vec<BTreeMap<Key, Waker>>>,
    timers_made: Cell<u64>,
}

impl VirtualTime {
    pub fn new(hosts: usize) -> Rc<Self> {
        let timers = RefCell::new(vec![BTreeMap::new(); hosts]);
        Rc::new(Self { now_ms: 0.into(), host: 0.into(), timers, timers_made: 0.into() })
    }

    pub fn now_ms(&self) -> u64 {
        self.now_ms.get()
    }

    pub fn begin_turn(&self, host: usize, now_ms: u64) {
        self.host.set(host);
        self.now_ms.set(now_ms);
    }

    pub fn next_deadline_ms(&self, host: usize) -> Option<u64> {
        self.timers.borrow()[host].first_key_value().map(|(key, _)| key.0)
    }

    /// Moves on to the present host's next deadline, if that lies before `end_ms`.
    pub fn advance(&self, end_ms: u64) -> bool {
        let host = self.host.get();
        let Some(due) = self.next_deadline_ms(host).filter(|&due| due < end_ms) else {
            return false;
        };
        self.now_ms.set(due.max(self.now_ms()));
        let mut timers = self.timers.borrow_mut();
        while let Some(timer) = timers[host].first_entry().filter(|it| it.key().0 == due) {
            timer.remove().wake();
        }
        true
    }

    pub fn sleep(self: &Rc<Self>, duration: Duration) -> VirtualSleep {
        let millis = duration.saturating_add(Duration::from_nanos(999_999)).as_millis();
        let due = self.now_ms().saturating_add(millis.try_into().unwrap_or(u64::MAX));
        let key = (due, self.timers_made.replace(self.timers_made.get() + 1));
        VirtualSleep { time: self.clone(), key, host: None }
    }
}

pub struct VirtualSleep {
    time: Rc<VirtualTime>,
    key: Key,
    /// The host among whose timers it stands, once it has been polled.
    host: Option<usize>,
}

impl Future for VirtualSleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { time, key, host } = &mut *self;
        if time.now_ms() >= key.0 {
            return Poll::Ready(());
        }
        let host = *host.get_or_insert(time.host.get());
        (time.timers.borrow_mut()[host].entry(*key))
            .and_modify(|waker| waker.clone_from(cx.waker()))
            .or_insert_with(|| cx.waker().clone());
        Poll::Pending
    }
}

impl Drop for VirtualSleep {
    fn drop(&mut self) {
        if let Some(host) = self.host {
            self.time.timers.borrow_mut()[host].remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn time_moves_from_one_live_deadline_to_the_next_within_a_turn() {
        let time = VirtualTime::new(2);
        let [dropped, mut soon, mut late] = [100, 1_200, 9_000].map(|micros| {
            let mut sleep = time.sleep(Duration::from_micros(micros));
            assert_eq!((&mut sleep).now_or_never(), None);
            sleep
        });
        drop(dropped);
        assert_eq!((time.next_deadline_ms(0), time.next_deadline_ms(1)), (Some(2), None));
        assert!(time.advance(9) && !time.advance(9));
        assert_eq!(time.now_ms(), 2);
        assert_eq!(((&mut soon).now_or_never(), (&mut late).now_or_never()), (Some(()), None));
    }
}
