//! Orderly listeners: one call at a time for each queue, in order.

use super::prelude::*;
use super::unfinished::report_passed;
use crate::judge::wording::messages;

/// The default retry limit of a concurrent listener, which an orderly one does not have.
const CONCURRENT_LIMIT: usize = 16;

pub fn orderly<'a>(facts: &'a OffsetFacts) -> impl Iterator<Item = &'a Assignment<'a>> {
    facts.assignments.iter().filter(|assignment| assignment.member.orderly)
}

/// Each record that a later record's call overtook before it was finished, with that call.
fn overtaken<'a>(
    facts: &'a OffsetFacts,
    assignment: &'a Assignment,
) -> Vec<(&'a Record<'a>, &'a Call<'a>)> {
    let (mut waiting, mut overtaken) = (facts.records.kept(assignment).peekable(), Vec::new());
    for &call in &assignment.calls {
        let lowest = call.delivered.iter().map(|it| it.queue_offset).min();
        while let Some(record) = waiting.next_if(|it| Some(it.offset) < lowest) {
            overtaken.extend(
                (!facts.finishes.passable(record).precedes(call.began)).then_some((record, call)),
            );
        }
    }
    overtaken
}

const OVERTAKEN: Variant = Variant::must(
    "overtaken",
    Reorders,
    "{member} went on to {later} although {record} was not finished. The order is broken.",
);

fn overtaking(record: &Record, call: &Call) -> Breach {
    let last = record.attempts.before(call.began).last();
    let last_seen =
        last.map_or(record.received, |it| it.ended().if_before(call.began).unwrap_or(it.began()));
    OVERTAKEN
        .of(record)
        .with("later", messages(call.messages()))
        .citing(events![last_seen, call.began])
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
};

const OVERLAPPED: Variant =
    Variant::must("overlapped", Reorders, "{member} ran two orderly calls on {queue} at once.");
const UNSORTED_BATCH: Variant = Variant::must(
    "unsorted",
    Reorders,
    "{member} gave its orderly listener a batch of {queue} that is out of order.",
);

pub fn sequence(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in orderly(facts) {
        let overtaken = overtaken(facts, assignment);
        let mut previous = None;
        for call in &assignment.calls {
            let earlier = previous.replace(call);
            let running = earlier.filter(|it| it.runs_at(call.began));
            if let Some(running) = running {
                tally.breach(OVERLAPPED.of(assignment).citing(events![running.began, call.began]));
            }
            if !call.ascends() {
                tally.breach(UNSORTED_BATCH.of(assignment).citing(events![call.began]));
            } else if earlier.is_some()
                && running.is_none()
                && overtaken.binary_search_by_key(&call.id, |it| it.1.id).is_err()
            {
                tally.held(Must);
            }
        }
        overtaken.into_iter().for_each(|(record, call)| tally.breach(overtaking(record, call)));
    }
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
};

const GIVEN_UP_EARLY: Variant = Variant::must(
    "given-up-early",
    Reorders,
    "{member} handed {record} back to the broker {when}, so later messages overtake it.",
);
const RETRIED_EARLY: Variant = Variant::should(
    "retried-early",
    Other,
    "{member} retried {record} after {gap} in place of {pause}.",
);
const MISCOUNTED: Variant = Variant::should(
    "miscounted",
    Other,
    "{member} retried {record} with reconsumeTimes {after} after {before}.",
);

/// The record's last call to end before an event, if it failed, and whether that used up its retries.
fn last_failure<'f>(record: &Record<'f>, before: EventId) -> Option<(Attempt<'f>, bool)> {
    let ended = record.attempts.iter().take_while(|it| it.ended().precedes(before));
    let (earlier, &attempt) = ended.enumerate().last().filter(|(_, it)| it.failed())?;
    let counted = earlier as u64 + record.stored.reconsume_times.max(0) as u64;
    let retries = counted.max(attempt.delivered().reconsume_times.max(0) as u64);
    Some((attempt, record.member.max_retries.is_none_or(|limit| retries >= limit)))
}

/// Reports failed records that the client moved on from, before or after their last retry.
fn report_abandoned(
    facts: &OffsetFacts,
    tally: &mut Tally,
    assignment: &Assignment,
    exhausted: bool,
) {
    let fits =
        |record, at| last_failure(record, at).is_some_and(|(_, used_up)| used_up == exhausted);
    for (record, call) in overtaken(facts, assignment) {
        if facts.early_commits.passed(record).is_none() && fits(record, call.began) {
            tally.breach(overtaking(record, call));
        }
    }
    for record in facts.records.kept(assignment) {
        if facts.early_commits.passed(record).is_some_and(|commit| fits(record, commit)) {
            report_passed(facts, tally, record);
        }
    }
}

pub fn suspend(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in orderly(facts) {
        report_abandoned(facts, tally, assignment, false);
        for record in facts.records.kept(assignment) {
            for failed in record.attempts.iter().filter(|it| it.failed()) {
                tally.held_if(Must, record.next_call(failed.ended()).is_some());
            }
            if let Some(send_back) = facts.send_backs.of_record(record).first()
                && let Some((failed, false)) = last_failure(record, send_back.sent)
            {
                let is_retrying = record.next_call(failed.began()).precedes(send_back.sent);
                let when = if is_retrying { "while its retry ran" } else { "with retries left" };
                let is_certain = !send_back.is_ambiguous
                    && !facts.other_candidates(record, send_back.sent).any(Record::was_called);
                tally.breach_if_certain(
                    is_certain,
                    GIVEN_UP_EARLY
                        .of(record)
                        .with("when", when)
                        .citing(events![failed.ended(), send_back.sent]),
                );
            }
            for (&failed, &again) in pairs(record.attempts.iter())
                .filter(|(it, again)| it.failure().precedes(again.began()))
            {
                match flawed_retry(facts, record, failed, again) {
                    Some(breach) => tally
                        .breach_if_certain(!assignment.held_until.precedes(again.began()), breach),
                    None => tally.held(Should),
                }
            }
        }
    }
}

