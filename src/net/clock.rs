//! Scenario time: virtual under simulation, and possibly faster than the wall in a live world.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::future::Either;
use tokio::time::Instant;

use super::VirtualTime;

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
        let source = Source::Wall { start: Instant::now(), speed: self.speed };
        Clock { source, date_at_zero: self.since_unix_epoch() }
    }
}

#[derive(Clone)]
pub struct Clock {
    source: Source,
    date_at_zero: Duration,
}

#[derive(Clone)]
enum Source {
    Wall { start: Instant, speed: u32 },
    Virtual(Rc<VirtualTime>),
}

impl Clock {
    pub fn simulated(date_at_zero: Duration, time: Rc<VirtualTime>) -> Self {
        Self { source: Source::Virtual(time), date_at_zero }
    }

    /// A clock that follows a paused tokio runtime.
    #[cfg(test)]
    pub fn paused() -> Self {
        let source = Source::Wall { start: Instant::now(), speed: 1 };
        Self { source, date_at_zero: Duration::from_secs(1_700_000_000) }
    }

    /// Scenario time since this clock read zero.
    pub fn now(&self) -> Duration {
        match &self.source {
            Source::Wall { start, speed } => start.elapsed() * *speed,
            Source::Virtual(time) => Duration::from_millis(time.now_ms()),
        }
    }

    pub fn unix_ms(&self) -> i64 {
        (self.date_at_zero + self.now()).as_millis() as i64
    }

    pub fn speed(&self) -> u32 {
        match self.source {
            Source::Wall { speed, .. } => speed,
            Source::Virtual(_) => 1,
        }
    }

    /// Completes `duration` after this call.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        match &self.source {
            Source::Wall { speed, .. } => Either::Left(tokio::time::sleep(duration / *speed)),
            Source::Virtual(time) => Either::Right(time.sleep(duration)),
        }
    }

    /// The future's output, or `None` if it takes longer than `limit`.
    pub async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.sleep(limit) => None,
        }
    }
}
