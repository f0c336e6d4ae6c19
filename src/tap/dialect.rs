//! What the connections of either protocol do alike: reach the server, and record what they carry.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use super::connection::Connection;
use super::faults::Hit;
use super::grpc::GrpcConnection;
use super::proxy_ports::ProxyPort;
use super::{Tap, TapContext, TapFailure, flood};
use crate::history::{ConnectionChange, ConnectionId, ExchangeId, Kind, Request};
use crate::net::Stream;
use crate::scenario::PROXY;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A forged reply that took no time would let a client that retries at once stop a simulation's clock.
pub const FORGING_TIME: Duration = Duration::from_millis(20);

impl Tap {
    /// Serves a client that has connected to `address`, in the protocol of the server behind it.
    pub(super) fn take_connection(
        self: &Rc<Self>,
        proxy_port: &Rc<ProxyPort>,
        address: SocketAddr,
        stream: Stream,
    ) {
        if !self.is_shared.get() && *self.open_connections.get() >= flood::MAX_CONNECTIONS {
            let flood = format!("it opened over {} connections at once", flood::MAX_CONNECTIONS);
            return self.report(TapFailure::Misbehaved(flood));
        }
        self.open_connections.update(|open| *open += 1);
        if proxy_port.server == PROXY {
            self.site.spawner.spawn(GrpcConnection::serve(
                self.clone(),
                proxy_port.clone(),
                address,
                stream,
            ));
        } else {
            Connection::open(self, proxy_port, stream);
        }
    }

    pub(super) async fn connect(&self, proxy_port: &ProxyPort) -> Option<Stream> {
        let address = self.locate(&proxy_port.upstream)?;
        let link = proxy_port.detour.as_ref().map_or(&*self.site.outside, |it| &it.link);
        self.context.clock.timeout(CONNECT_LIMIT, link.connect(address)).await?.ok()
    }

    /// Returns the request's number, and the fault that hits it.
    pub(super) fn record_request(
        &self,
        proxy_port: &ProxyPort,
        connection: ConnectionId,
        request: Request,
    ) -> (ExchangeId, Option<Hit>) {
        let TapContext { recorder, faults, .. } = &*self.context;
        let (process, server) = (self.site.process.clone(), proxy_port.server.clone());
        let hit = faults.hit_request(&process, &proxy_port.broker, &request);
        let exchange = recorder.next_exchange();
        recorder.record(Kind::Request { process, connection, exchange, server, request });
        if let Some(Hit { step, effect, .. }) = hit {
            recorder.record(Kind::Fault { step, exchange: Some(exchange), effect });
        }
        (exchange, hit)
    }

    pub(super) fn record_change(
        &self,
        proxy_port: &ProxyPort,
        connection: ConnectionId,
        change: ConnectionChange,
    ) {
        let (process, server) = (self.site.process.clone(), proxy_port.server.clone());
        self.context.recorder.record(Kind::Connection { process, connection, server, change });
    }
}
