//! Requests that a client repeats, and which of their answers it may be acting on.

use std::ops::Range;

use super::exchange::Gist;
use super::search::{before, count_below, within};
use super::{Ix, Ledger, Ms, NEVER, Row};
use crate::history::RouteEntry;
use crate::names::Name;

/// How long a client may act on a reply that a newer one has replaced.
const MEMORY: Ms = 120_000;

/// A request for a route or a member list. Those of one client lie together, as its exchanges do not.
#[derive(Clone, Copy)]
pub struct Inquiry<'h> {
    pub ix: Ix,
    pub replied: Ix,
    exchange: Row,
    pub(super) gist: Gist<'h>,
}

/// Those about one topic's route or one group's members, in order.
#[derive(Default)]
pub struct Inquiries<'h> {
    pub asked: Vec<Inquiry<'h>>,
    /// Those with an answer, apart from some that tell nothing new.
    pub(super) answered: Vec<Inquiry<'h>>,
    /// The position among those up to which each tells something.
    weighed: usize,
}

impl<'h> Inquiry<'h> {
    pub fn route(&self) -> Option<&'h [RouteEntry]> {
        if let Gist::Route(route) = self.gist { Some(route) } else { None }
    }

    pub fn members(&self) -> Option<&'h [Name]> {
        if let Gist::Members(members) = self.gist { Some(members) } else { None }
    }
}

impl<'h> Inquiries<'h> {
    pub(super) const NONE: &'static Inquiries<'static> =
        &Inquiries { asked: Vec::new(), answered: Vec::new(), weighed: 0 };

    pub fn asked_in(&self, range: Range<Ix>) -> &[Inquiry<'h>] {
        within(&self.asked, |it| it.ix, range)
    }

    pub(super) fn ask(&mut self, ix: Ix, exchange: usize) {
        let exchange = exchange as Row;
        self.asked.push(Inquiry { ix, replied: NEVER, exchange, gist: Gist::Nothing });
    }

    /// Notes what an exchange was told.
    pub(super) fn reply(&mut self, ledger: &Ledger<'h>, id: usize) {
        let exchange = &ledger.exchanges[id];
        let position = count_below(&self.asked, |it| it.exchange.into(), id as u64);
        let inquiry = &mut self.asked[position];
        (inquiry.replied, inquiry.gist) = (exchange.replied(), exchange.gist);
        let inquiry = *inquiry;
        if matches!(inquiry.gist, Gist::Route(_) | Gist::Members(_)) {
            self.weigh(ledger, inquiry.replied);
            let overtaking = self.answered.iter().rev().take_while(|it| it.ix > inquiry.ix).count();
            self.answered.insert(self.answered.len() - overtaking, inquiry);
        }
    }

    fn weigh(&mut self, ledger: &Ledger, now: Ix) {
        while let Some([earlier, later]) = self.answered[self.weighed..].first_chunk()
            && ledger.between(later.replied, now) > MEMORY
        {
            // A repeat that may not have been heard neither adds an answer nor replaces one.
            if !ledger.was_heard(later)
                && earlier.replied < later.replied
                && earlier.gist == later.gist
            {
                self.answered.remove(self.weighed + 1);
            } else {
                self.weighed += 1;
            }
        }
    }
}

impl<'h> Ledger<'h> {
    pub fn was_heard(&self, inquiry: &Inquiry) -> bool {
        self.surely_heard(&self.exchanges[inquiry.exchange as usize])
    }

    /// The inquiries whose answer the client may have in hand at an event, newest first.
    pub fn in_hand<'l>(
        &'l self,
        inquiries: &'l Inquiries<'h>,
        ix: Ix,
    ) -> impl Iterator<Item = &'l Inquiry<'h>> + Clone {
        let asked = before(&inquiries.answered, |it| it.ix, ix);
        let answered = asked.iter().rev().filter(move |it| it.replied <= ix);
        // Whether an answer replaced the older ones matters only to a reader who goes on to those.
        answered.scan(None, move |newer, inquiry| {
            let replaces =
                |it: &Inquiry| self.between(it.replied, ix) > MEMORY && self.was_heard(it);
            (!newer.replace(inquiry).is_some_and(replaces)).then_some(inquiry)
        })
    }
}
