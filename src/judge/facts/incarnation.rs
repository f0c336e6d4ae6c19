//! One run of one consumer, from its start to its stop. While it runs, it is a member of its group.

use super::subscriptions::Subscriptions;
use super::{EventId, IDLE, InOrder, LOCK_LEASE, Moment, Ms, Placed, id};
use crate::history::{self, Registration};
use crate::names::{Name, Queue, retry_topic};
use crate::scenario::{Member, Setting, StartFrom, Style, Value};

/// The number of retries that an unset limit means to a concurrent listener.
const DEFAULT_MAX_RETRIES: u64 = 16;

id! {
    /// Incarnations are numbered in the order of their starts.
    IncarnationId
}

pub struct Incarnation<'h> {
    pub id: IncarnationId,
    pub config: &'h Member,
    /// The same consumer's incarnation before this one.
    pub previous: Option<IncarnationId>,
    pub broadcasting: bool,
    pub orderly: bool,
    pub start_from: Option<StartFrom>,
    /// The retry limit, if it is known. An orderly listener's may be `u64::MAX`.
    pub max_retries: Option<u64>,
    pub retry_topic: Name,
    /// The command to start.
    pub commanded: EventId,
    pub started: Option<EventId>,
    pub refused: Option<EventId>,
    /// When it was told to stop, refused to start, or lost its process.
    pub ending: Option<EventId>,
    /// When a clean stop completed.
    pub stopped: Option<EventId>,
    /// When it had stopped, had refused to start, or had lost its process.
    pub gone: Option<EventId>,
    pub subscriptions: Subscriptions<'h>,
    /// From each completed suspend to the command to resume.
    pub suspensions: Vec<(EventId, Option<EventId>)>,
    pub heartbeats: Vec<Heartbeat<'h>>,
    /// When a broker told it that the group's members had changed.
    pub notices: Vec<EventId>,
    pub resets: Vec<Reset<'h>>,
}

/// What one heartbeat said of one member.
pub struct Heartbeat<'h> {
    pub sent: EventId,
    pub server: &'h Name,
    pub client_id: &'h Name,
    pub registration: &'h Registration,
    /// Whether it leaves out subscriptions that have not changed, as a heartbeat of version 2 does.
    pub is_abridged: bool,
}

/// A broker's order to reset a topic's offsets.
pub struct Reset<'h> {
    pub ordered: EventId,
    pub topic: &'h Name,
    pub offsets: &'h [(Queue, i64)],
}

/// Who keeps an offset, and so is owed each message: a clustering group, or one broadcasting consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OffsetOwner<'h> {
    pub group: &'h Name,
    pub consumer: Option<&'h Name>,
}

/// A time in which a member surely reads a topic.
#[derive(Clone, Copy)]
pub struct TopicSpan<'m> {
    pub topic: &'m Name,
    pub from: Option<EventId>,
    pub until: Option<EventId>,
}

impl<'h> Incarnation<'h> {
    pub(super) fn new(id: IncarnationId, config: &'h Member, commanded: EventId) -> Self {
        Self {
            id,
            config,
            previous: None,
            broadcasting: config.settings.broadcasting(),
            orderly: config.settings.orderly(),
            // A gRPC consumer cannot choose.
            start_from: config.settings.start_from().filter(|_| !config.settings.is_grpc()),
            max_retries: max_retries(config),
            retry_topic: retry_topic(&config.group),
            commanded,
            started: None,
            refused: None,
            ending: None,
            stopped: None,
            gone: None,
            subscriptions: Subscriptions::default(),
            suspensions: Vec::new(),
            heartbeats: Vec::new(),
            notices: Vec::new(),
            resets: Vec::new(),
        }
    }

