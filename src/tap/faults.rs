//! The armed faults, and which requests they hit.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::history::{Record, Request};
use crate::names::{Name, Queue};
use crate::net::Watched;
use crate::scenario::{Effect, Fault, RequestKind, Times};

#[derive(Default)]
pub struct Faults {
    armed: RefCell<Vec<Armed>>,
    /// The queue of each record that was pulled, by broker name and commit-log offset.
    origins: RefCell<BTreeMap<Name, BTreeMap<i64, Queue>>>,
    heals: Watched<u64>,
}

struct Armed {
    step: usize,
    /// Its `times` counts down.
    fault: Fault,
    process: Option<Name>,
    to_spare: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub step: usize,
    pub effect: Effect,
    /// How often the faults had been healed before it.
    heals: u64,
}

impl Faults {
    /// `process` is that of the fault's consumer.
    pub fn arm(&self, step: usize, fault: &Fault, process: Option<Name>) {
        let to_spare = fault.nth.unwrap_or(1).saturating_sub(1);
        self.armed.borrow_mut().push(Armed { step, fault: fault.clone(), process, to_spare });
    }

    /// Disarms every fault, and lets go what they delay. A reply that is doomed stays so.
    pub fn heal(&self) {
        self.armed.borrow_mut().clear();
        self.heals.update(|heals| *heals += 1);
    }

    pub(super) async fn healed_since(&self, hit: Hit) {
        self.heals.wait_for(|&heals| heals > hit.heals).await;
    }

    pub(super) fn note_origins(&self, queue: &Queue, records: &[Record]) {
        let mut origins = self.origins.borrow_mut();
        let of_broker = origins.entry(queue.broker.clone()).or_default();
        of_broker.extend(records.iter().map(|record| (record.commit_log_offset, queue.clone())));
    }

    pub(super) fn hit_request(&self, process: &Name, broker: &Name, it: &Request) -> Option<Hit> {
        self.hit(process, it.kind()?, |fault| self.is_about(fault, broker, it))
    }

    pub(super) fn hit_members_changed(&self, process: &Name) -> Option<Hit> {
        self.hit(process, RequestKind::MembersChanged, |_| true)
    }

    /// The oldest fault that is due hits. Another that is due waits for the next request.
    fn hit(
        &self,
        process: &Name,
        kind: RequestKind,
        is_about: impl Fn(&Fault) -> bool,
    ) -> Option<Hit> {
        let mut hit = None;
        self.armed.borrow_mut().retain_mut(|armed| {
            let is_its_process = armed.process.as_ref().is_none_or(|only| only == process);
            if armed.fault.request != kind || !is_its_process || !is_about(&armed.fault) {
                return true;
            }
            if armed.to_spare > 0 {
                armed.to_spare -= 1;
            } else if hit.is_none() {
                let (step, effect) = (armed.step, armed.fault.effect);
                hit = Some(Hit { step, effect, heals: *self.heals.get() });
                if let Times::Count(left) = &mut armed.fault.times {
                    *left = left.saturating_sub(1);
                }
            }
            armed.fault.times != Times::Count(0)
        });
        hit
    }

    fn is_about(&self, fault: &Fault, broker: &Name, request: &Request) -> bool {
        if fault.topic.is_none() && fault.queue.is_none() {
            return true;
        }
        let is_topic = |topic: &Name| fault.topic.as_ref().is_none_or(|only| only == topic);
        let is_queue = |it: &Queue| is_topic(&it.topic) && fault.queue.is_none_or(|id| id == it.id);
        match request {
            Request::Route { topic } => is_topic(topic),
            Request::Heartbeat { groups, .. } => {
                groups.iter().flat_map(|group| &group.subscriptions).any(|it| is_topic(&it.topic))
            }
            Request::Send(copy) => copy.origin_topic.iter().chain([&copy.topic]).any(is_topic),
            Request::SendBack { commit_log_offset, .. } => {
                let origins = self.origins.borrow();
                origins.get(broker).and_then(|it| it.get(commit_log_offset)).is_some_and(is_queue)
            }
            other => match other.leasing() {
                Some((_, topic)) => is_topic(topic),
                None => other.queues().iter().any(is_queue),
            },
        }
    }
}
