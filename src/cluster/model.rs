//! The model broker as a scenario's cluster, in simulation or on real TCP.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use super::{Cluster, Control, Losses};
use crate::broker::{ModelCluster, ModelOptions};
use crate::host::{Context, EnvError};
use crate::names::{Name, Queue};
use crate::net::{Clock, LocalFuture, Network, Spawner};
use crate::scenario::{BrokerSettings, Generation, LinkFault, PROXY, Scenario};

pub struct Model {
    servers: ModelCluster,
    names: Vec<Name>,
    /// The addresses that servers have moved away from.
    left: RefCell<Vec<(Name, SocketAddr)>>,
}

impl Model {
    pub async fn start(
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: &Spawner,
        scenario: &Scenario,
        generation: Generation,
    ) -> Result<Self, EnvError> {
        let (has_proxy, has_controller) = (scenario.is_grpc(), scenario.changes_master());
        let options = ModelOptions { generation, has_proxy, has_controller, ..Default::default() };
        Self::with_options(network, clock, spawner, &scenario.broker, options).await
    }

    pub async fn with_options(
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: &Spawner,
        settings: &BrokerSettings,
        options: ModelOptions,
    ) -> Result<Self, EnvError> {
        let servers = ModelCluster::start(network, clock, spawner, settings, options).await;
        let servers = servers.context("cannot start the model broker")?;
        Ok(Self { servers, names: settings.server_names(), left: RefCell::default() })
    }

    pub fn servers(&self) -> &ModelCluster {
        &self.servers
    }
}

impl Cluster for Model {
    fn name_servers(&self) -> Vec<(Name, SocketAddr)> {
        self.servers.name_servers()
    }

    fn proxy(&self) -> Option<SocketAddr> {
        self.servers.address(PROXY).ok()
    }

    /// An address that a server has left leads nowhere, whoever has its port by now.
    fn reach(&self, advertised: &str) -> Option<SocketAddr> {
        let address: SocketAddr = advertised.parse().ok()?;
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let is_there = |name: &Name| self.servers.address(name).is_ok_and(|own| own == address);
        self.names.iter().any(is_there).then_some(address)
    }

    fn directory(&self) -> Vec<(Name, SocketAddr)> {
        let names = self.names.iter().cloned().chain([PROXY.into()]);
        let present = names.filter_map(|it| Some((it.clone(), self.servers.address(&it).ok()?)));
        self.left.borrow().iter().cloned().chain(present).collect()
    }

    fn control<'a>(&'a self, server: &'a str, action: Control) -> LocalFuture<'a, io::Result<()>> {
        Box::pin(async move {
            match action {
                Control::Kill => self.servers.kill(server),
                Control::Stop => self.servers.stop(server),
                Control::Start => self.servers.restart(server).await,
                Control::Move => {
                    self.left.borrow_mut().push((server.into(), self.servers.address(server)?));
                    self.servers.relocate(server).await
                }
                Control::Pause => self.servers.pause(server),
                Control::Unpause => self.servers.unpause(server),
            }
        })
    }

    fn trim(&self, queue: &Queue, offset: i64) -> io::Result<()> {
        self.servers.trim(queue, offset)
    }

    fn promote<'a>(&'a self, server: &'a str) -> LocalFuture<'a, io::Result<Option<Losses>>> {
        Box::pin(async move { self.servers.promote(server).map(Some) })
    }

    fn lose_tail(&self, broker: &str, records: usize) -> io::Result<Losses> {
        self.servers.lose_tail(broker, records)
    }

    fn impair_link(&self, servers: &[Name; 2], fault: LinkFault) -> io::Result<()> {
        self.servers.impair_link(servers, fault);
        Ok(())
    }

    fn heal_links(&self) {
        self.servers.heal_links();
    }
}
