//! The sweep that sends back messages whose listener has outrun the consume timeout.

use std::collections::BTreeSet;

use super::prelude::*;

/// The most records that one sweep takes from one queue.
const SWEEP_LIMIT: usize = 16;

const SWEEP_LEVEL: i32 = 3;

/// A record's hand-backs that came while no listener had returned it.
fn sweeps<'l, 'h>(
    ledger: &'l Ledger<'h>,
    record: &'l Record,
) -> impl Iterator<Item = &'l Exchange<'h>> + Clone {
    ledger
        .all_hand_backs(record)
        .iter()
        .filter(|&&it| ledger.is_sweep(it))
        .map(|it| &ledger.exchanges[it.exchange])
}

/// Each record of a tenure, with the earliest and the latest time at which it became the lowest.
fn heads<'l, 'h>(
    ledger: &'l Ledger<'h>,
    tenure: &'l Tenure,
) -> impl Iterator<Item = (&'l Record, Ix, Ix)> {
    ledger.kept(tenure).scan((BEGINNING, BEGINNING), |(earliest, latest), record| {
        let item = (record, record.received.max(*earliest), record.received.max(*latest));
        // A batch leaves the cache only when its call has ended and its failures are handed back.
        let batch =
            ledger.attempts(record).next_back().filter(|it| it.call.ended <= record.surely_settled);
        let mate = batch
            .filter(|it| it.call.delivered.len() > 1)
            .and_then(|it| ledger.batch(it.call).next_back()?);
        let mate = mate.map_or(BEGINNING, |it| it.surely_settled);
        (*earliest, *latest) =
            (record.settled.max(*earliest), record.surely_settled.max(mate).max(*latest));
        Some(item)
    })
}

pub const SWEEP: Clause = Clause {
    id: "expiry-sweep",
    family: "expiry",
    profile: profile::CORE,
    title: "A hung message is sent back after the consume timeout",
    must: None,
    should: Some(
        "Once in each `consume_timeout`, a concurrent client looks at each queue's lowest unfinished record. If its \
         call began longer ago than that, it is sent back at delay level 3, and the next record is looked at.",
    ),
    legal: &[
        "A hung record leaves between one and two timeouts after its call began.",
        "An overdue record waits behind a younger one.",
        "The listener is not interrupted, and a late success does not cancel the copy.",
        "An orderly listener is never swept, and a broadcasting one need not be.",
    ],
    needs: Some(Capability::Expiry),
    check: sweep,
};

fn sweep(ledger: &Ledger, tally: &mut Tally) {
    for tenure in &ledger.tenures {
        let life = ledger.owner(tenure);
        let records = tenure.summary.was_swept.then(|| heads(ledger, tenure)).into_iter().flatten();
        for (record, may_be_head, _) in records.filter(|(record, ..)| record.was_called) {
            let Some(swept) = sweeps(ledger, record).find(|it| it.ix > ledger.first_call(record))
            else {
                continue;
            };
            let (began, level) =
                (ledger.first_call(record), swept.send_back_level().unwrap_or(SWEEP_LEVEL));
            let failed_before =
                ledger.attempts(record).any(|it| it.failed && it.call.ended < swept.ix);
            let sole_copy = ledger.is_sole_copy(record);
            tally.hit(Should);
            let flaw = if failed_before || !sole_copy {
                continue;
            } else if life.orderly {
                "although its listener is orderly".into()
            } else if !ledger.may_expire(record, swept.ix) {
                format!(
                    "after only {}, before the consume timeout",
                    time(ledger.between(began, swept.ix))
                )
            } else if level != SWEEP_LEVEL {
                format!("at delay level {level} in place of {SWEEP_LEVEL}")
            } else if may_be_head > swept.ix {
                "while a lower record was still unfinished".into()
            } else {
                continue;
            };
            tally.timed(Should, ledger.window(began, swept.ix), &[began, swept.ix], || {
                format!("{} sent back the running {} {flaw}.", life.name(), ledger.label(record))
            });
        }
        if let Some(timeout) = life
            .known(Setting::ConsumeTimeout)
            .filter(|&timeout| life.orderly && tenure.summary.longest_call > timeout)
        {
            ledger
                .calls_of(tenure)
                .filter(|it| ledger.between(it.ix, it.ended.min(tenure.held_until)) > 2 * timeout)
                .for_each(|_| tally.hit(Should));
        }
        if let Some(missed) = missed_sweep(ledger, tenure) {
            report_missed(ledger, tally, &missed);
        }
    }
}

