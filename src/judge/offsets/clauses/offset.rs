//! Commits: never too high, and in the end high enough.

use super::prelude::*;
use super::unfinished::report_passed;
use crate::history::{Kind, ProcessChange};
use crate::judge::offsets::patience::commit_allowance;
use crate::names::broker_of;

pub fn clustering<'a>(facts: &'a OffsetFacts) -> impl Iterator<Item = &'a Assignment<'a>> {
    facts.assignments.iter().filter(|assignment| !assignment.member.broadcasting)
}

pub const NO_PASS: Clause = Clause {
    id: "offset-no-pass",
    family: "offset",
    profile: profile::CORE,
    title: "A commit never passes an unfinished message",
    must: Some(
        "A commit names the next offset to read. Every record below it has succeeded, been filtered out, or been \
         accepted back by the broker.",
    ),
    should: None,
    legal: &[
        "A record that expired and was sent back is finished, though its listener still runs.",
        "The commit jumps to where the broker moved or reset the offset. What lies beyond that position is owed again.",
    ],
    needs: None,
};

const OVERSHOT: Variant = Variant::must(
    "overshot",
    Loses,
    "{member} committed offset {offset} of {queue}, past records that it had not even received.",
);

/// `facts/early_commits.rs` works out which commits are too high.
pub fn no_pass(facts: &OffsetFacts, tally: &mut Tally) {
    for on in facts.assignments.consumer_queues() {
        let first_kept = facts.assignments.on(on).find_map(|it| facts.records.kept(it).next());
        let commits = on.commits.after(first_kept.map(|it| it.received));
        tally.held_times(Must, commits.len().saturating_sub(facts.early_commits.count(on)));
        if let Some(commit) = facts.early_commits.overshoot(on) {
            let pulls = facts.assignments.on(on).flat_map(|it| &it.pulls);
            let last_reply = pulls.filter_map(|it| it.replied.if_before(commit.sent)).max();
            tally.breach(
                OVERSHOT
                    .of(on)
                    .with("offset", commit.offset)
                    .citing(events![last_reply, commit.sent]),
            );
        }
    }
    facts.records.iter().for_each(|record| report_passed(facts, tally, record));
}

pub const PROGRESS: Clause = Clause {
    id: "offset-progress",
    family: "offset",
    profile: profile::CORE,
    title: "The commit catches up",
    must: Some(
        "In the end the commit reaches the first unfinished record, or the end of the queue.",
    ),
    should: Some("It does so within a long poll and a persist interval."),
    legal: &[
        "The commit lags.",
        "After a sweep, or a reply that the client filtered empty, it waits for the next completion or empty reply.",
    ],
    needs: None,
};

const COMMITTED_LATE: Variant = Variant::should(
    "late",
    Repeats,
    "{member} had finished everything below offset {offset} of {queue}, and had not committed that {late} later.",
);
const NEVER_COMMITTED: Variant = Variant::must(
    "never",
    Repeats,
    "{member} finished everything below offset {offset} of {queue} and never committed that. The group shows a backlog that is none, and a restart repeats finished work.",
);

pub fn progress(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for on in facts.assignments.consumer_queues().filter(|it| !it.member.broadcasting) {
        let (excuses, allowance) =
            (facts.faults.on_queue(on.member, on.queue, COMMITTING), commit_allowance(on.member));
        // Spares each assignment a search of all later commits for an offset that none has.
        let highest = on.commits.iter().map(|commit| commit.offset).max();
        for assignment in facts.assignments.on(on) {
            let (all_expected, commits) = (
                facts.expected_commits.of_assignment(assignment),
                facts.assignments.commits_since(assignment),
            );
            let mut later = commits.iter().peekable();
            for &ExpectedCommit { since, offset } in all_expected {
                let is_ever_reached = highest >= Some(offset);
                while later.next_if(|commit| is_ever_reached && commit.offset < offset).is_some() {}
                let reached = later.peek().filter(|_| is_ever_reached).map(|commit| commit.sent);
                let until = reached.or_sooner(assignment.held_until);
                let wait = excuses.wait(time.window(since, until), allowance);
                let is_met = reached.is_some()
                    && (until == reached || time.between(since, reached) <= allowance);
                tally.deadline(Should, wait, is_met, || {
                    COMMITTED_LATE
                        .of(on)
                        .with("offset", offset)
                        .with_time("late", allowance)
                        .citing(events![since, reached])
                });
                if matches!(wait, Wait::Overdue(_)) {
                    break;
                }
            }
            let Some(&ExpectedCommit { since, offset }) = all_expected.last() else { continue };
            // A commit after the assignment has been dropped and reopened is too late for this one.
            let reopened = facts.assignments.next(assignment).map(|it| it.opened);
            if highest >= Some(offset)
                && commits.since(since).before(reopened).iter().any(|it| it.offset >= offset)
            {
                tally.held(Must);
                continue;
            }
            let last = commits.before(assignment.held_until).last().map(|it| it.sent);
            let wait = excuses.wait(time.window(since, assignment.held_until), 2 * allowance);
            tally.deadline(Must, wait, false, || {
                NEVER_COMMITTED.of(on).with("offset", offset).citing(events![since, last])
            });
        }
    }
}

