//! Mistakes of a consumer that holds leases.

use std::time::Duration;

use crate::consumer::leases::{AfterFailure, Held};
use crate::history::{Outcome, Returned};
use crate::names::Name;

lease_mutants! {
    "acks-after-last-retry" breaks "delivery-at-least-once":
    "It acks a message whose last retry has failed, and makes no dead letter of it." {
        fn after_failure(&self, is_last_attempt: bool) -> AfterFailure {
            if is_last_attempt { AfterFailure::Ack } else { AfterFailure::Nack }
        }
    }

    "drops-last-of-reply" breaks "lease-one-call":
    "Its loop over a reply of several messages ends one short." {
        fn to_dispatch(&self, mut reply: Vec<Held>) -> Vec<Held> {
            reply.truncate(reply.len().max(2) - 1);
            reply
        }
    }

    "dispatches-reply-twice" breaks "lease-one-call":
    "It hands each reply to its threads twice." {
        fn to_dispatch(&self, reply: Vec<Held>) -> Vec<Held> {
            [reply.clone(), reply].concat()
        }
    }

    "acks-on-receipt" breaks "ack-only-success":
    "It acks each message as it arrives." {
        fn acks_on_receipt(&self) -> bool {
            true
        }
    }

    "acks-first-of-reply" breaks "ack-success":
    "It acks only the first message of each reply, as if that stood for the rest." {
        fn acks(&self, held: &Held) -> bool {
            held.position == 0
        }
    }

    "acks-when-idle" breaks "ack-success":
    "It holds its acks back until no call runs." {
        fn acks_when_idle(&self) -> bool {
            true
        }
    }

    "acks-retry-under-first-topic" breaks "handle-current":
    "In POP mode it settles a message that came back under its first topic, where the broker finds no such lease." {
        fn names_retry_topic(&self) -> bool {
            false
        }
    }

    "forgets-failures" breaks "nack-failure":
    "It does nothing about a failure, and leaves the lease to run out." {
        fn after_failure(&self, is_last_attempt: bool) -> AfterFailure {
            if is_last_attempt { AfterFailure::GiveUp } else { AfterFailure::Forget }
        }
    }

    "retries-lease-in-place" breaks "nack-failure":
    "It calls the listener once more when it fails, before it tells the server." {
        fn calls_per_lease(&self) -> u32 {
            2
        }
    }

    "acks-after-throw" breaks "retry-null-or-throw":
    "It acks a leased message unless the listener returns its failure value." {
        fn is_success(&self, outcome: &Outcome, _position: usize) -> bool {
            outcome.result != Returned::Fail
        }
    }

    "nacks-with-next-delay" breaks "nack-delay":
    "It looks a delay up one entry too far." {
        fn attempt_of_delay(&self, attempt: u32) -> u32 {
            attempt + 1
        }
    }

    "receive-loop-ends-on-error" breaks "receive-continues":
    "An error ends its loop of receives." {
        fn pause_after_error(&self) -> Option<Duration> {
            None
        }
    }

    "receives-again-at-once" breaks "receive-continues":
    "It does not pause after an error." {
        fn pause_after_error(&self) -> Option<Duration> {
            Some(Duration::from_millis(1))
        }
    }

    "receives-every-tag" breaks "receive-subscription":
    "It always asks for `*`, and filters by itself." {
        fn tags_to_send(&self, _subscribed: &Name) -> Name {
            "*".into()
        }
    }

    "holds-leases-without-limit" breaks "flow-cache":
    "It goes on receiving however many messages wait for the listener." {
        fn has_room(&self, _held: u64, _limit: u64) -> bool {
            true
        }
    }
}
