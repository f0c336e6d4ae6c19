//! Requests to any number of servers, over one connection each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::{Outbox, pump};
use crate::names::{Credentials, Name};
use crate::net::{Clock, Network, Spawner, Stream};
use crate::wire::{self, Encoding, Frame, RawFrame, WireError};

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

/// Finds the socket behind the address that a server advertises.
pub type Reach = Rc<dyn Fn(&str) -> Option<SocketAddr>>;

#[derive(Clone, Default)]
pub struct ClientOptions {
    pub encoding: Encoding,
    /// With keys, every request is signed.
    pub credentials: Option<Credentials>,
    /// Asked at each connect. Without it, or where it has no answer, an address is `IP:PORT`.
    pub reach: Option<Reach>,
    /// Without it, requests from servers are dropped.
    pub events: Option<mpsc::UnboundedSender<ClientEvent>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ClientEvent {
    /// A connection opened. A broker knows of no member on it until the next heartbeat.
    Connected { address: Name },
    /// A request from a server, such as 40 or 220.
    Request { address: Name, frame: Frame },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RemotingError {
    /// The request was certainly not sent.
    #[error("cannot connect to {address}: {cause}")]
    Unreachable { address: Name, cause: String },
    #[error("{address} did not answer within {}", humantime::format_duration(*limit))]
    Timeout { address: Name, limit: Duration },
    /// `ever_answered` is whether any frame had come over the connection.
    #[error("the connection to {address} ended before the reply came: {cause}")]
    Closed { address: Name, cause: String, ever_answered: bool },
    #[error("the reply of {address} cannot be read: {cause}")]
    TooLarge { address: Name, cause: WireError },
}

/// Clones share the connections, which close when the last clone is dropped.
#[derive(Clone)]
pub struct Client(Rc<Shared>);

struct Shared {
    network: Rc<dyn Network>,
    clock: Clock,
    spawner: Spawner,
    options: ClientOptions,
    links: RefCell<BTreeMap<Name, Rc<Link>>>,
    last_opaque: Cell<i32>,
}

impl Client {
    pub fn new(
        network: Rc<dyn Network>,
        clock: Clock,
        spawner: Spawner,
        options: ClientOptions,
    ) -> Self {
        let (links, last_opaque) = Default::default();
        Self(Rc::new(Shared { network, clock, spawner, options, links, last_opaque }))
    }

    /// Queues the request at once, so that requests leave in the order of the calls, and returns
    /// the reply, whatever its code. A timeout closes the connection; the next call reconnects.
    pub fn call(
        &self,
        address: &str,
        request: Frame,
        limit: Duration,
    ) -> impl Future<Output = Result<Frame, RemotingError>> + use<> {
        let link = self.link(address);
        let opaque = self.queue(&link, request);
        let (sender, reply) = oneshot::channel();
        link.waiting.borrow_mut().insert(opaque, sender);
        let deadline = self.0.clock.sleep(limit);
        async move {
            tokio::select! {
                biased;
                Ok(reply) = reply => reply,
                () = deadline => {
                    link.fail(&link.closed("another request on it timed out"));
                    Err(RemotingError::Timeout { address: link.address.clone(), limit })
                }
            }
        }
    }

    /// Queues a request that gets no reply.
    pub fn send(&self, address: &str, request: Frame) {
        self.queue(&self.link(address), request.one_way());
    }

    /// Closes each connection, once what is queued on it has been written.
    pub fn close_all(&self) {
        self.0.close_all();
    }

    fn queue(&self, link: &Link, mut request: Frame) -> i32 {
        request.opaque = self.0.last_opaque.get().wrapping_add(1);
        self.0.last_opaque.set(request.opaque);
        request.encoding = self.0.options.encoding;
        if let Some(keys) = &self.0.options.credentials {
            wire::sign(&mut request, keys);
        }
        link.outbox.send(&request);
        request.opaque
    }

    fn link(&self, address: &str) -> Rc<Link> {
        let mut links = self.0.links.borrow_mut();
        if let Some(link) = links.get(address).filter(|link| !link.outbox.is_closed()) {
            return link.clone();
        }
        let Shared { network, clock, spawner, options, .. } = &*self.0;
        let events = options.events.clone();
        let link = Rc::new(Link { address: address.into(), events, ..Link::default() });
        links.insert(address.into(), link.clone());
        let reached = options.reach.as_ref().and_then(|reach| reach(address));
        let socket = reached.or_else(|| address.parse().ok());
        spawner.spawn(link.clone().run(connect(network.clone(), clock.clone(), socket)));
        link
    }
}

impl Shared {
    fn close_all(&self) {
        self.links.take().values().for_each(|link| link.outbox.close());
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close_all();
    }
}

async fn connect(
    network: Rc<dyn Network>,
    clock: Clock,
    socket: Option<SocketAddr>,
) -> io::Result<Stream> {
    let socket = socket.ok_or_else(|| io::Error::other("it has no IPv4 address"))?;
    let connected = clock.timeout(CONNECT_LIMIT, network.connect(socket)).await;
    connected.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

/// One connection, and the requests that await a reply on it.
#[derive(Default)]
struct Link {
    address: Name,
    outbox: Outbox,
    waiting: RefCell<BTreeMap<i32, oneshot::Sender<Result<Frame, RemotingError>>>>,
    ever_answered: Cell<bool>,
    events: Option<mpsc::UnboundedSender<ClientEvent>>,
}

impl Link {
    async fn run(self: Rc<Self>, connecting: impl Future<Output = io::Result<Stream>>) {
        let address = self.address.clone();
        let error = match connecting.await {
            Err(error) => RemotingError::Unreachable { address, cause: error.to_string() },
            Ok(stream) => {
                if !self.outbox.is_closed() {
                    self.tell(ClientEvent::Connected { address });
                }
                match pump(stream, &self.outbox, |frame| self.receive(&frame)).await {
                    Ok(()) => self.closed("it was closed"),
                    Err(error) => self.broken(&error),
                }
            }
        };
        self.fail(&error);
    }

    fn receive(&self, frame: &RawFrame) -> io::Result<()> {
        let frame = frame.decode()?;
        self.ever_answered.set(true);
        if !frame.is_reply() {
            self.tell(ClientEvent::Request { address: self.address.clone(), frame });
        } else if let Some(caller) = self.waiting.borrow_mut().remove(&frame.opaque) {
            // The caller may have stopped waiting.
            let _ = caller.send(Ok(frame));
        }
        Ok(())
    }

    fn tell(&self, event: ClientEvent) {
        if let Some(events) = &self.events {
            let _ = events.send(event);
        }
    }

    fn closed(&self, cause: &str) -> RemotingError {
        let (address, ever_answered) = (self.address.clone(), self.ever_answered.get());
        RemotingError::Closed { address, cause: cause.into(), ever_answered }
    }

    fn broken(&self, error: &io::Error) -> RemotingError {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(cause @ WireError::TooLarge { .. }) => {
                RemotingError::TooLarge { address: self.address.clone(), cause: cause.clone() }
            }
            _ => self.closed(&error.to_string()),
        }
    }

    fn fail(&self, error: &RemotingError) {
        self.outbox.abort();
        for caller in self.waiting.take().into_values() {
            let _ = caller.send(Err(error.clone()));
        }
    }
}