pub const CHANNELS: Clause = Clause {
    id: "offset-channels",
    family: "offset",
    profile: profile::CORE,
    title: "Commits also travel on pulls",
    must: None,
    should: Some(
        "Once the client has an offset above 0, each pull to a master carries it, and no pull to a slave does. No \
         commit is negative.",
    ),
    legal: &[
        "An unchanged offset is sent again.",
        "A queue under flow control commits by timer alone.",
    ],
    needs: None,
};

const NEGATIVE: Variant = Variant::should(
    "negative",
    Other,
    "{member} committed {offset} for {queue}, which makes the broker forget the group's offset.",
);
const COMMIT_TO_SLAVE: Variant = Variant::should(
    "commit-to-slave",
    Other,
    "{member} put a commit on a pull of {queue} to a slave.",
);
const PULL_WITHOUT_COMMIT: Variant = Variant::should(
    "pull-without-commit",
    Other,
    "{member} had an offset for {queue}, and pulled without it. Only the timer commits it now.",
);

pub fn channels(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for assignment in clustering(facts) {
        let commits = facts.assignments.commits_of(assignment);
        if let Some(negative) = commits.iter().find(|commit| commit.offset < 0) {
            tally.breach(
                NEGATIVE
                    .of(assignment)
                    .with("offset", negative.offset)
                    .citing(events![negative.sent]),
            );
        }
        let committed = commits.iter().find(|commit| commit.offset > 0).map(|commit| commit.sent);
        let known = committed
            .or_sooner(facts.expected_commits.of_assignment(assignment).first().map(|it| it.since));
        for pull in assignment.pulls.after(known).before(assignment.held_until) {
            match (pull.request.commit, facts.roster.is_slave(pull.exchange.server, pull.sent)) {
                (Some(_), false) | (None, true) => tally.held(Should),
                // A client learns that a master has become a slave only from its next route.
                (Some(_), true) => {
                    let deposed = facts.roster.role_changed(pull.exchange.server, pull.sent);
                    let lately = time
                        .leading_to(pull.sent, assignment.member.period(Setting::RouteInterval));
                    let excuse = deposed.and_then(|_| {
                        assignment.excuses(facts, &[RequestKind::Route]).during(lately)
                    });
                    tally.breach_unless(
                        excuse,
                        COMMIT_TO_SLAVE.of(assignment).citing(events![pull.sent]),
                    )
                }
                (None, false) if time.between(known, pull.sent) <= time.slack => {
                    tally.undecided(Should)
                }
                (None, false) => {
                    let lately = time.leading_to(pull.sent, IDLE);
                    let breach = PULL_WITHOUT_COMMIT
                        .of(assignment)
                        .citing(events![known, pull.sent])
                        .timed(lately);
                    tally.breach_unless(
                        assignment.excuses(facts, COMMITTING).during(lately),
                        breach,
                    );
                }
            }
        }
    }
}

pub const MONOTONIC: Clause = Clause {
    id: "offset-monotonic",
    family: "offset",
    profile: profile::CORE,
    title: "A holder's commit does not go back",
    must: None,
    should: Some("While a member holds a queue, its commits only rise."),
    legal: &[
        "The timer and a pull read the offset at nearly the same time, and arrive in the other order.",
        "The stored offset falls when the queue changes hands, is moved or reset, or the broker restarts.",
    ],
    needs: None,
};

const FELL: Variant = Variant::should(
    "fell",
    Repeats,
    "{member}'s commit of {queue} fell from {from} to {to}, so a restart repeats finished work.",
);

pub fn monotonic(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for assignment in clustering(facts) {
        // The previous assignment's last commit may still be on its way.
        let own = facts.assignments.commits_of(assignment).iter().filter(|it| {
            assignment.opening == Opening::First
                || time.between(assignment.opened, it.sent) > time.slack
        });
        let (mut older, mut highest) = (own.clone().peekable(), None::<&Commit>);
        for commit in own.filter(|commit| commit.offset >= 0) {
            while let Some(old) =
                older.next_if(|old| time.between(old.sent, commit.sent) > time.slack)
            {
                highest = highest.filter(|it| it.offset > old.offset).or(Some(old));
            }
            let Some(highest) = highest.filter(|it| commit.offset < it.offset) else {
                tally.held_times(Should, highest.is_some().into());
                continue;
            };
            let window = time.window(highest.sent, commit.sent);
            let excuse = assignment.excuses(facts, READING).during(window.with_lead(IDLE));
            let breach = FELL.of(assignment).with("from", highest.offset).with("to", commit.offset);
            tally.breach_unless(
                excuse,
                breach.citing(events![highest.sent, commit.sent]).timed(window),
            );
            if excuse.is_none() {
                break;
            }
        }
    }
}

