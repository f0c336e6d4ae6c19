//! Validation of the steps.

use std::time::Duration;

use super::{Checked, Context, names, one_of, queue_counts, server, within};
use crate::input::Place;
use crate::names::{Name, dead_letter_topic, retry_topic};
use crate::scenario::nature::instant_step;
use crate::scenario::{
    Action, DEFAULT_GROUP, Effect, Fault, MOST_MESSAGES, Produce, RequestKind, Size, Span, Step,
    Until,
};

/// What a broker takes by default.
const LARGEST_BODY: Size = Size(4 << 20);
const MOST_BODY_BYTES: Size = Size(1 << 30);
/// A record has two bytes for their length, and the broker adds some of its own.
const MOST_PROPERTY_BYTES: usize = 30_000;
const LONGEST_SCENARIO: Span = Span::seconds(7 * 24 * 3600);
/// Reply codes that need a body or a header which a forged answer lacks.
const NOT_ERRORS: [i32; 5] = [0, 19, 20, 21, 22];

/// What the steps so far add up to.
#[derive(Default)]
struct Totals {
    messages: u64,
    bytes: u64,
    waits: Duration,
    faults: usize,
}

impl Context<'_> {
    pub(super) fn steps(&self) -> impl Iterator<Item = Checked> {
        let mut totals = Totals::default();
        self.scenario.steps.iter().enumerate().map(move |(index, step)| {
            let at = Place::of("steps").join(index).join(<&str>::from(step));
            let added = self.add_up(&at, step, &mut totals);
            self.step(&at, step).and(added)
        })
    }

    fn step(&self, at: &Place, step: &Step) -> Checked {
        use Step::*;
        let broker = &self.scenario.broker;
        match step {
            Start(name)
            | Launch(name)
            | Stop(name)
            | Kill(name)
            | Pause(name)
            | Unpause(name)
            | Restart(name)
            | RestartInProcess(name)
            | NewIdentity(name)
            | Suspend(name)
            | Resume(name)
            | Partition(name)
            | PartitionOutbound(name)
            | PartitionInbound(name)
            | Hold(name) => self.consumer(at, name).map(drop),
            KillServer(name) | StopServer(name) | StartServer(name) | PauseServer(name)
            | UnpauseServer(name) | DeadAddress(name) => {
                server(at, "server", name, &self.scenario.server_names())
            }
            MoveServer(name) | ReadOnly(name) | Writable(name) => {
                server(at, "broker", name, &broker.replica_names())
            }
            Promote(name) => self.promote(at, name),
            LoseTail(it) => self.lose_tail(at, it),
            Link(it) => self.link(at, it),
            StaleRoutes(name) => server(at, "name server", name, &broker.name_server_names()),
            CreateTopic(name) => self.topic(at, name),
            Produce(produce) => self.produce(at, produce),
            Until(until) => self.until(at, until),
            Fault(fault) => self.fault(at, fault),
            Subscribe(it) => {
                self.consumer(&at.join("consumer"), &it.consumer)?;
                self.topic(&at.join("topic"), &it.topic)?;
                it.tags.iter().try_for_each(|tags| names::tag_expression(&at.join("tags"), tags))
            }
            Unsubscribe(it) => {
                self.consumer(&at.join("consumer"), &it.consumer)?;
                self.topic(&at.join("topic"), &it.topic)
            }
            DamageOffsets(it) => self.consumer(&at.join("consumer"), &it.consumer).map(drop),
            Latency(it) => self.consumer(&at.join("consumer"), &it.consumer).map(drop),
            Release(it) => {
                self.some_consumer(at, &it.consumer)?;
                self.produced(&at.join("messages"), &it.messages)?;
                at.join("then").require(it.then != Action::Hang, "a released call cannot `hang`")
            }
            Trim(it) => {
                self.queue(at, Some(self.implied_topic(at, &it.topic)?), it.queue)?;
                at.join("below").require(it.below >= 0, "an offset is not negative")
            }
            ResetOffset(it) => {
                self.implied_topic(at, &it.topic)?;
                let group = it.group.clone().unwrap_or(DEFAULT_GROUP.into());
                one_of(&at.join("group"), "group", &group, self.members.iter().map(|it| &it.group))
            }
            Resize(it) => {
                self.implied_topic(at, &it.topic)?;
                queue_counts(at, it.queues, it.read_queues)
            }
            Wait(_) | Heal => Ok(()),
        }
    }

    fn add_up(&self, at: &Place, step: &Step, totals: &mut Totals) -> Checked {
        let mut wait = Duration::ZERO;
        match step {
            Step::Produce(produce) => {
                let count = produce.count.resolve(&self.settings);
                totals.messages += u64::from(count);
                let bytes = u64::from(count).saturating_mul(produce.body_size().0);
                totals.bytes = totals.bytes.saturating_add(bytes);
                wait = produce.every.unwrap_or_default().0.saturating_mul(count);
            }
            Step::Wait(time) => wait = time.resolve(&self.settings),
            Step::Fault(_) => totals.faults += 1,
            Step::Until(until) => {
                let possible = until.fired.is_none() || totals.faults > 0;
                let fired =
                    at.join("fired").require(possible, "no `fault` step comes before this one");
                fired.map_err(|it| it.resting_on(&["fault", "request"]))?;
                wait = until.within.as_ref().map_or(wait, |it| it.resolve(&self.settings));
            }
            Step::Release(_) | instant_step!() => {}
        }
        totals.waits = totals.waits.saturating_add(wait);
        let past = "this step takes the scenario past the limit of";
        let Totals { messages, bytes, waits, .. } = *totals;
        let limits = || {
            at.require(messages <= MOST_MESSAGES, format_args!("{past} {MOST_MESSAGES} messages"))?;
            at.require(
                bytes <= MOST_BODY_BYTES.0,
                format_args!("{past} {MOST_BODY_BYTES} of bodies"),
            )?;
            at.require(
                waits <= LONGEST_SCENARIO.0,
                format_args!("{past} {LONGEST_SCENARIO} of waits"),
            )
        };
        // Later steps are not to blame for this one.
        limits().inspect_err(|_| *totals = Totals { faults: totals.faults, ..Totals::default() })
    }

    fn produce(&self, at: &Place, produce: &Produce) -> Checked {
        let topic = self.implied_topic(at, &produce.topic)?;
        self.queue(at, Some(topic), produce.queue)?;
        if let Some(broker) = &produce.broker {
            let hosts = self.scenario.topics.get(topic).map(|it| it.brokers.clone());
            let hosts = hosts.filter(|named| !named.is_empty());
            let hosts = hosts.unwrap_or_else(|| self.scenario.broker.broker_names());
            server(&at.join("broker"), &format!("broker of `{topic}`"), broker, &hosts)?;
        }
        let levels = 1..=self.scenario.broker.delay_levels.count();
        within(&at.join("delay_level"), "`delay_level`", produce.delay_level.unwrap_or(1), levels)?;
        let one_body = produce.size.is_none() || produce.body.is_none();
        at.join("body").require(one_body, "give `size` or `body`, not both")?;
        within(&at.join("size"), "a body's size", produce.body_size(), Size(0)..=LARGEST_BODY)?;
        produce.tag.iter().try_for_each(|tag| names::tag(&at.join("tag"), tag))?;
        produce.keys.iter().try_for_each(|key| names::key(&at.join("keys"), key))?;
        for (name, value) in &produce.properties {
            names::property(&at.join("properties").join(name), name, value)?;
        }
        let properties = produce.properties.iter().flat_map(|(name, value)| [name, value]);
        let texts = properties.chain(&produce.keys).chain(&produce.tag);
        let bytes = texts.map(|text| text.len() + 1).sum();
        within(at, "the size of tag, keys and properties", bytes, 0..=MOST_PROPERTY_BYTES)
    }

    fn until(&self, at: &Place, until: &Until) -> Checked {
        let conditions = [
            ("delivered", until.delivered.is_some()),
            ("succeeded", until.succeeded.is_some()),
            ("requests", until.requests.is_some()),
            ("committed", until.committed.is_some()),
            ("pulling", until.pulling.is_some()),
            ("received", until.received.is_some()),
            ("fired", until.fired.is_some()),
        ];
        let names = conditions.map(|(name, _)| name).join("`, `");
        let one = conditions.iter().filter(|(_, given)| *given).count() == 1;
        at.require(one, format_args!("`until` takes exactly one of `{names}`"))?;
        self.produced(&at.join("delivered"), &until.delivered)?;
        self.produced(&at.join("succeeded"), &until.succeeded)?;
        self.some_consumer(at, &until.consumer)?;
        self.filter(at, &until.topic, until.queue)
    }

    fn fault(&self, at: &Place, fault: &Fault) -> Checked {
        self.some_consumer(at, &fault.consumer)?;
        self.filter(at, &fault.topic, fault.queue)?;
        at.join("nth").require(fault.nth != Some(0), "`nth` counts from 1")?;
        let at = at.join("do");
        if self.scenario.is_grpc() {
            return Self::grpc_effect(&at, fault);
        }
        at.require(
            fault.effect != Effect::Corrupt,
            "only over gRPC has a body a digest to `corrupt`",
        )?;
        if let Effect::Answer(code) | Effect::FailReply(code) = fault.effect {
            let is_error = !NOT_ERRORS.contains(&code) && (1..=i16::MAX.into()).contains(&code);
            let examples = "such as 1 (system error), 2 (busy) or 16 (no permission)";
            at.require(is_error, format_args!("`answer` is an error code {examples}, not {code}"))?;
        }
        let suits = fault.request != RequestKind::MembersChanged
            || matches!(fault.effect, Effect::DropRequest | Effect::Delay(_));
        at.require(suits, "`members_changed` has no reply; use `drop_request` or `delay`")
    }

    /// A topic and a queue that select requests, which can be about a group's own topics.
    fn filter(&self, at: &Place, topic: &Option<Name>, queue: Option<u32>) -> Checked {
        if let Some(topic) = topic {
            let groups = self.members.iter().map(|member| &member.group);
            let own = groups.flat_map(|group| [retry_topic(group), dead_letter_topic(group)]);
            let known: Vec<_> = self.scenario.topics.keys().cloned().chain(own).collect();
            one_of(&at.join("topic"), "topic", topic, &known)?;
        }
        self.queue(at, topic.as_ref(), queue)
    }

    fn implied_topic<'a>(&'a self, at: &Place, named: &'a Option<Name>) -> Checked<&'a Name> {
        let topic = self.scenario.topic_of(named);
        let topic =
            topic.ok_or_else(|| at.invalid("say which `topic`, since there are several"))?;
        self.topic(&at.join("topic"), topic).map(|()| topic)
    }

    fn queue(&self, at: &Place, topic: Option<&Name>, queue: Option<u32>) -> Checked {
        let Some(queue) = queue else { return Ok(()) };
        let retry_queues = self.scenario.broker.retry_queues;
        let count = match topic {
            Some(topic) => self.queues.get(topic).copied().unwrap_or(retry_queues),
            None => self.queues.values().copied().fold(retry_queues, u32::max),
        };
        within(&at.join("queue"), "`queue`", queue, 0..=count.saturating_sub(1))
            .map_err(|it| it.resting_on(&["topics", "resize", "broker"]))
    }
}
