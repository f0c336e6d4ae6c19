//! The telemetry stream. The history has it as a connection of its own, and each of its settings as a request.

use std::cell::Cell;
use std::collections::VecDeque;

use bytes::Bytes;

use super::{GrpcConnection, Replies, describe, refusal};
use crate::history::{ConnectionChange, ConnectionId, ExchangeId, Kind, Request};
use crate::scenario::Effect;
use crate::tap::FORGING_TIME;
use crate::tap::faults::Hit;
use crate::transport::grpc::Call;
use crate::wire::grpc::{self, Method, ending};

/// Records the stream's end, also when its task is dropped with its connection.
struct Opened<'a> {
    connection: &'a GrpcConnection,
    id: ConnectionId,
    /// Only an end that the tap saw the server or a fault cause is a loss of its own.
    end: Cell<ConnectionChange>,
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        let GrpcConnection { tap, proxy_port, .. } = self.connection;
        tap.record_change(proxy_port, self.id, self.end.get());
    }
}

impl GrpcConnection {
    pub(super) async fn carry_telemetry(&self, mut call: Call) {
        let id = self.context().recorder.next_connection();
        self.tap.record_change(&self.proxy_port, id, ConnectionChange::Opened);
        let stream = Opened { connection: self, id, end: ConnectionChange::ClosedByClient.into() };
        let Err(ended) = self.relay(&stream, &mut call).await else { return };
        call.replier.finish(ended);
    }

    /// Until the client resets the stream, or with the code by which it is to end.
    async fn relay(&self, stream: &Opened<'_>, call: &mut Call) -> Result<(), i32> {
        let (mut requests, mut replies) = self.server.call(call.head.clone()).await?;
        let (mut unanswered, mut is_sending) = (VecDeque::new(), true);
        let lose = |_: &i32| stream.end.set(ConnectionChange::Lost);
        loop {
            let from_client = async {
                match is_sending {
                    true => Some(self.next_request(call).await),
                    false => {
                        call.replier.cancelled().await;
                        None
                    }
                }
            };
            let request = tokio::select! {
                biased;
                reply = replies.next() => {
                    let reply = reply.inspect_err(|code| if is_sending { lose(code) })?;
                    self.pass_settings(call, &mut unanswered, reply).await.inspect_err(lose)?;
                    continue;
                }
                request = from_client => request,
            };
            let Some(request) = request else { return Ok(()) };
            let Some(request) = request else {
                is_sending = false;
                requests.finish();
                continue;
            };
            let described = self.describe(call, &request);
            if matches!(described, Request::Settings { .. }) {
                let (exchange, hit) =
                    self.tap.record_request(&self.proxy_port, stream.id, described);
                if !self.admit_settings(call, exchange, hit).await.inspect_err(lose)? {
                    continue;
                }
                unanswered.push_back((exchange, hit));
            }
            requests.send(&request);
        }
    }

    /// Whether settings go on to the server.
    async fn admit_settings(
        &self,
        call: &mut Call,
        exchange: ExchangeId,
        hit: Option<Hit>,
    ) -> Result<bool, i32> {
        let Some(hit) = hit else { return Ok(true) };
        match hit.effect {
            Effect::DropRequest => {}
            Effect::Cut => self.cut.notify_one(),
            Effect::Answer(code) => {
                self.wait(hit, FORGING_TIME).await;
                self.tell(call, exchange, refusal(code), true)?;
            }
            Effect::Delay(delay) => {
                self.wait(hit, delay.0).await;
                return Ok(true);
            }
            Effect::DropReply | Effect::DelayReply(_) | Effect::FailReply(_) | Effect::Corrupt => {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A proxy sends settings only in answer. Its other commands pass unrecorded.
    async fn pass_settings(
        &self,
        call: &mut Call,
        unanswered: &mut VecDeque<(ExchangeId, Option<Hit>)>,
        reply: Bytes,
    ) -> Result<(), i32> {
        let is_answer = grpc::decode(&reply)
            .is_ok_and(|it: grpc::Telemetry| it.settings.is_some() || it.status.is_some());
        let Some((exchange, hit)) = is_answer.then(|| unanswered.pop_front()).flatten() else {
            call.replier.send(&reply);
            return Ok(());
        };
        let replies = (vec![reply], ending::OK);
        let withheld = Kind::Withheld { exchange, code: describe::code_of(&replies) };
        let withhold = || self.context().recorder.record(withheld);
        match hit.map(|hit| (hit, hit.effect)) {
            Some((_, Effect::DropReply)) => withhold(),
            Some((_, Effect::FailReply(code))) => {
                withhold();
                self.tell(call, exchange, refusal(code), true)?;
            }
            Some((hit, Effect::DelayReply(delay))) => {
                withhold();
                self.wait(hit, delay.0).await;
                self.tell(call, exchange, replies, false)?;
            }
            _ => self.tell(call, exchange, replies, false)?,
        }
        Ok(())
    }

    fn tell(
        &self,
        call: &mut Call,
        exchange: ExchangeId,
        replies: Replies,
        forged: bool,
    ) -> Result<(), i32> {
        let (replies, ended) =
            self.record_reply(exchange, Some(Method::Telemetry), replies, forged);
        replies.iter().for_each(|reply| call.replier.send(reply));
        if ended == ending::OK { Ok(()) } else { Err(ended) }
    }
}
