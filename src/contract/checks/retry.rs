//! What a concurrent clustering client does with a failure.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use crate::history::{Kind, Returned};
use crate::names::{MessageId, Name};

/// The retry limit of a send-back that names none.
const BROKERS_MAX_RETRIES: i32 = 16;

const LOCAL_RETRY_DELAY: Ms = 5 * SECOND;

/// A call that failed a record, with the hand-backs that followed before the record's next call.
struct Failure<'l, 'h> {
    record: &'l Record,
    call: &'l Call<'h>,
    next_call: Ix,
}

fn failures<'l, 'h>(ledger: &'l Ledger<'h>) -> impl Iterator<Item = Failure<'l, 'h>> {
    ledger.eventful().filter(|record| !record.has_lookalike).flat_map(move |record| {
        let failed = ledger
            .attempts(record)
            .filter(|it| it.failed && ledger.lives[it.call.life].sends_back());
        failed.map(move |it| Failure {
            record,
            call: it.call,
            next_call: ledger.next_call(record, it.call.ix),
        })
    })
}

impl<'l, 'h> Failure<'l, 'h> {
    fn hand_backs(
        &self,
        ledger: &'l Ledger<'h>,
    ) -> impl Iterator<Item = &'l Exchange<'h>> + Clone + use<'l, 'h> {
        let next_call = self.next_call;
        ledger.hand_backs(self.record, self.call.ended).take_while(move |it| it.ix < next_call)
    }

    fn was_passed(&self) -> bool {
        self.call.ended < self.record.passed && self.record.passed < self.next_call
    }

    /// Reports it if nothing kept the client from sending it back, and it did not.
    fn demand_send_back(&self, ledger: &'l Ledger<'h>, tally: &mut Tally) {
        let (record, ended) = (self.record, self.call.ended);
        let (life, tenure) = (ledger.life_of(record), ledger.tenure_of(record));
        if ledger
            .hand_backs(record, self.call.ix)
            .take_while(|it| it.ix < self.next_call)
            .any(|it| it.send_back_level().is_some())
            || record.is_safe(ended)
        {
            return tally.hit(Must);
        }
        let allowance = 10 * SECOND + self.call.delivered.len() as Ms * 2 * ledger.jitter;
        let window = ledger.allowing(ended, allowance);
        if ledger.held_for(tenure, ended, allowance) && ledger.calm(life, window) {
            let passed = if self.was_passed() { record.passed } else { NEVER };
            tally.timed(Must, window, &[self.call.ix, ended, passed], || {
                format!(
                    "{}'s listener failed on {}, and it was not sent back to the broker.",
                    life.name(),
                    ledger.label(record)
                )
            });
        }
    }
}

pub const SEND_BACK: Clause = Clause {
    id: "retry-send-back",
    family: "retry",
    profile: profile::CORE,
    title: "A failed message is sent back",
    must: Some(
        "Each failed record gets its own send-back (36), to its broker, with its commit-log offset.",
    ),
    should: None,
    legal: &["The result of a call is thrown away if its queue has been given up meanwhile."],
    needs: None,
    check: send_back,
};

fn send_back(ledger: &Ledger, tally: &mut Tally) {
    failures(ledger).for_each(|failure| failure.demand_send_back(ledger, tally));
    for stray in
        ledger.exchanges_at(&ledger.stray_send_backs).filter(|it| it.send_back_level().is_some())
    {
        tally.breach(Must, &[stray.ix, stray.replied()], || {
            let (name, server) = (ledger.processes[stray.process].name, stray.server);
            format!("{name} sent {server} a send-back that names no record that it had received from there.")
        });
    }
}

pub const COUNT: Clause = Clause {
    id: "retry-count",
    family: "retry",
    profile: profile::CORE,
    title: "A failing message is tried max_retries + 1 times",
    must: Some(
        "A message that always fails is delivered `max_retries` + 1 times, 17 by default, with `reconsumeTimes` \
         counting from 0, and is then dead-lettered. Each send-back carries the limit.",
    ),
    should: None,
    legal: &[
        "Under faults, retries in place raise `reconsumeTimes` beyond the limit, and it may fall again.",
        "A full copy in place of a send-back can shorten the chain by one.",
    ],
    needs: None,
    check: count,
};

