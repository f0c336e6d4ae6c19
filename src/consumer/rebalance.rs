//! Working out which queues are this member's, and giving up the others.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use super::assignment::Assignment;
use super::member::Member;
use super::policy::{Channel, Timer};
use crate::names::{Name, Queue};
use crate::wire::{Frame, GroupHeader, MemberList, request};

/// The pause before a round that follows a failure. It doubles while failures go on.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(32);

#[derive(Default)]
pub struct Allocation {
    /// The queues that are this member's, whether or not it has opened them.
    pub queues: RefCell<BTreeSet<Queue>>,
    /// Queues that are being opened, unlocked or moved. No round opens one of these.
    pub in_transit: RefCell<BTreeSet<Queue>>,
    urgent: Notify,
    unfinished: Notify,
}

/// The member lists of one round by server, with `None` for a server that gave none.
type Answers = BTreeMap<Name, Option<Vec<Name>>>;

impl Member {
    pub fn rebalance_now(&self) {
        self.allocation.urgent.notify_one();
    }

    pub fn rebalance_soon(&self) {
        self.allocation.unfinished.notify_one();
    }

    pub async fn keep_balanced(self: Rc<Self>) {
        let period = self.policy.period(Timer::Rebalance, &self.config);
        let mut pause = FIRST_RETRY;
        while !self.stopping.get() {
            self.rebalance().await;
            let mut failed = false;
            let retry = async {
                self.allocation.unfinished.notified().await;
                failed = true;
                self.clock.sleep(pause).await;
            };
            let timer = async {
                match period {
                    Some(period) => self.clock.sleep(period).await,
                    None => pending().await,
                }
            };
            let urgent = tokio::select! {
                biased;
                () = self.allocation.urgent.notified() => true,
                () = retry => false,
                () = timer => false,
            };
            pause = if failed && !urgent { (pause * 2).min(LAST_RETRY) } else { FIRST_RETRY };
        }
    }

    async fn rebalance(self: &Rc<Self>) {
        let unknown = self.topics().into_iter().filter(|topic| !self.routes.knows(topic));
        if self.fetch_routes(unknown.collect()).await {
            self.heartbeat().await;
        }
        let (mut answers, mut changed) = (Answers::new(), false);
        for topic in self.topics() {
            match self.share_of(&topic, &mut answers).await {
                _ if self.stopping.get() => return,
                _ if !self.subscriptions.borrow().contains_key(&topic) => {}
                Some(share) => changed |= self.assign(&topic, share),
                None => self.rebalance_soon(),
            }
        }
        if changed {
            self.heartbeat_soon();
        }
        self.open_assigned();
    }

    /// `None` if it cannot be known now, so that the member keeps what it has.
    async fn share_of(self: &Rc<Self>, topic: &Name, answers: &mut Answers) -> Option<Vec<Queue>> {
        if !self.policy.shares_queues(&self.config) {
            return self.routes.queues(topic);
        }
        for (_, address) in self.routes.servers(Some(topic)) {
            if !answers.contains_key(&address) {
                answers.insert(address.clone(), self.members(&address).await);
            }
            if let Some(Some(members)) = answers.get(&address) {
                let queues = self.routes.queues(topic)?;
                return Some(self.policy.allocate(&queues, members.clone(), &self.client_id));
            }
        }
        None
    }

    async fn members(self: &Rc<Self>, address: &Name) -> Option<Vec<Name>> {
        let header = GroupHeader { group: self.config.group.clone() };
        let request = Frame::request(request::MEMBER_LIST).with_header(&header);
        let list = self.ask(address, request).await.and_then(|it| it.json::<MemberList>().ok());
        let members = list.map(|list| list.client_ids);
        if members.as_ref().is_none_or(|members| !members.contains(&self.client_id)) {
            self.register_again(address);
            self.rebalance_soon();
        }
        members
    }

    /// Makes `share` the member's part of a topic, and says whether that changed it.
    pub fn assign(self: &Rc<Self>, topic: &Name, mut share: Vec<Queue>) -> bool {
        let assigned = &self.allocation.queues;
        let old: Vec<_> =
            assigned.borrow().iter().filter(|it| it.topic == *topic).cloned().collect();
        share.sort();
        if share == old {
            return false;
        }
        for lost in old.iter().filter(|queue| !share.contains(queue) && self.policy.revokes()) {
            assigned.borrow_mut().remove(lost);
            let assignment = self.assignments.borrow().get(lost).cloned();
            if let Some(assignment) = assignment {
                self.revoke(&assignment);
            }
            self.unlock_when_free(lost.clone());
        }
        assigned.borrow_mut().extend(share);
        // A newer version displaces what a departed member left on the broker.
        if let Some(subscription) = self.subscriptions.borrow_mut().get_mut(topic) {
            subscription.version = self.clock.unix_ms().max(subscription.version);
        }
        // A topic's limits are shared out anew.
        self.wake_assignments();
        true
    }

    pub fn revoke(&self, assignment: &Assignment) {
        self.commit(&[assignment], Channel::Revoke);
        self.drop_assignment(assignment);
    }

    pub fn drop_assignment(&self, assignment: &Assignment) {
        assignment.mark_dropped();
        self.assignments.borrow_mut().remove(&assignment.queue);
    }
}
