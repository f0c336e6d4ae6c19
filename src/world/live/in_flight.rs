//! Whether the kernel still holds bytes back, in either direction, on a socket of the harness's.
//!
//! A send on loopback makes its reader runnable at once, unless a burst has used up the sender's
//! window. The rest then waits for an acknowledgement, which the kernel may delay on the wall.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

use crate::host::clock::{acknowledge_now, unsent_bytes};
use crate::net::Stream;

/// Linux delays an acknowledgement by at most 200 ms. After that, the peer just does not read.
const LONGEST_DELAY: Duration = Duration::from_millis(250);

/// Each socket that was used since it was last found empty. Clones share them.
#[derive(Clone, Default)]
pub struct InFlight(Rc<RefCell<BTreeMap<RawFd, Option<Backlog>>>>);

struct Backlog {
    bytes: usize,
    since: Instant,
}

impl InFlight {
    pub fn watch(&self, stream: TcpStream) -> Stream {
        Box::new(WatchedStream { stream, in_flight: self.clone() })
    }

    /// Lets peers send what they held back, and says whether all our own bytes have arrived.
    pub fn flush(&self) -> bool {
        let mut sockets = self.0.borrow_mut();
        sockets.retain(|&socket, backlog| {
            acknowledge_now(socket);
            let bytes = unsent_bytes(socket);
            if backlog.as_ref().is_none_or(|it| it.bytes != bytes) {
                *backlog = Some(Backlog { bytes, since: Instant::now() });
            }
            bytes > 0
        });
        sockets.values().flatten().all(|backlog| backlog.since.elapsed() > LONGEST_DELAY)
    }
}

struct WatchedStream {
    stream: TcpStream,
    in_flight: InFlight,
}

impl WatchedStream {
    fn noting<T>(&self, outcome: Poll<T>) -> Poll<T> {
        if outcome.is_ready() {
            self.in_flight.0.borrow_mut().entry(self.stream.as_raw_fd()).or_default();
        }
        outcome
    }
}

impl Drop for WatchedStream {
    fn drop(&mut self) {
        self.in_flight.0.borrow_mut().remove(&self.stream.as_raw_fd());
    }
}

impl AsyncRead for WatchedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.noting(outcome)
    }
}

impl AsyncWrite for WatchedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.noting(outcome)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
