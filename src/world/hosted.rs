//! The model cluster in memory, for clients that no driver controls and that reach it through taps.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use super::Interpreter;
use super::machine::{RunSettings, World};
use crate::broker::ModelOptions;
use crate::cluster::{Cluster, Model};
use crate::history::Recorder;
use crate::host::EnvError;
use crate::names::Name;
use crate::net::{Clock, MemoryNetwork, Network, Spawner};
use crate::scenario::PROXY;
use crate::tap::{Link, RelayedLink, Site, Tap};

pub struct Hosted {
    pub model: Rc<Model>,
    pub interpreter: Rc<Interpreter>,
    network: Rc<MemoryNetwork>,
    clock: Clock,
    spawner: Spawner,
}

/// A way into a [`Hosted`] cluster.
pub struct Entrance {
    pub tap: Rc<Tap>,
    pub link: Rc<dyn Link>,
    name_servers: Vec<SocketAddr>,
}

impl Hosted {
    /// The cluster of the scenario in `recorder`'s header.
    pub async fn start(
        recorder: &Recorder,
        clock: Clock,
        spawner: Spawner,
    ) -> Result<Self, EnvError> {
        let scenario = recorder.history().header.scenario.clone();
        // A topic that the scenario makes late must not be there before.
        let on_demand = scenario.topics.values().all(|topic| topic.exists);
        let options = ModelOptions {
            generation: scenario.broker.generation.unwrap_or_default(),
            create_topics_on_demand: on_demand,
            create_topics_on_lookup: on_demand,
            has_proxy: scenario.is_grpc(),
            has_controller: scenario.changes_master(),
        };
        let network = Rc::new(MemoryNetwork::default());
        let model = Model::with_options(
            network.clone(),
            clock.clone(),
            &spawner,
            &scenario.broker,
            options,
        );
        let model = Rc::new(model.await?);
        let world = World {
            clock: clock.clone(),
            spawner: spawner.clone(),
            network: network.clone(),
            cluster: model.clone(),
            machines: Default::default(),
            run_settings: RunSettings::default(),
        };
        let interpreter = Interpreter::new(&scenario, world, recorder)?;
        Ok(Self { model, interpreter, network, clock, spawner })
    }

    /// Listens on `inside`. Whoever misbehaves there loses only that connection.
    pub fn open(&self, process: Name, inside: Rc<dyn Network>) -> io::Result<Entrance> {
        let (clock, spawner) = (self.clock.clone(), self.spawner.clone());
        let link = Rc::new(RelayedLink::new(self.network.clone(), clock, spawner.clone()));
        let site = Site { process, spawner, inside, outside: link.clone() };
        let tap = Tap::new(self.interpreter.tap_context(), site);
        tap.share();
        let proxy = self.model.proxy().map(|address| vec![(PROXY.into(), address)]);
        let fronts = proxy
            .unwrap_or_else(|| self.model.name_servers())
            .into_iter()
            .map(|(name, at)| tap.front(name, at));
        Ok(Entrance { name_servers: fronts.collect::<io::Result<_>>()?, tap, link })
    }
}

impl Entrance {
    /// As clients take them, with `;` between several. For gRPC consumers, the proxy.
    pub fn name_servers(&self) -> String {
        Vec::from_iter(self.name_servers.iter().map(SocketAddr::to_string)).join(";")
    }
}
