//! Drives the push consumer of the crate `rocketmq-client-rust`. See docs/drivers.md.

#![recursion_limit = "512"]

mod setup;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{env, process, thread};

use rocketmq_client_rust::{
    ClientResult, ConsumeConcurrentlyContext, ConsumeConcurrentlyStatus, ConsumeOrderlyContext,
    ConsumeOrderlyStatus, DefaultMQPushConsumer, MQPushConsumer, MessageListenerConcurrently,
    MessageListenerOrderly,
};
use rocketmq_model::common::message::message_ext::MessageExt;
use serde_json::{Value, json};
use setup::Runtime;

/// The first `start` configures it.
static RUNTIME: OnceLock<Runtime> = OnceLock::new();

fn hello() -> Value {
    json!({
        "type": "hello",
        "format": 1,
        "client": format!("Rust client {}", option_env!("CLIENT_VERSION").unwrap_or("unknown")),
        "clock": "preload",
        "capabilities": [
            "broadcasting", "orderly_listener", "expiry", "ask_suspend", "throw", "subscribe",
            "unsubscribe", "suspend", "shared_process", "restart_in_process", "instance_name",
            "lz4", "zstd", "acl",
        ],
        "settable": [
            "start_from", "start_lookback", "threads", "max_threads", "batch_size",
            "pull_batch_size", "pull_interval", "consume_timeout", "max_retries", "suspend_time",
            "queue_max_messages", "queue_max_size", "topic_max_messages", "topic_max_size",
            "max_span", "heartbeat_interval", "persist_interval", "route_interval",
            "shutdown_wait", "post_subscription", "rebalance_interval", "lock_interval",
        ],
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(filter) = env::var("HOTFIRE_CLIENT_LOG") {
        tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).init();
    }
    let socket = TcpStream::connect(env::var("HOTFIRE_DRIVER_ADDR")?)?;
    socket.set_nodelay(true)?;
    let harness = Arc::new(Harness {
        socket: Mutex::new(socket.try_clone()?),
        calls: Mutex::default(),
        last_call: AtomicU64::new(0),
    });
    harness.send(&hello());
    let mut members = BTreeMap::new();
    for line in BufReader::new(socket).lines().map_while(Result::ok) {
        let command: Value = serde_json::from_str(&line)?;
        if command["type"] == "outcome" {
            harness.finish(command);
            continue;
        }
        let runtime =
            RUNTIME.get_or_init(|| Runtime::new(&command).unwrap_or_else(|it| harness.broken(it)));
        let commands = members.entry(text(&command["consumer"]).to_owned()).or_insert_with(|| {
            let member = Member { harness: harness.clone(), runtime, consumer: None };
            let (sender, receiver) = channel();
            thread::spawn(move || member.serve(receiver));
            sender
        });
        commands.send(command)?;
    }
    // The client's tasks must not outlast the conversation.
    process::exit(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().map(text)
}

/// The connection, and the listener calls that wait for an outcome on it.
struct Harness {
    socket: Mutex<TcpStream>,
    calls: Mutex<BTreeMap<u64, Sender<Value>>>,
    last_call: AtomicU64,
}

impl Harness {
    fn send(&self, report: &Value) {
        let mut socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        if socket.write_all(format!("{report}\n").as_bytes()).is_err() {
            process::exit(0);
        }
    }

    fn broken(&self, reason: impl ToString) -> ! {
        self.send(&json!({"type": "broken", "reason": reason.to_string()}));
        process::exit(1)
    }

    fn deliver(&self, consumer: &Value, messages: Vec<Value>) -> Value {
        let call = self.last_call.fetch_add(1, Ordering::Relaxed);
        let (sender, outcome) = channel();
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).insert(call, sender);
        self.send(
            &json!({"type": "delivery", "consumer": consumer, "call": call, "messages": messages}),
        );
        outcome.recv().unwrap_or_default()
    }

    fn finish(&self, outcome: Value) {
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(waiting) = outcome["call"].as_u64().and_then(|call| calls.remove(&call)) {
            let _ = waiting.send(outcome);
        }
    }
}

/// One named consumer. Its commands run in order, beside the reading of outcomes.
struct Member {
    harness: Arc<Harness>,
    runtime: &'static Runtime,
    consumer: Option<DefaultMQPushConsumer>,
}

impl Member {
    fn serve(mut self, commands: Receiver<Value>) {
        for command in commands {
            let name = &command["consumer"];
            let answer = match self.runtime.owner.block_on(Box::pin(self.obey(&command))) {
                Ok(()) => json!({"type": "done", "consumer": name}),
                Err(why) => json!({"type": "refused", "consumer": name, "reason": why.to_string()}),
            };
            self.harness.send(&answer);
        }
    }

    async fn obey(&mut self, command: &Value) -> ClientResult<()> {
        let topic = text(&command["topic"]);
        match (text(&command["type"]), &mut self.consumer) {
            ("start", _) => self.start(command).await?,
            ("subscribe", Some(it)) => it.subscribe(topic, text(&command["tags"])).await?,
            ("unsubscribe", Some(it)) => it.unsubscribe(topic).await,
            ("suspend", Some(it)) => it.suspend().await,
            ("resume", Some(it)) => it.resume().await,
            ("stop", Some(it)) => it.shutdown().await,
            (kind, _) => self.harness.broken(format!("`{kind}` is not a command that fits here")),
        }
        Ok(())
    }

    async fn start(&mut self, start: &Value) -> ClientResult<()> {
        let consumer = self.runtime.consumer(start).unwrap_or_else(|it| self.harness.broken(it));
        let consumer = self.consumer.insert(consumer);
        for (topic, tags) in start["subscriptions"].as_object().into_iter().flatten() {
            consumer.subscribe(topic.as_str(), text(tags)).await?;
        }
        let listener = Listener { harness: self.harness.clone(), start: start.clone() };
        if start["settings"]["orderly"] == true {
            consumer.register_message_listener_orderly(listener);
        } else {
            consumer.register_message_listener_concurrently(listener);
        }
        consumer.start().await
    }
}

struct Listener {
    harness: Arc<Harness>,
    start: Value,
}

impl Listener {
    fn deliver(&self, batch: &[&MessageExt]) -> Value {
        let messages = batch.iter().map(|message| self.describe(message)).collect();
        let outcome = self.harness.deliver(&self.start["consumer"], messages);
        assert!(outcome["result"] != "throw", "the scenario makes this listener panic");
        outcome
    }

    fn describe(&self, message: &MessageExt) -> Value {
        let all: BTreeMap<&str, &str> = message
            .properties()
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        let properties: BTreeMap<_, _> = items(&self.start["report_properties"])
            .filter_map(|it| all.get_key_value(it))
            .collect();
        let keys: Vec<_> = all.get("KEYS").unwrap_or(&"").split_whitespace().collect();
        let body = message.body().unwrap_or_default();
        json!({
            "topic": message.topic().as_str(),
            "queue_id": message.queue_id(),
            "queue_offset": message.queue_offset(),
            "commit_log_offset": message.commit_log_offset(),
            "reconsume_times": message.reconsume_times(),
            "tag": all.get("TAGS"),
            "keys": keys,
            "properties": properties,
            "body_length": body.len(),
            "body_crc32": crc32fast::hash(&body),
        })
    }
}

impl MessageListenerConcurrently for Listener {
    fn consume_message(
        &self,
        batch: &[&MessageExt],
        _: &ConsumeConcurrentlyContext,
    ) -> ClientResult<ConsumeConcurrentlyStatus> {
        Ok(match text(&self.deliver(batch)["result"]) {
            "success" => ConsumeConcurrentlyStatus::ConsumeSuccess,
            _ => ConsumeConcurrentlyStatus::ReconsumeLater,
        })
    }
}

impl MessageListenerOrderly for Listener {
    fn consume_message(
        &self,
        batch: &[&MessageExt],
        context: &mut ConsumeOrderlyContext,
    ) -> ClientResult<ConsumeOrderlyStatus> {
        let outcome = self.deliver(batch);
        if let Some(pause) = outcome["suspend_ms"].as_i64() {
            context.set_suspend_current_queue_time_millis(pause);
        }
        Ok(match text(&outcome["result"]) {
            "success" => ConsumeOrderlyStatus::Success,
            _ => ConsumeOrderlyStatus::SuspendCurrentQueueAMoment,
        })
    }
}
