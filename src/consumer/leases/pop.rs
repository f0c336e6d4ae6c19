//! POP over remoting. Routes and heartbeats are those of the consumer that pulls.

use std::rc::Rc;
use std::time::Duration;

use smol_str::ToSmolStr;

use super::Held;
use super::server::{ReceiveError, Server, SettleError};
use crate::consumer::member::Member;
use crate::consumer::process::Process;
use crate::driver_protocol::Start;
use crate::history::{Settle, Source};
use crate::names::Name;
use crate::net::{LocalFuture, Spawner};
use crate::scenario::{Setting, StartFrom};
use crate::wire::{
    self, ANY_QUEUE, Assignments, Frame, MessageModel, Pop, PopReceipt, QueryAssignment,
    RequestMode, SendBack, SettlePop, WireError, init_mode, request, response,
};

const LONG_POLL: Duration = Duration::from_secs(15);
const POP_LIMIT: Duration = Duration::from_secs(25);
const LARGEST_POP: usize = 32;
const DELAY_SECONDS: [u64; 16] =
    [10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200];
/// The delay level of a send-back that asks for the dead-letter queue.
const NO_RETRY: i32 = -1;

pub struct PopServer(Rc<Member>);

impl PopServer {
    pub fn new(process: Rc<Process>, spawner: Spawner, start: &Start) -> Self {
        Self(Member::new(process, spawner, start))
    }

    async fn query(&self, topic: &Name) -> Option<Vec<Source>> {
        let member = &self.0;
        if !member.routes.knows(topic) && member.fetch_routes(vec![topic.clone()]).await {
            member.heartbeat().await;
        }
        let request = Frame::request(request::QUERY_ASSIGNMENT).with_json(&QueryAssignment {
            topic: topic.clone(),
            consumer_group: member.config.group.clone(),
            client_id: member.client_id.clone(),
            strategy_name: "AVG".into(),
            message_model: MessageModel::Clustering,
        });
        for (_, address) in member.routes.servers(Some(topic)) {
            let reply = member.ask(&address, request.clone()).await;
            let Some(list) = reply.and_then(|it| it.json::<Assignments>().ok()?.list) else {
                member.register_again(&address);
                continue;
            };
            let popped = list.into_iter().filter(|it| it.mode == RequestMode::Pop);
            let source = |it: wire::AssignedQueue| Source {
                topic: it.topic,
                broker: it.broker_name,
                queue: it.queue_id.try_into().ok(),
            };
            return Some(popped.map(|it| source(it.message_queue)).collect());
        }
        None
    }

    async fn pop(&self, source: &Source, tags: &Name) -> Result<Vec<Held>, ReceiveError> {
        let (member, config) = (&self.0, &self.0.config);
        let address = member.routes.master(&source.broker).ok_or(ReceiveError::Failed)?;
        let starts_first = config.start_from == StartFrom::First;
        let request = Frame::request(request::POP).with_header(&Pop {
            group: config.group.clone(),
            topic: source.topic.clone(),
            queue_id: source.queue.map_or(ANY_QUEUE, |id| id as i32),
            max_messages: config.count(Setting::PullBatchSize).min(LARGEST_POP) as i32,
            invisible_ms: config.duration(Setting::InvisibleTime).as_millis() as i64,
            poll_ms: LONG_POLL.as_millis() as i64,
            born_ms: member.clock.unix_ms(),
            init_mode: if starts_first { init_mode::FIRST } else { init_mode::LAST },
            expression_type: Some("TAG".into()),
            expression: Some(tags.clone()),
            orderly: Some(false),
        });
        let reply = member.client.call(&address, request, POP_LIMIT).await;
        match reply.as_ref().map(|reply| (reply.code, reply)) {
            Ok((response::SUCCESS, reply)) => {
                self.unpack(source, reply).or(Err(ReceiveError::Failed))
            }
            Ok((response::POLLING_TIMEOUT | response::PULL_NOT_FOUND, _)) => Ok(Vec::new()),
            Ok((response::FLOW_CONTROL, _)) => Err(ReceiveError::Throttled),
            _ => Err(ReceiveError::Failed),
        }
    }

