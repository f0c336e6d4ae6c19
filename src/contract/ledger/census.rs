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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_recurs_at_even_steps_is_estimated_a_little_too_high() {
        let call = Kind::Call { consumer: "a".into(), call: 0, messages: Vec::new() };
        for (step, phase) in [(1, 0), (2, 1), (RUN, 0), (RUN, 5), (2 * RUN, 3)] {
            let kind = |index| if index % step == phase { call.clone() } else { Kind::Healed };
            let events: Vec<_> = (0..64_000).map(|it| Event { at_ms: 0, kind: kind(it) }).collect();
            let (calls, estimate) = (events.len() / step, Census::of(&events).calls);
            assert!((calls..2 * calls).contains(&estimate), "{estimate} for {calls}");
        }
    }

    #[test]
    fn a_full_list_gets_room_for_its_pace_unless_that_was_a_short_burst() {
        let capacity = |read, unread| {
            let mut list = vec![0; 100];
            keep_pace(&mut list, read, unread);
            list.capacity()
        };
        assert!((1000..1200).contains(&capacity(1000, 9000)));
        assert_eq!([capacity(100, 9000), capacity(0, 0)], [100, 100]);
    }
}
