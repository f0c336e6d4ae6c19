//! The decisions of a consumer that holds leases. Every default is right, and a mutant overrides one.

use std::time::Duration;

use super::Held;
use crate::consumer::Reference;
use crate::history::Outcome;
use crate::names::Name;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// What becomes of a message on which a listener has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterFailure {
    Nack,
    GiveUp,
    Ack,
    /// The lease is left to run out.
    Forget,
}

impl LeasePolicy for Reference {}

pub trait LeasePolicy {
    // Receiving.

    fn tags_to_send(&self, subscribed: &Name) -> Name {
        subscribed.clone()
    }
    /// `None` ends the loop.
    fn pause_after_error(&self) -> Option<Duration> {
        Some(PAUSE_AFTER_ERROR)
    }
    fn has_room(&self, held: u64, limit: u64) -> bool {
        held <= limit
    }
    /// The messages of a reply that go to the threads.
    fn to_dispatch(&self, reply: Vec<Held>) -> Vec<Held> {
        reply
    }

    // Settling.

    fn acks_on_receipt(&self) -> bool {
        false
    }
    fn is_success(&self, outcome: &Outcome, position: usize) -> bool {
        outcome.succeeds(position)
    }
    fn acks(&self, _held: &Held) -> bool {
        true
    }
    /// Whether an ack waits until no call of its loop runs.
    fn acks_when_idle(&self) -> bool {
        false
    }
    /// How often a listener that is not FIFO may fail under one lease.
    fn calls_per_lease(&self) -> u32 {
        1
    }
    fn after_failure(&self, is_last_attempt: bool) -> AfterFailure {
        if is_last_attempt { AfterFailure::GiveUp } else { AfterFailure::Nack }
    }
    /// The attempt whose delay a nack asks for.
    fn attempt_of_delay(&self, attempt: u32) -> u32 {
        attempt
    }
    /// Whether a POP settlement names the retry topic, for a message that came from there.
    fn names_retry_topic(&self) -> bool {
        true
    }
    fn repeats_settlements(&self) -> bool {
        true
    }

    // FIFO.

    fn keeps_order(&self) -> bool {
        true
    }
    fn gives_up_in_order(&self, attempt: u32, max_attempts: u32) -> bool {
        attempt >= max_attempts
    }
    fn raises_attempt(&self) -> bool {
        true
    }
    fn repeats_attempt_id(&self, has_broken: bool) -> bool {
        has_broken
    }

    // The rest of gRPC.

    fn checks_digest(&self) -> bool {
        true
    }
    fn reopens_telemetry(&self) -> bool {
        true
    }
    fn sends_heartbeat(&self, _is_busy: bool) -> bool {
        true
    }
    /// Whether a stop tells the servers before it waits for calls.
    fn notifies_first(&self) -> bool {
        false
    }

    // A simple consumer.

    fn lease_to_ask_for(&self, wanted: Duration) -> Duration {
        wanted
    }
    fn keeps_new_handle(&self) -> bool {
        true
    }
    fn reports_refusals(&self) -> bool {
        true
    }
}
