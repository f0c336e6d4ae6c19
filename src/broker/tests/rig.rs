//! A model cluster in virtual time, and the requests that tests send to it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::broker::{ModelCluster, ModelOptions};
use crate::names::{Name, Queue};
use crate::net::{Clock, MemoryNetwork, Network, Spawner, Tasks};
use crate::operator::{Message, Operator, QueueCounts};
use crate::scenario::{BrokerSettings, Generation};
use crate::transport::{Client, ClientEvent, ClientOptions};
use crate::wire::codes::pull_flag;
use crate::wire::*;

pub const BROKER: &str = "broker-a";
pub const TOPIC: &str = "orders";
pub const GROUP: &str = "billing";

pub struct Rig {
    pub cluster: ModelCluster,
    pub operator: Operator,
    pub clock: Clock,
    pub network: Rc<dyn Network>,
    pub spawner: Spawner,
    generation: Generation,
}

/// Runs a test on each generation, with [`GROUP`] and two queues of [`TOPIC`] in place.
pub fn on_both(test: impl AsyncFn(&Rig)) {
    on_both_with(BrokerSettings::default(), test);
}

pub fn on_both_with(settings: BrokerSettings, test: impl AsyncFn(&Rig)) {
    for generation in [Generation::Four, Generation::Five] {
        on(ModelOptions { generation, ..ModelOptions::default() }, &settings, &test);
    }
}

pub fn on(options: ModelOptions, settings: &BrokerSettings, test: impl AsyncFn(&Rig)) {
    println!("with {options:?}");
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (tasks, clock) = (Tasks::default(), Clock::paused());
        let (network, spawner) = (Rc::new(MemoryNetwork::default()), tasks.spawner());
        let starting =
            ModelCluster::start(network.clone(), clock.clone(), &spawner, settings, options);
        let cluster = starting.await.unwrap();
        let servers = cluster.name_servers().into_iter().map(|(_, address)| address);
        let operator =
            Operator::new(network.clone(), clock.clone(), spawner.clone(), servers, None, None);
        let rig =
            Rig { cluster, operator, clock, network, spawner, generation: options.generation };
        let run = async {
            rig.operator.put_topic(BROKER, TOPIC, QueueCounts::both(2)).await.unwrap();
            rig.put_group(GroupConfig::default()).await;
            test(&rig).await;
        };
        tasks.run_until(run).await;
    });
}

impl Rig {
    /// The first value on 4.x, and the second on 5.x.
    pub fn by_generation<T>(&self, four: T, five: T) -> T {
        if self.generation == Generation::Four { four } else { five }
    }

    pub fn connect(&self, server: &str) -> Caller {
        let address = self.cluster.address(server).unwrap().to_string();
        Caller::new(self.network.clone(), self.clock.clone(), self.spawner.clone(), &address)
    }

    /// A connection that has joined [`GROUP`] and subscribed to [`TOPIC`].
    pub async fn member(&self, client_id: &str, expression: &str) -> Caller {
        let member = self.connect(BROKER);
        assert_eq!(member.code(heartbeat(client_id, &[(TOPIC, expression, 1)])).await, 0);
        member
    }

    pub async fn put_group(&self, config: GroupConfig) {
        let config = GroupConfig { group: GROUP.into(), ..config };
        self.operator.put_group(BROKER, &config).await.unwrap();
    }

    /// Stores messages in the first queue of [`TOPIC`].
    pub async fn produce(&self, count: usize, tag: &str, size: usize) {
        let message =
            Message { body: vec![7; size].into(), tag: Some(tag.into()), ..Message::default() };
        for _ in 0..count {
            self.operator.produce(&queue(TOPIC, 0), &message).await.unwrap();
        }
    }

    /// Every record in a topic's first queue.
    pub async fn records(&self, topic: &str) -> Vec<Record> {
        self.operator.read(&queue(topic, 0), 0).await.unwrap()
    }

    pub async fn stored_offset(&self) -> Option<i64> {
        self.operator.stored_offset(GROUP, &queue(TOPIC, 0)).await.unwrap()
    }

    pub async fn sleep_until(&self, seconds: f64) {
        self.clock.sleep(Duration::from_secs_f64(seconds) - self.clock.now()).await;
    }

    pub fn seconds(&self) -> f64 {
        self.clock.now().as_secs_f64()
    }
}

/// One connection to one server.
pub struct Caller {
    pub client: Client,
    address: Name,
    events: RefCell<mpsc::UnboundedReceiver<ClientEvent>>,
}

