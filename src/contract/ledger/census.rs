//! Estimates how long the ledger's lists will get. A list that grows by doubling is copied again and
//! again, and a count of all events would be one more pass through memory.

use super::ahead::prefetch_line;
use crate::history::{Answer, ConnectionChange, Event, Kind, Request};

/// One event is looked at in each run of this many.
const RUN: usize = 16;

/// Each figure is likely to be a little too high. One that is too low costs only time.
#[derive(Default)]
pub struct Census {
    pub pulls: usize,
    /// The other requests.
    pub exchanges: usize,
    pub connections: usize,
    pub messages: usize,
    pub records: usize,
    pub calls: usize,
    pub deliveries: usize,
}

impl Census {
    pub fn of(events: &[Event]) -> Self {
        let mut seen = Self::default();
        let sample = |run| events.get(run * RUN + scatter(run) % RUN).map(|event| &event.kind);
        for run in 0..events.len().div_ceil(RUN) {
            sample(run + RUN).into_iter().for_each(prefetch_line);
            sample(run).into_iter().for_each(|kind| seen.count(kind));
        }
        let scaled = |count: usize| RUN * (count + count / 4 + 2 * count.isqrt());
        Self {
            pulls: scaled(seen.pulls),
            exchanges: scaled(seen.exchanges),
            connections: scaled(seen.connections),
            messages: scaled(seen.messages),
            records: scaled(seen.records),
            calls: scaled(seen.calls),
            deliveries: scaled(seen.deliveries),
        }
    }

    fn count(&mut self, kind: &Kind) {
        match kind {
            Kind::Request { request: Request::Pull(_), .. } => self.pulls += 1,
            Kind::Request { .. } => self.exchanges += 1,
            Kind::Connection { change: ConnectionChange::Opened, .. } => self.connections += 1,
            Kind::Produced { .. } | Kind::ProduceFailed { .. } => self.messages += 1,
            Kind::Reply { answer: Some(Answer::Pulled(it)), .. } => {
                self.records += it.records.len()
            }
            Kind::Call { messages, .. } => {
                self.calls += 1;
                self.deliveries += messages.len();
            }
            _ => {}
        }
    }
}

/// Histories repeat themselves, so a sample at even steps could miss a whole kind of event.
fn scatter(run: usize) -> usize {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (run as u64).wrapping_mul(ODD);
    ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32) as usize
}

/// Makes room in a list that has filled while `read` events went by, with `unread` to come.
pub fn keep_pace<T>(list: &mut Vec<T>, read: usize, unread: usize) {
    // A short burst says little about the rest.
    if list.len() == list.capacity() && read > unread / 16 {
        let more = list.len().saturating_mul(unread) / read;
        list.reserve(more + more / 8);
    }
}
