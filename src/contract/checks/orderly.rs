//! Orderly listeners: one call at a time for each queue, in order.

use super::prelude::*;

/// The default retry limit of a concurrent listener, which an orderly one does not have.
const CONCURRENT_LIMIT: usize = 16;

pub fn orderly<'l>(ledger: &'l Ledger) -> impl Iterator<Item = &'l Tenure> {
    ledger.tenures.iter().filter(|tenure| ledger.owner(tenure).orderly)
}

pub const SEQUENCE: Clause = Clause {
    id: "orderly-sequence",
    family: "orderly",
    profile: profile::ORDERLY,
    title: "Orderly calls come one at a time, in order",
    must: Some(
        "On one queue, calls never overlap and offsets ascend. Nothing starts before all earlier records are finished.",
    ),
    should: None,
    legal: &[
        "A failed batch is repeated, and may have grown.",
        "A new owner goes back to the last commit.",
        "Queues have no order among themselves.",
    ],
    needs: Some(Capability::OrderlyListener),
    check: sequence,
};

fn sequence(ledger: &Ledger, tally: &mut Tally) {
    for tenure in orderly(ledger) {
        let (name, queue) = (ledger.owner(tenure).name(), ledger.queue(tenure));
        tally.hits(Must, ledger.calls_of(tenure).len().saturating_sub(1));
        if !tenure.summary.may_break_order {
            continue;
        }
        let mut previous = None;
        for call in ledger.calls_of(tenure) {
            let earlier: Option<&Call> = previous.replace(call);
            if let Some(earlier) = earlier.filter(|it| it.ended > call.ix) {
                tally.breach(Must, &[earlier.ix, call.ix], || {
                    format!("{name} ran two orderly calls on {queue} at once.")
                });
            }
            if !call.ascends {
                tally.breach(Must, &[call.ix], || {
                    format!(
                        "{name} gave its orderly listener a batch of {queue} that is out of order."
                    )
                });
            }
        }
        for (record, call) in ledger.overtaken(tenure) {
            report_overtaking(ledger, tally, record, call);
        }
    }
}

fn report_overtaking(ledger: &Ledger, tally: &mut Tally, record: &Record, call: &Call) {
    let last = ledger.attempts(record).take_while(|it| it.call.ix < call.ix).last();
    let latest = last.map_or(record.received, |it| {
        if it.call.ended < call.ix { it.call.ended } else { it.call.ix }
    });
    tally.breach(Must, &[latest, call.ix], || {
        let (name, later) = (
            ledger.life_of(record).name(),
            messages(call.delivered.iter().filter_map(|it| it.message)),
        );
        format!(
            "{name} went on to {later} although {} was not finished. The order is broken.",
            ledger.label(record)
        )
    });
}

pub const SUSPEND: Clause = Clause {
    id: "orderly-suspend",
    family: "orderly",
    profile: profile::ORDERLY,
    title: "An orderly failure is retried in place",
    must: Some(
        "A batch that fails, returns null or throws is delivered again before anything later, until `max_retries` is used up. The commit waits for it.",
    ),
    should: Some(
        "The retry comes after the pause that the listener asked for, or else `suspend_time`, kept within 10 ms and 30 s. `reconsumeTimes` rises by one.",
    ),
    legal: &["The count starts again with a new owner."],
    needs: Some(Capability::OrderlyListener),
    check: suspend,
};

/// The record's last failure before an event, and whether that used up its retries.
fn last_failure<'l, 'h>(
    ledger: &'l Ledger<'h>,
    record: &'l Record,
    before: Ix,
) -> Option<(Attempt<'l, 'h>, bool)> {
    let attempts = ledger.attempts(record).take_while(|it| it.call.ended < before);
    let (earlier, attempt) = attempts.enumerate().last().filter(|(_, it)| it.failed)?;
    let retries = (earlier as u64 + record.wire.reconsume_times.max(0) as u64)
        .max(attempt.delivered.reconsume_times.max(0) as u64);
    Some((attempt, ledger.life_of(record).max_retries.is_none_or(|limit| retries >= limit)))
}

/// Reports failed records that the client moved on from, before or after their last retry.
fn report_abandoned(ledger: &Ledger, tally: &mut Tally, tenure: &Tenure, exhausted: bool) {
    let fits = |record, ix| {
        last_failure(ledger, record, ix).is_some_and(|(_, used_up)| used_up == exhausted)
    };
    for (record, call) in ledger.overtaken(tenure) {
        if record.passed == NEVER && fits(record, call.ix) {
            report_overtaking(ledger, tally, record, call);
        }
    }
    ledger
        .passed_in(tenure)
        .filter(|it| fits(it, it.passed))
        .for_each(|it| report_pass(ledger, tally, it));
}

