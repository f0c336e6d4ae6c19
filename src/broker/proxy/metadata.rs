//! What the proxy tells a client of topics and of its group, and what it keeps of the client.

use std::time::Duration;

use bytes::Bytes;

use super::{Client, Failure, Proxy};
use crate::broker::leases::MOST_TAKEN;
use crate::names::Name;
use crate::wire::codes::permission;
use crate::wire::grpc::{self, MessageQueue, Settings, Time, code, message_type};
use crate::wire::{ANY_QUEUE, GroupConfig, GroupRetryPolicy, RetryPolicyKind};

pub const LONGEST_POLL: Duration = Duration::from_secs(20);

impl Proxy {
    /// As the first master that knows the group has it.
    pub(super) fn group(&self, name: &Name) -> GroupConfig {
        let mut masters = self.masters.iter().map(|(broker, _)| broker.borrow());
        masters.find_map(|it| it.disk.catalogue.groups.get(name).cloned()).unwrap_or_default()
    }

    pub(super) fn route(&self, query: &grpc::QueryRoute) -> Result<grpc::RouteReply, Failure> {
        Ok(grpc::RouteReply { status: grpc::ok(), queues: self.queues(&query.topic)? })
    }

    /// Every member gets the same: each broker, or each queue if the group is FIFO.
    pub(super) fn assignment(
        &self,
        query: &grpc::QueryAssignment,
    ) -> Result<grpc::AssignmentReply, Failure> {
        let mut queues = self.queues(&query.topic)?;
        if !self.group(&grpc::name_of(&query.group)).is_fifo {
            queues.dedup_by(|a, b| a.broker == b.broker);
            queues.iter_mut().for_each(|queue| queue.id = ANY_QUEUE);
        }
        if queues.is_empty() {
            return Err(Failure::new(code::FORBIDDEN, "the topic has no readable queue"));
        }
        let assignments =
            queues.into_iter().map(|it| grpc::Assignment { queue: Some(it) }).collect();
        Ok(grpc::AssignmentReply { status: grpc::ok(), assignments })
    }

    /// The readable queues.
    fn queues(&self, topic: &Option<grpc::Resource>) -> Result<Vec<MessageQueue>, Failure> {
        let name = grpc::name_of(topic);
        let route = self.site.name_servers.iter().find_map(|(_, it)| it.borrow().route_of(&name));
        let route =
            route.ok_or_else(|| Failure::new(code::TOPIC_NOT_FOUND, "the topic has no route"))?;
        let readable = route.queues.iter().filter(|it| it.is_readable());
        let queues = readable.flat_map(|data| {
            (0..data.read_queues).map(|id| MessageQueue {
                topic: topic.clone(),
                id: id.into(),
                permission: match data.permission & permission::WRITE != 0 && id < data.write_queues
                {
                    true => MessageQueue::READ_WRITE,
                    false => MessageQueue::READ,
                },
                broker: Some(grpc::Broker {
                    name: data.broker.to_string(),
                    id: 0,
                    endpoints: Some(self.address.into()),
                }),
                accepted_types: vec![message_type::NORMAL, message_type::FIFO],
            })
        });
        Ok(queues.collect())
    }

    /// Echoes a client's settings, with its group's order and retry policy.
    pub(super) fn agree(
        &self,
        client: &Name,
        mut settings: Settings,
    ) -> Result<grpc::Telemetry, Failure> {
        let Some(subscription) = &mut settings.subscription else {
            return Err(Failure::new(code::UNSUPPORTED, "the model's proxy serves only consumers"));
        };
        let group = self.group(&grpc::name_of(&subscription.group));
        subscription.fifo = Some(group.is_fifo);
        subscription.batch_size = Some(MOST_TAKEN as i32);
        subscription.long_poll = Some(LONGEST_POLL.into());
        settings.retry_policy = Some(retry_policy(group));
        settings.metric = Some(Bytes::new());
        let known = Client { settings: settings.clone(), heard_at: self.site.clock.now() };
        self.clients.borrow_mut().insert(client.clone(), known);
        Ok(grpc::Telemetry { status: grpc::ok(), settings: Some(settings) })
    }

    pub(super) fn heartbeat(&self, client: &Name) -> Result<(), Failure> {
        let mut clients = self.clients.borrow_mut();
        let unknown = || Failure::new(code::UNKNOWN_CLIENT, "the client has sent no settings");
        clients.get_mut(client).ok_or_else(unknown)?.heard_at = self.site.clock.now();
        Ok(())
    }
}

fn retry_policy(group: GroupConfig) -> grpc::RetryPolicy {
    let GroupRetryPolicy { kind, customized, exponential } = group.retry_policy.unwrap_or_default();
    let is_exponential = kind == RetryPolicyKind::Exponential;
    grpc::RetryPolicy {
        max_attempts: group.max_retries.saturating_add(1),
        exponential: is_exponential.then(|| grpc::ExponentialBackoff {
            initial: Some(Time::from_millis(exponential.initial)),
            max: Some(Time::from_millis(exponential.max)),
            multiplier: exponential.multiplier as f32,
        }),
        customized: (!is_exponential).then(|| grpc::CustomizedBackoff {
            next: customized.next.into_iter().map(Time::from_millis).collect(),
        }),
    }
}