fn count(ledger: &Ledger, tally: &mut Tally) {
    for record in ledger.eventful().filter(|record| ledger.life_of(record).sends_back()) {
        let (life, stored) = (ledger.life_of(record), record.wire.reconsume_times);
        let name = life.name();
        if !record.was_shown_as_stored()
            && let Some(first) =
                ledger.attempts(record).next().filter(|it| it.delivered.reconsume_times != stored)
            && ledger.is_sole_copy(record)
        {
            tally.breach(Must, &[record.received, first.call.ix], || {
                let (record, shown) = (ledger.label(record), first.delivered.reconsume_times);
                format!("{name} showed its listener reconsumeTimes {shown} for {record}, which the broker has retried {stored} times.")
            });
        }
        let Some(limit) = life.max_retries else { continue };
        for exchange in ledger.hand_backs(record, BEGINNING) {
            let Some((delay_level, max_retries)) = exchange.send_back() else {
                continue;
            };
            let sent = max_retries.unwrap_or(BROKERS_MAX_RETRIES);
            let asked = || asked_levels(ledger, record).any(|level| level < 0);
            let is_last = i64::from(stored) >= limit as i64;
            if i64::from(sent) != limit as i64 {
                tally.breach(Must, &[exchange.ix], || {
                    let (got, due) = (i64::from(sent).max(0) + 1, limit + 1);
                    format!("{name} told the broker a retry limit of {sent} in place of {limit}, so a failing message gets {got} deliveries and not {due}.")
                });
            } else if delay_level < 0 && !is_last && !asked() {
                tally.breach(Must, &[exchange.ix], || {
                    format!("{name} sent {} to the dead-letter queue after {stored} of {limit} retries.", ledger.label(record))
                });
            }
        }
    }
    for (group, limit) in shared_limits(ledger) {
        limit.into_iter().for_each(|limit| count_chains(ledger, tally, group, limit));
    }
}

/// For each group, its retry limit if all members send failures back and have the same one.
fn shared_limits<'h>(ledger: &Ledger<'h>) -> BTreeMap<&'h Name, Option<u64>> {
    let mut limits = BTreeMap::new();
    for life in &ledger.lives {
        let own = life.max_retries.filter(|_| life.sends_back());
        limits.entry(&life.member.group).or_insert(own).take_if(|&mut limit| Some(limit) != own);
    }
    limits
}

/// The delay levels that listeners asked for on any copy of the record's message.
fn asked_levels<'l>(ledger: &'l Ledger, record: &Record) -> impl Iterator<Item = i32> + 'l {
    ledger
        .records_of(record.wire.message)
        .flat_map(|copy| ledger.attempts(copy))
        .filter_map(|it| it.call.outcome?.delay_level)
}

/// How many of a message's retries reached the group's listeners, with the first delivery. `None`
/// unless it went the plain way, by send-backs only.
fn deliveries(ledger: &Ledger, id: MessageId, group: &str) -> Option<u64> {
    let records = ledger.records_of(Some(id)).filter(|it| ledger.life_of(it).member.group == group);
    let mut hand_backs = records.clone().flat_map(|record| ledger.hand_backs(record, BEGINNING));
    let is_plain = hand_backs.all(|it| it.send_back_level().is_some_and(|level| level >= 0));
    let seen = records.filter(|it| it.was_called || it.started);
    is_plain.then(|| seen.map(|it| it.wire.reconsume_times).collect::<BTreeSet<_>>().len() as u64)
}

/// Counts the deliveries of a group's dead letters.
fn count_chains(ledger: &Ledger, tally: &mut Tally, group: &str, limit: u64) {
    for (&id, dead_letters) in &ledger.dead_letters {
        let deliveries = LazyCell::new(|| deliveries(ledger, id, group));
        for &ix in dead_letters {
            if let Some(Kind::DeadLetter { group: of, reconsume_times, .. }) = ledger.event(ix)
                && of == group
                && let Some(seen) = *deliveries
            {
                tally.hit(Must);
                let due = limit + 1;
                if seen != due || i64::from(*reconsume_times) != due as i64 {
                    tally.breach(Must, &[ix], || format!("message {id} was dead-lettered after {seen} deliveries in place of {due}."));
                }
            }
        }
    }
}