impl Caller {
    pub fn new(network: Rc<dyn Network>, clock: Clock, spawner: Spawner, address: &str) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let options = ClientOptions { events: Some(sender), ..ClientOptions::default() };
        let client = Client::new(network, clock, spawner, options);
        Self { client, address: address.into(), events: events.into() }
    }

    /// Sends at once; the future is only the wait for the reply.
    pub fn call(&self, request: Frame) -> impl Future<Output = Frame> + use<> {
        let reply = self.client.call(&self.address, request, Duration::from_secs(60));
        async { reply.await.unwrap() }
    }

    pub async fn code(&self, request: Frame) -> i32 {
        self.call(request).await.code
    }

    /// The code, the next offset and the offsets of the records.
    pub async fn pull(&self, pull: Pull) -> (i32, i64, Vec<i64>) {
        let reply = self.call(pulling(pull)).await;
        let offsets = records(&reply.body).map(|record| record.unwrap().queue_offset).collect();
        (reply.code, reply.header::<PullReply>().unwrap().next_offset, offsets)
    }

    /// The requests that the server has sent since the last look.
    pub async fn requests(&self) -> Vec<Frame> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let mut events = self.events.borrow_mut();
        let request = |event| match event {
            ClientEvent::Request { frame, .. } => Some(frame),
            ClientEvent::Connected { .. } => None,
        };
        std::iter::from_fn(|| events.try_recv().ok()).filter_map(request).collect()
    }

    pub async fn members(&self) -> Vec<Name> {
        let reply = self.call(about_group(request::MEMBER_LIST)).await;
        reply.json::<MemberList>().map(|list| list.client_ids).unwrap_or_default()
    }

    pub async fn lock(&self, client_id: &str) -> bool {
        let reply = self.call(locking(request::LOCK, client_id)).await;
        reply.json::<LockReply>().unwrap().granted == [queue(TOPIC, 0)]
    }

    pub async fn route(&self, topic: &str) -> Option<Route> {
        let header = TopicHeader { topic: topic.into() };
        self.call(Frame::request(request::ROUTE).with_header(&header)).await.json().ok()
    }
}

pub fn queue(topic: &str, id: u32) -> Queue {
    Queue { topic: topic.into(), broker: BROKER.into(), id }
}

pub fn about_group(code: i32) -> Frame {
    Frame::request(code).with_header(&GroupHeader { group: GROUP.into() })
}

/// Each subscription is a topic, an expression and a version.
pub fn heartbeat(client_id: &str, subscriptions: &[(&str, &str, i64)]) -> Frame {
    heartbeat_of(GROUP, MessageModel::Clustering, client_id, subscriptions)
}

pub fn heartbeat_of(
    group: &str,
    model: MessageModel,
    client_id: &str,
    subscriptions: &[(&str, &str, i64)],
) -> Frame {
    let subscriptions = subscriptions
        .iter()
        .map(|&(topic, expression, version)| Subscription::new(topic.into(), expression, version))
        .collect();
    let consumer = ConsumerData { group: group.into(), model, subscriptions, ..Default::default() };
    let heartbeat = Heartbeat { client_id: client_id.into(), consumers: vec![consumer] };
    Frame::request(request::HEARTBEAT).with_json(&heartbeat)
}

/// A pull of the first queue that neither commits nor waits.
pub fn from(offset: i64) -> Pull {
    Pull { group: GROUP.into(), topic: TOPIC.into(), offset, max_messages: 32, ..Pull::default() }
}

pub fn long_poll(offset: i64) -> Pull {
    Pull { sys_flag: pull_flag::SUSPEND, suspend_ms: 15_000, ..from(offset) }
}

pub fn committing(commit_offset: i64, pull: Pull) -> Pull {
    Pull { sys_flag: pull.sys_flag | pull_flag::COMMIT, commit_offset, ..pull }
}

pub fn attaching(expression: &str, pull: Pull) -> Pull {
    let sys_flag = pull.sys_flag | pull_flag::SUBSCRIPTION;
    Pull { sys_flag, subscription: Some(expression.into()), ..pull }
}

pub fn pulling(pull: Pull) -> Frame {
    Frame::request(request::PULL).with_header(&pull)
}

pub fn commit(offset: i64) -> Frame {
    let header = UpdateOffset { group: GROUP.into(), topic: TOPIC.into(), queue_id: 0, offset };
    Frame::request(request::UPDATE_OFFSET).with_header(&header)
}

pub fn query() -> Frame {
    let header = QueryOffset { group: GROUP.into(), topic: TOPIC.into(), ..QueryOffset::default() };
    Frame::request(request::QUERY_OFFSET).with_header(&header)
}

pub fn locking(code: i32, client_id: &str) -> Frame {
    let (group, client_id) = (GROUP.into(), client_id.into());
    Frame::request(code).with_json(&LockRequest { group, client_id, queues: vec![queue(TOPIC, 0)] })
}

pub fn send_back(record: &Record, delay_level: i32, limit: i32) -> Frame {
    Frame::request(request::SEND_BACK).with_header(&SendBack {
        group: GROUP.into(),
        commit_log_offset: record.commit_log_offset,
        delay_level,
        origin_topic: Some(record.topic.clone()),
        max_reconsume_times: Some(limit),
        ..SendBack::default()
    })
}

pub fn send(topic: &str) -> SendMessage {
    SendMessage {
        producer_group: "producers".into(),
        topic: topic.into(),
        default_topic: Some(DEFAULT_TOPIC.into()),
        default_queues: 4,
        ..SendMessage::default()
    }
}

pub fn sending(send: &SendMessage) -> Frame {
    Frame::request(request::SEND_V2).with_header(send).with_body("body".into())
}
