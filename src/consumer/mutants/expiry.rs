//! Mistakes in the sweep for messages that outrun the consume timeout.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::consumer::assignment::{Assignment, Entry};
use crate::consumer::config::Config;

mutants! {
    "never-sweeps" breaks "expiry-sweep":
    "It accepts a consume timeout and does nothing with it." {
        fn sweeps(&self, _config: &Config) -> bool {
            false
        }
    }

    "sweeps-young-calls" breaks "expiry-sweep":
    "It compares an age in milliseconds with a timeout in minutes, so every call has expired." {
        fn is_expired(&self, age: Option<Duration>, timeout: Duration) -> bool {
            age.is_some_and(|age| age.as_millis() > u128::from(timeout.as_secs() / 60))
        }
    }

    "sweeps-orderly-queues" breaks "expiry-sweep":
    "It sweeps for an orderly listener too, which takes a message out of its order." {
        fn sweeps(&self, config: &Config) -> bool {
            !config.broadcasting
        }
    }

    "sweeps-without-limit" breaks "expiry-bound":
    "One sweep sends back every expired message of a queue, not at most 16." {
        fn sweep_limit(&self) -> usize {
            usize::MAX
        }
    }

    "sweep-forgets-unsent-message" breaks "expiry-send-back-fails":
    "The sweep takes a message out of the cache even when the broker did not take it back." {
        fn sweep_removes(&self, _sent_back: bool) -> bool {
            true
        }
    }

    "sweeps-unstarted-messages" breaks "expiry-head-not-started":
    "It reads a missing start time as 1970, so a message that waits for a thread has expired." {
        fn is_expired(&self, age: Option<Duration>, timeout: Duration) -> bool {
            age.is_none_or(|age| age > timeout)
        }
    }

    "sweep-dies-on-unstarted-head" breaks "expiry-head-not-started" remembers Cell<bool>:
    "The sweep throws on a message that has no start time, and its timer never fires again." {
        fn goes_on_sweeping(&self, held: &[Rc<Assignment>]) -> bool {
            let mut heads = held.iter().filter_map(|assignment| assignment.head());
            self.0.set(self.0.get() || heads.any(|head| head.started.get().is_none()));
            !self.0.get()
        }
    }

    "sends-back-swept-message-again" breaks "expiry-late-result":
    "It sends back a failure that comes after the sweep has sent the message back." {
        fn acts_on_failure(&self, assignment: &Assignment, _entry: &Entry) -> bool {
            !assignment.is_dropped()
        }
    }
}
