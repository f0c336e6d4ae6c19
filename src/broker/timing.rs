//! Periodic work without periodic waking: when a timer would next run, and one alarm for it all.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;

use crate::net::Clock;

/// The times at which a real server's periodic task runs.
#[derive(Clone, Copy)]
pub struct Ticks {
    first: Duration,
    period: Duration,
}

impl Ticks {
    pub fn new(first: Duration, period: Duration) -> Self {
        Self { first, period: period.max(Duration::from_millis(1)) }
    }

    pub fn at_or_after(self, time: Duration) -> Duration {
        let period = self.period.as_nanos();
        let periods = time.saturating_sub(self.first).as_nanos().div_ceil(period);
        self.first + Duration::from_nanos(u64::try_from(periods * period).unwrap_or(u64::MAX))
    }

    pub fn after(self, time: Duration) -> Duration {
        self.at_or_after(time + Duration::from_nanos(1))
    }
}

/// The earliest time at which a server has something to do.
#[derive(Default)]
pub struct Alarm {
    at: Cell<Option<Duration>>,
    moved: Notify,
}

impl Alarm {
    /// Makes it ring at `time` at the latest.
    pub fn ring_by(&self, time: Duration) {
        if self.at.get().is_none_or(|at| time < at) {
            self.at.set(Some(time));
            self.moved.notify_one();
        }
    }

    /// Whether `time` has come. If not, it will ring by then.
    pub fn is_due(&self, time: Duration, now: Duration) -> bool {
        if time > now {
            self.ring_by(time);
        }
        time <= now
    }

    /// Waits for it to ring, which unsets it.
    pub async fn rung(&self, clock: &Clock) {
        loop {
            match self.at.get().map(|at| at.saturating_sub(clock.now())) {
                None => self.moved.notified().await,
                Some(Duration::ZERO) => return self.at.set(None),
                Some(wait) => drop(clock.timeout(wait, self.moved.notified()).await),
            }
        }
    }
}
