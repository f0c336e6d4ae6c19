//! The list of clauses. Each one's text stands beside its check.

use super::check::{Clause, Tally};
use super::facts::Facts;
use super::leases::LeaseFacts;
use super::leases::clauses::{ack, delivery as leased, fifo, nack, receive, session, simple};
use super::offsets::clauses::{
    broadcast, content, delivery, expiry, flow, locks, moved, offset, orderly, rebalance, retry,
    revoke, route, start, subscription, timer,
};
use super::offsets::facts::OffsetFacts;
use super::outcomes::{OutcomeFacts, one_worker, repeats, retries, stall};
use super::polls::clauses as poll;
use super::verdict::Finding;
use crate::history::History;

/// A check, by the facts that it reads and the consumers that it is for.
enum Check {
    /// For every consumer.
    Shared(fn(&OutcomeFacts, &mut Tally)),
    /// For every consumer too: it reads only the members and their routes.
    Members(fn(&OffsetFacts, &mut Tally)),
    /// For those that hold leases.
    Leases(fn(&LeaseFacts, &mut Tally)),
    /// For those of them that speak gRPC.
    Grpc(fn(&LeaseFacts, &mut Tally)),
    /// For those that poll.
    Polls(fn(&Facts, &mut Tally)),
    /// For those that pull queues, whether they push or poll.
    Pulls(fn(&OffsetFacts, &mut Tally)),
    /// These two are for those that push and commit offsets.
    Outcomes(fn(&OutcomeFacts, &mut Tally)),
    Offsets(fn(&OffsetFacts, &mut Tally)),
}

use Check::{Grpc, Leases, Members, Offsets, Outcomes, Polls, Pulls, Shared};

macro_rules! catalogue {
    ($($clause:path => $($check:expr),+;)*) => {
        pub static CLAUSES: &[Clause] = &[$($clause),*];
        static CHECKS: &[&[Check]] = &[$(&[$($check),+]),*];
    };
}

catalogue! {
    delivery::AT_LEAST_ONCE => Pulls(delivery::at_least_once), Leases(leased::at_least_once), Members(delivery::crashes);
    stall::STALL => Shared(stall::stall);
    repeats::REPEATS => Shared(repeats::repeats);
    delivery::DUPLICATES => Offsets(delivery::duplicates);
    delivery::PULL_CHAIN => Offsets(delivery::pull_chain);
    delivery::BATCH => Offsets(delivery::batch);
    content::RETRY_IDENTITY => Offsets(content::retry_identity);
    content::INTACT => Pulls(content::intact), Leases(leased::intact);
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
    retry::NULL_OR_THROW => Offsets(retry::null_or_throw), Leases(nack::null_or_throw);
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
    timer::HEARTBEAT => Members(timer::heartbeat);
    timer::PERSIST => Offsets(timer::persist);
    route::ROUTE => Offsets(route::route);
    poll::NO_GAP => Polls(poll::no_gap);
    poll::SEEK => Polls(poll::seek);
    poll::NO_PASS => Polls(poll::no_pass);
    poll::COMMIT_PROGRESS => Polls(poll::commit_progress);
    leased::ONE_CALL => Leases(leased::one_call);
    ack::ONLY_SUCCESS => Leases(ack::only_success);
    ack::SUCCESS => Leases(ack::success);
    ack::HANDLE_CURRENT => Leases(ack::handle_current);
    nack::FAILURE => Leases(nack::failure);
    nack::DELAY => Leases(nack::delay), Grpc(fifo::pauses);
    receive::CONTINUES => Leases(receive::continues);
    receive::SUBSCRIPTION => Leases(receive::subscription);
    receive::CACHE => Leases(receive::cache);
    fifo::SEQUENCE => Grpc(fifo::sequence);
    fifo::ATTEMPTS => Grpc(fifo::attempts);
    fifo::DEAD_LETTER => Grpc(fifo::dead_letter);
    fifo::ATTEMPT_ID => Grpc(fifo::attempt_id);
    session::SETTLE_RETRY => Grpc(session::settle_retry);
    session::SETTINGS_SYNC => Grpc(session::settings_sync);
    session::STOP_DRAINS => Grpc(session::stop_drains);
    simple::FAITHFUL => Grpc(simple::faithful);
}

impl Check {
    fn is_for(&self, leases: Option<&LeaseFacts>, polls: bool) -> bool {
        match self {
            Shared(_) | Members(_) => true,
            Leases(_) => leases.is_some(),
            Grpc(_) => leases.is_some_and(|it| it.header.scenario.is_grpc()),
            Polls(_) => polls,
            Pulls(_) => leases.is_none(),
            Outcomes(_) | Offsets(_) => leases.is_none() && !polls,
        }
    }
}

/// One finding for each level of each clause that is about the history's consumers.
pub fn check_all(
    history: &History,
    outcomes: &OutcomeFacts,
    offsets: &OffsetFacts,
    leases: Option<&LeaseFacts>,
) -> Vec<Finding> {
    let (mut findings, mut breaches) = (Vec::new(), Vec::new());
    let polls = history.header.scenario.polls();
    for (clause, checks) in CLAUSES.iter().zip(CHECKS) {
        let mut checks = checks.iter().filter(|it| it.is_for(leases, polls)).peekable();
        if checks.peek().is_none() {
            continue;
        }
        let unsupported = clause.needs.is_some_and(|it| !outcomes.facts.roster.any_can(it));
        let mut tally = Tally::new(outcomes.facts, clause);
        for check in checks.filter(|_| !unsupported) {
            match check {
                Shared(check) | Outcomes(check) => check(outcomes, &mut tally),
                Polls(check) => check(outcomes.facts, &mut tally),
                Members(check) | Pulls(check) | Offsets(check) => check(offsets, &mut tally),
                Leases(check) | Grpc(check) => {
                    leases.into_iter().for_each(|it| check(it, &mut tally))
                }
            }
        }
        let (found, breached) = tally.finish();
        breaches.extend(breached.into_iter().map(|breach| (clause.id, breach)));
        for finding in found {
            let has_level = clause.rule(finding.level).is_some();
            debug_assert!(has_level || finding.hits == 0, "{} has no such level", clause.id);
            findings.extend(has_level.then_some(Finding { unsupported, ..finding }));
        }
    }
    super::bugs::list_violations(history, outcomes.facts, &breaches, &mut findings);
    findings
}
