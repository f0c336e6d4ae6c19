//! The pull loop of one assignment, and the limits that hold it back.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::assignment::{Assignment, Batch, Entry};
use super::member::Member;
use super::policy::Channel;
use crate::driver_protocol::Message;
use crate::names::Name;
use crate::scenario::Setting;
use crate::wire::codes::pull_flag;
use crate::wire::{
    self, Frame, MASTER_ID, Pull, PullReply, Record, WireError, property, request, response,
};

const LONG_POLL: Duration = Duration::from_secs(15);
const PULL_LIMIT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const PAUSE_WHEN_THROTTLED: Duration = Duration::from_millis(20);

impl Member {
    pub async fn keep_pulling(self: &Rc<Self>, assignment: Rc<Assignment>) {
        let mut server_id = MASTER_ID;
        while self.wait_for_room(&assignment).await {
            let reply = self.pull(&assignment, server_id).await;
            if assignment.is_dropped() || self.stopping.get() {
                return;
            }
            let code = reply.as_ref().map(|reply| reply.code);
            let position = reply.as_ref().and_then(|reply| reply.header::<PullReply>().ok());
            server_id = position.as_ref().map_or(MASTER_ID, |it| it.suggested_broker_id);
            let taken =
                reply.zip(position).and_then(|(reply, at)| self.take(&assignment, &reply, &at));
            let pause = match (taken, code) {
                (Some(pause), _) => pause,
                (None, Some(response::FLOW_CONTROL)) => PAUSE_WHEN_THROTTLED,
                (None, _) if self.policy.pulls_again_after(code) => PAUSE_AFTER_ERROR,
                (None, _) => return,
            };
            if !pause.is_zero() {
                self.clock.sleep(pause).await;
            }
        }
    }

    /// Waits until the next pull may go out. False if none ever will.
    async fn wait_for_room(&self, assignment: &Assignment) -> bool {
        let ended = || assignment.is_dropped() || self.stopping.get();
        let has_room = || {
            let limits = self.policy.limits(&self.config, self.allocation.queues.borrow().len());
            self.policy.may_pull(self.suspended.get(), assignment.load().exceeds(limits))
                && (!self.policy.pulls_need_lease(&self.config)
                    || self.has_lease(&assignment.queue))
        };
        let wait = assignment.until(|| ended() || has_room());
        match self.policy.longest_wait_for_room() {
            None => wait.await,
            Some(limit) => {
                if self.clock.timeout(limit, wait).await.is_none() {
                    self.revoke(assignment);
                }
            }
        }
        !ended()
    }

    async fn pull(self: &Rc<Self>, assignment: &Assignment, server_id: i64) -> Option<Frame> {
        let (server_id, address) = self.routes.server(&assignment.queue.broker, server_id)?;
        let request = self.pull_request(assignment, server_id)?;
        let reply = self.client.call(&address, request, PULL_LIMIT).await.ok()?;
        // An unknown subscription waits for the timer: members that disagree would never rest.
        if reply.code == response::SUBSCRIPTION_NOT_LATEST {
            self.register_again(&address);
        }
        Some(reply)
    }

    fn pull_request(&self, assignment: &Assignment, server_id: i64) -> Option<Frame> {
        let subscriptions = self.subscriptions.borrow();
        let subscription = subscriptions.get(&assignment.queue.topic)?;
        let carries_commit =
            server_id == MASTER_ID && !self.config.broadcasting && !self.config.polls;
        let commit = self.policy.commit(Channel::Pull, assignment.progress());
        let commit = commit.filter(|&offset| carries_commit && offset > 0);
        let attach = self.config.flag(Setting::PostSubscription) || self.config.polls;
        let flag_if = |condition, flag| if condition { flag } else { 0 };
        Some(Frame::request(request::PULL).with_header(&Pull {
            group: self.config.group.clone(),
            topic: assignment.queue.topic.clone(),
            queue_id: assignment.queue.id,
            offset: assignment.progress().next_pull,
            max_messages: self.config.count(Setting::PullBatchSize) as i32,
            sys_flag: pull_flag::SUSPEND
                | flag_if(commit.is_some(), pull_flag::COMMIT)
                | flag_if(attach, pull_flag::SUBSCRIPTION),
            commit_offset: commit.unwrap_or(0),
            suspend_ms: LONG_POLL.as_millis() as i64,
            sub_version: subscription.version,
            subscription: attach.then(|| subscription.expression.clone()),
            expression_type: Some(subscription.expression_type.clone()),
        }))
    }

    /// Acts on a reply, and returns the pause before the next pull. `None` makes it an error.
    fn take(
        self: &Rc<Self>,
        assignment: &Rc<Assignment>,
        reply: &Frame,
        at: &PullReply,
    ) -> Option<Duration> {
        let asked = assignment.progress().next_pull;
        match reply.code {
            response::SUCCESS if !reply.body.is_empty() => {
                // A record that cannot be read is asked for again, and so never passed.
                let entries = self.unpack(assignment, &reply.body).ok()?;
                assignment.pull_next_from(self.policy.next_pull(asked, at, &self.config));
                if !entries.is_empty() {
                    assignment.admit(&entries);
                    if self.config.polls {
                        self.fetched.notify_one();
                    } else if !self.policy.runs_in_order(&self.config) {
                        self.dispatch(assignment, entries);
                    }
                    return Some(self.policy.pull_interval(&self.config));
                }
            }
            response::PULL_NOT_FOUND | response::PULL_RETRY_IMMEDIATELY => {
                assignment.pull_next_from(at.next_offset);
                if self.policy.catches_up_on_empty_reply(assignment) {
                    assignment.raise_offset(at.next_offset);
                }
            }
            // A slave that lags answers with the offset that it was asked for.
            response::PULL_OFFSET_MOVED if at.next_offset != asked => {
                self.move_offset(assignment, self.policy.moved_offset(at)?);
            }
            _ => return None,
        }
        Some(Duration::ZERO)
    }

    fn unpack(&self, assignment: &Assignment, body: &Bytes) -> Result<Batch, WireError> {
        let subscriptions = self.subscriptions.borrow();
        let subscription = subscriptions.get(&assignment.queue.topic);
        let mut entries = Batch::new();
        for record in wire::records(body) {
            let record = record?;
            if subscription.is_none_or(|it| self.policy.keeps(&record, it)) {
                entries.push(Rc::new(self.entry(record)?));
            }
        }
        Ok(entries)
    }

    pub fn entry(&self, record: Record) -> Result<Entry, WireError> {
        let (body, properties) = (self.policy.body(&record)?, &record.properties);
        let reported = self.config.report_properties.iter().filter_map(|name| {
            Some((name.clone(), self.policy.property_text(properties.get(name)?)))
        });
        let keys = properties.get(property::KEYS).unwrap_or_default().split(' ');
        let message = Message {
            topic: self.policy.shown_topic(&record),
            queue_id: record.queue_id,
            queue_offset: record.queue_offset,
            commit_log_offset: Some(record.commit_log_offset),
            reconsume_times: record.reconsume_times,
            tag: properties.tag().map(Name::from),
            keys: keys.filter(|key| !key.is_empty()).map(Name::from).collect(),
            properties: reported.collect(),
            body_length: body.len() as u64,
            body_crc32: crc32fast::hash(&body),
        };
        Ok(Entry {
            size: self.policy.size(&record, &body) as u64,
            reconsume_times: Cell::new(record.reconsume_times),
            started: Cell::new(None),
            leaving: Cell::new(false),
            message,
            record,
        })
    }
}