fn suspend(ledger: &Ledger, tally: &mut Tally) {
    for tenure in orderly(ledger) {
        let life = ledger.owner(tenure);
        let name = life.name();
        report_abandoned(ledger, tally, tenure, false);
        for record in ledger.eventful_in(tenure) {
            ledger.attempts(record).filter(|it| it.failed).for_each(|_| tally.hit(Must));
            if let Some(sent) =
                ledger.hand_backs(record, BEGINNING).next().filter(|_| ledger.is_sole_copy(record))
                && let Some((failure, false)) = last_failure(ledger, record, sent.ix)
            {
                tally.breach(Must, &[failure.call.ended, sent.ix], || {
                    let running = ledger.next_call(record, failure.call.ix) < sent.ix;
                    let when = if running { "while its retry ran" } else { "with retries left" };
                    format!("{name} handed {} back to the broker {when}, so later messages overtake it.", ledger.label(record))
                });
            }
            for (failed, again) in pairs(ledger.attempts(record))
                .filter(|(it, again)| it.failed && it.call.ended < again.call.ix)
            {
                let asked = failed
                    .call
                    .outcome
                    .and_then(|it| it.suspend_ms)
                    .or(life.known(Setting::SuspendTime));
                let (pause, gap) = (
                    asked.map_or(0, |it| it.clamp(10, 30_000)),
                    ledger.between(failed.call.ended, again.call.ix),
                );
                let (before, after) =
                    (failed.delivered.reconsume_times, again.delivered.reconsume_times);
                let evidence = [failed.call.ix, failed.call.ended, again.call.ix];
                tally.hit(Should);
                if again.call.ix > tenure.held_until {
                    continue;
                } else if gap + ledger.jitter < pause {
                    tally.breach(Should, &evidence, || {
                        format!(
                            "{name} retried {} after {} in place of {}.",
                            ledger.label(record),
                            time(gap),
                            time(pause)
                        )
                    });
                } else if after != before.saturating_add(1) && !record.was_handed_back() {
                    tally.breach(Should, &evidence, || {
                        format!(
                            "{name} retried {} with reconsumeTimes {after} after {before}.",
                            ledger.label(record)
                        )
                    });
                }
            }
        }
    }
}

pub const MAX_RETRIES: Clause = Clause {
    id: "orderly-max-retries",
    family: "orderly",
    profile: profile::ORDERLY,
    title: "An orderly message is given up only into the dead-letter queue",
    must: Some(
        "When a record has used up `max_retries`, the client hands it to the broker, and moves on only once the broker \
         has accepted it. It does not come back.",
    ),
    should: None,
    legal: &[
        "With no limit set, the queue waits for ever.",
        "If the hand-off fails, retries go on beyond the limit.",
        "Records of one batch are dead-lettered more than once.",
    ],
    needs: Some(Capability::OrderlyListener),
    check: max_retries,
};

/// A 5.x broker retries a full copy whose count is not above the limit, unless the group holds a lock.
fn report_return(ledger: &Ledger, tally: &mut Tally, record: &Record, limit: u64) {
    let life = ledger.life_of(record);
    for sent in ledger.hand_backs(record, BEGINNING).filter(|it| it.accepted() != NEVER) {
        let Request::Send(copy) = sent.request else { continue };
        let is_that_copy = |it: &&Record| {
            it.received > sent.ix
                && it.wire.reconsume_times == copy.reconsume_times
                && ledger.queue_of(it).topic == life.retry_topic
                && ledger.queue_of(it) != ledger.queue_of(record)
        };
        if u64::try_from(copy.reconsume_times) == Ok(limit)
            && let Some(back) = ledger.records_of(copy.message).find(is_that_copy)
            && ledger.lives_of(&life.member.group).all(|it| it.orderly)
        {
            tally.breach(Must, &[sent.ix, back.received], || {
                let (name, record) = (life.name(), ledger.label(record));
                format!("{name} gave up {record} with a retry count of {limit}, which is not above its limit. The broker delivered it again, out of order.")
            });
        }
    }
}

fn max_retries(ledger: &Ledger, tally: &mut Tally) {
    for tenure in orderly(ledger) {
        let life = ledger.owner(tenure);
        report_abandoned(ledger, tally, tenure, true);
        let Some(limit) = life.max_retries else { continue };
        for record in ledger.eventful_in(tenure).filter(|it| it.was_called) {
            report_return(ledger, tally, record, limit);
            let failures = ledger.attempts(record).filter(|it| it.failed);
            if limit == u64::MAX
                && let Some(beyond) = failures.clone().nth(CONCURRENT_LIMIT)
            {
                tally.hit(Must);
                if let Some(sent) = ledger.hand_backs(record, beyond.call.ended).next() {
                    tally.breach(Must, &[beyond.call.ended, sent.ix], || {
                        format!(
                            "{} gave up on {} with no retry limit set.",
                            life.name(),
                            ledger.label(record)
                        )
                    });
                }
            }
            let mut exhausted = failures.skip(
                limit
                    .saturating_sub(record.wire.reconsume_times.max(0) as u64)
                    .try_into()
                    .unwrap_or(usize::MAX),
            );
            let Some(first) = exhausted.next() else { continue };
            tally.hit(Must);
            // One client counts one retry more.
            let Some(third) = exhausted.nth(1).filter(|_| !record.was_handed_back()) else {
                continue;
            };
            let routed =
                ledger.routes_at(life, &life.retry_topic, first.call.ended).next().is_some();
            if routed
                && third.call.ix < tenure.held_until
                && ledger.calm(life, ledger.window(first.call.ix, third.call.ix))
            {
                tally.breach(Must, &[first.call.ended, third.call.ix], || {
                    format!("{} goes on retrying {} beyond its limit of {limit}, so the queue stays blocked.", life.name(), ledger.label(record))
                });
            }
        }
    }
}
