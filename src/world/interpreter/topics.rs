//! Making topics and groups, and the steps that change queues and offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use super::{Interpreter, Result};
use crate::history::Kind;
use crate::host::Context;
use crate::names::{Name, Queue, retry_topic};
use crate::operator::{OperatorError, QueueCounts, ResetTo};
use crate::scenario::{DEFAULT_GROUP, End, ResetOffset, Resize, Trim};

/// How long a step waits for name servers that may have missed a change.
const ROUTE_LIMIT: Duration = Duration::from_secs(5);

/// The topics that the operator has made, by topic and broker name.
#[derive(Default)]
pub struct Layout(BTreeMap<(Name, Name), Shape>);

struct Shape {
    now: QueueCounts,
    /// The most queues that it has ever had.
    most: u32,
}

impl Layout {
    /// Every queue that there has ever been.
    pub fn queues(&self) -> impl Iterator<Item = Queue> {
        self.select(|shape| shape.most)
    }

    pub fn read_queues(&self) -> impl Iterator<Item = Queue> {
        self.select(|shape| shape.now.read)
    }

    /// The ids of a topic's write queues, on each of its brokers.
    pub fn write_queues(&self, topic: &Name) -> impl Iterator<Item = (&Name, Range<u32>)> {
        let of_topic = self.0.iter().filter(move |(key, _)| key.0 == *topic);
        of_topic.map(|((_, broker), shape)| (broker, 0..shape.now.write))
    }

    fn select(&self, count: fn(&Shape) -> u32) -> impl Iterator<Item = Queue> {
        self.0.iter().flat_map(move |((topic, broker), shape)| {
            (0..count(shape)).map(|id| Queue { topic: topic.clone(), broker: broker.clone(), id })
        })
    }

    fn brokers_of(&self, topic: &Name) -> Vec<Name> {
        self.0.keys().filter(|key| key.0 == *topic).map(|key| key.1.clone()).collect()
    }

    fn set(&mut self, topic: &Name, broker: &Name, now: QueueCounts) {
        let shape = self.0.entry((topic.clone(), broker.clone())).or_insert(Shape { now, most: 0 });
        *shape = Shape { now, most: shape.most.max(now.read).max(now.write) };
    }
}

impl Interpreter {
    /// Makes the scenario's groups and topics, and returns once they are routed.
    pub async fn set_up(&self) -> Result {
        let settings = &self.scenario.broker;
        for group in self.groups() {
            for broker in &settings.broker_names() {
                self.put_group(broker, &group).await?;
                if settings.create_retry_topics && settings.retry_queues > 0 {
                    let queues = QueueCounts::both(settings.retry_queues);
                    self.put_topic(broker, &retry_topic(&group), queues).await?;
                }
            }
        }
        for (name, _) in self.scenario.topics.iter().filter(|(_, topic)| topic.exists) {
            self.put_declared_topic(name).await?;
        }
        self.await_all_routes().await
    }

    /// Gives a new master the groups and topics that it may have missed as a slave.
    pub(super) async fn set_up_again(&self, broker: &Name) -> Result {
        for group in self.groups() {
            self.put_group(broker, &group).await?;
        }
        let own = |((topic, on), shape): (&(Name, Name), &Shape)| {
            (on == broker).then(|| (self.run_settings.names.to_wire(topic), shape.now))
        };
        let topics: Vec<_> = self.layout.borrow().0.iter().filter_map(own).collect();
        for (topic, queues) in topics {
            self.operator.put_topic(broker, &topic, queues).await?;
        }
        Ok(())
    }

    pub(super) fn groups(&self) -> BTreeSet<Name> {
        match self.application.get() {
            Some(application) => application.groups(),
            None => self.consumers.values().map(|state| state.member().group.clone()).collect(),
        }
    }

    async fn put_topic(&self, broker: &Name, topic: &Name, queues: QueueCounts) -> Result {
        if !self.can_reach(broker).await {
            return Ok(());
        }
        let (read_queues, write_queues) = (queues.read, queues.write);
        let (name, on) = (topic.clone(), broker.clone());
        self.recorder.record(Kind::TopicSet { topic: name, broker: on, read_queues, write_queues });
        let names = &self.run_settings.names;
        if !self.run_settings.made_beforehand {
            let (broker, topic) = (names.broker_to_wire(broker), names.to_wire(topic));
            self.operator.put_topic(&broker, &topic, queues).await?;
        }
        self.layout.borrow_mut().set(topic, broker, queues);
        Ok(())
    }

