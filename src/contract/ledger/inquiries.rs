//! Requests that a client repeats, and which of their answers it may be acting on.

use super::{BEGINNING, Exchange, Ix, Ledger, Ms};

/// How long a client may act on a reply that a newer one has replaced.
const MEMORY: Ms = 120_000;

/// The exchanges about one topic's route or one group's members, in order.
#[derive(Default)]
pub struct Inquiries {
    pub asked: Vec<usize>,
    /// Those with an answer, apart from some that tell nothing new.
    pub(super) answered: Vec<usize>,
    /// The position among those up to which each tells something.
    weighed: usize,
}

impl Inquiries {
    pub(super) const NONE: &Self = &Self { asked: Vec::new(), answered: Vec::new(), weighed: 0 };

    pub(super) fn add_answer(&mut self, ledger: &Ledger, id: usize) {
        let now = ledger.exchanges[id].replied();
        while let Some(&[earlier, later]) = self.answered[self.weighed..].first_chunk()
            && let (earlier, later) = (&ledger.exchanges[earlier], &ledger.exchanges[later])
            && ledger.between(later.replied(), now) > MEMORY
        {
            // A repeat that may not have been heard neither adds an answer nor replaces one.
            if !ledger.surely_heard(later)
                && earlier.replied() < later.replied()
                && earlier.gist == later.gist
            {
                self.answered.remove(self.weighed + 1);
            } else {
                self.weighed += 1;
            }
        }
        let overtaking = self.answered.iter().rev().take_while(|&&it| it > id).count();
        self.answered.insert(self.answered.len() - overtaking, id);
    }
}

impl<'h> Ledger<'h> {
    /// The exchanges whose answer the client may have in hand at an event, newest first.
    pub fn in_hand<'l>(
        &'l self,
        inquiries: &'l Inquiries,
        ix: Ix,
    ) -> impl Iterator<Item = &'l Exchange<'h>> + Clone {
        let asked = self.begun_in(&inquiries.answered, BEGINNING..ix);
        let answered = self.exchanges_at(asked).rev().filter(move |it| it.replied() <= ix);
        answered.scan(false, move |replaced, exchange| {
            let old = self.between(exchange.replied(), ix) > MEMORY && self.surely_heard(exchange);
            (!std::mem::replace(replaced, old)).then_some(exchange)
        })
    }
}
