//! The list of clauses. Each one's text stands beside its check.

use super::checks::{
    broadcast, content, delivery, expiry, flow, locks, moved, offset, orderly, rebalance, retry,
    revoke, route, start, subscription, timer,
};
use super::ledger::Ledger;
use super::tally::Tally;
use super::{Finding, Level};
use crate::scenario::Capability;

pub struct Clause {
    pub id: &'static str,
    pub family: &'static str,
    /// The part of a certificate that it belongs to.
    pub profile: &'static str,
    pub title: &'static str,
    pub must: Option<&'static str>,
    pub should: Option<&'static str>,
    /// What looks like a breach and is none.
    pub legal: &'static [&'static str],
    /// Without this, a client is not judged by it.
    pub needs: Option<Capability>,
    pub(super) check: fn(&Ledger, &mut Tally),
}

pub mod profile {
    pub const CORE: &str = "core";
    pub const ORDERLY: &str = "orderly";
    pub const BROADCASTING: &str = "broadcasting";
    pub const FLOW_CONTROL: &str = "flow-control";
    pub const FAULTS: &str = "faults";
}

pub static CLAUSES: &[Clause] = &[
    delivery::AT_LEAST_ONCE,
    delivery::DUPLICATES,
    delivery::PULL_CHAIN,
    delivery::BATCH,
    content::RETRY_IDENTITY,
    content::INTACT,
    offset::NO_PASS,
    offset::PROGRESS,
    offset::CHANNELS,
    offset::MONOTONIC,
    moved::MOVED,
    offset::SHUTDOWN,
    expiry::SWEEP,
    expiry::BOUND,
    expiry::SEND_BACK_FAILS,
    expiry::HEAD_NOT_STARTED,
    expiry::LATE_RESULT,
    retry::SEND_BACK,
    retry::COUNT,
    retry::DELAY,
    retry::SEND_BACK_FAILS,
    retry::NULL_OR_THROW,
    retry::ACK_INDEX,
    broadcast::ALL_QUEUES,
    broadcast::DROP_FAILURE,
    broadcast::RESUME,
    broadcast::FILE,
    flow::COUNT,
    flow::SIZE,
    flow::SPAN,
    flow::TOPIC_THRESHOLD,
    flow::PAUSES,
    rebalance::ALLOCATION,
    rebalance::TRIGGER,
    revoke::REVOKE,
    rebalance::PULL_IDLE,
    rebalance::CLIENT_ID,
    orderly::SEQUENCE,
    locks::LOCK,
    locks::HANDOVER,
    orderly::SUSPEND,
    orderly::MAX_RETRIES,
    subscription::TAG_FILTER,
    subscription::REGISTER,
    start::POSITION,
    start::QUERY_ERROR,
    timer::HEARTBEAT,
    timer::PERSIST,
    route::ROUTE,
];

impl Clause {
    /// The clause's rule at one level, if it has one there.
    pub fn rule(&self, level: Level) -> Option<&'static str> {
        match level {
            Level::Must => self.must,
            Level::Should => self.should,
        }
    }

    pub(super) fn judge(&self, ledger: &Ledger) -> impl Iterator<Item = Finding> {
        let unsupported = self.needs.is_some_and(|it| !ledger.history.header.declaration.can(it));
        let mut tally = Tally::new(ledger, self.id, unsupported);
        if !unsupported {
            (self.check)(ledger, &mut tally);
        }
        tally.into_findings().into_iter().filter(|finding| {
            debug_assert!(
                self.rule(finding.level).is_some() || finding.hits == 0,
                "{} has no such level",
                self.id
            );
            self.rule(finding.level).is_some()
        })
    }
}
