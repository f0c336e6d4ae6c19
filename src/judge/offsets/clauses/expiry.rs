//! The sweep that sends back messages whose listener has outrun the consume timeout.

use std::collections::BTreeMap;

use super::prelude::*;
use super::unfinished::report_passed;

/// The most records that one sweep takes from one queue.
const SWEEP_LIMIT: usize = 16;

const SWEEP_LEVEL: i32 = 3;

/// A record, with the bounds on when it became the lowest in its cache.
struct Head<'a> {
    record: &'a Record<'a>,
    earliest: Option<EventId>,
    latest: Option<EventId>,
}

fn heads<'a>(facts: &'a OffsetFacts, assignment: &'a Assignment) -> impl Iterator<Item = Head<'a>> {
    let opened = Some(assignment.opened);
    facts.records.kept(assignment).scan((opened, opened), |(earliest, latest), record| {
        let received = record.received;
        let head = Head {
            record,
            earliest: received.or_later(*earliest),
            latest: received.or_later(*latest),
        };
        // A batch leaves the cache only when its call has ended and its failures are sent back.
        let finished = facts.finishes.latest(record);
        let last_of_batch = record.attempts.last().filter(|it| !finished.precedes(it.ended()));
        let last_of_batch =
            last_of_batch.and_then(|it| facts.records.batch(it.call).next_back()?);
        *earliest = earliest.or_later(facts.finishes.earliest(record));
        *latest = latest
            .or_later(finished)
            .or_later(facts.finishes.latest(last_of_batch.unwrap_or(record)));
        Some(head)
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
};

const SWEPT_ORDERLY: Variant = Variant::should(
    "orderly",
    Reorders,
    "{member} sent back the running {record} although its listener is orderly.",
);
const SWEPT_EARLY: Variant = Variant::should(
    "early",
    Repeats,
    "{member} sent back the running {record} after only {age}, before the consume timeout.",
);
const SWEPT_AT_WRONG_LEVEL: Variant = Variant::should(
    "wrong-level",
    Other,
    "{member} sent back the running {record} at delay level {level} in place of 3.",
);
const SWEPT_OUT_OF_TURN: Variant = Variant::should(
    "out-of-turn",
    Repeats,
    "{member} sent back the running {record} while a lower record was still unfinished.",
);
const NEVER_SWEPT: Variant = Variant::should(
    "missed",
    Strands,
    "{member}'s listener had held {record} for {age}, and no sweep took it. It pins the queue's offset.",
);
const SWEEP_STOPPED_SHORT: Variant = Variant::should(
    "stopped-short",
    Strands,
    "{member}'s listener had held {record} for {age}, and a sweep stopped short of it. It pins the queue's offset.",
);

pub fn sweep(facts: &OffsetFacts, tally: &mut Tally) {
    for assignment in facts.assignments.iter() {
        heads(facts, assignment).for_each(|head| judge_swept(facts, tally, &head));
        let member = assignment.member;
        if let Some(timeout) = member.known(Setting::ConsumeTimeout).filter(|_| member.orderly) {
            let lasted =
                |it: &Call| facts.time.between(it.began, it.ended.or_sooner(assignment.held_until));
            let is_left_alone = |it: &Call| {
                facts
                    .records
                    .batch(it)
                    .flatten()
                    .all(|it| facts.send_backs.sweeps(it).next().is_none())
            };
            tally.held_times(
                Should,
                assignment
                    .calls
                    .iter()
                    .filter(|it| lasted(it) > 2 * timeout && is_left_alone(it))
                    .count(),
            );
        }
        for (excuse, breach) in missed_sweeps(facts, assignment) {
            tally.breach_unless(excuse, breach);
        }
    }
}

fn judge_swept(facts: &OffsetFacts, tally: &mut Tally, &Head { record, earliest, .. }: &Head) {
    let began = record.first_call();
    let Some(swept) = facts.send_backs.sweeps(record).find(|it| began.precedes(it.sent)) else {
        return;
    };
    let level = swept.delay_level().unwrap_or(SWEEP_LEVEL);
    let variant = match () {
        () if record.member.orderly => SWEPT_ORDERLY,
        () if !facts.records.may_expire(record, swept.sent) => SWEPT_EARLY,
        () if level != SWEEP_LEVEL => SWEPT_AT_WRONG_LEVEL,
        () if swept.sent.precedes(earliest) => SWEPT_OUT_OF_TURN,
        () => return tally.held(Should),
    };
    // The send-back may be a late one of an earlier failure, or belong to another candidate.
    let is_certain = !record.attempts.iter().any(|it| it.failure().precedes(swept.sent))
        && facts.other_candidates(record, swept.sent).next().is_none();
    let window = facts.time.window(began, swept.sent);
    let breach = variant.of(record).with_time("age", window.length()).with("level", level);
    tally.breach_if_certain(is_certain, breach.citing(events![began, swept.sent]).timed(window));
}

/// The hung heads of an assignment that a sweep should have taken and did not, up to the first with no excuse.
fn missed_sweeps(facts: &OffsetFacts, assignment: &Assignment) -> Vec<(Option<Excuse>, Breach)> {
    let (time, member, mut missed) = (facts.time, assignment.member, Vec::new());
    let outran = |&timeout: &Ms| {
        assignment.calls.iter().any(|call| time.between(call.began, call.ended) > timeout)
    };
    let Some(timeout) =
        member.known(Setting::ConsumeTimeout).filter(|_| member.sends_back()).filter(outran)
    else {
        return missed;
    };
    let excuses = facts.faults.on(member, RETURNING);
    let sent = facts.records.kept(assignment).flat_map(|it| facts.send_backs.of_record(it));
    let mut sent: Vec<_> = sent.map(|it| it.sent).collect();
    sent.sort_unstable();
    // How many send-backs the sweep that made `last` can have made, at the most.
    let sent_back_by = |last| {
        let earlier = sent.partition_point(|&it| time.between(it, last) >= timeout / 2);
        sent.through(last).len().saturating_sub(earlier)
    };
    // The send-backs of the sweep that is under way.
    let mut streak: Vec<EventId> = Vec::new();
    for Head { record, latest, .. } in heads(facts, assignment) {
        let Some(head) = latest else { break };
        let Some(call) =
            record.attempts.first().filter(|_| !record.has_lookalike).map(|it| it.call)
        else {
            continue;
        };
        let send_backs = facts.send_backs.of_record(record);
        let taken = send_backs.first().map(|it| it.sent);
        let until = time.at(call.ended.or_sooner(taken).or_sooner(assignment.held_until));
        if until > time.at(call.began) + timeout {
            // One sweep goes through the queues in turn, with a round trip for each record.
            let duration =
                DRIFT + (facts.queues_around(member, head) * SWEEP_LIMIT) as Ms * 2 * time.jitter;
            let was_overdue = streak
                .first()
                .is_some_and(|&first| time.between(call.began, first) > timeout + time.slack);
            let stopped_short = streak.last().copied().filter(|&last| {
                was_overdue
                    && timeout > 2 * duration
                    && last < head
                    && time.between(last, head) <= time.slack
                    && streak.len().max(sent_back_by(last)) < SWEEP_LIMIT
            });
            let due = time.at(head).max(time.at(call.began) + timeout);
            let (variant, window) = match stopped_short {
                Some(_) => (SWEEP_STOPPED_SHORT, time.allowing(head, duration)),
                None => {
                    (NEVER_SWEPT, Window { from: due, to: due + timeout + duration + time.slack })
                }
            };
            if window.to < until {
                let excuse = excuses.during(window.with_lead(timeout));
                // After an excuse, a later sweep must take the record.
                let (variant, window, excuse) =
                    match excuses.wait(Window { from: due, to: until }, 2 * timeout + duration) {
                        Wait::Overdue(stretch) if excuse.is_some() => (NEVER_SWEPT, stretch, None),
                        _ => (variant, window, excuse),
                    };
                let breach = variant
                    .of(record)
                    .with_time("age", window.to.saturating_sub(time.at(call.began)));
                missed.push((
                    excuse,
                    breach.citing(events![call.began, stopped_short]).timed(window),
                ));
                if excuse.is_none() {
                    break;
                }
            }
        }
        if streak.last().is_some_and(|&last| time.between(last, taken) > timeout / 2) {
            streak.clear();
        }
        // The sweep also takes records that wait for a retry in place, or that return meanwhile.
        streak.extend(
            send_backs.iter().map(|it| it.sent).filter(|&it| facts.records.may_expire(record, it)),
        );
        if call.ended.precedes(taken) {
            streak.clear();
        }
    }
    missed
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
};

const TOO_MANY: Variant = Variant::should(
    "too-many",
    Other,
    "{member} sent back {count} hung messages of {queue} in one sweep. The limit is 16.",
);

pub fn bound(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for member in facts.members.iter() {
        let Some(timeout) = member.known(Setting::ConsumeTimeout) else { continue };
        let records = facts.assignments.of(member).flat_map(|it| facts.records.kept(it));
        let send_backs = records.flat_map(|record| {
            facts.send_backs.of_record(record).iter().map(move |it| (it, record))
        });
        let mut expired: Vec<_> =
            send_backs.filter(|(it, record)| facts.records.may_expire(record, it.sent)).collect();
        expired.sort_by_key(|(it, _)| it.sent);
        // A sweep that follows a silence began on its timer, so the next is a timeout away.
        for burst in expired.chunk_by(|a, b| time.between(a.0.sent, b.0.sent) <= time.slack) {
            let start = burst[0].0.sent;
            let in_sweep = burst
                .iter()
                .take_while(|(it, _)| time.between(start, it.sent) + time.slack < timeout);
            let mut by_assignment = BTreeMap::<_, Vec<_>>::new();
            for &(send_back, record) in in_sweep.filter(|(it, _)| it.is_sweep()) {
                by_assignment.entry(record.assignment).or_default().push((send_back.sent, record));
            }
            for (assignment, mut taken) in by_assignment {
                taken.dedup_by_key(|(_, record)| record.offset);
                tally.held_times(Should, (taken.len() == SWEEP_LIMIT).into());
                let Some(&(excess, _)) = taken.get(SWEEP_LIMIT) else { continue };
                let window = time.window(start, excess);
                let excuse = facts.faults.on(member, RETURNING).during(window.with_lead(timeout));
                let evidence = events![taken[0].0, excess, taken.last().map(|it| it.0)];
                let breach = TOO_MANY.of(&facts.assignments[assignment]).with("count", taken.len());
                tally.breach_unless(excuse, breach.citing(evidence).timed(window));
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
        "If the broker accepts neither a sweep's send-back nor a fallback send, the commit stays below the record.",
    ),
    should: None,
    legal: &["The sweep tries the same record up to 16 times in a row."],
    needs: Some(Capability::Expiry),
};

pub fn send_back_fails(facts: &OffsetFacts, tally: &mut Tally) {
    for record in facts.records.iter() {
        let Some(refused) = facts.send_backs.sweeps(record).find(|it| it.accepted().is_none())
        else {
            continue;
        };
        match facts.early_commits.passed(record) {
            Some(commit) if refused.sent < commit => report_passed(facts, tally, record),
            passed => tally.held_if(Must, passed.is_none()),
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
    legal: &["A fallback send carries its old start time, and may be swept while it waits."],
    needs: Some(Capability::Expiry),
};

const SWEPT_UNSTARTED: Variant = Variant::should(
    "swept-unstarted",
    Other,
    "{member} sent back {record} as expired while it still waited for a thread.",
);

pub fn head_not_started(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for member in facts.members.iter().filter(|member| !member.orderly) {
        let Some(timeout) = member.known(Setting::ConsumeTimeout) else { continue };
        let sweeps_by = |event| time.between(member.commanded, event) / timeout.max(1);
        // The first record that a sweep has met while it waited for a thread.
        let mut first_met = None;
        for Head { record, earliest, .. } in
            facts.assignments.of(member).flat_map(|it| heads(facts, it))
        {
            let began = record.first_call();
            let waits_until = began.or_sooner(facts.assignments[record.assignment].held_until);
            let was_met = sweeps_by(earliest) < sweeps_by(waits_until)
                || time.between(record.received, waits_until) > timeout;
            first_met = first_met.or_sooner(Some(record.received).filter(|_| was_met));
            if let Some(swept) = facts.send_backs.of_record(record).before(began).first() {
                let breach =
                    SWEPT_UNSTARTED.of(record).citing(events![record.received, swept.sent, began]);
                tally.breach_if_certain(!record.stored.started && !record.has_lookalike, breach);
            } else if was_met {
                tally.held(Should);
            }
        }
        let missed = facts
            .assignments
            .of(member)
            .take_while(|_| first_met.is_some())
            .flat_map(|it| missed_sweeps(facts, it));
        let later =
            missed.filter(|(_, it)| it.window.is_some_and(|window| time.at(first_met) < window.to));
        if let Some((excuse, breach)) = later.min_by_key(|(excuse, _)| excuse.is_some()) {
            tally.breach_unless(excuse, breach);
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
};

const SENT_BACK_TWICE: Variant = Variant::should(
    "sent-back-twice",
    Repeats,
    "{member} sent {record} back when it expired, and again when its listener failed. One delivery made two retries.",
);

pub fn late_result(facts: &OffsetFacts, tally: &mut Tally) {
    let time = facts.time;
    for record in facts.records.iter() {
        let Some(last) = record.attempts.last() else { continue };
        let Some(failed) = last.failure() else { continue };
        let swept = facts.send_backs.sweeps(record).find(|it| {
            it.sent > last.began()
                && time.between(it.accepted(), failed) > time.jitter
                && facts.faults.received_in_time(it.exchange)
        });
        let Some(swept) = swept else { continue };
        let later = facts.send_backs.of_record(record).after(failed);
        let Some(again) = later.iter().min_by_key(|it| it.is_ambiguous) else {
            tally.held(Should);
            continue;
        };
        let is_certain =
            !again.is_ambiguous && facts.other_candidates(record, again.sent).next().is_none();
        let breach = SENT_BACK_TWICE.of(record).citing(events![
            swept.sent,
            swept.replied(),
            failed,
            again.sent
        ]);
        tally.breach_if_certain(is_certain, breach.timed(time.window(swept.sent, again.sent)));
    }
}