pub const DELAY: Clause = Clause {
    id: "retry-delay",
    family: "retry",
    profile: profile::CORE,
    title: "A send-back carries the delay level that the listener asked for",
    must: None,
    should: Some(
        "A send-back carries the listener's delay level, or 0 so that the broker chooses.",
    ),
    legal: &["A sweep uses level 3.", "A full copy ignores the listener's level, -1 included."],
    needs: None,
    check: delay,
};

fn delay(ledger: &Ledger, tally: &mut Tally) {
    for failure in failures(ledger) {
        let (record, asked) =
            (failure.record, failure.call.outcome.and_then(|it| it.delay_level).unwrap_or(0));
        let Some((sent, level)) =
            failure.hand_backs(ledger).find_map(|it| Some((it.ix, it.send_back_level()?)))
        else {
            continue;
        };
        tally.hit(Should);
        let sole_copy = ledger.is_sole_copy(record);
        if level != asked && sole_copy && !(level >= 3 && ledger.may_expire(record, sent)) {
            tally.breach(Should, &[failure.call.ended, sent], || {
                let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
                format!("{name} sent {record} back at delay level {level} in place of {asked}.")
            });
        }
    }
}

pub const SEND_BACK_FAILS: Clause = Clause {
    id: "retry-send-back-fails",
    family: "retry",
    profile: profile::FAULTS,
    title: "A failed message survives a failed send-back",
    must: Some(
        "If the broker does not accept a failed record back, the client keeps it and tries it again.",
    ),
    should: Some(
        "After a send-back that fails, the client sends a full copy to the retry topic. Only if that fails too does \
         the record return to the listener, 5 s later.",
    ),
    legal: &[
        "A full copy that the broker accepts finishes the record.",
        "Retries in place go on without limit.",
    ],
    needs: None,
    check: send_back_fails,
};

/// For each life, when each call began that ended after all of those before it, and that end.
fn busy_times(ledger: &Ledger) -> Vec<Vec<(Ms, Ix)>> {
    let mut busy = vec![Vec::<(Ms, Ix)>::new(); ledger.lives.len()];
    for call in ledger.calls.iter() {
        if busy[call.life].last().is_none_or(|&(_, ended)| ended < call.ended) {
            busy[call.life].push((ledger.at(call.ix), call.ended));
        }
    }
    busy
}

fn send_back_fails(ledger: &Ledger, tally: &mut Tally) {
    let busy = LazyCell::new(|| busy_times(ledger));
    for failure in failures(ledger) {
        // A client that has called its listener again had given up on the reply.
        let in_vain = |it: &&Exchange| it.accepted() >= failure.next_call;
        let Some(refused) = failure.hand_backs(ledger).next().filter(in_vain) else { continue };
        let (record, again) = (failure.record, failure.next_call);
        let (life, tenure) = (ledger.life_of(record), ledger.tenure_of(record));
        let (name, evidence) =
            (life.name(), [failure.call.ended, refused.ix, refused.replied(), again]);
        let waiting = ledger.window(refused.ix, again.min(record.settled).min(tenure.held_until));
        let threads_free = || {
            let calls = &busy[failure.call.life];
            let begun = &calls[..calls.partition_point(|&(began, _)| began < waiting.to)];
            begun.last().is_none_or(|&(_, ended)| ended <= refused.ix)
        };
        tally.hit(Must);
        if failure.was_passed() {
            report_pass(ledger, tally, record);
        } else if let Some(window) = ledger
            .calm_stretch(life, waiting, 2 * IDLE)
            .filter(|_| again == NEVER && threads_free())
            && !record.is_safe(NEVER)
        {
            tally.timed(Must, window, &evidence, || {
                format!("{name} could not send {} back, and never tried it again. It pins the queue's offset.", ledger.label(record))
            });
        }

        let window = ledger.allowing(refused.ix, 10 * SECOND);
        let hinders_copy = |trouble| {
            !matches!(trouble, Trouble::Request(RequestKind::SendBack | RequestKind::Send))
        };
        if again != NEVER
            && ledger.between(failure.call.ended, again) + ledger.jitter < LOCAL_RETRY_DELAY
            && ledger.is_sole_copy(record)
        {
            tally.breach(Should, &evidence, || {
                let pause = time(ledger.between(failure.call.ended, again));
                format!(
                    "{name} retried {} in place after {pause}, not after 5s.",
                    ledger.label(record)
                )
            });
        } else if !ledger.full_copies_of(record, refused.ix).is_empty() {
            tally.hit(Should);
        } else if refused.faulted
            && ledger.held_for(tenure, refused.ix, 10 * SECOND)
            && ledger.routes_at(life, &life.retry_topic, refused.ix).next().is_some()
            && !ledger.troubled(life, window, hinders_copy)
        {
            tally.timed(Should, window, &evidence, || {
                format!(
                    "{name} could not send {} back, and sent no full copy to the retry topic.",
                    ledger.label(record)
                )
            });
        }
    }
}

