//! The label that RocketMQ's console gives a message in its "message track".
//!
//! It is derived from the stored offset alone, so it is no proof of delivery.

use std::collections::BTreeMap;

use super::fates::Account;
use super::ledger::{Ledger, Life, NEVER, matches_tag};
use super::{MessageFate, Track};
use crate::history::Kind;
use crate::names::{Name, Queue};

/// Knows what the console would find at the end of a history.
pub struct Tracker<'l, 'h> {
    stored: BTreeMap<(&'h Name, &'h Queue), i64>,
    /// Of each group, the surviving member that started last.
    newest: BTreeMap<&'h Name, &'l Life<'h>>,
}

impl<'l, 'h> Tracker<'l, 'h> {
    pub fn new(ledger: &'l Ledger<'h>) -> Self {
        let stored = ledger.milestones().filter_map(|(_, kind)| match kind {
            Kind::StoredOffset { group, queue, offset: Some(offset) } => {
                Some(((group, queue), *offset))
            }
            _ => None,
        });
        let survivors = ledger.lives.iter().filter(|life| life.survives());
        Self {
            stored: stored.collect(),
            newest: survivors.map(|life| (&life.member.group, life)).collect(),
        }
    }

    pub fn fate(&self, account: &Account) -> MessageFate {
        let Account { id, reader, fate, deliveries, .. } = *account;
        let (track_4, track_5) =
            labels(self.newest.get(reader.group).copied(), &self.stored, account);
        let (group, consumer) = (reader.group.clone(), reader.consumer.cloned());
        MessageFate { message: id, group, consumer, fate, deliveries, track_4, track_5 }
    }
}

/// The label by the 4.x and by the 5.x admin library.
fn labels(
    newest: Option<&Life>,
    stored: &BTreeMap<(&Name, &Queue), i64>,
    account: &Account,
) -> (Track, Track) {
    let (group, produced) = (account.reader.group, account.produced);
    let Some(newest) = newest else {
        return (Track::NotOnline, Track::NotOnline);
    };
    let label = match stored.get(&(group, produced.queue)) {
        None if newest.broadcasting => return (Track::NotOnline, Track::ConsumeBroadcasting),
        Some(&stored) if produced.offset.is_some_and(|offset| stored > offset) => {
            let current = newest
                .subscriptions
                .to(&produced.queue.topic)
                .last()
                .filter(|it| it.doubted == NEVER);
            let tag = || produced.content.tag.as_deref();
            match current.map(|it| it.takes_all() || matches_tag(it.tags, tag())) {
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
