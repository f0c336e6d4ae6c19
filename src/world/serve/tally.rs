//! What the wire shows of clients that report nothing, counted event by event.

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{
    Answer, ConnectionChange, ConnectionId, ExchangeId, Kind, Notice, Registration, Request, code,
};
use crate::names::{Name, Queue, RETRY_PREFIX};
use crate::report::{Mistake, Sign, Subscriptions, differences, subscriptions};
use crate::wire::response;

#[derive(Default)]
pub struct Tally {
    pub groups: BTreeMap<Name, Group>,
    /// How often each `fault` step fired.
    pub fired: BTreeMap<usize, u64>,
    /// The codes of requests that the model does not know.
    pub unsupported: BTreeSet<i32>,
    unanswered: BTreeMap<ExchangeId, (ConnectionId, Name, Request)>,
}

#[derive(Default)]
pub struct Group {
    pub client_ids: BTreeSet<Name>,
    pub broadcasts: bool,
    pub topics: BTreeSet<Name>,
    pub pulled: u64,
    pub pulled_again: u64,
    pub sent_back: u64,
    /// Copies that were sent to the retry topic in place of a send-back.
    pub copies: u64,
    /// The records whose latest send-back was refused, by broker and commit-log offset.
    pub refused: BTreeSet<(Name, i64)>,
    /// The first sign about each member or queue.
    pub signs: BTreeMap<(Mistake, Option<Name>, Option<Queue>), Sign>,
    members: BTreeMap<(Name, ConnectionId), Member>,
    /// How far pulls have come in each queue.
    reached: BTreeMap<Queue, i64>,
}

struct Member {
    id: Name,
    broadcasts: bool,
    subscriptions: Subscriptions,
}

impl Tally {
    pub fn see(&mut self, event: Kind) {
        match event {
            Kind::Request { connection, exchange, server, request, .. } => {
                self.request(connection, &server, &request);
                let is_handed_back =
                    matches!(&request, Request::Send(copy) if copy.topic.starts_with(RETRY_PREFIX));
                if is_handed_back
                    || matches!(
                        request,
                        Request::Pull(_) | Request::SendBack { .. } | Request::Other { .. }
                    )
                {
                    self.unanswered.insert(exchange, (connection, server, request));
                }
            }
            Kind::Reply { exchange, code, answer, .. } => {
                if let Some((_, server, request)) = self.unanswered.remove(&exchange) {
                    self.reply(server, request, code, answer);
                }
            }
            Kind::Connection { connection, server, change, .. }
                if change != ConnectionChange::Opened =>
            {
                self.unanswered.retain(|_, (of, ..)| *of != connection);
                let place = (server, connection);
                self.groups.iter_mut().for_each(|(name, group)| group.leave(name, &place));
            }
            Kind::Notice { notice: Notice::Reset { group, topic, .. }, .. }
            | Kind::OffsetReset { group, topic, .. } => {
                self.group(&group).reached.retain(|queue, _| queue.topic != topic);
            }
            Kind::Fault { step, .. } => *self.fired.entry(step).or_default() += 1,
            _ => {}
        }
    }

    fn group(&mut self, name: &Name) -> &mut Group {
        self.groups.entry(name.clone()).or_default()
    }

    fn request(&mut self, connection: ConnectionId, server: &Name, request: &Request) {
        let place = (server.clone(), connection);
        match request {
            Request::Heartbeat { client_id, groups } => {
                groups
                    .iter()
                    .for_each(|it| self.group(&it.group).join(place.clone(), client_id, it));
            }
            Request::Unregister { group: Some(name), .. } => self.group(name).leave(name, &place),
            Request::Commit { group, queue, offset } => {
                self.group(group).commit(group, &place, queue, *offset)
            }
            Request::Pull(pull) => {
                let group = self.group(&pull.group);
                group.reach(&pull.queue, pull.offset);
                pull.commit
                    .into_iter()
                    .for_each(|offset| group.commit(&pull.group, &place, &pull.queue, offset));
            }
            _ => {}
        }
    }

