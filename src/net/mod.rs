//! What a world lends to the code that runs in it: sockets, a clock and tasks.
//!
//! The broker, the tap and the reference consumer use nothing else, so the same code runs under
//! simulation and on real TCP.

mod clock;
mod memory;
mod tasks;
mod tcp;
mod virtual_time;
mod watched;

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

pub use clock::{Clock, Pace};
pub use memory::MemoryNetwork;
pub use tasks::{Spawner, Tasks};
pub use tcp::{Loopback, LoopbackListener, send_at_once};
pub use virtual_time::VirtualTime;
pub use watched::Watched;

/// A boxed future that stays on its scenario's thread.
pub type LocalFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

pub trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

/// An open connection. Dropping it closes it.
pub type Stream = Box<dyn Duplex>;

/// One host's view of the network.
pub trait Network {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>>;

    /// Listens on `port` of this host, or on any free port if it is 0.
    fn listen(&self, port: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>>;
}

pub trait Listener {
    /// The IPv4 address at which peers reach this listener.
    fn address(&self) -> SocketAddr;

    /// The next connection, with the peer's address. Safe to cancel.
    fn accept(&mut self) -> LocalFuture<'_, io::Result<(Stream, SocketAddr)>>;

    /// While it is deaf, connecting to it hangs. One that cannot be deaf goes on accepting.
    fn set_deaf(&mut self, _is_deaf: bool) {}
}
