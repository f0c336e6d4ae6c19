//! Mistakes with orderly listeners and their locks.

use std::time::Duration;

use crate::consumer::config::Config;
use crate::consumer::policy::DEFAULT_MAX_RETRIES;
use crate::history::{Outcome, Returned};
use crate::names::Queue;

mutants! {
    "orderly-uses-thread-pool" breaks "orderly-sequence":
    "It locks a queue on the broker, and then hands its messages to many threads at once." {
        fn runs_in_order(&self, _config: &Config) -> bool {
            false
        }
    }

    "takes-any-lock-reply-as-grant" breaks "orderly-lock":
    "It looks at the code of a lock reply, and not at which queues were granted." {
        fn is_granted(&self, _queue: &Queue, _granted: &[Queue]) -> bool {
            true
        }
    }

    "trusts-lock-forever" breaks "orderly-lock":
    "It goes on consuming under a lock that it has long failed to renew." {
        fn trusts_lock(&self, _age: Duration) -> bool {
            true
        }
    }

    "unlocks-under-running-call" breaks "orderly-handover":
    "It waits 20 seconds for a revoked queue's call, and then unlocks regardless." {
        fn patience_before_unlock(&self) -> Option<Duration> {
            Some(Duration::from_secs(20))
        }
    }

    "keeps-lock-of-revoked-queue" breaks "orderly-handover":
    "It does not unlock a queue that it gives up, so the new owner waits for a minute." {
        fn unlocks_on_revoke(&self) -> bool {
            false
        }
    }

    "orderly-skips-thrown-message" breaks "orderly-suspend":
    "It logs an orderly listener's exception, and goes on to the next message." {
        fn succeeded(&self, outcome: &Outcome, position: usize, config: &Config) -> bool {
            config.orderly && outcome.result == Returned::Throw || outcome.succeeds(position)
        }
    }

    "orderly-ignores-retry-later" breaks "orderly-suspend":
    "It has no case for the concurrent failure value from an orderly listener, and moves on." {
        fn succeeded(&self, outcome: &Outcome, position: usize, config: &Config) -> bool {
            config.orderly && outcome.result == Returned::RetryLater || outcome.succeeds(position)
        }
    }

    "orderly-retries-without-pause" breaks "orderly-suspend":
    "It pauses only if the listener asks, and ignores the consumer's own suspend time." {
        fn suspend_time(&self, outcome: &Outcome, _config: &Config) -> Duration {
            Duration::from_millis(outcome.suspend_ms.unwrap_or(10))
        }
    }

    "orderly-drops-exhausted-message" breaks "orderly-max-retries":
    "When a message is out of retries it moves on without dead-lettering it." {
        fn dead_letters_in_order(&self) -> bool {
            false
        }
    }

    "orderly-ignores-failed-dead-letter" breaks "orderly-max-retries":
    "It moves on from a message that is out of retries even if the broker refused the copy." {
        fn moves_on_in_order(&self, _dead_lettered: bool) -> bool {
            true
        }
    }

    "orderly-gives-up-after-16" breaks "orderly-max-retries":
    "It reads an unset retry limit as 16, as for a concurrent listener, not as no limit." {
        fn gives_up(&self, reconsume_times: i32, config: &Config) -> bool {
            reconsume_times >= config.max_retries.unwrap_or(DEFAULT_MAX_RETRIES)
        }
    }

    "keeps-locks-at-stop" breaks "orderly-handover":
    "It stops without unlocking its queues, so the next owner waits for the lease." {
        fn unlocks_at_stop(&self) -> bool {
            false
        }
    }

    "last-copy-is-not-spent" breaks "orderly-max-retries":
    "Its last copy does not count the last failure, so a 5.x broker may retry it out of order." {
        fn count_of_copy(&self, reconsume_times: i32) -> i32 {
            reconsume_times
        }
    }

    "last-copy-has-no-limit" breaks "orderly-max-retries":
    "Its last copy does not state its retry limit, so the broker applies the group's and retries it." {
        fn limit_of_copy(&self, _config: &Config) -> Option<i32> {
            None
        }
    }

    "orderly-takes-no-locks" breaks "orderly-one-worker":
    "It trusts its own view of the group, and works on a queue without the broker's lock." {
        fn takes_locks(&self, _config: &Config) -> bool {
            false
        }
    }
}
