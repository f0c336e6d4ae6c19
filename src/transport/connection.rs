//! One connection, from either end: frames come in through a callback and leave through an outbox.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use futures_util::StreamExt;
use tokio::io::AsyncWrite;
use tokio_util::codec::FramedRead;

use crate::net::Stream;
use crate::wire::{Frame, FrameCodec, RawFrame};

/// Reading stops while this much waits for a peer that does not read.
const BACKLOG_LIMIT_BYTES: usize = 64 << 20;
const LARGE_BUFFER_BYTES: usize = 1 << 20;

/// What is waiting to be written to one connection, in order. Clones share it.
#[derive(Clone, Default)]
pub struct Outbox(Rc<RefCell<Backlog>>);

#[derive(Default)]
struct Backlog {
    bytes: BytesMut,
    closed: bool,
    pump: Option<Waker>,
}

impl Outbox {
    /// Queues a frame, or drops it if the connection is closed.
    pub fn send(&self, frame: &Frame) {
        self.change(|backlog| frame.encode_into(&mut backlog.bytes));
    }

    pub fn forward(&self, frame: &RawFrame) {
        self.change(|backlog| backlog.bytes.extend_from_slice(frame.bytes()));
    }

    /// Closes the connection once what is queued has been written.
    pub fn close(&self) {
        self.change(|backlog| backlog.closed = true);
    }

    /// Closes the connection, and drops what is queued.
    pub fn abort(&self) {
        let mut backlog = self.0.borrow_mut();
        (backlog.bytes, backlog.closed) = (BytesMut::new(), true);
        backlog.wake();
    }

    /// How many bytes are queued.
    pub fn backlog(&self) -> usize {
        self.0.borrow().bytes.len()
    }

    pub fn is_closed(&self) -> bool {
        self.0.borrow().closed
    }

    fn change(&self, change: impl FnOnce(&mut Backlog)) {
        let mut backlog = self.0.borrow_mut();
        if !backlog.closed {
            change(&mut backlog);
            backlog.wake();
        }
    }
}

impl Backlog {
    fn wake(&mut self) {
        if let Some(waker) = self.pump.take() {
            waker.wake();
        }
    }

    fn poll_write(&mut self, stream: &mut Stream, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.bytes.is_empty() {
            match ready!(Pin::new(&mut *stream).poll_write(cx, &self.bytes))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.bytes.advance(written),
            }
        }
        release_if_idle(&mut self.bytes);
        Poll::Ready(Ok(()))
    }
}

/// A buffer would otherwise keep the memory of its largest frame for as long as its connection lasts.
fn release_if_idle(buffer: &mut BytesMut) {
    if buffer.is_empty() && buffer.try_reclaim(LARGE_BUFFER_BYTES) {
        *buffer = BytesMut::new();
    }
}

/// Runs a connection until either end closes it, or `receive` fails. The outbox is then closed.
pub async fn pump(
    stream: Stream,
    outbox: &Outbox,
    receive: impl FnMut(RawFrame) -> io::Result<()>,
) -> io::Result<()> {
    pump_watching(stream, outbox, receive, |_| Ok(())).await
}

/// As [`pump`]. After each read, `watch` is told how many bytes of an unfinished frame are held.
pub async fn pump_watching(
    stream: Stream,
    outbox: &Outbox,
    mut receive: impl FnMut(RawFrame) -> io::Result<()>,
    mut watch: impl FnMut(usize) -> io::Result<()>,
) -> io::Result<()> {
    let mut frames = FramedRead::new(stream, FrameCodec);
    let ending = std::future::poll_fn(|cx| {
        // What `receive` queues is written below, so it need not wake this task.
        outbox.0.borrow_mut().pump = None;
        loop {
            let mut drained = false;
            while !drained && outbox.0.borrow().bytes.len() < BACKLOG_LIMIT_BYTES {
                match frames.poll_next_unpin(cx)? {
                    Poll::Ready(Some(_)) if outbox.is_closed() => {}
                    Poll::Ready(Some(frame)) => receive(frame)?,
                    Poll::Ready(None) => return Poll::Ready(Ok(())),
                    Poll::Pending => drained = true,
                }
            }
            release_if_idle(frames.read_buffer_mut());
            watch(frames.read_buffer().len())?;
            let mut backlog = outbox.0.borrow_mut();
            let written = backlog.poll_write(frames.get_mut(), cx)?.is_ready();
            if written && backlog.closed {
                return Poll::Ready(Ok(()));
            }
            if drained || backlog.bytes.len() >= BACKLOG_LIMIT_BYTES {
                backlog.pump = Some(cx.waker().clone());
                return Poll::Pending;
            }
        }
    });
    let ending = ending.await;
    outbox.abort();
    ending
}
