//! A model server as a process: it listens, and can be paused and killed.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::service::{Peer, Service};
use crate::net::{Clock, Listener, Spawner, Stream, Tasks};
use crate::scenario::Generation;
use crate::transport::{Outbox, pump};

/// The wait after a failed accept, which mostly means that file descriptors have run out.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The tasks of one server, across all its starts.
#[derive(Default)]
pub struct Process {
    tasks: RefCell<Option<Tasks>>,
    paused: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl Process {
    /// Runs the process whenever it is started and not paused, for as long as `host` runs.
    pub fn on(host: &Spawner) -> Rc<Self> {
        let process = Rc::new(Self::default());
        let weak = Rc::downgrade(&process);
        host.spawn(std::future::poll_fn(move |cx| {
            let Some(process) = weak.upgrade() else { return Poll::Ready(()) };
            process.waker.set(Some(cx.waker().clone()));
            match process.tasks.borrow_mut().as_mut().filter(|_| !process.paused.get()) {
                Some(tasks) => Pin::new(tasks).poll(cx).map(|never| match never {}),
                None => Poll::Pending,
            }
        }));
        process
    }

    pub fn start(&self) -> Spawner {
        let spawner = self.tasks.borrow_mut().insert(Tasks::default()).spawner();
        self.set_paused(false);
        spawner
    }

    /// Drops every task, which closes every socket.
    pub fn kill(&self) {
        self.tasks.take();
    }

    pub fn set_paused(&self, paused: bool) {
        self.paused.set(paused);
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub fn is_alive(&self) -> bool {
        // The tasks are borrowed only while one of them runs, and that one may be asking.
        self.tasks.try_borrow().map_or(true, |tasks| tasks.is_some())
    }

    pub fn is_responsive(&self) -> bool {
        self.is_alive() && !self.paused.get()
    }
}

/// Gives a service the requests of everyone who connects.
pub async fn serve(
    mut listener: Box<dyn Listener>,
    service: Rc<RefCell<dyn Service>>,
    generation: Generation,
    clock: Clock,
    spawner: Spawner,
) {
    for id in 0.. {
        match listener.accept().await {
            Ok((stream, address)) => {
                let peer = Peer { id, address, outbox: Outbox::default(), generation };
                spawner.spawn(converse(stream, peer, service.clone()));
            }
            Err(_) => clock.sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(stream: Stream, peer: Peer, service: Rc<RefCell<dyn Service>>) {
    let talk = pump(stream, &peer.outbox, |frame| {
        let frame = frame.decode()?;
        match frame.is_reply() {
            true => service.borrow_mut().hear_reply(&peer, &frame),
            false => service.borrow_mut().receive(&peer, &frame),
        }
        Ok(())
    });
    // Like a real server, it hangs up on bytes that are no frame, and has nobody to tell.
    let _ = talk.await;
    service.borrow_mut().disconnected(&peer);
}
