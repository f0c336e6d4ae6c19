//! A gRPC consumer's connection to its proxy, and the stream on which they agree on settings.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, Notify};

use crate::consumer::member::REQUEST_LIMIT;
use crate::consumer::process::Process;
use crate::names::Name;
use crate::net::Watched;
use crate::transport::grpc::{Channel, head};
use crate::wire::grpc::{self, Method, Settings, code, ending};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct ProxyLink {
    process: Rc<Process>,
    address: Option<SocketAddr>,
    client_id: Name,
    /// Locked while it connects, so that calls share one connection.
    connecting: Mutex<()>,
    open: RefCell<Option<(Channel, Rc<Notify>)>>,
    /// The proxy's last answer.
    pub settings: Watched<Option<Settings>>,
    /// Told when the proxy does not know the client, or its subscriptions have changed.
    pub resend: Notify,
}

impl ProxyLink {
    pub fn new(process: Rc<Process>, address: Option<SocketAddr>, client_id: Name) -> Rc<Self> {
        let (connecting, open, settings, resend) = Default::default();
        Rc::new(Self { process, address, client_id, connecting, open, settings, resend })
    }

    async fn channel(self: &Rc<Self>) -> Option<Channel> {
        let _alone = self.connecting.lock().await;
        if let Some((channel, _)) = &*self.open.borrow() {
            return Some(channel.clone());
        }
        let stream = self.process.host.network.connect(self.address?).await.ok()?;
        let (channel, carrying) = Channel::open(stream).await?;
        let (link, closing) = (self.clone(), Rc::new(Notify::new()));
        self.open.replace(Some((channel.clone(), closing.clone())));
        self.process.spawner.spawn(async move {
            tokio::select! {
                biased;
                () = carrying => drop(link.open.take()),
                () = closing.notified() => {}
            }
        });
        Some(channel)
    }

    pub fn close(&self) {
        self.open.take().into_iter().for_each(|(_, closing)| closing.notify_one());
    }

    /// The replies, if their status is OK. Else one of gRPC's codes, or of RocketMQ's.
    pub async fn ask(
        self: &Rc<Self>,
        method: Method,
        request: &impl prost::Message,
        limit: Duration,
    ) -> Result<Vec<Bytes>, i32> {
        let asking = async {
            let head = head(method, &self.client_id, Some(limit))?;
            Some(self.channel().await?.ask(head, &grpc::encode(request)).await)
        };
        let outcome = self.process.host.clock.timeout(limit, asking).await;
        let (replies, ended) =
            outcome.ok_or(ending::DEADLINE_EXCEEDED)?.ok_or(ending::UNAVAILABLE)?;
        let status = replies.iter().find_map(|it| grpc::decode::<grpc::Reply>(it).ok()?.status);
        match status.map_or(code::INTERNAL, |it| it.code) {
            _ if ended != ending::OK => Err(ended),
            code::OK => Ok(replies),
            refusal => {
                if matches!(refusal, code::UNKNOWN_CLIENT | code::INTERNAL) {
                    self.resend.notify_one();
                }
                Err(refusal)
            }
        }
    }

    /// The one reply of a call that succeeds.
    pub async fn call<R: prost::Message + Default>(
        self: &Rc<Self>,
        method: Method,
        request: &impl prost::Message,
    ) -> Result<R, i32> {
        let replies = self.ask(method, request, REQUEST_LIMIT).await?;
        replies.first().and_then(|it| grpc::decode(it).ok()).ok_or(ending::INTERNAL)
    }

    /// Keeps a stream open, and sends `own` on each new one.
    pub async fn keep_in_sync(self: Rc<Self>, own: impl Fn() -> Settings) {
        loop {
            self.sync(&own).await;
            if self.settings.get().is_some() && !self.process.policy.leases().reopens_telemetry() {
                return;
            }
            self.process.host.clock.sleep(PAUSE_AFTER_ERROR).await;
        }
    }

    /// Returns when the stream breaks, or settings go unanswered.
    async fn sync(self: &Rc<Self>, own: &impl Fn() -> Settings) -> Option<()> {
        let clock = &self.process.host.clock;
        let opening = async {
            self.channel().await?.call(head(Method::Telemetry, &self.client_id, None)?).await.ok()
        };
        let (mut requests, mut replies) = clock.timeout(REQUEST_LIMIT, opening).await??;
        loop {
            requests.send(&grpc::encode(&grpc::Telemetry { status: None, settings: Some(own()) }));
            let reply = clock.timeout(REQUEST_LIMIT, replies.next()).await?.ok()?;
            self.settings.set(Some(grpc::decode::<grpc::Telemetry>(&reply).ok()?.settings?));
            let is_asked = async {
                clock.sleep(PAUSE_AFTER_ERROR).await;
                self.resend.notified().await;
            };
            tokio::select! {
                biased;
                _ = replies.next() => return None,
                () = is_asked => {}
            }
        }
    }
}
