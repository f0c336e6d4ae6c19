//! Questions about members, queues and single messages. None of them changes a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{BRIEF_LIMIT, Operator, OperatorError, Result, accept};
use crate::names::{Name, Queue};
use crate::transport::RemotingError;
use crate::wire::{
    self, AllOffsets, AskMember, Frame, GroupConnections, GroupHeader, OffsetHeader, QueryMessage,
    QueueEnds, Record, RunningInfo, TopicHeader, TopicList, TopicStats, WireError, request,
    response,
};

/// All that a read-only operator sends. A pull is not among them, since it can make its group.
const READS: [i32; 14] = [
    request::QUERY_MESSAGE,
    request::QUERY_OFFSET,
    request::BROKER_CONFIG,
    request::MAX_OFFSET,
    request::MIN_OFFSET,
    request::VIEW_MESSAGE,
    request::ALL_OFFSETS,
    request::ROUTE,
    request::CLUSTER_INFO,
    request::TOPIC_STATS,
    request::CONSUMER_CONNECTIONS,
    request::ALL_TOPICS,
    request::CONSUME_STATS,
    request::RUNNING_INFO,
];
/// A broker gives a member 10 s.
const MEMBER_LIMIT: Duration = Duration::from_secs(12);
const MOST_BY_KEY: usize = 32;
/// So many messages of a broker's usual greatest size, 4 MiB, fit into one frame.
const MOST_LARGE_BY_KEY: usize = 3;

/// What a search by key brings.
#[derive(Default)]
pub struct Found {
    pub records: Vec<Record>,
    /// Why there may be more.
    pub shortfall: Option<Shortfall>,
}

#[derive(Debug, thiserror::Error)]
pub enum Shortfall {
    #[error("more than {MOST_BY_KEY} messages match")]
    TooMany,
    #[error("the messages that match are too large for one reply: {0}")]
    TooLarge(WireError),
}

impl Operator {
    /// From now on, a request that could change the cluster is an error, and is not sent.
    pub fn read_only(self) -> Self {
        Self { only: Some(&READS), ..self }
    }

    pub async fn topics_at(&self, name_server: &str) -> Result<Vec<Name>> {
        let reply =
            self.call(name_server, &Frame::request(request::ALL_TOPICS), BRIEF_LIMIT).await?;
        Ok(accept(reply, name_server, "list the topics")?.json::<TopicList>()?.topics)
    }

    /// Each topic with each group that has an offset on it.
    pub async fn readers(&self, broker: &str) -> Result<Vec<(Name, Name)>> {
        let request = Frame::request(request::ALL_OFFSETS);
        let all: AllOffsets = self.demand(broker, "list its offsets", request).await?.json()?;
        let pairs = all.offsets.keys().filter_map(|key| key.split_once('@'));
        Ok(pairs.map(|(topic, group)| (topic.into(), group.into())).collect())
    }

    /// A group's members on one broker, or `None` if it has none.
    pub async fn connections(&self, broker: &str, group: &str) -> Result<Option<GroupConnections>> {
        let purpose = format!("list the members of {group}");
        let request = Frame::request(request::CONSUMER_CONNECTIONS)
            .with_header(&GroupHeader { group: group.into() });
        match self.ask(broker, &purpose, request).await? {
            reply if reply.code == response::CONSUMER_NOT_ONLINE => Ok(None),
            reply => Ok(Some(accept(reply, broker, &purpose)?.json()?)),
        }
    }

    /// What a member says of itself, unless its report is empty. It is asked once, since each try
    /// holds a thread of the broker.
    pub async fn running_info(
        &self,
        broker: &str,
        group: &str,
        id: &str,
    ) -> Result<Option<RunningInfo>> {
        let purpose = "get a member's report";
        let header = AskMember { group: group.into(), client_id: id.into(), with_stacks: false };
        let request = Frame::request(request::RUNNING_INFO).with_header(&header);
        let reply = self.call(&self.master_address(broker).await?, &request, MEMBER_LIMIT).await?;
        let reply = accept(reply, broker, purpose)?;
        Ok((!reply.body.is_empty()).then(|| reply.json()).transpose()?)
    }

    pub async fn queue_ends(
        &self,
        broker: &str,
        topic: &str,
    ) -> Result<BTreeMap<Queue, QueueEnds>> {
        let header = TopicHeader { topic: topic.into() };
        let request = Frame::request(request::TOPIC_STATS).with_header(&header);
        let reply = self.demand(broker, &format!("report on topic {topic}"), request).await?;
        Ok(reply.json::<TopicStats>()?.queues)
    }

    /// A group's offset, or 0 where it has none.
    pub async fn offset_or_zero(&self, group: &str, queue: &Queue) -> Result<i64> {
        Ok(self.query_offset(group, queue).await?.map_or(0, |(offset, _)| offset))
    }

    /// A broker's configuration, as the lines of a properties file.
    pub async fn configuration(&self, broker: &str) -> Result<String> {
        let request = Frame::request(request::BROKER_CONFIG);
        let reply = self.demand(broker, "tell its configuration", request).await?;
        Ok(String::from_utf8_lossy(&reply.body).into_owned())
    }

    /// The records of a topic that have `key` as their unique key, or among their keys.
    pub async fn find_by_key(&self, broker: &str, topic: &str, key: &str) -> Result<Found> {
        let (mut records, shortfall) = match self.query(broker, topic, key, MOST_BY_KEY + 1).await {
            Ok(records) if records.len() > MOST_BY_KEY => (records, Some(Shortfall::TooMany)),
            Err(OperatorError::Network(RemotingError::TooLarge { cause, .. })) => {
                let few = self.query(broker, topic, key, MOST_LARGE_BY_KEY).await?;
                (few, Some(Shortfall::TooLarge(cause)))
            }
            outcome => (outcome?, None),
        };
        // The index holds hashes, and lists a record once for each of its keys.
        records.retain(|record| record.topic == topic && record.properties.has_key(key));
        records.sort_by_key(|record| record.commit_log_offset);
        records.dedup_by_key(|record| record.commit_log_offset);
        records.drain(..records.len().saturating_sub(MOST_BY_KEY));
        Ok(Found { records, shortfall })
    }

    async fn query(
        &self,
        broker: &str,
        topic: &str,
        key: &str,
        most: usize,
    ) -> Result<Vec<Record>> {
        let purpose = format!("search topic {topic}");
        let request = Frame::request(request::QUERY_MESSAGE).with_header(&QueryMessage {
            topic: topic.into(),
            key: key.into(),
            most: most as i32,
            from_ms: 0,
            to_ms: i64::MAX,
        });
        let reply = match self.ask(broker, &purpose, request).await? {
            reply if reply.code == response::QUERY_NOT_FOUND => return Ok(Vec::new()),
            reply => accept(reply, broker, &purpose)?,
        };
        Ok(wire::records(&reply.body).collect::<std::result::Result<_, _>>()?)
    }

    /// The record at a commit-log offset. 5.x wants a topic, for its ACL alone.
    pub async fn view(&self, broker: &str, topic: &Name, offset: i64) -> Result<Option<Record>> {
        let purpose = "show a message";
        let request = Frame::request(request::VIEW_MESSAGE)
            .with_header(&OffsetHeader { offset })
            .with_field("topic", topic.clone());
        match accept(self.ask(broker, purpose, request).await?, broker, purpose) {
            Ok(reply) => Ok(wire::records(&reply.body).next().transpose()?),
            Err(OperatorError::Refused { code: response::SYSTEM_ERROR, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
