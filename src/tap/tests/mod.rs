//! The tap between a client and a server that the tests play by hand.

mod addresses;
mod faults;
mod links;
mod misbehaviour;

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio_util::codec::Framed;

use super::{Describer, RelayedLink, Site, Tap, TapContext, WireNames};
use crate::history::{Header, Kind, Recorder};
use crate::net::{Clock, Listener, MemoryNetwork, Network, Stream, Tasks};
use crate::wire::{self, Frame, FrameCodec, RawFrame, request};

const ADVERTISED: &str = "10.9.8.7:10911";
const ROUTE: &str = r#"{"brokerDatas":[{"brokerAddrs":{0:"10.9.8.7:10911",1:"10.9.8.6:10911"},"brokerName":"real"}],"queueDatas":[{"brokerName":"real","perm":6,"readQueueNums":2}]}"#;

/// One end of a connection.
struct End {
    frames: Framed<Stream, FrameCodec>,
    clock: Clock,
}

impl End {
    async fn send(&mut self, frame: &Frame) {
        self.frames.send(frame.into()).await.unwrap();
    }

    /// `None` if nothing comes for a second. A closed connection fails the test.
    async fn raw(&mut self) -> Option<RawFrame> {
        let next = self.clock.timeout(Duration::from_secs(1), self.frames.next()).await?;
        Some(next.expect("the connection is closed").unwrap())
    }

    async fn next(&mut self) -> Option<Frame> {
        Some(self.raw().await?.decode().unwrap())
    }

    async fn next_opaque(&mut self) -> Option<i32> {
        Some(self.next().await?.opaque)
    }

    async fn is_closed(&mut self) -> bool {
        matches!(self.clock.timeout(Duration::from_secs(1), self.frames.next()).await, Some(None))
    }
}

struct Bench {
    tap: Rc<Tap>,
    link: Rc<RelayedLink>,
    network: MemoryNetwork,
    /// It plays the name server, and the master at [`ADVERTISED`].
    server: Box<dyn Listener>,
    name_server_port: SocketAddr,
}

/// On the wire, names begin with `run_` and `broker-a` is called `real`.
async fn with_bench(test: impl AsyncFnOnce(&mut Bench)) {
    let (tasks, clock, network) = (Tasks::default(), Clock::paused(), MemoryNetwork::default());
    let server = network.listen(0).await.unwrap();
    let address = server.address();
    let recorder = Recorder::new(Header::of_steps("start: a"));
    recorder.start_clock(&clock);
    let names = WireNames {
        prefix: "run_".into(),
        brokers: vec![("broker-a".into(), "real".into())],
        namespace: None,
    };
    let describer = Describer { names, ..Describer::default() };
    let reach = Rc::new(move |advertised: &str| (advertised == ADVERTISED).then_some(address));
    let context = TapContext::new(recorder, clock.clone(), describer, reach);
    let (inside, spawner) = (Rc::new(network.clone()), tasks.spawner());
    let link = Rc::new(RelayedLink::new(inside.clone(), clock, spawner.clone()));
    let tap =
        Tap::new(context, Site { process: "a".into(), spawner, inside, outside: link.clone() });
    let name_server_port = tap.front("name-server-1".into(), address).unwrap();
    tasks.run_until(test(&mut Bench { tap, link, network, server, name_server_port })).await;
}

impl Bench {
    fn end(&self, stream: Stream) -> End {
        End { frames: Framed::new(stream, FrameCodec), clock: self.tap.context.clock.clone() }
    }

    async fn dial(&self, proxy_port: SocketAddr) -> End {
        self.end(self.network.connect(proxy_port).await.unwrap())
    }

    /// The client's end and the server's.
    async fn connect(&mut self, proxy_port: SocketAddr) -> (End, End) {
        let client = self.dial(proxy_port).await;
        let (stream, _) = self.server.accept().await.unwrap();
        (client, self.end(stream))
    }

    /// What the client is told when the name server answers `body`.
    async fn route(&mut self, body: &'static str) -> Frame {
        let (mut client, mut server) = self.connect(self.name_server_port).await;
        client.send(&Frame::request(request::ROUTE).with_field("topic", name("run_orders"))).await;
        let request = server.next().await.unwrap();
        server.send(&request.success().with_body(body.into())).await;
        client.next().await.unwrap()
    }

    async fn proxy_port(&mut self, id: i64) -> SocketAddr {
        let route: wire::Route = self.route(ROUTE).await.json().unwrap();
        route.brokers[0].addresses[&id].parse().unwrap()
    }

    /// A connection to the master, with nothing in the history yet.
    async fn connect_to_broker(&mut self) -> (End, End) {
        let proxy_port = self.proxy_port(0).await;
        let ends = self.connect(proxy_port).await;
        self.events().await;
        ends
    }

    /// The events since the last call.
    async fn events(&self) -> Vec<Kind> {
        self.sleep(1).await;
        self.tap.context.recorder.take().events.into_iter().map(|event| event.kind).collect()
    }

    /// The same, each as the word that a history's file has for it.
    async fn story(&self) -> String {
        let word = |kind| serde_json::to_value(kind).unwrap()["event"].as_str().unwrap().to_owned();
        self.events().await.into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    async fn sleep(&self, millis: u64) {
        self.tap.context.clock.sleep(Duration::from_millis(millis)).await;
    }
}

fn name(text: &str) -> crate::names::Name {
    text.into()
}

fn pull(opaque: i32, queue_id: u32) -> Frame {
    let (group, topic) = (name("run_workers"), name("run_orders"));
    let header = wire::Pull { group, topic, queue_id, ..wire::Pull::default() };
    Frame { opaque, ..Frame::request(request::PULL).with_header(&header) }
}

fn pulled(request: &Frame, commit_log_offset: i64) -> Frame {
    let store_host = ADVERTISED.parse().unwrap();
    let properties = [(crate::names::ID_PROPERTY, "7")].into_iter().collect();
    let mut body = Vec::new();
    wire::Record { store_host, commit_log_offset, properties, ..wire::Record::default() }
        .encode_into(&mut body);
    let position = wire::PullReply { next_offset: 1, max_offset: 1, ..wire::PullReply::default() };
    request.success().with_header(&position).with_body(body.into())
}
