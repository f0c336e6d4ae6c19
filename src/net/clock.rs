//! Scenario time: virtual under simulation, and possibly faster than the wall in a live world.

use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

/// How a live run's time relates to the wall's.
///
/// Every process of a run shares one pace, so they agree on the date and a restart never goes
/// back in time: the date is `epoch + (wall - epoch) * speed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub epoch: SystemTime,
    pub speed: u32,
}

#[expect(clippy::disallowed_methods, reason = "the one place that reads the wall")]
impl Pace {
    pub fn starting_now(speed: u32) -> Self {
        Self { epoch: SystemTime::now(), speed: speed.max(1) }
    }

    /// The date on this pace's clock, since the Unix epoch.
    pub fn since_unix_epoch(&self) -> Duration {
        let start = self.epoch.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        start + self.epoch.elapsed().unwrap_or_default() * self.speed
    }

    /// A clock at this pace that reads zero now.
    pub fn clock(&self) -> Clock {
        let (start, speed) = (Instant::now(), self.speed);
        Clock::new(self.since_unix_epoch(), speed, move || start.elapsed() * speed)
    }
}

#[derive(Clone)]
pub struct Clock {
    elapsed: Rc<dyn Fn() -> Duration>,
    date_at_zero: Duration,
    speed: u32,
}

impl Clock {
    pub fn new(
        date_at_zero: Duration,
        speed: u32,
        elapsed: impl Fn() -> Duration + 'static,
    ) -> Self {
        Self { elapsed: Rc::new(elapsed), date_at_zero, speed }
    }

    /// A clock that follows a paused tokio runtime.
    #[cfg(test)]
    pub fn paused() -> Self {
        let start = tokio::time::Instant::now();
        Self::new(Duration::from_secs(1_700_000_000), 1, move || start.elapsed())
    }

    /// Scenario time since this clock read zero.
    pub fn now(&self) -> Duration {
        (self.elapsed)()
    }

    pub fn unix_ms(&self) -> i64 {
        (self.date_at_zero + self.now()).as_millis() as i64
    }

    pub fn speed(&self) -> u32 {
        self.speed
    }

    pub fn sleep(&self, duration: Duration) -> tokio::time::Sleep {
        tokio::time::sleep(duration / self.speed)
    }

    /// The future's output, or `None` if it takes longer than `limit`.
    pub async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(limit / self.speed, future).await.ok()
    }
}
