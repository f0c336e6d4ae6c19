//! Whether a reply reached a client that still waited for it.

use std::ops::Range;

use super::{Exchange, Ix, Ledger, Ms, NEVER, Pull, SECOND, Tenure, Trouble, Window};
use crate::history::ConnectionId;
use crate::scenario::RequestKind;

impl Ledger<'_> {
    /// Whether the client cannot have given up on a pull's reply before it came.
    pub fn surely_read(&self, tenure: &Tenure, pull: &Pull) -> bool {
        let link = (self.owner(tenure).process, pull.connection);
        self.came_in_time(link, pull.ix..pull.replied, 25 * SECOND, Trouble::deafens)
    }

    /// Whether the client cannot have given up on the reply before it came.
    pub fn surely_heard(&self, exchange: &Exchange) -> bool {
        // The tries of one send share a time limit.
        let hurried = |trouble| {
            exchange.kind == Some(RequestKind::Send)
                && trouble != Trouble::Request(RequestKind::SendBack)
        };
        let (link, wait) =
            ((exchange.process, exchange.connection), exchange.ix..exchange.replied());
        self.came_in_time(link, wait, 2 * SECOND, |it| it.deafens() || hurried(it))
    }

    /// Whether a reply ended `wait` within `patience`, on a connection that stayed open, and with no
    /// trouble that `hinders`.
    fn came_in_time(
        &self,
        (process, connection): (usize, ConnectionId),
        wait: Range<Ix>,
        patience: Ms,
        hinders: impl Fn(Trouble) -> bool,
    ) -> bool {
        let window = Window { from: self.at(wait.start), to: self.at(wait.end) + self.slack };
        wait.end != NEVER
            && self.between(wait.start, wait.end) + self.troubles.lag(window) <= patience
            && self.closed(connection).is_none_or(|closed| self.at(closed) > window.to)
            && self.troubles.end_of(process, window, hinders).is_none()
    }

    fn closed(&self, connection: ConnectionId) -> Option<Ix> {
        *self.closed.get(connection)?
    }

    /// Whether a request's connection ended at once, with no reply and no fault to cause that.
    pub fn found_nobody(&self, exchange: &Exchange) -> bool {
        exchange.replied() == NEVER
            && !exchange.faulted
            && self
                .closed(exchange.connection)
                .is_some_and(|it| self.between(exchange.ix, it) <= self.slack / 2)
    }

    /// Whether a connection surely outlasts an event.
    pub fn stays_open(&self, connection: ConnectionId, ix: Ix) -> bool {
        self.between(ix, self.closed(connection).unwrap_or(NEVER)) > self.slack
    }
}
