//! Long waits and mass repeats that breach nothing, each with its cause.

use std::collections::{BTreeMap, BTreeSet};

use super::Occurrence;
use crate::judge::facts::{Cause, InOrder, LOCK_LEASE, Moment, Ms, SECOND, Wait, events};
use crate::judge::offsets::facts::OffsetFacts;
use crate::judge::outcomes::{OutcomeFacts, repeats};
use crate::judge::wording::{messages, time};

/// Fewer repeats than this are to be expected of at-least-once delivery.
const MASS_REPEAT: usize = 10;

pub fn long_wait(outcomes: &OutcomeFacts) -> Option<Occurrence> {
    let excused = outcomes.waits.iter().filter_map(|it| match it.wait {
        // A scenario that starts its consumer late needs no telling.
        Wait::Excused(excuse) if excuse.cause != Cause::NoMember && it.first_call.is_some() => {
            Some((it, excuse))
        }
        _ => None,
    });
    let (longest, excuse) = excused.clone().max_by_key(|(it, _)| it.length)?;
    let ids: BTreeSet<_> =
        excused.filter(|(_, it)| it.event == excuse.event).map(|(it, _)| it.produced.id).collect();
    let (which, length) = (messages(ids.iter().copied()), time(longest.length));
    let detail = format!(
        "{which}, and whatever lay behind, waited up to {length} for {}, because {}.",
        longest.owner, excuse.cause
    );
    Occurrence::new(detail, events![longest.produced.event, excuse.event, longest.first_call])
        .about(ids)
}

pub fn mass_repeat(outcomes: &OutcomeFacts) -> Option<Occurrence> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for repeat in repeats::all(outcomes) {
        repeat
            .excuse
            .into_iter()
            .for_each(|it| by_cause.entry(it.event).or_default().push((repeat, it.cause)));
    }
    let (event, repeats) = by_cause.into_iter().max_by_key(|(_, repeats)| repeats.len())?;
    let ids: BTreeSet<_> = repeats.iter().map(|(it, _)| it.produced.id).collect();
    let &(first, cause) = repeats.first().filter(|_| ids.len() >= MASS_REPEAT)?;
    let detail = format!("{} messages that had succeeded came again, after {cause}.", ids.len());
    Occurrence::new(detail, events![first.succeeded, event, first.attempt.began()]).about(ids)
}

pub fn offset_rolled_back(facts: &OffsetFacts) -> Option<Occurrence> {
    let mut resumed =
        facts.assignments.iter().filter(|it| !it.member.broadcasting && it.rewound.is_none());
    let mut commits_by_queue = BTreeMap::new();
    resumed.find_map(|assignment| {
        let query = assignment.asked_for_stored().rfind(|it| it.offset() == Some(assignment.start))?;
        let (owner, queue) = (assignment.member.offset_owner(), assignment.queue);
        let commits = commits_by_queue.entry((owner, queue)).or_insert_with(|| {
            let mut all: Vec<_> = facts.assignments.of_owner(owner, queue).flat_map(|it| &it.commits).copied().collect();
            all.sort_unstable_by_key(|it| it.sent);
            all
        });
        let commit = commits.before(query.sent).last()?;
        let server = facts.exchanges.at(commit.sent).filter(|it| !it.is_faulted() && commit.offset > assignment.start)?.server;
        let servers = facts.faults.any(assignment.member.process()).only(|it| it.cause == Cause::Server && it.server.is_some());
        let outage = servers.during(facts.time.window(commit.sent, query.sent))?;
        let again = facts.records.kept(assignment).filter(|it| it.offset < commit.offset && it.was_called());
        let ids: Vec<_> = again.filter_map(|it| it.message).collect();
        ids.first()?;
        let (count, start) = (ids.len(), assignment.start);
        let detail = format!("{count} messages came twice: {server} was told offset {} of {queue}, and {} later answered {start}.", commit.offset, query.server);
        Occurrence::new(detail, events![outage.event, commit.sent, query.replied()]).about(ids)
    })
}

pub fn lock_outlives_process(facts: &OffsetFacts) -> Option<Occurrence> {
    const NOTABLE: Ms = 10 * SECOND;
    facts.assignments.iter().filter(|it| it.member.orderly && !it.member.broadcasting).find_map(
        |assignment| {
            let (member, queue) = (assignment.member, assignment.queue);
            let first_call = assignment.calls.first()?;
            let lock = facts.locks.on(member, queue);
            let (asked, granted) = (*lock.requests.first()?, *lock.grants.first()?);
            let waited = Some(facts.time.between(asked, granted))
                .filter(|&it| it > NOTABLE && lock.requests.before(granted).len() > 1)?;
            let mut dead = facts
                .members
                .of_group(member.group())
                .filter(|it| it.stopped.is_none() && it.gone.precedes(granted));
            let holder = dead.find(|it| {
                facts.locks.on(it, queue).is_held && facts.time.between(it.gone, asked) < LOCK_LEASE
            })?;
            let detail = format!(
                "{} waited {} for the lock on {queue}, which the dead process of {} still held.",
                member.name(),
                time(waited),
                holder.name()
            );
            Occurrence::new(detail, events![holder.gone, asked, granted])
                .about(first_call.messages())
        },
    )
}
