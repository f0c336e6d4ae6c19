//! Generated sequences of requests, over a world small enough that they meet.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Main,
    Other,
    Retries,
    DeadLetters,
    Missing,
}

pub type Queue = (Topic, u32);
/// One of [`CONNECTIONS`].
pub type Connection = usize;
pub const CONNECTIONS: usize = 2;

#[derive(Clone, Debug)]
pub struct Message {
    pub queue: Queue,
    pub tag: &'static str,
    pub size: usize,
    pub times: i32,
    pub limit: Option<i32>,
    pub delayed: bool,
}

#[derive(Clone, Debug)]
pub struct Filter {
    /// `None` relies on the heartbeat.
    pub attached: Option<&'static str>,
    pub version: i64,
}

#[derive(Clone, Debug)]
pub enum Step {
    Send(Message),
    Pull {
        queue: Queue,
        offset: i64,
        count: i32,
        commit: Option<i64>,
        filter: Filter,
    },
    /// A long poll at the end of the first queue, and then a send to it.
    Wake {
        filter: Filter,
        tag: &'static str,
    },
    Commit {
        queue: Queue,
        offset: i64,
    },
    Query {
        queue: Queue,
        zero: Option<bool>,
    },
    MinOffset(Queue),
    Search {
        queue: Queue,
        future: bool,
    },
    /// Of a queue's last record, or of an offset beyond the log if it has none.
    SendBack {
        queue: Queue,
        level: i32,
        limit: Option<i32>,
    },
    Heartbeat {
        on: Connection,
        client: &'static str,
        broadcast: bool,
        topics: [Option<(&'static str, i64)>; 3],
    },
    Unregister(Connection),
    Disconnect(Connection),
    Lock {
        release: bool,
        client: &'static str,
        queues: Vec<u32>,
    },
    Connections,
    Stats(Option<Topic>),
    Groups(Topic),
    Reset {
        topic: Topic,
        latest: bool,
        force: bool,
    },
    Configure {
        retry_queues: u32,
        notify: bool,
        may_broadcast: bool,
        may_consume: bool,
    },
    Resize {
        read: u32,
        write: u32,
    },
}

impl Step {
    pub fn may_delay(&self) -> bool {
        matches!(
            self,
            Self::SendBack { level: 0.., .. } | Self::Send(Message { delayed: true, .. })
        )
    }
}

fn topic() -> impl Strategy<Value = Topic> {
    use Topic::*;
    prop_oneof![8 => Just(Main), 3 => Just(Retries), 2 => select(vec![Other, DeadLetters, Missing])]
}

fn queue() -> impl Strategy<Value = Queue> {
    (topic(), prop_oneof![8 => Just(0), 1 => 1..3u32])
}

fn tag() -> impl Strategy<Value = &'static str> {
    select(vec!["", "Aa", "BB", "标签"])
}

fn expression() -> impl Strategy<Value = &'static str> {
    select(vec!["*", "*", "Aa", " 标签 || x", "x||*"])
}

fn client() -> impl Strategy<Value = &'static str> {
    select(vec!["a", "b"])
}

fn limit() -> impl Strategy<Value = Option<i32>> {
    option::weighted(0.9, 0..3)
}

fn mostly() -> impl Strategy<Value = bool> {
    proptest::bool::weighted(0.85)
}

fn filter() -> impl Strategy<Value = Filter> {
    let attached = prop_oneof![8 => expression(), 1 => select(vec!["", "||", " "])];
    (option::weighted(0.4, attached), 0..3i64)
        .prop_map(|(attached, version)| Filter { attached, version })
}

fn send() -> impl Strategy<Value = Step> {
    let parts = (queue(), tag(), select(vec![1, 10, 1800]), 0..3, limit(), mostly());
    parts.prop_map(|(queue, tag, size, times, limit, at_once)| {
        Step::Send(Message { queue, tag, size, times, limit, delayed: !at_once })
    })
}

fn storing() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => send(),
        4 => (queue(), -1..3, limit()).prop_map(|(queue, level, limit)| Step::SendBack { queue, level, limit }),
        1 => (filter(), tag()).prop_map(|(filter, tag)| Step::Wake { filter, tag }),
    ]
}

fn reading() -> impl Strategy<Value = Step> {
    let offset = prop_oneof![Just(0), -1..6i64];
    let pull = (queue(), offset, select(vec![1, 2, 32, 32]), option::of(-1..6i64), filter());
    prop_oneof![
        12 => pull.prop_map(|(queue, offset, count, commit, filter)| Step::Pull { queue, offset, count, commit, filter }),
        4 => (queue(), -1..6i64).prop_map(|(queue, offset)| Step::Commit { queue, offset }),
        4 => (queue(), any::<Option<bool>>()).prop_map(|(queue, zero)| Step::Query { queue, zero }),
        1 => queue().prop_map(Step::MinOffset),
        1 => (queue(), any::<bool>()).prop_map(|(queue, future)| Step::Search { queue, future }),
    ]
}

fn joining() -> impl Strategy<Value = Step> {
    let topics = proptest::array::uniform3(option::weighted(0.8, (expression(), 1..4i64)));
    prop_oneof![
        6 => (0..CONNECTIONS, client(), mostly(), topics).prop_map(|(on, client, clustering, topics)| {
            Step::Heartbeat { on, client, broadcast: !clustering, topics }
        }),
        1 => (0..CONNECTIONS).prop_map(Step::Unregister),
        1 => (0..CONNECTIONS).prop_map(Step::Disconnect),
        3 => (mostly(), client(), vec(0..2u32, 0..3)).prop_map(|(lock, client, queues)| {
            Step::Lock { release: !lock, client, queues }
        }),
    ]
}

fn administering() -> impl Strategy<Value = Step> {
    let flags = (mostly(), any::<bool>(), any::<bool>(), mostly());
    prop_oneof![
        2 => Just(Step::Connections),
        2 => option::of(topic()).prop_map(Step::Stats),
        2 => topic().prop_map(Step::Groups),
        2 => (topic(), any::<bool>(), any::<bool>()).prop_map(|(topic, latest, force)| Step::Reset { topic, latest, force }),
        1 => flags.prop_map(|(retries, notify, may_broadcast, may_consume)| {
            Step::Configure { retry_queues: retries.into(), notify, may_broadcast, may_consume }
        }),
        1 => (1..3u32, 1..3u32).prop_map(|(read, write)| Step::Resize { read, write }),
    ]
}

/// Some sends come first, so that most pulls find something.
pub fn sequence() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![3 => storing(), 5 => reading(), 3 => joining(), 2 => administering()];
    (vec(send(), 0..12), vec(step, 10..40)).prop_map(|(sends, rest)| [sends, rest].concat())
}
