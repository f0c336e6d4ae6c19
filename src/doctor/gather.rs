//! Taking one look: the questions to brokers and members, and their order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::look::{Look, Member, QueueState};
use super::{Doctor, DoctorError, MEMBERS_AT_ONCE, signs};
use crate::names::{Name, Queue, dead_letter_topic, retry_topic};
use crate::operator::OperatorError;
use crate::wire::codes::permission;
use crate::wire::{GroupConnections, PROXY_TOPIC, QueueData, QueueEnds, RunningInfo, response};

const REPORT_TRIES: u32 = 8;
const REPORT_PAUSE: Duration = Duration::from_secs(3);
/// How far past a topic's last queue to look for those that a resize left behind.
const MOST_LEFT_BEHIND: usize = 1024;

impl Doctor {
    pub(super) async fn look(&self) -> Result<Look, DoctorError> {
        let mut look = Look::of(&self.question);
        let has_retry_topic = self.look_at_brokers(&mut look).await?;
        if !has_retry_topic && look.members.is_empty() && look.listed.is_empty() {
            return Err(DoctorError::NoGroup(look.group));
        }
        look.has_proxy = look.members.is_empty() && !self.hosts(PROXY_TOPIC).await?.is_empty();
        // Queue ends come first, so that a member has had its chance to pull what they count.
        self.look_at_topics(&mut look).await?;
        self.hear_members(&mut look).await;
        self.look_at_topics(&mut look).await?;
        let letters = dead_letter_topic(&look.group);
        for broker in self.hosts(&letters).await? {
            let ends =
                self.ask(&broker, async || self.operator.queue_ends(&broker, &letters).await);
            look.dead_letters.extend(ends.await.into_iter().flatten());
        }
        signs::gaps(&look).into_iter().for_each(|gap| self.gap(gap));
        Ok(look)
    }

    /// The names of a topic's brokers.
    pub(super) async fn hosts(&self, topic: &str) -> Result<BTreeSet<Name>, DoctorError> {
        Ok(self.routes(topic).await?.hosts().into_iter().map(|host| host.broker).collect())
    }

    /// Finds the members and the stored offsets. Returns whether the group has a retry topic,
    /// which a broker makes at the first heartbeat.
    async fn look_at_brokers(&self, look: &mut Look) -> Result<bool, DoctorError> {
        let (group, all_brokers) = (&self.question.group, self.find_brokers().await?);
        if all_brokers.is_empty() {
            return Err(OperatorError::NoBrokers.into());
        }
        let mut brokers = self.hosts(&retry_topic(group)).await?;
        let has_retry_topic = !brokers.is_empty();
        if let Some(topic) = &self.question.topic {
            let of_topic = self.hosts(topic).await?;
            if of_topic.is_empty() {
                return Err(DoctorError::NoTopic(topic.clone()));
            }
            brokers.extend(of_topic);
        }
        if !has_retry_topic {
            brokers.extend(all_brokers);
        }
        let mut answers = 0;
        for broker in &brokers {
            let live =
                self.ask(broker, async || self.operator.connections(broker, group).await).await;
            answers += usize::from(live.is_some());
            live.flatten().into_iter().for_each(|live| enlist(look, broker, live));
            let stats =
                self.ask(broker, async || self.operator.consume_stats(broker, group, None).await);
            let listed = stats.await.into_iter().flat_map(|stats| stats.queues);
            look.listed.extend(listed.map(|(queue, progress)| (queue, progress.committed)));
        }
        look.has_all_members = answers == brokers.len();
        if answers > 0 {
            return Ok(has_retry_topic);
        }
        Err(match self.servers.denial.take() {
            Some(denial) => denial.into(),
            None => DoctorError::NoAnswer(Vec::from_iter(self.gaps.take()).join("; ")),
        })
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
    async fn report_of(&self, id: &Name, broker: &Name) -> Result<RunningInfo, String> {
        let mut has_timed_out = false;
        for attempt in 1..=REPORT_TRIES {
            let turn = self.member_turns.acquire().await;
            let report = self.operator.running_info(broker, &self.question.group, id).await;
            drop(turn);
            match report {
                Ok(Some(report)) => return Ok(report),
                Ok(None) if attempt < REPORT_TRIES => self.clock.sleep(REPORT_PAUSE).await,
                Ok(None) => {}
                Err(OperatorError::Refused { code: response::MEMBER_TIMEOUT, .. })
                    if !has_timed_out =>
                {
                    has_timed_out = true;
                }
                Err(error) => return Err(error.to_string()),
            }
        }
        Err("its report stays empty".into())
    }

    /// Looks at those of the group's topics that it has not yet.
    async fn look_at_topics(&self, look: &mut Look) -> Result<(), DoctorError> {
        for topic in look.topics() {
            if !look.routes.contains_key(&topic) {
                let routes = self.routes(&topic).await?;
                for host in &routes.hosts() {
                    let queues = self
                        .ask(&host.broker, async || self.queues(look, &topic, host).await)
                        .await;
                    look.queues.extend(queues.into_iter().flatten());
                }
                look.routes.insert(topic, routes);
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
        let (mut queues, is_from_slave) =
            (Vec::new(), self.servers.is_asked_through_slave(&host.broker));
        for (queue, ends) in all {
            let committed = match look.listed.get(&queue) {
                Some(&committed) => committed,
                None if look.broadcasts() || ends.max <= 0 => 0,
                None => self.operator.offset_or_zero(&look.group, &queue).await?,
            };
            let among = |count: u16, bit| host.permission & bit != 0 && queue.id < count.into();
            let is_read = among(host.read_queues, permission::READ);
            let is_written = among(host.write_queues, permission::WRITE);
            queues
                .push((queue, QueueState { ends, committed, is_read, is_written, is_from_slave }));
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
