//! A history, sorted into the lanes that the page draws.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::history::{
    Answer, CallId, Delivered, ExchangeId, History, Kind, Outcome, ProcessChange, Record, Request,
    code,
};
use crate::judge::Narrator;
use crate::names::{MessageId, Name, Queue};
use crate::scenario::Member;

#[derive(Serialize)]
pub struct Timeline {
    end: u64,
    scenario: String,
    lanes: Vec<Lane>,
}

/// The cluster, a consumer, or one of a consumer's queues, in which offsets run upwards.
#[derive(Default, Serialize)]
struct Lane {
    consumer: Option<Name>,
    group: Option<Name>,
    queue: Option<Queue>,
    records: Vec<Stored>,
    calls: Vec<Bar>,
    pulls: Vec<Position>,
    commits: Vec<Position>,
    marks: Vec<Mark>,
}

#[derive(Clone, Serialize)]
struct Stored {
    at: u64,
    offset: i64,
    message: MessageId,
}

/// One message in one listener call.
#[derive(Serialize)]
struct Bar {
    at: u64,
    until: u64,
    offset: i64,
    message: Option<MessageId>,
    retries: i32,
    /// Absent while it runs.
    succeeded: Option<bool>,
    /// The events that began and ended it.
    events: [usize; 2],
}

#[derive(Serialize)]
struct Position {
    at: u64,
    offset: i64,
    event: usize,
}

#[derive(Serialize)]
struct Mark {
    at: u64,
    kind: MarkKind,
    offset: Option<i64>,
    event: usize,
    text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum MarkKind {
    Step,
    Fault,
    Rebalance,
    SendBack,
    Sweep,
    DeadLetter,
}

/// A lane, by its index, and perhaps an offset in it.
type Spot = (usize, Option<i64>);

const CLUSTER: Spot = (0, None);

#[derive(Default)]
struct Builder<'h> {
    members: Vec<Member>,
    lanes: Vec<Lane>,
    lane_of: BTreeMap<(Name, Option<&'h Queue>), usize>,
    stored: BTreeMap<&'h Queue, Vec<Stored>>,
    /// What each request is about, and whether an error in reply is worth a mark.
    exchanges: BTreeMap<ExchangeId, (Spot, bool)>,
    /// Where each consumer last received a message, by its queue id and offset.
    received: BTreeMap<(Name, Option<MessageId>, u32, i64), usize>,
    /// Where each consumer last received a record, by its place in the commit log.
    logged: BTreeMap<(Name, i64), Spot>,
    /// Where each consumer was last given a message.
    delivered: BTreeMap<(Name, Option<MessageId>), Spot>,
    running: BTreeMap<CallId, Vec<(usize, usize)>>,
    /// The latest bar at each spot.
    bars: BTreeMap<Spot, usize>,
    at: u64,
    event: usize,
}

impl Timeline {
    pub fn of(history: &History) -> Self {
        let members = history.header.scenario.members();
        let mut builder = Builder { members, lanes: vec![Lane::default()], ..Builder::default() };
        let mut narrator = Narrator::default();
        for (index, event) in history.events.iter().enumerate() {
            (builder.at, builder.event) = (event.at_ms, index);
            narrator.note(index, &event.kind);
            if let Some((spot, kind)) = builder.take(&event.kind) {
                builder.mark(spot, kind, narrator.describe(history, index));
            }
        }
        builder.cut_short(|_| true);
        let Builder { mut lanes, stored, at: end, .. } = builder;
        for lane in &mut lanes {
            lane.records =
                lane.queue.as_ref().and_then(|it| stored.get(it)).cloned().unwrap_or_default();
        }
        // A queue that never held anything has nothing to show.
        lanes.retain(|it| it.queue.is_none() || !it.records.is_empty() || !it.calls.is_empty());
        lanes.sort_by_cached_key(|it| {
            (it.consumer.clone(), it.queue.clone().map(|queue| (queue.is_retry(), queue)))
        });
        Self { end, scenario: history.header.scenario.to_yaml(), lanes }
    }
}

impl<'h> Builder<'h> {
    /// Files an event, and says where to mark it if it is worth a mark.
    fn take(&mut self, kind: &'h Kind) -> Option<(Spot, MarkKind)> {
        match kind {
            &Kind::Produced { message, ref queue, offset, .. } => {
                self.stored.entry(queue).or_default().push(Stored { at: self.at, offset, message });
            }
            Kind::Call { consumer, call, messages } => self.begin(consumer, *call, messages),
            Kind::Outcome { call, outcome } => self.end(*call, outcome),
            Kind::Request { process, exchange, request, .. } => {
                let (spot, mark) = self.request(process, request)?;
                let routine =
                    matches!(request, Request::Route { .. } | Request::QueryOffset { .. });
                self.exchanges.insert(*exchange, (spot, !routine));
                return mark.map(|mark| (spot, mark));
            }
            Kind::Reply { exchange, code, answer, forged } => {
                let (spot, notable) = self.exchanges.remove(exchange)?;
                if let Some(Answer::Pulled(pulled)) = answer {
                    self.receive(spot.0, &pulled.records);
                }
                let usual = [code::SUCCESS, code::PULL_NOT_FOUND, code::PULL_RETRY_IMMEDIATELY]
                    .contains(code);
                return (notable && !usual && !forged).then_some((spot, MarkKind::Fault));
            }
            Kind::Fault { exchange, .. } => {
                let hit = exchange.and_then(|exchange| self.exchanges.get(&exchange));
                return Some((hit.map_or(CLUSTER, |(spot, _)| *spot), MarkKind::Fault));
            }
            Kind::Commanded { consumer, .. } | Kind::OffsetsDamaged { consumer, .. } => {
                return Some(((self.lane(consumer, None), None), MarkKind::Step));
            }
            Kind::Process { process, change } => return self.process(process, change),
            Kind::Network { process, .. } => {
                return Some((self.spot_of(process)?, MarkKind::Fault));
            }
            Kind::Notice { process, .. } => {
                return Some((self.spot_of(process)?, MarkKind::Rebalance));
            }
            Kind::Server { .. }
            | Kind::Role { .. }
            | Kind::ServerLink { .. }
            | Kind::AddressDied { .. }
            | Kind::TailLost { .. }
            | Kind::RoutesFrozen { .. }
            | Kind::Trimmed { .. }
            | Kind::OffsetReset { .. }
            | Kind::Lag { .. } => return Some((CLUSTER, MarkKind::Fault)),
            Kind::Healed | Kind::Draining | Kind::FaultArmed { .. } | Kind::Effects { .. } => {
                return Some((CLUSTER, MarkKind::Step));
            }
            Kind::DeadLetter { .. } => return Some((CLUSTER, MarkKind::DeadLetter)),
            Kind::TopicSet { .. }
            | Kind::ProduceFailed { .. }
            | Kind::Completed { .. }
            | Kind::Interrupted { .. }
            | Kind::Settled { .. }
            | Kind::Declared { .. }
            | Kind::Withheld { .. }
            | Kind::Connection { .. }
            | Kind::Spinning { .. }
            | Kind::Waited { .. }
            | Kind::QueueEnd { .. }
            | Kind::StoredOffset { .. }
            | Kind::Finished { .. } => {}
        }
        None
    }

