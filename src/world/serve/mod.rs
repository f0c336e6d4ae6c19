//! The model cluster on loopback for anyone's clients, behind one tap that they all share.

mod ending;
mod summary;
mod tally;

#[cfg(test)]
pub mod tests;

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

pub use ending::Ending;
pub use summary::Summary;

use super::cluster::{Cluster, Model};
use super::host::{Context, EnvError, notice};
use super::interpreter::Interpreter;
pub use super::interpreter::serving::needs_driver;
use super::machine::{Terms, World};
use crate::broker::ModelOptions;
use crate::history::{self, Header, Recorder, Timing};
use crate::net::{Clock, Listener, LocalFuture, MemoryNetwork, Network, Spawner, Stream};
use crate::scenario::{Declaration, Scenario};
use crate::tap::{RelayedLink, Site, Tap, Trouble};
use tally::Tally;

/// Events are counted and dropped this many at a time, so that serving has no end.
const EVENTS_AT_ONCE: usize = 10_000;
/// Steps look back at events, so until they end none is dropped.
const MOST_EVENTS_KEPT: usize = 500_000;

pub struct Server {
    scenario: Scenario,
    name_servers: Vec<SocketAddr>,
    model: Rc<Model>,
    interpreter: Rc<Interpreter>,
    tap: Rc<Tap>,
    link: Rc<RelayedLink>,
    recorder: Recorder,
    tally: RefCell<Tally>,
}

impl Server {
    /// Clients reach it over `network`: the first name server at `port`, or at any if that is 0.
    pub async fn start(
        scenario: &Scenario,
        network: Rc<dyn Network>,
        port: u16,
        clock: Clock,
        spawner: Spawner,
    ) -> Result<Self, EnvError> {
        let (behind, recorder) =
            (Rc::new(MemoryNetwork::default()), Recorder::new(header(scenario)));
        recorder.make_endless();
        let settings = &scenario.broker;
        let model = Model::with_options(
            behind.clone(),
            clock.clone(),
            &spawner,
            settings,
            options(scenario),
        );
        let model = Rc::new(model.await?);
        let link = Rc::new(RelayedLink::new(behind.clone(), clock.clone(), spawner.clone()));
        let (cluster, machines, terms) = (model.clone(), Default::default(), Terms::default());
        let world =
            World { clock, spawner: spawner.clone(), network: behind, cluster, machines, terms };
        let interpreter = Interpreter::new(scenario, world, &recorder)?;
        let inside = Rc::new(FirstAt { network, port: Cell::new(port) });
        let site = Site { process: "clients".into(), spawner, inside, outside: link.clone() };
        let tap = Tap::new(interpreter.board(), site);
        tap.share();
        let fronts =
            model.name_servers().into_iter().map(|(name, address)| tap.front(name, address));
        let name_servers =
            fronts.collect::<Result<_, _>>().context(format!("cannot listen on port {port}"));
        let name_servers =
            name_servers.map_err(|it| it.advise("name another with --port; 0 takes a free one"))?;
        let (scenario, tally) = (scenario.clone(), RefCell::default());
        Ok(Self { scenario, name_servers, model, interpreter, tap, link, recorder, tally })
    }

    /// As clients take them, with `;` between several.
    pub fn name_servers(&self) -> String {
        self.name_servers.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(";")
    }

    /// Plays the scenario and goes on serving, until something fails.
    pub async fn run(&self, ready: impl FnOnce()) -> EnvError {
        let serve = async {
            self.interpreter.set_up().await?;
            tokio::select! {
                biased;
                played = self.interpreter.play_for_strangers(&*self.link, ready) => played?,
                () = self.recorder.reached(MOST_EVENTS_KEPT) => {
                    notice(&format!("the scenario's steps end here, after {MOST_EVENTS_KEPT} events"));
                }
            }
            loop {
                self.recorder.reached(EVENTS_AT_ONCE).await;
                self.count();
            }
        };
        tokio::select! {
            biased;
            Trouble::Broken(cause) | Trouble::Misbehaved(cause) = self.tap.trouble() => {
                EnvError::new(format!("cannot take a connection: {cause}")).advise("raise `ulimit -n`")
            }
            Err::<(), _>(error) = serve => error,
        }
    }

    /// Waits briefly for the last requests of clients that have ended.
    pub async fn quiet(&self) {
        self.tap.quiet().await;
    }

    pub fn summary(self) -> Summary {
        self.count();
        Summary::new(self.tally.take(), &self.model.servers().census(), &self.scenario)
    }

    fn count(&self) {
        let mut tally = self.tally.borrow_mut();
        self.recorder.take().events.into_iter().for_each(|event| tally.see(event.kind));
    }
}

fn options(scenario: &Scenario) -> ModelOptions {
    // A topic that the scenario makes late must not be there before.
    let on_demand = scenario.topics.values().all(|topic| topic.exists);
    ModelOptions {
        generation: scenario.broker.generation.unwrap_or_default(),
        create_topics_on_demand: on_demand,
        create_topics_on_lookup: on_demand,
    }
}

fn header(scenario: &Scenario) -> Header {
    Header {
        format: history::FORMAT,
        scenario: scenario.clone(),
        client: String::new(),
        declaration: Declaration::complete(),
        broker: "model".into(),
        generation: scenario.broker.generation.unwrap_or_default(),
        timing: Timing::Live { speed: 1 },
        seed: 0,
        generated: false,
    }
}

/// A network whose first listener gets a given port.
struct FirstAt {
    network: Rc<dyn Network>,
    port: Cell<u16>,
}

impl Network for FirstAt {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        self.network.connect(address)
    }

    fn listen(&self, _any: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        self.network.listen(self.port.take())
    }
}
