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

fn clustering<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = &'l Tenure> {
    ledger.tenures.iter().filter(|tenure| !ledger.owner(tenure).broadcasting)
}

fn no_pass(ledger: &Ledger, tally: &mut Tally) {
    for lane in &ledger.lanes {
        let first = ledger.tenures_in(lane).find_map(|tenure| ledger.kept(tenure).next());
        lane.commits_in(first.map_or(NEVER, |record| record.received)..NEVER)
            .iter()
            .for_each(|_| tally.hit(Must));
        if let Some(commit) = lane.overshoots.first() {
            let pulls =
                ledger.tenures_in(lane).flat_map(|tenure| ledger.exchanges_at(&tenure.pulls));
            let last_reply = pulls.map(Exchange::replied).filter(|&ix| ix < commit.ix).max();
            tally.breach(Must, &[last_reply.unwrap_or(NEVER), commit.ix], || {
                let (name, offset, queue) = (ledger.lives[lane.life].name(), commit.offset, lane.queue);
                format!("{name} committed offset {offset} of {queue}, past records that it had not even received.")
            });
        }
    }
    for record in ledger.records.iter().filter(|record| record.passed != NEVER) {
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
    for tenure in clustering(ledger) {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let (allowance, commits) =
            (commit_allowance(life), ledger.lane(tenure).commits_in(tenure.ix..NEVER));
        let mut reaching = commits.iter().peekable();
        let mut reported = false;
        for due in &tenure.dues {
            while reaching.next_if(|commit| commit.offset < due.offset).is_some() {}
            let reached = reaching.peek().map_or(NEVER, |commit| commit.ix);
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
        if commits.iter().any(|commit| commit.offset >= due.offset && commit.ix >= due.ix) {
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
        let commits = lane.commits_in(tenure.ix..tenure.held_until);
        if let Some(negative) = commits.iter().find(|commit| commit.offset < 0) {
            tally.breach(Should, &[negative.ix], || {
                format!("{name} committed {} for {queue}, which makes the broker forget the group's offset.", negative.offset)
            });
        }
        let committed =
            commits.iter().find(|commit| commit.offset > 0).map_or(NEVER, |commit| commit.ix);
        let known = committed.min(tenure.dues.first().map_or(NEVER, |due| due.ix));
        for exchange in ledger
            .exchanges_at(&tenure.pulls)
            .filter(|it| known < it.ix && it.ix < tenure.held_until)
        {
            let (carries, to_slave) =
                exchange.pull().map_or((false, false), |it| (it.commits, it.of_slave));
            let window = ledger.window(known, exchange.ix);
            let lately = Window { from: window.to.saturating_sub(IDLE), ..window };
            tally.hit(Should);
            if to_slave && carries {
                tally.breach(Should, &[exchange.ix], || {
                    format!("{name} put a commit on a pull of {queue} to a slave.")
                });
            } else if !to_slave
                && !carries
                && window.to - window.from > ledger.slack
                && ledger.calm(life, lately)
            {
                tally.timed(Should, lately, &[known, exchange.ix], || {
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
        let commits = lane.commits_in(tenure.ix..tenure.held_until).iter();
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

pub const MOVED: Clause = Clause {
    id: "offset-moved",
    family: "offset",
    profile: profile::FAULTS,
    title: "The client follows an offset that the broker moved",
    must: Some(
        "After \"offset moved\" (21), the group reads the queue again, and not from beyond the new position.",
    ),
    should: Some(
        "The client commits the new position, or pulls from it next. It also follows a reset that a 4.x broker \
         passes on (220).",
    ),
    legal: &["The client drops the queue, waits 10 s, and takes it up again at a later rebalance."],
    needs: None,
    check: moved,
};

fn moved(ledger: &Ledger, tally: &mut Tally) {
    let is_move = |pull: &Exchange| pull.code() == Some(code::OFFSET_MOVED);
    for lane in &ledger.lanes {
        let pulls = ledger.tenures_in(lane).flat_map(|tenure| ledger.exchanges_at(&tenure.pulls));
        for reset in
            ledger.lives[lane.life].resets.iter().filter(|it| *it.topic == lane.queue.topic)
        {
            let was_held = |it: &Tenure| it.ix < reset.ix && reset.ix <= it.held_until;
            if ledger.tenures_in(lane).any(was_held) && resumes(ledger, tally, lane, reset.ix) {
                follows_reset(ledger, tally, lane, reset);
            }
        }
        let mut previous: Option<&Exchange> = None;
        let mut rest = pulls;
        while let Some(pull) = rest.next() {
            let repeated = previous.replace(pull).is_some_and(is_move);
            let next = rest.clone().next().filter(|next| next.ix > pull.replied());
            if is_move(pull) && !repeated && ledger.surely_heard(pull) {
                follows_move(ledger, tally, lane, pull, next);
            }
        }
    }
}

fn is_other_trouble(trouble: Trouble) -> bool {
    trouble != Trouble::Repositioned
}

/// Judges whether the queue is read again after a move or a reset. Returns whether the member had
/// the queue to itself until then.
fn resumes(ledger: &Ledger, tally: &mut Tally, lane: &Lane, told: Ix) -> bool {
    let (life, queue) = (&ledger.lives[lane.life], lane.queue);
    let readers = || ledger.lives.iter().filter(|other| other.reader() == life.reader());
    let tenures = readers().flat_map(|other| ledger.tenures_on(other, queue));
    let pulls = tenures.flat_map(|it| ledger.exchanges_at(&it.pulls));
    let resumed = pulls
        .filter(|it| it.ix > told && it.code() != Some(code::OFFSET_MOVED))
        .map(|it| it.ix)
        .min();
    let until = resumed.unwrap_or(NEVER).min(life.ending);
    let alone = ledger.lives_of(&life.member.group).all(|other| {
        other.commanded == life.commanded
            || other.ending < life.commanded
            || other.commanded > until
    });
    let routed = || {
        ledger.routes_at(life, &queue.topic, until).all(|route| Share::all(route).contains(queue))
    };
    let is_busy = || {
        ledger
            .tenures_in(lane)
            .flat_map(|it| ledger.calls_of(it))
            .any(|it| ledger.calls[it].ix < until && ledger.calls[it].ended > told)
    };
    resumed.iter().for_each(|_| tally.hit(Must));
    if let Some(window) = ledger.stretch_without(
        life,
        ledger.window(told, until),
        ledger.recovery(life),
        is_other_trouble,
    ) && (alone || life.broadcasting)
        && life.subscribes(&queue.topic, told, until)
        && routed()
        && !(life.orderly && is_busy())
    {
        tally.timed(Must, window, &[told], || {
            format!(
                "the broker moved {}'s offset on {queue}, and it did not read that queue again.",
                life.name()
            )
        });
    }
    alone
}

fn follows_reset(ledger: &Ledger, tally: &mut Tally, lane: &Lane, reset: &Reset) {
    let (life, queue) = (&ledger.lives[lane.life], lane.queue);
    let Some(&(_, to)) = reset.offsets.iter().find(|it| it.0 == *queue) else { return };
    let mut pulls = ledger.tenures_in(lane).flat_map(|tenure| ledger.exchanges_at(&tenure.pulls));
    let window = ledger.allowing(reset.ix, IDLE);
    if lane.commits_in(reset.ix..NEVER).iter().any(|commit| commit.offset == to)
        || pulls.any(|it| it.ix > reset.ix && it.pull().is_some_and(|pull| pull.offset == to))
    {
        tally.hit(Should);
    } else if life.resets.len() == 1
        && !life.broadcasting
        && window.to < ledger.at(life.ending)
        && life.subscribes(&queue.topic, reset.ix, life.ending)
        && !ledger.troubled(life, window, is_other_trouble)
    {
        tally.timed(Should, window, &[reset.ix], || {
            format!("an operator reset {queue} to offset {to}, and {} did not follow.", life.name())
        });
    }
}

fn follows_move(
    ledger: &Ledger,
    tally: &mut Tally,
    lane: &Lane,
    pull: &Exchange,
    next: Option<&Exchange>,
) {
    let (life, queue, told) = (&ledger.lives[lane.life], lane.queue, pull.replied());
    let name = life.name();
    let latest = ledger.tenures_in(lane).rfind(|it| it.ix < told);
    let is_current = |it: &&Tenure| it.held_until >= told && it.ix <= pull.ix;
    let Some(to) = latest.filter(is_current).and(pull.pulled()).map(|it| it.next) else { return };
    let alone = resumes(ledger, tally, lane, told);
    let Some((next, offset)) = next.and_then(|next| Some((next, next.pull()?.offset))) else {
        return;
    };
    let reopened = next.tenure.map(|it| &ledger.tenures[it]).filter(|it| it.ix == next.ix);
    let was_given =
        reopened.is_some_and(|it| ledger.queries(it).any(|query| query.offset() == Some(offset)));
    let committed = lane.commits_in(told..next.ix).iter().any(|commit| commit.offset == to);
    let window = ledger.window(told, next.ix);
    tally.hit(Should);
    if offset > to
        && !was_given
        && pull.pull().is_some_and(|it| it.offset != offset)
        && life.resets.is_empty()
    {
        tally.breach(Must, &[told, next.ix], || {
            format!("{name} was moved to offset {to} of {queue}, and jumped to {offset}.")
        });
    } else if offset != to
        && !committed
        && alone
        && life.subscribes(&queue.topic, told, next.ix)
        && !ledger.troubled(life, window, is_other_trouble)
    {
        tally.timed(Should, window, &[told, next.ix], || {
            format!("{name} was moved to offset {to} of {queue}, and neither committed that nor pulled from there.")
        });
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
        let hung = ledger.milestones_in(life.ending.saturating_add(1)..NEVER).find(|(_, kind)| {
            let Kind::Process { process, change } = kind else { return false };
            *process == life.member.process
                && !matches!(change, ProcessChange::Paused | ProcessChange::Unpaused)
        });
        if let Some((ix, Kind::Process { change: ProcessChange::Hung(_), .. })) = hung
            && life.stopped == NEVER
            && life.refused == NEVER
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
            ledger.kept(tenure).next().iter().for_each(|_| tally.hit(Should));
            let Some(due) = ledger.due_before(tenure, life.ending, ledger.jitter) else { continue };
            let (lane, offset) = (ledger.lane(tenure), due.offset);
            let commit =
                lane.commits_in(tenure.ix..NEVER).iter().find(|commit| commit.offset >= offset);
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
