//! gRPC, for a push consumer and for a simple one.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use smol_str::format_smolstr;

use super::Held;
use super::channel::ProxyLink;
use super::server::{ReceiveError, Server, SettleError};
use crate::consumer::config::Config;
use crate::consumer::member::REQUEST_LIMIT;
use crate::consumer::process::Process;
use crate::driver_protocol::{Message, Start};
use crate::history::{Settle, Source};
use crate::names::{MESSAGE_GROUP_PROPERTY, Name};
use crate::net::{LocalFuture, Spawner};
use crate::scenario::{Setting, Style};
use crate::wire::grpc::{self, Method, client_type, code, encoding, ending};
use crate::wire::{ANY_QUEUE, Compression};

const PUSH_POLL: Duration = Duration::from_secs(20);
/// A simple consumer reads its brokers in turn, so it waits at each only as long as it must.
const SIMPLE_POLL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct GrpcServer(Rc<Shared>);

struct Shared {
    process: Rc<Process>,
    spawner: Spawner,
    config: Config,
    is_simple: bool,
    link: Rc<ProxyLink>,
    client_id: Name,
    subscriptions: RefCell<BTreeMap<Name, Name>>,
    /// The id of each loop's next receive, where that is a repeat.
    attempt_ids: RefCell<BTreeMap<Source, Name>>,
    receives: Cell<u64>,
}

impl GrpcServer {
    pub fn new(process: Rc<Process>, spawner: Spawner, start: &Start) -> Self {
        let host = &process.host;
        let client_id =
            format_smolstr!("{}@{}@{}@{}", host.ip, host.pid, start.consumer, host.clock.unix_ms());
        let address = start.name_servers.first().and_then(|it| it.parse().ok());
        Self(Rc::new(Shared {
            link: ProxyLink::new(process.clone(), address, client_id.clone()),
            config: Config::new(start),
            is_simple: start.settings.style() == Style::Simple,
            subscriptions: RefCell::new(start.subscriptions.clone()),
            attempt_ids: RefCell::default(),
            receives: Cell::new(0),
            client_id,
            process,
            spawner,
        }))
    }

    /// Runs `task` now, and again after each `period`.
    fn every<F: Future<Output = ()>>(
        &self,
        period: Setting,
        task: impl Fn(Rc<Shared>) -> F + 'static,
    ) {
        let own = self.0.clone();
        self.0.spawner.spawn(async move {
            loop {
                let next = own.process.host.clock.sleep(own.config.duration(period));
                task(own.clone()).await;
                next.await;
            }
        });
    }
}

impl Shared {
    fn group(&self) -> Option<grpc::Resource> {
        grpc::resource(&self.config.group)
    }

    fn identity(&self) -> grpc::Heartbeat {
        let client_type = if self.is_simple { client_type::SIMPLE } else { client_type::PUSH };
        grpc::Heartbeat { group: self.group(), client_type }
    }