    fn process(&mut self, process: &Name, change: &ProcessChange) -> Option<(Spot, MarkKind)> {
        use ProcessChange::*;
        if !matches!(change, Launched | Paused | Unpaused) {
            let members = self.members.iter().filter(|member| member.process == *process);
            let names: Vec<_> = members.map(|member| Some(member.name.clone())).collect();
            self.cut_short(|lane| names.contains(&lane.consumer));
        }
        let harmless = matches!(change, Launched | Exited | Unpaused);
        Some((self.spot_of(process)?, if harmless { MarkKind::Step } else { MarkKind::Fault }))
    }

    fn request(
        &mut self,
        process: &Name,
        request: &'h Request,
    ) -> Option<(Spot, Option<MarkKind>)> {
        Some(match request {
            Request::Pull(pull) => {
                let lane = self.lane(&self.consumer(process, &pull.group)?, Some(&pull.queue));
                self.advance(lane, pull.offset, |lane| &mut lane.pulls);
                pull.commit.inspect(|&offset| self.advance(lane, offset, |lane| &mut lane.commits));
                ((lane, None), None)
            }
            Request::Commit { group, queue, offset } => {
                let lane = self.lane(&self.consumer(process, group)?, Some(queue));
                self.advance(lane, *offset, |lane| &mut lane.commits);
                ((lane, None), None)
            }
            Request::QueryOffset { group, queue } => {
                let lane = self.lane(&self.consumer(process, group)?, Some(queue));
                ((lane, None), Some(MarkKind::Rebalance))
            }
            Request::SendBack { group, commit_log_offset, .. } => {
                let spot = self.logged.get(&(self.consumer(process, group)?, *commit_log_offset));
                self.send_back(spot.copied().unwrap_or(CLUSTER))
            }
            Request::Send(copy) => {
                let mut members = self.members.iter().filter(|member| member.process == *process);
                let spot =
                    members.find_map(|it| self.delivered.get(&(it.name.clone(), copy.message)));
                self.send_back(spot.copied().unwrap_or(CLUSTER))
            }
            _ => (self.spot_of(process)?, None),
        })
    }

