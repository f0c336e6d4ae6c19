//! How much processor time the work that a history gives each process may take.
//!
//! Each figure is several times what the Java and Go clients need, so that no sound client exceeds it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::history::{Answer, Command, Event, ExchangeId, Kind, Request};
use crate::names::Name;

/// A consumer's start, which loads most of a client's code.
const START: Duration = Duration::from_secs(2);
/// A request, a pulled record, or a message that a listener is given.
const ITEM: Duration = Duration::from_millis(1);
/// Reading, inflating and checksumming one byte of a body.
const BYTE_NS: u64 = 20;
/// Timers take at most this part of the scenario's time, however fast its clock runs.
const TIMERS_ONE_IN: u32 = 200;

#[derive(Default)]
pub struct Workload {
    ignores_requests: bool,
    events_read: usize,
    process_of_consumer: BTreeMap<Name, Name>,
    process_of_pull: BTreeMap<ExchangeId, Name>,
    /// A pulled record does not tell its size, so each counts as the largest.
    largest_body: u64,
}

pub fn of_timers(scenario_time: Duration) -> Duration {
    scenario_time / TIMERS_ONE_IN
}

impl Workload {
    /// One for which a hot loop of requests is no work.
    pub fn without_requests() -> Self {
        Self { ignores_requests: true, ..Self::default() }
    }

    /// The work of each process in the events that were added since the last call.
    pub fn read(&mut self, events: &[Event]) -> BTreeMap<Name, Duration> {
        let mut work = BTreeMap::new();
        for event in events.iter().skip(self.events_read) {
            if let Some((process, time)) = self.of_event(&event.kind) {
                *work.entry(process).or_default() += time;
            }
        }
        self.events_read = events.len();
        work
    }

    fn of_event(&mut self, kind: &Kind) -> Option<(Name, Duration)> {
        match kind {
            Kind::Produced { content, .. } | Kind::ProduceFailed { content, .. } => {
                self.largest_body = self.largest_body.max(content.body_length);
                None
            }
            Kind::Commanded { consumer, command: Command::Start(member) } => {
                self.process_of_consumer.insert(consumer.clone(), member.process.clone());
                Some((member.process.clone(), START))
            }
            Kind::Request { process, exchange, request, .. } => {
                if matches!(request, Request::Pull(_)) {
                    self.process_of_pull.insert(*exchange, process.clone());
                }
                (!self.ignores_requests).then(|| (process.clone(), ITEM))
            }
            Kind::Reply { exchange, answer, .. } => {
                let process = self.process_of_pull.remove(exchange)?;
                let Some(Answer::Pulled(pulled)) = answer else { return None };
                Some((process, self.of_messages(pulled.records.len())))
            }
            Kind::Call { consumer, messages, .. } => {
                let process = self.process_of_consumer.get(consumer)?;
                Some((process.clone(), self.of_messages(messages.len())))
            }
            _ => None,
        }
    }

    fn of_messages(&self, count: usize) -> Duration {
        (ITEM + Duration::from_nanos(self.largest_body * BYTE_NS)) * count as u32
    }
}
