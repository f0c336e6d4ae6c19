//! Following an offset that the broker moved or an operator reset.

use std::cell::LazyCell;
use std::collections::BTreeMap;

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

/// When each reader pulled each queue and was not moved, in order. It is filled as it is asked.
#[derive(Default)]
struct Readings(BTreeMap<usize, Vec<Ix>>);

impl Readings {
    /// The first such pull after an event, by the lane's life or by another that reads for it.
    fn first_after(&mut self, ledger: &Ledger, lane: &Lane, ix: Ix) -> Option<Ix> {
        let pulls = self.0.entry(lane.first_of_reader).or_insert_with(|| {
            let lanes = ledger.lanes.iter().filter(|it| it.first_of_reader == lane.first_of_reader);
            let tenures = lanes.flat_map(|lane| ledger.tenures_in(lane));
            let pulls = tenures.flat_map(|it| &it.pulls);
            let mut pulls: Vec<_> = pulls.filter(|it| !it.is_moved()).map(|it| it.ix).collect();
            pulls.sort_unstable();
            pulls
        });
        pulls.get(pulls.partition_point(|&it| it <= ix)).copied()
    }
}

/// When a lane last pulled at each offset, or committed it.
fn last_visits(ledger: &Ledger, lane: &Lane) -> BTreeMap<i64, Ix> {
    let pulls = ledger.tenures_in(lane).flat_map(|tenure| &tenure.pulls);
    let pulls = pulls.map(|it| (it.offset, it.ix));
    let mut visits = BTreeMap::new();
    for (offset, ix) in pulls.chain(lane.commits.iter().map(|it| (it.offset, it.ix))) {
        visits.entry(offset).and_modify(|last| *last = ix.max(*last)).or_insert(ix);
    }
    visits
}

fn moved(ledger: &Ledger, tally: &mut Tally) {
    let mut readings = Readings::default();
    for lane in &ledger.lanes {
        let visits = LazyCell::new(|| last_visits(ledger, lane));
        for reset in
            ledger.lives[lane.life].resets.iter().filter(|it| *it.topic == lane.queue.topic)
        {
            let was_held =
                ledger.tenure_before(lane, reset.ix).is_some_and(|it| reset.ix <= it.held_until);
            if was_held && resumes(ledger, tally, &mut readings, lane, reset.ix) {
                follows_reset(ledger, tally, lane, reset, &visits);
            }
        }
        if !ledger.tenures_in(lane).any(|tenure| tenure.summary.was_moved) {
            continue;
        }
        let mut previous: Option<&Pull> = None;
        let mut rest =
            ledger.tenures_in(lane).flat_map(|it| it.pulls.iter().map(move |pull| (it, pull)));
        while let Some((tenure, pull)) = rest.next() {
            let repeated = previous.replace(pull).is_some_and(Pull::is_moved);
            let next =
                rest.clone().next().map(|(_, next)| next).filter(|next| next.ix > pull.replied);
            if pull.is_moved() && !repeated && ledger.surely_read(tenure, pull) {
                follows_move(ledger, tally, &mut readings, lane, pull, next);
            }
        }
    }
}

fn is_other_trouble(trouble: Trouble) -> bool {
    trouble != Trouble::Repositioned
}

/// Judges whether the queue is read again after a move or a reset. Returns whether the member had
/// the queue to itself until then.
fn resumes(
    ledger: &Ledger,
    tally: &mut Tally,
    readings: &mut Readings,
    lane: &Lane,
    told: Ix,
) -> bool {
    let (life, queue) = (&ledger.lives[lane.life], lane.queue);
    let resumed = readings.first_after(ledger, lane, told);
    let until = resumed.unwrap_or(NEVER).min(life.ending);
    let alone = until <= life.alone_until;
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

fn follows_reset(
    ledger: &Ledger,
    tally: &mut Tally,
    lane: &Lane,
    reset: &Reset,
    visits: &BTreeMap<i64, Ix>,
) {
    let (life, queue) = (&ledger.lives[lane.life], lane.queue);
    let Some(&(_, to)) = reset.offsets.iter().find(|it| it.0 == *queue) else { return };
    let window = ledger.allowing(reset.ix, IDLE);
    if visits.get(&to).is_some_and(|&ix| ix > reset.ix) {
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
    readings: &mut Readings,
    lane: &Lane,
    pull: &Pull,
    next: Option<&Pull>,
) {
    let (life, queue, told) = (&ledger.lives[lane.life], lane.queue, pull.replied);
    let name = life.name();
    let latest = ledger.tenure_before(lane, told);
    let is_current = |it: &&Tenure| it.held_until >= told && it.ix <= pull.ix;
    let Some(to) = latest.filter(is_current).and(pull.next()) else { return };
    let alone = resumes(ledger, tally, readings, lane, told);
    let Some(next) = next else { return };
    let offset = next.offset;
    let reopened = ledger.tenure_before(lane, next.ix.just_after()).filter(|it| it.ix == next.ix);
    let was_given =
        reopened.is_some_and(|it| ledger.queries(it).any(|query| query.offset() == Some(offset)));
    let committed = lane.commits_in(told..next.ix).iter().any(|commit| commit.offset == to);
    let window = ledger.window(told, next.ix);
    tally.hit(Should);
    if offset > to && !was_given && pull.offset != offset && life.resets.is_empty() {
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
