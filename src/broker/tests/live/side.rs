//! One of the two brokers under comparison, with a sequence's own topics and group on it.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;

use super::observe::{Observation, describe, observe};
use super::steps::{CONNECTIONS, Filter, Message, Queue, Step, Topic};
use crate::broker::tests::rig::*;
use crate::names::{Name, dead_letter_topic, retry_topic};
use crate::net::{Clock, Network, Spawner};
use crate::operator::{Operator, QueueCounts};
use crate::wire::*;

const TOPICS: [Topic; 4] = [Topic::Main, Topic::Other, Topic::Retries, Topic::DeadLetters];
const QUEUES: [Queue; 5] = [
    (Topic::Main, 0),
    (Topic::Main, 1),
    (Topic::Other, 0),
    (Topic::Retries, 0),
    (Topic::DeadLetters, 0),
];

#[derive(Clone)]
pub struct Place {
    pub network: Rc<dyn Network>,
    pub clock: Clock,
    pub spawner: Spawner,
    pub name_server: SocketAddr,
}

impl Place {
    pub fn connect(&self, address: &str) -> Caller {
        Caller::new(self.network.clone(), self.clock.clone(), self.spawner.clone(), address)
    }

    pub fn operator(&self) -> Operator {
        let Self { network, clock, spawner, name_server } = self.clone();
        Operator::new(network, clock, spawner, [name_server], None, None)
    }
}

pub struct Side {
    operator: Operator,
    /// For every request whose connection does not matter.
    caller: Caller,
    members: [Caller; CONNECTIONS],
    /// What the broker has sent to each member.
    told: RefCell<[Vec<String>; CONNECTIONS]>,
    group: Name,
    version: Name,
}

impl Side {
    pub async fn set_up(place: &Place, group: &str, version: &str) -> Self {
        let operator = place.operator();
        let address = operator.master_address(BROKER).await.unwrap();
        let connect = || place.connect(&address);
        let (caller, members) = (connect(), std::array::from_fn(|_| connect()));
        let (group, version) = (group.into(), version.into());
        let side = Self { operator, caller, members, told: RefCell::default(), group, version };
        for (topic, count) in [(Topic::Main, 2), (Topic::Other, 1)] {
            side.operator
                .put_topic(BROKER, &side.name(topic), QueueCounts::both(count))
                .await
                .unwrap();
        }
        side
    }

    pub async fn clean_up(&self) {
        self.operator.delete_group(BROKER, &self.group).await.unwrap();
        for topic in TOPICS {
            self.operator.delete_topic(BROKER, &self.name(topic)).await.unwrap();
        }
    }

    fn name(&self, topic: Topic) -> Name {
        match topic {
            Topic::Retries => retry_topic(&self.group),
            Topic::DeadLetters => dead_letter_topic(&self.group),
            other => format!("{}-{other:?}", self.group).into(),
        }
    }

    pub async fn take(&self, step: &Step) -> Option<Observation> {
        let (caller, request) = match *step {
            Step::Disconnect(on) => {
                self.members[on].client.close_all();
                return None;
            }
            Step::Wake { ref filter, tag } => return Some(self.wake(filter, tag).await),
            Step::Heartbeat { on, .. } | Step::Unregister(on) => {
                (&self.members[on], self.request(step).await)
            }
            _ => (&self.caller, self.request(step).await),
        };
        let code = request.code;
        let mut reply = caller.call(request).await;
        self.excuse(step, &mut reply);
        Some(observe(code, &reply))
    }

    /// Removes the differences that docs/model.md lists.
    fn excuse(&self, step: &Step, reply: &mut Frame) {
        if let Step::Send(Message { delayed: true, .. }) = step {
            reply.fields.set("queueOffset", &None::<i64>);
        }
        if matches!(step, Step::Groups(_)) && self.version == "5.5.0" {
            reply.body = GroupList::default().encode();
        }
    }

    async fn ask(&self, request: Frame) -> Observation {
        observe(request.code, &self.caller.call(request).await)
    }

    async fn wake(&self, filter: &Filter, tag: &'static str) -> Observation {
        let first = (Topic::Main, 0);
        let end = self.operator.max_offset(&queue(&self.name(Topic::Main), 0)).await.unwrap();
        let reply = self.caller.call(pulling(self.pull(first, filter, long_poll(end))));
        let message = Message { queue: first, tag, size: 1, times: 0, limit: None, delayed: false };
        self.ask(self.send(&message)).await;
        // A pull that is answered without waiting races with the send.
        observe(request::PULL, &reply.await.with_field("maxOffset", 0))
    }

