//! A stand-in for your consumer: one member, one broker, no tags, and no reconnecting.

mod wire;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, process, thread};

use serde_json::{Value, json};
use wire::Connection;
pub use wire::Message;

const COMMIT_AND_LONG_POLL: i32 = 3;

pub struct Config {
    pub name_server: String,
    pub group: String,
    pub topics: Vec<String>,
    /// Between heartbeats, between commits, and before a message is tried again in place.
    pub period: Duration,
    /// A bug that released clients have had, for the tests to catch.
    pub ignores_refusals: bool,
    /// Returns whether the message succeeded.
    pub listener: Box<dyn Fn(&Message) -> bool + Send + Sync>,
}

pub struct Consumer {
    config: Config,
    address: String,
    broker: Mutex<Connection>,
    queues: Vec<Queue>,
    is_stopped: AtomicBool,
}

struct Queue {
    topic: String,
    id: u64,
    /// The offsets that are being consumed, and the next one to pull.
    unfinished: Mutex<BTreeSet<i64>>,
}

impl Consumer {
    pub fn start(mut config: Config) -> io::Result<Arc<Self>> {
        config.topics.push(format!("%RETRY%{}", config.group));
        let mut names = Connection::open(&config.name_server)?;
        let (mut address, mut queues) = (String::new(), Vec::new());
        for topic in &config.topics {
            let route = names.ask(wire::ROUTE, json!({"topic": topic}), "")?;
            let route: Value = serde_json::from_slice(&route.body)?;
            address = route["brokerDatas"][0]["brokerAddrs"]["0"].as_str().unwrap_or("").into();
            let ids = 0..route["queueDatas"][0]["readQueueNums"].as_u64().unwrap_or(0);
            queues.extend(ids.map(|id| Queue {
                topic: topic.clone(),
                id,
                unfinished: Mutex::default(),
            }));
        }
        let broker = Mutex::new(Connection::open(&address)?);
        let this = Arc::new(Self { config, address, broker, queues, is_stopped: false.into() });
        this.heartbeat()?;
        for index in 0..this.queues.len() {
            this.spawn(move |this| this.pull(index));
        }
        this.spawn(|this| this.keep_up());
        Ok(this)
    }

    pub fn stop(&self) -> io::Result<()> {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.commit()
    }

    fn runs(&self) -> bool {
        !self.is_stopped.load(Ordering::SeqCst)
    }

    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) -> io::Result<()> + Send + 'static) {
        let this = self.clone();
        thread::spawn(move || work(&this).inspect_err(|error| eprintln!("{error}")));
    }

    fn ask(&self, code: i32, fields: Value, body: &str) -> io::Result<wire::Reply> {
        self.broker.lock().unwrap().ask(code, fields, body)
    }

    /// A request's fields, with those that name a queue.
    fn about(&self, queue: &Queue, mut fields: Value) -> Value {
        fields["consumerGroup"] = json!(self.config.group);
        (fields["topic"], fields["queueId"]) = (json!(queue.topic), json!(queue.id));
        fields
    }

    fn keep_up(&self) -> io::Result<()> {
        while self.runs() {
            self.heartbeat()?;
            self.commit()?;
            thread::sleep(self.config.period);
        }
        Ok(())
    }

    fn heartbeat(&self) -> io::Result<()> {
        let Config { group, topics, .. } = &self.config;
        let all: Vec<_> = topics.iter().map(|it| json!({"topic": it, "subString": "*"})).collect();
        let id = format!("own@{}", process::id());
        let body = json!({"clientID": id, "consumerDataSet": [{"groupName": group, "subscriptionDataSet": all}]});
        self.ask(wire::HEARTBEAT, json!({}), &body.to_string())?;
        let members = self.ask(wire::MEMBERS, json!({"consumerGroup": group}), "")?;
        let is_alone =
            serde_json::from_slice::<Value>(&members.body)?["consumerIdList"] == json!([id]);
        if is_alone { Ok(()) } else { Err(io::Error::other("it cannot share a group")) }
    }

    fn commit(&self) -> io::Result<()> {
        for queue in &self.queues {
            if let Some(offset) = queue.commit() {
                self.ask(wire::COMMIT, self.about(queue, json!({"commitOffset": offset})), "")?;
            }
        }
        Ok(())
    }

    fn pull(self: &Arc<Self>, index: usize) -> io::Result<()> {
        let (queue, mut broker) = (&self.queues[index], Connection::open(&self.address)?);
        let stored = broker.ask(wire::QUERY_OFFSET, self.about(queue, json!({})), "")?;
        let mut next = stored.number("offset").unwrap_or(0);
        queue.unfinished.lock().unwrap().insert(next);
        while self.runs() {
            let pull = json!({
                "queueOffset": next, "commitOffset": queue.commit(), "maxMsgNums": 32,
                "sysFlag": COMMIT_AND_LONG_POLL, "suspendTimeoutMillis": 15_000, "subVersion": 0,
            });
            let reply = broker.ask(wire::PULL, self.about(queue, pull), "")?;
            for message in reply.messages()?.into_iter().filter(|_| self.runs()) {
                next = message.queue_offset + 1;
                queue.unfinished.lock().unwrap().insert(next);
                self.spawn(move |this| this.consume(&this.queues[index], &message));
            }
        }
        Ok(())
    }

    fn consume(&self, queue: &Queue, message: &Message) -> io::Result<()> {
        while !(self.config.listener)(message) && !self.send_back(message)? {
            thread::sleep(self.config.period);
        }
        queue.unfinished.lock().unwrap().remove(&message.queue_offset);
        Ok(())
    }

    fn send_back(&self, message: &Message) -> io::Result<bool> {
        let fields = json!({
            "group": self.config.group, "offset": message.commit_log_offset,
            "originTopic": message.topic, "delayLevel": 0, "maxReconsumeTimes": 16,
        });
        Ok(self.ask(wire::SEND_BACK, fields, "")?.is_success || self.config.ignores_refusals)
    }
}

impl Queue {
    fn commit(&self) -> Option<i64> {
        self.unfinished.lock().unwrap().first().copied()
    }
}
