//! What one incarnation subscribed to, and when.
//!
//! A command takes time, so an expression has two spans: one in which it may be in force, and a
//! shorter one in which it surely is.
//!
//! ```text
//! told `paid`     done        told `shipped`     done
//! commanded       confirmed   superseded         ended      (of `paid`)
//! |-- may hold ---|-- holds --|---- may hold ----|
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::{EventId, InOrder, Moment, Placed};
use crate::names::Name;

pub struct Subscription<'h> {
    pub topic: &'h Name,
    pub tags: &'h Name,
    pub filter: TagFilter<'h>,
    pub commanded: EventId,
    pub confirmed: Option<EventId>,
    /// The next command about its topic.
    pub superseded: Option<EventId>,
    /// When the client had carried out a later command about its topic.
    pub ended: Option<EventId>,
    /// Since when the topic has had no other expression.
    unchanged_since: EventId,
}

impl Placed for Subscription<'_> {
    fn event(&self) -> EventId {
        self.commanded
    }
}

/// The tags that an expression names. `None` matches every message.
#[derive(PartialEq)]
pub struct TagFilter<'h>(Option<BTreeSet<&'h str>>);

impl<'h> TagFilter<'h> {
    pub fn new(expression: &'h str) -> Self {
        // RocketMQ trims as Java does: only the characters up to the ASCII space.
        let tags = expression.split("||").map(|tag| tag.trim_matches(|c| c <= ' '));
        Self(
            (!matches!(expression, "" | "*")).then(|| tags.filter(|tag| !tag.is_empty()).collect()),
        )
    }

    pub fn takes_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn matches(&self, tag: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|tags| tag.is_some_and(|tag| tags.contains(tag)))
    }
}

/// The filters of one topic's subscriptions, newest first, without repeats in a row.
pub fn expressions<'s, 'h>(
    mut rest: &'s [Subscription<'h>],
) -> impl Iterator<Item = &'s TagFilter<'h>> {
    std::iter::from_fn(move || {
        let newest = rest.last()?;
        rest = rest.before(newest.unchanged_since);
        Some(&newest.filter)
    })
}

/// By topic, and each topic's in order.
#[derive(Default)]
pub struct Subscriptions<'h>(BTreeMap<&'h str, Vec<Subscription<'h>>>);

impl<'h> Subscriptions<'h> {
    pub fn iter(&self) -> impl Iterator<Item = &Subscription<'h>> + Clone {
        self.0.values().flatten()
    }

    pub fn by_topic(&self) -> impl Iterator<Item = (&'h str, &[Subscription<'h>])> {
        self.0.iter().map(|(&topic, all)| (topic, &all[..]))
    }

    pub fn to(&self, topic: &str) -> &[Subscription<'h>] {
        self.0.get(topic).map_or(&[], Vec::as_slice)
    }

    pub(super) fn subscribe(&mut self, topic: &'h Name, tags: &'h Name, commanded: EventId) {
        self.unsubscribe(topic, commanded);
        let all = self.0.entry(topic).or_default();
        let alike = all.last().filter(|it| it.tags == tags);
        let unchanged_since = alike.map_or(commanded, |it| it.unchanged_since);
        let (confirmed, superseded, ended) = (None, None, None);
        all.push(Subscription {
            topic,
            tags,
            filter: TagFilter::new(tags),
            commanded,
            confirmed,
            superseded,
            ended,
            unchanged_since,
        });
    }

    pub(super) fn unsubscribe(&mut self, topic: &str, commanded: EventId) {
        if let Some(latest) = self.0.get_mut(topic).and_then(|all| all.last_mut()) {
            latest.superseded = latest.superseded.or_sooner(commanded);
        }
    }

    /// Notes that the client has carried out a command. That ends every earlier expression.
    pub(super) fn confirm(&mut self, topic: &str, commanded: EventId, completed: EventId) {
        let all = self.0.get_mut(topic).into_iter().flatten();
        for open in all.rev().take_while(|it| it.ended.is_none()) {
            if open.commanded == commanded {
                open.confirmed = Some(completed);
            } else if open.commanded < commanded {
                open.ended = Some(completed);
            }
        }
    }
}
