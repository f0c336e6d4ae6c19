//! The label that RocketMQ's console gives a message in its "message track".
//!
//! It is derived from the stored offset alone, so it is no proof of delivery.

use std::collections::BTreeMap;

use super::fates::Account;
use super::ledger::{Ledger, Life, NEVER, matches_tag};
use super::{MessageFate, Track};
use crate::history::Kind;
use crate::names::{Name, Queue};

pub fn fates(ledger: &Ledger) -> Vec<MessageFate> {
    let stored = ledger.milestones().filter_map(|(_, kind)| match kind {
        Kind::StoredOffset { group, queue, offset: Some(offset) } => {
            Some(((group, queue), *offset))
        }
        _ => None,
    });
    let stored = stored.collect();
    let survivors = ledger.lives.iter().filter(|life| life.survives());
    let newest: BTreeMap<_, _> = survivors.map(|life| (&life.member.group, life)).collect();
    let fate = |account: &Account| {
        let (track_4, track_5) =
            labels(newest.get(account.reader.group).copied(), &stored, account);
        let (group, consumer) = (account.reader.group.clone(), account.reader.consumer.cloned());
        MessageFate {
            message: account.id,
            group,
            consumer,
            fate: account.fate,
            deliveries: account.deliveries,
            track_4,
            track_5,
        }
    };
    ledger.accounts.iter().map(fate).collect()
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
