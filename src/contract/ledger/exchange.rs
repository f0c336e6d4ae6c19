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
    /// The tenure of a pull.
    pub tenure: Option<usize>,
    pub(super) asked: Option<Asked>,
    pub(super) given: Option<Given>,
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

    /// Whether the broker refused a pull for its subscription.
    pub fn is_refused(&self) -> bool {
        matches!(self.code(), Some(code::NO_SUBSCRIPTION | code::STALE_SUBSCRIPTION))
    }

    /// Whether the broker moved a pull's offset.
    pub fn is_moved(&self) -> bool {
        self.code() == Some(code::OFFSET_MOVED)
    }

    pub fn answer(&self) -> Option<&'h Answer> {
        self.reply?.answer
    }

    pub fn pull(&self) -> Option<Asked> {
        self.asked
    }

    pub fn pulled(&self) -> Option<Given> {
        self.given
    }

    /// The position that an offset query was given.
    pub fn offset(&self) -> Option<i64> {
        if let Answer::Offset(offset @ 0..) = self.answer()? { Some(*offset) } else { None }
    }
}

/// What checks need of a pull. It is copied from the history because they read it many times.
#[derive(Clone, Copy)]
pub struct Asked {
    pub offset: i64,
    pub commits: bool,
    pub of_slave: bool,
}

/// The same of a pull's reply.
#[derive(Clone, Copy)]
pub struct Given {
    pub next: i64,
}
