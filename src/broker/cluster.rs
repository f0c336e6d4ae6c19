//! A whole model cluster on one host, and what can be done to each of its servers.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use super::census::Census;
use super::name_server::NameServer;
use super::on_lookup::OnLookup;
use super::proxy::Proxy;
use super::replication::{Replicating, Replication};
use super::server::{Process, serve};
use super::service::Service;
use super::state::{Broker, Site};
use crate::names::{Name, Queue};
use crate::net::{Clock, Listener, Network, Spawner};
use crate::scenario::{BrokerSettings, Generation, PROXY, SLAVE};
use crate::wire::MASTER_ID;

#[derive(Clone, Copy, Debug, Default)]
pub struct ModelOptions {
    pub generation: Generation,
    /// Whether a producer's first send makes its topic (`autoCreateTopicEnable`).
    pub create_topics_on_demand: bool,
    /// Whether asking a name server for a topic makes it, which no real cluster does.
    pub create_topics_on_lookup: bool,
    /// Whether there is a proxy, for gRPC consumers.
    pub has_proxy: bool,
}

/// Its servers run among the tasks of the spawner that it was given, until it is dropped.
pub struct ModelCluster {
    network: Rc<dyn Network>,
    site: Rc<Site>,
    servers: Vec<Server>,
    replication: Option<Rc<Replication>>,
}

struct Server {
    name: Name,
    role: Role,
    address: Cell<SocketAddr>,
    process: Rc<Process>,
}

enum Role {
    NameServer(Rc<RefCell<NameServer>>),
    Broker(Rc<RefCell<Broker>>),
    Proxy,
}

impl ModelCluster {
    /// Returns once every server listens and every broker is registered.
    pub async fn start(
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: &Spawner,
        settings: &BrokerSettings,
        options: ModelOptions,
    ) -> io::Result<Self> {
        let name_server = |_| Rc::new(NameServer::new(clock.clone(), options.generation).into());
        let name_servers = settings.name_server_names().into_iter().map(name_server).collect();
        let site = Rc::new(Site { clock, settings: settings.clone(), options, name_servers });
        let servers = servers(&site, spawner);
        let cluster = Self { network, site, replication: replication(&servers), servers };
        for server in &cluster.servers {
            cluster.boot(server, cluster.network.listen(0).await?);
        }
        Ok(cluster)
    }

    pub fn name_servers(&self) -> Vec<(Name, SocketAddr)> {
        let servers =
            self.servers.iter().filter(|server| matches!(server.role, Role::NameServer(_)));
        servers.map(|server| (server.name.clone(), server.address.get())).collect()
    }

    /// Where a server listens, or last did. It advertises the same address.
    pub fn address(&self, server: &str) -> io::Result<SocketAddr> {
        Ok(self.server(server)?.address.get())
    }

    /// Ends a server at once. A broker forgets its locks, members and unflushed offsets.
    pub fn kill(&self, server: &str) -> io::Result<()> {
        self.server(server).map(|server| server.end(false))
    }

    /// Ends a server. A broker flushes its offsets first.
    pub fn stop(&self, server: &str) -> io::Result<()> {
        self.server(server).map(|server| server.end(true))
    }

    /// Brings a server back at its address, with its store. One that is alive is left alone.
    pub async fn restart(&self, server: &str) -> io::Result<()> {
        let server = self.server(server)?;
        if !server.process.is_alive() {
            self.boot(server, self.network.listen(server.address.get().port()).await?);
        }
        Ok(())
    }

    /// Kills a server if it is alive, and brings it back on another port, with its store.
    pub async fn relocate(&self, server: &str) -> io::Result<()> {
        let server = self.server(server)?;
        let mut listener = self.network.listen(0).await?;
        if listener.address() == server.address.get() {
            listener = self.network.listen(0).await?;
        }
        server.end(false);
        self.boot(server, listener);
        Ok(())
    }

    /// Freezes a server: its sockets stay open, and it reads, writes and does nothing.
    pub fn pause(&self, server: &str) -> io::Result<()> {
        self.server(server).map(|server| server.process.set_paused(true))
    }

    pub fn unpause(&self, server: &str) -> io::Result<()> {
        self.server(server)?.process.set_paused(false);
        self.catch_up();
        Ok(())
    }

    /// Deletes a queue's records below `offset` from master and slave, as retention does.
    pub fn trim(&self, queue: &Queue, offset: i64) -> io::Result<()> {
        self.server(&queue.broker)?;
        for broker in self.servers.iter().filter_map(Server::broker) {
            let mut broker = broker.borrow_mut();
            if broker.name == queue.broker {
                broker.disk.log.trim(&(queue.topic.clone(), queue.id), offset);
            }
        }
        Ok(())
    }

    /// Answers a group's parked pulls of a queue now, on each of its brokers that can.
    pub fn end_long_polls(&self, group: &Name, queue: &Queue) {
        let responsive = self.servers.iter().filter(|server| server.process.is_responsive());
        for broker in responsive.filter_map(Server::broker) {
            let mut broker = broker.borrow_mut();
            if broker.name == queue.broker {
                broker.end_long_polls(group, &(queue.topic.clone(), queue.id));
            }
        }
    }

