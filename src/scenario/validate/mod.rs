//! Everything about a scenario that its types cannot say.

mod names;
mod steps;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{
    Action, Member, Numbers, Rule, Scenario, Setting, Settings, Size, Span, Step, unknown,
};
use crate::input::{Invalid, Place};
use crate::names::Name;

const MOST_TOPICS: usize = 64;
const MOST_QUEUES: u32 = 1024;
const MOST_CONSUMERS: usize = 64;
const MOST_RULES: usize = 10_000;
const MOST_STEPS: usize = 10_000;
const TICKS: RangeInclusive<Span> = Span::millis(1)..=Span::seconds(1);

type Checked<T = ()> = Result<T, Invalid>;

impl Scenario {
    /// Finds the first thing that is unknown, contradictory or past a limit.
    pub fn validate(&self) -> Result<(), Invalid> {
        names::label(&Place::of("name"), "scenario", &self.name)?;
        within(&Place::of("steps"), "the number of steps", self.steps.len(), 0..=MOST_STEPS)?;
        within(&Place::of("listener"), "the number of rules", self.listener.len(), 0..=MOST_RULES)?;
        within(&Place::of("topics"), "the number of topics", self.topics.len(), 1..=MOST_TOPICS)?;
        self.tick.map_or(Ok(()), |tick| within(&Place::of("tick"), "`tick`", tick, TICKS))?;
        let context = Context::new(self);
        context.broker()?;
        context.topics()?;
        context.consumers()?;
        for (index, rule) in self.listener.iter().enumerate() {
            context.rule(&Place::of("listener").join(index), rule)?;
        }
        context.steps()
    }
}

struct Context<'a> {
    scenario: &'a Scenario,
    members: Vec<Member>,
    /// What counts and waits follow.
    settings: Settings,
    /// How many messages are produced in all.
    messages: u64,
    /// The most queues that each topic ever has.
    queues: BTreeMap<&'a Name, u32>,
}

