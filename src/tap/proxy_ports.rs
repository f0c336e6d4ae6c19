//! A listener for each server, and its address in place of the server's wherever that would leak.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use smol_str::ToSmolStr;

use super::link_faults::Detour;
use super::{RelayedLink, Tap, TapFailure};
use crate::names::Name;
use crate::net::{Listener, Watched};
use crate::wire::{self, BrokerData, ClusterInfo, Frame, RawFrame, Route, request, response};

/// How long on the wall the sockets of an ended process may take to close.
pub const CLOSING_LIMIT: Duration = Duration::from_secs(2);

/// What a client is told where the tap has no port for it. Nothing can listen there.
const NOWHERE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// What lies behind one of the tap's listeners.
pub struct ProxyPort {
    pub server: Name,
    /// Empty for a name server and for the proxy.
    pub broker: Name,
    pub upstream: Upstream,
    pub(super) detour: Option<Rc<Detour>>,
}

pub enum Upstream {
    Fixed(SocketAddr),
    /// Looked up at each connection, since a broker can leave its address.
    Advertised(Name),
}

impl Tap {
    pub(super) fn locate(&self, upstream: &Upstream) -> Option<SocketAddr> {
        match upstream {
            Upstream::Fixed(address) => Some(*address),
            Upstream::Advertised(advertised) => (self.context.reach)(advertised),
        }
    }

    pub(super) fn open(
        self: &Rc<Self>,
        server: Name,
        broker: Name,
        upstream: Upstream,
    ) -> io::Result<SocketAddr> {
        let (site, clock) = (&self.site, &self.context.clock);
        let detour = self.context.link_faults.detour(|| Detour {
            process: site.process.clone(),
            server: server.clone(),
            address: self.locate(&upstream),
            link: RelayedLink::within(site.outside.clone(), clock.clone(), site.spawner.clone()),
            is_dead: Watched::default(),
        });
        let proxy_port = ProxyPort { server, broker, upstream, detour };
        // Binding a port never waits, and a frame cannot be put aside while it does.
        let listening = self.site.inside.listen(0).now_or_never();
        let listener = listening.ok_or(io::ErrorKind::WouldBlock)??;
        let address = listener.address();
        self.site.spawner.spawn(self.clone().admit(listener, Rc::new(proxy_port)));
        Ok(address)
    }

    async fn admit(self: Rc<Self>, mut listener: Box<dyn Listener>, proxy_port: Rc<ProxyPort>) {
        let is_dead = proxy_port.detour.as_ref().map(|it| &it.is_dead);
        let mut is_deaf = false;
        loop {
            let changed = async {
                let Some(is_dead) = is_dead else { return std::future::pending().await };
                is_dead.wait_for(|&is_dead| is_dead != is_deaf).await;
            };
            let accepted = tokio::select! {
                biased;
                () = changed => None,
                accepted = listener.accept() => Some(accepted),
            };
            let Some(accepted) = accepted else {
                is_deaf = !is_deaf;
                listener.set_deaf(is_deaf);
                continue;
            };
            match accepted {
                Ok((stream, _)) => self.take_connection(&proxy_port, listener.address(), stream),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => return self.report(TapFailure::Broken(error.to_string())),
            }
        }
    }

    /// The address at which the client reaches the server with `id` under a broker name.
    pub fn port_to(self: &Rc<Self>, advertised: Name, broker: &Name, id: i64) -> SocketAddr {
        if let Some(&address) = self.proxy_ports.borrow().get(&advertised) {
            return address;
        }
        let server = self.context.describer.server_name(&advertised, broker, id);
        let opened = self.open(server, broker.clone(), Upstream::Advertised(advertised.clone()));
        let address = opened.unwrap_or_else(|error| {
            self.report(TapFailure::Broken(error.to_string()));
            NOWHERE
        });
        self.proxy_ports.borrow_mut().insert(advertised, address);
        address
    }

    /// A server's frame as the client may see it. `code` is that of the request, in either direction.
    pub(super) fn readdress(
        self: &Rc<Self>,
        proxy_port: &ProxyPort,
        code: i32,
        frame: &Frame,
        raw: RawFrame,
    ) -> RawFrame {
        let body = match code {
            request::SEND | request::SEND_V2 | request::SEND_BATCH => {
                return self.with_own_ids(proxy_port, frame).unwrap_or(raw);
            }
            _ if frame.body.is_empty() || (frame.is_reply() && frame.code != response::SUCCESS) => {
                return raw;
            }
            request::ROUTE => {
                self.with_own_addresses(frame, frame.json::<Route>().unwrap_or_default().brokers)
            }
            request::CLUSTER_INFO => {
                let info = frame.json::<ClusterInfo>().unwrap_or_default();
                self.with_own_addresses(frame, info.brokers.into_values())
            }
            request::PULL
            | request::LITE_PULL
            | request::POP
            | request::VIEW_MESSAGE
            | request::QUERY_MESSAGE
            | request::CHECK_TRANSACTION
            | request::CONSUME_DIRECTLY => match self.with_own_store_hosts(proxy_port, frame) {
                Ok(body) => body,
                Err(_) => return raw,
            },
            _ => return raw,
        };
        raw.with_body(&body)
    }

    fn with_own_addresses(
        self: &Rc<Self>,
        frame: &Frame,
        brokers: impl IntoIterator<Item = BrokerData>,
    ) -> Vec<u8> {
        for data in brokers {
            let broker = self.context.describer.names.broker_to_scenario(&data.name);
            for (id, advertised) in data.addresses {
                self.port_to(advertised, &broker, id);
            }
        }
        let proxy_ports = self.proxy_ports.borrow();
        wire::rewrite_addresses(&frame.body, |it| {
            proxy_ports.get(it).unwrap_or(&NOWHERE).to_string()
        })
    }

    fn with_own_store_hosts(
        self: &Rc<Self>,
        proxy_port: &ProxyPort,
        frame: &Frame,
    ) -> Result<Vec<u8>, wire::WireError> {
        let mut last = None;
        wire::rewrite_store_hosts(&frame.body, |host| {
            let known = last.filter(|&(known, _)| known == host);
            last.insert(known.unwrap_or_else(|| (host, self.port_to_store(proxy_port, host)))).1
        })
    }

    fn port_to_store(self: &Rc<Self>, proxy_port: &ProxyPort, host: SocketAddr) -> SocketAddr {
        self.port_to(host.to_smolstr(), &proxy_port.broker, wire::MASTER_ID)
    }

    /// The id in a reply to a send begins with the broker's address. A batch has several.
    fn with_own_ids(self: &Rc<Self>, proxy_port: &ProxyPort, reply: &Frame) -> Option<RawFrame> {
        let own_id = |id: &str| {
            let id = u128::from_str_radix(id, 16).ok().filter(|_| id.len() == 32)?;
            let host = (Ipv4Addr::from_bits((id >> 96) as u32), (id >> 64) as u16).into();
            Some(wire::offset_id(self.port_to_store(proxy_port, host), id as i64))
        };
        let ids: Option<Vec<_>> = reply.fields.get("msgId")?.split(',').map(own_id).collect();
        Some((&reply.clone().with_field("msgId", Name::from(ids?.join(",")))).into())
    }
}
