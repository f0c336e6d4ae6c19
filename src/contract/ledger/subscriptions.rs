//! What one life subscribed to, and when.

use smallvec::SmallVec;

use super::search::before;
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

/// One topic's subscriptions. `from`, `doubted` and `until` all rise.
type Succession<'h> = SmallVec<[Subscribed<'h>; 1]>;

/// By topic.
#[derive(Default)]
pub struct Subscriptions<'h>(SmallVec<[(&'h Name, Succession<'h>); 1]>);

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
        rest = before(rest, |it| it.from, newest.unchanged_from);
        Some(newest.tags)
    })
}

impl<'h> Subscriptions<'h> {
    pub fn iter(&self) -> impl Iterator<Item = &Subscribed<'h>> {
        self.0.iter().flat_map(|(_, all)| all)
    }

    pub fn by_topic(&self) -> impl Iterator<Item = (&'h Name, &[Subscribed<'h>])> {
        self.0.iter().map(|(topic, all)| (*topic, &all[..]))
    }

    pub fn to(&self, topic: &str) -> &[Subscribed<'h>] {
        self.position(topic).map_or(&[], |it| &self.0[it].1)
    }

    fn position(&self, topic: &str) -> Result<usize, usize> {
        self.0.binary_search_by_key(&topic, |it| it.0)
    }

    /// Notes a command that gives a topic these tags, or without any, gives it up.
    pub(super) fn change(&mut self, topic: &'h Name, tags: Option<&'h Name>, from: Ix) {
        let position = match self.position(topic) {
            Ok(position) => position,
            Err(_) if tags.is_none() => return,
            Err(position) => {
                self.0.insert(position, (topic, SmallVec::new()));
                position
            }
        };
        let (all, mut unchanged_from) = (&mut self.0[position].1, from);
        if let Some(replaced) = all.last_mut() {
            replaced.doubted = replaced.doubted.min(from);
            if Some(replaced.tags) == tags {
                unchanged_from = replaced.unchanged_from;
            }
        }
        if let Some(tags) = tags {
            let (sure, doubted, until) = (NEVER, NEVER, NEVER);
            all.push(Subscribed { topic, tags, from, sure, doubted, until, unchanged_from });
        }
    }

    /// Notes that the client has carried such a command out. That ends every earlier expression.
    pub(super) fn confirm(&mut self, topic: &str, commanded: Ix, ix: Ix) {
        let Ok(position) = self.position(topic) else { return };
        for open in self.0[position].1.iter_mut().rev().take_while(|it| it.until == NEVER) {
            if open.from == commanded {
                open.sure = ix;
            } else if open.from < commanded {
                open.until = ix;
            }
        }
    }
}