    pub fn name(&self) -> &'h Name {
        &self.config.name
    }

    pub fn group(&self) -> &'h Name {
        &self.config.group
    }

    pub fn process(&self) -> &'h Name {
        &self.config.process
    }

    pub fn offset_owner(&self) -> OffsetOwner<'h> {
        OffsetOwner { group: self.group(), consumer: self.broadcasting.then_some(self.name()) }
    }

    /// The id in its last heartbeat.
    pub fn client_id(&self) -> Option<&'h Name> {
        self.heartbeats.last().map(|it| it.client_id)
    }

    /// Whether its failures go back to the broker one by one.
    pub fn sends_back(&self) -> bool {
        !self.broadcasting && !self.orderly
    }

    /// Whether the client calls a listener and settles for it, and does not leave that to its application.
    pub fn is_push(&self) -> bool {
        self.config.settings.style() != Style::Simple
    }

    /// Whether it keeps the order of leased messages.
    pub fn is_fifo(&self) -> bool {
        self.orderly && self.config.settings.is_grpc()
    }

    /// How many calls it surely can run at once.
    pub fn threads(&self) -> u64 {
        self.known(Setting::Threads).filter(|_| self.is_push()).unwrap_or(1)
    }

    /// Whether it still ran when the history ended.
    pub fn survives(&self) -> bool {
        self.started.is_some() && self.ending.is_none()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.started.precedes(other.ending) && other.started.precedes(self.ending)
    }

    /// The setting's number, if it is known and set.
    pub fn known(&self, setting: Setting) -> Option<u64> {
        self.config.settings.number(setting)
    }

    /// A period to allow for. An unknown one counts as twice the usual.
    pub fn period(&self, setting: Setting) -> Ms {
        let usual = || setting.definition().default.number().map(|usual| usual * 2);
        self.known(setting).or_else(usual).unwrap_or(0)
    }

    /// Whether a limit for a whole topic replaces its limits for each queue.
    pub fn has_topic_limit(&self) -> bool {
        self.known(Setting::TopicMaxMessages).or(self.known(Setting::TopicMaxSize)).is_some()
    }

    /// How long it may take to pick up its work again once nothing is wrong any more.
    pub fn recovery(&self) -> Ms {
        let timers =
            [Setting::RouteInterval, Setting::HeartbeatInterval, Setting::RebalanceInterval];
        let lock = if self.orderly && !self.is_fifo() {
            LOCK_LEASE + self.period(Setting::LockInterval)
        } else {
            0
        };
        timers.map(|timer| self.period(timer)).iter().sum::<Ms>() + lock + IDLE
    }

    /// Whether it had been told to read `topic` by `from`, and got no other order until `to`.
    pub fn subscribes(&self, topic: &str, from: impl Moment, to: impl Moment) -> bool {
        let latest = self.subscriptions.to(topic).through(from).last();
        self.reads_retries_on(topic) || latest.is_some_and(|it| !it.superseded.precedes(to))
    }

    /// Whether the last order about `topic` was to read it.
    pub fn subscribes_at_end(&self, topic: &str) -> bool {
        self.subscribes(topic, None, None)
    }

    /// Whether it was told to read `topic` at any time before an event.
    pub fn has_subscribed(&self, topic: &str, before: EventId) -> bool {
        self.reads_retries_on(topic) || !self.subscriptions.to(topic).before(before).is_empty()
    }

    fn reads_retries_on(&self, topic: &str) -> bool {
        !self.broadcasting && self.retry_topic == topic
    }

    /// Whether it was ordered to reset a topic between two events. Without the first, at any time before.
    pub fn was_reset(&self, topic: &str, since: Option<EventId>, before: EventId) -> bool {
        let orders = self.resets.before(before);
        since.map_or(orders, |it| orders.after(it)).iter().any(|it| it.topic == topic)
    }

    /// Whether the last order before an event to reset a queue named this offset.
    pub fn was_reset_to(&self, queue: &Queue, offset: i64, before: EventId) -> bool {
        self.resets.before(before).iter().rev().find_map(|it| it.offset_of(queue)) == Some(offset)
    }

    /// One span for each subscription, and one for the retry topic.
    pub fn topics(&self) -> impl Iterator<Item = TopicSpan<'_>> + Clone {
        let retries =
            TopicSpan { topic: &self.retry_topic, from: self.started, until: self.ending };
        let subscribed = self.subscriptions.iter().map(|it| TopicSpan {
            topic: it.topic,
            from: it.confirmed,
            until: it.superseded.or_sooner(self.ending),
        });
        subscribed.chain((!self.broadcasting).then_some(retries))
    }
}

fn max_retries(config: &Member) -> Option<u64> {
    match config.settings.get(Setting::MaxRetries)? {
        Value::Unset if config.settings.orderly() && !config.settings.is_grpc() => Some(u64::MAX),
        Value::Unset => Some(DEFAULT_MAX_RETRIES),
        value => value.number(),
    }
}

impl<'h> Heartbeat<'h> {
    pub fn announces(&self, topic: &str) -> Option<&'h history::Subscription> {
        self.registration.subscriptions.iter().find(|it| it.topic == topic)
    }
}

impl Reset<'_> {
    pub fn offset_of(&self, queue: &Queue) -> Option<i64> {
        self.offsets.iter().find(|it| it.0 == *queue).map(|it| it.1)
    }
}

impl std::fmt::Display for OffsetOwner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.consumer {
            Some(consumer) => f.write_str(consumer),
            None => write!(f, "group {}", self.group),
        }
    }
}

impl Placed for Incarnation<'_> {
    fn event(&self) -> EventId {
        self.commanded
    }
}

impl Placed for Heartbeat<'_> {
    fn event(&self) -> EventId {
        self.sent
    }
}

impl Placed for Reset<'_> {
    fn event(&self) -> EventId {
        self.ordered
    }
}
