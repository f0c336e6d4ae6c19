//! Connections that never leave one host, and so cost no simulated time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use tokio::sync::mpsc;

use super::{Listener, LocalFuture, Network, Stream, Watched};

const BUFFER_BYTES: usize = 1 << 20;
const FIRST_FREE_PORT: u16 = 30_000;

type Incoming = (Stream, SocketAddr);

/// A loopback interface in memory. Clones share it.
#[derive(Clone, Default)]
pub struct MemoryNetwork(Rc<RefCell<Ports>>);

#[derive(Default)]
struct Ports {
    listening: BTreeMap<u16, mpsc::UnboundedSender<Incoming>>,
    handed_out: u16,
    deaf: Rc<Watched<BTreeSet<u16>>>,
}

impl Ports {
    fn next_free(&mut self) -> u16 {
        self.handed_out = (self.handed_out + 1) % FIRST_FREE_PORT;
        FIRST_FREE_PORT + self.handed_out
    }
}

impl Network for MemoryNetwork {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        Box::pin(async move {
            let deaf = self.0.borrow().deaf.clone();
            deaf.wait_for(|deaf| !deaf.contains(&address.port())).await;
            let mut ports = self.0.borrow_mut();
            let peer = SocketAddr::from((Ipv4Addr::LOCALHOST, ports.next_free()));
            let (near, far) = tokio::io::duplex(BUFFER_BYTES);
            let listener = ports.listening.get(&address.port());
            match listener.map(|listener| listener.send((Box::new(far), peer))) {
                Some(Ok(())) => Ok(Box::new(near) as Stream),
                _ => Err(io::ErrorKind::ConnectionRefused.into()),
            }
        })
    }

    fn listen(&self, port: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let mut ports = self.0.borrow_mut();
            let port = if port == 0 { ports.next_free() } else { port };
            if ports.listening.get(&port).is_some_and(|listener| !listener.is_closed()) {
                return Err(io::ErrorKind::AddrInUse.into());
            }
            let (sender, incoming) = mpsc::unbounded_channel();
            ports.listening.insert(port, sender);
            let deaf = ports.deaf.clone();
            Ok(Box::new(MemoryListener { port, incoming, deaf }) as Box<dyn Listener>)
        })
    }
}

struct MemoryListener {
    port: u16,
    incoming: mpsc::UnboundedReceiver<Incoming>,
    deaf: Rc<Watched<BTreeSet<u16>>>,
}

impl Listener for MemoryListener {
    fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    fn set_deaf(&mut self, is_deaf: bool) {
        self.deaf
            .update(|all| if is_deaf { all.insert(self.port) } else { all.remove(&self.port) });
    }

    fn accept(&mut self) -> LocalFuture<'_, io::Result<Incoming>> {
        Box::pin(
            async move { self.incoming.recv().await.ok_or(io::ErrorKind::NotConnected.into()) },
        )
    }
}