    /// Makes a topic on those of its brokers that do not have it yet.
    async fn put_declared_topic(&self, name: &Name) -> Result {
        let Some(topic) = self.scenario.topics.get(name) else { return Ok(()) };
        let read = topic.read_queues.unwrap_or(topic.queues);
        let made = self.layout.borrow().brokers_of(name);
        for broker in self.scenario.broker.broker_names().iter().filter(|it| !made.contains(it)) {
            if topic.brokers.is_empty() || topic.brokers.contains(broker) {
                self.put_topic(broker, name, QueueCounts { read, write: topic.queues }).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn create_topic(&self, name: &Name) -> Result {
        self.put_declared_topic(name).await?;
        self.await_changed_routes().await
    }

    pub(super) async fn resize(&self, resize: &Resize) -> Result {
        let Some(topic) = self.scenario.topic_of(&resize.topic) else { return Ok(()) };
        let read = resize.read_queues.unwrap_or(resize.queues);
        let brokers = self.layout.borrow().brokers_of(topic);
        for broker in &brokers {
            self.put_topic(broker, topic, QueueCounts { read, write: resize.queues }).await?;
        }
        self.await_changed_routes().await
    }

    async fn await_changed_routes(&self) -> Result {
        if self.servers.are_untouched() {
            return self.await_all_routes().await;
        }
        // A name server that is away learns of the change when it is back.
        self.clock.timeout(ROUTE_LIMIT, self.await_all_routes()).await;
        Ok(())
    }

    pub(super) async fn await_all_routes(&self) -> Result {
        let names = &self.run_settings.names;
        let on_wire = |((topic, broker), shape): (&(Name, Name), &Shape)| {
            (names.broker_to_wire(broker), names.to_wire(topic), shape.now)
        };
        let topics: Vec<_> = self.layout.borrow().0.iter().map(on_wire).collect();
        for (broker, topic, queues) in topics {
            let routed = || self.operator.wait_until_routed(&broker, &topic, queues);
            // A 5.x broker gives simultaneous changes one version, and name servers skip the second.
            if self.servers.are_untouched() && !self.run_settings.made_beforehand {
                match self.clock.timeout(ROUTE_LIMIT, routed()).await {
                    Some(Ok(_)) => continue,
                    _ => self.operator.put_topic(&broker, &topic, queues).await?,
                }
            }
            // A restarted name server hears from a broker a whole period later, which is all the
            // patience that the operator has.
            if routed().await.is_err() {
                routed().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn trim(&self, trim: &Trim) -> Result {
        let topic = self.scenario.topic_of(&trim.topic);
        let is_meant =
            |it: &Queue| Some(&it.topic) == topic && trim.queue.is_none_or(|id| id == it.id);
        let queues: Vec<_> = self.layout.borrow().queues().filter(is_meant).collect();
        for queue in queues {
            if self.can_reach(&queue.broker).await {
                let on_wire = self.run_settings.names.queue_to_wire(&queue);
                let below = trim.below.min(self.operator.max_offset(&on_wire).await?);
                self.recorder.record(Kind::Trimmed { queue, below });
                self.cluster.trim(&on_wire, below).context("cannot delete old records")?;
            }
        }
        Ok(())
    }

    pub(super) async fn reset_offset(&self, reset: &ResetOffset) -> Result {
        let Some(topic) = self.scenario.topic_of(&reset.topic) else { return Ok(()) };
        let group = reset.group.clone().unwrap_or(DEFAULT_GROUP.into());
        let brokers = self.layout.borrow().brokers_of(topic);
        let mut reachable = Vec::new();
        for broker in &brokers {
            if self.can_reach(broker).await {
                reachable.push(self.run_settings.names.broker_to_wire(broker));
            }
        }
        let on_wire = [&group, topic].map(|name| self.run_settings.names.to_wire(name));
        if !reachable.is_empty() {
            self.recorder.record(Kind::OffsetReset { group, topic: topic.clone(), to: reset.to });
        }
        if self.application.get().is_some_and(|it| !it.is_running()) {
            return self.store_offsets(&on_wire[0], reset.to).await;
        }
        let to = if reset.to == End::First { ResetTo::Earliest } else { ResetTo::Latest };
        for broker in reachable {
            match self.operator.reset_offsets(&broker, &on_wire[0], &on_wire[1], to).await {
                // A 4.x broker refuses while a queue has no stored offset.
                Ok(_) | Err(OperatorError::Refused { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
