//! turmoil's TCP between the taps and the cluster, with what it lacks to behave like the real one.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use turmoil::net::{TcpListener, TcpStream};

use super::CLUSTER_IP;
use crate::history::NetworkChange;
use crate::net::{Clock, Listener, LocalFuture, MemoryNetwork, Network, Stream, Watched};
use crate::tap::{Impairment, Link, REFUSAL_TIME};

/// What one tick is on turmoil's own clock. Its timers are cheapest at their finest.
pub const STEP: Duration = Duration::from_millis(1);

/// What all hosts know of the network.
#[derive(Default)]
pub struct Fabric {
    /// The cluster's ports that have a listener.
    open_ports: RefCell<BTreeSet<u16>>,
    /// Both ends of each machine's connections.
    ends: RefCell<BTreeMap<IpAddr, Vec<Weak<Fuse>>>>,
    /// The machines whose traffic is held back.
    held: RefCell<BTreeSet<IpAddr>>,
    /// turmoil takes a latency only between ticks.
    new_latencies: RefCell<Vec<(IpAddr, Duration)>>,
}

impl Fabric {
    /// Whether no segment can arrive unless a host sends one or a hold ends.
    pub fn is_quiet(&self, sim: &turmoil::Sim<'_>) -> bool {
        // A link that has just been healed can hold segments that turmoil does not show.
        let mut is_quiet = self.new_latencies.borrow().is_empty();
        let held = self.held.borrow();
        sim.links(|links| {
            for mut link in links {
                is_quiet &= link.next().is_none() || held.contains(&link.pair().1);
            }
        });
        is_quiet
    }

    pub fn apply_latencies(&self, sim: &turmoil::Sim<'_>, tick_ms: u64, spread: Duration) {
        for (machine, latency) in self.new_latencies.take() {
            let ticks = (latency.as_millis() as u64 / tick_ms).try_into().unwrap_or(u32::MAX);
            let least = STEP + STEP * ticks;
            sim.set_link_latency(machine, CLUSTER_IP, least);
            sim.set_link_max_message_latency(machine, CLUSTER_IP, least + spread);
        }
    }

    fn fused(&self, machine: IpAddr, stream: TcpStream) -> Stream {
        let fuse = Rc::new(Fuse::default());
        let mut ends = self.ends.borrow_mut();
        let of_machine = ends.entry(machine).or_default();
        of_machine.retain(|end| end.strong_count() > 0);
        of_machine.push(Rc::downgrade(&fuse));
        Box::new(Fused { stream, fuse })
    }

    /// turmoil never sends a lost segment again, so its stream would be silent for ever.
    fn reset(&self, machine: IpAddr) {
        let ends = self.ends.borrow_mut().remove(&machine).unwrap_or_default();
        for fuse in ends.iter().filter_map(Weak::upgrade) {
            fuse.blown.set(true);
            fuse.reader.wake();
        }
    }
}

#[derive(Default)]
struct Fuse {
    blown: Cell<bool>,
    reader: AtomicWaker,
}

/// A stream that can be reset from outside.
struct Fused {
    stream: TcpStream,
    fuse: Rc<Fuse>,
}

impl AsyncRead for Fused {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.fuse.blown.get() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
        }
        self.fuse.reader.register(cx.waker());
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Fused {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// The cluster's host. Its servers are reached in memory from within, and by TCP from without.
pub struct ClusterNetwork {
    fabric: Rc<Fabric>,
    within: MemoryNetwork,
}

impl ClusterNetwork {
    pub fn new(fabric: Rc<Fabric>) -> Self {
        Self { fabric, within: MemoryNetwork::default() }
    }
}

impl Network for ClusterNetwork {
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        self.within.connect(address)
    }

    fn listen(&self, port: u16) -> LocalFuture<'_, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let within = self.within.listen(port).await?;
            let port = within.address().port();
            let without = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await?;
            self.fabric.open_ports.borrow_mut().insert(port);
            let fabric = self.fabric.clone();
            Ok(Box::new(ClusterListener { fabric, within, without }) as Box<dyn Listener>)
        })
    }
}

struct ClusterListener {
    fabric: Rc<Fabric>,
    within: Box<dyn Listener>,
    without: TcpListener,
}

impl Listener for ClusterListener {
    fn address(&self) -> SocketAddr {
        (CLUSTER_IP, self.within.address().port()).into()
    }

    fn accept(&mut self) -> LocalFuture<'_, io::Result<(Stream, SocketAddr)>> {
        Box::pin(async move {
            tokio::select! {
                biased;
                accepted = self.within.accept() => accepted,
                accepted = self.without.accept() => {
                    accepted.map(|(stream, peer)| (self.fabric.fused(peer.ip(), stream), peer))
                }
            }
        })
    }
}

impl Drop for ClusterListener {
    fn drop(&mut self) {
        self.fabric.open_ports.borrow_mut().remove(&self.address().port());
    }
}

/// One machine's link to the cluster.
pub struct SimLink {
    fabric: Rc<Fabric>,
    machine: IpAddr,
    clock: Clock,
    impairment: Watched<Impairment>,
}

impl SimLink {
    pub fn new(fabric: Rc<Fabric>, machine: IpAddr, clock: Clock) -> Self {
        Self { fabric, machine, clock, impairment: Watched::default() }
    }
}

impl Link for SimLink {
    /// A connect that fails in turmoil keeps its port for ever, so none is tried that must fail.
    fn connect(&self, address: SocketAddr) -> LocalFuture<'_, io::Result<Stream>> {
        Box::pin(async move {
            self.impairment.wait_for(|it| !it.held).await;
            let is_open = self.fabric.open_ports.borrow().contains(&address.port());
            if !is_open || self.impairment.get().loses_outbound {
                self.clock.sleep(REFUSAL_TIME).await;
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Ok(self.fabric.fused(self.machine, TcpStream::connect(address).await?))
        })
    }

    fn impair(&self, change: NetworkChange) {
        self.impairment.update(|it| it.add(change));
        let Impairment { loses_outbound, loses_inbound, held, latency } = *self.impairment.get();
        // turmoil keeps one state for each direction, and a loss outranks a hold.
        if held {
            self.fabric.held.borrow_mut().insert(self.machine);
            turmoil::hold(self.machine, CLUSTER_IP);
        }
        if loses_outbound {
            turmoil::partition_oneway(self.machine, CLUSTER_IP);
        }
        if loses_inbound {
            turmoil::partition_oneway(CLUSTER_IP, self.machine);
        }
        self.fabric.new_latencies.borrow_mut().push((self.machine, latency));
    }

    fn heal(&self) {
        let healed = self.impairment.update(std::mem::take);
        if healed == Impairment::default() {
            return;
        }
        // This repairs both directions, and makes all that is under way due.
        turmoil::hold(self.machine, CLUSTER_IP);
        turmoil::release(self.machine, CLUSTER_IP);
        self.fabric.held.borrow_mut().remove(&self.machine);
        self.fabric.new_latencies.borrow_mut().push((self.machine, Duration::ZERO));
        if healed.is_partition() {
            self.fabric.reset(self.machine);
        }
    }
}
