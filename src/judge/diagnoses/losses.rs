//! Messages that went unconsumed through no fault of the client.

use super::Occurrence;
use crate::history::Kind;
use crate::judge::facts::{EventId, InOrder, Moment};
use crate::judge::offsets::facts::{Exemption, MessageOutcome, OffsetFacts};
use crate::judge::verdict::Fate;
use crate::judge::wording::messages;

pub fn occurrence(
    facts: &OffsetFacts,
    exempted: &[&MessageOutcome],
    exemption: Exemption,
) -> Option<Occurrence> {
    let outcomes = exempted.iter().filter(|it| it.exemption == Some(exemption));
    let first = outcomes.clone().next()?;
    let verb = if first.fate == Fate::Stranded { "still waits for" } else { "never consumed" };
    let own = outcomes.clone().filter(|it| it.owner == first.owner).map(|it| it.produced.id);
    let mut detail = format!("{} {verb} {}.", first.owner, messages(own));
    let added = queue_added(facts, first).filter(|_| exemption == Exemption::LateStart);
    if added.is_some() {
        detail +=
            &format!(" The queue, {}, was added after its first start.", first.produced.queue);
    }
    let evidence = first.evidence.into_iter().chain([Some(first.produced.event), added]);
    Occurrence::new(detail, evidence).about(outcomes.map(|it| it.produced.id))
}

/// When a message's queue became readable, if its owner had started before.
fn queue_added(facts: &OffsetFacts, outcome: &MessageOutcome) -> Option<EventId> {
    let queue = outcome.produced.queue;
    let started = facts.members.iter().find(|it| it.offset_owner() == outcome.owner)?.started;
    let (added, _) = facts.control.all().before(outcome.evidence[1]).iter().find(|(_, kind)| {
        matches!(kind, Kind::TopicSet { topic, broker, read_queues, .. } if *topic == queue.topic && *broker == queue.broker && queue.id < *read_queues)
    })?;
    started.precedes(*added).then_some(*added)
}
