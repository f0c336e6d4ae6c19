//! What a life's heartbeats said of it.

use super::build::{Builder, first_equal};
use super::{Ix, Ledger, Life};
use crate::history::{Registration, Subscription};
use crate::names::Name;

pub struct Heartbeat<'h> {
    pub ix: Ix,
    pub exchange: usize,
    pub server: &'h Name,
    pub(super) subscriptions: &'h [Subscription],
    /// Whether it subscribes to all of the group's retry topic.
    pub takes_retries: bool,
}

impl<'h> Heartbeat<'h> {
    /// What it says of the life's subscription to a topic.
    pub fn announces(&self, topic: &str) -> Option<&'h Subscription> {
        self.subscriptions.iter().find(|it| it.topic == topic)
    }
}

impl<'h> Life<'h> {
    pub fn heartbeats_before(&self, ix: Ix) -> &[Heartbeat<'h>] {
        super::search::before(&self.heartbeats, |it| it.ix, ix)
    }
}

impl<'h> Builder<'_, 'h> {
    /// Notes a fault on an exchange, for each life of the process whose latest heartbeat that is.
    pub fn fault_heartbeats(&mut self, process: usize, exchange: usize) {
        for life in self.lives_in(process) {
            let life = &mut self.ledger.lives[life];
            life.heartbeat_faulted |=
                life.heartbeats.last().is_some_and(|it| it.exchange == exchange);
        }
    }

    pub fn heartbeat(
        &mut self,
        exchange: usize,
        client_id: &'h Name,
        registration: &'h Registration,
    ) {
        let process = self.ledger.exchanges[exchange].process;
        let Some(life) = self.life_in(process, &registration.group) else { return };
        let Ledger { lives, exchanges, .. } = self.ledger;
        let life = &mut lives[life];
        // A run of equal heartbeats shares one list, which then stays in the processor's cache.
        let previous = life.heartbeats.last().map(|it| it.subscriptions);
        let subscriptions = previous
            .filter(|&it| it == registration.subscriptions)
            .unwrap_or(&registration.subscriptions);
        let retries = subscriptions.iter().find(|it| it.topic == life.retry_topic);
        let takes_retries = retries.is_some_and(|it| super::matches_tag(&it.tags, None));
        let server = exchanges[exchange].server;
        life.heartbeats.push(Heartbeat {
            ix: self.ix,
            exchange,
            server,
            subscriptions,
            takes_retries,
        });
        life.note_id(client_id);
        if life.client_id != Some(client_id) {
            life.client_id = Some(first_equal(&mut self.names, client_id));
        }
    }
}