    /// A sweep hands back a message whose call still runs.
    fn send_back(&self, spot: Spot) -> (Spot, Option<MarkKind>) {
        let bar = self.bars.get(&spot).map(|&bar| &self.lanes[spot.0].calls[bar]);
        let runs = bar.is_some_and(|bar| bar.succeeded.is_none());
        (spot, Some(if runs { MarkKind::Sweep } else { MarkKind::SendBack }))
    }

    fn receive(&mut self, lane: usize, records: &[Record]) {
        let Lane { consumer: Some(consumer), queue: Some(queue), .. } = &self.lanes[lane] else {
            return;
        };
        for it in records {
            self.received.insert((consumer.clone(), it.message, queue.id, it.offset), lane);
            self.logged.insert((consumer.clone(), it.commit_log_offset), (lane, Some(it.offset)));
        }
    }

    fn begin(&mut self, consumer: &Name, call: CallId, messages: &[Delivered]) {
        for &Delivered { message, queue_id, queue_offset: offset, reconsume_times, .. } in messages
        {
            let received = self.received.get(&(consumer.clone(), message, queue_id, offset));
            let lane = received.copied().unwrap_or_else(|| self.lane(consumer, None));
            let (at, events, retries) = (self.at, [self.event; 2], reconsume_times);
            let calls = &mut self.lanes[lane].calls;
            self.running.entry(call).or_default().push((lane, calls.len()));
            self.bars.insert((lane, Some(offset)), calls.len());
            self.delivered.insert((consumer.clone(), message), (lane, Some(offset)));
            calls.push(Bar { at, until: at, offset, message, retries, succeeded: None, events });
        }
    }

    fn end(&mut self, call: CallId, outcome: &Outcome) {
        let bars = self.running.remove(&call).unwrap_or_default();
        for (position, (lane, bar)) in bars.into_iter().enumerate() {
            let bar = &mut self.lanes[lane].calls[bar];
            (bar.until, bar.events[1]) = (self.at, self.event);
            bar.succeeded = Some(outcome.succeeds(position));
        }
    }

    /// Ends the calls that still run in some lanes, with no outcome.
    fn cut_short(&mut self, affects: impl Fn(&Lane) -> bool) {
        self.running.retain(|_, bars| {
            let ends = bars.iter().any(|&(lane, _)| affects(&self.lanes[lane]));
            for &(lane, bar) in bars.iter().filter(|_| ends) {
                self.lanes[lane].calls[bar].until = self.at;
            }
            !ends
        });
    }

    fn advance(&mut self, lane: usize, offset: i64, line: fn(&mut Lane) -> &mut Vec<Position>) {
        let line = line(&mut self.lanes[lane]);
        if offset >= 0 && line.last().is_none_or(|last| last.offset != offset) {
            line.push(Position { at: self.at, offset, event: self.event });
        }
    }

    fn mark(&mut self, (lane, offset): Spot, kind: MarkKind, text: String) {
        self.lanes[lane].marks.push(Mark { at: self.at, kind, offset, event: self.event, text });
    }

    fn consumer(&self, process: &Name, group: &Name) -> Option<Name> {
        let found = self.members.iter().find(|it| it.process == *process && it.group == *group);
        found.map(|member| member.name.clone())
    }

    /// The lane of a process's first consumer.
    fn spot_of(&mut self, process: &Name) -> Option<Spot> {
        let first = self.members.iter().find(|member| member.process == *process)?.name.clone();
        Some((self.lane(&first, None), None))
    }

    fn lane(&mut self, consumer: &Name, queue: Option<&'h Queue>) -> usize {
        *self.lane_of.entry((consumer.clone(), queue)).or_insert_with(|| {
            let member = self.members.iter().find(|member| member.name == *consumer);
            let (consumer, group) = (Some(consumer.clone()), member.map(|it| it.group.clone()));
            self.lanes.push(Lane { consumer, group, queue: queue.cloned(), ..Lane::default() });
            self.lanes.len() - 1
        })
    }
}
