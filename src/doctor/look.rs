//! One look at a group: what its brokers hold, and what each member says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{Doctor, DoctorError};
use crate::names::{Name, Queue, RETRY_PREFIX, dead_letter_topic, retry_topic};
use crate::operator::OperatorError;
use crate::report::{Subscriptions, subscriptions};
use crate::wire::codes::permission;
use crate::wire::{
    ConsumeType, GroupConnections, HeldQueue, MemberConnection, MessageModel, QueueData, QueueEnds,
    RunningInfo, Subscription, response,
};

/// Each holds one of the broker's 16 admin threads until the member answers.
const MEMBERS_AT_ONCE: usize = 4;
const REPORT_TRIES: u32 = 8;
const REPORT_PAUSE: Duration = Duration::from_secs(3);
/// How far past a topic's last queue to look for those that a resize left behind.
const MOST_LEFT_BEHIND: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Look {
    pub group: Name,
    pub asked_topic: Option<Name>,
    /// The group as a broker holds it, which follows the latest heartbeat. `None` with no member.
    pub registered: Option<GroupConnections>,
    /// By client id.
    pub members: BTreeMap<Name, Member>,
    /// Of the group's topics and its retry topic. A topic that does not exist has none.
    pub routes: BTreeMap<Name, Vec<QueueData>>,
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

    fn topics(&self) -> BTreeSet<Name> {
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

impl Doctor {
    pub(super) async fn look(&self) -> Result<Look, DoctorError> {
        let (group, asked_topic) = (self.question.group.clone(), self.question.topic.clone());
        let mut look = Look { group, asked_topic, ..Look::default() };
        let has_retry_topic = self.look_at_brokers(&mut look).await?;
        if !has_retry_topic && look.members.is_empty() && look.listed.is_empty() {
            return Err(DoctorError::NoGroup(look.group));
        }
        // Queue ends come first, so that a member has had its chance to pull what they count.
        self.look_at_topics(&mut look).await?;
        self.hear_members(&mut look).await;
        self.look_at_topics(&mut look).await?;
        let letters = dead_letter_topic(&look.group);
        for QueueData { broker, .. } in self.hosts(&letters).await? {
            let ends = self.ask(&broker, self.operator.queue_ends(&broker, &letters)).await?;
            look.dead_letters.extend(ends.into_iter().flatten());
        }
        Ok(look)
    }

    pub(super) async fn hosts(&self, topic: &str) -> Result<Vec<QueueData>, DoctorError> {
        Ok(self.operator.route(topic).await?.map(|route| route.queues).unwrap_or_default())
    }

    /// Finds the members and the stored offsets. Returns whether the group has a retry topic,
    /// which a broker makes at the first heartbeat.
    async fn look_at_brokers(&self, look: &mut Look) -> Result<bool, DoctorError> {
        let group = &self.question.group;
        let mut hosts = self.hosts(&retry_topic(group)).await?;
        let has_retry_topic = !hosts.is_empty();
        if let Some(topic) = &self.question.topic {
            let of_topic = self.hosts(topic).await?;
            if of_topic.is_empty() {
                return Err(DoctorError::NoTopic(topic.clone()));
            }
            hosts.extend(of_topic);
        }
        let mut brokers: BTreeSet<_> = hosts.into_iter().map(|host| host.broker).collect();
        if !has_retry_topic {
            brokers.extend(self.operator.broker_names().await?);
        }
        let mut answered = false;
        for broker in &brokers {
            let live = self.ask(broker, self.operator.connections(broker, group)).await?;
            answered |= live.is_some();
            live.flatten().into_iter().for_each(|live| enlist(look, broker, live));
            let stats = self.ask(broker, self.operator.consume_stats(broker, group, None)).await?;
            let listed = stats.into_iter().flat_map(|stats| stats.queues);
            look.listed.extend(listed.map(|(queue, progress)| (queue, progress.committed)));
        }
        match answered {
            true => Ok(has_retry_topic),
            false => Err(DoctorError::NoAnswer(Vec::from_iter(self.gaps.take()).join("; "))),
        }
    }

    async fn hear_members(&self, look: &mut Look) {
        let hear = async |(id, member): (&Name, &mut Member)| {
            if !self.silent.borrow().contains(id) {
                match self.report_of(id, &member.broker).await {
                    Ok(report) => member.report = Some(report),
                    Err(error) => {
                        self.gap(format!(
                            "{id} did not report its subscriptions and queues: {error}"
                        ));
                        self.silent.borrow_mut().insert(id.clone());
                    }
                }
            }
        };
        stream::iter(&mut look.members).for_each_concurrent(MEMBERS_AT_ONCE, hear).await;
    }

    /// For ten seconds after one of its statistics begins, the Go client sends an empty report.
    /// A Java client whose few callback threads are taken can miss the broker's limit once.
    async fn report_of(&self, id: &Name, broker: &Name) -> Result<RunningInfo, OperatorError> {
        let ask = || self.operator.running_info(broker, &self.question.group, id);
        for _ in 1..REPORT_TRIES {
            match ask().await {
                Err(OperatorError::BadReply(_)) => self.clock.sleep(REPORT_PAUSE).await,
                Err(OperatorError::Refused { code: response::MEMBER_TIMEOUT, .. }) => break,
                outcome => return outcome,
            }
        }
        ask().await
    }

    /// Looks at those of the group's topics that it has not yet.
    async fn look_at_topics(&self, look: &mut Look) -> Result<(), DoctorError> {
        for topic in look.topics() {
            if !look.routes.contains_key(&topic) {
                let hosts = self.hosts(&topic).await?;
                for host in &hosts {
                    let queues = self.ask(&host.broker, self.queues(look, &topic, host)).await?;
                    look.queues.extend(queues.into_iter().flatten());
                }
                look.routes.insert(topic, hosts);
            }
        }
        Ok(())
    }

    async fn queues(
        &self,
        look: &Look,
        topic: &Name,
        host: &QueueData,
    ) -> Result<Vec<(Queue, QueueState)>, OperatorError> {
        let mut all = self.operator.queue_ends(&host.broker, topic).await?;
        let first_gone = all.keys().map(|queue| queue.id.saturating_add(1)).max().unwrap_or(0);
        for id in (first_gone..u32::MAX).take(MOST_LEFT_BEHIND) {
            let queue = Queue { topic: topic.clone(), broker: host.broker.clone(), id };
            match self.operator.max_offset(&queue).await? {
                ..=0 => break,
                max => all.insert(
                    queue.clone(),
                    QueueEnds { min: self.operator.min_offset(&queue).await?, max },
                ),
            };
        }
        let mut queues = Vec::new();
        for (queue, ends) in all {
            let committed = match look.listed.get(&queue) {
                Some(&committed) => committed,
                None if look.broadcasts() || ends.max <= 0 => 0,
                None => self.operator.offset_or_zero(&look.group, &queue).await?,
            };
            let among = |count: u16, bit| host.permission & bit != 0 && queue.id < count.into();
            let is_read = among(host.read_queues, permission::READ);
            let is_written = among(host.write_queues, permission::WRITE);
            queues.push((queue, QueueState { ends, committed, is_read, is_written }));
        }
        Ok(queues)
    }
}

/// Adds one broker's members. Each is kept with the broker that has most connections of its id.
fn enlist(look: &mut Look, broker: &Name, live: GroupConnections) {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for connection in &live.members {
        by_id.entry(connection.client_id.clone()).or_default().push(connection.clone());
    }
    for (id, connections) in by_id {
        if look.members.get(&id).is_none_or(|known| known.connections.len() < connections.len()) {
            look.members.insert(id, Member { connections, broker: broker.clone(), report: None });
        }
    }
    look.registered.get_or_insert(live);
}
