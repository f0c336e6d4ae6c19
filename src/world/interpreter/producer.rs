//! The `produce` step: which message goes where, what it holds, and what became of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use smol_str::ToSmolStr;

use super::delayed::Delayed;
use super::{Interpreter, Result};
use crate::history::{Content, Kind};
use crate::host::EnvError;
use crate::names::{ID_PROPERTY, MessageId, Name, Queue};
use crate::net::Watched;
use crate::operator::{Message, OperatorError};
use crate::scenario::{Compression, Produce, Step};
use crate::wire;

#[derive(Default)]
pub struct Production {
    /// How many ids the steps so far have given out.
    pub planned: Cell<MessageId>,
    /// How many steps still produce in the background.
    pub busy: Watched<usize>,
    /// How many messages each topic's queues have taken in turn.
    turns: RefCell<BTreeMap<Name, usize>>,
    pub(super) delayed: Delayed,
}

impl Interpreter {
    pub(super) async fn produce(self: &Rc<Self>, step: &Produce) -> Result {
        let Some(topic) = self.scenario.topic_of(&step.topic) else { return Ok(()) };
        let first = self.production.planned.get();
        let ids = first..first.saturating_add(step.count.resolve(&self.settings));
        self.production.planned.set(ids.end);
        let Some(period) = step.every else {
            for id in ids {
                self.produce_one(step, topic, id).await?;
            }
            return Ok(());
        };
        self.production.busy.update(|busy| *busy += 1);
        let (this, step, topic) = (self.clone(), step.clone(), topic.clone());
        self.in_background(&self.spawner, async move {
            let mut due = this.clock.now();
            for id in ids {
                this.clock.sleep(due.saturating_sub(this.clock.now())).await;
                this.produce_one(&step, &topic, id).await?;
                due += period.0;
            }
            this.production.busy.update(|busy| *busy -= 1);
            Ok(())
        });
        Ok(())
    }

    async fn produce_one(self: &Rc<Self>, step: &Produce, topic: &Name, id: MessageId) -> Result {
        let filled_in = self.application.get().map(|it| it.fill_in(step, id));
        let step = filled_in.as_ref().unwrap_or(step);
        let body = body(step, id);
        let content = Content {
            tag: step.tag.clone(),
            keys: step.keys.clone(),
            properties: step.properties.clone(),
            body_length: body.len() as u64,
            body_crc32: crc32fast::hash(&body),
        };
        let (queue, stored) = match self.next_queue(step, topic) {
            Ok(queue) => (queue.clone(), self.store(&queue, &message(step, id, body)).await?),
            Err(wanted) => (wanted, Err("there is no such queue to write to".into())),
        };
        if let Some(level) = step.delay_level.filter(|_| stored.is_ok()) {
            self.await_delayed(id, level, queue, content);
            return Ok(());
        }
        self.recorder.record(match stored {
            Ok(offset) => Kind::Produced { message: id, queue, offset, content },
            Err(cause) => Kind::ProduceFailed { message: id, queue, content, cause },
        });
        Ok(())
    }

    /// The queue whose turn it is, or else one that would do if it existed.
    fn next_queue(&self, step: &Produce, topic: &Name) -> std::result::Result<Queue, Queue> {
        let layout = self.layout.borrow();
        let places = || {
            (layout.write_queues(topic))
                .filter(|(broker, _)| step.broker.as_ref().is_none_or(|only| only == *broker))
                .flat_map(|(broker, ids)| ids.map(move |id| (broker, id)))
                .filter(|&(_, id)| step.queue.is_none_or(|only| only == id))
        };
        let turn = match places().count() {
            0 | 1 => 0,
            count => {
                let mut turns = self.production.turns.borrow_mut();
                let turn = turns.entry(topic.clone()).or_default();
                std::mem::replace(turn, *turn + 1) % count
            }
        };
        let queue = |broker, id| Queue { topic: topic.clone(), broker, id };
        places().nth(turn).map(|(broker, id)| queue(broker.clone(), id)).ok_or_else(|| {
            let any_broker = || self.scenario.broker.broker_names().into_iter().next();
            let broker = step.broker.clone().or_else(any_broker).unwrap_or_default();
            queue(broker, step.queue.unwrap_or(0))
        })
    }

    /// The message's offset, or why it has none. A failure that no step caused is an error.
    async fn store(
        &self,
        queue: &Queue,
        message: &Message,
    ) -> Result<std::result::Result<i64, String>> {
        let broker = &queue.broker;
        let read_only =
            self.servers.is_read_only(&self.servers.master_of(broker)).then_some("is read-only");
        if let Some(state) = self.servers.absence(broker).or(read_only) {
            return Ok(Err(format!("{broker} {state}")));
        }
        self.aim_operator(broker);
        // A message that is on its way can find its queue gone.
        let resizes = || self.scenario.steps.iter().any(|step| matches!(step, Step::Resize(_)));
        match self.operator.produce(&self.run_settings.names.queue_to_wire(queue), message).await {
            Ok(reply) => Ok(Ok(reply.queue_offset)),
            Err(error) if self.servers.are_untouched() && !resizes() => {
                Err(EnvError::from(error).within(format!("cannot produce to {queue}")))
            }
            Err(error) => {
                if matches!(error, OperatorError::Network(_) | OperatorError::NoMaster(_)) {
                    self.servers.give_up_on(broker);
                }
                Ok(Err(error.to_string()))
            }
        }
    }
}

fn message(step: &Produce, id: MessageId, body: Bytes) -> Message {
    let id = (ID_PROPERTY.into(), id.to_smolstr());
    let delay = step.delay_level.map(|level| (wire::property::DELAY.into(), level.to_smolstr()));
    Message {
        body,
        tag: step.tag.clone(),
        keys: step.keys.clone(),
        properties: step.properties.clone().into_iter().chain([id]).chain(delay).collect(),
        compression: step.compress.map(|codec| match codec {
            Compression::Zlib => wire::Compression::Zlib,
            Compression::Lz4 => wire::Compression::Lz4,
            Compression::Zstd => wire::Compression::Zstd,
        }),
    }
}

/// Bodies differ by id, so that a client that mixes them up is seen to.
fn body(step: &Produce, id: MessageId) -> Bytes {
    let label = || format!("message {id}");
    match (&step.body, step.size.map(|size| size.0 as usize)) {
        (Some(text), _) => text.clone().into(),
        (None, None) => label().into(),
        (None, Some(size)) if step.compress.is_some() => {
            Bytes::from(label().repeat(size / label().len() + 1)).slice(..size)
        }
        (None, Some(size)) => noise(id, size).into(),
    }
}

/// Incompressible bytes from an xorshift generator. None is zero, which ends a body in C.
fn noise(id: MessageId, size: usize) -> Vec<u8> {
    let mut state = (u64::from(id) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut bytes = Vec::with_capacity(size + 8);
    while bytes.len() < size {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        bytes.extend_from_slice(&(state | 0x0101_0101_0101_0101).to_le_bytes());
    }
    bytes.truncate(size);
    bytes
}
