//! Mistakes with messages that fail in a concurrent listener.

use crate::consumer::Reference;
use crate::consumer::config::Config;
use crate::consumer::policy::{DEFAULT_MAX_RETRIES, Remedy};
use crate::history::{Outcome, Returned};
use crate::names::Name;
use crate::wire::Record;

mutants! {
    "sends-back-first-of-batch" breaks "retry-send-back":
    "Of a batch that fails, it sends back only the first message." {
        fn in_place_of_send_back(&self, config: &Config, nth: usize) -> Option<Remedy> {
            (config.broadcasting || nth > 0).then_some(Remedy::Forget)
        }
    }

    "sends-back-queue-offset" breaks "retry-send-back":
    "Its send-back names a message by its queue offset, where the commit-log offset belongs." {
        fn send_back_offset(&self, record: &Record) -> i64 {
            record.queue_offset
        }
    }

    "counts-first-delivery-as-retry" breaks "retry-count":
    "It takes the retry limit for a number of deliveries, and so retries once too few." {
        fn max_retries(&self, config: &Config) -> i32 {
            (Reference.max_retries(config) - 1).max(0)
        }
    }

    "ignores-retry-limit" breaks "retry-count":
    "It asks the broker for 16 retries whatever limit is set." {
        fn max_retries(&self, _config: &Config) -> i32 {
            DEFAULT_MAX_RETRIES
        }
    }

    "ignores-delay-level" breaks "retry-delay":
    "It does not pass on the delay level that the listener asked for." {
        fn delay_level(&self, _outcome: &Outcome) -> i32 {
            0
        }
    }

    "takes-any-reply-as-accepted" breaks "retry-send-back-fails":
    "It does not look at the code of the reply to a send-back, so a refusal loses the message." {
        fn is_accepted(&self, _code: i32) -> bool {
            true
        }
    }

    "only-logs-failed-send-back" breaks "retry-send-back-fails":
    "When a message cannot be sent back it logs the error and moves on." {
        fn falls_back(&self) -> bool {
            false
        }
        fn after_failed_send_back(&self) -> Remedy {
            Remedy::Forget
        }
    }

    "has-no-fallback-send" breaks "retry-send-back-fails":
    "When a send-back fails it retries in memory, without first sending a copy." {
        fn falls_back(&self) -> bool {
            false
        }
    }

    "throw-counts-as-success" breaks "retry-null-or-throw":
    "It catches a listener's exception, and keeps the success that the result began as." {
        fn succeeded(&self, outcome: &Outcome, position: usize, _config: &Config) -> bool {
            outcome.result == Returned::Throw || outcome.succeeds(position)
        }
    }

    "null-counts-as-success" breaks "retry-null-or-throw":
    "It looks for the failure value, so a listener that returns nothing has succeeded." {
        fn succeeded(&self, outcome: &Outcome, position: usize, _config: &Config) -> bool {
            outcome.result == Returned::Null || outcome.succeeds(position)
        }
    }

    "ignores-ack-index" breaks "retry-ack-index":
    "It offers an ack index that nothing reads, so the tail of a batch is lost." {
        fn succeeded(&self, outcome: &Outcome, _position: usize, _config: &Config) -> bool {
            outcome.result == Returned::Success
        }
    }

    "ack-index-excludes-itself" breaks "retry-ack-index":
    "It takes the ack index for the first message that failed, not the last that succeeded." {
        fn succeeded(&self, outcome: &Outcome, position: usize, _config: &Config) -> bool {
            outcome.succeeds(position + 1)
        }
    }

    "sends-back-to-store-host" breaks "timer-route":
    "It sends a failure back to the address in the record, which a broker that has moved has left." {
        fn send_back_address(&self, _master: Name, record: &Record) -> Name {
            record.store_host.to_string().into()
        }
    }

    "has-only-store-host" breaks "timer-route":
    "It hands a failure back only to the address in the record, so after a move the record stays." {
        fn send_back_address(&self, _master: Name, record: &Record) -> Name {
            record.store_host.to_string().into()
        }
        fn falls_back(&self) -> bool {
            false
        }
    }

    "acknowledges-first-of-batch" breaks "delivery-repeats":
    "Its ack index starts at 0, so of a batch that succeeds it sends all but the first message back." {
        fn succeeded(&self, outcome: &Outcome, position: usize, config: &Config) -> bool {
            Reference.succeeded(outcome, position, config) && (config.orderly || position == 0)
        }
    }

    "fallback-keeps-retry-count" breaks "retry-count":
    "Its fallback send does not count the retry, so while send-backs fail, retries never run out." {
        fn count_of_copy(&self, reconsume_times: i32) -> i32 {
            reconsume_times
        }
    }
}
