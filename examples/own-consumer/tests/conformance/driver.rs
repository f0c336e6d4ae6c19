//! Lends the consumer to hotfire, by the protocol in docs/drivers.md.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, mem};

use own_consumer::{Config, Consumer, Message};
use serde_json::{Value, json};

const PERIOD: Duration = Duration::from_secs(5);

struct Driver {
    harness: Mutex<TcpStream>,
    /// Where each running listener call waits for its result.
    calls: Mutex<BTreeMap<u64, mpsc::Sender<bool>>>,
    last_call: AtomicU64,
}

pub fn run(address: &str) -> io::Result<()> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    let harness = Mutex::new(stream.try_clone()?);
    let driver = Arc::new(Driver { harness, calls: Mutex::default(), last_call: 0.into() });
    driver.send(json!({
        "type": "hello", "format": 1, "client": "own consumer", "clock": "own", "capabilities": [],
        "settable": [], "fixed": {"start_from": "first", "batch_size": 1, "max_retries": "unset"},
    }))?;
    let mut consumers = BTreeMap::new();
    for line in BufReader::new(stream).lines() {
        let mut command: Value = serde_json::from_str(&line?)?;
        let name = text(&command["consumer"]);
        let done = match command["type"].as_str() {
            Some("outcome") => {
                driver.end_call(&command);
                continue;
            }
            Some("start") => Consumer::start(driver.config(mem::take(&mut command)))
                .map(|consumer| drop(consumers.insert(name.clone(), consumer))),
            _ => consumers.remove(&name).map_or(Ok(()), |consumer| consumer.stop()),
        };
        driver.send(match done {
            Ok(()) => json!({"type": "done", "consumer": name}),
            Err(error) => json!({"type": "refused", "consumer": name, "reason": error.to_string()}),
        })?;
    }
    Ok(())
}

impl Driver {
    fn send(&self, report: Value) -> io::Result<()> {
        self.harness.lock().unwrap().write_all(format!("{report}\n").as_bytes())
    }

    fn config(self: &Arc<Self>, start: Value) -> Config {
        let speed = env::var("HOTFIRE_SPEED").ok().and_then(|it| it.parse().ok()).unwrap_or(1);
        let topics = start["subscriptions"].as_object().into_iter().flat_map(|it| it.keys());
        let this = self.clone();
        Config {
            name_server: text(&start["name_servers"][0]),
            group: text(&start["group"]),
            topics: topics.cloned().collect(),
            period: PERIOD / speed,
            ignores_refusals: env::args().any(|flag| flag == "--ignore-refusals"),
            listener: Box::new(move |message| this.listen(&start, message)),
        }
    }

    /// Reports one listener call, and blocks until hotfire says how it ends.
    fn listen(&self, start: &Value, message: &Message) -> bool {
        let (call, (sender, result)) =
            (self.last_call.fetch_add(1, Ordering::SeqCst), mpsc::channel());
        self.calls.lock().unwrap().insert(call, sender);
        let messages = [describe(message, &start["report_properties"])];
        let delivery = json!({"type": "delivery", "consumer": start["consumer"], "call": call, "messages": messages});
        self.send(delivery).is_ok() && result.recv() == Ok(true)
    }

    fn end_call(&self, outcome: &Value) {
        let call =
            outcome["call"].as_u64().and_then(|call| self.calls.lock().unwrap().remove(&call));
        call.map(|waiting| waiting.send(outcome["result"] == "success"));
    }
}

fn describe(message: &Message, wanted: &Value) -> Value {
    let mut properties = message.properties.clone();
    let (tag, keys) = (properties.remove("TAGS"), properties.remove("KEYS").unwrap_or_default());
    properties.retain(|name, _| wanted.as_array().is_some_and(|all| all.contains(&json!(name))));
    json!({
        "topic": message.topic, "queue_id": message.queue_id, "queue_offset": message.queue_offset,
        "commit_log_offset": message.commit_log_offset, "reconsume_times": message.reconsume_times,
        "tag": tag, "keys": Vec::from_iter(keys.split_whitespace()), "properties": properties,
        "body_length": message.body.len(), "body_crc32": crc32fast::hash(&message.body),
    })
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