    fn settings(&self) -> grpc::Settings {
        let entry = |(topic, tags): (&Name, &Name)| grpc::SubscriptionEntry {
            topic: grpc::resource(topic),
            filter: Some(grpc::Filter::by_tags(tags)),
        };
        let entries = self.subscriptions.borrow().iter().map(entry).collect();
        grpc::Settings {
            client_type: Some(self.identity().client_type),
            request_timeout: Some(REQUEST_LIMIT.into()),
            subscription: Some(grpc::Subscription {
                group: self.group(),
                entries,
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    async fn heartbeat(self: Rc<Self>) {
        let is_busy = self.process.listener.has_calls(&self.config.name);
        if self.process.policy.leases().sends_heartbeat(is_busy) {
            let _ = self.link.call::<grpc::Reply>(Method::Heartbeat, &self.identity()).await;
        }
    }

    /// The proxy stands for every broker, so a push consumer has no use for what a route says.
    async fn refresh_routes(self: Rc<Self>) {
        let topics: Vec<_> = self.subscriptions.borrow().keys().cloned().collect();
        for topic in &topics {
            self.route(topic).await;
        }
    }

    async fn route(&self, topic: &Name) -> Option<Vec<grpc::MessageQueue>> {
        let query = grpc::QueryRoute { topic: grpc::resource(topic), endpoints: None };
        Some(self.link.call::<grpc::RouteReply>(Method::QueryRoute, &query).await.ok()?.queues)
    }

    async fn assignment(&self, topic: &Name) -> Option<Vec<Source>> {
        self.link.settings.get().as_ref()?;
        let source = |it: grpc::MessageQueue| Source {
            topic: topic.clone(),
            broker: it.broker_name(),
            queue: it.id.try_into().ok().filter(|_| !self.is_simple),
        };
        if self.is_simple {
            let brokers: BTreeSet<_> = self.route(topic).await?.into_iter().map(source).collect();
            return Some(brokers.into_iter().collect());
        }
        let query = grpc::QueryAssignment {
            topic: grpc::resource(topic),
            group: self.group(),
            endpoints: None,
        };
        let reply: grpc::AssignmentReply =
            self.link.call(Method::QueryAssignment, &query).await.ok()?;
        Some(reply.assignments.into_iter().filter_map(|it| it.queue).map(source).collect())
    }

    async fn receive(&self, source: &Source, tags: &Name) -> Result<Vec<Held>, ReceiveError> {
        let new_id = || {
            format_smolstr!("{}#{}", self.client_id, self.receives.replace(self.receives.get() + 1))
        };
        let attempt_id = self.attempt_ids.borrow_mut().remove(source).unwrap_or_else(new_id);
        let poll = if self.is_simple { SIMPLE_POLL } else { PUSH_POLL };
        let invisible = self.is_simple.then(|| self.config.duration(Setting::InvisibleTime));
        let request = grpc::Receive {
            group: self.group(),
            queue: Some(grpc::MessageQueue {
                topic: grpc::resource(&source.topic),
                id: source.queue.map_or(ANY_QUEUE, |id| id as i32),
                broker: Some(grpc::Broker {
                    name: source.broker.to_string(),
                    ..Default::default()
                }),
                ..Default::default()
            }),
            filter: Some(grpc::Filter::by_tags(tags)),
            batch_size: self.config.count(Setting::PullBatchSize) as i32,
            invisible: invisible.map(|it| self.process.policy.leases().lease_to_ask_for(it).into()),
            auto_renew: !self.is_simple,
            long_poll: Some(poll.into()),
            attempt_id: Some(attempt_id.to_string()),
        };
        match self.link.ask(Method::ReceiveMessage, &request, poll + REQUEST_LIMIT).await {
            Ok(replies) => {
                let parts =
                    replies.iter().filter_map(|it| grpc::decode::<grpc::ReceiveReply>(it).ok());
                let messages = parts.filter_map(|it| it.message).enumerate();
                Ok(messages.map(|(position, it)| self.held(source, position, it)).collect())
            }
            Err(code::MESSAGE_NOT_FOUND) => Ok(Vec::new()),
            Err(code) => {
                // The proxy may have handed out a batch, and gives it again only for the same id.
                if self.process.policy.leases().repeats_attempt_id(code <= ending::HIGHEST) {
                    self.attempt_ids.borrow_mut().insert(source.clone(), attempt_id);
                }
                Err(if code == code::TOO_MANY_REQUESTS {
                    ReceiveError::Throttled
                } else {
                    ReceiveError::Failed
                })
            }
        }
    }

    fn held(&self, source: &Source, position: usize, it: grpc::Message) -> Held {
        let is_corrupt = it.is_corrupt() && self.process.policy.leases().checks_digest();
        let (system, mut properties) = (it.system.unwrap_or_default(), it.properties);
        properties.extend(system.message_group.map(|it| (MESSAGE_GROUP_PROPERTY.into(), it)));
        // A proxy calls every compressed body GZIP, so only its content tells the codec.
        let mut codecs = [Compression::Zlib, Compression::Lz4, Compression::Zstd].into_iter();
        let body = match system.encoding {
            encoding::GZIP => codecs.find_map(|codec| codec.inflate(&it.body).ok()),
            _ => Some(it.body),
        };
        let reported = self.config.report_properties.iter();
        let reported =
            reported.filter_map(|name| Some((name.clone(), properties.get(name.as_str())?.into())));
        Held {
            message: Message {
                topic: grpc::name_of(&it.topic),
                queue_id: system.queue_id.max(0).unsigned_abs(),
                queue_offset: system.offset.unwrap_or(0),
                commit_log_offset: None,
                reconsume_times: system.attempt.unwrap_or(1).saturating_sub(1),
                tag: system.tag.map(Name::from),
                keys: system.keys.into_iter().map(Name::from).collect(),
                properties: reported.collect(),
                body_length: body.as_ref().map_or(0, |it| it.len() as u64),
                body_crc32: body.as_ref().map_or(0, |it| crc32fast::hash(it)),
            },
            source: source.clone(),
            handle: system.handle.unwrap_or_default().into(),
            id: system.id.into(),
            ends: None,
            is_corrupt: is_corrupt || body.is_none(),
            position,
        }
    }

    async fn settle(&self, held: &Held, how: Settle) -> Result<Option<Name>, i32> {
        let (group, topic) = (self.group(), grpc::resource(&held.source.topic));
        let (handle, id) = (held.handle.to_string(), held.id.to_string());
        match how {
            Settle::Ack => {
                let ack = grpc::Ack {
                    group,
                    topic,
                    entries: vec![grpc::AckEntry { id, handle, status: None }],
                };
                self.link.call::<grpc::Reply>(Method::AckMessage, &ack).await.map(|_| None)
            }
            Settle::Change { invisible_ms } => {
                let invisible = Some(Duration::from_millis(invisible_ms).into());
                let change = grpc::Change { group, topic, handle, invisible, id };
                let reply: grpc::ChangeReply =
                    self.link.call(Method::ChangeInvisibleDuration, &change).await?;
                Ok(Some(reply.handle.into()))
            }
            Settle::Forward => {
                let (attempt, max_attempts) = (held.attempt() as i32, self.policy().max_attempts);
                let forward = grpc::Forward { group, topic, handle, id, attempt, max_attempts };
                let method = Method::ForwardMessageToDeadLetterQueue;
                self.link.call::<grpc::Reply>(method, &forward).await.map(|_| None)
            }
        }
    }

    fn policy(&self) -> grpc::RetryPolicy {
        self.link.settings.get().as_ref().and_then(|it| it.retry_policy.clone()).unwrap_or_default()
    }
}

impl Server for GrpcServer {
    /// A proxy that cannot be reached delays the start only briefly, and is tried on and on.
    fn join(&self) -> LocalFuture<'_, ()> {
        let (own, link) = (self.0.clone(), &self.0.link);
        self.every(Setting::RouteInterval, Shared::refresh_routes);
        self.0.spawner.spawn(link.clone().keep_in_sync(move || own.settings()));
        Box::pin(async {
            self.0
                .process
                .host
                .clock
                .timeout(REQUEST_LIMIT, link.settings.wait_for(Option::is_some))
                .await;
            self.every(Setting::HeartbeatInterval, Shared::heartbeat);
        })
    }

    fn take_leave(&self) -> LocalFuture<'_, ()> {
        let (method, identity) = (Method::NotifyClientTermination, self.0.identity());
        Box::pin(async move { drop(self.0.link.call::<grpc::Reply>(method, &identity).await) })
    }

    fn leave(&self) -> LocalFuture<'_, ()> {
        Box::pin(async {
            self.take_leave().await;
            self.0.link.close();
        })
    }

    fn subscribe<'a>(&'a self, topic: &'a Name, tags: Option<&'a Name>) -> LocalFuture<'a, ()> {
        match tags {
            Some(tags) => self.0.subscriptions.borrow_mut().insert(topic.clone(), tags.clone()),
            None => self.0.subscriptions.borrow_mut().remove(topic),
        };
        self.0.link.resend.notify_one();
        Box::pin(async {})
    }

    fn assignment<'a>(&'a self, topic: &'a Name) -> LocalFuture<'a, Option<Vec<Source>>> {
        Box::pin(self.0.assignment(topic))
    }

    fn receive<'a>(
        &'a self,
        source: &'a Source,
        tags: &'a Name,
    ) -> LocalFuture<'a, Result<Vec<Held>, ReceiveError>> {
        Box::pin(self.0.receive(source, tags))
    }

    fn settle<'a>(
        &'a self,
        held: &'a Held,
        how: Settle,
    ) -> LocalFuture<'a, Result<Option<Name>, SettleError>> {
        Box::pin(async move {
            let error = |code| {
                if code == code::INVALID_HANDLE { SettleError::Final } else { SettleError::Passing }
            };
            self.0.settle(held, how).await.map_err(error)
        })
    }

    fn retry_delay(&self, attempt: u32, _level: Option<i32>) -> Duration {
        let (policy, earlier) = (self.0.policy(), attempt.saturating_sub(1));
        if let Some(it) = policy.exponential {
            let grown = it.initial.unwrap_or_default().millis() as f64
                * f64::from(it.multiplier).powf(earlier.into());
            return Duration::from_millis(grown as u64).min(it.max.unwrap_or_default().duration());
        }
        let delays = policy.customized.unwrap_or_default().next;
        delays.get(earlier as usize).or(delays.last()).map_or(Duration::ZERO, |it| it.duration())
    }

    fn max_attempts(&self) -> u32 {
        self.0.policy().max_attempts.max(1).unsigned_abs()
    }

    fn is_fifo(&self) -> bool {
        self.0.link.settings.get().as_ref().and_then(|it| it.subscription.as_ref()?.fifo)
            == Some(true)
    }
}
