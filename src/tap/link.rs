//! The network between a tap and the cluster, which can lose, hold back and slow down traffic.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::history::NetworkChange;
use crate::net::{Clock, LocalFuture, Network, Spawner, Stream, Watched};

const CHUNK_BYTES: usize = 64 << 10;
/// A sender waits once this many reads are held back.
const CHUNKS_UNDER_WAY: usize = 1024;

/// A refusal that took no time would let a client that tries again at once stop a simulation's clock.
pub const REFUSAL_TIME: Duration = Duration::from_millis(100);

/// One process's way to the cluster.
pub trait Link {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>>;

    fn impair(&self, change: NetworkChange);

    /// Delivers what is under way. After a partition it resets every connection, at both ends.
    fn heal(&self);
}

/// What is wrong with a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Impairment {
    pub loses_outbound: bool,
    pub loses_inbound: bool,
    pub held: bool,
    pub latency: Duration,
}

impl Impairment {
    pub fn add(&mut self, change: NetworkChange) {
        match change {
            NetworkChange::Partitioned => (self.loses_outbound, self.loses_inbound) = (true, true),
            NetworkChange::PartitionedOutbound => self.loses_outbound = true,
            NetworkChange::PartitionedInbound => self.loses_inbound = true,
            NetworkChange::Held => self.held = true,
            NetworkChange::LatencyMs(millis) => self.latency = Duration::from_millis(millis),
        }
    }

    pub fn is_partition(&self) -> bool {
        self.loses_outbound || self.loses_inbound
    }
}

/// A link that brings its own faults to what it runs over: every byte passes through a relay.
#[derive(Clone)]
pub struct RelayedLink {
    carrier: Carrier,
    clock: Clock,
    spawner: Spawner,
    impairment: Rc<Watched<Impairment>>,
    resets: Rc<Watched<u64>>,
}

#[derive(Clone)]
enum Carrier {
    Network(Rc<dyn Network>),
    Link(Rc<dyn Link>),
}

impl RelayedLink {
    pub fn new(network: Rc<dyn Network>, clock: Clock, spawner: Spawner) -> Self {
        Self::on(Carrier::Network(network), clock, spawner)
    }

    /// A part of `link`, which can be impaired on its own.
    pub(super) fn within(link: Rc<dyn Link>, clock: Clock, spawner: Spawner) -> Self {
        Self::on(Carrier::Link(link), clock, spawner)
    }

    fn on(carrier: Carrier, clock: Clock, spawner: Spawner) -> Self {
        Self { carrier, clock, spawner, impairment: Rc::default(), resets: Rc::default() }
    }

    async fn relay(self, near: Stream, far: Stream, resets_before: u64) {
        let ((from_near, to_near), (from_far, to_far)) =
            (tokio::io::split(near), tokio::io::split(far));
        let outbound = self.carry(from_near, to_far, |it| it.loses_outbound);
        let inbound = self.carry(from_far, to_near, |it| it.loses_inbound);
        tokio::select! {
            biased;
            () = self.resets.wait_for(|&resets| resets > resets_before) => {}
            _ = futures_util::future::join(outbound, inbound) => {}
        }
    }

    /// Carries one direction. Its end travels as an empty chunk, and can be lost like any other.
    async fn carry(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        loses: fn(&Impairment) -> bool,
    ) {
        let (sender, mut under_way) = mpsc::channel(CHUNKS_UNDER_WAY);
        let read = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let length = from.read(&mut buffer).await.unwrap_or(0);
                let sent = sender.send((self.clock.now(), buffer[..length].to_vec())).await;
                if length == 0 || sent.is_err() {
                    return;
                }
            }
        };
        let write = async {
            while let Some((sent_at, chunk)) = under_way.recv().await {
                self.travel(sent_at).await;
                // An end that is gone says so through the other direction.
                let is_lost = loses(&self.impairment.get());
                let _ = match (is_lost, chunk.is_empty()) {
                    (true, true) => std::future::pending().await,
                    (true, false) => Ok(()),
                    (false, true) => to.shutdown().await,
                    (false, false) => to.write_all(&chunk).await,
                };
            }
        };
        futures_util::future::join(read, write).await;
    }

    /// Completes when what was sent at `sent_at` is due at the other end.
    async fn travel(&self, sent_at: Duration) {
        loop {
            self.impairment.wait_for(|it| !it.held).await;
            let left = (sent_at + self.impairment.get().latency).saturating_sub(self.clock.now());
            if left.is_zero() || self.clock.timeout(left, self.impairment.changed()).await.is_none()
            {
                return;
            }
        }
    }
}

impl Link for RelayedLink {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        Box::pin(async move {
            self.travel(self.clock.now()).await;
            if self.impairment.get().loses_outbound {
                if matches!(self.carrier, Carrier::Link(_)) {
                    self.clock.sleep(REFUSAL_TIME).await;
                }
                return Err(io::ErrorKind::HostUnreachable.into());
            }
            let far = match &self.carrier {
                Carrier::Network(network) => network.connect(address).await?,
                Carrier::Link(link) => link.connect(address).await?,
            };
            let (own, near) = tokio::io::duplex(CHUNK_BYTES);
            self.spawner.spawn(self.clone().relay(Box::new(near), far, *self.resets.get()));
            Ok(Box::new(own) as Stream)
        })
    }

    fn impair(&self, change: NetworkChange) {
        self.impairment.update(|it| it.add(change));
    }

    fn heal(&self) {
        if self.impairment.update(std::mem::take).is_partition() {
            self.resets.update(|resets| *resets += 1);
        }
    }
}