pub const NULL_OR_THROW: Clause = Clause {
    id: "retry-null-or-throw",
    family: "retry",
    profile: profile::CORE,
    title: "Null and exceptions are failures",
    must: Some(
        "A listener that returns null or throws has failed its whole batch, and no commit treats it as a success.",
    ),
    should: None,
    legal: &["A broadcasting client drops the batch, as it drops any failure."],
    needs: None,
    check: null_or_throw,
};

fn null_or_throw(ledger: &Ledger, tally: &mut Tally) {
    for record in ledger.eventful().filter(|record| !ledger.life_of(record).broadcasting) {
        let is_odd = |it: &Attempt| {
            it.call.outcome.is_some_and(|it| matches!(it.result, Returned::Null | Returned::Throw))
        };
        for attempt in ledger.attempts(record).filter(is_odd) {
            let failure = Failure {
                record,
                call: attempt.call,
                next_call: ledger.next_call(record, attempt.call.ix),
            };
            tally.hit(Must);
            if failure.was_passed() && failure.hand_backs(ledger).next().is_none() {
                report_pass(ledger, tally, record);
            }
        }
    }
}

pub const ACK_INDEX: Clause = Clause {
    id: "retry-ack-index",
    family: "retry",
    profile: profile::CORE,
    title: "An ack index splits a batch",
    must: Some(
        "With an ack index, the records up to it succeed, and exactly the rest are sent back.",
    ),
    should: None,
    legal: &[
        "Only the records that could not be sent back are retried in place, as a smaller batch.",
    ],
    needs: Some(Capability::AckIndex),
    check: ack_index,
};

fn ack_index(ledger: &Ledger, tally: &mut Tally) {
    let is_split = |call: &Call| {
        call.outcome.is_some_and(|it| it.ack_index.is_some() && it.result == Returned::Success)
    };
    for failure in failures(ledger).filter(|failure| is_split(failure.call)) {
        if failure.was_passed() && failure.hand_backs(ledger).next().is_none() {
            report_pass(ledger, tally, failure.record);
        } else {
            failure.demand_send_back(ledger, tally);
        }
    }
    for record in ledger.eventful().filter(|record| record.was_handed_back()) {
        let Some(acked) =
            ledger.attempts(record).next_back().filter(|it| it.succeeded && is_split(it.call))
        else {
            continue;
        };
        let sole_copy = ledger.is_sole_copy(record);
        let mut sent =
            ledger.hand_backs(record, acked.call.ended).filter(|it| it.send_back_level().is_some());
        if let Some(sent) = sent.find(|it| sole_copy && !ledger.may_expire(record, it.ix)) {
            tally.breach(Must, &[acked.call.ended, sent.ix], || {
                format!(
                    "{} sent back {}, which its listener had acknowledged.",
                    ledger.life_of(record).name(),
                    ledger.label(record)
                )
            });
        }
    }
}
