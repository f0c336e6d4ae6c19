//! Loopback TCP that notices when the machine, and not a peer, refuses a socket.
//!
//! To the tap, the operator and the reference consumer, such a refusal looks like a server that is
//! down. Nothing in the history would say so, and the client would be blamed for what follows.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use super::in_flight::InFlight;
use crate::host::{EnvError, Shortage, kernel};
use crate::net::{Listener, LocalFuture, Loopback, LoopbackListener, Network, Stream, Watched};

const CONNECT_POLL: Duration = Duration::from_millis(20);
/// Together, longer than the kernel's longest pause between two tries to connect.
const CONNECT_POLLS: usize = 3500;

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

    /// The kernel tries a connection again by the wall's time, which a client on another clock would
    /// be blamed for. So the scenario stands still until each that hangs has got through.
    fn set_deaf(&mut self, is_deaf: bool) {
        self.inner.set_deaf(is_deaf);
        let hangs = |_: &usize| !is_deaf && kernel::is_being_dialled(self.address());
        (0..CONNECT_POLLS).take_while(hangs).for_each(|_| std::thread::sleep(CONNECT_POLL));
    }

    fn accept(&mut self) -> LocalFuture<'_, io::Result<(Stream, SocketAddr)>> {
        Box::pin(async {
            let (stream, peer) =
                self.inner.accept_tcp().await.inspect_err(|it| self.sockets.notice(it))?;
            Ok((self.sockets.in_flight.watch(stream), peer))
        })
    }
}
