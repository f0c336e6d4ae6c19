//! What a step can wait for.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::history::{
    Answer, CallId, ConnectionId, Event, ExchangeId, Kind, Notice, Pull, Request, code,
};
use crate::names::{MessageId, Name, Queue};
use crate::scenario::RequestKind;

/// A broker refuses at once, so a pull that goes this long without a reply is parked.
const PARKED_AFTER: Duration = Duration::from_secs(1);
/// A member that opens no queue for this long after it learns the members has been given none.
const SURPLUS_AFTER: Duration = Duration::from_secs(5);

pub trait Condition {
    fn see(&mut self, event: &Event);

    /// The scenario time from which it holds, if nothing more happens.
    fn met_at(&self) -> Option<Duration>;
}

fn at_once_if(holds: bool) -> Option<Duration> {
    holds.then_some(Duration::ZERO)
}

/// Whose requests count, and about which queues.
pub struct Scope {
    /// Its process and group.
    pub consumer: Option<(Name, Name)>,
    pub topic: Option<Name>,
    pub queue: Option<u32>,
}

impl Scope {
    pub fn has(&self, queue: &Queue) -> bool {
        self.topic.as_ref().is_none_or(|only| *only == queue.topic)
            && self.queue.is_none_or(|only| only == queue.id)
    }

    pub fn sent(&self, kind: RequestKind, event: &Kind) -> bool {
        match event {
            Kind::Notice { process, notice: Notice::MembersChanged { group }, .. } => {
                kind == RequestKind::MembersChanged && self.is_of(process, Some(group))
            }
            _ => self.request(event).is_some_and(|(_, request)| request.kind() == Some(kind)),
        }
    }

    /// The event's request, if it is in scope. One that names no queue is about all of them.
    fn request<'a>(&self, event: &'a Kind) -> Option<(ExchangeId, &'a Request)> {
        let Kind::Request { process, exchange, request, .. } = event else { return None };
        let is_about = match (request, request.queues()) {
            (Request::Route { topic }, _) => self.topic.as_ref().is_none_or(|only| only == topic),
            (_, queues) => queues.is_empty() || queues.iter().any(|queue| self.has(queue)),
        };
        (is_about && self.is_of(process, group_of(request))).then_some((*exchange, request))
    }

    fn is_of(&self, process: &Name, group: Option<&Name>) -> bool {
        self.consumer.as_ref().is_none_or(|it| it.0 == *process && group.is_none_or(|g| *g == it.1))
    }
}

fn group_of(request: &Request) -> Option<&Name> {
    match request {
        Request::Members { group }
        | Request::QueryOffset { group, .. }
        | Request::Commit { group, .. }
        | Request::Pull(Pull { group, .. })
        | Request::SendBack { group, .. }
        | Request::Lock { group, .. }
        | Request::Unlock { group, .. } => Some(group),
        Request::Unregister { group, .. } => group.as_ref(),
        _ => None,
    }
}

/// So many events of one sort.
pub struct Tally<F> {
    missing: u32,
    counts: F,
}

impl<F: Fn(&Kind) -> bool + 'static> Tally<F> {
    pub fn boxed(missing: u32, counts: F) -> Box<dyn Condition> {
        Box::new(Self { missing, counts })
    }
}

impl<F: Fn(&Kind) -> bool> Condition for Tally<F> {
    fn see(&mut self, event: &Event) {
        self.missing = self.missing.saturating_sub((self.counts)(&event.kind).into());
    }

    fn met_at(&self) -> Option<Duration> {
        at_once_if(self.missing == 0)
    }
}

/// Each of some messages has been delivered, or has succeeded, so many times.
pub struct Calls {
    missing: BTreeMap<MessageId, u32>,
    consumer: Option<Name>,
    must_succeed: bool,
    running: BTreeMap<CallId, Vec<Option<MessageId>>>,
}

impl Calls {
    pub fn new(
        messages: impl Iterator<Item = MessageId>,
        times: u32,
        consumer: Option<Name>,
        must_succeed: bool,
    ) -> Self {
        let missing = messages.filter(|_| times > 0).map(|id| (id, times)).collect();
        Self { missing, consumer, must_succeed, running: BTreeMap::new() }
    }

    fn count(&mut self, message: Option<MessageId>) {
        if let Some(Entry::Occupied(mut missing)) = message.map(|id| self.missing.entry(id)) {
            *missing.get_mut() -= 1;
            if *missing.get() == 0 {
                missing.remove();
            }
        }
    }
}

impl Condition for Calls {
    fn see(&mut self, event: &Event) {
        match &event.kind {
            Kind::Call { consumer, .. }
                if self.consumer.as_ref().is_some_and(|c| c != consumer) => {}
            Kind::Call { call, messages, .. } if self.must_succeed => {
                self.running.insert(*call, messages.iter().map(|it| it.message).collect());
            }
            Kind::Call { messages, .. } => messages.iter().for_each(|it| self.count(it.message)),
            Kind::Outcome { call, outcome } => {
                let messages = self.running.remove(call).into_iter().flatten().enumerate();
                messages.filter(|it| outcome.succeeds(it.0)).for_each(|it| self.count(it.1));
            }
            _ => {}
        }
    }

    fn met_at(&self) -> Option<Duration> {
        at_once_if(self.missing.is_empty())
    }
}

