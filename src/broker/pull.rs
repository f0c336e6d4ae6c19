//! Pulls: the checks, the reading, and the long poll.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::filter::Filter;
use super::log::{Entry, QueueKey};
use super::service::{Peer, Refusal};
use super::state::Broker;
use super::timing::Ticks;
use crate::names::Name;
use crate::wire::codes::permission;
use crate::wire::{Frame, MASTER_ID, MessageModel, Pull, PullReply, Subscription, response};

/// How many index entries one pull looks at, unless it asks for more records than that.
const SCAN_LIMIT: usize = 800;
const LONG_POLL_SCAN: Duration = Duration::from_secs(5);
const SHORT_POLL: Duration = Duration::from_secs(1);

/// A pull that found nothing and waits.
pub struct ParkedPull {
    peer: Peer,
    request: Frame,
    pull: Pull,
    filter: Rc<Filter>,
    expires_at: Duration,
    /// The scan that will wake it, unless a record does.
    scanned_at: Duration,
}

struct Reading {
    code: i32,
    /// The store's own name for the outcome, which clients log.
    status: &'static str,
    next_offset: i64,
    body: Bytes,
}

impl Reading {
    fn empty(code: i32, status: &'static str, next_offset: i64) -> Self {
        Self { code, status, next_offset, body: Bytes::new() }
    }
}

impl Broker {
    pub fn pull(&mut self, peer: &Peer, request: &Frame) {
        if let Err(refusal) = self.first_pass(peer, request) {
            peer.answer(request, Err(refusal));
        }
    }

    fn first_pass(&mut self, peer: &Peer, request: &Frame) -> Result<(), Refusal> {
        let pull: Pull = request.header()?;
        let filter = self.admit(&pull)?;
        let reading = self.read(&pull, &filter);
        if let Some(offset) = pull.commit().filter(|_| self.is_five() || !self.is_slave()) {
            self.commit((pull.group.clone(), queue_of(&pull)), offset);
        }
        if reading.code == response::PULL_NOT_FOUND && pull.may_suspend() {
            self.park(peer, request, pull, filter);
        } else {
            peer.answer(request, Ok(self.pull_reply(request, &pull, reading)));
        }
        Ok(())
    }

    /// Checks everything again, but neither commits nor parks.
    fn wake(&mut self, ParkedPull { peer, request, pull, .. }: ParkedPull) {
        let answer = self.admit(&pull).map(|filter| {
            let reading = self.read(&pull, &filter);
            self.pull_reply(&request, &pull, reading)
        });
        peer.answer(&request, answer);
    }

    /// The filter for a pull that passes every check.
    fn admit(&mut self, pull: &Pull) -> Result<Rc<Filter>, Refusal> {
        let forbidden = |remark| Err(Refusal::new(response::NO_PERMISSION, remark));
        let config = self.ensure_group(&pull.group);
        if !config.may_consume {
            return forbidden("the group may not consume");
        }
        let topic = self.topic(&pull.topic)?;
        if topic.permission & permission::READ == 0 {
            return forbidden("the topic may not be read");
        }
        if pull.queue_id >= topic.read_queues.into() {
            return Err(self.invalid(format!("the topic has no read queue {}", pull.queue_id)));
        }
        let filter = match pull.attached_expression() {
            Some(expression) => self.attached_filter(pull, expression)?,
            None => self.group_filter(pull, config.may_broadcast)?,
        };
        let is_by_tag = filter.subscription().is_by_tag();
        if is_by_tag {
            Ok(filter)
        } else {
            Err(Refusal::error("the model does not support SQL92 filters"))
        }
    }

    fn attached_filter(&mut self, pull: &Pull, text: &str) -> Result<Rc<Filter>, Refusal> {
        if !text.is_empty() && text.split("||").all(str::is_empty) {
            return Err(Refusal::new(response::SUBSCRIPTION_PARSE_FAILED, "there are no tags"));
        }
        self.memory.membership.attached.insert((pull.group.clone(), pull.topic.clone()));
        let expression_type = pull.expression_type.clone().unwrap_or_default();
        let by_tag = Subscription::new(pull.topic.clone(), text, 0);
        Ok(Filter::new(Subscription { expression_type, ..by_tag }))
    }

    fn group_filter(&self, pull: &Pull, may_broadcast: bool) -> Result<Rc<Filter>, Refusal> {
        let missing = |remark| Refusal::new(response::SUBSCRIPTION_NOT_EXIST, remark);
        let group =
            self.live_group(&pull.group).ok_or_else(|| missing("the group has no member"))?;
        if group.model == MessageModel::Broadcasting && !may_broadcast {
            return Err(Refusal::new(response::NO_PERMISSION, "the group may not broadcast"));
        }
        match group.subscriptions.get(&pull.topic) {
            None => Err(missing("the group's last heartbeat did not name this topic")),
            Some(known) if known.subscription().version < pull.sub_version => {
                Err(Refusal::new(response::SUBSCRIPTION_NOT_LATEST, "the subscription is stale"))
            }
            Some(known) => Ok(known.clone()),
        }
    }

