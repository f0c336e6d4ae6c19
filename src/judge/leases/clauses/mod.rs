//! The clauses about leases, each beside its check.

pub mod ack;
pub mod delivery;
pub mod fifo;
pub mod nack;
pub mod receive;
pub mod session;
pub mod simple;

mod prelude {
    pub use crate::history::{Request, Settle, code};
    pub use crate::judge::check::{Breach, Clause, Subject, Tally, Variant, profile};
    pub(crate) use crate::judge::facts::events;
    pub use crate::judge::facts::{
        Attempt, Cause, EventId, Exchange, Excuse, InOrder, Moment, Ms, READING, SECOND, Window,
        pairs,
    };
    pub use crate::judge::leases::LeaseFacts;
    pub(in crate::judge::leases) use crate::judge::leases::ledger::Lease;
    pub use crate::judge::verdict::Harm::{Loses, Other, Reorders, Repeats, Strands};
    pub use crate::judge::verdict::Level::{Must, Should};
    pub use crate::scenario::{RequestKind, Setting};

    /// How long a client may take over the request that a call's end demands.
    pub const FOLLOW_UP: Ms = 10 * SECOND;

    impl From<&Lease<'_>> for Subject {
        fn from(it: &Lease) -> Self {
            Self { messages: Vec::from_iter(it.terms.message), ..it.member.into() }
        }
    }

    impl Lease<'_> {
        /// What may have kept its client from settling it, by the end of a window. POP's requests are
        /// sent once, so one that could not be sent in time is not owed later.
        pub fn hindrance(&self, facts: &LeaseFacts, until: Ms) -> Option<Excuse> {
            let requests = [RequestKind::Route, RequestKind::Assignment];
            let broker = Some(self.receive.source.broker.as_str());
            let excuses = facts.faults.hindering(self.member.process(), broker, &requests);
            let window = Window { from: facts.time.at(self.granted), to: until };
            excuses.except(Cause::Suspended).during(window)
        }

        /// Whether its member had no free thread at some time in a window.
        pub fn was_busy(&self, facts: &LeaseFacts, window: Window) -> Option<Excuse> {
            facts.saturation(self.member).during(window).last().copied()
        }

        /// As [`Self::owes`], for a settlement. A lookalike that comes after the deadline changes nothing.
        pub fn owes_settlement(
            &self,
            facts: &LeaseFacts,
            tally: &mut Tally,
            since: Option<EventId>,
            breach: Breach,
        ) {
            let deadline = facts.time.allowing(since, FOLLOW_UP).to;
            match self.has_lookalike() && facts.time.at(self.confusable_from) <= deadline {
                true => tally.undecided(breach.variant.level),
                false => self.owes(facts, tally, (since, FOLLOW_UP), breach),
            }
        }

        /// Judges the duty to do something within `allowance` after an event. It lapses with the lease.
        pub fn owes(
            &self,
            facts: &LeaseFacts,
            tally: &mut Tally,
            (since, allowance): (Option<EventId>, Ms),
            breach: Breach,
        ) {
            let window = facts.time.allowing(since, allowance);
            let lasts = facts.time.at(self.abandoned()).min(self.expiry.unwrap_or(Ms::MAX));
            if lasts <= window.to {
                return tally.undecided(breach.variant.level);
            }
            tally.breach_unless(self.hindrance(facts, window.to), breach.timed(window));
        }
    }
}
