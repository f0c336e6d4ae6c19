//! Each message's fate, beside the label that RocketMQ's console gives it in its "message track".
//!
//! That label is derived from the stored offset alone, so it is no proof of delivery.

use std::collections::BTreeMap;

use super::facts::{Incarnation, Produced};
use super::offsets::facts::{MessageOutcome, OffsetFacts};
use super::verdict::{MessageFate, Track};
use crate::history::Kind;

pub fn message_fates(facts: &OffsetFacts) -> Vec<MessageFate> {
    let stored = facts.control.iter().filter_map(|(_, kind)| match kind {
        Kind::StoredOffset { group, queue, offset: Some(offset) } => {
            Some(((group, queue), *offset))
        }
        _ => None,
    });
    let stored: BTreeMap<_, _> = stored.collect();
    let survivors = facts.members.iter().filter(|member| member.survives());
    let newest: BTreeMap<_, _> = survivors.map(|member| (member.group(), member)).collect();
    let fate = |&MessageOutcome { owner, produced, fate, deliveries, .. }| {
        let (track_4, track_5) = match newest.get(owner.group) {
            Some(member) => {
                labels(member, stored.get(&(owner.group, produced.queue)).copied(), produced)
            }
            None => (Track::NotOnline, Track::NotOnline),
        };
        let (group, consumer) = (owner.group.clone(), owner.consumer.cloned());
        MessageFate { message: produced.id, group, consumer, fate, deliveries, track_4, track_5 }
    };
    facts.fates.iter().map(fate).collect()
}

/// The label by the 4.x and by the 5.x admin library, which ask the group's newest member.
fn labels(newest: &Incarnation, stored: Option<i64>, produced: &Produced) -> (Track, Track) {
    let label = match stored {
        None if newest.broadcasting => return (Track::NotOnline, Track::ConsumeBroadcasting),
        Some(stored) if produced.offset.is_some_and(|offset| stored > offset) => {
            let last = newest.subscriptions.to(&produced.queue.topic).last();
            let current = last.filter(|it| it.superseded.is_none());
            match current.map(|it| it.filter.matches(produced.content.tag.as_deref())) {
                Some(true) => Track::Consumed,
                Some(false) => Track::ConsumedButFiltered,
                // The broker's statistics leave out a topic that the group does not list.
                None => Track::NotConsumeYet,
            }
        }
        _ => Track::NotConsumeYet,
    };
    (label, label)
}