    fn read(&mut self, pull: &Pull, filter: &Filter) -> Reading {
        use response::{PULL_NOT_FOUND as NOTHING, PULL_OFFSET_MOVED as MOVED};
        let key = (pull.group.clone(), queue_of(pull));
        if let Some(target) = self.memory.pending_resets.remove(&key) {
            return Reading::empty(MOVED, "OFFSET_RESET", target);
        }
        let Range { start: min, end: max } = self.disk.log.range(&key.1);
        let (code, status, correction) = match pull.offset {
            0 if max == 0 => (NOTHING, "NO_MESSAGE_IN_QUEUE", 0),
            _ if max == 0 => (MOVED, "NO_MESSAGE_IN_QUEUE", 0),
            offset if offset < min => (MOVED, "OFFSET_TOO_SMALL", min),
            offset if offset == max => (NOTHING, "OFFSET_OVERFLOW_ONE", max),
            offset if offset > max => {
                let rewinds = min == 0 && self.site.settings.overflow_rewinds;
                (MOVED, "OFFSET_OVERFLOW_BADLY", if rewinds { min } else { max })
            }
            offset => return self.gather(self.disk.log.entries_from(&key.1, offset), pull, filter),
        };
        if self.is_slave() && code == MOVED {
            // A slave may merely be behind, so it corrects nobody.
            return Reading::empty(response::PULL_RETRY_IMMEDIATELY, status, pull.offset);
        }
        Reading::empty(code, status, correction)
    }

    fn gather(&self, entries: &[Rc<Entry>], pull: &Pull, filter: &Filter) -> Reading {
        let settings = &self.site.settings;
        let (count_cap, size_cap) = match settings.cold_reads {
            true => (settings.cold_reply_max_messages, settings.cold_reply_max_size),
            false => (settings.reply_max_messages, settings.reply_max_size),
        };
        let asked = usize::try_from(pull.max_messages).unwrap_or(0);
        let most = self.reply_cap(asked.min(count_cap as usize) as u32, pull.offset) as usize;
        let (mut found, mut size, mut next_offset) = (Vec::new(), 0, pull.offset);
        for entry in entries.iter().take(SCAN_LIMIT.max(asked)) {
            let size_with_it = size + entry.bytes.len() as u64;
            let full = found.len() >= most || size_with_it > size_cap.0;
            if full && !found.is_empty() {
                break;
            }
            next_offset += 1;
            if filter.passes(entry.tag_hash) {
                found.push(&entry.bytes[..]);
                size = size_with_it;
            }
        }
        if found.is_empty() {
            let code = response::PULL_RETRY_IMMEDIATELY;
            return Reading::empty(code, "NO_MATCHED_MESSAGE", next_offset);
        }
        Reading {
            code: response::SUCCESS,
            status: "FOUND",
            next_offset,
            body: found.concat().into(),
        }
    }

    fn pull_reply(&self, request: &Frame, pull: &Pull, reading: Reading) -> Frame {
        let range = self.disk.log.range(&queue_of(pull));
        let read_log = range.contains(&pull.offset) && reading.code != response::PULL_OFFSET_MOVED;
        let settings = &self.site.settings;
        let spare_master = read_log && settings.cold_reads && settings.slaves_of(&self.name) > 0;
        let header = PullReply {
            next_offset: reading.next_offset,
            min_offset: range.start,
            max_offset: range.end,
            suggested_broker_id: MASTER_ID + i64::from(spare_master),
        };
        let reply = request.reply(reading.code).with_remark(reading.status);
        reply.with_header(&header).with_body(reading.body)
    }

    fn scans(&self) -> Ticks {
        let period = if self.site.settings.long_polling { LONG_POLL_SCAN } else { SHORT_POLL };
        Ticks::new(self.memory.booted_at + period, period)
    }

    fn park(&mut self, peer: &Peer, request: &Frame, pull: Pull, filter: Rc<Filter>) {
        let asked = Duration::from_millis(pull.suspend_ms.clamp(0, i32::MAX.into()) as u64);
        let wait = if self.site.settings.long_polling { asked } else { SHORT_POLL };
        let expires_at = self.now() + wait;
        let scanned_at = self.scans().at_or_after(expires_at);
        self.alarm.ring_by(scanned_at);
        let request = Frame { flag: request.flag, ..request.success() };
        let waiting = self.memory.parked.entry(queue_of(&pull)).or_default();
        waiting.push(ParkedPull {
            peer: peer.clone(),
            request,
            pull,
            filter,
            expires_at,
            scanned_at,
        });
    }

    /// Wakes the pulls that want a new record. The next scan wakes those that do not.
    pub fn announce(&mut self, entry: &Entry) {
        let (now, scans) = (self.now(), self.scans());
        let Some(waiting) = self.memory.parked.get_mut(&entry.queue) else { return };
        let listens = self.site.settings.long_polling;
        let wakes = |parked: &mut ParkedPull| {
            listens && (parked.filter.passes(entry.tag_hash) || parked.expires_at <= now)
        };
        let woken: Vec<_> = waiting.extract_if(.., wakes).collect();
        for parked in waiting {
            parked.scanned_at = parked.scanned_at.min(scans.after(now));
            self.alarm.ring_by(parked.scanned_at);
        }
        woken.into_iter().for_each(|parked| self.wake(parked));
    }

    pub fn scan_parked(&mut self, now: Duration) {
        let mut woken = Vec::new();
        self.memory.parked.retain(|_, waiting| {
            woken
                .extend(waiting.extract_if(.., |parked| self.alarm.is_due(parked.scanned_at, now)));
            !waiting.is_empty()
        });
        woken.into_iter().for_each(|parked| self.wake(parked));
    }

    /// Answers a group's parked pulls of a queue now, as if their time were up.
    pub fn end_long_polls(&mut self, group: &Name, queue: &QueueKey) {
        let Some(waiting) = self.memory.parked.get_mut(queue) else { return };
        let woken: Vec<_> = waiting.extract_if(.., |parked| parked.pull.group == *group).collect();
        woken.into_iter().for_each(|parked| self.wake(parked));
    }
}

fn queue_of(pull: &Pull) -> QueueKey {
    (pull.topic.clone(), pull.queue_id)
}
