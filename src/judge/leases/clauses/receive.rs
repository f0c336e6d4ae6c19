//! The loops of receives: they go on, ask for what was subscribed to, and pause when the client is full.

use super::prelude::*;
use crate::history::Receive;
use crate::judge::facts::{Incarnation, TagFilter};
use crate::judge::leases::loops::{Limit, Loop, Unit};
use crate::judge::offsets::clauses::timer::gaps;

pub const CONTINUES: Clause = Clause {
    id: "receive-continues",
    family: "receive",
    profile: profile::LEASES,
    title: "Receiving goes on",
    must: Some(
        "A member keeps asking for its assignments, takes each up, and receives from it again after any reply or \
         error, all within 75 s.",
    ),
    should: Some("It has one receive under way for each, and pauses for about 1 s after an error."),
    legal: &[
        "The client holds as many messages as it may, or is suspended.",
        "After a refusal for flow control, the pause is short.",
    ],
    needs: None,
};

const STOPPED_RECEIVING: Variant = Variant::must(
    "stopped-receiving",
    Strands,
    "{member} did not receive from {source} for {idle}, although it was assigned and had room.",
);
const STOPPED_ASKING: Variant = Variant::must(
    "stopped-asking",
    Strands,
    "{member} did not ask for its assignment of {topic} for {idle}.",
);
const TWO_UNDER_WAY: Variant =
    Variant::should("two-under-way", Other, "{member} had two receives from {source} under way.");
const NO_PAUSE: Variant = Variant::should(
    "no-pause",
    Other,
    "{member} received from {source} again {pause} after an error, and so hammers a server in trouble.",
);

const LONGEST_GAP: Ms = 75 * SECOND;
const SHORTEST_PAUSE: Ms = 500;
/// How much longer than it surely does a client may wait for a reply.
const EXTRA_PATIENCE: Ms = 10 * SECOND;

pub fn continues(facts: &LeaseFacts, tally: &mut Tally) {
    facts
        .members
        .iter()
        .filter(|it| it.is_push())
        .for_each(|member| judge_queries(facts, tally, member));
    for it in facts.loops.iter().filter(|it| it.member.is_push()) {
        judge_gaps(facts, tally, it);
        for (one, next) in pairs(it.receives.iter()) {
            judge_pace(facts, tally, it, one, next);
        }
    }
}

fn judge_queries(facts: &LeaseFacts, tally: &mut Tally, member: &Incarnation) {
    let excuses = facts.faults.on(member, READING);
    let own = facts.exchanges.all().after(member.commanded).before(member.ending);
    for span in member.topics().filter(|it| *it.topic != member.retry_topic) {
        let routes = facts.metadata.routes(member.process(), span.topic).asked();
        let mut routes = routes.since(member.commanded).iter().filter(|it| it.answer.is_some());
        let routed = routes.next().and_then(|it| it.replied).or_later(span.from);
        let is_query = |it: &&Exchange| {
            it.member == Some(member.id)
                && matches!(it.request, Request::Assignment { topic, .. } if topic == span.topic)
        };
        let queries = own.after(routed).before(span.until).iter().filter(is_query);
        for (last, next) in gaps(routed, queries.map(|it| it.sent), span.until) {
            let silence = facts.time.window(last, next);
            let allowance = LONGEST_GAP + member.period(Setting::RebalanceInterval);
            tally.deadline(Must, excuses.wait(silence, allowance), next != span.until, || {
                let breach = STOPPED_ASKING.of(member).with("topic", span.topic);
                breach.with_time("idle", silence.length()).citing([last, next])
            });
        }
    }
}

pub(super) fn terms<'f>(exchange: &Exchange<'f>) -> Option<&'f Receive> {
    if let Request::Receive(receive) = exchange.request { Some(receive) } else { None }
}

/// When the client has surely stopped waiting for a reply.
pub(super) fn given_up(facts: &LeaseFacts, receive: &Exchange) -> Ms {
    let patience = terms(receive).map_or(0, |it| it.patience_ms).saturating_add(EXTRA_PATIENCE);
    facts.time.at(receive.replied()).min(facts.time.at(receive.sent).saturating_add(patience))
}

