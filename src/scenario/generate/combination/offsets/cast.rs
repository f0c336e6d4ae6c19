//! What a combination fixes before its first step: settings, servers, topics and consumers.

use super::factors::{
    Batch, Limit, Mode, Outcome, Records, Start, Store, Topology, Trouble, Values, Wiring,
};
use crate::scenario::generate::setup::blank;
use crate::scenario::{
    Capability, Consumer, DelayLevels, Generation, Need, Scenario, Setting, Topic,
};

pub const TOPIC: &str = "orders";
/// Its id sorts first, so it takes the busy queue from the member that had it.
pub const NEWCOMER: &str = "a";
/// The member that has the busy queue, and that faults strike.
pub const VICTIM: &str = "b";
const PEER: &str = "c";

/// `Aa` has the hash of `BB`.
pub const WANTED_TAG: &str = "Aa";
pub const COLLIDING_TAG: &str = "BB";
const EXPRESSION: &str = "paid || Aa";

/// Past what a signed 32-bit number holds, and soon past an unsigned one.
const AGED_OFFSET: i64 = (1 << 32) - 20;

/// A scenario with no listener and no steps yet.
pub fn cast(it: Values) -> Scenario {
    let mut scenario = blank();
    scenario.proves = clauses(it).into_iter().flatten().map(Into::into).collect();
    settings(it, &mut scenario);
    servers(it, &mut scenario);
    consumers(it, &mut scenario);
    scenario
}

/// The clauses that the combination is about, so that a SHOULD breach of one fails it.
fn clauses(it: Values) -> [Option<&'static str>; 7] {
    let clustering = !it.mode.is_broadcast();
    let of_limit = match it.limit {
        Limit::Count => Some("flow-count"),
        Limit::Size => Some("flow-size"),
        Limit::Span => Some("flow-span").filter(|_| !it.mode.is_orderly()),
        Limit::TopicCount | Limit::TopicSize => Some("flow-topic-threshold"),
        Limit::Unlimited | Limit::OneThread => None,
    };
    [
        Some(if clustering { "delivery-at-least-once" } else { "broadcast-all-queues" }),
        Some("delivery-pull-chain"),
        Some("delivery-duplicates"),
        Some(if it.mode.is_orderly() { "orderly-sequence" } else { "delivery-batch" }),
        Some(if clustering { "offset-progress" } else { "broadcast-resume" }),
        of_limit,
        (it.mode == Mode::Concurrent && it.outcome == Outcome::Expires).then_some("expiry-sweep"),
    ]
}

fn settings(it: Values, scenario: &mut Scenario) {
    let batch = match it.batch {
        Batch::Batch1 => None,
        Batch::Batch3 => Some((Setting::BatchSize, "3")),
        Batch::Batch40 => Some((Setting::BatchSize, "40")),
    };
    let limit = match it.limit {
        Limit::Unlimited => None,
        Limit::Count => Some((Setting::QueueMaxMessages, "6")),
        Limit::Size => Some((Setting::QueueMaxSize, "1MiB")),
        Limit::Span => Some((Setting::MaxSpan, "6")),
        Limit::TopicCount => Some((Setting::TopicMaxMessages, "12")),
        Limit::TopicSize => Some((Setting::TopicMaxSize, "1MiB")),
        Limit::OneThread => Some((Setting::Threads, "1")),
    };
    let start = match it.start {
        Start::First => None,
        Start::Last => Some((Setting::StartFrom, "last")),
        Start::Time => Some((Setting::StartFrom, "timestamp")),
    };
    let wiring = match it.wiring {
        Wiring::Bare => None,
        Wiring::Namespace => Some((Setting::Namespace, "dev")),
        Wiring::Producer => Some((Setting::Producer, "stays")),
    };
    let expires = it.outcome == Outcome::Expires;
    // An orderly listener hands a message back only when its retries have run out.
    let exhausts =
        it.outcome == Outcome::Exhausts || it.mode.is_orderly() && it.fault.strikes_send_backs();
    let timeout = expires.then_some((Setting::ConsumeTimeout, "1m"));
    let needed =
        [batch, limit, start, wiring, timeout, exhausts.then_some((Setting::MaxRetries, "2"))];
    let is_limited = it.limit != Limit::Unlimited;
    let wished = [
        it.mode.is_broadcast().then_some((Setting::Mode, "broadcasting")),
        it.mode.is_orderly().then_some((Setting::Orderly, "true")),
        it.mode.is_orderly().then_some((Setting::SuspendTime, "200ms")),
        is_limited.then_some((Setting::PullBatchSize, "8")),
        // Few threads let the cache fill, but a call must have begun before it can expire.
        Some((Setting::Threads, if expires { "64" } else { "4" })),
    ];
    for (setting, value) in wished.into_iter().chain(needed).flatten() {
        let outcome = scenario.consumer.set(setting.into(), value);
        debug_assert_eq!(outcome, Ok(()));
    }
    scenario.needs.extend(needed.into_iter().flatten().map(|(setting, _)| Need::Setting(setting)));
    scenario.needs.extend(expires.then_some(Need::Capability(Capability::Expiry)));
}

fn servers(it: Values, scenario: &mut Scenario) {
    let broker = &mut scenario.broker;
    broker.delay_levels = DelayLevels::uniform(1);
    match it.store {
        Store::Young => {}
        Store::Aged => broker.first_offset = AGED_OFFSET,
        Store::V4 => broker.generation = Some(Generation::Four),
        Store::Cold => (broker.cold_reads, broker.create_retry_topics) = (true, false),
        Store::Uneven => {
            (broker.uneven_replies, broker.notify_members, broker.retry_queues) = (true, false, 2);
        }
    }
    broker.ipv6_hosts = it.records == Records::Ipv6;
    broker.transactional = it.records == Records::Transactional;
    broker.slave = it.topology == Topology::Slave;
    broker.brokers += u8::from(it.topology == Topology::Brokers);
    let queues = match it.topology {
        Topology::OneQueue => 1,
        Topology::Brokers | Topology::Slave | Topology::Topics | Topology::Groups => 2,
        Topology::Queues => 3,
        Topology::Members => 5,
    };
    scenario.topics = [(TOPIC.into(), Topic { queues, ..Topic::default() })].into();
    if it.topology == Topology::Topics {
        scenario.topics.insert("refunds".into(), Topic::default());
    }
}

fn consumers(it: Values, scenario: &mut Scenario) {
    let tagged = || scenario.topics.keys().map(|it| (it.clone(), EXPRESSION.into())).collect();
    let subscribe = (it.records == Records::Tagged).then(tagged);
    let usual = Consumer { subscribe, ..Consumer::default() };
    let peer = match it.topology {
        Topology::Members | Topology::Brokers => Some(usual.clone()),
        Topology::Groups => Some(Consumer {
            group: Some("auditors".into()),
            process: Some(VICTIM.into()),
            ..usual.clone()
        }),
        Topology::OneQueue | Topology::Queues | Topology::Slave | Topology::Topics => None,
    };
    let joins = matches!(it.fault, Trouble::Join | Trouble::MembersFail)
        || it.mode == Mode::Orderly && matches!(it.fault, Trouble::LockFails | Trouble::Freeze);
    let all = [(NEWCOMER, joins.then(|| usual.clone())), (VICTIM, Some(usual)), (PEER, peer)];
    scenario.consumers =
        all.into_iter().filter_map(|(name, it)| Some((name.into(), it?))).collect();
}
