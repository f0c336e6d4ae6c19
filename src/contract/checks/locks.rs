//! The broker's locks, under which orderly listeners run.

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
    check: lock,
};

/// Whether no lease ran out from the first of these grants to an event.
fn was_renewed(ledger: &Ledger, grants: &[Ix], until: Ix) -> bool {
    let renewals = grants.iter().copied().take_while(|&ix| ix < until).chain([until]);
    pairs(renewals).all(|(from, to)| ledger.between(from, to) <= CLIENT_LEASE)
}

fn lock(ledger: &Ledger, tally: &mut Tally) {
    for tenure in orderly(ledger).filter(|tenure| !ledger.owner(tenure).broadcasting) {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let grants = &life.locking(queue).grants;
        let mut granted = within(grants, |&ix| ix, BEGINNING..tenure.ix).len();
        if granted > 0 && was_renewed(ledger, &grants[granted - 1..], tenure.summary.busy_until) {
            tally.hits(Must, ledger.calls_of(tenure).len());
            continue;
        }
        for call in ledger.calls_of(tenure) {
            granted += grants[granted..].iter().take_while(|&&ix| ix < call.ix).count();
            let Some(&grant) = grants[..granted].last() else {
                tally.breach(Must, &[call.ix], || {
                    format!(
                        "{} called its orderly listener on {queue} with no lock on that queue.",
                        life.name()
                    )
                });
                break;
            };
            let (window, age) = (ledger.window(grant, call.ix), ledger.between(grant, call.ix));
            tally.hit(Must);
            if age > CLIENT_LEASE + ledger.slack
                && !ledger.troubled(life, window, |it| it == Trouble::Paused)
            {
                tally.timed(Must, window, &[grant, call.ix], || {
                    format!("{} started a call on {queue} {} after its last lock. Another member may hold that queue by now.", life.name(), time(age))
                });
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
    check: handover,
};

/// How a lane ended.
#[derive(Clone, Default)]
struct Ending {
    /// When its last call ended.
    busy_until: Ix,
    /// The same with the calls that outlive their consumer's earlier lives.
    worked_on_until: Ix,
}

fn endings(ledger: &Ledger) -> Vec<Ending> {
    let mut endings = vec![Ending::default(); ledger.lanes.len()];
    for tenure in orderly(ledger) {
        let inherited = tenure
            .previous
            .map_or(BEGINNING, |it| endings[ledger.tenures[it].lane].worked_on_until);
        let ending = &mut endings[tenure.lane];
        ending.busy_until = ending.busy_until.max(tenure.summary.busy_until);
        // Calls end with their process, but not with a clean stop.
        let own = if ledger.owner(tenure).stopped == NEVER { BEGINNING } else { ending.busy_until };
        ending.worked_on_until = own.max(inherited);
    }
    endings
}

fn handover(ledger: &Ledger, tally: &mut Tally) {
    let endings = endings(ledger);
    for tenure in orderly(ledger) {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let calls = ledger.calls_of(tenure);
        let next = ledger.tenures_from(life, queue, tenure.ix.just_after()).nth(1);
        let until = next.map_or(NEVER, |it| it.ix).max(tenure.summary.busy_until).min(life.ending);
        let unlocks = within(&life.locking(queue).unlocks, |&ix| ix, tenure.ix..until);
        let spans_the_end = |it: &&Call| it.ix < tenure.held_until && tenure.held_until < it.ended;
        if tenure.summary.busy_until > tenure.held_until {
            tally.hits(Must, calls.clone().filter(spans_the_end).count());
        }
        unlocks_at_stop(ledger, tally, tenure, &endings[tenure.lane]);
        for &unlock in unlocks {
            let is_stale = tenure.opened != Opened::First
                && ledger.between(tenure.ix, unlock) <= UNLOCK_DELAY + ledger.slack;
            let mut begun =
                calls.clone().take_while(|it| it.ix < unlock && unlock < tenure.summary.busy_until);
            let running = begun.find(|it| unlock < it.ended);
            tally.hit(Must);
            if let Some(call) = running.filter(|_| !is_stale) {
                tally.breach(Must, &[call.ix, unlock, call.ended], || {
                    format!("{} unlocked {queue} while its listener was still inside a call. The next owner runs the same message beside it.", life.name())
                });
            }
        }
    }
    for &Revocation { tenure, told, acting, until } in &ledger.revocations {
        let tenure = &ledger.tenures[tenure];
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        if !life.orderly || tenure.held_until != told {
            continue;
        } else if life.locking(queue).unlocks.last() > Some(&told) {
            tally.hit(Should);
            continue;
        }
        let free = ledger.at(endings[tenure.lane].busy_until).max(acting.to);
        let window = Window {
            from: acting.from,
            to: free + life.millis(Setting::RebalanceInterval) + UNLOCK_DELAY + ledger.slack,
        };
        if window.to < ledger.at(until) && ledger.calm(life, window) {
            tally.timed(Should, window, &[told], || {
                format!("{} gave up {queue} and did not unlock it. The next owner idles until the broker's lease of 60 s runs out.", life.name())
            });
        }
    }
}

fn unlocks_at_stop(ledger: &Ledger, tally: &mut Tally, tenure: &Tenure, ending: &Ending) {
    let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
    if life.broadcasting || life.stopped == NEVER || tenure.held_until != life.ending {
        return;
    }
    let window = ledger.allowing(life.ending, ledger.between(life.ending, life.stopped));
    let locking = life.locking(queue);
    if locking.unlocks.last() > Some(&tenure.ix) {
        tally.hit(Should);
    } else if locking.is_held() && ending.worked_on_until < life.ending && ledger.calm(life, window)
    {
        tally.timed(Should, window, &[life.ending, life.stopped], || {
            format!("{} stopped and did not unlock {queue}. The next owner idles until the broker's lease of 60 s runs out.", life.name())
        });
    }
}
