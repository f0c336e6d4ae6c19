//! Files that people take for a scenario: a broker.conf, or a Spring application's settings.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::{Consumer, Overrides, Scenario, Setting, Topic};
use crate::input::{Source, flat_settings};
use crate::names::Name;

const OF_BROKERS: [&str; 6] =
    ["brokerName", "brokerClusterName", "brokerId", "brokerRole", "flushDiskType", "namesrvAddr"];
/// What the scenario has where the file names no topic.
const SOME_TOPIC: &str = "orders";
const BLANK: &str = r#"{"format": 1, "name": "production", "topics": {}, "steps": []}"#;

pub struct Foreign {
    /// What the file is, such as `a broker's configuration`.
    pub what: &'static str,
    /// What its owner must add.
    pub lacks: &'static str,
    /// A valid one, with what could be taken from the file.
    pub scenario: Scenario,
}

impl Foreign {
    /// Nothing if `source` is meant to be a scenario, or is of no kind that is known.
    pub fn recognise(source: &Source) -> Option<Self> {
        let entries = flat_settings(&source.text);
        let has = |test: fn(&str) -> bool| entries.iter().any(|(key, _)| test(key));
        let tops = || source.text.lines().filter_map(|line| Some(line.split_once(':')?.0));
        if tops().any(|key| ["format", "steps", "topics"].contains(&key)) {
            return None;
        }
        let file = source.name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let blank: Scenario = serde_json::from_str(BLANK).ok()?;
        if has(|key| key.starts_with("spring.") || key.starts_with("rocketmq."))
            || file.starts_with("application")
        {
            Some(Self {
                what: "the settings of a Spring application",
                lacks: "each topic's number of queues, and what your listeners' annotations say",
                scenario: of_spring(blank, &entries),
            })
        } else if has(|key| OF_BROKERS.contains(&key)) || file.starts_with("broker") {
            Some(Self {
                what: "a broker's configuration",
                lacks: "your topics, and your consumers' settings under `consumer`",
                scenario: of_broker(blank, &entries),
            })
        } else {
            None
        }
    }
}

/// Keeps a change only if the scenario stays valid, which it does not with a placeholder in it.
fn attempt(scenario: &mut Scenario, change: impl FnOnce(&mut Scenario)) {
    let mut changed = scenario.clone();
    change(&mut changed);
    if changed != *scenario && changed.validate().is_ok() {
        *scenario = changed;
    }
}

fn some_topic() -> BTreeMap<Name, Topic> {
    [(SOME_TOPIC.into(), Topic { queues: 4, ..Topic::default() })].into()
}

fn of_broker(blank: Scenario, entries: &[(String, String)]) -> Scenario {
    let mut scenario = Scenario { topics: some_topic(), ..blank };
    for (key, value) in entries {
        let mut overrides = Overrides::default();
        if overrides.set(&format!("broker.{key}"), value).is_ok() {
            attempt(&mut scenario, |it| overrides.apply(it));
        }
    }
    scenario
}

/// Spring takes `pull-batch-size`, `pull_batch_size` and `pullBatchSize` for one key.
fn relaxed(key: &str) -> String {
    key.replace(['-', '_'], "").to_ascii_lowercase()
}

/// The consumer that a key of rocketmq-spring or of Spring Cloud Stream is about, and its last part.
fn about_consumer(key: &str) -> Option<(&str, String)> {
    let parts = Vec::from_iter(key.split('.'));
    let name = match parts[..] {
        _ if parts.contains(&"producer") => return None,
        ["rocketmq", kind, _] if relaxed(kind).ends_with("consumer") => kind,
        ["spring", "cloud", "stream", "bindings", binding, _, ..]
        | ["spring", "cloud", "stream", "rocketmq", "bindings", binding, _, ..] => binding,
        _ => return None,
    };
    let is_output = name.contains("-out-") || name.starts_with("output");
    (!is_output).then_some((name, relaxed(parts.last()?)))
}

