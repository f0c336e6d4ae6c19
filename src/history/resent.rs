//! The bodies that clients send again, until it is known whether a broker keeps them.

use std::collections::BTreeMap;

use super::{ConnectionChange, ConnectionId, Copy, ExchangeId, Kind, Request, code};
use crate::scenario::Effect;

#[derive(Default)]
pub struct Resent {
    bodies: BTreeMap<ExchangeId, (ConnectionId, u64)>,
    /// The bytes on each open connection that have had no answer.
    unanswered: BTreeMap<ConnectionId, u64>,
}

/// A saved history may claim any length, but a frame's has 32 bits.
pub fn body_bytes(copy: &Copy) -> u64 {
    u64::from(copy.content.body_length as u32)
}

impl Resent {
    /// Follows an event. Returns how many bytes it shows to have been refused or lost.
    pub fn freed_by(&mut self, kind: &Kind) -> u64 {
        match *kind {
            Kind::Request { connection, exchange, request: Request::Send(ref copy), .. } => {
                let bytes = body_bytes(copy);
                self.bodies.insert(exchange, (connection, bytes));
                *self.unanswered.entry(connection).or_default() += bytes;
                0
            }
            Kind::Reply { exchange, code, .. } | Kind::Withheld { exchange, code } => {
                self.settle(exchange).filter(|_| code != code::SUCCESS).unwrap_or(0)
            }
            Kind::Fault { exchange: Some(exchange), effect: Effect::DropRequest, .. } => {
                self.settle(exchange).unwrap_or(0)
            }
            Kind::Connection { connection, change, .. } => {
                let bytes = self.unanswered.remove(&connection);
                bytes.filter(|_| change == ConnectionChange::Lost).unwrap_or(0)
            }
            _ => 0,
        }
    }

    fn settle(&mut self, exchange: ExchangeId) -> Option<u64> {
        let (connection, bytes) = self.bodies.remove(&exchange)?;
        let unanswered = self.unanswered.get_mut(&connection)?;
        *unanswered = unanswered.saturating_sub(bytes);
        Some(bytes)
    }
}
