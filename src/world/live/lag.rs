//! Notices when the machine falls behind the scenario's clock, so that no client is blamed for it.

use std::rc::Rc;
use std::time::Duration;

use crate::history::{Kind, Recorder};
use crate::net::Clock;
use crate::world::interpreter::Interpreter;

/// In scenario time.
const TOLERANCE: Duration = Duration::from_millis(300);
/// On the wall.
const TIMER_PERIOD: Duration = Duration::from_millis(20);
/// On the wall.
pub const SOUNDING_PERIOD: Duration = Duration::from_millis(200);

pub async fn watch_timers(clock: Clock, recorder: Recorder) {
    loop {
        let due = clock.now() + TIMER_PERIOD * clock.speed();
        tokio::time::sleep(TIMER_PERIOD).await;
        note(&recorder, clock.now().saturating_sub(due));
    }
}

pub async fn watch_broker(interpreter: Rc<Interpreter>, recorder: Recorder) {
    loop {
        tokio::time::sleep(SOUNDING_PERIOD).await;
        note(&recorder, interpreter.sound_broker().await.unwrap_or_default());
    }
}

fn note(recorder: &Recorder, lag: Duration) {
    if let Some(event) = lag_event(lag) {
        recorder.record(event);
    }
}

pub fn lag_event(lag: Duration) -> Option<Kind> {
    (lag > TOLERANCE).then_some(Kind::Lag { lag_ms: lag.as_millis() as u64 })
}
