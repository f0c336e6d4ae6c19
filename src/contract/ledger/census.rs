//! A first look at a history, to size the ledger's tables. By doubling they would take up to twice the memory.

use super::ahead::{AHEAD, prefetch_line};
use crate::history::{Answer, ConnectionChange, Event, Kind, Request};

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
    /// The commit-log offsets that send-backs name.
    pub sent_back: Vec<i64>,
}

impl Census {
    pub fn of(events: &[Event]) -> Self {
        let mut census = Self::default();
        for (index, event) in events.iter().enumerate() {
            events.get(index + 4 * AHEAD).into_iter().for_each(|later| prefetch_line(&later.kind));
            census.count(&event.kind);
        }
        census
    }

    fn count(&mut self, kind: &Kind) {
        match kind {
            Kind::Request { request: Request::Pull(_), .. } => self.pulls += 1,
            Kind::Request { request, .. } => {
                self.exchanges += 1;
                if let Request::SendBack { commit_log_offset, .. } = request {
                    self.sent_back.push(*commit_log_offset);
                }
            }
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
