//! Topics, groups and brokers: making them, changing them and looking at them.

use super::{BRIEF_LIMIT, Operator, OperatorError, Result, accept};
use crate::names::Name;
use crate::scenario::Generation;
use crate::wire::codes::{permission, version};
use crate::wire::{
    ClusterInfo, ConsumeStats, DeleteGroup, Frame, GroupConfig, GroupList, RequestMode, Route,
    SetRequestMode, StatsHeader, TopicHeader, UpdateTopic, request, response,
};

/// How many queues a topic has on one broker name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueCounts {
    pub read: u32,
    pub write: u32,
}

impl QueueCounts {
    pub fn both(count: u32) -> Self {
        Self { read: count, write: count }
    }
}

impl Operator {
    /// Makes a topic on one broker name, or resizes it.
    pub async fn put_topic(&self, broker: &str, topic: &str, queues: QueueCounts) -> Result<()> {
        let header = UpdateTopic::of(topic.into(), queues.read, queues.write);
        let request = Frame::request(request::UPDATE_TOPIC).with_header(&header);
        self.configure(broker, &format!("set up topic {topic}"), request).await
    }

    /// Returns once every name server that answers routes the topic to `broker` with these queues.
    pub async fn wait_until_routed(
        &self,
        broker: &str,
        topic: &str,
        queues: QueueCounts,
    ) -> Result<()> {
        let is_routed = |route: &Route| {
            let data = route.queues.iter().find(|data| data.broker == broker);
            let counts = data.map(|data| (data.read_queues.into(), data.write_queues.into()));
            let has_master = route.broker(broker).is_some_and(|data| data.master().is_some());
            has_master && counts == Some((queues.read, queues.write))
        };
        self.persist(async || match self.routes(topic).await?.iter().all(is_routed) {
            true => Ok(()),
            false => Err(OperatorError::NotRouted { topic: topic.into(), broker: broker.into() }),
        })
        .await
    }

    /// A topic's route, from the first name server that has one.
    pub async fn route(&self, topic: &str) -> Result<Option<Route>> {
        let routes = self.persist(async || self.routes(topic).await).await?;
        Ok(routes.into_iter().find(|route| !route.queues.is_empty()))
    }

    /// What each name server that answers says, which is an empty route if it has none.
    async fn routes(&self, topic: &str) -> Result<Vec<Route>> {
        let replies = self.ask_name_servers(&about_topic(request::ROUTE, topic)).await?;
        replies.into_iter().map(|(server, reply)| read_route(reply, server, topic)).collect()
    }

    /// One try at one name server for a topic's route, which is empty if it has none.
    pub async fn route_at(&self, name_server: &str, topic: &str) -> Result<Route> {
        let reply =
            self.call(name_server, &about_topic(request::ROUTE, topic), BRIEF_LIMIT).await?;
        read_route(reply, name_server, topic)
    }

    /// One try at one name server for the brokers that it knows.
    pub async fn brokers_at(&self, name_server: &str) -> Result<ClusterInfo> {
        let request = Frame::request(request::CLUSTER_INFO);
        let reply = self.call(name_server, &request, BRIEF_LIMIT).await?;
        Ok(accept(reply, name_server, "list the brokers")?.json()?)
    }

    /// Removes a topic from one broker name, and its route from the name servers.
    pub async fn delete_topic(&self, broker: &str, topic: &str) -> Result<()> {
        let purpose = format!("delete topic {topic}");
        let reply = self.ask(broker, &purpose, about_topic(request::DELETE_TOPIC, topic)).await?;
        // With its timer wheel off, 5.3.3 deletes the topic and then reports an error.
        if reply.code != response::SYSTEM_ERROR || self.has_topic(broker, topic).await? {
            accept(reply, broker, &purpose)?;
        }
        let replies = self.ask_name_servers(&about_topic(request::DELETE_ROUTE, topic)).await?;
        replies
            .into_iter()
            .try_for_each(|(server, reply)| accept(reply, server, &purpose).map(drop))
    }

    /// Makes a group on one broker name, or changes it. Its retry topic is a topic like any other.
    pub async fn put_group(&self, broker: &str, config: &GroupConfig) -> Result<()> {
        let request = Frame::request(request::UPDATE_GROUP).with_json(config);
        self.configure(broker, &format!("set up group {}", config.group), request).await
    }

    /// Has every member of a group pop every queue of a topic, if it asks for its assignment.
    pub async fn switch_to_pop(&self, broker: &str, group: &Name, topic: Name) -> Result<()> {
        let (consumer_group, mode) = (group.clone(), RequestMode::Pop);
        let body = SetRequestMode { topic, consumer_group, mode, pop_share_queue_num: -1 };
        let request = Frame::request(request::SET_REQUEST_MODE).with_json(&body);
        self.configure(broker, &format!("switch group {group} to POP"), request).await
    }

    /// Removes a group and its offsets from one broker name. Its retry and dead-letter topics stay.
    pub async fn delete_group(&self, broker: &str, group: &str) -> Result<()> {
        let request = Frame::request(request::DELETE_GROUP)
            .with_header(&DeleteGroup { group: group.into(), clean_offsets: Some(true) })
            // The same field, as 4.x calls it.
            .with_field("removeOffset", true);
        self.demand(broker, &format!("delete group {group}"), request).await.map(drop)
    }

    /// A read-only broker refuses send-backs and leaves producers' routes, but stores a plain send.
    pub async fn set_writable(&self, broker: &str, writable: bool) -> Result<()> {
        let bits = if writable { permission::READ_WRITE } else { permission::READ };
        let setting = format!("brokerPermission={bits}\n");
        let request = Frame::request(request::UPDATE_BROKER_CONFIG).with_body(setting.into());
        self.demand(broker, "change its permission", request).await.map(drop)
    }

    /// A group's progress on one broker: in `topic`, or else wherever it has offsets.
    pub async fn consume_stats(
        &self,
        broker: &str,
        group: &str,
        topic: Option<&str>,
    ) -> Result<ConsumeStats> {
        let header = StatsHeader { group: group.into(), topic: topic.map(Name::from) };
        let request = Frame::request(request::CONSUME_STATS).with_header(&header);
        Ok(self.demand(broker, &format!("report on group {group}"), request).await?.json()?)
    }

    /// The groups that a message track would list for a topic.
    pub async fn groups_of(&self, broker: &str, topic: &str) -> Result<Vec<Name>> {
        let request = about_topic(request::TOPIC_GROUPS, topic);
        let reply = self.demand(broker, &format!("list the groups of {topic}"), request).await?;
        Ok(reply.json::<GroupList>()?.groups)
    }
}

pub fn generation_of(reply: &Frame) -> Generation {
    if reply.version < version::V5_0_0 { Generation::Four } else { Generation::Five }
}

fn read_route(reply: Frame, name_server: &str, topic: &str) -> Result<Route> {
    match reply.code {
        response::TOPIC_NOT_EXIST => Ok(Route::default()),
        _ => Ok(accept(reply, name_server, &format!("route topic {topic}"))?.json()?),
    }
}

fn about_topic(code: i32, topic: &str) -> Frame {
    Frame::request(code).with_header(&TopicHeader { topic: topic.into() })
}
