//! POP's frames in the history's terms.

use smol_str::format_smolstr;

use super::describe::{Describer, message_id};
use crate::history::{Answer, Lease, Receipt, Receive, Request, Settle, Settlement, Source};
use crate::names::Name;
use crate::wire::{self, Frame, PopReceipt, RequestMode, WireError, request, response};

/// How much longer than its long poll a client surely waits. Java's waits 10 s.
const PATIENCE_MS: u64 = 4000;

impl Describer {
    pub(super) fn read_pop_request(
        &self,
        frame: &Frame,
        broker: &Name,
    ) -> Result<Request, WireError> {
        let own = |name| self.names.to_scenario(name);
        if frame.code == request::QUERY_ASSIGNMENT {
            let wire::QueryAssignment { topic, consumer_group, .. } = frame.json()?;
            return Ok(Request::Assignment { group: own(consumer_group), topic: own(topic) });
        }
        if frame.code == request::POP {
            let pop: wire::Pop = frame.header()?;
            let queue = pop.queue_id.try_into().ok();
            return Ok(Request::Receive(Box::new(Receive {
                group: own(pop.group),
                source: Source { topic: own(pop.topic), broker: broker.clone(), queue },
                tags: pop.expression.unwrap_or("*".into()),
                max_messages: pop.max_messages,
                invisible_ms: Some(millis(pop.invisible_ms)),
                patience_ms: millis(pop.poll_ms) + PATIENCE_MS,
                attempt_id: None,
            })));
        }
        let settle: wire::SettlePop = frame.header()?;
        let popped = wire::popped_topic(&settle.group, &settle.topic).map(Name::from);
        Ok(Request::Settle(Box::new(Settlement {
            receipts: vec![receipt(&named_by(&settle)?, broker)],
            how: match frame.code {
                request::ACK => Settle::Ack,
                _ => Settle::Change { invisible_ms: millis(settle.invisible_ms.unwrap_or(0)) },
            },
            topic: own(popped.unwrap_or(settle.topic)),
            group: own(settle.group),
        })))
    }

    /// What `reply` holds, given the POP request to `broker` that it answers.
    pub(super) fn pop_answer(&self, asked: &Frame, broker: &Name, reply: &Frame) -> Option<Answer> {
        Some(match asked.code {
            _ if reply.code != response::SUCCESS => return None,
            request::QUERY_ASSIGNMENT => {
                let assigned = reply.json::<wire::Assignments>().ok()?.list?.into_iter();
                let popped = assigned.filter(|it| it.mode == RequestMode::Pop);
                let source = |it: wire::AssignedQueue| Source {
                    topic: self.names.to_scenario(it.topic),
                    broker: self.names.broker_to_scenario(&it.broker_name),
                    queue: it.queue_id.try_into().ok(),
                };
                Answer::Assigned(popped.map(|it| source(it.message_queue)).collect())
            }
            request::POP => {
                let header = reply.header().ok()?;
                let lease = |record: wire::Record| {
                    Some(Lease {
                        message: message_id(&record.properties),
                        receipt: receipt(&PopReceipt::of(&record, &header, broker).ok()?, broker),
                        attempt: record.reconsume_times.max(0).unsigned_abs() + 1,
                        tag: record.properties.tag().map(Name::from),
                        is_corrupt: false,
                    })
                };
                Answer::Leased(wire::records(&reply.body).flatten().filter_map(lease).collect())
            }
            request::CHANGE_INVISIBLE_TIME => {
                let wire::PopReply { pop_ms, invisible_ms, .. } = reply.header().ok()?;
                let changed = named_by(&asked.header().ok()?).ok()?.changed(pop_ms, invisible_ms);
                Answer::Renewed(receipt(&changed, broker).handle)
            }
            _ => return None,
        })
    }
}

fn millis(signed: i64) -> u64 {
    signed.clamp(0, i32::MAX.into()).unsigned_abs()
}

/// A broker takes the record's place from the header, and only the rest from the receipt.
fn named_by(settle: &wire::SettlePop) -> Result<PopReceipt, WireError> {
    let retry_mark = wire::popped_topic(&settle.group, &settle.topic).is_some().into();
    let (queue_id, offset) = (settle.queue_id, settle.offset);
    Ok(PopReceipt { retry_mark, queue_id, offset, ..settle.receipt.parse()? })
}

/// The parts by which the broker that is asked finds a lease.
fn receipt(it: &PopReceipt, broker: &Name) -> Receipt {
    let PopReceipt { queue_id, offset, start_offset, pop_ms, .. } = it;
    let retry = it.retry_mark.min(1);
    let handle = format_smolstr!("{broker} {retry} {queue_id} {offset} {start_offset} {pop_ms}");
    Receipt { handle, id: None }
}