    fn unpack(&self, source: &Source, reply: &Frame) -> Result<Vec<Held>, WireError> {
        let (header, clock) = (reply.header()?, &self.0.clock);
        let held = |(position, record): (usize, Result<wire::Record, WireError>)| {
            let record = record?;
            let receipt = PopReceipt::of(&record, &header, &source.broker)?;
            let left = receipt.pop_ms.saturating_add(receipt.invisible_ms) - clock.unix_ms();
            let mut message = self.0.entry(record)?.message;
            message.topic = source.topic.clone();
            let ends = Some(clock.now() + Duration::from_millis(left.max(0).unsigned_abs()));
            Ok(Held {
                message,
                source: source.clone(),
                handle: receipt.to_smolstr(),
                id: Name::default(),
                is_corrupt: false,
                ends,
                position,
            })
        };
        wire::records(&reply.body).enumerate().map(held).collect()
    }

    /// It is sent once: if it is lost, the lease runs out and the message comes again.
    async fn send(&self, code: i32, held: &Held, invisible_ms: Option<u64>) -> Option<Frame> {
        let (member, receipt) = (&self.0, held.handle.parse::<PopReceipt>().ok()?);
        let (group, topic) = (&member.config.group, &held.source.topic);
        let request = Frame::request(code).with_header(&SettlePop {
            group: group.clone(),
            topic: match member.policy.leases().names_retry_topic() {
                true => receipt.stored_topic(group, topic),
                false => topic.clone(),
            },
            queue_id: receipt.queue_id,
            offset: receipt.offset,
            receipt: held.handle.clone(),
            invisible_ms: invisible_ms.map(|it| it as i64),
        });
        member.ask(&member.routes.master(&held.source.broker)?, request).await
    }

    async fn dead_letter(&self, held: &Held) -> Option<Frame> {
        let request = Frame::request(request::SEND_BACK).with_header(&SendBack {
            group: self.0.config.group.clone(),
            commit_log_offset: held.message.commit_log_offset?,
            delay_level: NO_RETRY,
            origin_topic: Some(held.source.topic.clone()),
            unit_mode: Some(false),
            ..SendBack::default()
        });
        self.0.ask(&self.0.routes.master(&held.source.broker)?, request).await
    }
}

impl Server for PopServer {
    fn join(&self) -> LocalFuture<'_, ()> {
        Box::pin(self.0.join())
    }

    fn take_leave(&self) -> LocalFuture<'_, ()> {
        Box::pin(self.0.unregister())
    }

    fn leave(&self) -> LocalFuture<'_, ()> {
        Box::pin(Member::leave(&self.0))
    }

    fn subscribe<'a>(&'a self, topic: &'a Name, tags: Option<&'a Name>) -> LocalFuture<'a, ()> {
        crate::consumer::process::Consumer::subscribe(&self.0, topic.clone(), tags.cloned())
    }

    fn assignment<'a>(&'a self, topic: &'a Name) -> LocalFuture<'a, Option<Vec<Source>>> {
        Box::pin(self.query(topic))
    }

    fn receive<'a>(
        &'a self,
        source: &'a Source,
        tags: &'a Name,
    ) -> LocalFuture<'a, Result<Vec<Held>, ReceiveError>> {
        Box::pin(self.pop(source, tags))
    }

    fn settle<'a>(
        &'a self,
        held: &'a Held,
        how: Settle,
    ) -> LocalFuture<'a, Result<Option<Name>, SettleError>> {
        Box::pin(async move {
            let invisible_ms = match how {
                Settle::Ack => None,
                Settle::Change { invisible_ms } => Some(invisible_ms),
                // A broker never gives up on a popped message, so the client makes the dead letter.
                Settle::Forward => {
                    self.dead_letter(held).await.is_none().then_some(DELAY_SECONDS[0] * 1000)
                }
            };
            let code =
                if invisible_ms.is_some() { request::CHANGE_INVISIBLE_TIME } else { request::ACK };
            self.send(code, held, invisible_ms).await.map(|_| None).ok_or(SettleError::Final)
        })
    }

    fn retry_delay(&self, attempt: u32, level: Option<i32>) -> Duration {
        let asked = level.and_then(|it| usize::try_from(it).ok()).filter(|&it| it > 0);
        let entry = asked.unwrap_or(attempt.saturating_sub(1) as usize);
        Duration::from_secs(DELAY_SECONDS[entry.min(DELAY_SECONDS.len() - 1)])
    }

    fn max_attempts(&self) -> u32 {
        self.0.policy.max_retries(&self.0.config).unsigned_abs() + 1
    }

    fn is_fifo(&self) -> bool {
        false
    }
}
