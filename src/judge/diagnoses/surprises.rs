//! Legal behaviour that users report as bugs.

use std::collections::BTreeSet;

use super::{Occurrence, label};
use crate::history::{Kind, ServerChange};
use crate::judge::facts::{
    Call, Exchange, IDLE, InOrder, Moment, Ms, SECOND, events, lists_server,
};
use crate::judge::offsets::facts::{Assignment, Cache, OffsetFacts, Record};
use crate::judge::wording::{messages, time};
use crate::scenario::Setting;

pub fn start_refused(facts: &OffsetFacts) -> Option<Occurrence> {
    let member = facts.members.iter().find(|member| member.refused.is_some())?;
    Some(Occurrence::new(
        format!("{} refused to start.", member.name()),
        events![member.commanded, member.refused],
    ))
}

pub fn retries_multiply(facts: &OffsetFacts) -> Option<Occurrence> {
    let mut groups = BTreeSet::new();
    let [one, other] =
        facts.members.iter().filter(|it| groups.insert(it.group())).find_map(|member| {
            facts.members.pair_in(member.group(), |one, other| {
                !one.broadcasting
                    && one.client_id().is_some()
                    && one.client_id() == other.client_id()
            })
        })?;
    facts.messages.iter().find_map(|produced| {
        let retries =
            facts.records.of_message(produced.id).filter(|it| it.queue.topic == one.retry_topic);
        let last = retries.clone().map(|it| it.stored.reconsume_times).max()?;
        let copies: BTreeSet<_> =
            retries.filter(|it| it.stored.reconsume_times == last).map(|it| it.offset).collect();
        let (id, copies) = (produced.id, Some(copies.len()).filter(|&count| count > 1)?);
        let detail = format!("message {id} had {copies} copies by its retry number {last}.");
        Occurrence::new(detail, events![one.commanded, other.commanded]).about([id])
    })
}

/// A record whose concurrent call ran for long, and the later records of its queue that finished meanwhile.
fn stuck_head<'a>(
    facts: &'a OffsetFacts,
    assignment: &'a Assignment,
) -> Option<(&'a Record<'a>, Vec<&'a Record<'a>>)> {
    let until = |record| facts.finishes.earliest(record).or_sooner(assignment.held_until);
    let stuck = facts.records.kept(assignment).find(|record| {
        matches!(record.attempts[..], [only] if facts.time.between(only.began(), only.ended().or_sooner(until(record))) > IDLE)
    })?;
    let later = facts.records.kept(assignment).filter(|it| {
        it.offset > stuck.offset
            && facts.finishes.earliest(it).precedes(until(stuck))
            && facts.send_backs.of_record(it).is_empty()
    });
    Some((stuck, later.collect::<Vec<_>>())).filter(|(_, later)| !later.is_empty())
}

pub fn stuck_listener(facts: &OffsetFacts) -> Option<Occurrence> {
    let (stuck, later) = facts.assignments.iter().find_map(|it| stuck_head(facts, it))?;
    let detail = format!(
        "{} pinned the offset while {} later messages finished.",
        label(stuck),
        later.len()
    );
    Occurrence::new(detail, [stuck.first_call(), facts.finishes.earliest(later.last()?)])
        .about(stuck.message)
}

pub fn span_misses_one_hang(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.assignments.iter().find_map(|assignment| {
        let member = assignment.member;
        let limit = member
            .known(Setting::MaxSpan)
            .filter(|&it| facts.records.of(assignment).len() as u64 > it)?;
        let (stuck, later) = stuck_head(facts, assignment)?;
        let last = later.last()?;
        let ahead = Some(last.offset.abs_diff(stuck.offset))
            .filter(|&it| it > limit + member.period(Setting::PullBatchSize))?;
        let detail = format!(
            "pulls ran {ahead} offsets past the stuck {}, with a span limit of {limit}.",
            label(stuck)
        );
        Occurrence::new(detail, events![stuck.first_call(), last.received]).about(stuck.message)
    })
}

pub fn consume_timeout(facts: &OffsetFacts) -> Option<Occurrence> {
    let swept = facts.records.iter().filter_map(|record| {
        let first = facts.send_backs.of_record(record).first().filter(|it| it.is_sweep())?;
        first.after.and(Some((record, first.sent)))
    });
    let (first, sent) = swept.clone().next()?;
    let (attempt, ids) = (first.attempts.first()?, swept.filter_map(|(record, _)| record.message));
    let (which, age) = (messages(ids.clone()), time(facts.time.between(attempt.began(), sent)));
    let detail =
        format!("{which} went back with the listener still running, the first after {age}.");
    Occurrence::new(detail, events![attempt.began(), sent, attempt.ended()]).about(ids)
}

pub fn orderly_never_expires(facts: &OffsetFacts) -> Option<Occurrence> {
    let outlasts_timeout = |call: &&Call| {
        let member = &facts.members[call.member];
        let length = facts.time.between(call.began, call.ended.or_sooner(member.ending));
        member.orderly && length > 2 * member.period(Setting::ConsumeTimeout)
    };
    let call = facts.calls.iter().find(outlasts_timeout)?;
    let length = time(facts.time.between(call.began, call.ended));
    let detail = format!("an orderly call ran for {length} and was never swept.");
    Occurrence::new(detail, events![call.began, call.ended]).about(call.messages())
}

