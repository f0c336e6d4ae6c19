//! What a case fixes before its first step: features, settings, servers, topics and consumers.

use std::collections::BTreeMap;

use super::disturbance::Disturbance;
use super::draft::Draft;
use super::load::{Limit, Load};
use crate::names::Name;
use crate::scenario::{
    CLIENTS_OWN_INSTANCE, Capability, Consumer, DelayLevels, FORMAT, Generation, Scenario, Setting,
    Size, Span, StartFrom, Topic,
};

/// `Aa` has the hash of `BB`.
const EXPRESSIONS: [&str; 6] = ["paid", "paid || shipped", "Aa", "Aa", "Aa||paid", "已付 || paid"];

/// Settings that any case may have, each with its chance in percent and its values.
const SUNDRY: &[(Setting, u32, &[&str])] = &[
    (Setting::StartFrom, 35, &["last", "last", "timestamp"]),
    (Setting::Threads, 25, &["1", "2", "4", "64"]),
    (Setting::BatchSize, 30, &["2", "3", "8", "32"]),
    (Setting::PullBatchSize, 20, &["1", "4", "8", "64"]),
    (Setting::PullInterval, 6, &["200ms", "1s", "3s"]),
    (Setting::ConsumeTimeout, 5, &["10s", "1m"]),
    (Setting::MaxRetries, 10, &["0", "1", "3"]),
    (Setting::QueueMaxMessages, 4, &["1", "8", "40"]),
    (Setting::MaxSpan, 3, &["1", "12"]),
    (Setting::HeartbeatInterval, 5, &["10s", "1m"]),
    (Setting::PersistInterval, 10, &["2s", "15s", "1m"]),
    (Setting::RouteInterval, 5, &["10s", "45s"]),
    (Setting::RebalanceInterval, 5, &["7s", "40s"]),
    (Setting::ShutdownWait, 10, &["2s", "15s"]),
    (Setting::PostSubscription, 8, &["true"]),
];

pub fn blank() -> Scenario {
    Scenario {
        format: FORMAT,
        name: "case".into(),
        about: String::new(),
        proves: Vec::new(),
        needs: Vec::new(),
        despite: Vec::new(),
        expect: Default::default(),
        tick: None,
        jitter: None,
        stop_grace: None,
        topics: [("orders".into(), Topic::default())].into(),
        broker: Default::default(),
        consumer: Default::default(),
        consumers: BTreeMap::new(),
        listener: Vec::new(),
        steps: Vec::new(),
    }
}

