//! Drives the push consumer of the crate `rocketmq-client-rust`. See docs/drivers.md.

#![recursion_limit = "512"]

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, process, thread};

use rocketmq_client_rust::{
    AclClientRPCHook, ClientConfig, ClientResult, ClientRuntime, ClientRuntimeConfig,
    ConsumeConcurrentlyContext, ConsumeConcurrentlyStatus, ConsumeOrderlyContext,
    ConsumeOrderlyStatus, DefaultMQPushConsumer, MQPushConsumer, MessageListenerConcurrently,
    MessageListenerOrderly, SessionCredentials, TelemetryHandle,
};
use rocketmq_model::common::consumer::consume_from_where::ConsumeFromWhere;
use rocketmq_model::common::message::message_ext::MessageExt;
use rocketmq_protocol::protocol::heartbeat::message_model::MessageModel;
use rocketmq_runtime::{RuntimeConfig, RuntimeOwner};
use serde_json::{Value, json};

const MIB: i64 = 1 << 20;

fn hello() -> Value {
    json!({
        "type": "hello",
        "format": 1,
        "client": format!("Rust client {}", option_env!("CLIENT_VERSION").unwrap_or("unknown")),
        "clock": "wall",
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
            "shutdown_wait", "post_subscription",
        ],
        "fixed": {"rebalance_interval": 20_000, "lock_interval": 20_000},
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let owner = RuntimeOwner::plan(RuntimeConfig::default())?.build()?;
    let context = owner.root_context().component("client");
    let clients =
        ClientRuntime::try_new(context, ClientRuntimeConfig::default(), TelemetryHandle::noop())?;
    let runtime = tokio::runtime::Runtime::new()?;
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
        let commands = members.entry(text(&command["consumer"]).to_owned()).or_insert_with(|| {
            let member =
                Member { harness: harness.clone(), clients: clients.clone(), consumer: None };
            let ((sender, receiver), runtime) = (channel(), runtime.handle().clone());
            thread::spawn(move || member.serve(&runtime, receiver));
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
    clients: Arc<ClientRuntime>,
    consumer: Option<DefaultMQPushConsumer>,
}

impl Member {
    fn serve(mut self, runtime: &tokio::runtime::Handle, commands: Receiver<Value>) {
        for command in commands {
            let name = &command["consumer"];
            let answer = match runtime.block_on(Box::pin(self.obey(&command))) {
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
            (kind, _) => self.broken(&format!("`{kind}` is not a command that fits here")),
        }
        Ok(())
    }

    async fn start(&mut self, start: &Value) -> ClientResult<()> {
        if start["vendor"].as_object().is_some_and(|own| !own.is_empty()) {
            self.broken("the Rust driver takes no vendor settings");
        }
        let consumer = self.consumer.insert(configure(self.clients.clone(), start));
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

    fn broken(&self, reason: &str) -> ! {
        self.harness.send(&json!({"type": "broken", "reason": reason}));
        process::exit(1)
    }
}

fn configure(clients: Arc<ClientRuntime>, start: &Value) -> DefaultMQPushConsumer {
    let settings = &start["settings"];
    let number = |name: &str| settings[name].as_i64().unwrap_or(-1);
    let mebibytes = |name: &str| number(name).div_euclid(MIB);
    let mut config = ClientConfig::new();
    config.set_namesrv_addr(items(&start["name_servers"]).collect::<Vec<_>>().join(";").into());
    config.set_vip_channel_enabled(false);
    config.set_heartbeat_broker_interval(number("heartbeat_interval") as u32);
    config.set_persist_consumer_offset_interval(number("persist_interval") as u32);
    config.set_poll_name_server_interval(number("route_interval") as u32);
    if let Some(instance) = start["instance"].as_str() {
        config.set_instance_name(instance.into());
    }
    let since = chrono::Utc::now() - chrono::Duration::milliseconds(number("start_lookback"));
    let signer = start["credentials"].as_object().map(|keys| {
        let keys =
            SessionCredentials::with_keys(text(&keys["access_key"]), text(&keys["secret_key"]));
        Arc::new(AclClientRPCHook::new(keys)) as _
    });
    DefaultMQPushConsumer::builder(clients)
        .client_config(config)
        .consumer_group(text(&start["group"]))
        .rpc_hook(signer)
        .message_model(match text(&settings["mode"]) {
            "broadcasting" => MessageModel::Broadcasting,
            _ => MessageModel::Clustering,
        })
        .consume_from_where(match text(&settings["start_from"]) {
            "first" => ConsumeFromWhere::ConsumeFromFirstOffset,
            "last" => ConsumeFromWhere::ConsumeFromLastOffset,
            _ => ConsumeFromWhere::ConsumeFromTimestamp,
        })
        .consume_timestamp(since.format("%Y%m%d%H%M%S").to_string())
        .consume_thread_min(number("threads") as u32)
        .consume_thread_max(number("max_threads") as u32)
        .consume_message_batch_max_size(number("batch_size") as u32)
        .pull_batch_size(number("pull_batch_size") as u32)
        .pull_interval(number("pull_interval") as u64)
        .consume_timeout(number("consume_timeout") as u64 / 60_000)
        .max_reconsume_times(number("max_retries") as i32)
        .suspend_current_queue_time_millis(number("suspend_time") as u64)
        .pull_threshold_for_queue(number("queue_max_messages") as u32)
        .pull_threshold_size_for_queue(mebibytes("queue_max_size") as u32)
        .pull_threshold_for_topic(number("topic_max_messages") as i32)
        .pull_threshold_size_for_topic(mebibytes("topic_max_size") as i32)
        .consume_concurrently_max_span(number("max_span") as u32)
        .await_termination_millis_when_shutdown(number("shutdown_wait") as u64)
        .post_subscription_when_pull(settings["post_subscription"] == true)
        .build()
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