pub fn max_threads_unused(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.members.iter().filter(|member| !member.orderly).find_map(|member| {
        let limits = member.known(Setting::Threads).zip(member.known(Setting::MaxThreads));
        let (threads, most) = limits.filter(|(least, most)| least < most)?;
        let waited = |record: &Record| facts.time.between(record.received, record.first_call());
        let mut records = facts.assignments.of(member).flat_map(|it| facts.records.kept(it));
        let record = records.find(|it| it.was_called() && waited(it) > 10 * SECOND)?;
        let (which, wait) = (label(record), time(waited(record)));
        let detail = format!(
            "{which} waited {wait} for one of {threads} threads, with a maximum of {most}."
        );
        Occurrence::new(detail, events![record.received, record.first_call()]).about(record.message)
    })
}

pub fn flow_control(facts: &OffsetFacts) -> Option<Occurrence> {
    const PAUSE: Ms = 10 * SECOND;
    const QUEUES_SHOWN: usize = 4;
    let stop = |assignment: &Assignment| {
        let nexts =
            assignment.pulls.iter().skip(1).map(|it| Some(it.sent)).chain([assignment.held_until]);
        let pauses = assignment
            .pulls
            .iter()
            .zip(nexts)
            .map(|(pull, next)| facts.time.between(pull.replied, next));
        pauses.clone().find(|&pause| pause > PAUSE)?;
        let mut paused =
            Cache::at_pulls(facts, assignment).zip(pauses).filter(|&(_, pause)| pause > PAUSE);
        paused.find_map(|(at, _)| {
            let measures = [
                (Setting::QueueMaxMessages, at.after.count, 1, "messages"),
                (Setting::QueueMaxSize, at.after.bytes >> 20, 1 << 20, "MiB"),
                (Setting::MaxSpan, at.after.span, 1, "offsets of span"),
            ];
            measures.into_iter().find_map(|(setting, amount, scale, unit)| {
                let limit = assignment.member.known(setting)? / scale;
                (amount > limit).then(|| {
                    (
                        format!("{} at {amount} {unit} (limit {limit})", assignment.queue),
                        at.pull.replied,
                    )
                })
            })
        })
    };
    let (places, replies): (Vec<_>, Vec<_>) =
        facts.assignments.iter().filter_map(stop).take(QUEUES_SHOWN).unzip();
    (!places.is_empty())
        .then(|| Occurrence::new(format!("pulls stopped on {}.", places.join("; on ")), replies))
}

pub fn shutdown_duplicates(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.records.iter().find_map(|record| {
        let call = record.attempts.last()?.call;
        let mut later = facts.send_backs.of_record(record).after(call.interrupted).iter();
        let send_back = later.find(|it| it.exchange.may_have_succeeded())?;
        let commits =
            &facts.assignments.consumer_queue(&facts.assignments[record.assignment]).commits;
        if commits.last().is_some_and(|commit| commit.offset > record.offset) {
            return None;
        }
        let detail = format!("a stop left two live copies of {}.", label(record));
        Occurrence::new(detail, events![call.interrupted, call.ended, send_back.sent])
            .about(record.message)
    })
}

pub fn retried_in_place(facts: &OffsetFacts) -> Option<Occurrence> {
    let repeated = facts.records.iter().filter(|it| {
        it.attempts.len() > 1
            && it.member.sends_back()
            && !facts.send_backs.of_record(it).is_empty()
    });
    let first = repeated.clone().next()?;
    let failed = first.attempts.first()?.ended();
    let again = first.next_call(failed);
    let tries =
        facts.send_backs.of_record(first).after(failed).iter().take(2).map(|it| Some(it.sent));
    let detail = format!(
        "{} came again {} after it failed.",
        label(first),
        time(facts.time.between(failed, again))
    );
    Occurrence::new(detail, tries.chain([failed, again]))
        .about(repeated.filter_map(|it| it.message))
}

pub fn silent_broker(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.control.iter().find_map(|(paused, kind)| {
        let Kind::Server { server, change: ServerChange::Paused } = kind else { return None };
        let again =
            facts.control.all().after(paused).iter().find(|(_, it)| *it == kind).map(|it| it.0);
        let routes = facts
            .exchanges
            .all()
            .after(paused)
            .before(again)
            .iter()
            .filter(|it| it.route().is_some());
        let lists_it = |it: &&Exchange| it.route().is_some_and(|route| lists_server(route, server));
        let topic = routes.clone().find(lists_it)?.request;
        let gone = routes.filter(|it| it.request == topic).find(|it| !lists_it(it))?.replied();
        let length = time(facts.time.between(paused, gone));
        Some(Occurrence::new(
            format!("{server} stayed in the routes for {length} after it fell silent."),
            events![paused, gone],
        ))
    })
}

pub fn broadcast_not_online(facts: &OffsetFacts) -> Option<Occurrence> {
    let member = facts.members.iter().find(|member| member.broadcasting && member.survives())?;
    let own = facts.records.iter().filter(|it| it.member.offset_owner() == member.offset_owner());
    let consumed = own.filter(|it| it.attempts.iter().any(|it| it.succeeded()));
    let ids: BTreeSet<_> = consumed.filter_map(|it| it.message).collect();
    ids.first()?;
    let stored = facts
        .control
        .iter()
        .find(|(_, it)| matches!(it, Kind::StoredOffset { group, .. } if group == member.group()));
    let detail =
        format!("{} is online and consumed {}.", member.name(), messages(ids.iter().copied()));
    Occurrence::new(detail, [stored.map(|it| it.0)]).about(ids)
}