    async fn request(&self, step: &Step) -> Frame {
        let group = self.group.clone();
        match *step {
            Step::Send(ref message) => self.send(message),
            Step::Pull { queue, offset, count, commit, ref filter } => {
                let pull = Pull { max_messages: count, ..self.pull(queue, filter, from(offset)) };
                pulling(commit.into_iter().fold(pull, |pull, offset| committing(offset, pull)))
            }
            Step::Commit { queue, offset } => self.about(queue, commit(offset)),
            Step::Query { queue, zero } => {
                self.about(queue, query()).with_field("setZeroIfNotFound", zero)
            }
            Step::MinOffset(queue) => self.about(queue, Frame::request(request::MIN_OFFSET)),
            Step::Search { queue, future } => self
                .about(queue, Frame::request(request::OFFSET_BY_TIME))
                .with_field("timestamp", i64::from(future) << 50),
            Step::SendBack { queue, level, limit } => {
                let beyond = Record {
                    commit_log_offset: 1 << 50,
                    topic: group.clone(),
                    ..Record::default()
                };
                let last = self.records(queue).await.pop().unwrap_or(beyond);
                send_back(&last, level, 0)
                    .with_field("group", group)
                    .with_field("maxReconsumeTimes", limit)
            }
            Step::Heartbeat { client, broadcast, topics, .. } => {
                let names = TOPICS.map(|topic| self.name(topic));
                let named = names.iter().zip(topics);
                let topics: Vec<_> =
                    named.filter_map(|(name, it)| Some((&**name, it?.0, it?.1))).collect();
                let model =
                    if broadcast { MessageModel::Broadcasting } else { MessageModel::Clustering };
                heartbeat_of(&group, model, client, &topics)
            }
            Step::Unregister(_) => self.of_group(request::UNREGISTER).with_field("clientID", group),
            Step::Lock { release, client, ref queues } => {
                let mut queues: Vec<_> =
                    queues.iter().map(|&id| queue(&self.name(Topic::Main), id)).collect();
                queues.dedup();
                Frame::request(if release { request::UNLOCK } else { request::LOCK })
                    .with_json(&LockRequest { group, client_id: client.into(), queues })
            }
            _ => self.admin_request(step),
        }
    }

    fn admin_request(&self, step: &Step) -> Frame {
        let group = self.group.clone();
        match *step {
            Step::Connections => self.of_group(request::CONSUMER_CONNECTIONS),
            Step::Stats(topic) => self
                .of_group(request::CONSUME_STATS)
                .with_field("topic", topic.map(|it| self.name(it))),
            Step::Groups(topic) => {
                Frame::request(request::TOPIC_GROUPS).with_field("topic", self.name(topic))
            }
            Step::Reset { topic, latest, force } => {
                let (topic, timestamp) = (self.name(topic), -i64::from(latest));
                let reset =
                    Reset { topic, group, timestamp, force, queue_id: Some(-1), offset: None };
                Frame::request(request::RESET_OFFSET).with_header(&reset)
            }
            Step::Configure {
                retry_queues,
                notify: notify_members,
                may_broadcast,
                may_consume,
            } => {
                let config = GroupConfig {
                    group,
                    retry_queues,
                    notify_members,
                    may_broadcast,
                    may_consume,
                    max_retries: 1,
                    ..GroupConfig::default()
                };
                Frame::request(request::UPDATE_GROUP).with_json(&config)
            }
            Step::Resize { read, write } => {
                let header = UpdateTopic::of(self.name(Topic::Main), read, write);
                Frame::request(request::UPDATE_TOPIC).with_header(&header)
            }
            _ => unreachable!("{step:?} is not an admin request"),
        }
    }

    fn of_group(&self, code: i32) -> Frame {
        Frame::request(code).with_field("consumerGroup", self.group.clone())
    }

    fn about(&self, (topic, id): Queue, request: Frame) -> Frame {
        let request = request.with_field("consumerGroup", self.group.clone());
        request.with_field("topic", self.name(topic)).with_field("queueId", id)
    }

    fn pull(&self, (topic, queue_id): Queue, filter: &Filter, pull: Pull) -> Pull {
        let (group, topic) = (self.group.clone(), self.name(topic));
        let pull = Pull { group, topic, queue_id, sub_version: filter.version, ..pull };
        filter.attached.into_iter().fold(pull, |pull, expression| attaching(expression, pull))
    }

    fn send(&self, message: &Message) -> Frame {
        let properties = [
            (property::TAGS, message.tag),
            (property::DELAY, if message.delayed { "3" } else { "" }),
            (property::UNIQUE_KEY, "7F000001000000000000000000000000"),
            (property::WAIT, "true"),
            ("colour", "red"),
        ];
        let header = SendMessage {
            default_topic: Some("none".into()),
            queue_id: message.queue.1 as i32,
            born_ms: 7,
            flag: 9,
            properties: Some(Properties::from_iter(properties).text()),
            reconsume_times: Some(message.times),
            max_reconsume_times: message.limit,
            ..send(&self.name(message.queue.0))
        };
        sending(&header).with_body(vec![b'.'; message.size].into())
    }

    async fn records(&self, (topic, id): Queue) -> Vec<Record> {
        self.operator.read(&queue(&self.name(topic), id), 0).await.unwrap_or_default()
    }

    /// Whatever a real broker may change only after it has answered.
    pub async fn state(&self) -> String {
        let ends =
            QUEUES.map(|queue| self.ask(self.about(queue, Frame::request(request::MAX_OFFSET))));
        let ends = futures_util::future::join_all(ends).await;
        let members = self.ask(self.of_group(request::MEMBER_LIST)).await;
        for (index, member) in self.members.iter().enumerate() {
            let describe =
                |frame: Frame| format!("{} {:?}", frame.code, frame.json::<ResetTable>().ok());
            let requests = member.requests().await;
            self.told.borrow_mut()[index].extend(requests.into_iter().map(describe));
        }
        format!("{ends:?} {members:?} {:?}", self.told.borrow())
    }

    /// Every record, stored offset and route.
    pub async fn contents(&self) -> String {
        let mut lines = Vec::new();
        for queue in QUEUES {
            lines.extend(self.records(queue).await.iter().map(describe));
            lines.push(format!("{:?}", self.ask(self.about(queue, query())).await));
        }
        // A real name server can miss a resize, so the one topic that has them is left out.
        for topic in TOPICS.into_iter().filter(|&topic| topic != Topic::Main) {
            let route = self.operator.route(&self.name(topic)).await.unwrap();
            lines.push(format!("{:?}", route.map(|route| route.queues)));
        }
        lines.join("; ")
    }
}
