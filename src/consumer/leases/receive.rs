//! A loop of receives for each assignment, and the limit that holds it back.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::LeaseMember;
use super::server::ReceiveError;
use crate::history::Source;
use crate::names::Name;
use crate::scenario::Setting;

const PAUSE_WHEN_THROTTLED: Duration = Duration::from_millis(20);
/// The pause after a query that got no assignment.
const ASK_AGAIN: Duration = Duration::from_secs(3);

pub struct Loop {
    source: Source,
    /// How many of its messages are unfinished.
    pub held: Cell<u64>,
    /// How many of its calls run.
    pub calls: Cell<usize>,
    is_dropped: Cell<bool>,
}

impl Loop {
    pub fn is_dropped(&self) -> bool {
        self.is_dropped.get()
    }
}

impl LeaseMember {
    pub(super) async fn follow_assignments(self: Rc<Self>) {
        while !self.is_stopping() {
            let mut pause = self.config.duration(Setting::RebalanceInterval);
            let topics: Vec<_> = self.subscriptions.borrow().keys().cloned().collect();
            for topic in topics {
                match self.server.assignment(&topic).await {
                    _ if !self.subscriptions.borrow().contains_key(&topic) => {}
                    Some(sources) => self.assign(&topic, sources),
                    None => pause = pause.min(ASK_AGAIN),
                }
            }
            self.clock.timeout(pause, self.resubscribed.notified()).await;
        }
    }

    pub(super) fn assign(self: &Rc<Self>, topic: &Name, sources: Vec<Source>) {
        let mut loops = self.loops.borrow_mut();
        loops.retain(|source, it| {
            it.is_dropped.set(source.topic == *topic && !sources.contains(source));
            !it.is_dropped()
        });
        for source in sources {
            loops.entry(source.clone()).or_insert_with(|| {
                let (held, calls, is_dropped) = Default::default();
                let new = Rc::new(Loop { source, held, calls, is_dropped });
                self.spawner.spawn(self.clone().keep_receiving(new.clone()));
                new
            });
        }
        self.state.update(|_| {});
    }

    async fn keep_receiving(self: Rc<Self>, own: Rc<Loop>) {
        let limit = self.config.count(Setting::QueueMaxMessages) as u64;
        loop {
            let has_room = || self.policy().has_room(own.held.get(), limit);
            let is_ready = |it: &super::member::State| !it.is_suspended && has_room();
            self.state.wait_for(|it| it.is_stopping || own.is_dropped() || is_ready(it)).await;
            let tags = self.subscriptions.borrow().get(&own.source.topic).cloned();
            let Some(tags) = tags.filter(|_| !self.is_stopping() && !own.is_dropped()) else {
                return;
            };
            let pause =
                match self.server.receive(&own.source, &self.policy().tags_to_send(&tags)).await {
                    Ok(reply) if reply.is_empty() => continue,
                    Ok(reply) => {
                        self.dispatch(&own, reply);
                        self.config.duration(Setting::PullInterval)
                    }
                    Err(ReceiveError::Throttled) => PAUSE_WHEN_THROTTLED,
                    Err(ReceiveError::Failed) => match self.policy().pause_after_error() {
                        Some(pause) => pause,
                        None => return,
                    },
                };
            if !pause.is_zero() {
                self.clock.sleep(pause).await;
            }
        }
    }
}
