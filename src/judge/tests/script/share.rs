//! A consumer's share of the queues, and its locks on them.

use super::member::{Client, Routine};
use super::{BROKER, GROUP, Place, Script, queue};
use crate::history::{Answer, Request, code};
use crate::names::Name;

const BROKER_LEASE_MS: u64 = 60_000;

impl Script {
    /// Asks for the member list, without acting on it.
    pub fn members(&mut self) -> Option<Vec<Name>> {
        let listed = self.clients.iter().filter(|it| it.running && it.registered);
        let mut ids: Vec<_> =
            listed.map(|it| &it.id).chain(&self.cluster.ghosts).cloned().collect();
        ids.sort();
        let answer = Some(Answer::Members(ids.clone()));
        self.ask(Request::Members { group: GROUP.into() }, answer).then_some(ids)
    }

    /// One round, with one request for the member list for each topic.
    pub fn rebalance(&mut self) -> &mut Self {
        let Client { topics, holds, .. } = self.client();
        holds.retain(|place, _| topics.contains_key(place.0));
        for topic in topics.clone().into_keys() {
            self.rebalance_topic(topic);
        }
        self
    }

    pub fn rebalance_topic(&mut self, topic: &'static str) -> &mut Self {
        let Some(share) = self.share(topic) else { return self };
        let is_lost = |place: &Place| place.0 == topic && !share.contains(&place.1);
        for place in self.held().into_iter().filter(is_lost) {
            self.release(place);
        }
        for place in self.client().locked.clone().into_iter().filter(is_lost) {
            let client = self.client();
            if !client.halted.contains(&Routine::Unlock) && !client.listener.is_busy_on(place) {
                self.unlock(place);
            }
        }
        for place in share.map(|id| (topic, id)) {
            if !self.held().contains(&place)
                && (!self.client().takes_locks() || self.lock(&[place]))
            {
                self.open(place);
            }
        }
        self
    }

    fn share(&mut self, topic: &str) -> Option<std::ops::Range<u32>> {
        let queues = *self.client().routes.get(topic)?;
        if self.client().broadcasting() {
            return Some(0..queues);
        }
        let (ids, own) = (self.members()?, self.client().id.clone());
        let Some(rank) = ids.iter().position(|id| *id == own) else { return Some(0..0) };
        let size_of =
            |rank: usize| (0..queues as usize).filter(|it| it % ids.len() == rank).count() as u32;
        let first = (0..rank).map(size_of).sum();
        Some(first..first + size_of(rank))
    }

    /// Returns whether the client hears that it got them all.
    pub fn lock(&mut self, places: &[Place]) -> bool {
        let (client_id, now) = (self.client().id.clone(), self.now);
        let is_free = |place: &Place| {
            let holder = self.cluster.locks.get(place);
            holder.is_none_or(|(id, at)| *id == client_id || now - at > BROKER_LEASE_MS)
        };
        let granted: Vec<_> = places.iter().copied().filter(is_free).collect();
        let queues = places.iter().copied().map(queue).collect();
        let sent = self.send(
            BROKER,
            Request::Lock { group: GROUP.into(), client_id: client_id.clone(), queues },
        );
        for &place in granted.iter().filter(|_| sent.arrives()) {
            self.cluster.locks.insert(place, (client_id.clone(), now));
            self.client().locked.insert(place);
        }
        let answer = Answer::Locked(granted.iter().copied().map(queue).collect());
        let heard = self.answer(sent, code::SUCCESS, Some(answer));
        self.client().leases.extend(granted.iter().filter(|_| heard).map(|&place| (place, now)));
        heard && granted == places
    }

    pub(super) fn renew_locks(&mut self) -> &mut Self {
        let held = self.held();
        if self.client().takes_locks() && !held.is_empty() {
            self.lock(&held);
        }
        self
    }

    pub fn unlock(&mut self, place: Place) -> &mut Self {
        let client_id = self.client().id.clone();
        self.client().locked.remove(&place);
        self.cluster.locks.retain(|locked, (holder, _)| *locked != place || *holder != client_id);
        self.send(
            BROKER,
            Request::Unlock { group: GROUP.into(), client_id, queues: vec![queue(place)] },
        );
        self
    }
}
