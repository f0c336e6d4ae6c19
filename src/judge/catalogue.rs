//! The list of clauses. Each one's text stands beside its check.

use super::check::{Clause, Tally};
use super::offsets::clauses::{
    broadcast, content, delivery, expiry, flow, locks, moved, offset, orderly, rebalance, retry,
    revoke, route, start, subscription, timer,
};
use super::offsets::facts::OffsetFacts;
use super::outcomes::{OutcomeFacts, one_worker, repeats, retries, stall};
use super::verdict::Finding;
use crate::history::History;

/// A check, by the facts that it reads.
enum Check {
    Outcomes(fn(&OutcomeFacts, &mut Tally)),
    Offsets(fn(&OffsetFacts, &mut Tally)),
}

use Check::{Offsets, Outcomes};

macro_rules! catalogue {
    ($($clause:path => $($check:expr),+;)*) => {
        pub static CLAUSES: &[Clause] = &[$($clause),*];
        static CHECKS: &[&[Check]] = &[$(&[$($check),+]),*];
    };
}

catalogue! {
    delivery::AT_LEAST_ONCE => Offsets(delivery::at_least_once);
    stall::STALL => Outcomes(stall::stall);
    repeats::REPEATS => Outcomes(repeats::repeats);
    delivery::DUPLICATES => Offsets(delivery::duplicates);
    delivery::PULL_CHAIN => Offsets(delivery::pull_chain);
    delivery::BATCH => Offsets(delivery::batch);
    content::RETRY_IDENTITY => Offsets(content::retry_identity);
    content::INTACT => Offsets(content::intact);
    offset::NO_PASS => Offsets(offset::no_pass);
    offset::PROGRESS => Offsets(offset::progress);
    offset::CHANNELS => Offsets(offset::channels);
    offset::MONOTONIC => Offsets(offset::monotonic);
    moved::MOVED => Offsets(moved::moved);
    offset::SHUTDOWN => Offsets(offset::shutdown);
    expiry::SWEEP => Offsets(expiry::sweep);
    expiry::BOUND => Offsets(expiry::bound);
    expiry::SEND_BACK_FAILS => Offsets(expiry::send_back_fails);
    expiry::HEAD_NOT_STARTED => Offsets(expiry::head_not_started);
    expiry::LATE_RESULT => Offsets(expiry::late_result);
    retry::SEND_BACK => Offsets(retry::send_back);
    retry::COUNT => Offsets(retry::count), Outcomes(retries::retries_run_out);
    retry::DELAY => Offsets(retry::delay);
    retry::SEND_BACK_FAILS => Offsets(retry::send_back_fails);
    retry::NULL_OR_THROW => Offsets(retry::null_or_throw);
    retry::ACK_INDEX => Offsets(retry::ack_index);
    broadcast::ALL_QUEUES => Offsets(broadcast::all_queues);
    broadcast::DROP_FAILURE => Offsets(broadcast::drop_failure);
    broadcast::RESUME => Offsets(broadcast::resume);
    broadcast::FILE => Offsets(broadcast::file);
    flow::COUNT => Offsets(flow::count);
    flow::SIZE => Offsets(flow::size);
    flow::SPAN => Offsets(flow::span);
    flow::TOPIC_THRESHOLD => Offsets(flow::topic_threshold);
    flow::PAUSES => Offsets(flow::pauses);
    rebalance::ALLOCATION => Offsets(rebalance::allocation);
    rebalance::TRIGGER => Offsets(rebalance::trigger);
    revoke::REVOKE => Offsets(revoke::revoke);
    rebalance::PULL_IDLE => Offsets(rebalance::pull_idle);
    rebalance::CLIENT_ID => Offsets(rebalance::client_id);
    orderly::SEQUENCE => Offsets(orderly::sequence);
    one_worker::ONE_WORKER => Outcomes(one_worker::one_worker);
    locks::LOCK => Offsets(locks::lock);
    locks::HANDOVER => Offsets(locks::handover);
    orderly::SUSPEND => Offsets(orderly::suspend);
    orderly::MAX_RETRIES => Offsets(orderly::max_retries);
    subscription::TAG_FILTER => Offsets(subscription::tag_filter);
    subscription::REGISTER => Offsets(subscription::register);
    start::POSITION => Offsets(start::position);
    start::QUERY_ERROR => Offsets(start::query_error);
    timer::HEARTBEAT => Offsets(timer::heartbeat);
    timer::PERSIST => Offsets(timer::persist);
    route::ROUTE => Offsets(route::route);
}

/// One finding for each clause and each level that it has.
pub fn check_all(
    history: &History,
    outcomes: &OutcomeFacts,
    offsets: &OffsetFacts,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (clause, checks) in CLAUSES.iter().zip(CHECKS) {
        let unsupported = clause.needs.is_some_and(|it| !history.header.declaration.can(it));
        let mut tally = Tally::new(history, outcomes.facts, clause.id);
        for check in checks.iter().filter(|_| !unsupported) {
            match check {
                Outcomes(check) => check(outcomes, &mut tally),
                Offsets(check) => check(offsets, &mut tally),
            }
        }
        for finding in tally.into_findings() {
            let has_level = clause.rule(finding.level).is_some();
            debug_assert!(has_level || finding.hits == 0, "{} has no such level", clause.id);
            findings.extend(has_level.then_some(Finding { unsupported, ..finding }));
        }
    }
    findings
}
