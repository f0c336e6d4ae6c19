//! A pull with its reply. Checks read a tenure's pulls many times, so these are small and lie together.

use std::ops::Range;

use super::search::within;
use super::{Ix, Ledger, NEVER, Reply, Tenure};
use crate::history::{self, Answer, ConnectionId, code};
use crate::names::Name;
use crate::scenario::SLAVE;

pub struct Pull {
    pub ix: Ix,
    pub replied: Ix,
    pub offset: i64,
    next: i64,
    pub connection: ConnectionId,
    /// Its position among the ledger's servers.
    server: u32,
    code: i32,
    names_next: bool,
    /// Whether it carries a commit.
    pub commits: bool,
    /// Whether a fault hit it.
    pub faulted: bool,
    /// Whether the tap made its reply up.
    pub forged: bool,
}

impl Pull {
    pub(super) fn new(
        ix: Ix,
        sent: &history::Pull,
        server: usize,
        connection: ConnectionId,
    ) -> Self {
        Self {
            ix,
            replied: NEVER,
            offset: sent.offset,
            next: 0,
            connection,
            server: server as u32,
            code: 0,
            names_next: false,
            commits: sent.commit.is_some(),
            faulted: false,
            forged: false,
        }
    }

    pub(super) fn answer(&mut self, reply: Reply) {
        (self.replied, self.code, self.forged) = (reply.ix, reply.code, reply.forged);
        if let Some(Answer::Pulled(pulled)) = reply.answer {
            (self.next, self.names_next) = (pulled.next, true);
        }
    }

    pub fn code(&self) -> Option<i32> {
        (self.replied != NEVER).then_some(self.code)
    }

    /// The offset that its reply said to go on from. An error names none.
    pub fn next(&self) -> Option<i64> {
        self.names_next.then_some(self.next)
    }

    /// Where the pull after this one, sent at `ix`, belongs.
    pub fn next_in_chain(&self, ix: Ix) -> i64 {
        self.next().filter(|_| self.replied < ix).unwrap_or(self.offset)
    }

    /// Whether the broker refused it for its subscription.
    pub fn is_refused(&self) -> bool {
        matches!(self.code(), Some(code::NO_SUBSCRIPTION | code::STALE_SUBSCRIPTION))
    }

    /// Whether the broker moved its offset.
    pub fn is_moved(&self) -> bool {
        self.code() == Some(code::OFFSET_MOVED)
    }
}

impl Tenure {
    /// Its pulls that began within `range`.
    pub fn pulls_in(&self, range: Range<Ix>) -> &[Pull] {
        within(&self.pulls, |pull| pull.ix, range)
    }
}

impl<'h> Ledger<'h> {
    /// Whether a pull carries a commit to a slave, or none to a master.
    pub fn is_odd(&self, pull: &Pull) -> bool {
        pull.commits == (self.server_of(pull) == SLAVE)
    }

    pub fn server_of(&self, pull: &Pull) -> &'h Name {
        self.servers[pull.server as usize]
    }
}
