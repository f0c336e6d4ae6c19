//! The steps that change a master, lose a tail, impair one link or kill an address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;

use smol_str::ToSmolStr;

use super::{Interpreter, Result};
use crate::cluster::{Cluster, Losses};
use crate::history::{Kind, Role, ServerChange};
use crate::host::Context;
use crate::names::{MessageId, Name, Queue, broker_of};
use crate::scenario::{Link, LoseTail, Scenario};
use crate::tap::Directory;

/// How a tap tells servers apart in a scenario in which their ids change.
pub(super) fn directory(scenario: &Scenario, cluster: &Rc<dyn Cluster>) -> Option<Box<Directory>> {
    let cluster = cluster.clone();
    scenario.changes_master().then(|| Box::new(move || cluster.directory()) as Box<Directory>)
}

impl Interpreter {
    pub(super) fn impair_link(&self, link: &Link) -> Result {
        let change = link.fault.into();
        if let Some((consumer, server)) = link.consumer_and_server(&self.scenario.server_names()) {
            let faults = &self.tap_context.link_faults;
            if self.addressee(Some(consumer)).is_none() {
                faults.impair(None, server.clone(), change);
                return Ok(());
            }
            let seats = self.slot_of(consumer).map(|slot| Vec::from_iter(slot.seats().cloned()));
            for process in seats.unwrap_or_else(|| vec![self.process_of(consumer)]) {
                faults.impair(Some(process.clone()), server.clone(), change);
                self.recorder.record(Kind::Network {
                    process,
                    server: Some(server.clone()),
                    change,
                });
            }
        } else if let Some(servers) = link.between.first_chunk() {
            self.servers.count_change();
            self.recorder.record(Kind::ServerLink { servers: servers.clone(), change });
            self.cluster.impair_link(servers, link.fault).context("cannot impair the link")?;
        }
        Ok(())
    }

    pub(super) fn kill_address(&self, server: &Name) {
        if let Some(address) = self.address_of(server) {
            self.recorder.record(Kind::AddressDied { server: server.clone() });
            self.tap_context.link_faults.kill_address(address);
        }
    }

    fn address_of(&self, server: &Name) -> Option<SocketAddr> {
        self.cluster.directory().into_iter().rfind(|it| it.0 == *server).map(|it| it.1)
    }

    /// A name server that is cut off, or not told yet, would lead the operator to a former master.
    pub(super) fn aim_operator(&self, broker: &Name) {
        if self.servers.have_changed_roles()
            && let Some(address) = self.address_of(&self.servers.master_of(broker))
        {
            self.operator.point_at(broker, &address.to_smolstr());
        }
    }

    pub(super) async fn promote(&self, server: &Name) -> Result {
        let broker = Name::from(broker_of(server));
        let deposed = self.servers.master_of(&broker);
        if deposed == *server || !self.servers.serves(server) {
            return Ok(());
        }
        self.servers.begin_change_of_master(&broker, server);
        self.recorder.record(Kind::Role { server: deposed, role: Role::Slave });
        self.recorder.record(Kind::Role { server: server.clone(), role: Role::Master });
        let losses =
            self.cluster.promote(server).await.context(format!("cannot promote {server}"))?;
        self.aim_operator(&broker);
        match losses {
            Some(losses) => self.record_losses(losses),
            None => self.measure_losses(&broker).await?,
        }
        self.servers.end_change_of_master();
        self.set_up_again(&broker).await
    }

    pub(super) async fn lose_tail(&self, tail: &LoseTail) -> Result {
        let only = || self.scenario.broker.broker_names().into_iter().next();
        let Some(broker) = tail.broker.clone().or_else(only) else { return Ok(()) };
        self.change_server(&self.servers.master_of(&broker), ServerChange::Killed).await?;
        let losses = self.cluster.lose_tail(&broker, tail.records as usize);
        self.record_losses(losses.context(format!("cannot cut the log of {broker}"))?);
        Ok(())
    }

    fn record_losses(&self, losses: Losses) {
        for (queue, loss) in losses {
            let ids = loss.records.iter().filter_map(|it| self.tap_context.describer.stored(it).0);
            self.record_loss(
                self.run_settings.names.queue_to_scenario(queue),
                loss.offsets,
                ids.collect(),
            );
        }
    }

    /// A real master does not say what it lacks, so its queues' ends are held against what was produced.
    async fn measure_losses(&self, broker: &Name) -> Result {
        let mut stored = BTreeMap::<Queue, BTreeMap<i64, MessageId>>::new();
        for event in &self.recorder.history().events {
            match &event.kind {
                Kind::Produced { message, queue, offset, .. } if queue.broker == *broker => {
                    stored.entry(queue.clone()).or_default().insert(*offset, *message);
                }
                Kind::TailLost { queue, offsets, .. } => {
                    stored.entry(queue.clone()).or_default().retain(|at, _| *at < offsets.start);
                }
                _ => {}
            }
        }
        for (queue, mut messages) in stored.into_iter().filter(|it| it.0.broker == *broker) {
            let end =
                self.operator.max_offset(&self.run_settings.names.queue_to_wire(&queue)).await?;
            let lost = messages.split_off(&end);
            if let Some((&last, _)) = lost.last_key_value() {
                self.record_loss(queue, end..last + 1, lost.into_values().collect());
            }
        }
        Ok(())
    }

    fn record_loss(&self, queue: Queue, offsets: Range<i64>, messages: BTreeSet<MessageId>) {
        self.production.delayed.look_again_from(&queue, offsets.start);
        self.recorder.record(Kind::TailLost { queue, offsets, messages: Vec::from_iter(messages) });
    }
}
