//! Following an offset that the broker moved or an operator reset.

use super::prelude::*;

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
        let was_moved = ledger.tenures_in(lane).any(|tenure| tenure.summary.was_moved);
        let mut rest = pulls.take_while(|_| was_moved);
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
            .any(|it| it.ix < until && it.ended > told)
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
