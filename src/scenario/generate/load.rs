//! Loads: what is produced, and what the listener does with it.

use std::ops::Range;
use std::time::Duration;

use super::draft::{Draft, Sequel};
use crate::names::MessageId;
use crate::scenario::{
    Action, Capability, Compression, Mutation, Numbers, Produce, Release, Rule, Setting, Size,
    Span, Step, Until,
};

const MIB: u32 = 1 << 20;
/// Limits above these cost too much to reach.
const MOST_MESSAGES: u32 = 2500;
const MOST_BYTES: u32 = 8 * MIB;
const LARGE_BODY: u32 = 200 << 10;
/// How long the retries of one message may take, but for the rare case that climbs a user's ladder.
const RETRY_TIME: Duration = Duration::from_secs(45);
const DEFAULT_MAX_RETRIES: u32 = 16;
const FIRST_RETRY_LEVEL: u32 = 3;
const TAGS: [&str; 6] = ["paid", "shipped", "Aa", "BB", "BB", "已付"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Backlog,
    Trickle,
    /// Runs of messages that match the subscription, and runs that do not.
    Tags,
    /// Keys, properties, compression, and bodies that are empty or large.
    Oddities,
    Failures,
    Slow,
    /// Calls that hang until the round ends.
    Stuck,
    /// Calls that hang past the consume timeout.
    Expiry,
    /// Calls that hang while the cache fills to a limit.
    Overflow(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Count,
    Size,
    Span,
    TopicCount,
    TopicSize,
}

impl Limit {
    pub fn setting(self) -> Setting {
        match self {
            Self::Count => Setting::QueueMaxMessages,
            Self::Size => Setting::QueueMaxSize,
            Self::Span => Setting::MaxSpan,
            Self::TopicCount => Setting::TopicMaxMessages,
            Self::TopicSize => Setting::TopicMaxSize,
        }
    }
}

impl Draft<'_> {
    pub fn load_weights(&self) -> Vec<(u32, Load)> {
        let sweeps = !self.settings.orderly() && !self.settings.broadcasting();
        let expiry = if sweeps && self.can(Capability::Expiry) { 24 } else { 5 };
        vec![
            (8, Load::Backlog),
            (10, Load::Trickle),
            (8, Load::Tags),
            (6, Load::Oddities),
            (40, Load::Failures),
            (10, Load::Slow),
            (if self.settings.orderly() { 35 } else { 15 }, Load::Stuck),
            (expiry, Load::Expiry),
            (6, Load::Overflow(Limit::Count)),
            (2, Load::Overflow(Limit::Size)),
            (4, Load::Overflow(Limit::Span)),
            (3, Load::Overflow(Limit::TopicCount)),
            (1, Load::Overflow(Limit::TopicSize)),
        ]
    }

    /// Produces, makes sure that a consumer runs, and waits until the load has reached it.
    pub fn apply(&mut self, load: Load) -> Sequel {
        let first = self.produced;
        let sequel = match load {
            Load::Backlog => self.backlog(),
            Load::Trickle => self.trickle(),
            Load::Tags => self.tags(),
            Load::Oddities => self.oddities(),
            Load::Failures => self.failures(),
            Load::Slow => self.slow(),
            Load::Stuck => self.stuck(),
            Load::Expiry => self.expiry(),
            Load::Overflow(limit) => self.overflow(limit),
        };
        self.start_some();
        if load != Load::Tags && self.dice.chance(85) {
            self.until(Until { delivered: Some((first..first + 1).into()), ..Until::default() });
        }
        sequel
    }

    fn backlog(&mut self) -> Sequel {
        let count = self.dice.pick(&[5, 20, 31, 32, 33, 65, 100]);
        self.produce_plainly(count);
        Sequel::after(self.dice.seconds(&[0, 2, 10]), [])
    }

    fn trickle(&mut self) -> Sequel {
        let (count, period) = (self.dice.number(5..=30), self.dice.pick(&[250, 1000, 2000]));
        let step = Produce { every: Some(Span::millis(period)), ..self.wanted_messages() };
        self.produce(count, step);
        Sequel::after(self.dice.seconds(&[2, 10, 20]), [])
    }

    fn tags(&mut self) -> Sequel {
        for _ in 0..self.dice.number(2..=4) {
            let mut step = self.wanted_messages();
            if self.dice.chance(65) {
                step.tag = self.dice.maybe(85, &TAGS).map(Into::into);
            }
            let count = self.dice.pick(&[1, 2, 5, 33]);
            self.produce(count, step);
        }
        Sequel::after(self.dice.seconds(&[2, 10, 35]), [])
    }

    fn oddities(&mut self) -> Sequel {
        for _ in 0..self.dice.number(1..=3) {
            let (count, step) = (self.dice.number(1..=5), self.odd_messages());
            self.produce(count, step);
        }
        Sequel::after(self.dice.seconds(&[0, 2]), [])
    }

    fn odd_messages(&mut self) -> Produce {
        let codecs = [
            (4, Compression::Zlib),
            (self.can(Capability::Lz4).into(), Compression::Lz4),
            (self.can(Capability::Zstd).into(), Compression::Zstd),
        ];
        let properties = [("region", "华东"), ("note", "a=b; c"), ("naïve", "é"), ("trace", "1")];
        let property = self.dice.maybe(60, &properties);
        let keys = self.dice.pick(&[&[][..], &["order-1"], &["order-1", "订单"]]);
        Produce {
            keys: keys.iter().map(|&key| key.into()).collect(),
            properties: property.iter().map(|&(name, it)| (name.into(), it.into())).collect(),
            size: self.dice.maybe(50, &[1, 300, 4096, 20_000]).map(Size),
            compress: self.dice.chance(45).then(|| self.dice.weighted(&codecs)),
            ..self.wanted_messages()
        }
    }

    pub fn failures(&mut self) -> Sequel {
        let step = if self.dice.chance(20) { self.odd_messages() } else { self.wanted_messages() };
        let count = self.dice.pick(&[1, 3, 6, 12, 24]);
        let ids = self.produce(count, step);
        let mut rule = self.failing_rule();
        let attempts = self.attempts(rule.delay_level);
        let most = if attempts > 5 { 2 } else { 8 };
        rule.messages = Some(self.some_of(ids, most));
        rule.attempt = Some((1..attempts + 1).into());
        if attempts <= 3 {
            rule.takes = self.dice.maybe(35, &[1, 3, 8]).map(|it| Span::seconds(it).into());
        }
        self.scenario.listener.push(rule);
        Sequel::after(self.dice.seconds(&[3, 10, 20]), [])
    }

    fn failing_rule(&mut self) -> Rule {
        let orderly = self.settings.orderly();
        let mut rule = Rule { then: self.failure(), ..Rule::default() };
        let batch = self.number(Setting::BatchSize).unwrap_or(1);
        if !orderly && self.can(Capability::AckIndex) && self.dice.chance(batch.min(2) * 25 - 20) {
            (rule.then, rule.ack) = (Action::Succeed, Some(self.dice.number(0..=batch.min(3) - 1)));
        }
        if !orderly && self.can(Capability::DelayLevel) {
            rule.delay_level = self.dice.maybe(20, &[-1, 1, 2, 4]);
        }
        if orderly && self.can(Capability::AskSuspend) {
            rule.suspend = self.dice.maybe(25, &[1, 200, 2000]).map(Span::millis);
        }
        if self.can(Capability::Mutate) {
            rule.mutate =
                self.dice.maybe(15, &[Mutation::Body, Mutation::Topic, Mutation::Properties]);
        }
        rule
    }

    fn failure(&mut self) -> Action {
        let retry_later = self.settings.orderly() && self.can(Capability::RetryLater);
        self.dice.weighted(&[
            (5, Action::Fail),
            (self.can(Capability::Throw).into(), Action::Throw),
            (self.can(Capability::ReturnNull).into(), Action::ReturnNull),
            (retry_later.into(), Action::RetryLater),
        ])
    }

    /// How often a message fails: once or twice, or around the retry limit.
    fn attempts(&mut self, delay_level: Option<i32>) -> u32 {
        let limit = self.number(Setting::MaxRetries).unwrap_or(DEFAULT_MAX_RETRIES).min(20);
        let exhausts = self.dice.chance(if limit < 5 { 60 } else { 20 });
        let wanted =
            if exhausts { limit + self.dice.pick(&[0, 1, 1, 3]) } else { self.dice.number(1..=2) };
        let climbs = self.space.template.is_some() && self.dice.chance(5);
        let mut spent = Duration::ZERO;
        let affordable = |&attempt: &u32| {
            let level = delay_level.map_or(FIRST_RETRY_LEVEL + attempt - 1, |it| it.max(1) as u32);
            spent += match self.settings.orderly() {
                true => {
                    Duration::from_millis(self.number(Setting::SuspendTime).unwrap_or(0).into())
                }
                false if attempt > limit => Duration::ZERO,
                false => self.scenario.broker.delay_levels.delay(level),
            };
            climbs || spent <= RETRY_TIME
        };
        (1..=wanted).take_while(affordable).last().unwrap_or(1)
    }

    fn slow(&mut self) -> Sequel {
        let count = self.dice.pick(&[4, 10, 30, 90]);
        let ids = self.produce_plainly(count);
        let takes = self.dice.pick(&[200, 1000, 4000, 15_000]);
        let messages = if self.dice.chance(50) { ids.into() } else { self.some_of(ids, 3) };
        let rule = Rule { takes: Some(Span::millis(takes).into()), ..self.first_call(messages) };
        self.scenario.listener.push(rule);
        Sequel::after(self.dice.seconds(&[2, 8, 20]), [])
    }

    fn stuck(&mut self) -> Sequel {
        let count = self.dice.pick(&[2, 4, 8, 12, 40]);
        let ids = self.produce_plainly(count);
        let messages = if self.dice.chance(50) { ids.into() } else { self.some_of(ids, 3) };
        // A long poll returns within 25 s, and a broker's lock lapses after 60 s.
        let long = if self.settings.orderly() { 90 } else { 35 };
        let lasts = self.dice.seconds(&[3, 12, 35, long]);
        self.hang(messages, lasts)
    }

    fn expiry(&mut self) -> Sequel {
        let hung = self.dice.pick(&[1, 1, 2, 3, 15, 16, 17, 20, 33]);
        let step =
            if self.dice.chance(70) { self.produce_to_one_queue() } else { self.wanted_messages() };
        let count = hung + self.dice.pick(&[0, 0, 3]);
        let first = self.produce(count, step).start;
        let timeout = u64::from(self.number(Setting::ConsumeTimeout).unwrap_or(0));
        // A timeout that is not the user's own and could not be lowered is not worth the wait.
        let timeout = if self.space.template.is_some() { timeout } else { timeout.min(120_000) };
        let lasts = timeout * self.dice.pick(&[1, 2, 2, 3]) + 10_000;
        self.hang((first..first + hung).into(), Span::millis(lasts))
    }

    fn overflow(&mut self, limit: Limit) -> Sequel {
        let is_size = matches!(limit, Limit::Size | Limit::TopicSize);
        let most = if is_size { MOST_BYTES } else { MOST_MESSAGES };
        let Some(value) = self.number(limit.setting()).filter(|&value| value <= most) else {
            return self.stuck();
        };
        let mut step = self.produce_to_one_queue();
        let reply = self.number(Setting::PullBatchSize).unwrap_or(1).min(32);
        let (full, reply) = if is_size {
            step.size = Some(Size(LARGE_BODY.into()));
            step.compress = self.dice.maybe(40, &[Compression::Zlib]);
            ((value + MIB) / LARGE_BODY, reply.min(4))
        } else {
            (value, reply)
        };
        let count = full + self.dice.pick(&[0, 1, reply + 1, 2 * reply + 2, 3 * reply + 2]);
        let ids = self.produce(count, step);
        let messages = match limit {
            Limit::Span => {
                [ids.start, (ids.start + value + 1).min(ids.end - 1)].into_iter().collect()
            }
            _ => ids.into(),
        };
        // A queue whose pull loop stands still for 120 s is taken for dead.
        let lasts = self.dice.seconds(&[8, 8, 15, 30, 150]);
        self.hang(messages, lasts)
    }

    fn produce_to_one_queue(&mut self) -> Produce {
        let step = self.wanted_messages();
        let topic = self.scenario.topic_of(&step.topic).and_then(|it| self.scenario.topics.get(it));
        let Some(topic) = topic else { return step };
        let queue = (topic.queues > 1).then(|| self.dice.number(0..=topic.queues - 1));
        let everywhere = topic.brokers.is_empty() && self.scenario.broker.brokers > 1;
        let broker = everywhere.then(|| self.dice.pick(&self.scenario.broker.broker_names()));
        Produce { queue, broker, ..step }
    }

    fn hang(&mut self, messages: Numbers, lasts: Span) -> Sequel {
        let rule = Rule { then: Action::Hang, ..self.first_call(messages) };
        self.scenario.listener.push(rule);
        let then = if self.dice.chance(50) { self.failure() } else { Action::Succeed };
        let release = Step::Release(Release { then, ..Release::default() });
        Sequel::after(lasts, self.dice.chance(90).then_some(release))
    }

    fn first_call(&mut self, messages: Numbers) -> Rule {
        Rule {
            messages: Some(messages),
            attempt: Some((1..2).into()),
            when_interrupted: self.dice.maybe(10, &[Action::Fail, Action::Succeed]),
            ..Rule::default()
        }
    }

    /// A run of at most `most` of `ids`, often at their front.
    fn some_of(&mut self, ids: Range<MessageId>, most: u32) -> Numbers {
        let last = if self.dice.chance(40) { ids.start } else { ids.end - 1 };
        let first = self.dice.number(ids.start..=last);
        (first..(first + self.dice.number(1..=most)).min(ids.end)).into()
    }
}
