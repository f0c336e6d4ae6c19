//! POP over remoting: assignments, pops with their long poll, acks and changes.

use std::time::Duration;

use super::filter::Filter;
use super::leases::{Demand, LeaseKey, MOST_TAKEN, Taken};
use super::service::{Answer, Peer, Refusal};
use super::state::Broker;
use crate::names::{Name, Queue, RETRY_PREFIX};
use crate::wire::{
    ANY_QUEUE, Assigned, AssignedQueue, Assignments, Frame, Pop, PopReceipt, PopReply,
    QueryAssignment, RequestMode, SetRequestMode, SettlePop, Subscription, init_mode, popped_topic,
    property, request, response,
};

/// A pop that found nothing and waits.
pub struct ParkedPop {
    peer: Peer,
    request: Frame,
    demand: Demand,
    expires_at: Duration,
}

impl Broker {
    pub fn receive_pop_request(&mut self, peer: &Peer, request: &Frame) {
        let answer = match request.code {
            _ if !self.is_five() => Err(Refusal::unsupported(request)),
            request::QUERY_ASSIGNMENT => self.assign(request),
            request::SET_REQUEST_MODE => self.set_request_mode(request),
            _ if self.is_slave() => Err(Refusal::error("the model's slave grants no leases")),
            request::POP => match self.parse_pop(peer, request) {
                Ok(pop) => return self.answer_or_park(pop),
                Err(refusal) => Err(refusal),
            },
            _ => self.settle(request),
        };
        peer.answer(request, answer);
    }

    fn set_request_mode(&mut self, request: &Frame) -> Answer {
        let SetRequestMode { topic, consumer_group, mode, pop_share_queue_num } = request.json()?;
        match mode {
            _ if topic.starts_with(RETRY_PREFIX) => {
                return Err(Refusal::new(
                    response::NO_PERMISSION,
                    "a retry topic is always pulled",
                ));
            }
            RequestMode::Pop if pop_share_queue_num > 0 => {
                return Err(Refusal::error("in the model, every member pops every queue"));
            }
            RequestMode::Pop => self.disk.leases.popped.insert((consumer_group, topic)),
            RequestMode::Pull => self.disk.leases.popped.remove(&(consumer_group, topic)),
        };
        Ok(request.success())
    }

    fn assign(&self, request: &Frame) -> Answer {
        let QueryAssignment { topic, consumer_group, client_id, .. } = request.json()?;
        let mut name_servers = self.site.name_servers.iter();
        let route = name_servers.find_map(|(_, it)| it.borrow().route_of(&topic));
        let members = self.live_group(&consumer_group).map(|group| group.client_ids());
        let is_popped = self.disk.leases.popped.contains(&(consumer_group, topic.clone()));
        let list = route.zip(members).map(|(route, members)| {
            let mut queues = route.readable_queues(&topic);
            let mode = if is_popped {
                queues.dedup_by(|a, b| a.broker == b.broker);
                RequestMode::Pop
            } else {
                queues = even_share(queues, members, &client_id);
                RequestMode::Pull
            };
            let assigned = |Queue { topic, broker, id }| {
                let queue_id = if is_popped { ANY_QUEUE } else { id as i32 };
                Assigned {
                    message_queue: AssignedQueue { topic, broker_name: broker, queue_id },
                    mode,
                }
            };
            queues.into_iter().map(assigned).collect()
        });
        Ok(request.success().with_json(&Assignments { list }))
    }

    fn parse_pop(&self, peer: &Peer, request: &Frame) -> Result<ParkedPop, Refusal> {
        let pop: Pop = request.header()?;
        let most = usize::try_from(pop.max_messages).ok().filter(|&it| it <= MOST_TAKEN);
        let most = most.ok_or_else(|| self.invalid("a pop takes up to 32 messages"))?;
        let by_tag = Subscription::new(pop.topic.clone(), &pop.expression.unwrap_or_default(), 0);
        let expression_type = pop.expression_type.unwrap_or_default();
        let subscription = Subscription { expression_type, ..by_tag };
        if !subscription.is_by_tag() || pop.orderly == Some(true) {
            return Err(Refusal::error("the model pops only by tag, and not in order"));
        }
        let demand = Demand {
            group: pop.group,
            topic: pop.topic,
            queue: pop.queue_id.try_into().ok(),
            filter: Filter::new(subscription),
            most,
            invisible: duration(pop.invisible_ms),
            starts_at_first: pop.init_mode == init_mode::FIRST,
            order: None,
        };
        let expires_at = self.now() + duration(pop.poll_ms);
        Ok(ParkedPop { peer: peer.clone(), request: request.clone(), demand, expires_at })
    }

