//! The checks: one file for each family of clauses, or part of a large one.

pub mod broadcast;
pub mod content;
pub mod delivery;
pub mod expiry;
pub mod flow;
pub mod locks;
pub mod moved;
pub mod offset;
pub mod orderly;
pub mod rebalance;
pub mod retry;
pub mod revoke;
pub mod route;
pub mod start;
pub mod subscription;
pub mod timer;

mod prelude {
    pub use crate::contract::Level::{Must, Should};
    pub use crate::contract::catalogue::{Clause, profile};
    pub use crate::contract::describe::{list, messages, time};
    pub use crate::contract::ledger::*;
    pub use crate::contract::tally::Tally;
    pub use crate::history::{Request, code};
    pub use crate::scenario::{Capability, RequestKind, Setting};

    /// How late a timer may fire.
    pub const DRIFT: Ms = 5 * SECOND;

    /// When clients first persist offsets, whatever their interval.
    pub const FIRST_PERSIST: Ms = 10 * SECOND;

    /// Each item with the one after it.
    pub fn pairs<T>(items: impl Iterator<Item = T> + Clone) -> impl Iterator<Item = (T, T)> {
        items.clone().zip(items.skip(1))
    }

    /// Reports a commit that went past a record, with what had become of the record.
    pub fn report_pass(ledger: &Ledger, tally: &mut Tally, record: &Record) {
        let attempt = ledger.attempts(record).take_while(|it| it.call.ix < record.passed).last();
        let hand_back =
            ledger.hand_backs(record, BEGINNING).take_while(|it| it.ix < record.passed).last();
        let before = |ix: Ix| if ix < record.passed { ix } else { NEVER };
        let (began, ended) =
            attempt.map_or((record.received, NEVER), |it| (it.call.ix, before(it.call.ended)));
        let (asked, answered) =
            hand_back.map_or((NEVER, NEVER), |it| (it.ix, before(it.replied())));
        tally.breach(Must, &[began, ended, asked, answered, record.passed], || {
            let state = match (attempt, hand_back) {
                (_, Some(_)) => "although the broker had not accepted it back",
                (None, _) => "before any listener had seen it",
                _ if ended == NEVER => "while its listener was still running",
                _ => "although its listener had failed and it was not sent back",
            };
            let (consumer, record) = (ledger.life_of(record).name(), ledger.label(record));
            format!("{consumer} committed past {record} {state}. The next owner of the queue will never see it.")
        });
    }
}