impl Draft<'_> {
    pub fn set_up(&mut self) {
        let tick = self.dice.weighted(&[(7, 250), (1, 200), (2, 100)]);
        self.scenario.tick = Some(Span::millis(tick));
        match &self.space.template {
            Some(template) => self.copy(template),
            None => self.choose_mode(),
        }
        self.pin();
        self.choose_features();
        if self.space.template.is_none() {
            self.choose_settings();
            self.choose_servers();
            self.pin();
            self.choose_topics();
            self.choose_consumers();
        } else if self.scenario.consumers.is_empty() {
            self.name_consumers();
        }
        self.pin();
        self.members = self.scenario.members();
    }

    fn copy(&mut self, template: &Scenario) {
        let it = &mut self.scenario;
        it.tick = template.tick.or(it.tick);
        (it.topics, it.broker) = (template.topics.clone(), template.broker.clone());
        (it.consumer, it.consumers) = (template.consumer.clone(), template.consumers.clone());
        for member in template.members() {
            it.consumers.entry(member.name).or_default();
        }
    }

    fn pin(&mut self) {
        self.space.overrides.apply(&mut self.scenario);
        self.settings = self.space.declaration.effective(&self.scenario.consumer);
    }

    fn choose_mode(&mut self) {
        let flags = [
            (Capability::Broadcasting, 20, "mode", "broadcasting"),
            (Capability::OrderlyListener, 30, "orderly", "true"),
        ];
        for (capability, percent, setting, value) in flags {
            if self.dice.chance(percent) && self.can(capability) {
                self.scenario.consumer.set(setting, value).ok();
            }
        }
    }

    fn choose_features(&mut self) {
        let (loads, disturbances) = (self.load_weights(), self.disturbance_weights());
        for _ in 0..self.dice.number(1..=2) {
            self.loads.push(self.dice.weighted(&loads));
        }
        for _ in 0..self.dice.weighted(&[(3, 0), (7, 1), (7, 2), (3, 3)]) {
            self.disturbances.push(self.dice.weighted(&disturbances));
        }
    }

    /// Gives a setting one of `values`, with a chance in percent, if the client can take it.
    fn vary(&mut self, setting: Setting, percent: u32, values: &[&str]) {
        let value = self.dice.maybe(percent, values);
        if let Some(value) = value.filter(|_| self.space.declaration.settable.contains(&setting)) {
            let outcome = self.scenario.consumer.set(setting.into(), value);
            debug_assert_eq!(outcome, Ok(()));
        }
    }

    fn choose_settings(&mut self) {
        SUNDRY.iter().for_each(|&(setting, percent, values)| self.vary(setting, percent, values));
        if self.scenario.consumer.start_from() == Some(StartFrom::Timestamp) {
            self.vary(Setting::StartLookback, 60, &["0s", "10s", "40s"]);
        }
        if self.settings.orderly() {
            self.vary(Setting::SuspendTime, 30, &["10ms", "500ms", "3s"]);
            self.vary(Setting::LockInterval, 10, &["5s", "25s"]);
        }
        for load in self.loads.clone() {
            self.bring_within_reach(load);
        }
        if !self.can(Capability::FineTimeout) {
            self.pin();
            let rounded = self.settings.get(Setting::ConsumeTimeout);
            let asked = self.scenario.consumer.0.get_mut(&Setting::ConsumeTimeout);
            asked.zip(rounded).into_iter().for_each(|(asked, rounded)| *asked = rounded);
        }
    }

    fn bring_within_reach(&mut self, load: Load) {
        match load {
            Load::Failures => self.vary(Setting::MaxRetries, 55, &["0", "1", "2", "3"]),
            Load::Expiry => {
                self.vary(Setting::ConsumeTimeout, 100, &["5s", "10s", "10s", "20s", "1m"]);
                self.vary(Setting::Threads, 60, &["1", "2", "17", "64", "64"]);
            }
            Load::Overflow(limit) => {
                self.vary(Setting::PullBatchSize, 70, &["4", "8"]);
                let values: &[_] = match limit {
                    Limit::Count | Limit::Span => &["5", "16", "40"],
                    Limit::TopicCount => &["30", "60"],
                    Limit::Size => &["1MiB"],
                    Limit::TopicSize => &["3MiB"],
                };
                self.vary(limit.setting(), 100, values);
            }
            _ => {}
        }
    }

    fn choose_servers(&mut self) {
        let disturbed = self.disturbances.contains(&Disturbance::Server);
        let fails_over = self.disturbances.contains(&Disturbance::Failover);
        let resets = self.disturbances.contains(&Disturbance::Reset);
        let has_preference = self.scenario.consumer.start_from().is_some();
        let (dice, broker) = (&mut *self.dice, &mut self.scenario.broker);
        if dice.chance(88) {
            broker.delay_levels = DelayLevels::uniform(1);
        }
        broker.generation = dice.maybe(if resets { 50 } else { 12 }, &[Generation::Four]);
        broker.brokers += u8::from(dice.chance(if disturbed { 35 } else { 12 }));
        broker.slave = dice.chance(if disturbed { 25 } else { 4 });
        if fails_over {
            broker.brokers += dice.weighted(&[(6, 0), (3, 1), (1, 2)]);
            broker.slaves = dice.weighted(&[(1, 0), (8, 1), (1, 2)]);
        }
        broker.name_servers += u8::from(dice.chance(if disturbed || fails_over { 25 } else { 3 }));
        broker.long_polling = !dice.chance(2);
        // A broker starts a new group at 0 while a queue is in memory, whatever the client prefers.
        broker.cold_reads = dice.chance(if has_preference { 50 } else { 6 });
        broker.notify_members = !dice.chance(8);
        broker.create_retry_topics = !dice.chance(if has_preference { 25 } else { 8 });
        broker.retry_queues += u32::from(dice.chance(4));
        if let Some(most) = dice.maybe(8, &[1, 3, 10]) {
            broker.reply_max_messages = most;
        }
        if dice.chance(3) {
            broker.reply_max_size = Size(1024);
        }
        if dice.chance(5) {
            broker.offset_flush_interval = Span::seconds(60);
        }
    }

    fn choose_topics(&mut self) {
        let shared = self.disturbances.iter().any(|it| it.needs_company());
        let alone = if shared { 1 } else { 9 };
        let queues = self.dice.weighted(&[(alone, 1), (6, 2), (3, 3), (2, 4), (1, 7)]);
        self.scenario.topics.insert("orders".into(), Topic { queues, ..Topic::default() });
        let resubscribes = self.disturbances.contains(&Disturbance::Resubscribe);
        if self.dice.chance(if resubscribes { 80 } else { 10 }) {
            let brokers = self.dice.maybe(30, &self.scenario.broker.broker_names());
            let topic = Topic {
                queues: self.dice.number(1..=2),
                brokers: brokers.into_iter().collect(),
                exists: !(self.disturbances.contains(&Disturbance::Topology)
                    && self.dice.chance(40)),
                ..Topic::default()
            };
            self.scenario.topics.insert("refunds".into(), topic);
        }
    }

    fn name_consumers(&mut self) {
        let least = if self.disturbances.iter().any(|it| it.needs_company()) { 2 } else { 1 };
        let count = self.dice.weighted(&[(14, 1), (5, 2), (1, 3)]).max(least);
        let names = ["a", "b", "c"].into_iter().take(count);
        self.scenario.consumers = names.map(|name| (name.into(), Consumer::default())).collect();
    }

    fn choose_consumers(&mut self) {
        self.name_consumers();
        let filters = self.loads.contains(&Load::Tags) || self.dice.chance(6);
        let usual = Consumer {
            instance: self.dice.maybe(15, &[CLIENTS_OWN_INSTANCE.into()]),
            subscribe: filters.then(|| self.subscriptions()),
            ..Consumer::default()
        };
        self.scenario.consumers.values_mut().for_each(|consumer| *consumer = usual.clone());
        if self.scenario.consumers.len() > 1 && self.dice.chance(20) {
            let odd = self.odd_one(usual);
            self.scenario.consumers.insert("b".into(), odd);
        }
    }

    fn subscriptions(&mut self) -> BTreeMap<Name, Name> {
        let topics = self.scenario.topics.keys();
        topics.map(|topic| (topic.clone(), self.dice.pick(&EXPRESSIONS).into())).collect()
    }

    /// A second consumer that differs from the first. Some differences are users' mistakes.
    fn odd_one(&mut self, mut consumer: Consumer) -> Consumer {
        match self.dice.number(1..=10) {
            1..=3 => consumer.group = Some("auditors".into()),
            4..=6 if self.can(Capability::SharedProcess) => {
                (consumer.group, consumer.process) = (Some("auditors".into()), Some("a".into()));
            }
            7 => consumer.subscribe = Some(self.subscriptions()),
            8 if self.can(Capability::InstanceName) => consumer.instance = Some("a".into()),
            _ => {
                let shared = std::mem::take(&mut self.scenario.consumer);
                self.vary(Setting::BatchSize, 60, &["1", "4"]);
                self.vary(Setting::MaxRetries, 60, &["1", "4"]);
                consumer.settings = std::mem::replace(&mut self.scenario.consumer, shared);
            }
        }
        consumer
    }
}
