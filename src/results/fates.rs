//! Every message's fate, with messages that ended alike taken together.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::judge::{Fate, MessageFate, Track};
use crate::names::{MessageId, Name};
use crate::scenario::Numbers;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FateGroup {
    pub group: Name,
    /// The member, in a broadcasting group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumer: Option<Name>,
    pub fate: Fate,
    pub count: usize,
    pub messages: Numbers,
    /// Of all these messages together.
    pub deliveries: u64,
    pub track_4: Track,
    pub track_5: Track,
}

impl FateGroup {
    pub fn of(fates: &[MessageFate]) -> Vec<Self> {
        let mut alike: BTreeMap<_, (Vec<MessageId>, u64)> = BTreeMap::new();
        for it in fates {
            let key = (&it.group, &it.consumer, it.fate, it.track_4, it.track_5);
            let (messages, deliveries) = alike.entry(key).or_default();
            messages.push(it.message);
            *deliveries += u64::from(it.deliveries);
        }
        let groups = alike.into_iter().map(|(key, (mut messages, deliveries))| {
            let (group, consumer, fate, track_4, track_5) = key;
            messages.sort_unstable();
            let (count, messages) = (messages.len(), messages.into_iter().collect());
            let (group, consumer) = (group.clone(), consumer.clone());
            Self { group, consumer, fate, count, messages, deliveries, track_4, track_5 }
        });
        groups.collect()
    }

    /// Whether the group wanted these messages and will never handle them.
    pub fn is_loss(&self) -> bool {
        matches!(self.fate, Fate::Dropped | Fate::Skipped | Fate::Stranded)
    }

    pub fn reader(&self) -> String {
        match &self.consumer {
            Some(consumer) => format!("{consumer} of {}", self.group),
            None => self.group.to_string(),
        }
    }

    /// What the console's message track shows.
    pub fn track(&self) -> String {
        if self.track_4 == self.track_5 {
            return self.track_5.to_string();
        }
        format!("{} (4.x) or {} (5.x)", self.track_4, self.track_5)
    }
}