fn flawed_retry(
    facts: &OffsetFacts,
    record: &Record,
    failed: Attempt,
    again: Attempt,
) -> Option<Breach> {
    let asked = failed
        .call
        .outcome
        .and_then(|it| it.suspend_ms)
        .or(record.member.known(Setting::SuspendTime));
    let (pause, gap) = (
        asked.map_or(0, |it| it.clamp(10, 30_000)),
        facts.time.between(failed.ended(), again.began()),
    );
    let (before, after) = (failed.delivered().reconsume_times, again.delivered().reconsume_times);
    let evidence = events![failed.began(), failed.ended(), again.began()];
    if gap + facts.time.jitter < pause {
        return Some(
            RETRIED_EARLY
                .of(record)
                .with_time("gap", gap)
                .with_time("pause", pause)
                .citing(evidence),
        );
    }
    let is_miscounted = after != before.saturating_add(1)
        && facts.send_backs.of_record(record).before(again.began()).is_empty();
    is_miscounted
        .then(|| MISCOUNTED.of(record).with("after", after).with("before", before).citing(evidence))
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
};

const CAME_BACK: Variant = Variant::must(
    "came-back",
    Reorders,
    "{member} gave up {record} with a copy that did not say its {limit} retries were spent. The broker delivered it again, out of order.",
);
const GAVE_UP_WITHOUT_LIMIT: Variant = Variant::must(
    "gave-up-without-limit",
    Reorders,
    "{member} gave up on {record} with no retry limit set.",
);
const RETRIED_BEYOND_LIMIT: Variant = Variant::must(
    "retried-beyond-limit",
    Strands,
    "{member} goes on retrying {record} beyond its limit of {limit}, so the queue stays blocked.",
);

pub fn max_retries(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in orderly(facts) {
        report_abandoned(facts, tally, assignment, true);
        let Some(limit) = assignment.member.max_retries else { continue };
        for record in facts.records.kept(assignment).filter(|it| it.was_called()) {
            stays_given_up(facts, tally, record, limit);
            match limit {
                u64::MAX => never_gives_up(facts, tally, record),
                _ => gives_up(facts, tally, record, limit),
            }
        }
    }
}

/// A 5.x broker retries a fallback send whose count is not above the limit that it states, unless the group holds a lock.
fn stays_given_up(facts: &OffsetFacts, tally: &mut Tally, record: &Record, limit: u64) {
    for accepted in facts.send_backs.of_record(record).iter().filter(|it| it.accepted().is_some()) {
        let Request::Send(copy) = accepted.exchange.request else { continue };
        let is_that_copy = |it: &&Record| {
            it.received > accepted.sent
                && it.stored.reconsume_times == copy.reconsume_times
                && it.queue.topic == record.member.retry_topic
                && it.queue != record.queue
        };
        if u64::try_from(copy.reconsume_times).is_ok_and(|count| count >= limit)
            && copy.max_retries.is_none_or(|stated| copy.reconsume_times <= stated)
            && let Some(back) =
                copy.message.and_then(|it| facts.records.of_message(it).find(is_that_copy))
            && facts.members.of_group(record.member.group()).all(|it| it.orderly)
        {
            tally.breach(
                CAME_BACK
                    .of(record)
                    .with("limit", limit)
                    .citing(events![accepted.sent, back.received]),
            );
        }
    }
}

fn never_gives_up(facts: &OffsetFacts, tally: &mut Tally, record: &Record) {
    let Some(beyond) = record.attempts.iter().filter_map(|it| it.failure()).nth(CONCURRENT_LIMIT)
    else {
        return;
    };
    match facts.send_backs.of_record(record).after(beyond).first() {
        Some(send_back) => {
            tally.breach(GAVE_UP_WITHOUT_LIMIT.of(record).citing(events![beyond, send_back.sent]))
        }
        None => tally.held(Must),
    }
}

fn gives_up(facts: &OffsetFacts, tally: &mut Tally, record: &Record, limit: u64) {
    let (member, retries_left) =
        (record.member, limit.saturating_sub(record.stored.reconsume_times.max(0) as u64));
    let failures = record.attempts.iter().filter(|it| it.failed());
    let mut exhausted = failures.skip(retries_left.try_into().unwrap_or(usize::MAX));
    let Some(last_due) = exhausted.next() else { return };
    let has_tried = !facts.send_backs.of_record(record).is_empty();
    // One client counts one retry more.
    let Some(excess) = exhausted.nth(1).filter(|it| {
        !has_tried
            && facts.metadata.has_route(member, &member.retry_topic, last_due.ended())
            && it.began().precedes(facts.assignments[record.assignment].held_until)
    }) else {
        return tally.held_if(Must, has_tried);
    };
    let excuse = facts
        .faults
        .on(member, RETURNING)
        .during(facts.time.window(last_due.began(), excess.began()));
    tally.breach_unless(
        excuse,
        RETRIED_BEYOND_LIMIT
            .of(record)
            .with("limit", limit)
            .citing(events![last_due.ended(), excess.began()]),
    );
}