impl<'a> Context<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let settings = scenario.consumer.or_defaults();
        let topics = scenario.topics.iter();
        let mut queues: BTreeMap<_, _> =
            topics.map(|(name, it)| (name, it.queues.max(it.read_queues.unwrap_or(0)))).collect();
        let (messages, _) = scenario.volume();
        for step in &scenario.steps {
            if let Step::Resize(resize) = step
                && let Some(most) =
                    scenario.topic_of(&resize.topic).and_then(|it| queues.get_mut(it))
            {
                *most = resize.queues.max(resize.read_queues.unwrap_or(0)).max(*most);
            }
        }
        Self { scenario, members: scenario.members(), settings, messages, queues }
    }

    fn broker(&self) -> Checked {
        let (broker, at) = (&self.scenario.broker, Place::of("broker"));
        let count =
            |key, value: u32, most| within(&at.join(key), format!("`{key}`"), value, 1..=most);
        count("brokers", broker.brokers.into(), 2)?;
        count("name_servers", broker.name_servers.into(), 2)?;
        count("retry_queues", broker.retry_queues, MOST_QUEUES)?;
        count("reply_max_messages", broker.reply_max_messages, 1024)?;
        count("cold_reply_max_messages", broker.cold_reply_max_messages, 1024)?;
        let size =
            |key, value| within(&at.join(key), format!("`{key}`"), value, Size(1)..=Size(8 << 20));
        size("reply_max_size", broker.reply_max_size)?;
        size("cold_reply_max_size", broker.cold_reply_max_size)?;
        let (key, range) = ("offset_flush_interval", Span::millis(100)..=Span::seconds(24 * 3600));
        within(&at.join(key), format!("`{key}`"), broker.offset_flush_interval, range)
    }

    fn topics(&self) -> Checked {
        for (name, topic) in &self.scenario.topics {
            let at = Place::of("topics").join(name);
            names::topic(&at, name)?;
            queue_counts(&at, topic.queues, topic.read_queues)?;
            let brokers = self.scenario.broker.broker_names();
            for (index, broker) in topic.brokers.iter().enumerate() {
                one_of(&at.join("brokers").join(index), "broker", broker, &brokers)?;
            }
        }
        Ok(())
    }

    fn consumers(&self) -> Checked {
        let count = self.members.len();
        within(&Place::of("consumers"), "the number of consumers", count, 0..=MOST_CONSUMERS)?;
        for (index, member) in self.members.iter().enumerate() {
            let at = self.place_of(member);
            names::label(&at, "consumer", &member.name)?;
            names::label(&at.join("process"), "process", &member.process)?;
            names::group(&at.join("group"), &member.group)?;
            if let Some(instance) = &member.instance {
                names::label(&at.join("instance"), "instance", instance)?;
            }
            for (topic, tags) in &member.subscriptions {
                let at = at.join("subscribe").join(topic);
                self.topic(&at, topic)?;
                names::tag_expression(&at, tags)?;
            }
            self.threads(&at, member)?;
            let together = |it: &&Member| it.process == member.process && it.group == member.group;
            if let Some(other) = self.members.iter().take(index).find(together) {
                return Err(at.join("process").invalid(format!(
                    "`{}` and `{}` are both of group `{}` in process `{}`, which clients refuse",
                    other.name, member.name, member.group, member.process
                )));
            }
        }
        Ok(())
    }

    /// Where a consumer is declared, or else where it is first started.
    fn place_of(&self, member: &Member) -> Place {
        let starts =
            |step: &Step| matches!(step, Step::Start(it) | Step::Launch(it) if *it == member.name);
        match self.scenario.steps.iter().position(starts) {
            Some(index) if self.scenario.consumers.is_empty() => Place::of("steps").join(index),
            _ => Place::of("consumers").join(&member.name),
        }
    }

    fn threads(&self, at: &Place, member: &Member) -> Checked {
        let settings = member.settings.or_defaults();
        let number = |setting| settings.number(setting).unwrap_or(0);
        let (least, most) = (number(Setting::Threads), number(Setting::MaxThreads));
        let at = match self.scenario.consumer.get(Setting::MaxThreads) {
            Some(_) => Place::of("consumer").join(Setting::MaxThreads),
            None => at.join("settings").join(Setting::MaxThreads),
        };
        let cause = format_args!("`max_threads` is {most}, below `threads`, which is {least}");
        at.require(least <= most, cause)
    }

    fn rule(&self, at: &Place, rule: &Rule) -> Checked {
        self.some_consumer(at, &rule.consumer)?;
        self.produced(&at.join("messages"), &rule.messages)?;
        let only_zero = rule.attempt.as_ref().is_some_and(|it| it.0.iter().all(|it| it.end <= 1));
        at.join("attempt").require(!only_zero, "attempts count from 1")?;
        let acks = rule.ack.is_none() || rule.then == Action::Succeed;
        at.join("ack").require(acks, "`ack` goes with `then: succeed`")?;
        rule.ack.map_or(Ok(()), |ack| within(&at.join("ack"), "`ack`", ack, 0..=1024))?;
        let ends = rule.when_interrupted != Some(Action::Hang);
        at.join("when_interrupted").require(ends, "leave `when_interrupted` out to go on hanging")
    }

    fn consumer(&self, at: &Place, name: &Name) -> Checked<&Member> {
        let names = self.members.iter().map(|member| member.name.as_str());
        let found = self.members.iter().find(|member| member.name == *name);
        found.ok_or_else(|| at.invalid(unknown("consumer", name, names)))
    }

    fn some_consumer(&self, at: &Place, name: &Option<Name>) -> Checked {
        name.iter().try_for_each(|name| self.consumer(&at.join("consumer"), name).map(drop))
    }

    fn topic(&self, at: &Place, name: &Name) -> Checked {
        one_of(at, "topic", name, self.scenario.topics.keys())
    }

    fn produced(&self, at: &Place, messages: &Option<Numbers>) -> Checked {
        let Some(messages) = messages else { return Ok(()) };
        let exists = messages.0.iter().any(|range| u64::from(range.start) < self.messages);
        let count = self.messages;
        let cause =
            format_args!("no message is `{messages}`: the steps produce {count}, from 0 on");
        at.require(exists, cause)
    }
}

fn queue_counts(at: &Place, queues: u32, read_queues: Option<u32>) -> Checked {
    within(&at.join("queues"), "`queues`", queues, 1..=MOST_QUEUES)?;
    within(&at.join("read_queues"), "`read_queues`", read_queues.unwrap_or(1), 0..=MOST_QUEUES)
}

fn within<T: PartialOrd + Display>(
    at: &Place,
    what: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Checked {
    let (least, most) = (range.start(), range.end());
    let cause = format_args!("{what} runs from {least} to {most}, not {value}");
    at.require(range.contains(&value), cause)
}

fn one_of<'a>(
    at: &Place,
    kind: &str,
    name: &Name,
    known: impl IntoIterator<Item = &'a Name> + Clone,
) -> Checked {
    if known.clone().into_iter().any(|it| it == name) {
        return Ok(());
    }
    Err(at.invalid(unknown(kind, name, known.into_iter().map(Name::as_str))))
}
