//! The decisions that a consumer takes. Every default is right, and a mutant overrides one.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use smol_str::format_smolstr;

use super::Host;
use super::assignment::{Assignment, Batch, Entry, Progress};
use super::config::{Config, Load};
use super::leases::LeasePolicy;
use crate::history::{Outcome, Returned};
use crate::names::{Name, Queue, RETRY_PREFIX};
use crate::scenario::{Setting, StartFrom};
use crate::wire::{PullReply, Record, Subscription, WireError, property, response};

pub const DEFAULT_MAX_RETRIES: i32 = 16;
const SWEEP_LIMIT: usize = 16;
const LEASE: Duration = Duration::from_secs(30);
const SHORTEST_SUSPENSION: Duration = Duration::from_millis(10);
const LONGEST_SUSPENSION: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Heartbeat,
    Persist,
    Route,
    Rebalance,
    Lock,
    Sweep,
}

/// The occasions on which an offset is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Pull,
    Timer,
    Revoke,
    Stop,
}

/// What becomes of a record that failed in a concurrent call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It leaves the cache.
    Forget,
    /// It stays cached, and returns to the listener.
    Retry,
    /// It leaves the cache, and returns to the listener all the same.
    RetryUncached,
    /// It stays cached, and nothing more happens.
    Keep,
}

/// The policy that is right in everything.
pub struct Reference;

impl Policy for Reference {}

pub trait Policy {
    /// The decisions that take the place of most of these where a consumer holds leases.
    fn leases(&self) -> &dyn LeasePolicy {
        &Reference
    }

    // Membership.

