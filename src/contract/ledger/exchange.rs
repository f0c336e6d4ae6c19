//! A request with what became of it. What checks often ask is copied here, because the history's own
//! event has long left the processor's cache by then.

use super::{Ix, NEVER};
use crate::history::{Answer, ConnectionId, Request, RouteEntry, code};
use crate::names::Name;
use crate::scenario::RequestKind;

pub struct Exchange<'h> {
    pub ix: Ix,
    pub process: usize,
    pub life: Option<usize>,
    pub server: &'h Name,
    pub connection: ConnectionId,
    pub request: &'h Request,
    pub kind: Option<RequestKind>,
    replied: Ix,
    code: i32,
    pub(super) gist: Gist<'h>,
    /// Whether the server refused it, if the tap held its reply.
    pub(super) refused_unseen: Option<bool>,
    /// Whether a fault hit it.
    pub faulted: bool,
    /// Whether it is a full copy that another record of its message may as well have been behind.
    pub is_guessed: bool,
}

/// What an exchange was about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gist<'h> {
    Nothing,
    SendBack { delay_level: i32, max_retries: Option<i32> },
    Route(&'h [RouteEntry]),
    Members(&'h [Name]),
    Offset(i64),
}

#[derive(Clone, Copy)]
pub struct Reply<'h> {
    pub ix: Ix,
    pub code: i32,
    pub answer: Option<&'h Answer>,
    pub forged: bool,
}

impl<'h> Exchange<'h> {
    pub(super) fn new(
        ix: Ix,
        (process, life): (usize, Option<usize>),
        (server, connection): (&'h Name, ConnectionId),
        request: &'h Request,
    ) -> Self {
        let gist = match *request {
            Request::SendBack { delay_level, max_retries, .. } => {
                Gist::SendBack { delay_level, max_retries }
            }
            _ => Gist::Nothing,
        };
        Self {
            ix,
            process,
            life,
            server,
            connection,
            request,
            kind: request.kind(),
            replied: NEVER,
            code: 0,
            gist,
            refused_unseen: None,
            faulted: false,
            is_guessed: false,
        }
    }

    pub(super) fn answer(&mut self, reply: Reply<'h>) {
        (self.replied, self.code) = (reply.ix, reply.code);
        self.gist = match reply.answer {
            Some(Answer::Route(route)) => Gist::Route(route),
            Some(Answer::Members(members)) => Gist::Members(members),
            Some(Answer::Offset(offset @ 0..)) => Gist::Offset(*offset),
            _ => self.gist,
        };
    }

    pub fn code(&self) -> Option<i32> {
        (self.replied != NEVER).then_some(self.code)
    }

    pub fn replied(&self) -> Ix {
        self.replied
    }

    /// When the client was told of success.
    pub fn accepted(&self) -> Ix {
        if self.code == code::SUCCESS { self.replied } else { NEVER }
    }

    /// Whether the broker may have stored a copy that was handed back, whatever the client heard.
    pub fn may_be_stored(&self) -> bool {
        !self.refused_unseen.unwrap_or(self.code != code::SUCCESS)
    }

    /// Whether it asks for the group's stored offset.
    pub fn asks_stored(&self) -> bool {
        self.kind == Some(RequestKind::QueryOffset)
    }

    /// The position that an offset query was given.
    pub fn offset(&self) -> Option<i64> {
        if let Gist::Offset(offset) = self.gist { Some(offset) } else { None }
    }

    pub fn route(&self) -> Option<&'h [RouteEntry]> {
        if let Gist::Route(route) = self.gist { Some(route) } else { None }
    }

    /// The delay level and the retry limit of a send-back. A full copy is none.
    pub fn send_back(&self) -> Option<(i32, Option<i32>)> {
        let Gist::SendBack { delay_level, max_retries } = self.gist else { return None };
        Some((delay_level, max_retries))
    }

    pub fn send_back_level(&self) -> Option<i32> {
        self.send_back().map(|(delay_level, _)| delay_level)
    }
}
