//! Mistakes in holding pulls back.

use std::time::Duration;

use bytes::Bytes;

use crate::consumer::Reference;
use crate::consumer::config::{Config, Load};
use crate::wire::Record;

const DEFAULT_TOPIC_LIMIT: u64 = 102_400;

mutants! {
    "has-no-count-limit" breaks "flow-count":
    "It goes on pulling however many messages wait for the listener." {
        fn limits(&self, config: &Config, queues: usize) -> Load {
            Load { messages: u64::MAX, ..config.limits(queues) }
        }
    }

    "default-topic-limit-replaces-queue-limit" breaks "flow-count":
    "An unset topic limit gets a large default, whose share replaces the limit set for a queue." {
        fn limits(&self, config: &Config, queues: usize) -> Load {
            let limits = config.limits(queues);
            let share = DEFAULT_TOPIC_LIMIT / queues.max(1) as u64;
            if config.limits_topics() { limits } else { Load { messages: share, ..limits } }
        }
    }

    "has-no-size-limit" breaks "flow-size":
    "It counts cached messages, and not their bytes." {
        fn limits(&self, config: &Config, queues: usize) -> Load {
            Load { mebibytes: u64::MAX, ..config.limits(queues) }
        }
    }

    "measures-compressed-size" breaks "flow-size":
    "It counts a body at its size on the wire, though it keeps it inflated." {
        fn size(&self, record: &Record, _body: &Bytes) -> usize {
            record.body.len()
        }
    }

    "has-no-span-limit" breaks "flow-span":
    "It goes on pulling however far apart its unfinished messages are." {
        fn limits(&self, config: &Config, queues: usize) -> Load {
            Load { span: u64::MAX, ..config.limits(queues) }
        }
    }

    "gives-each-queue-the-topic-limit" breaks "flow-topic-threshold":
    "It applies a topic's limit to each queue, without dividing it among them." {
        fn limits(&self, config: &Config, _queues: usize) -> Load {
            config.limits(1)
        }
    }

    "ignores-pull-interval" breaks "flow-pauses":
    "It accepts a pull interval and never waits for it." {
        fn pull_interval(&self, _config: &Config) -> Duration {
            Duration::ZERO
        }
    }

    "pulls-while-suspended" breaks "flow-pauses":
    "Suspending it sets a flag that the pull loop does not read." {
        fn may_pull(&self, _suspended: bool, full: bool) -> bool {
            !full
        }
    }

    "takes-pull-interval-for-seconds" breaks "delivery-stall":
    "It reads the pull interval's milliseconds as seconds, so a backlog waits for minutes." {
        fn pull_interval(&self, config: &Config) -> Duration {
            1000 * Reference.pull_interval(config)
        }
    }
}