struct Missed<'l> {
    record: &'l Record,
    began: Ix,
    /// The sweep that stopped short of it, if one did.
    short_sweep: Ix,
    window: Window,
}

fn report_missed(ledger: &Ledger, tally: &mut Tally, missed: &Missed) {
    tally.timed(Should, missed.window, &[missed.began, missed.short_sweep], || {
        let (name, record) = (ledger.life_of(missed.record).name(), ledger.label(missed.record));
        let age = time(missed.window.to.saturating_sub(ledger.at(missed.began)));
        let why = if missed.short_sweep == NEVER {
            "no sweep took it"
        } else {
            "a sweep stopped short of it"
        };
        format!(
            "{name}'s listener had held {record} for {age}, and {why}. It pins the queue's offset."
        )
    });
}

/// When the tenure's records were handed back, in order.
fn hand_backs_of(ledger: &Ledger, tenure: &Tenure) -> Vec<Ix> {
    let sent = ledger.eventful_in(tenure).flat_map(|record| ledger.hand_backs(record, BEGINNING));
    let mut sent: Vec<_> = sent.map(|it| it.ix).collect();
    sent.sort_unstable();
    sent
}

/// The first hung head of a tenure that a sweep should have taken, and did not.
fn missed_sweep<'l, 'h>(ledger: &'l Ledger<'h>, tenure: &'l Tenure) -> Option<Missed<'l>> {
    let life = ledger.owner(tenure);
    let timeout = life
        .known(Setting::ConsumeTimeout)
        .filter(|&timeout| life.sends_back() && tenure.summary.longest_call > timeout)?;
    // One sweep goes through the queues in turn, with a round trip for each record.
    let duration = DRIFT + (life.lanes.len() * SWEEP_LIMIT) as Ms * 2 * ledger.jitter;
    let sent = hand_backs_of(ledger, tenure);
    // How many hand-backs the sweep that made `last` can have made, at the most.
    let sent_back_by = |last| {
        sent.partition_point(|&ix| ix <= last)
            .saturating_sub(sent.partition_point(|&ix| ledger.between(ix, last) >= timeout / 2))
    };
    let mut streak: Vec<Ix> = Vec::new();
    for (record, _, head) in heads(ledger, tenure).take_while(|&(_, _, head)| head != NEVER) {
        let first = ledger.attempts(record).next().filter(|_| !record.has_lookalike);
        let Some(call) = first.map(|it| it.call) else { continue };
        let taken = ledger.hand_backs(record, BEGINNING).next().map_or(NEVER, |it| it.ix);
        let until = call.ended.min(taken).min(tenure.held_until);
        let overdue = |ix| ledger.between(call.ix, ix) > timeout + ledger.slack;
        let in_reach = streak.first().is_some_and(|&first| overdue(first))
            && streak.len() < SWEEP_LIMIT
            && timeout > 2 * duration;
        let (short_sweep, window) = match streak.last() {
            Some(&last)
                if in_reach
                    && last < head
                    && ledger.between(last, head) <= ledger.slack
                    && sent_back_by(last) < SWEEP_LIMIT =>
            {
                (last, ledger.allowing(head, duration))
            }
            _ => {
                let from = ledger.at(head).max(ledger.at(call.ix) + timeout);
                (NEVER, Window { from, to: from + timeout + duration + ledger.slack })
            }
        };
        let calm_from = window.from.saturating_sub(timeout);
        if window.to < ledger.at(until) && ledger.calm(life, Window { from: calm_from, ..window }) {
            return Some(Missed { record, began: call.ix, short_sweep, window });
        }
        if streak.last().is_some_and(|&last| ledger.between(last, taken) > timeout / 2) {
            streak.clear();
        }
        // The sweep also takes records that wait for a retry in place, or that return meanwhile.
        streak.extend(
            ledger
                .hand_backs(record, BEGINNING)
                .filter(|it| ledger.may_expire(record, it.ix))
                .map(|it| it.ix),
        );
        if taken > call.ended {
            streak.clear();
        }
    }
    None
}

pub const BOUND: Clause = Clause {
    id: "expiry-bound",
    family: "expiry",
    profile: profile::CORE,
    title: "One sweep takes at most 16 messages from a queue",
    must: None,
    should: Some("One sweep sends back at most 16 records of each queue."),
    legal: &[
        "Forty hung records need three sweeps.",
        "This 16 has nothing to do with the retry limit.",
    ],
    needs: Some(Capability::Expiry),
    check: bound,
};

fn bound(ledger: &Ledger, tally: &mut Tally) {
    for life in &ledger.lives {
        let Some(timeout) = life.known(Setting::ConsumeTimeout) else { continue };
        if !ledger.tenures_of(life).any(|tenure| tenure.summary.was_swept) {
            continue;
        }
        let records = ledger.tenures_of(life).flat_map(|tenure| ledger.eventful_in(tenure));
        let mut swept: Vec<_> = records
            .flat_map(|record| {
                ledger
                    .all_hand_backs(record)
                    .iter()
                    .map(move |&it| (it.ix, record, ledger.is_sweep(it)))
            })
            .filter(|&(ix, record, _)| ledger.may_expire(record, ix))
            .collect();
        swept.sort_by_key(|&(ix, ..)| ix);
        // A sweep that follows a silence began on its timer, so the next is a timeout away.
        for burst in swept.chunk_by(|a, b| ledger.between(a.0, b.0) <= ledger.slack) {
            let start = burst[0].0;
            let in_sweep = burst
                .iter()
                .take_while(|&&(ix, ..)| ledger.between(start, ix) + ledger.slack < timeout);
            let running =
                in_sweep.filter_map(|&(ix, record, is_sweep)| is_sweep.then_some((ix, record)));
            for tenure in running.clone().map(|(_, record)| record.tenure).collect::<BTreeSet<_>>()
            {
                let mut taken: Vec<_> =
                    running.clone().filter(|(_, record)| record.tenure == tenure).collect();
                taken.dedup_by_key(|(_, record)| record.wire.offset);
                if taken.len() == SWEEP_LIMIT {
                    tally.hit(Should);
                }
                let (Some(&(excess, record)), Some(&(last, _))) =
                    (taken.get(SWEEP_LIMIT), taken.last())
                else {
                    continue;
                };
                let window = ledger.window(start, excess);
                if ledger.calm(life, Window { from: window.from.saturating_sub(timeout), ..window })
                {
                    tally.timed(Should, window, &[taken[0].0, excess, last], || {
                        let (name, count, queue) = (life.name(), taken.len(), ledger.queue_of(record));
                        format!("{name} sent back {count} hung messages of {queue} in one sweep. The limit is {SWEEP_LIMIT}.")
                    });
                }
            }
        }
    }
}

pub const SEND_BACK_FAILS: Clause = Clause {
    id: "expiry-send-back-fails",
    family: "expiry",
    profile: profile::FAULTS,
    title: "A hung message that cannot be sent back is kept",
    must: Some(
        "If the broker accepts neither a sweep's send-back nor a full copy, the commit stays below the record.",
    ),
    should: None,
    legal: &["The sweep tries the same record up to 16 times in a row."],
    needs: Some(Capability::Expiry),
    check: send_back_fails,
};

fn send_back_fails(ledger: &Ledger, tally: &mut Tally) {
    for record in ledger.swept() {
        let Some(refused) = sweeps(ledger, record).find(|it| it.accepted() == NEVER) else {
            continue;
        };
        tally.hit(Must);
        if refused.ix < record.passed && record.passed != NEVER {
            report_pass(ledger, tally, record);
        }
    }
}

pub const HEAD_NOT_STARTED: Clause = Clause {
    id: "expiry-head-not-started",
    family: "expiry",
    profile: profile::CORE,
    title: "A message that waits for a thread does not expire",
    must: None,
    should: Some(
        "A sweep leaves a record alone that has not reached the listener, and later sweeps still happen.",
    ),
    legal: &["A full copy carries its old start time, and may be swept while it waits."],
    needs: Some(Capability::Expiry),
    check: head_not_started,
};

fn head_not_started(ledger: &Ledger, tally: &mut Tally) {
    for life in ledger.lives.iter().filter(|life| !life.orderly) {
        let Some(timeout) = life.known(Setting::ConsumeTimeout) else { continue };
        let sweeps_by = |ix| ledger.between(life.commanded, ix) / timeout.max(1);
        let mut met_waiting = NEVER;
        let waiting = ledger.tenures_of(life).filter(|tenure| tenure.summary.longest_wait > 0);
        for (record, head, _) in waiting.flat_map(|tenure| heads(ledger, tenure)) {
            let waits_until = ledger.first_call(record).min(ledger.tenure_of(record).held_until);
            let behind_swept = ledger.between(record.received, waits_until) > timeout;
            if head < waits_until && sweeps_by(head) < sweeps_by(waits_until) || behind_swept {
                tally.hit(Should);
                met_waiting = met_waiting.min(record.received);
            }
        }
        let swept = ledger.tenures_of(life).filter(|tenure| tenure.summary.was_swept);
        for record in swept.flat_map(|tenure| ledger.eventful_in(tenure)) {
            let began = ledger.first_call(record);
            if let Some(swept) = ledger
                .hand_backs(record, BEGINNING)
                .next()
                .filter(|it| it.ix < began && !record.started && !record.has_lookalike)
            {
                tally.breach(Should, &[record.received, swept.ix, began], || {
                    format!(
                        "{} sent back {} as expired while it still waited for a thread.",
                        life.name(),
                        ledger.label(record)
                    )
                });
            }
        }
        if met_waiting != NEVER {
            let mut missed =
                ledger.tenures_of(life).filter_map(|tenure| missed_sweep(ledger, tenure));
            missed
                .find(|it| ledger.at(met_waiting) < it.window.to)
                .iter()
                .for_each(|it| report_missed(ledger, tally, it));
        }
    }
}

pub const LATE_RESULT: Clause = Clause {
    id: "expiry-late-result",
    family: "expiry",
    profile: profile::CORE,
    title: "A failure after expiry is not sent back twice",
    must: None,
    should: Some(
        "A failure that a listener returns after the sweep has sent its record back is ignored.",
    ),
    legal: &["A listener that returns during the sweep causes a second send-back."],
    needs: Some(Capability::Expiry),
    check: late_result,
};

fn late_result(ledger: &Ledger, tally: &mut Tally) {
    for record in ledger.swept() {
        let Some(failed) =
            ledger.attempts(record).next_back().filter(|it| it.failed).map(|it| it.call)
        else {
            continue;
        };
        let long_before = |it: &&Exchange| {
            it.accepted() < failed.ended
                && ledger.between(it.replied(), failed.ended) > ledger.jitter
        };
        let mut accepted =
            sweeps(ledger, record).filter(|it| it.ix > failed.ix).filter(long_before);
        let Some(swept) = accepted.find(|it| ledger.surely_heard(it)) else { continue };
        tally.hit(Should);
        if let Some(again) = ledger.hand_backs(record, failed.ended).find(|it| !it.is_guessed)
            && ledger.is_sole_copy(record)
        {
            tally.timed(Should, ledger.window(swept.ix, again.ix), &[swept.ix, swept.replied(), failed.ended, again.ix], || {
                let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
                format!("{name} sent {record} back when it expired, and again when its listener failed. One delivery made two retries.")
            });
        }
    }
}
