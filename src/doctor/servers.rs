//! Whom the doctor asks: every name server, and each broker's master or else a slave.
//!
//! A server's failure is a gap and never an error, as long as another server answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;

use super::{Doctor, DoctorError};
use crate::names::Name;
use crate::operator::OperatorError;
use crate::wire::{BrokerData, MASTER_ID, QueueData, Route};

/// For when no name server answers, though one has before.
const NAME_SERVER_TRIES: u32 = 3;
const NAME_SERVER_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Servers {
    name_servers: Vec<Name>,
    /// Each broker name's servers, as their id and address, by any name server. The master is first.
    brokers: RefCell<BTreeMap<Name, BTreeSet<(i64, Name)>>>,
    /// The addresses that have failed, which are not asked again.
    lost: RefCell<BTreeSet<Name>>,
    /// The first refusal for want of access.
    pub denial: RefCell<Option<OperatorError>>,
}

/// A topic's route at each name server that answers.
#[derive(Clone, Debug, Default)]
pub struct Routes(pub Vec<(Name, Route)>);

impl Routes {
    /// The topic's queues on each broker that any name server lists.
    pub fn hosts(&self) -> Vec<QueueData> {
        let all = self.0.iter().rev().flat_map(|(_, route)| &route.queues);
        let by_broker: BTreeMap<_, _> = all.map(|host| (&host.broker, host)).collect();
        by_broker.into_values().cloned().collect()
    }

    pub fn lists(&self, broker: &str) -> bool {
        self.0.iter().flat_map(|(_, route)| &route.queues).any(|host| host.broker == broker)
    }
}

impl Servers {
    pub fn new(name_servers: Vec<Name>) -> Self {
        Self { name_servers, ..Self::default() }
    }

    pub fn master(&self, broker: &str) -> Option<Name> {
        let first = self.brokers.borrow().get(broker)?.first()?.clone();
        (first.0 == MASTER_ID).then_some(first.1)
    }

    pub fn is_asked_through_slave(&self, broker: &str) -> bool {
        self.to_ask(broker).is_some_and(|(id, _)| id != MASTER_ID)
    }

    fn to_ask(&self, broker: &str) -> Option<(i64, Name)> {
        self.brokers.borrow().get(broker)?.iter().find(|it| !self.is_lost(&it.1)).cloned()
    }

    fn is_lost(&self, address: &Name) -> bool {
        self.lost.borrow().contains(address)
    }

    fn learn(&self, broker: &BrokerData) {
        let mut brokers = self.brokers.borrow_mut();
        brokers.entry(broker.name.clone()).or_default().extend(broker.addresses.clone());
    }
}

impl Doctor {
    /// Finds out anew where the brokers are, and returns their names.
    pub(super) async fn find_brokers(&self) -> Result<BTreeSet<Name>, DoctorError> {
        let lists = self.ask_name_servers(async |at| self.operator.brokers_at(at).await).await?;
        self.servers.brokers.take();
        let all = || lists.iter().flat_map(|(_, list)| list.brokers.values());
        all().for_each(|broker| self.servers.learn(broker));
        Ok(all().map(|broker| broker.name.clone()).collect())
    }

    pub(super) async fn routes(&self, topic: &str) -> Result<Routes, DoctorError> {
        let routes =
            self.ask_name_servers(async |at| self.operator.route_at(at, topic).await).await?;
        routes.iter().flat_map(|(_, route)| &route.brokers).for_each(|it| self.servers.learn(it));
        Ok(Routes(routes))
    }

    pub(super) async fn ask_name_servers<T>(
        &self,
        request: impl AsyncFn(&str) -> Result<T, OperatorError>,
    ) -> Result<Vec<(Name, T)>, DoctorError> {
        // At first there is one try, so that a wrong address fails at once.
        let mut tries =
            if self.servers.brokers.borrow().is_empty() { 1 } else { NAME_SERVER_TRIES };
        loop {
            let alive = self.servers.name_servers.iter().filter(|it| !self.servers.is_lost(it));
            let (mut answers, mut failures) = (Vec::new(), Vec::new());
            for (server, reply) in
                join_all(alive.map(async |it| (it.clone(), request(it).await))).await
            {
                match reply {
                    Ok(answer) => answers.push((server, answer)),
                    Err(error) => failures.push((server, error)),
                }
            }
            if !answers.is_empty() {
                for (server, error) in failures {
                    self.lose("a name server", server, &error);
                }
                return Ok(answers);
            }
            tries -= 1;
            if tries == 0 {
                return Err(DoctorError::NoNameServer(
                    failures.into_iter().map(|it| it.1).collect(),
                ));
            }
            self.clock.sleep(NAME_SERVER_PAUSE).await;
        }
    }

    /// A broker's answer to `request`, or else a gap.
    pub(super) async fn ask<T>(
        &self,
        broker: &Name,
        request: impl AsyncFn() -> Result<T, OperatorError>,
    ) -> Option<T> {
        while let Some((id, address)) = self.servers.to_ask(broker) {
            self.operator.point_at(broker, &address);
            match request().await {
                Ok(answer) if id == MASTER_ID => return Some(answer),
                Ok(answer) => {
                    self.gap(format!(
                        "the master of {broker} is away, so its slave at {address} was asked, whose \
                         offsets and messages may be behind"
                    ));
                    return Some(answer);
                }
                Err(error) if error.may_pass() => {
                    let role = if id == MASTER_ID { "the master" } else { "a slave" };
                    self.lose(&format!("{role} of {broker}"), address, &error);
                }
                Err(error) => {
                    self.gap(error.to_string());
                    if matches!(error, OperatorError::Keys { .. }) {
                        self.servers.denial.borrow_mut().get_or_insert(error);
                    }
                    return None;
                }
            }
        }
        if self.servers.brokers.borrow().get(broker).is_none_or(BTreeSet::is_empty) {
            self.gap(format!("the name servers give no address of {broker}"));
        }
        None
    }

    fn lose(&self, server: &str, address: Name, error: &OperatorError) {
        self.gap(format!("{server} was left out: {error}"));
        self.servers.lost.borrow_mut().insert(address);
    }
}
