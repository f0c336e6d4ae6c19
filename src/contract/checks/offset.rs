//! Commits: never too high, and in the end high enough.

use super::prelude::*;
use crate::history::{Kind, ProcessChange};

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
        "The commit jumps to where the broker moved or reset the offset.",
    ],
    needs: None,
    check: no_pass,
};

pub fn clustering<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = &'l Tenure> {
    ledger.each_tenure().filter(|tenure| !ledger.owner(tenure).broadcasting)
}

fn no_pass(ledger: &Ledger, tally: &mut Tally) {
    for lane in &ledger.lanes {
        let first = ledger.tenures_in(lane).find_map(|tenure| tenure.summary.first_kept);
        tally.hits(Must, first.map_or(0, |ix| lane.commits_in(ix..NEVER).len()));
        if let Some(commit) = lane.overshoots.first() {
            let pulls = ledger.tenures_in(lane).flat_map(|tenure| &tenure.pulls);
            let last_reply = pulls.map(|it| it.replied).filter(|&ix| ix < commit.ix).max();
            tally.breach(Must, &[last_reply.unwrap_or(NEVER), commit.ix], || {
                let (name, offset, queue) = (ledger.lives[lane.life].name(), commit.offset, lane.queue);
                format!("{name} committed offset {offset} of {queue}, past records that it had not even received.")
            });
        }
    }
    for record in ledger.eventful().filter(|record| record.passed != NEVER) {
        report_pass(ledger, tally, record);
    }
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
    check: progress,
};

/// How long after an offset is owed a commit must have told the broker of it.
pub fn commit_allowance(life: &Life) -> Ms {
    IDLE + life.millis(Setting::PersistInterval)
}

