//! A loop of receives for each assignment, and the limit that holds it back.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::LeaseMember;
use super::member::State;
use super::server::ReceiveError;
use crate::history::Source;
use crate::names::Name;
use crate::scenario::Setting;

const PAUSE_WHEN_THROTTLED: Duration = Duration::from_millis(20);
/// The pause after a query that got no assignment.
const ASK_AGAIN: Duration = Duration::from_secs(3);

const USUAL_MESSAGES: u64 = 1024;
const USUAL_BYTES: u64 = 64 << 20;

pub struct Loop {
    source: Source,
    /// How many of its messages are unfinished.
    pub held: Cell<u64>,
    pub held_bytes: Cell<u64>,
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
                let (held, held_bytes, calls, is_dropped) = Default::default();
                let new = Rc::new(Loop { source, held, held_bytes, calls, is_dropped });
                self.spawner.spawn(self.clone().keep_receiving(new.clone()));
                new
            });
        }
        self.state.update(|_| {});
    }

    /// A gRPC consumer shares its limits out among its loops.
    fn has_room(&self, own: &Loop) -> bool {
        let (settings, policy) = (&self.config.settings, self.policy());
        if !settings.is_grpc() {
            return policy
                .has_room(own.held.get(), self.config.count(Setting::QueueMaxMessages) as u64);
        }
        let loops = self.loops.borrow().len().max(1) as u64;
        let share = |setting, usual| (settings.number(setting).unwrap_or(usual) / loops).max(1);
        policy.has_room(own.held.get(), share(Setting::TopicMaxMessages, USUAL_MESSAGES))
            && policy.has_room(own.held_bytes.get(), share(Setting::TopicMaxSize, USUAL_BYTES))
    }

    async fn keep_receiving(self: Rc<Self>, own: Rc<Loop>) {
        loop {
            let is_ready = |it: &State| !it.is_suspended && self.has_room(&own);
            self.state.wait_for(|it| it.is_stopping || own.is_dropped() || is_ready(it)).await;
            let tags = self.subscriptions.borrow().get(&own.source.topic).cloned();
            let Some(tags) = tags.filter(|_| !self.is_stopping() && !own.is_dropped()) else {
                return;
            };
            let pause =
                match self.server.receive(&own.source, &self.policy().tags_to_send(&tags)).await {
                    Ok(reply) if reply.is_empty() => continue,
                    Ok(reply) => {
                        self.dispatch(&own, &tags, reply);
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
