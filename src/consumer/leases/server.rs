//! What a consumer that holds leases asks of its servers, whatever their protocol.

use std::time::Duration;

use crate::driver_protocol::Message;
use crate::history::Source;
use crate::names::Name;
use crate::net::LocalFuture;

/// A message under its lease.
#[derive(Clone)]
pub struct Held {
    pub message: Message,
    pub source: Source,
    pub handle: Name,
    /// When the lease ends, unless the server renews it.
    pub ends: Option<Duration>,
    /// Its place in the reply that brought it.
    pub position: usize,
}

impl Held {
    /// From 1.
    pub fn attempt(&self) -> u32 {
        self.message.reconsume_times.max(0).unsigned_abs() + 1
    }
}

pub enum ReceiveError {
    Throttled,
    Failed,
}

pub trait Server {
    fn join(&self) -> LocalFuture<'_, ()>;

    fn leave(&self) -> LocalFuture<'_, ()>;

    /// Without tags, it unsubscribes.
    fn subscribe<'a>(&'a self, topic: &'a Name, tags: Option<&'a Name>) -> LocalFuture<'a, ()>;

    /// `None` if that cannot be known now.
    fn assignment<'a>(&'a self, topic: &'a Name) -> LocalFuture<'a, Option<Vec<Source>>>;

    fn receive<'a>(
        &'a self,
        source: &'a Source,
        tags: &'a Name,
    ) -> LocalFuture<'a, Result<Vec<Held>, ReceiveError>>;

    fn ack<'a>(&'a self, held: &'a Held) -> LocalFuture<'a, ()>;

    fn nack<'a>(&'a self, held: &'a Held, delay: Duration) -> LocalFuture<'a, ()>;

    /// Puts the message into the dead-letter queue, and ends its lease.
    fn give_up<'a>(&'a self, held: &'a Held) -> LocalFuture<'a, ()>;

    /// How long a message waits after this attempt, from 1. A listener may name a `level`.
    fn retry_delay(&self, attempt: u32, level: Option<i32>) -> Duration;

    /// How many deliveries a message gets.
    fn max_attempts(&self) -> u32;
}