/// Each of some queues has had a commit of at least an offset.
pub struct Commits {
    pub scope: Scope,
    pub offset: i64,
    pub missing: BTreeSet<Queue>,
}

impl Condition for Commits {
    fn see(&mut self, event: &Event) {
        let Some((_, request)) = self.scope.request(&event.kind) else { return };
        if let Request::Commit { queue, offset, .. }
        | Request::Pull(Pull { queue, commit: Some(offset), .. }) = request
            && *offset >= self.offset
        {
            self.missing.remove(queue);
        }
    }

    fn met_at(&self) -> Option<Duration> {
        at_once_if(self.missing.is_empty())
    }
}

/// Pull replies have brought so many records.
pub struct Received {
    scope: Scope,
    missing: usize,
    pulls: BTreeSet<ExchangeId>,
}

impl Received {
    pub fn new(scope: Scope, records: u32) -> Self {
        Self { scope, missing: records as usize, pulls: BTreeSet::new() }
    }
}

impl Condition for Received {
    fn see(&mut self, event: &Event) {
        if let Some((exchange, Request::Pull(_))) = self.scope.request(&event.kind) {
            self.pulls.insert(exchange);
        } else if let Kind::Reply { exchange, answer, .. } = &event.kind
            && self.pulls.remove(exchange)
            && let Some(Answer::Pulled(pulled)) = answer
        {
            self.missing = self.missing.saturating_sub(pulled.records.len());
        }
    }

    fn met_at(&self) -> Option<Duration> {
        at_once_if(self.missing == 0)
    }
}

/// So many queues, retry queues apart, have had a pull that was not refused.
pub struct Pulls {
    scope: Scope,
    wanted: usize,
    accepted: BTreeSet<Queue>,
    /// Each with the time from which it counts as parked.
    outstanding: BTreeMap<ExchangeId, (Queue, ConnectionId, Duration)>,
}

impl Pulls {
    pub fn new(scope: Scope, wanted: usize) -> Self {
        Self { scope, wanted, accepted: BTreeSet::new(), outstanding: BTreeMap::new() }
    }
}

impl Condition for Pulls {
    fn see(&mut self, event: &Event) {
        match &event.kind {
            Kind::Request { connection, .. } => {
                if let Some((exchange, Request::Pull(pull))) = self.scope.request(&event.kind)
                    && !pull.queue.is_retry()
                {
                    let parked_at = Duration::from_millis(event.at_ms) + PARKED_AFTER;
                    self.outstanding.insert(exchange, (pull.queue.clone(), *connection, parked_at));
                }
            }
            Kind::Reply { exchange, code, .. } | Kind::Withheld { exchange, code } => {
                let queue = self.outstanding.remove(exchange).map(|it| it.0);
                let is_taken =
                    matches!(*code, code::SUCCESS | code::NOTHING_NEW..=code::OFFSET_MOVED);
                self.accepted.extend(queue.filter(|_| is_taken));
            }
            Kind::Connection { connection, .. } => {
                self.outstanding.retain(|_, it| it.1 != *connection)
            }
            _ => {}
        }
    }

    fn met_at(&self) -> Option<Duration> {
        let mut queues: BTreeSet<_> = self.accepted.iter().collect();
        if queues.len() >= self.wanted {
            return Some(Duration::ZERO);
        }
        self.outstanding.values().find_map(|(queue, _, parked_at)| {
            queues.insert(queue);
            (queues.len() >= self.wanted).then_some(*parked_at)
        })
    }
}

/// A consumer that was just started has a pull that is not refused, or is a surplus member.
pub struct FirstPull {
    pulls: Pulls,
    client_ids: BTreeSet<Name>,
    member_lists: BTreeSet<ExchangeId>,
    /// When it first saw itself among the members.
    listed_at: Option<Duration>,
    has_opened_queue: bool,
}

impl FirstPull {
    pub fn new(scope: Scope) -> Self {
        Self {
            pulls: Pulls::new(scope, 1),
            client_ids: BTreeSet::new(),
            member_lists: BTreeSet::new(),
            listed_at: None,
            has_opened_queue: false,
        }
    }
}

impl Condition for FirstPull {
    fn see(&mut self, event: &Event) {
        self.pulls.see(event);
        match self.pulls.scope.request(&event.kind) {
            Some((_, Request::Heartbeat { client_id, .. })) => {
                self.client_ids.insert(client_id.clone());
            }
            Some((exchange, Request::Members { .. })) => {
                self.member_lists.insert(exchange);
            }
            Some((_, request)) => {
                self.has_opened_queue |= request.queues().iter().any(|queue| !queue.is_retry());
            }
            None => {}
        }
        if let Kind::Reply { exchange, answer: Some(Answer::Members(members)), .. } = &event.kind
            && self.member_lists.contains(exchange)
            && members.iter().any(|id| self.client_ids.contains(id))
        {
            self.listed_at.get_or_insert(Duration::from_millis(event.at_ms));
        }
    }

    fn met_at(&self) -> Option<Duration> {
        let surplus_at = self.listed_at.filter(|_| !self.has_opened_queue);
        self.pulls.met_at().or(surplus_at.map(|listed| listed + SURPLUS_AFTER))
    }
}