    fn reply(&mut self, server: Name, request: Request, code: i32, answer: Option<Answer>) {
        match (request, answer) {
            (Request::Pull(pull), Some(Answer::Pulled(pulled))) => {
                let group = self.group(&pull.group);
                let before = group.reach(&pull.queue, pulled.next);
                group.pulled += pulled.records.len() as u64;
                group.pulled_again +=
                    pulled.records.iter().filter(|it| it.offset < before).count() as u64;
            }
            (Request::SendBack { group, commit_log_offset, .. }, _) => {
                let (group, record) = (self.group(&group), (server, commit_log_offset));
                if code == code::SUCCESS {
                    group.sent_back += 1;
                    group.refused.remove(&record);
                } else {
                    group.refused.insert(record);
                }
            }
            (Request::Send(copy), _) if response::is_stored(code) => {
                self.group(&copy.topic.trim_start_matches(RETRY_PREFIX).into()).copies += 1;
            }
            (Request::Other { code: asked }, _) if code == response::NOT_SUPPORTED => {
                self.unsupported.insert(asked);
            }
            _ => {}
        }
    }
}

impl Group {
    fn join(&mut self, place: (Name, ConnectionId), id: &Name, registration: &Registration) {
        let subscriptions =
            subscriptions(registration.subscriptions.iter().map(|it| (&it.topic, &it.tags)));
        self.client_ids.insert(id.clone());
        self.topics.extend(subscriptions.keys().cloned());
        self.broadcasts = registration.broadcasting;
        self.members
            .insert(place, Member { id: id.clone(), broadcasts: self.broadcasts, subscriptions });
    }

    fn leave(&mut self, name: &Name, place: &(Name, ConnectionId)) {
        if self.members.contains_key(place) {
            self.compare_members(name);
            self.members.remove(place);
        }
    }

    /// Members change their subscriptions one by one, so only a difference that outlasts a member,
    /// or the server, counts.
    pub fn compare_members(&mut self, name: &Name) {
        let by_id: BTreeMap<_, _> =
            self.members.values().map(|it| (&it.id, &it.subscriptions)).collect();
        let mut signs = differences(&Vec::from_iter(by_id));
        let (mut seen, clusters) =
            (BTreeSet::new(), self.members.values().any(|it| !it.broadcasts));
        for ((server, _), Member { id, broadcasts, .. }) in self.members.iter().filter(|_| clusters)
        {
            if !seen.insert((server, id)) {
                signs.push(
                    Mistake::DuplicateClientId.sign(format!("{id} has two connections")).of(id),
                );
            }
            if *broadcasts {
                signs.push(
                    Mistake::MixedModes.sign(format!("{id} broadcasts, and others do not")).of(id),
                );
            }
        }
        signs.into_iter().for_each(|sign| self.note(name, sign));
    }

    fn note(&mut self, name: &Name, sign: Sign) {
        let subject = (sign.mistake, sign.member.clone(), sign.queue.clone());
        let text = format!("in {name}, {}", sign.text);
        self.signs.entry(subject).or_insert(Sign { text, ..sign });
    }

    /// Returns how far pulls had come before.
    fn reach(&mut self, queue: &Queue, offset: i64) -> i64 {
        let reached = self.reached.entry(queue.clone()).or_insert(offset);
        std::mem::replace(reached, offset.max(*reached))
    }

    /// An admin tool, which is no member, may commit what it likes.
    fn commit(&mut self, name: &Name, place: &(Name, ConnectionId), queue: &Queue, offset: i64) {
        let Some(&reached) = self.reached.get(queue).filter(|&&reached| offset > reached) else {
            return;
        };
        self.reach(queue, offset);
        if let Some(Member { id, .. }) = self.members.get(place) {
            let text = format!(
                "{id} committed offset {offset} of {queue}, where pulls had come to {reached}"
            );
            self.note(name, Mistake::CommitSkipsMessages.sign(text).of(id).on(queue).at(offset));
        }
    }
}
