//! When a tag expression may filter a group's messages.
//!
//! The client filters by its own expression. The broker filters the whole group by the one with the
//! highest version, which outlasts its member until a newer one has been announced.
//!
//! ```text
//!   0s  a subscribes to `paid`                may filter out `shipped` from here
//!  10s  a subscribes to `paid || shipped`     until 75s: a heartbeat and a long poll later
//! ```

use std::cell::LazyCell;

use super::{Facts, IDLE, InOrder, Incarnation, Moment, Ms, Produced, Subscription, Wait};
use crate::scenario::{RequestKind, Setting};

/// The subscriptions in a group that leave out one tag of one topic.
pub struct NarrowFilters<'f> {
    /// In order, each with the time until which it or an earlier one may filter.
    filters: Vec<(&'f Subscription<'f>, Ms)>,
}

impl<'f> NarrowFilters<'f> {
    /// For the topic and tag of a message, among the members that `counts` picks.
    pub fn of(
        facts: &'f Facts,
        group: &'f str,
        like: &Produced,
        counts: impl Fn(&Incarnation) -> bool,
    ) -> Self {
        let (time, topic, tag) = (facts.time, &like.queue.topic, like.content.tag.as_deref());
        let members = facts.members.of_group(group);
        let mut all: Vec<_> = members
            .flat_map(|it| it.subscriptions.to(topic).iter().map(move |sub| (it, sub)))
            .collect();
        all.sort_by_key(|(_, it)| it.commanded);
        let narrow = all.iter().filter(|(member, it)| counts(member) && !it.filter.matches(tag));
        let announced = LazyCell::new(|| {
            let announced = all.iter().filter_map(|&(member, it)| {
                Some((it.commanded, (member, it, announced_by(facts, member, it)?)))
            });
            announced.collect::<Vec<_>>()
        });
        let mut lasts_until = 0;
        let filters = narrow.map(|&(member, subscription)| {
            let mut later = announced.after(subscription.confirmed.or_sooner(member.gone)).iter();
            let replaced = later
                .find(|(_, (other, it, _))| other.id == member.id || is_newer(other, it, member));
            let dropped = subscription.ended.or_sooner(member.gone).map(|it| time.at(it) + IDLE);
            let lapses = replaced
                .zip(dropped)
                .map(|(&(_, (.., announced)), dropped)| announced.max(dropped));
            lasts_until = lapses.unwrap_or(Ms::MAX).max(lasts_until);
            (subscription, lasts_until)
        });
        Self { filters: filters.collect() }
    }

    /// The first that may still filter at a time, or begins later.
    pub fn first_since(&self, time: Ms) -> Option<&'f Subscription<'f>> {
        self.filters.get(self.filters.partition_point(|&(_, until)| until < time)).map(|it| it.0)
    }
}

/// When every broker has had a heartbeat with a subscription, and the long polls from before have ended.
fn announced_by(facts: &Facts, member: &Incarnation, subscription: &Subscription) -> Option<Ms> {
    let in_force =
        facts.time.window(subscription.confirmed, subscription.superseded.or_sooner(member.ending));
    let excuses = facts.faults.on(member, &[RequestKind::Heartbeat, RequestKind::Route]);
    match excuses.wait(in_force, member.period(Setting::HeartbeatInterval) + IDLE) {
        Wait::Overdue(stretch) => Some(stretch.to),
        Wait::Short | Wait::Excused(_) => None,
    }
}

/// Versions are times, and two processes' clocks may differ. So only heartbeats tell which is newer.
fn is_newer(member: &Incarnation, subscription: &Subscription, other: &Incarnation) -> bool {
    let topic = subscription.topic;
    let own =
        member.heartbeats.after(subscription.confirmed).iter().find_map(|it| it.announces(topic));
    let others =
        other.heartbeats.iter().filter_map(|it| it.announces(topic)).map(|it| it.version).max();
    own.map(|it| it.version) > others
}
