//! Loopback TCP that notices when the machine, and not a peer, refuses a socket.
//!
//! To the tap, the operator and the reference consumer, such a refusal looks like a server that is
//! down. Nothing in the history would say so, and the client would be blamed for what follows.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use super::in_flight::InFlight;
use crate::host::{EnvError, Shortage};
use crate::net::{Listener, LocalFuture, Loopback, LoopbackListener, Network, Stream, Watched};

/// Clones share what they notice.
#[derive(Clone, Default)]
pub struct Sockets {
    pub in_flight: InFlight,
    failure: Rc<Watched<Option<EnvError>>>,
}

impl Sockets {
    pub fn health(&self) -> Result<(), EnvError> {
        self.failure.get().clone().map_or(Ok(()), Err)
    }

    pub async fn failed(&self) {
        self.failure.wait_for(Option::is_some).await;
    }

    fn notice(&self, error: &io::Error) {
        if let Some(shortage) = Shortage::behind(error) {
            self.failure.set(Some(shortage.error(&error.to_string())));
        }
    }
}

impl Network for Sockets {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        Box::pin(async move {
            let stream = Loopback::connect_tcp(address).await.inspect_err(|it| self.notice(it))?;
            Ok(self.in_flight.watch(stream))
        })
    }

    fn listen(&self, port: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let inner = LoopbackListener::bind(port).await.inspect_err(|it| self.notice(it))?;
            Ok(Box::new(WatchedListener { inner, sockets: self.clone() }) as Box<dyn Listener>)
        })
    }
}

struct WatchedListener {
    inner: LoopbackListener,
    sockets: Sockets,
}

impl Listener for WatchedListener {
    fn address(&self) -> SocketAddr {
        self.inner.address()
    }

    fn accept(&mut self) -> LocalFuture<'_, io::Result<(Stream, SocketAddr)>> {
        Box::pin(async {
            let (stream, peer) =
                self.inner.accept_tcp().await.inspect_err(|it| self.sockets.notice(it))?;
            Ok((self.sockets.in_flight.watch(stream), peer))
        })
    }
}