    /// The default is unique when clustering, and the same at each start when broadcasting.
    fn client_id(&self, host: &Host, config: &Config) -> Name {
        match &config.instance {
            Some(instance) => format_smolstr!("{}@{instance}", host.ip),
            None if config.broadcasting => format_smolstr!("{}@DEFAULT", host.ip),
            None => format_smolstr!("{}@{}#{}", host.ip, host.pid, host.clock.unix_ms()),
        }
    }
    fn subscription(&self, topic: Name, tags: &str, version: i64) -> Subscription {
        Subscription::new(topic, tags, version)
    }
    fn subscribes_to_retries(&self, config: &Config) -> bool {
        !config.broadcasting && !config.polls
    }
    fn heartbeats_to(&self, _broker_id: i64) -> bool {
        true
    }
    /// `None` switches the timer off.
    fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
        Some(config.duration(match timer {
            Timer::Heartbeat => Setting::HeartbeatInterval,
            Timer::Persist => Setting::PersistInterval,
            Timer::Route => Setting::RouteInterval,
            Timer::Rebalance => Setting::RebalanceInterval,
            Timer::Lock => Setting::LockInterval,
            Timer::Sweep => Setting::ConsumeTimeout,
        }))
    }
    fn heeds_members_changed(&self) -> bool {
        true
    }

    // Sharing out and opening queues.

    fn shares_queues(&self, config: &Config) -> bool {
        !config.broadcasting
    }
    /// Each member takes a run of the sorted queues, and the first ones take one more.
    fn allocate(&self, queues: &[Queue], mut members: Vec<Name>, me: &Name) -> Vec<Queue> {
        members.sort();
        let Some(rank) = members.iter().position(|member| member == me) else { return Vec::new() };
        let (each, extra) = (queues.len() / members.len(), queues.len() % members.len());
        let count = each + usize::from(rank < extra);
        queues.iter().skip(rank * each + rank.min(extra)).take(count).cloned().collect()
    }
    fn revokes(&self) -> bool {
        true
    }
    /// Whether a failed offset query, with this code or with no reply, says that none is stored.
    fn means_nothing_stored(&self, code: Option<i32>) -> bool {
        code == Some(response::QUERY_NOT_FOUND)
    }
    /// Whether a stored offset wins over the start position.
    fn resumes(&self, _config: &Config) -> bool {
        true
    }
    /// Whether the offsets file keeps the queues that the member does not hold now.
    fn keeps_other_offsets(&self) -> bool {
        true
    }
    fn reads_backup(&self) -> bool {
        true
    }
    fn start_from(&self, config: &Config, queue: &Queue) -> StartFrom {
        match config.start_from {
            StartFrom::Last if queue.is_retry() => StartFrom::First,
            StartFrom::Timestamp if queue.is_retry() => StartFrom::Last,
            configured => configured,
        }
    }

    // Pulling.

    fn limits(&self, config: &Config, queues: usize) -> Load {
        config.limits(queues)
    }
    fn may_pull(&self, suspended: bool, full: bool) -> bool {
        !suspended && !full
    }
    /// Calls need a lease; pulls need none.
    fn pulls_need_lease(&self, _config: &Config) -> bool {
        false
    }
    /// How long a queue may go without pulling before it is dropped.
    fn longest_wait_for_room(&self) -> Option<Duration> {
        None
    }
    fn pull_interval(&self, config: &Config) -> Duration {
        config.duration(Setting::PullInterval)
    }
    /// After a reply with records.
    fn next_pull(&self, _asked: i64, reply: &PullReply, _config: &Config) -> i64 {
        reply.next_offset
    }
    /// After an error with this code, or with no reply.
    fn pulls_again_after(&self, _code: Option<i32>) -> bool {
        true
    }
    /// Where to go when the broker says that the offset has moved.
    fn moved_offset(&self, reply: &PullReply) -> Option<i64> {
        Some(reply.next_offset)
    }
    fn follows_resets(&self) -> bool {
        true
    }
    fn keeps(&self, record: &Record, subscription: &Subscription) -> bool {
        subscription.matches_tag(record.properties.tag())
    }
    fn body(&self, record: &Record) -> Result<Bytes, WireError> {
        record.inflated_body()
    }
    fn size(&self, _record: &Record, body: &Bytes) -> usize {
        body.len()
    }
    fn property_text(&self, stored: &str) -> Name {
        stored.into()
    }
    fn shown_topic(&self, record: &Record) -> Name {
        origin_topic(record)
    }

    // Calling the listener.

    fn runs_in_order(&self, config: &Config) -> bool {
        config.orderly
    }
    /// The records that go to the threads when `fresh` ones have been cached.
    fn to_dispatch(&self, _assignment: &Assignment, fresh: Batch) -> Batch {
        fresh
    }
    fn batch_size(&self, config: &Config) -> usize {
        config.count(Setting::BatchSize)
    }
    /// Whether a record that has waited for a thread still goes to the listener.
    fn still_delivers(&self, assignment: &Assignment, entry: &Entry) -> bool {
        !assignment.is_dropped() && assignment.holds(entry)
    }
    /// An orderly listener has no ack index.
    fn succeeded(&self, outcome: &Outcome, position: usize, config: &Config) -> bool {
        if config.orderly {
            outcome.result == Returned::Success
        } else {
            outcome.succeeds(position)
        }
    }

    // Committing.

    /// After a call whose highest offset was `last`.
    fn offset_after_call(&self, assignment: &Assignment, _last: i64) -> i64 {
        assignment.watermark()
    }
    /// How many records of a polled batch are done with.
    fn leaves_cache(&self, succeeded: usize, _polled: usize) -> usize {
        succeeded
    }
    fn polled_offset(&self, assignment: &Assignment) -> i64 {
        assignment.watermark()
    }
    fn catches_up_on_empty_reply(&self, assignment: &Assignment) -> bool {
        assignment.is_empty()
    }
    fn commit(&self, _channel: Channel, progress: Progress) -> Option<i64> {
        progress.offset
    }

    // Failures of a concurrent listener.

    /// Not if the queue is gone, or a sweep has taken the record.
    fn acts_on_failure(&self, assignment: &Assignment, entry: &Entry) -> bool {
        !assignment.is_dropped() && assignment.holds(entry)
    }
    /// For the `nth` failed record of a call, from 0.
    fn in_place_of_send_back(&self, config: &Config, _nth: usize) -> Option<Remedy> {
        config.broadcasting.then_some(Remedy::Forget)
    }
    fn delay_level(&self, outcome: &Outcome) -> i32 {
        outcome.delay_level.unwrap_or(0)
    }
    fn max_retries(&self, config: &Config) -> i32 {
        config.max_retries.unwrap_or(DEFAULT_MAX_RETRIES)
    }
    /// `master` is the address in the route.
    fn send_back_address(&self, master: Name, _record: &Record) -> Name {
        master
    }
    fn send_back_offset(&self, record: &Record) -> i64 {
        record.commit_log_offset
    }
    fn is_accepted(&self, code: i32) -> bool {
        code == response::SUCCESS
    }
    fn falls_back(&self) -> bool {
        true
    }
    /// The retry count of a fallback send.
    fn count_of_copy(&self, reconsume_times: i32) -> i32 {
        reconsume_times.saturating_add(1)
    }

    fn limit_of_copy(&self, config: &Config) -> Option<i32> {
        Some(self.max_retries(config))
    }
    fn names_origin_id(&self) -> bool {
        true
    }
    fn after_failed_send_back(&self) -> Remedy {
        Remedy::Retry
    }

    // Expiry.

    fn sweeps(&self, config: &Config) -> bool {
        !config.broadcasting && !config.orderly && !config.polls
    }
    fn goes_on_sweeping(&self, _held: &[Rc<Assignment>]) -> bool {
        true
    }
    fn sweep_limit(&self) -> usize {
        SWEEP_LIMIT
    }
    /// A record that has not reached the listener has no age.
    fn is_expired(&self, age: Option<Duration>, timeout: Duration) -> bool {
        age.is_some_and(|age| age > timeout)
    }
    fn sweep_removes(&self, sent_back: bool) -> bool {
        sent_back
    }

    // Orderly listeners.

    fn takes_locks(&self, config: &Config) -> bool {
        config.orderly && !config.broadcasting
    }
    fn is_granted(&self, queue: &Queue, granted: &[Queue]) -> bool {
        granted.contains(queue)
    }
    fn trusts_lock(&self, age: Duration) -> bool {
        age < LEASE
    }
    fn unlocks_on_revoke(&self) -> bool {
        true
    }
    fn unlocks_at_stop(&self) -> bool {
        true
    }
    /// How long a revoked queue's call may run before its lock is given back regardless.
    fn patience_before_unlock(&self) -> Option<Duration> {
        None
    }
    fn suspend_time(&self, outcome: &Outcome, config: &Config) -> Duration {
        let asked = outcome.suspend_ms.map(Duration::from_millis);
        let pause = asked.unwrap_or(config.duration(Setting::SuspendTime));
        pause.clamp(SHORTEST_SUSPENSION, LONGEST_SUSPENSION)
    }
    fn gives_up(&self, reconsume_times: i32, config: &Config) -> bool {
        config.max_retries.is_some_and(|limit| reconsume_times >= limit)
    }
    fn dead_letters_in_order(&self) -> bool {
        true
    }
    fn moves_on_in_order(&self, dead_lettered: bool) -> bool {
        dead_lettered
    }
}

/// The topic to which a record's message was first sent.
pub fn origin_topic(record: &Record) -> Name {
    let origin = record.properties.get(property::RETRY_TOPIC);
    let origin = origin.filter(|_| record.topic.starts_with(RETRY_PREFIX));
    origin.map_or_else(|| record.topic.clone(), Name::from)
}
