//! Phrases for many events of one history, without a search back through it for each.

use std::collections::BTreeMap;

use super::events::describe_after;
use crate::history::{Answer, CallId, ExchangeId, History, Kind, Request};
use crate::names::Name;

/// What a later event can refer to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Referent {
    Call(CallId),
    Exchange(ExchangeId),
    /// By its commit-log offset.
    Record(i64),
    /// By its handle.
    Lease(Name),
}

/// Knows the latest event that brought in each referent.
#[derive(Default)]
pub struct Narrator(BTreeMap<Referent, usize>);

impl Narrator {
    /// Takes note of each event in turn.
    pub fn note(&mut self, index: usize, kind: &Kind) {
        match kind {
            Kind::Call { call, .. } => self.0.extend([(Referent::Call(*call), index)]),
            Kind::Request { exchange, .. } => {
                self.0.extend([(Referent::Exchange(*exchange), index)])
            }
            Kind::Reply { answer: Some(Answer::Pulled(pulled)), .. } => {
                let known = pulled.records.iter().filter(|it| it.message.is_some());
                self.0.extend(known.map(|it| (Referent::Record(it.commit_log_offset), index)));
            }
            Kind::Reply { answer: Some(Answer::Leased(leases)), .. } => {
                self.0.extend(
                    leases.iter().map(|it| (Referent::Lease(it.receipt.handle.clone()), index)),
                );
            }
            _ => {}
        }
    }

    /// The event that was noted last, at `index`, as a phrase.
    pub fn describe(&self, history: &History, index: usize) -> String {
        let referent = match &history.events[index].kind {
            Kind::Outcome { call, .. } | Kind::Interrupted { call } => Referent::Call(*call),
            Kind::Reply { exchange, .. }
            | Kind::Withheld { exchange, .. }
            | Kind::Fault { exchange: Some(exchange), .. } => Referent::Exchange(*exchange),
            Kind::Request { request: Request::SendBack { commit_log_offset, .. }, .. } => {
                Referent::Record(*commit_log_offset)
            }
            Kind::Request { request: Request::Settle(it), .. } => {
                Referent::Lease(it.receipts.first().map(|it| it.handle.clone()).unwrap_or_default())
            }
            _ => return describe_after(history, index, index),
        };
        describe_after(history, index, self.0.get(&referent).map_or(0, |origin| origin + 1))
    }
}
