//! Acks, changes and forwards to the dead-letter queue.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::{Failure, Proxy};
use crate::broker::leases::LeaseKey;
use crate::broker::state::Broker;
use crate::wire::PopReceipt;
use crate::wire::grpc::{self, Resource, code};

pub const LONGEST_LEASE: Duration = Duration::from_secs(12 * 3600);

impl Proxy {
    /// The lease that a handle names, unless it has expired. Its renewal ends.
    async fn lease(
        &self,
        (group, topic): (&Option<Resource>, &Option<Resource>),
        handle: &str,
    ) -> Result<(&Rc<RefCell<Broker>>, LeaseKey, PopReceipt), Failure> {
        let receipt: PopReceipt =
            handle.parse().map_err(|_| Failure::new(code::INTERNAL, "the handle is malformed"))?;
        let broker = self.master(&receipt.broker).await?;
        let key = LeaseKey::of(&grpc::name_of(group), &grpc::name_of(topic), &receipt);
        let was_renewed = self.stop_renewing(&receipt.broker, &key);
        let ends_ms = receipt.pop_ms.saturating_add(receipt.invisible_ms);
        if !was_renewed && ends_ms <= self.site.clock.unix_ms() {
            return Err(Failure::new(code::INVALID_HANDLE, "the handle has expired"));
        }
        Ok((broker, key, receipt))
    }

    pub(super) async fn ack(&self, mut request: grpc::Ack) -> grpc::AckReply {
        for entry in &mut request.entries {
            entry.status = match self.lease((&request.group, &request.topic), &entry.handle).await {
                Ok((broker, key, _)) => {
                    broker.borrow_mut().ack(&key);
                    grpc::ok()
                }
                Err(Failure(code, reason)) => grpc::status(code, &reason),
            };
        }
        let status = match &request.entries[..] {
            [] => grpc::status(code::INTERNAL, "the ack names no message"),
            [first, rest @ ..] if rest.iter().all(|it| it.status == first.status) => {
                first.status.clone()
            }
            _ => grpc::status(code::MULTIPLE_RESULTS, "the entries fared differently"),
        };
        grpc::AckReply { status, entries: request.entries }
    }

    pub(super) async fn change(&self, request: grpc::Change) -> Result<grpc::ChangeReply, Failure> {
        let invisible = request.invisible.unwrap_or_default();
        if invisible.millis() < 0 || invisible.duration() > LONGEST_LEASE {
            return Err(Failure::new(code::ILLEGAL_INVISIBLE_TIME, "a change is to 0 s to 12 h"));
        }
        let (broker, key, receipt) =
            self.lease((&request.group, &request.topic), &request.handle).await?;
        let pop_ms = broker.borrow_mut().change_lease(&key, invisible.duration());
        let handle = receipt.changed(pop_ms, invisible.millis()).to_string();
        Ok(grpc::ChangeReply { status: grpc::ok(), handle })
    }

    /// It makes a dead letter whatever the request's numbers say.
    pub(super) async fn forward(&self, request: grpc::Forward) -> Result<(), Failure> {
        let (broker, key, _) =
            self.lease((&request.group, &request.topic), &request.handle).await?;
        broker.borrow_mut().dead_letter(&key);
        Ok(())
    }
}