fn progress(ledger: &Ledger, tally: &mut Tally) {
    let highest = |lane: &Lane| lane.commits.iter().map(|commit| commit.offset).max();
    let highest: Vec<_> = ledger.lanes.iter().map(highest).collect();
    for tenure in clustering(ledger) {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let (allowance, commits) = (commit_allowance(life), ledger.commits_since(tenure));
        let is_reached = |due: &Due| highest[tenure.lane] >= Some(due.offset);
        let mut reaching = commits.iter().peekable();
        let mut reported = false;
        for due in &tenure.dues {
            while is_reached(due) && reaching.next_if(|commit| commit.offset < due.offset).is_some()
            {
            }
            let reached =
                reaching.peek().filter(|_| is_reached(due)).map_or(NEVER, |commit| commit.ix);
            let window = ledger.allowing(due.ix, allowance);
            if reached != NEVER && ledger.at(reached) <= window.to {
                tally.hit(Should);
            } else if !reported
                && ledger.held_for(tenure, due.ix, allowance)
                && ledger.calm(life, window)
            {
                reported = true;
                tally.timed(Should, window, &[due.ix, reached], || {
                    let (name, offset, late) = (life.name(), due.offset, time(allowance));
                    format!("{name} had finished everything below offset {offset} of {queue}, and had not committed that {late} later.")
                });
            }
        }
        let Some(due) = tenure.dues.last() else { continue };
        let last = commits.last().filter(|commit| commit.ix < tenure.held_until);
        if is_reached(due)
            && commits.iter().any(|commit| commit.offset >= due.offset && commit.ix >= due.ix)
        {
            tally.hit(Must);
        } else if let Some(window) =
            ledger.calm_stretch(life, ledger.window(due.ix, tenure.held_until), 2 * allowance)
        {
            tally.timed(Must, window, &[due.ix, last.map_or(NEVER, |commit| commit.ix)], || {
                let (name, offset) = (life.name(), due.offset);
                format!(
                    "{name} finished everything below offset {offset} of {queue} and never committed that. The group \
                     shows a backlog that is none, and a restart repeats finished work."
                )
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
    check: channels,
};

fn channels(ledger: &Ledger, tally: &mut Tally) {
    for tenure in clustering(ledger) {
        let (life, lane) = (ledger.owner(tenure), ledger.lane(tenure));
        let (name, queue) = (life.name(), lane.queue);
        let commits = ledger.commits_of(tenure);
        if let Some(negative) = commits.iter().find(|commit| commit.offset < 0) {
            tally.breach(Should, &[negative.ix], || {
                format!("{name} committed {} for {queue}, which makes the broker forget the group's offset.", negative.offset)
            });
        }
        let committed =
            commits.iter().find(|commit| commit.offset > 0).map_or(NEVER, |commit| commit.ix);
        let known = committed.min(tenure.dues.first().map_or(NEVER, |due| due.ix));
        let pulls = tenure.pulls_in(known.just_after()..tenure.held_until);
        tally.hits(Should, pulls.len());
        let pulls = pulls.iter().take_while(|it| it.ix <= tenure.summary.last_odd_pull);
        for pull in pulls.filter(|it| ledger.is_odd(it)) {
            let window = ledger.window(known, pull.ix);
            let lately = Window { from: window.to.saturating_sub(IDLE), ..window };
            if pull.commits {
                tally.breach(Should, &[pull.ix], || {
                    format!("{name} put a commit on a pull of {queue} to a slave.")
                });
            } else if window.to - window.from > ledger.slack && ledger.calm(life, lately) {
                tally.timed(Should, lately, &[known, pull.ix], || {
                    format!("{name} had an offset for {queue}, and pulled without it. Only the timer commits it now.")
                });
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
    check: monotonic,
};

fn monotonic(ledger: &Ledger, tally: &mut Tally) {
    for tenure in clustering(ledger) {
        let (life, lane) = (ledger.owner(tenure), ledger.lane(tenure));
        let commits = ledger.commits_of(tenure).iter();
        // The previous tenure's last commit may still be on its way.
        let own = commits.filter(|it| {
            tenure.opened == Opened::First || ledger.between(tenure.ix, it.ix) > ledger.slack
        });
        let mut older = own.clone().peekable();
        let mut highest: Option<(Ix, i64)> = None;
        for commit in own.filter(|commit| commit.offset >= 0) {
            while let Some(old) =
                older.next_if(|old| ledger.between(old.ix, commit.ix) > ledger.slack)
            {
                highest = highest
                    .filter(|&(_, offset)| offset > old.offset)
                    .or(Some((old.ix, old.offset)));
            }
            let Some((ix, offset)) = highest else { continue };
            let window =
                Window { from: ledger.at(ix).saturating_sub(IDLE), to: ledger.at(commit.ix) };
            tally.hit(Should);
            if commit.offset < offset && ledger.calm(life, window) {
                tally.timed(Should, ledger.window(ix, commit.ix), &[ix, commit.ix], || {
                    let (name, queue, lower) = (life.name(), lane.queue, commit.offset);
                    format!("{name}'s commit of {queue} fell from {offset} to {lower}, so a restart repeats finished work.")
                });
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
        "A stop returns. It commits each queue that the member holds, and only then unregisters.",
    ),
    legal: &[
        "Listener calls begin or end after the last commit.",
        "The client closes its connection in place of unregistering.",
    ],
    needs: None,
    check: shutdown,
};

fn shutdown(ledger: &Ledger, tally: &mut Tally) {
    for life in &ledger.lives {
        let name = life.name();
        let hung = || {
            ledger.milestones_in(life.ending.just_after()..NEVER).find(|(_, kind)| {
                let Kind::Process { process, change } = kind else { return false };
                *process == life.member.process
                    && !matches!(change, ProcessChange::Paused | ProcessChange::Unpaused)
            })
        };
        if life.stopped == NEVER
            && life.refused == NEVER
            && let Some((ix, Kind::Process { change: ProcessChange::Hung(_), .. })) = hung()
            && ledger.calm(life, ledger.window(life.ending, ix))
            && !ledger
                .calls
                .iter()
                .any(|call| call.ended > ix && ledger.lives[call.life].process == life.process)
        {
            tally.timed(Should, ledger.window(life.ending, ix), &[life.ending, ix], || {
                format!("{name}'s stop never returned.")
            });
        }
        let window = ledger.allowing(life.ending, ledger.between(life.ending, life.stopped));
        if life.stopped == NEVER || life.broadcasting || !ledger.calm(life, window) {
            continue;
        }
        let left = ledger.exchanges_at(&life.unregisters).filter(|it| it.ix > life.ending);
        for tenure in ledger.tenures_of(life).filter(|tenure| tenure.held_until == life.ending) {
            tally.hits(Should, tenure.summary.first_kept.is_some().into());
            let Some(due) = ledger.due_before(tenure, life.ending, ledger.jitter) else { continue };
            let (lane, offset) = (ledger.lane(tenure), due.offset);
            let commit = ledger.commits_since(tenure).iter().find(|commit| commit.offset >= offset);
            let unregistered =
                left.clone().find(|it| *it.server == lane.queue.broker).map_or(NEVER, |it| it.ix);
            match commit {
                None => tally.timed(Should, window, &[due.ix, life.ending, life.stopped], || {
                    format!("{name} stopped without committing offset {offset} of {}, so finished work is repeated.", lane.queue)
                }),
                Some(commit) if commit.ix > unregistered => tally.breach(Should, &[unregistered, commit.ix], || {
                    format!("{name} left the group before it committed {}, so the next owner may read a stale offset.", lane.queue)
                }),
                Some(_) => {}
            }
        }
    }
}
