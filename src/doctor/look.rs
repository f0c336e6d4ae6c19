//! One look at a group: what its brokers hold, and what each member says of itself.

use std::collections::{BTreeMap, BTreeSet};

use super::Question;
use super::servers::Routes;
use crate::names::{Name, Queue, RETRY_PREFIX, retry_topic};
use crate::results::{Subscriptions, subscriptions};
use crate::wire::{
    ConsumeType, GroupConnections, HeldQueue, MemberConnection, MessageModel, QueueEnds,
    RunningInfo, Subscription,
};

#[derive(Clone, Debug, Default)]
pub struct Look {
    pub group: Name,
    pub asked_topic: Option<Name>,
    /// The group as a broker holds it, which follows the latest heartbeat. `None` with no member.
    pub registered: Option<GroupConnections>,
    /// By client id.
    pub members: BTreeMap<Name, Member>,
    /// Whether each of the group's brokers said which members it has.
    pub has_all_members: bool,
    /// Whether the group has no member, on a cluster with a 5.x proxy, whose members no broker lists.
    pub has_proxy: bool,
    /// Of the group's topics and its retry topic.
    pub routes: BTreeMap<Name, Routes>,
    pub queues: BTreeMap<Queue, QueueState>,
    pub dead_letters: BTreeMap<Queue, QueueEnds>,
    /// The queues in the brokers' statistics of the group, which is all that the console sees.
    pub listed: BTreeMap<Queue, i64>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// To one broker. There are several where processes share the id.
    pub connections: Vec<MemberConnection>,
    pub broker: Name,
    pub report: Option<RunningInfo>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct QueueState {
    pub ends: QueueEnds,
    /// 0 also where nothing is stored.
    pub committed: i64,
    pub is_read: bool,
    pub is_written: bool,
    /// A slave copies its master's offsets only now and then.
    pub is_from_slave: bool,
}

impl QueueState {
    pub fn backlog(&self) -> u64 {
        self.ends.count_from(self.committed)
    }
}

impl Member {
    pub fn subscriptions(&self) -> Option<Subscriptions> {
        Some(filters(&self.report.as_ref()?.subscriptions))
    }

    /// Go does not say, but only a clustering member subscribes to a retry topic.
    pub fn broadcasts(&self) -> Option<bool> {
        let report = self.report.as_ref()?;
        let retries = report.subscriptions.iter().any(|it| it.topic.starts_with(RETRY_PREFIX));
        Some(report.property("messageModel").map_or(!retries, |model| model == "BROADCASTING"))
    }

    pub fn queues(&self) -> impl Iterator<Item = (&Queue, &HeldQueue)> {
        self.report.iter().flat_map(|report| &report.queues).filter(|(_, held)| !held.dropped)
    }

    pub fn holds(&self, queue: &Queue) -> Option<&HeldQueue> {
        self.report.as_ref()?.queues.get(queue).filter(|held| !held.dropped)
    }
}

pub fn filters<'a>(all: impl IntoIterator<Item = &'a Subscription>) -> Subscriptions {
    subscriptions(all.into_iter().map(|it| (&it.topic, &it.expression)))
}

impl Look {
    /// One that has seen nothing yet.
    pub fn of(question: &Question) -> Self {
        Self {
            group: question.group.clone(),
            asked_topic: question.topic.clone(),
            ..Self::default()
        }
    }

    pub fn broadcasts(&self) -> bool {
        self.registered.as_ref().is_some_and(|group| group.model == MessageModel::Broadcasting)
            && self.members.values().all(|member| member.broadcasts() != Some(false))
    }

    /// Whether members share out the queues and cache their messages, unlike pull and POP ones.
    pub fn is_push(&self) -> bool {
        let mut reports = self.members.values().filter_map(|member| member.report.as_ref());
        self.registered.as_ref().is_some_and(|group| group.consume_type == ConsumeType::Push)
            && reports.all(|report| report.pop_queues.is_empty())
    }

    pub fn all_reported(&self) -> bool {
        self.members.values().all(|member| member.report.is_some())
    }

    pub fn owners<'a>(
        &'a self,
        queue: &'a Queue,
    ) -> impl Iterator<Item = (&'a Name, &'a HeldQueue)> {
        self.members.iter().filter_map(move |(id, member)| Some((id, member.holds(queue)?)))
    }

    /// Every topic that a member or a broker says the group subscribes to.
    pub fn subscribed(&self) -> BTreeSet<Name> {
        let own = self.members.values().filter_map(Member::subscriptions).flatten();
        let registered = self.registered.iter().flat_map(|it| filters(it.subscriptions.values()));
        own.chain(registered).map(|(topic, _)| topic).collect()
    }

    pub fn topics(&self) -> BTreeSet<Name> {
        let mut topics = match &self.asked_topic {
            Some(topic) => [topic.clone()].into(),
            None if self.members.is_empty() => {
                self.listed.keys().map(|it| it.topic.clone()).collect()
            }
            None => self.subscribed(),
        };
        topics.extend((!self.broadcasts()).then(|| retry_topic(&self.group)));
        topics
    }
}