fn judge_gaps(facts: &LeaseFacts, tally: &mut Tally, it: &Loop) {
    let (member, time) = (it.member, facts.time);
    let full = std::cell::LazyCell::new(|| {
        let limits = it.limits(facts, facts.loops_of(member).count());
        Vec::from_iter(limits.iter().map(|it| it.load.reaching(it.share)))
    });
    let allowance = LONGEST_GAP + member.period(Setting::PullInterval);
    for &(from, until) in &it.assigned {
        let mut last = it.receives.before(from).last().copied();
        for next in it.receives.after(from).before(until).iter().copied().map(Some).chain([None]) {
            let (since, to) = (last.map_or(0, |it| given_up(facts, it)), next.map(|it| it.sent));
            let idle = Window { from: since.max(time.at(from)), to: time.at(to.or_sooner(until)) };
            let mut excuses =
                facts.faults.hindering(member.process(), Some(&it.source.broker), READING);
            if idle.length() > allowance {
                excuses = excuses.and(&*full).and([facts.saturation(member)]);
            }
            tally.deadline(Must, excuses.wait(idle, allowance), next.is_some(), || {
                let breach = STOPPED_RECEIVING.of(member).with("source", it.source);
                let (asked, answered) = (last.map(|it| it.sent), last.and_then(|it| it.replied()));
                breach.with_time("idle", idle.length()).citing([asked.or(Some(from)), answered, to])
            });
            last = next;
        }
    }
}

fn judge_pace(facts: &LeaseFacts, tally: &mut Tally, it: &Loop, one: &Exchange, next: &Exchange) {
    let (time, window) = (facts.time, facts.time.window(one.sent, next.sent));
    let breach = |variant: Variant| variant.of(it.member).with("source", it.source);
    // A loop that was dropped and assigned again leaves a receive behind.
    let span = it.assigned.before(one.sent).last();
    if !span.is_some_and(|span| next.sent.precedes(span.1)) {
        return tally.undecided(Should);
    }
    let replied = one.replied().if_before(next.sent);
    let is_error = one.code().is_some_and(|it| !code::is_served(it) && !code::is_throttled(it));
    let faults = facts.faults.any(it.member.process()).except(Cause::Request(RequestKind::Receive));
    let breach = match replied {
        None if window.length() + time.slack < terms(one).map_or(0, |it| it.patience_ms) => {
            breach(TWO_UNDER_WAY).citing(events![one.sent, next.sent])
        }
        Some(replied)
            if is_error && time.between(replied, next.sent) + time.jitter < SHORTEST_PAUSE =>
        {
            let pause = time.between(replied, next.sent);
            breach(NO_PAUSE).with_time("pause", pause).citing(events![replied, next.sent])
        }
        _ => return tally.held(Should),
    };
    let is_certain = match replied {
        Some(_) => facts.faults.received_in_time(one),
        None => next.sent.precedes(one.closed),
    };
    match faults.during(window) {
        Some(excuse) => tally.excused(Should, excuse),
        None => tally.breach_if_certain(is_certain, breach.timed(window)),
    }
}

pub const SUBSCRIPTION: Clause = Clause {
    id: "receive-subscription",
    family: "receive",
    profile: profile::LEASES,
    title: "Receives follow the subscriptions",
    must: Some(
        "Receives name the member's group, and its topics with their current tag expressions, and no others.",
    ),
    should: None,
    legal: &[
        "For 30 s after a command, the old subscription may still apply.",
        "Members that differ in their tags take messages from each other. That is a diagnosis.",
    ],
    needs: None,
};

const WRONG_GROUP: Variant = Variant::must(
    "wrong-group",
    Loses,
    "{process} received from {source} for the group {group}, in which it has no consumer.",
);
const UNSUBSCRIBED: Variant = Variant::must(
    "unsubscribed",
    Loses,
    "{member} received from {source} although it was not subscribed, and so takes messages from its group.",
);
const WRONG_TAGS: Variant = Variant::must(
    "wrong-tags",
    Loses,
    "{member} received from {source} by the tags {tags}, in place of {expected}.",
);

const COMMAND_LAG: Ms = 30 * SECOND;

