//! Mistakes in being a member of a group: rebalance, subscriptions, start positions and timers.

use std::time::Duration;

use crate::consumer::assignment::{Assignment, Entry, Progress};
use crate::consumer::config::Config;
use crate::consumer::policy::{Channel, Timer};
use crate::consumer::{Host, Policy, Reference};
use crate::names::{Name, Queue};
use crate::scenario::StartFrom;
use crate::wire::{MASTER_ID, Record, Subscription, java_hash, response};

fn period_without(missing: Timer, timer: Timer, config: &Config) -> Option<Duration> {
    Reference.period(timer, config).filter(|_| timer != missing)
}

mutants! {
    "leaves-remainder-unassigned" breaks "rebalance-allocation":
    "It divides the queues by the members, and nobody takes the remainder." {
        fn allocate(&self, queues: &[Queue], members: Vec<Name>, me: &Name) -> Vec<Queue> {
            let each = (queues.len() / members.len().max(1)).max(1);
            let shared: Vec<_> = queues.iter().take(each * members.len()).cloned().collect();
            Reference.allocate(&shared, members, me)
        }
    }

    "deals-queues-in-turn" breaks "rebalance-allocation":
    "It deals queues out like cards, which clashes with every other client in its group." {
        fn allocate(&self, queues: &[Queue], mut members: Vec<Name>, me: &Name) -> Vec<Queue> {
            members.sort();
            let dealt = queues.iter().zip(members.iter().cycle());
            dealt.filter(|(_, member)| *member == me).map(|(queue, _)| queue.clone()).collect()
        }
    }

    "ignores-members-changed" breaks "rebalance-trigger":
    "It ignores the broker's notice that members changed, and waits for its timer." {
        fn heeds_members_changed(&self) -> bool {
            false
        }
    }

    "rebalances-only-when-told" breaks "rebalance-trigger":
    "It has no rebalance timer, so one lost notice leaves it wrong for good." {
        fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
            period_without(Timer::Rebalance, timer, config)
        }
    }

    "keeps-revoked-queues" breaks "rebalance-revoke":
    "A rebalance adds the queues that it gains, and never removes those that it loses." {
        fn revokes(&self) -> bool {
            false
        }
    }

    "runs-queued-calls-after-revoke" breaks "rebalance-revoke":
    "Messages that wait for a thread still reach the listener after their queue is gone." {
        fn still_delivers(&self, assignment: &Assignment, entry: &Entry) -> bool {
            assignment.holds(entry)
        }
    }

    "sends-back-after-revoke" breaks "rebalance-revoke":
    "It sends back a failure from a queue that it has lost, which the new owner delivers too." {
        fn acts_on_failure(&self, assignment: &Assignment, entry: &Entry) -> bool {
            assignment.holds(entry)
        }
    }

    "revokes-without-commit" breaks "rebalance-revoke":
    "It forgets a lost queue's offset without committing it." {
        fn commit(&self, channel: Channel, progress: Progress) -> Option<i64> {
            progress.offset.filter(|_| channel != Channel::Revoke)
        }
    }

    "reopens-held-back-queue" breaks "rebalance-pull-idle":
    "It takes a queue that flow control holds back for a dead one, and drops and reopens it." {
        fn longest_wait_for_room(&self) -> Option<Duration> {
            Some(Duration::from_secs(120))
        }
    }

    "default-client-id-is-constant" breaks "rebalance-client-id":
    "Its default client id is the loopback address and process 1, as in every container." {
        fn client_id(&self, host: &Host, config: &Config) -> Name {
            match config.instance {
                Some(_) => Reference.client_id(host, config),
                None => "127.0.0.1@1".into(),
            }
        }
    }

    "trusts-broker-tag-filter" breaks "subscription-tag-filter":
    "It does not check tags itself, though the broker compares only their hashes." {
        fn keeps(&self, _record: &Record, _subscription: &Subscription) -> bool {
            true
        }
    }

    "leaves-spaces-in-tags" breaks "subscription-tag-filter":
    "It splits a tag expression without trimming the spaces around each tag." {
        fn subscription(&self, topic: Name, tags: &str, version: i64) -> Subscription {
            let mut subscription = Subscription::new(topic, tags, version);
            if !subscription.tags.is_empty() {
                subscription.tags = tags.split("||").map(Name::from).collect();
                subscription.tags.sort();
                subscription.hashes = tags.split("||").map(java_hash).collect();
            }
            subscription
        }
    }

    "gives-up-on-unknown-subscription" breaks "subscription-register":
    "It stops pulling for good when a broker says that it does not know the subscription." {
        fn pulls_again_after(&self, code: Option<i32>) -> bool {
            use response::{SUBSCRIPTION_NOT_EXIST, SUBSCRIPTION_NOT_LATEST};
            !matches!(code, Some(SUBSCRIPTION_NOT_EXIST | SUBSCRIPTION_NOT_LATEST))
        }
    }

    "start-position-beats-stored-offset" breaks "start-position":
    "It applies the start position at every start, though the group has a stored offset." {
        fn resumes(&self, config: &Config) -> bool {
            config.broadcasting
        }
    }

    "timestamp-starts-at-end" breaks "start-position":
    "It has no case for starting from a time, and starts from the end." {
        fn start_from(&self, config: &Config, queue: &Queue) -> StartFrom {
            match Reference.start_from(config, queue) {
                StartFrom::Timestamp => StartFrom::Last,
                position => position,
            }
        }
    }

    "retry-queue-starts-at-end" breaks "start-position":
    "It applies the start position to the retry topic too, and skips the retries that wait." {
        fn start_from(&self, config: &Config, _queue: &Queue) -> StartFrom {
            config.start_from
        }
    }

    "query-error-means-no-offset" breaks "start-query-error":
    "It takes any error reply to an offset query for a new group, and skips the backlog." {
        fn means_nothing_stored(&self, code: Option<i32>) -> bool {
            code.is_some()
        }
    }

    "query-timeout-means-no-offset" breaks "start-query-error":
    "It takes an offset query that gets no reply for a new group, and skips the backlog." {
        fn means_nothing_stored(&self, code: Option<i32>) -> bool {
            code.is_none() || Reference.means_nothing_stored(code)
        }
    }

    "heartbeats-only-on-change" breaks "timer-heartbeat":
    "It has no heartbeat timer, so brokers drop it from its group after two quiet minutes." {
        fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
            period_without(Timer::Heartbeat, timer, config)
        }
    }

    "heartbeats-skip-slaves" breaks "timer-heartbeat":
    "It sends heartbeats to masters alone, as a producer does." {
        fn heartbeats_to(&self, broker_id: i64) -> bool {
            broker_id == MASTER_ID
        }
    }

    "has-no-persist-timer" breaks "timer-persist":
    "It commits with its pulls and when it stops, and never on a timer." {
        fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
            period_without(Timer::Persist, timer, config)
        }
    }

    "has-no-lock-timer" breaks "orderly-lock":
    "It locks a queue when it takes it, and has no timer that renews the lock." {
        fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
            period_without(Timer::Lock, timer, config)
        }
    }

    "never-refreshes-routes" breaks "timer-route":
    "It asks for each topic's route once, and misses new queues and moved brokers." {
        fn period(&self, timer: Timer, config: &Config) -> Option<Duration> {
            period_without(Timer::Route, timer, config)
        }
    }

    "subscription-version-stays" breaks "subscription-register":
    "Every subscription has version 0, so the broker keeps filtering by the first." {
        fn subscription(&self, topic: Name, tags: &str, _version: i64) -> Subscription {
            Subscription::new(topic, tags, 0)
        }
    }

    "announces-only-first-tag" breaks "subscription-register":
    "It subscribes with the first tag of an expression, so the broker filters out the others." {
        fn subscription(&self, topic: Name, tags: &str, version: i64) -> Subscription {
            Subscription::new(topic, tags.split("||").next().unwrap_or(tags), version)
        }
    }
}
