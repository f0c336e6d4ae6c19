//! Notices when the machine falls behind the scenario's clock, so that no client is blamed for it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use crate::client::Starvation;
use crate::history::{Kind, Recorder};
use crate::net::Clock;
use crate::world::interpreter::Interpreter;

/// In scenario time.
const TOLERANCE: Duration = Duration::from_millis(300);
/// On the wall.
const TIMER_PERIOD: Duration = Duration::from_millis(20);
/// On the wall.
const SOUNDING_PERIOD: Duration = Duration::from_millis(200);
/// In scenario time, but never shorter than the sounding period.
const CLIENT_PERIOD: Duration = Duration::from_secs(2);

/// The vendor's processes that run in a scenario.
pub type Clients = Rc<RefCell<Vec<Starvation>>>;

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

/// The harness mostly sleeps, so it can be on time while a client with work to do falls behind.
pub async fn watch_clients(clients: Clients, clock: Clock, recorder: Recorder) {
    let period = CLIENT_PERIOD.max(SOUNDING_PERIOD * clock.speed());
    loop {
        clock.sleep(period).await;
        let mut lag = Duration::ZERO;
        clients.borrow_mut().retain_mut(|client| {
            client.sample().inspect(|&waited| lag = lag.max(waited * clock.speed())).is_some()
        });
        if lag > period / 3 {
            note(&recorder, lag);
        }
    }
}

fn note(recorder: &Recorder, lag: Duration) {
    if lag > TOLERANCE {
        recorder.record(Kind::Lag { lag_ms: lag.as_millis() as u64 });
    }
}
