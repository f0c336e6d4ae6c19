//! The clauses, each beside its check: one file for each family, or part of a large one.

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
mod unfinished;

mod prelude {
    pub use crate::history::{Request, code};
    pub use crate::judge::check::{Breach, Clause, Subject, Tally, Variant, profile};
    pub(crate) use crate::judge::facts::events;
    pub use crate::judge::facts::{
        Attempt, Call, Cause, EventId, Exchange, Excuse, Excuses, IDLE, InOrder, Incarnation,
        IncarnationId, Moment, Ms, READING, SECOND, Series, Wait, Window, pairs,
    };
    pub use crate::judge::offsets::facts::*;
    pub use crate::judge::verdict::Harm::{Loses, Other, Reorders, Repeats, Strands};
    pub use crate::judge::verdict::Level::{Must, Should};
    pub use crate::scenario::{Capability, RequestKind, Setting};

    /// How late a timer may fire.
    pub const DRIFT: Ms = 5 * SECOND;

    /// When clients first persist offsets, whatever their interval.
    pub const FIRST_PERSIST: Ms = 10 * SECOND;

    /// The requests that it takes to go on reading a queue that is held.
    pub const PULLING: &[RequestKind] =
        &[RequestKind::Pull, RequestKind::Heartbeat, RequestKind::Lock, RequestKind::Route];

    /// The requests that it takes to learn of an offset and to commit it.
    pub const COMMITTING: &[RequestKind] =
        &[RequestKind::Pull, RequestKind::Commit, RequestKind::Route];

    /// The requests that it takes to return a message to the broker.
    pub const RETURNING: &[RequestKind] =
        &[RequestKind::SendBack, RequestKind::Send, RequestKind::Route];

    impl Assignment<'_> {
        /// What excuses an obligation on this queue that takes these requests.
        pub fn excuses<'a>(&self, facts: &'a OffsetFacts, requests: &[RequestKind]) -> Excuses<'a> {
            facts.faults.on_queue(self.member, self.queue, requests)
        }
    }

    impl From<&ConsumerQueue<'_>> for Subject {
        fn from(it: &ConsumerQueue) -> Self {
            Self { queue: Some(it.queue.clone()), ..it.member.into() }
        }
    }

    impl From<&Assignment<'_>> for Subject {
        fn from(it: &Assignment) -> Self {
            Self { queue: Some(it.queue.clone()), ..it.member.into() }
        }
    }

    impl From<&Record<'_>> for Subject {
        fn from(it: &Record) -> Self {
            let (queue, offset) = (Some(it.queue.clone()), Some(it.offset));
            Self { queue, offset, messages: Vec::from_iter(it.message), ..it.member.into() }
        }
    }
}
