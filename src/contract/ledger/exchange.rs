//! A request with what became of it.

use super::{Ix, NEVER};
use crate::history::{Answer, ConnectionId, Request, code};
use crate::names::Name;

pub struct Exchange<'h> {
    pub ix: Ix,
    pub process: usize,
    pub life: Option<usize>,
    pub server: &'h Name,
    pub connection: ConnectionId,
    pub request: &'h Request,
    pub reply: Option<Reply<'h>>,
    /// The code that the server gave, if the tap held its reply.
    pub withheld: Option<i32>,
    /// Whether a fault hit it.
    pub faulted: bool,
    /// Whether it is a full copy that another record of its message may as well have been behind.
    pub is_guessed: bool,
}

#[derive(Clone, Copy)]
pub struct Reply<'h> {
    pub ix: Ix,
    pub code: i32,
    pub answer: Option<&'h Answer>,
    pub forged: bool,
}

impl<'h> Exchange<'h> {
    pub fn code(&self) -> Option<i32> {
        self.reply.map(|reply| reply.code)
    }

    pub fn replied(&self) -> Ix {
        self.reply.map_or(NEVER, |reply| reply.ix)
    }

    /// When the client was told of success.
    pub fn accepted(&self) -> Ix {
        if self.code() == Some(code::SUCCESS) { self.replied() } else { NEVER }
    }

    pub fn answer(&self) -> Option<&'h Answer> {
        self.reply?.answer
    }

    /// The position that an offset query was given.
    pub fn offset(&self) -> Option<i64> {
        if let Answer::Offset(offset @ 0..) = self.answer()? { Some(*offset) } else { None }
    }
}
