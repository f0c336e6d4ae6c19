//! Requests, replies, and the faults that hit them.

use super::{BROKER, Script};
use crate::history::{Answer, ConnectionChange, ConnectionId, ExchangeId, Kind, Request, code};
use crate::scenario::{Effect, RequestKind};

pub(super) struct Armed {
    kind: RequestKind,
    effect: Effect,
    lasting: bool,
}

/// A request on its way.
#[derive(Clone, Copy)]
pub struct Sent {
    pub(super) exchange: ExchangeId,
    pub(super) effect: Option<Effect>,
}

impl Sent {
    /// Whether the server gets it.
    pub(super) fn arrives(self) -> bool {
        !matches!(self.effect, Some(Effect::DropRequest | Effect::Answer(_) | Effect::Cut))
    }
}

impl Script {
    /// Hits the next request of a kind. The client gives up on a reply that is delayed.
    pub fn fault(&mut self, kind: RequestKind, effect: Effect) -> &mut Self {
        self.faults.push(Armed { kind, effect, lasting: false });
        self.record(Kind::FaultArmed { step: 0 })
    }

    /// Hits every request of a kind until [`Self::heal`].
    pub fn outage(&mut self, kind: RequestKind, effect: Effect) -> &mut Self {
        self.faults.push(Armed { kind, effect, lasting: true });
        self.record(Kind::FaultArmed { step: 0 })
    }

    pub fn heal(&mut self) -> &mut Self {
        self.faults.clear();
        self.record(Kind::Healed)
    }

    pub fn send(&mut self, server: &str, request: Request) -> Sent {
        let (exchange, process) = (self.next_serial(), self.client().member.process.clone());
        let armed = self.faults.iter().position(|it| Some(it.kind) == request.kind());
        let connection = self.connection_to(server);
        self.now += 1;
        self.record(Kind::Request {
            process,
            connection,
            exchange,
            server: server.into(),
            request,
        });
        let mut effect = self.cluster.down.get(server).copied();
        if let (None, Some(index)) = (effect, armed) {
            let Armed { effect: hit, lasting, .. } = self.faults[index];
            if !lasting {
                self.faults.remove(index);
            }
            self.record(Kind::Fault { step: 0, exchange: Some(exchange), effect: hit });
            effect = Some(hit);
        }
        if effect == Some(Effect::Cut) {
            self.disconnect(server, ConnectionChange::Lost);
        }
        Sent { exchange, effect }
    }

    /// Returns whether the client hears this answer.
    pub fn answer(&mut self, sent: Sent, code: i32, answer: Option<Answer>) -> bool {
        let Sent { exchange, effect } = sent;
        let reply = Kind::Reply { exchange, code, answer, forged: false };
        match effect {
            None | Some(Effect::Corrupt) => self.record(reply),
            Some(Effect::DropRequest | Effect::Cut) => self,
            Some(Effect::DropReply) => self.record(Kind::Withheld { exchange, code }),
            Some(Effect::Answer(code) | Effect::FailReply(code)) => {
                self.record(Kind::Reply { exchange, code, answer: None, forged: true })
            }
            Some(Effect::Delay(by) | Effect::DelayReply(by)) => {
                self.late.push((self.now + by.as_millis(), reply));
                self.record(Kind::Withheld { exchange, code })
            }
        };
        effect.is_none()
    }

    /// A request that the master grants. Returns whether the client hears that.
    pub fn ask(&mut self, request: Request, answer: Option<Answer>) -> bool {
        let sent = self.send(BROKER, request);
        self.answer(sent, code::SUCCESS, answer)
    }

    /// Ends the connection to a server. The next request opens another.
    pub fn disconnect(&mut self, server: &str, change: ConnectionChange) -> &mut Self {
        let process = self.client().member.process.clone();
        let connection = self.connection_to(server);
        self.client().connections.remove(server);
        self.record(Kind::Connection { process, connection, server: server.into(), change })
    }

    fn connection_to(&mut self, server: &str) -> ConnectionId {
        let fresh = self.next_serial() as ConnectionId;
        *self.client().connections.entry(server.into()).or_insert(fresh)
    }

    /// The latest request of a kind, for a test to change.
    pub fn last_request(&mut self, kind: RequestKind) -> &mut Request {
        let mut requests =
            self.history.events.iter_mut().rev().filter_map(|it| match &mut it.kind {
                Kind::Request { request, .. } => Some(request),
                _ => None,
            });
        requests.find(|request| request.kind() == Some(kind)).unwrap()
    }
}
