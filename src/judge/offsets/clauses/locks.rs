//! The broker's locks, under which orderly listeners run.

use std::collections::BTreeMap;

use super::orderly::orderly;
use super::prelude::*;

/// How long a client trusts a lock.
const CLIENT_LEASE: Ms = 30 * SECOND;

/// How long some clients wait before they unlock a queue that still has records.
const UNLOCK_DELAY: Ms = 20 * SECOND;

pub const LOCK: Clause = Clause {
    id: "orderly-lock",
    family: "orderly",
    profile: profile::ORDERLY,
    title: "Orderly calls start only under a fresh lock",
    must: Some(
        "A clustering member starts a call only if the broker granted it that queue's lock at most 30 s before.",
    ),
    should: None,
    legal: &[
        "A running call outlives its lease.",
        "A restarted broker has forgotten its locks, so two members hold one.",
        "Pulls go on without a lock.",
    ],
    needs: Some(Capability::OrderlyListener),
};

const NO_LOCK: Variant = Variant::must(
    "no-lock",
    Reorders,
    "{member} called its orderly listener on {queue} with no lock on that queue.",
);
const STALE_LOCK: Variant = Variant::must(
    "stale-lock",
    Reorders,
    "{member} started a call on {queue} {age} after its last lock. Another member may hold that queue by now.",
);

pub fn lock(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in orderly(facts).filter(|it| !it.member.broadcasting) {
        let grants = &facts.locks.on(assignment.member, assignment.queue).grants;
        for call in &assignment.calls {
            let Some(&grant) = grants.before(call.began).last() else {
                tally.breach(NO_LOCK.of(assignment).citing(events![call.began]));
                break;
            };
            let window = facts.time.window(grant, call.began);
            tally.hit(Must);
            if window.length() > CLIENT_LEASE + facts.time.slack
                && !facts.faults.touches(assignment.member, window, |it| it == Fault::Paused)
            {
                let breach = STALE_LOCK.of(assignment).with_time("age", window.length());
                tally.breach(breach.citing(events![grant, call.began]).timed(window));
                break;
            }
        }
    }
}

pub const HANDOVER: Clause = Clause {
    id: "orderly-handover",
    family: "orderly",
    profile: profile::ORDERLY,
    title: "A lost queue is unlocked, but not under a running call",
    must: Some("A member does not unlock a queue while its listener is inside a call on it."),
    should: Some(
        "It unlocks a lost queue soon after that call ends, and an idle queue when it stops, so that the \
         next owner need not wait for the lease.",
    ),
    legal: &[
        "A stop unlocks without waiting.",
        "A delayed unlock arrives after the queue has come back.",
        "The batch that ran at the handover is delivered again.",
    ],
    needs: Some(Capability::OrderlyListener),
};

const UNLOCKED_UNDER_CALL: Variant = Variant::must(
    "unlocked-under-call",
    Reorders,
    "{member} unlocked {queue} while its listener was still inside a call. The next owner runs the same message beside it.",
);
const KEPT_LOST_LOCK: Variant = Variant::should(
    "kept-lost-lock",
    Strands,
    "{member} gave up {queue} and did not unlock it. The next owner idles until the broker's lease of 60 s runs out.",
);
const KEPT_LOCK_AT_STOP: Variant = Variant::should(
    "kept-lock-at-stop",
    Strands,
    "{member} stopped and did not unlock {queue}. The next owner idles until the broker's lease of 60 s runs out.",
);

/// When the work on a consumer queue ended.
#[derive(Clone, Copy)]
struct Work {
    /// The end of its last call.
    own: Option<EventId>,
    /// The end of the last call that outlived a clean stop, of this incarnation or an earlier one.
    outliving: Option<EventId>,
}

fn work_by_consumer_queue(facts: &OffsetFacts) -> BTreeMap<ConsumerQueueId, Work> {
    let id_of = |assignment| facts.assignments.consumer_queue(assignment).id;
    let mut all = BTreeMap::<_, Work>::new();
    for assignment in orderly(facts) {
        let idle = Some(assignment.member.commanded);
        let previous = assignment.previous.and_then(|it| all.get(&id_of(&facts.assignments[it])));
        let inherited = previous.map_or(idle, |it| it.outliving);
        let own =
            all.get(&id_of(assignment)).map_or(idle, |it| it.own).or_later(assignment.busy_until());
        // Calls end with their process, but not with a clean stop.
        let outliving =
            if assignment.member.stopped.is_some() { own.or_later(inherited) } else { inherited };
        all.insert(id_of(assignment), Work { own, outliving });
    }
    all
}

pub fn handover(facts: &OffsetFacts, tally: &mut Tally) {
    let (time, locks, work) = (facts.time, &facts.locks, work_by_consumer_queue(facts));
    let work_on = |assignment| work[&facts.assignments.consumer_queue(assignment).id];
    for assignment in orderly(facts) {
        let lock = locks.on(assignment.member, assignment.queue);
        unlocks_at_stop(facts, tally, assignment, lock, work_on(assignment));
        unlocks_between_calls(facts, tally, assignment, lock);
    }
    for &Revocation { assignment, told, acting, until } in facts.views.revocations() {
        let assignment = &facts.assignments[assignment];
        let member = assignment.member;
        if !member.orderly || assignment.held_until != Some(told) {
            continue;
        } else if !locks.on(member, assignment.queue).unlocks.after(told).is_empty() {
            tally.hit(Should);
            continue;
        }
        let free = time.at(work_on(assignment).own).max(acting.to);
        let window = Window {
            to: free + member.period(Setting::RebalanceInterval) + UNLOCK_DELAY + time.slack,
            ..acting
        };
        if window.to < time.at(until) && facts.faults.is_fault_free(member, window) {
            tally.breach(KEPT_LOST_LOCK.of(assignment).citing(events![told]).timed(window));
        }
    }
}

fn unlocks_between_calls(
    facts: &OffsetFacts,
    tally: &mut Tally,
    assignment: &Assignment,
    lock: &Lock,
) {
    let running_at = |event| assignment.calls.iter().filter(move |call| call.runs_at(event));
    tally.hits(Must, assignment.held_until.map_or(0, |end| running_at(end).count()));
    let reopened = facts.assignments.next(assignment).map(|it| it.opened);
    let until = reopened.or_later(assignment.busy_until()).or_sooner(assignment.member.ending);
    for &unlock in lock.unlocks.since(assignment.opened).before(until) {
        let may_be_delayed = assignment.opening != Opening::First
            && facts.time.between(assignment.opened, unlock) <= UNLOCK_DELAY + facts.time.slack;
        tally.hit(Must);
        if let Some(call) = running_at(unlock).next().filter(|_| !may_be_delayed) {
            tally.breach(
                UNLOCKED_UNDER_CALL.of(assignment).citing(events![call.began, unlock, call.ended]),
            );
        }
    }
}

fn unlocks_at_stop(
    facts: &OffsetFacts,
    tally: &mut Tally,
    assignment: &Assignment,
    lock: &Lock,
    work: Work,
) {
    let member = assignment.member;
    if member.broadcasting || member.stopped.is_none() || assignment.held_until != member.ending {
        return;
    }
    let window =
        facts.time.allowing(member.ending, facts.time.between(member.ending, member.stopped));
    if !lock.unlocks.after(assignment.opened).is_empty() {
        tally.hit(Should);
    } else if lock.is_held
        && work.outliving.precedes(member.ending)
        && facts.faults.is_fault_free(member, window)
    {
        tally.breach(
            KEPT_LOCK_AT_STOP.of(assignment).citing([member.ending, member.stopped]).timed(window),
        );
    }
}