pub const SHUTDOWN: Clause = Clause {
    id: "offset-shutdown",
    family: "offset",
    profile: profile::CORE,
    title: "A clean stop commits first",
    must: None,
    should: Some(
        "A stop returns. It waits up to `shutdown_wait` for running calls, commits each queue that the member holds, \
         and only then unregisters.",
    ),
    legal: &[
        "Listener calls begin or end after the last commit.",
        "The client closes its connection in place of unregistering.",
    ],
    needs: None,
};

const STOP_HUNG: Variant = Variant::should("hung", Other, "{member}'s stop never returned.");
const STOPPED_WITHOUT_COMMIT: Variant = Variant::should(
    "no-commit",
    Repeats,
    "{member} stopped without committing offset {offset} of {queue}, so finished work is repeated.",
);
const DID_NOT_WAIT: Variant = Variant::should(
    "did-not-wait",
    Repeats,
    "{member} was told to wait {patience} for its listener, and stopped after {waited} with a call still running.",
);
const LEFT_BEFORE_COMMIT: Variant = Variant::should(
    "left-first",
    Repeats,
    "{member} left the group before it committed {queue}, so the next owner may read a stale offset.",
);

pub fn shutdown(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    let unregisters: Vec<_> =
        facts.exchanges.iter().filter(|it| it.is(RequestKind::Unregister)).collect();
    for member in facts.members.iter() {
        if member.stopped.is_none() {
            returns(facts, tally, member);
            continue;
        }
        waits_for_calls(facts, tally, member);
        let window = time.allowing(member.ending, time.between(member.ending, member.stopped));
        for assignment in facts
            .assignments
            .of(member)
            .filter(|it| !member.broadcasting && it.held_until == member.ending)
        {
            let excuse = || assignment.excuses(facts, COMMITTING).during(window);
            let Some(expected) =
                facts.expected_commits.standing(time, assignment, member.ending, time.jitter)
            else {
                // With nothing finished, the stop had only to return.
                tally.held_times(Should, facts.records.kept(assignment).next().is_some().into());
                continue;
            };
            let Some(commit) = facts
                .assignments
                .commits_since(assignment)
                .iter()
                .find(|it| it.offset >= expected.offset)
            else {
                let breach = STOPPED_WITHOUT_COMMIT.of(assignment).with("offset", expected.offset);
                tally.breach_unless(
                    excuse(),
                    breach
                        .citing(events![expected.since, member.ending, member.stopped])
                        .timed(window),
                );
                continue;
            };
            let mut earlier = unregisters.after(member.ending).before(commit.sent).iter();
            let is_to_master = |it: &Exchange| {
                broker_of(it.server) == assignment.queue.broker
                    && !facts.roster.is_slave(it.server, it.sent)
            };
            match earlier.find(|it| it.member == Some(member.id) && is_to_master(it)) {
                Some(left) => tally.breach_unless(
                    excuse(),
                    LEFT_BEFORE_COMMIT.of(assignment).citing(events![left.sent, commit.sent]),
                ),
                None => tally.held(Should),
            }
        }
    }
}

fn waits_for_calls(facts: &OffsetFacts, tally: &mut Tally, member: &Incarnation) {
    let (Some(ending), Some(stopped)) = (member.ending, member.stopped) else { return };
    let Some(patience) = member.known(Setting::ShutdownWait).filter(|_| member.is_push()) else {
        return;
    };
    let waited = facts.time.between(ending, stopped);
    let held = facts.assignments.of(member).filter(|it| it.held_until == member.ending);
    let mut calls = held.flat_map(|it| &it.calls);
    if waited + facts.time.slack < patience
        && let Some(call) = calls.find(|it| it.runs_at(ending) && it.runs_at(stopped))
    {
        let breach = DID_NOT_WAIT.of(member).with_time("patience", patience);
        tally.breach(
            breach.with_time("waited", waited).citing(events![call.began, ending, stopped]),
        );
    }
}

/// Judges a member whose stop did not complete. A stop may wait for a call that hangs.
fn returns(facts: &OffsetFacts, tally: &mut Tally, member: &Incarnation) {
    let Some(hung) = member.gone.filter(|&it| member.ending.precedes(it)) else { return };
    let Some(Kind::Process { change: ProcessChange::Hung(_), .. }) = facts.time.kind(hung) else {
        return;
    };
    let is_awaited = |call: &&Call| {
        call.runs_at(hung) && facts.members[call.member].process() == member.process()
    };
    let window = facts.time.window(member.ending, hung);
    let busy = facts.calls.iter().find(is_awaited).map(|call| Excuse {
        cause: Cause::Busy,
        event: call.began,
        span: window,
    });
    let excuse = facts.faults.any(member.process()).during(window).or(busy);
    tally.breach_unless(
        excuse,
        STOP_HUNG.of(member).citing(events![member.ending, hung]).timed(window),
    );
}