    pub fn census(&self) -> Census {
        let mut census = Census::default();
        self.masters().for_each(|master| census.add(&master.borrow()));
        census
    }

    fn masters(&self) -> impl Iterator<Item = &Rc<RefCell<Broker>>> {
        self.servers.iter().filter(|server| server.name != SLAVE).filter_map(Server::broker)
    }

    fn server(&self, name: &str) -> io::Result<&Server> {
        let missing =
            || io::Error::new(io::ErrorKind::NotFound, format!("there is no server {name}"));
        self.servers.iter().find(|server| server.name == name).ok_or_else(missing)
    }

    fn boot(&self, server: &Server, listener: Box<dyn Listener>) {
        server.address.set(listener.address());
        let spawner = server.process.start();
        let service: Rc<RefCell<dyn Service>> = match &server.role {
            Role::NameServer(name_server) => {
                name_server.borrow_mut().boot();
                self.front(name_server.clone())
            }
            Role::Proxy => {
                let own = |it: &Server| Some((it.broker()?.clone(), it.process.clone()));
                let masters =
                    self.servers.iter().filter(|it| it.name != SLAVE).filter_map(own).collect();
                return spawner.spawn(Proxy::serve(
                    self.site.clone(),
                    masters,
                    listener,
                    spawner.clone(),
                ));
            }
            Role::Broker(broker) => {
                broker.borrow_mut().boot(listener.address());
                Rc::new(RefCell::new(self.spawn_timers(broker, &spawner)))
            }
        };
        let (generation, clock) = (self.site.options.generation, self.site.clock.clone());
        spawner.spawn(serve(listener, service, generation, clock, spawner.clone()));
        self.catch_up();
    }

    fn front(&self, name_server: Rc<RefCell<NameServer>>) -> Rc<RefCell<dyn Service>> {
        if !self.site.options.create_topics_on_lookup {
            return name_server;
        }
        let masters = self.masters().cloned().collect();
        let replication = self.replication.clone();
        Rc::new(RefCell::new(OnLookup { name_server, masters, replication }))
    }

    fn spawn_timers(&self, broker: &Rc<RefCell<Broker>>, spawner: &Spawner) -> Replicating {
        if let Some(link) = self.replication.clone().filter(|link| Rc::ptr_eq(&link.slave, broker))
        {
            spawner.spawn(link.copy_offsets());
        }
        let to_slave = self.replication.clone().filter(|link| Rc::ptr_eq(&link.master, broker));
        let service = Replicating { broker: broker.clone(), to_slave };
        spawner.spawn(service.clone().run_timers());
        service
    }

    fn catch_up(&self) {
        self.replication.iter().for_each(|link| link.catch_up());
    }
}

impl Drop for ModelCluster {
    fn drop(&mut self) {
        // The tasks of a master and its slave hold their own processes.
        self.servers.iter().for_each(|server| server.process.kill());
    }
}

impl Server {
    fn broker(&self) -> Option<&Rc<RefCell<Broker>>> {
        match &self.role {
            Role::Broker(broker) => Some(broker),
            Role::NameServer(_) | Role::Proxy => None,
        }
    }

    fn end(&self, gracefully: bool) {
        match &self.role {
            _ if !self.process.is_alive() => {}
            Role::Proxy => {}
            Role::NameServer(name_server) => name_server.borrow_mut().shut_down(),
            Role::Broker(broker) => broker.borrow_mut().shut_down(gracefully),
        }
        self.process.kill();
    }
}

/// The name servers come first, so that brokers find them running.
fn servers(site: &Rc<Site>, spawner: &Spawner) -> Vec<Server> {
    let broker =
        |name: &Name, id| Role::Broker(Rc::new(Broker::new(name.clone(), id, site.clone()).into()));
    let masters = site.settings.broker_names();
    let slave = masters.first().filter(|_| site.settings.slave);
    let roles = (site.name_servers.iter().cloned().map(Role::NameServer))
        .chain(masters.iter().map(|name| broker(name, MASTER_ID)))
        .chain(slave.map(|name| broker(name, MASTER_ID + 1)));
    let address = Cell::new((Ipv4Addr::UNSPECIFIED, 0).into());
    let server = |(name, role)| Server {
        name,
        role,
        address: address.clone(),
        process: Process::on(spawner),
    };
    let proxy = site.options.has_proxy.then(|| (PROXY.into(), Role::Proxy));
    site.settings.server_names().into_iter().zip(roles).chain(proxy).map(server).collect()
}

fn replication(servers: &[Server]) -> Option<Rc<Replication>> {
    let master = servers.iter().find(|server| server.broker().is_some())?;
    let slave = servers.iter().find(|server| server.name == SLAVE)?;
    Some(Rc::new(Replication {
        master: master.broker()?.clone(),
        slave: slave.broker()?.clone(),
        processes: [master.process.clone(), slave.process.clone()],
    }))
}
