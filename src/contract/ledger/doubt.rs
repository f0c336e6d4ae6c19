//! What gives a client a reason to drop a queue.

use super::build::Builder;
use super::views::same_queues;
use super::{IDLE, Inquiry, Ix, Ledger, NEVER, Share};
use crate::history::{Answer, Request};
use crate::names::{Name, Queue};

impl<'h> Builder<'_, 'h> {
    /// Notes that from now on the client may have dropped the queues that `lost` picks.
    pub fn doubt_tenures(&mut self, life: usize, lost: impl Fn(&Ledger<'h>, &Queue) -> bool) {
        let ledger = &*self.ledger;
        let lanes = ledger.lives[life].lanes.values().map(|&lane| &ledger.lanes[lane]);
        let latest = lanes.filter_map(|lane| Some((*lane.tenures.last()?, lane.queue)));
        let doubted: Vec<_> = latest
            .filter(|&(id, queue)| ledger.tenures[id].held_until == NEVER && lost(ledger, queue))
            .collect();
        for (id, _) in doubted {
            self.ledger.tenures[id].held_until = self.ix;
        }
    }

    pub fn follow_reply(&mut self, id: usize, answer: Option<&Answer>) {
        let (ix, exchange) = (self.ix, &self.ledger.exchanges[id]);
        let process = exchange.process;
        match (exchange.request, answer, exchange.life) {
            (Request::Members { .. }, None, Some(life)) => self.doubt_tenures(life, |_, _| true),
            (Request::Members { .. }, Some(Answer::Members(members)), Some(id)) => {
                self.doubt_tenures(id, |ledger, queue| {
                    !ledger.is_shared_out(id, queue, members, ix)
                });
            }
            (Request::Lock { queues, .. }, answer, Some(life)) => {
                let granted = |queue: &Queue| matches!(answer, Some(Answer::Locked(it)) if it.contains(queue));
                self.doubt_tenures(life, |_, queue| queues.contains(queue) && !granted(queue));
            }
            (Request::Route { topic }, Some(Answer::Route(route)), _) => {
                let asked = self.ledger.route_inquiries(process, topic);
                let earlier = self.ledger.in_hand(asked, ix.just_before()).find_map(Inquiry::route);
                if earlier.is_some_and(|earlier| !same_queues(earlier, route)) {
                    for life in self.running_in(process) {
                        self.doubt_tenures(life, |_, queue| queue.topic == *topic);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Ledger<'_> {
    /// Whether the queue falls to the client by this member list, whichever route it uses.
    fn is_shared_out(&self, life: usize, queue: &Queue, members: &[Name], ix: Ix) -> bool {
        let life = &self.lives[life];
        let mut routes = self.routes_at(life, &queue.topic, ix);
        life.client_id
            .is_some_and(|id| routes.all(|route| Share::of(id, members, route).contains(queue)))
    }

    /// Whether nothing that the client knows at `ix` tells it to drop the queue.
    pub(super) fn is_owned(&self, id: usize, queue: &Queue, ix: Ix) -> bool {
        let life = &self.lives[id];
        let members = self.in_hand(&life.member_lists, ix).find_map(Inquiry::members);
        let reset = life.resets.last().is_some_and(|reset| self.between(reset.ix, ix) < IDLE);
        life.subscribes(&queue.topic, ix, ix)
            && !reset
            && self.routes_at(life, &queue.topic, ix).all(|route| Share::all(route).contains(queue))
            && members.is_none_or(|members| {
                life.broadcasting || self.is_shared_out(id, queue, members, ix)
            })
    }
}
