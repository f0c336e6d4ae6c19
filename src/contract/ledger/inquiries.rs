//! Requests that a client repeats, and which of their answers it may be acting on.

use super::{Exchange, Ix, Ledger, Ms};

/// How long a client may act on a reply that a newer one has replaced.
const MEMORY: Ms = 120_000;

/// The exchanges about one topic's route or one group's members, in order.
#[derive(Default)]
pub struct Inquiries {
    pub asked: Vec<usize>,
    /// Those with an answer, apart from some that tell nothing new.
    answered: Vec<usize>,
}

impl Inquiries {
    pub(super) const NONE: &Self = &Self { asked: Vec::new(), answered: Vec::new() };

    pub(super) fn add_answer(&mut self, ledger: &Ledger, id: usize) {
        // A repeat that may not have been heard neither adds an answer nor replaces one.
        if let [.., earlier, latest] = self.answered[..] {
            let (earlier, latest) = (&ledger.exchanges[earlier], &ledger.exchanges[latest]);
            if !ledger.surely_heard(latest)
                && earlier.replied() < latest.replied()
                && earlier.answer() == latest.answer()
            {
                self.answered.pop();
            }
        }
        self.answered.insert(self.answered.partition_point(|&it| it < id), id);
    }
}

impl<'h> Ledger<'h> {
    /// The exchanges whose answer the client may have in hand at an event, newest first.
    pub fn in_hand<'l>(
        &'l self,
        inquiries: &'l Inquiries,
        ix: Ix,
    ) -> impl Iterator<Item = &'l Exchange<'h>> + Clone {
        let asked = self.begun_in(&inquiries.answered, 0..ix);
        let answered = self.exchanges_at(asked).rev().filter(move |it| it.replied() <= ix);
        answered.scan(false, move |replaced, exchange| {
            let old = self.between(exchange.replied(), ix) > MEMORY && self.surely_heard(exchange);
            (!std::mem::replace(replaced, old)).then_some(exchange)
        })
    }
}
