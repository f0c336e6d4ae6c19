//! Real TCP that listens on loopback alone.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::{TcpListener, TcpStream};

use super::{Listener, LocalFuture, Network, Stream};

pub struct Loopback;

impl Network for Loopback {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        Box::pin(async move { undelayed(TcpStream::connect(address).await?) })
    }

    fn listen(&self, port: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
            let address = socket.local_addr()?;
            Ok(Box::new(LoopbackListener { socket, address }) as Box<dyn Listener>)
        })
    }
}

struct LoopbackListener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener for LoopbackListener {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&mut self) -> LocalFuture<'_, io::Result<(Stream, SocketAddr)>> {
        Box::pin(async move {
            let (stream, peer) = self.socket.accept().await?;
            Ok((undelayed(stream)?, peer))
        })
    }
}

/// Nagle's 40 ms would be most of a second on a fast clock.
fn undelayed(stream: TcpStream) -> io::Result<Stream> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}
