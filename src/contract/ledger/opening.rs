//! Infers from the chain of pulls on a queue where one tenure ends and the next begins.

use super::{Exchange, IDLE, Inquiry, Lane, Ledger, NEVER, Opened, Pull, Share, Tenure};
use crate::history::code;

impl Ledger<'_> {
    /// Why a pull opens a tenure, or `None` if it continues the lane's latest.
    pub(super) fn opens(&self, lane: &Lane, pull: &Pull) -> Option<Opened> {
        let Some(tenure) = self.tenures_in(lane).next_back() else { return Some(Opened::First) };
        let previous = tenure.pulls.last()?;
        let doubted = tenure.held_until != NEVER;
        let continues = self.continues(tenure, previous, pull);
        let cause = match (previous.is_moved(), doubted) {
            (true, _) => Opened::AfterMove,
            (_, true) => Opened::AfterDoubt,
            _ => Opened::WithoutCause,
        };
        let reopens = self.follows_query(tenure, previous, pull, continues);
        (reopens || (doubted && !continues)).then_some(cause)
    }

    /// Whether a pull's offset is one that may come after the tenure's latest pull.
    fn continues(&self, tenure: &Tenure, previous: &Pull, pull: &Pull) -> bool {
        let (life, moved) = (self.owner(tenure), previous.is_moved());
        let follows = pull.offset == previous.next_in_chain(pull.ix) && !moved;
        // A client that gave up on the reply asks again.
        let repeats = || previous.offset == pull.offset && !self.was_called(tenure, pull.offset);
        // Under a new filter the same pull brings other records.
        let refiltered = || {
            let newest = life.subscriptions.to(&self.queue(tenure).topic).last();
            previous.replied < pull.ix && newest.is_some_and(|it| it.from > previous.replied)
        };
        // A broadcasting client reopens a queue without a query, and has no other cause to ask again.
        let starts_over =
            || tenure.held_until != NEVER && !moved && self.surely_read(tenure, previous);
        follows || (repeats() && !(life.broadcasting && (refiltered() || starts_over())))
    }

    /// Whether a query for a position since the tenure's latest pull shows that the queue was reopened.
    fn follows_query(
        &self,
        tenure: &Tenure,
        previous: &Pull,
        pull: &Pull,
        continues: bool,
    ) -> bool {
        let (lane, life) = (self.lane(tenure), self.owner(tenure));
        let recent = |query: &&Exchange| {
            query.ix > previous.ix || self.between(query.ix, previous.ix) <= self.slack
        };
        let mut queries =
            self.exchanges_at(&lane.queries[lane.unused_queries..]).rev().take_while(recent);

        // The other queries name no group, so on their own they may be another consumer's.
        let asked = life.broadcasting || queries.clone().any(Exchange::asks_stored);
        let is_prompt = |since| since < pull.ix && self.between(since, pull.ix) <= self.slack;
        // In a shared process, the pull must come on the heels of the answer, and of nothing else.
        let led_here = |query: &Exchange| {
            query.offset() == Some(pull.offset)
                && (!self.processes[life.process].is_shared
                    || (is_prompt(query.replied()) && !is_prompt(previous.replied)))
        };
        let straggler = |query: &Exchange| {
            let from_nothing = (query.code() == Some(code::NOTHING_STORED)).then_some(0);
            self.between(query.ix, pull.ix) <= self.slack
                && query.offset().or(from_nothing) != Some(pull.offset)
        };
        let explains = |query: &Exchange| match (query.asks_stored(), tenure.held_until != NEVER) {
            (true, false) => query.offset() == Some(pull.offset),
            (true, true) => !straggler(query),
            (false, true) => led_here(query),
            (false, false) => false,
        };
        asked && queries.any(|query| !continues || explains(query))
    }

    /// Whether a pull comes from the tenure before the lane's latest. A client that looks at a queue
    /// and then pauses, as after an error, sends one more after dropping it.
    pub(super) fn straggles(&self, lane: &Lane, pull: &Pull) -> bool {
        let mut tenures = self.tenures_in(lane).rev();
        let (Some(latest), Some(dropped)) = (tenures.next(), tenures.next()) else { return false };
        let fits = |tenure: &Tenure| {
            tenure.pulls.last().is_some_and(|last| {
                [last.next_in_chain(pull.ix), last.offset].contains(&pull.offset)
            })
        };
        self.between(latest.ix, pull.ix) <= IDLE && fits(dropped) && !fits(latest)
    }

    /// Whether a pull that continues a doubted tenure may as well be the first of a new one.
    pub(super) fn may_be_reopened(&self, tenure: &Tenure, pull: &Pull) -> bool {
        let Some(previous) = tenure.pulls.last().filter(|it| !it.is_moved()) else { return false };
        let (life, queue) = (self.owner(tenure), self.queue(tenure));
        // A broadcasting client asks for no offset when a queue comes back.
        let was_unrouted = || {
            let newest = self.routes_at(life, &queue.topic, tenure.held_until).next();
            let later = self.in_hand(self.route_inquiries(life.process, &queue.topic), pull.ix);
            let later = later.take_while(|it| it.replied > tenure.held_until);
            let mut routes = later.filter_map(Inquiry::route).chain(newest);
            routes.any(|route| !Share::all(route).contains(queue))
        };
        self.between(previous.ix, pull.ix) > IDLE
            || (life.broadcasting && (previous.replied > pull.ix || was_unrouted()))
            || pull.offset != previous.next_in_chain(pull.ix)
    }

    fn was_called(&self, tenure: &Tenure, from_offset: i64) -> bool {
        let newest_first = self.records.rows(&tenure.records).rev();
        newest_first.take_while(|it| it.wire.offset >= from_offset).any(|it| it.was_called)
    }
}