pub fn subscription(facts: &LeaseFacts, tally: &mut Tally) {
    for exchange in facts.exchanges.iter() {
        let Some(Receive { group, source, tags, .. }) = terms(exchange) else { continue };
        let Some(member) = exchange.member.map(|id| &facts.members[id]) else {
            let breach = WRONG_GROUP.of(Subject::default()).with("process", exchange.process);
            tally.breach(
                breach.with("source", source).with("group", group).citing(events![exchange.sent]),
            );
            continue;
        };
        let (filter, lately) =
            (TagFilter::new(tags), facts.time.leading_to(exchange.sent, COMMAND_LAG));
        // A request of an earlier start in the same process may come late.
        let earlier = facts.members.earlier(member).take(1);
        let earlier = earlier.filter(|it| facts.time.at(it.gone) >= lately.from);
        let told = earlier
            .chain([member])
            .flat_map(|it| it.subscriptions.to(&source.topic).before(exchange.sent));
        let recent =
            told.clone().filter(|it| facts.time.at(it.ended) + facts.time.slack >= lately.from);
        if recent.clone().any(|it| it.filter == filter) {
            tally.held(Must);
            continue;
        }
        let breach = match recent.last() {
            Some(it) => WRONG_TAGS.of(member).with("tags", tags).with("expected", it.tags),
            None => UNSUBSCRIBED.of(member),
        };
        let last =
            told.last().map(|it| it.superseded.if_before(exchange.sent).unwrap_or(it.commanded));
        let breach = breach.with("source", source).citing(events![last, exchange.sent]);
        let excuses = facts.faults.on(member, &[RequestKind::Route, RequestKind::Assignment]);
        tally.breach_unless(excuses.during(lately), breach);
    }
}

pub const CACHE: Clause = Clause {
    id: "flow-cache",
    family: "receive",
    profile: profile::LEASES,
    title: "A client holds a bounded number of leases",
    must: Some(
        "The unfinished messages of one assignment stay below twice the client's limit, plus 32.",
    ),
    should: Some(
        "No receive is sent for an assignment that holds more than its share: `queue_max_messages` in POP mode, and \
         over gRPC `topic_max_messages` and `topic_max_size`, divided by the member's assignments.",
    ),
    legal: &[
        "A reply comes on top of a cache that was just below its limit.",
        "A nack frees room.",
    ],
    needs: None,
};

const UNBOUNDED: Variant = Variant::must(
    "unbounded",
    Other,
    "{member} held {load} unfinished messages of {source}, with a limit of {limit}.",
);
const OVER_LIMIT: Variant = Variant::should(
    "over-limit",
    Other,
    "{member} asked for more of {source} while it held {load} unfinished {unit}, with a limit of {limit}.",
);

const LARGEST_REPLY: u64 = 32;

pub fn cache(facts: &LeaseFacts, tally: &mut Tally) {
    for it in facts.loops.iter() {
        for &(from, until) in &it.assigned {
            // The fewest loops that it can have shared its limits among.
            let spans = facts.loops_of(it.member).flat_map(|it| &it.assigned);
            let loops = spans.filter(|span| span.0 <= from && !span.1.precedes(until)).count();
            for limit in it.limits(facts, loops).iter().filter(|it| it.whole.is_some()) {
                judge_limit(facts, tally, it, limit, (from, until));
            }
        }
    }
}

fn judge_limit(
    facts: &LeaseFacts,
    tally: &mut Tally,
    it: &Loop,
    limit: &Limit,
    (from, until): (EventId, Option<EventId>),
) {
    let excuses = facts.faults.on(it.member, &[RequestKind::Route, RequestKind::Assignment]);
    let excuses = excuses.except(Cause::Suspended);
    let receives = it.receives.after(from).before(until);
    // A client that is assigned a source anew may count from nothing again.
    let last_of_old = it.receives.before(from).last().and_then(|it| it.replied());
    let old = limit.load.least(facts.time, last_of_old.map_or(from, |it| it.max(from)));
    let load_at = |at| limit.load.least(facts.time, at).saturating_sub(old);
    let mut judge = |variant: Variant, named: u64, most: u64, at: EventId| {
        let load = load_at(at);
        let breach = variant.of(it.member).with("source", it.source).with("unit", limit.unit);
        let breach = breach.with("limit", named).with("load", load).citing(events![at]);
        match load > most {
            true => tally.breach_unless(excuses.during(facts.time.window(from, at)), breach),
            false => tally.held(variant.level),
        }
        load <= most
    };
    let whole = limit.whole.unwrap_or(0);
    let (mut is_bounded, mut has_paused) = (limit.unit == Unit::Messages, true);
    for (position, receive) in receives.iter().enumerate() {
        let is_full = |&at: &EventId| load_at(at) >= limit.share;
        let Some(replied) = receive.replied().filter(is_full) else { continue };
        is_bounded = is_bounded && judge(UNBOUNDED, whole, 2 * whole + LARGEST_REPLY, replied);
        let next = receives.get(position + 1).filter(|next| replied < next.sent);
        has_paused = has_paused
            && next.is_none_or(|it| judge(OVER_LIMIT, limit.share, limit.share, it.sent));
    }
}
