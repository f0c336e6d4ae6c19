//! The administrator and producer that works beside the tap, on the model and on real brokers.

mod admin;
mod error;
mod inspect;
mod locks;
mod messages;
mod offsets;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

pub use admin::{QueueCounts, generation_of};
pub use error::OperatorError;
pub use inspect::Found;
pub use messages::Message;
pub use offsets::ResetTo;

use crate::names::{Credentials, Name};
use crate::net::{Clock, Network, Spawner};
use crate::transport::{Client, ClientOptions, Reach, RemotingError};
use crate::wire::{BrokerData, ClusterInfo, Frame, MASTER_ID, request, response};

type Result<T> = std::result::Result<T, OperatorError>;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// For a server that the work can do without: one name server of several, or a slave.
const BRIEF_LIMIT: Duration = Duration::from_secs(5);

/// It finds brokers by name, and follows one that moves.
///
/// Its waits are in wall time, since a faster clock does not make a server work faster.
pub struct Operator {
    client: Client,
    clock: Clock,
    name_servers: Vec<Name>,
    masters: RefCell<BTreeMap<Name, Name>>,
    /// Each slave's broker name and address.
    slaves: RefCell<BTreeSet<(Name, Name)>>,
    patience: Duration,
    access_key: Option<String>,
    sent: Cell<u32>,
    /// The requests that it may send, unless it may send any.
    only: Option<&'static [i32]>,
}

impl Operator {
    /// `reach` finds the socket behind an address that a broker advertises.
    pub fn new(
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: Spawner,
        name_servers: impl IntoIterator<Item = SocketAddr>,
        reach: Option<Reach>,
        credentials: Option<Credentials>,
    ) -> Self {
        let access_key = credentials.as_ref().map(|keys| keys.access_key.clone());
        let options = ClientOptions { credentials, reach, ..ClientOptions::default() };
        Self {
            client: Client::new(network, clock.clone(), spawner, options),
            clock,
            name_servers: name_servers.into_iter().map(|at| at.to_string().into()).collect(),
            masters: RefCell::default(),
            slaves: RefCell::default(),
            patience: DEFAULT_PATIENCE,
            access_key,
            sent: Cell::new(0),
            only: None,
        }
    }

    /// How long to wait for a reply, and to keep trying a server that is away or busy.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Sends a broker name's requests to this address, which may be a slave's. It is for an operator
    /// without name servers of its own.
    pub fn point_at(&self, broker: &Name, address: &Name) {
        self.masters.borrow_mut().insert(broker.clone(), address.clone());
    }

    /// The address that a broker name's master advertises.
    pub async fn master_address(&self, broker: &str) -> Result<Name> {
        if !self.masters.borrow().contains_key(broker) {
            self.find_masters().await?;
        }
        let address = self.masters.borrow().get(broker).cloned();
        address.ok_or_else(|| OperatorError::NoMaster(broker.into()))
    }

    /// Asks the name servers, once, where the brokers are.
    async fn find_masters(&self) -> Result<()> {
        let replies = self.ask_name_servers(&Frame::request(request::CLUSTER_INFO)).await?;
        for (server, reply) in replies.into_iter().rev() {
            let info: ClusterInfo = accept(reply, server, "list the brokers")?.json()?;
            for BrokerData { name, mut addresses, .. } in info.brokers.into_values() {
                let master = addresses.remove(&MASTER_ID);
                self.masters.borrow_mut().extend(master.map(|address| (name.clone(), address)));
                self.slaves
                    .borrow_mut()
                    .extend(addresses.into_values().map(|at| (name.clone(), at)));
            }
        }
        Ok(())
    }

    /// The reply of each name server that answers. It is an error if none does.
    async fn ask_name_servers(&self, request: &Frame) -> Result<Vec<(&Name, Frame)>> {
        let limit = BRIEF_LIMIT.min(self.patience);
        let (mut replies, mut failure) = (Vec::new(), OperatorError::NoBrokers);
        for server in &self.name_servers {
            match self.call(server, request, limit).await {
                Ok(reply) => replies.push((server, reply)),
                Err(error) => failure = error,
            }
        }
        if replies.is_empty() { Err(failure) } else { Ok(replies) }
    }

    async fn call(&self, address: &str, request: &Frame, limit: Duration) -> Result<Frame> {
        if self.only.is_some_and(|allowed| !allowed.contains(&request.code)) {
            return Err(OperatorError::WouldWrite(request.code));
        }
        let reply = self.client.call(address, request.clone(), self.wall(limit)).await?;
        // A broker repeats the key that it refuses, and remarks end up in reports.
        Ok(match self.access_key.as_deref().filter(|key| !key.is_empty()) {
            Some(key) => Frame { remark: reply.remark.replace(key, "<key>").into(), ..reply },
            None => reply,
        })
    }

    /// One try at a master. Its reply may have any code but "busy".
    async fn try_master(&self, broker: &str, purpose: &str, request: &Frame) -> Result<Frame> {
        let address = self.master_address(broker).await?;
        match self.call(&address, request, self.patience).await {
            Ok(reply) if reply.code == response::SYSTEM_BUSY => accept(reply, broker, purpose),
            Ok(reply) => Ok(reply),
            Err(error) => {
                if matches!(error, OperatorError::Network(RemotingError::Unreachable { .. })) {
                    // It may have moved. If no name server says so, the old address stands.
                    let _ = self.find_masters().await;
                }
                Err(error)
            }
        }
    }

    /// A master's reply to a request that is safe to repeat, whatever its code.
    async fn ask(&self, broker: &str, purpose: &str, request: Frame) -> Result<Frame> {
        self.persist(async || self.try_master(broker, purpose, &request).await).await
    }

    /// The same, where only success will do.
    async fn demand(&self, broker: &str, purpose: &str, request: Frame) -> Result<Frame> {
        accept(self.ask(broker, purpose, request).await?, broker, purpose)
    }

    /// The same, and then at the master's slaves, which would take up to a minute to copy it.
    async fn configure(&self, broker: &str, purpose: &str, request: Frame) -> Result<()> {
        self.demand(broker, purpose, request.clone()).await?;
        let slaves = self.slaves.borrow().clone();
        for (_, address) in slaves.iter().filter(|(name, _)| name == broker) {
            // One that is away, or refuses, still gets it from its master.
            let _ = self.call(address, &request, BRIEF_LIMIT).await;
        }
        Ok(())
    }

    /// Repeats `attempt` while it fails for a reason that may pass, and patience lasts.
    async fn persist<T>(&self, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let deadline = self.clock.now() + self.wall(self.patience);
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt().await {
                Err(error) if error.may_pass() && self.clock.now() < deadline => {
                    self.clock.sleep(self.wall(pause)).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                outcome => return outcome,
            }
        }
    }

    fn wall(&self, duration: Duration) -> Duration {
        duration * self.clock.speed()
    }
}

/// The reply if it is a success. `purpose` completes "refused to".
fn accept(reply: Frame, server: &str, purpose: &str) -> Result<Frame> {
    match reply.code {
        response::SUCCESS => Ok(reply),
        _ => Err(OperatorError::refusal(server, purpose, &reply)),
    }
}

#[cfg(test)]
pub mod tests;