    fn answer_or_park(&mut self, pop: ParkedPop) {
        if pop.peer.outbox.is_closed() {
            return;
        }
        match self.take(&pop.demand) {
            Ok(taken) if taken.is_empty() && !self.alarm.is_due(pop.expires_at, self.now()) => {
                self.memory.parked_pops.push(pop)
            }
            taken => pop.peer.answer(&pop.request, taken.map(|it| pop_reply(&pop, it))),
        }
    }

    /// Lets the parked pops look again that may want a new record of `topic`.
    pub fn wake_pops(&mut self, topic: &Name) {
        self.disk.leases.news.notify_waiters();
        self.wake_pops_if(|pop| {
            popped_topic(&pop.demand.group, topic).unwrap_or(topic) == pop.demand.topic
        });
    }

    pub fn expire_pops(&mut self, now: Duration) {
        let alarm = self.alarm.clone();
        self.wake_pops_if(|pop| alarm.is_due(pop.expires_at, now));
    }

    fn wake_pops_if(&mut self, wakes: impl Fn(&ParkedPop) -> bool) {
        let woken: Vec<_> = self.memory.parked_pops.extract_if(.., |it| wakes(it)).collect();
        woken.into_iter().for_each(|pop| self.answer_or_park(pop));
    }

    fn settle(&mut self, request: &Frame) -> Answer {
        let SettlePop { group, topic, queue_id, offset, receipt, invisible_ms } =
            request.header()?;
        if queue_id >= self.topic(&topic)?.read_queues.into() {
            return Err(Refusal::new(response::MESSAGE_ILLEGAL, "there is no such read queue"));
        }
        let key =
            LeaseKey::new(&group, topic, &PopReceipt { queue_id, offset, ..receipt.parse()? });
        if !self.disk.log.range(&key.queue).contains(&offset) {
            return Err(Refusal::new(response::NO_MESSAGE, "no record is at that offset"));
        }
        if request.code == request::ACK {
            self.ack(&key);
            return Ok(request.success());
        }
        let invisible_ms = invisible_ms.ok_or_else(|| Refusal::error("a change needs its time"))?;
        let pop_ms = self.change_lease(&key, duration(invisible_ms));
        Ok(request.success().with_header(&PopReply { pop_ms, invisible_ms, ..PopReply::default() }))
    }
}

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.clamp(0, i32::MAX.into()).unsigned_abs())
}

/// A member's run of the sorted queues. The first members get one more.
fn even_share(queues: Vec<Queue>, mut members: Vec<Name>, member: &Name) -> Vec<Queue> {
    members.sort();
    let Some(place) = members.iter().position(|it| it == member) else { return Vec::new() };
    let (each, rest) = (queues.len() / members.len(), queues.len() % members.len());
    let own = queues.into_iter().skip(place * each + place.min(rest));
    own.take(each + usize::from(place < rest)).collect()
}

/// A record that came back is shown under its first topic, with its receipt among its properties.
fn pop_reply(pop: &ParkedPop, taken: Vec<Taken>) -> Frame {
    let (mut starts, mut offsets, mut body) = (Vec::new(), Vec::new(), Vec::new());
    let place = |it: &Taken| format!("{} {}", it.receipt.retry_mark, it.receipt.queue_id);
    for run in taken.chunk_by(|a, b| place(a) == place(b)) {
        let own: Vec<_> = run.iter().map(|it| it.receipt.offset.to_string()).collect();
        starts.push(format!("{} {}", place(&run[0]), run[0].receipt.start_offset));
        offsets.push(format!("{} {}", place(&run[0]), own.join(",")));
    }
    let list = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join(";").into());
    let header = PopReply {
        pop_ms: taken.first().map_or(0, |it| it.receipt.pop_ms),
        invisible_ms: pop.demand.invisible.as_millis() as i64,
        revive_queue: 0,
        rest: Some(0),
        start_offsets: list(starts),
        offsets: list(offsets),
    };
    let code = if taken.is_empty() { response::POLLING_TIMEOUT } else { response::SUCCESS };
    for Taken { mut record, receipt } in taken {
        if receipt.retry_mark != 0 {
            record.topic = pop.demand.topic.clone();
            record.properties.set(property::POP_RECEIPT, &receipt.to_string());
        }
        record.encode_into(&mut body);
    }
    pop.request.reply(code).with_header(&header).with_body(body.into())
}
