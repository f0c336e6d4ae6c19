//! What a consumer that holds leases asks of its servers, whatever their protocol.

use std::time::Duration;

use crate::driver_protocol::Message;
use crate::history::{Settle, Source};
use crate::names::Name;
use crate::net::LocalFuture;

/// A message under its lease.
#[derive(Clone)]
pub struct Held {
    pub message: Message,
    pub source: Source,
    pub handle: Name,
    /// The id that a gRPC settlement names beside the handle.
    pub id: Name,
    /// Whether its body cannot be read, or does not fit its digest.
    pub is_corrupt: bool,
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

#[derive(PartialEq)]
pub enum SettleError {
    /// Another try may work.
    Passing,
    Final,
}

pub trait Server {
    fn join(&self) -> LocalFuture<'_, ()>;

    /// Tells the servers that the consumer has ended.
    fn take_leave(&self) -> LocalFuture<'_, ()>;

    /// The same, and hangs up.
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

    /// One try. A change over gRPC returns the new handle.
    fn settle<'a>(
        &'a self,
        held: &'a Held,
        how: Settle,
    ) -> LocalFuture<'a, Result<Option<Name>, SettleError>>;

    /// How long a message waits after this attempt, from 1. A listener may name a `level`.
    fn retry_delay(&self, attempt: u32, level: Option<i32>) -> Duration;

    /// How many deliveries a message gets.
    fn max_attempts(&self) -> u32;

    fn is_fifo(&self) -> bool;
}
