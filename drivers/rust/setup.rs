//! Turns a `start` command into the client's runtime and a consumer.

use std::env;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rocketmq_client_rust::{
    AclClientRPCHook, ClientConfig, ClientRuntime, ClientRuntimeConfig, DefaultMQPushConsumer,
    SessionCredentials, TelemetryHandle,
};
use rocketmq_model::common::consumer::consume_from_where::ConsumeFromWhere;
use rocketmq_protocol::protocol::heartbeat::message_model::MessageModel;
use rocketmq_runtime::{RuntimeConfig, RuntimeOwner};
use serde_json::Value;

use crate::{items, text};

const MIB: i64 = 1 << 20;

/// The runtime allows two listener calls per core, whatever the consumer's threads. It is told of
/// this many cores, so that `threads` holds and a verdict does not depend on the machine.
const PARALLELISM: u64 = 128;

/// Settings that the client reads from the environment, once per process.
const VARIABLES: [(&str, &str); 2] = [
    ("rebalance_interval", "rocketmq.client.rebalance.waitInterval"),
    ("lock_interval", "rocketmq.client.rebalance.lockInterval"),
];

fn vendor(start: &Value) -> impl Iterator<Item = (&str, &str)> {
    start["vendor"].as_object().into_iter().flatten().map(|(name, value)| (&name[..], text(value)))
}

/// What all consumers of a process share.
pub struct Runtime {
    pub owner: RuntimeOwner,
    clients: Arc<ClientRuntime>,
}

impl Runtime {
    pub fn new(start: &Value) -> Result<Self, Box<dyn Error>> {
        for (setting, variable) in VARIABLES {
            env::set_var(variable, start["settings"][setting].to_string());
        }
        for (variable, value) in vendor(start).filter(|(name, _)| name.contains('.')) {
            env::set_var(variable, value);
        }
        let number = |name: &str| {
            let parsed = start["vendor"][name].as_str().map(str::parse::<u64>).transpose();
            parsed.map_err(|_| format!("the vendor setting `{name}` takes a whole number"))
        };
        let cores = number("parallelism")?.unwrap_or(PARALLELISM);
        let mut config = RuntimeConfig::for_parallelism("client", cores as usize);
        config.worker_threads = 2;
        // Listeners run in this lane.
        let lane = &mut config.blocking_lane_policies.metadata_io;
        lane.queue_timeout =
            number("queue_timeout")?.map_or(lane.queue_timeout, Duration::from_millis);
        lane.task_timeout =
            number("task_timeout")?.map_or(lane.task_timeout, Duration::from_millis);
        let owner = RuntimeOwner::plan(config)?.build()?;
        let context = owner.root_context().component("client");
        let clients = ClientRuntime::try_new(
            context,
            ClientRuntimeConfig::default(),
            TelemetryHandle::noop(),
        )?;
        Ok(Self { owner, clients })
    }

    pub fn consumer(&self, start: &Value) -> Result<DefaultMQPushConsumer, Box<dyn Error>> {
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
        for (name, value) in vendor(start) {
            match name {
                "unit_name" => config.set_unit_name(value.into()),
                "parallelism" | "queue_timeout" | "task_timeout" => {}
                _ if name.contains('.') => {}
                _ => return Err(format!("the Rust driver has no vendor setting `{name}`").into()),
            }
        }
        let since = chrono::Utc::now() - chrono::Duration::milliseconds(number("start_lookback"));
        let signer = start["credentials"].as_object().map(|keys| {
            let keys =
                SessionCredentials::with_keys(text(&keys["access_key"]), text(&keys["secret_key"]));
            Arc::new(AclClientRPCHook::new(keys)) as _
        });
        Ok(DefaultMQPushConsumer::builder(self.clients.clone())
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
            .build())
    }
}
