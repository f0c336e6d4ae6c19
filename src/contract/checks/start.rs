//! Where a member starts to read a queue.

use super::prelude::*;
use crate::scenario::StartFrom;

pub const POSITION: Clause = Clause {
    id: "start-position",
    family: "start",
    profile: profile::CORE,
    title: "A queue starts at its stored offset, or else where the consumer asked",
    must: Some(
        "A stored offset always wins. Without one, `first` starts at 0, `last` at the queue's end and `timestamp` \
         where the broker finds that time. A retry queue starts at 0, or with `timestamp` at its end.",
    ),
    should: None,
    legal: &[
        "The broker gives a new group offset 0 on a young queue, so `last` reads from the beginning.",
        "A start at the end is not committed before the first completion or empty reply.",
    ],
    needs: None,
    check: position,
};

fn position(ledger: &Ledger, tally: &mut Tally) {
    for tenure in ledger.each_opening() {
        let (life, queue, start) = (ledger.owner(tenure), ledger.queue(tenure), tenure.start);
        let name = life.name();
        let asked = ledger.queries(tenure).filter(|it| it.asks_stored());
        let stored = asked.clone().filter(|it| it.replied() < tenure.ix && it.offset().is_some());
        if life.broadcasting {
            if life.previous.is_none() && tenure.opened == Opened::First {
                unstored_position(ledger, tally, tenure);
            }
        } else if stored.clone().any(|it| it.offset() == Some(start)) {
            tally.hit(Must);
        } else if ledger.told_nothing_stored(tenure) {
            unstored_position(ledger, tally, tenure);
        } else if let Some(query) =
            asked.clone().next_back().filter(|it| it.offset().is_some() && ledger.surely_heard(it))
        {
            if tenure.opened == Opened::AfterMove || !life.resets.is_empty() {
                continue;
            }
            tally.breach(Must, &[query.replied(), tenure.ix], || {
                let stored = query.offset().unwrap_or(0);
                let effect = if start > stored { "Everything between is skipped" } else { "Finished work is repeated" };
                format!("the group's offset on {queue} is {stored}, and {name} started at {start}. {effect}.")
            });
        } else if asked.count() == 0 && tenure.opened != Opened::AfterMove && life.resets.is_empty()
        {
            tally.breach(Must, &[tenure.ix], || format!("{name} opened {queue} at offset {start} without asking for the group's stored offset."));
        }
    }
}

fn unstored_position(ledger: &Ledger, tally: &mut Tally, tenure: &Tenure) {
    let (life, queue, start) = (ledger.owner(tenure), ledger.queue(tenure), tenure.start);
    let Some(from) = life.start_from else { return };
    let answers = |kind| {
        ledger.queries(tenure).filter(move |it| it.kind == Some(kind) && it.offset() == Some(start))
    };
    let answered = |kind| answers(kind).next().is_some();
    let (is_right, place) = match (from, queue.is_retry()) {
        (StartFrom::First, _) | (StartFrom::Last, true) => {
            (start == 0 || answered(RequestKind::MinOffset), "its beginning")
        }
        (StartFrom::Last, false) => (answered(RequestKind::MaxOffset), "its end"),
        // The beginning of a retry queue loses nothing.
        (StartFrom::Timestamp, true) => (start == 0 || answered(RequestKind::MaxOffset), "its end"),
        (StartFrom::Timestamp, false) => {
            let fits = |query: &Exchange| {
                let Request::SearchOffset { ago_ms, .. } = *query.request else { return false };
                let due = life
                    .known(Setting::StartLookback)
                    .map(|it| it..it + ledger.between(life.commanded, query.ix));
                due.is_none_or(|due| {
                    (due.start as i64 - IDLE as i64..=(due.end + IDLE) as i64).contains(&ago_ms)
                })
            };
            (answers(RequestKind::SearchOffset).any(fits), "the time that it was given")
        }
    };
    tally.hit(Must);
    if !is_right {
        let evidence: Vec<_> = ledger
            .queries(tenure)
            .rev()
            .take(2)
            .flat_map(|it| [it.ix, it.replied()])
            .chain([tenure.ix])
            .collect();
        tally.breach(Must, &evidence, || format!("with no stored offset, {} must start {queue} at {place}. It started at offset {start}.", life.name()));
    }
}

pub const QUERY_ERROR: Clause = Clause {
    id: "start-query-error",
    family: "start",
    profile: profile::FAULTS,
    title: "A failed offset query does not mean a new group",
    must: Some(
        "Only \"nothing stored\" (22) means that. After any other error, or no answer, the queue stays unopened until a query succeeds.",
    ),
    should: None,
    legal: &["The queue waits for the next rebalance."],
    needs: None,
    check: query_error,
};

fn query_error(ledger: &Ledger, tally: &mut Tally) {
    let failed =
        |query: &&Exchange| !matches!(query.code(), Some(code::SUCCESS | code::NOTHING_STORED));
    for lane in ledger.lanes.iter().filter(|lane| !ledger.lives[lane.life].broadcasting) {
        let life = &ledger.lives[lane.life];
        let queries = ledger.exchanges_at(&lane.queries).filter(|it| it.asks_stored());
        queries
            .filter(failed)
            .filter(|it| {
                it.faulted || it.replied() != NEVER || ledger.between(it.ix, life.ending) > DRIFT
            })
            .for_each(|_| tally.hit(Must));
        for tenure in ledger.tenures_in(lane) {
            let asked = ledger.queries(tenure).filter(|it| it.asks_stored());
            let Some(last) =
                asked.clone().next_back().filter(|it| failed(it) || it.replied() > tenure.ix)
            else {
                continue;
            };
            if ledger.told_nothing_stored(tenure)
                || asked
                    .clone()
                    .any(|it| it.offset() == Some(tenure.start) && it.replied() < tenure.ix)
            {
                continue;
            }
            let answered = if last.replied() < tenure.ix { last.replied() } else { NEVER };
            tally.breach(Must, &[last.ix, answered, tenure.ix], || {
                let (name, queue, start) = (life.name(), lane.queue, tenure.start);
                format!("{name} could not learn the group's offset on {queue}, and started at {start} as if the group were new.")
            });
        }
    }
}
