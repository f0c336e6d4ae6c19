//! What one life subscribed to, and when.

use super::{Ix, NEVER};
use crate::names::Name;

/// One tag expression's time in force. It may hold in `from..until`, and does in `sure..doubted`.
pub struct Subscribed<'h> {
    pub topic: &'h Name,
    pub tags: &'h Name,
    pub from: Ix,
    pub sure: Ix,
    pub doubted: Ix,
    pub until: Ix,
    /// Since when the topic has had no other expression.
    unchanged_from: Ix,
}

/// Sorted by topic. Within a topic, `from`, `doubted` and `until` all rise.
#[derive(Default)]
pub struct Subscriptions<'h>(Vec<Subscribed<'h>>);

impl Subscribed<'_> {
    pub fn takes_all(&self) -> bool {
        matches_tag(self.tags, None)
    }
}

pub fn matches_tag(expression: &str, tag: Option<&str>) -> bool {
    matches!(expression, "" | "*")
        || expression.split("||").any(|wanted| Some(wanted.trim()) == tag)
}

/// The expressions of one topic's subscriptions, newest first, without repeats in a row.
pub fn expressions<'h>(mut rest: &[Subscribed<'h>]) -> impl Iterator<Item = &'h Name> {
    std::iter::from_fn(move || {
        let newest = rest.last()?;
        rest = &rest[..rest.partition_point(|it| it.from < newest.unchanged_from)];
        Some(newest.tags)
    })
}

impl<'h> Subscriptions<'h> {
    pub fn iter(&self) -> impl Iterator<Item = &Subscribed<'h>> {
        self.0.iter()
    }

    pub fn by_topic(&self) -> impl Iterator<Item = (&'h Name, &[Subscribed<'h>])> {
        self.0.chunk_by(|a, b| a.topic == b.topic).map(|all| (all[0].topic, all))
    }

    pub fn to(&self, topic: &str) -> &[Subscribed<'h>] {
        &self.0[self.range(topic)]
    }

    fn range(&self, topic: &str) -> std::ops::Range<usize> {
        let first = self.0.partition_point(|it| it.topic.as_str() < topic);
        first..first + self.0[first..].partition_point(|it| it.topic == topic)
    }

    /// Notes a command that gives a topic these tags, or without any, gives it up.
    pub(super) fn change(&mut self, topic: &'h Name, tags: Option<&'h Name>, from: Ix) {
        let range = self.range(topic);
        let mut unchanged_from = from;
        if let Some(replaced) = self.0[range.clone()].last_mut() {
            replaced.doubted = replaced.doubted.min(from);
            if Some(replaced.tags) == tags {
                unchanged_from = replaced.unchanged_from;
            }
        }
        if let Some(tags) = tags {
            let (sure, doubted, until) = (NEVER, NEVER, NEVER);
            let new = Subscribed { topic, tags, from, sure, doubted, until, unchanged_from };
            self.0.insert(range.end, new);
        }
    }

    /// Notes that the client has carried such a command out. That ends every earlier expression.
    pub(super) fn confirm(&mut self, topic: &str, commanded: Ix, ix: Ix) {
        let range = self.range(topic);
        for open in self.0[range].iter_mut().rev().take_while(|it| it.until == NEVER) {
            if open.from == commanded {
                open.sure = ix;
            } else if open.from < commanded {
                open.until = ix;
            }
        }
    }
}