fn of_spring(blank: Scenario, entries: &[(String, String)]) -> Scenario {
    let mut by_consumer = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (key, value) in entries {
        if let Some((name, key)) = about_consumer(key) {
            by_consumer.entry(Name::from(name)).or_default().entry(key).or_insert(value.as_str());
        }
    }
    let mut scenario = blank;
    for (name, own) in by_consumer {
        let any = |keys: &[&str]| keys.iter().find_map(|&key| own.get(key).copied());
        let topic = any(&["topic", "destination"]).filter(|it| !it.contains("${"));
        let topic = Name::from(topic.unwrap_or(SOME_TOPIC));
        let subscribing = |tags: &str| Some([(topic.clone(), tags.into())].into());
        attempt(&mut scenario, |it| {
            it.topics.insert(topic.clone(), Topic { queues: 4, ..Topic::default() });
            let consumer = Consumer { subscribe: subscribing("*"), ..Consumer::default() };
            it.consumers.insert(name.clone(), consumer);
        });
        let mut edit = |change: &dyn Fn(&mut Consumer)| {
            attempt(&mut scenario, |it| it.consumers.get_mut(&name).into_iter().for_each(change))
        };
        edit(&|it| it.group = any(&["group"]).map(Name::from));
        if let Some(tags) = any(&["selectorexpression", "subscription", "tags"]) {
            edit(&|it| it.subscribe = subscribing(tags));
        }
        for setting in Setting::iter() {
            let key = setting.definition().java_name.unwrap_or(setting.into());
            if let Some(value) = own.get(&relaxed(key)) {
                edit(&|it| drop(it.settings.set(key, value)));
            }
        }
    }
    if scenario.topics.is_empty() {
        scenario.topics = some_topic();
    }
    scenario
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::parse;

    #[track_caller]
    fn gives(file: &str, text: &str, keys: &str) {
        let found = Foreign::recognise(&Source::new(file, text)).unwrap().scenario;
        assert_eq!(
            found,
            parse(&format!("{{format: 1, name: production, steps: [], {keys}}}")).unwrap()
        );
        assert_eq!(parse(&found.to_yaml()).unwrap(), found);
    }

    #[test]
    fn a_broker_conf_gives_the_settings_that_a_scenario_has() {
        let text = "# ours\nbrokerName = a\nnamesrvAddr=10.0.0.1:9876\nmessageDelayLevel=1s 5s\n\
                    #longPollingEnable=false\nflushConsumerOffsetInterval=2000\nretryQueueNums=0\n";
        let broker = "broker: {delay_levels: 1s 5s, offset_flush_interval: 2s}";
        gives("a.properties", text, &format!("topics: {{orders: {{queues: 4}}}}, {broker}"));
    }

    #[test]
    fn springs_two_syntaxes_give_the_same_consumer_and_no_secret() {
        let properties = "rocketmq.consumer.group=billing\nrocketmq.consumer.topic=payments\n\
                          rocketmq.consumer.secret-key=hush\nrocketmq.producer.group=out\n\
                          rocketmq.consumer.selector-expression=paid\nrocketmq.consumer.pullBatchSize=10";
        let yaml = "server: {port: 80}\n---\nrocketmq:\n  producer: {group: out}\n  consumer:\n    \
                    {group: billing, topic: payments, selectorExpression: paid, pull-batch-size: 10}";
        let keys = "topics: {payments: {queues: 4}}, consumers: {consumer: \
                    {group: billing, subscribe: {payments: paid}, settings: {pull_batch_size: 10}}}";
        gives("prod.properties", properties, keys);
        gives("prod.yml", yaml, keys);
    }

    #[test]
    fn a_stream_binding_is_a_consumer_unless_it_sends_and_a_placeholder_is_left_out() {
        let yaml = "spring.cloud.stream:
          bindings: {pay-in-0: {destination: payments, group: '${GROUP}'}, pay-out-0: {destination: log}}
          rocketmq.bindings.pay-in-0.consumer.push: {orderly: true, maxReconsumeTimes: 3}";
        let keys = "topics: {payments: {queues: 4}}, consumers: {pay-in-0: \
                    {subscribe: {payments: '*'}, settings: {orderly: true, max_retries: 3}}}";
        gives("prod.yml", yaml, keys);
        gives("application.yml", "version: @version@", "topics: {orders: {queues: 4}}");
    }

    #[test]
    fn a_scenario_with_a_mistake_is_not_foreign() {
        for (file, text) in [("application.yaml", "format: 1\nnmae: x"), ("x.yaml", "a: b")] {
            assert!(Foreign::recognise(&Source::new(file, text)).is_none(), "{text}");
        }
    }
}
