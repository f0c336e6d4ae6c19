//! No message that succeeded comes again without a cause.

use std::collections::BTreeMap;

use super::OutcomeFacts;
use super::deliveries::Delivered;
use crate::history::Kind;
use crate::judge::check::{Clause, Tally, Variant, profile};
use crate::judge::facts::{
    Attempt, Cause, EventId, Excuse, Facts, Moment, Ms, PULL_IDLE_LIMIT, Produced, SECOND, Series,
    events,
};
use crate::judge::verdict::Harm::Repeats;
use crate::judge::verdict::Level::Should;
use crate::scenario::Setting;

pub const REPEATS: Clause = Clause {
    id: "delivery-repeats",
    family: "delivery",
    profile: profile::CORE,
    title: "A message that succeeded does not come again without a cause",
    must: None,
    should: Some(
        "Once a listener has succeeded on a message, no listener of the group gets it again, unless the group changed, \
         a fault struck, the offset was reset, or a call outran its lease or the consume timeout, or blocked its queue \
         for two minutes.",
    ),
    legal: &[
        "A new owner of a queue replays everything from the last commit.",
        "A send-back whose reply is lost leaves two retries.",
    ],
    needs: None,
};

const REPEATED: Variant = Variant::should(
    "repeated",
    Repeats,
    "{member} got {messages} again {gap} after a listener had succeeded on it, with nothing to cause a repeat.",
);

/// After this, a proxy gives up renewing a push consumer's lease.
const LONGEST_RENEWAL: Ms = 3 * 3600 * SECOND;

/// A call on a message that had already succeeded.
#[derive(Clone, Copy)]
pub struct Repeat<'f> {
    pub produced: &'f Produced<'f>,
    pub succeeded: EventId,
    pub attempt: Attempt<'f>,
    pub excuse: Option<Excuse>,
}

pub fn repeats(outcomes: &OutcomeFacts, tally: &mut Tally) {
    let facts = outcomes.facts;
    for attempts in outcomes.deliveries.iter().flat_map(|it| it.attempts.values()) {
        let last = attempts.last().map(|it| it.began());
        tally.held_if(Should, success(attempts).is_some_and(|it| !it.precedes(last)));
    }
    for Repeat { produced, succeeded, attempt, excuse } in all(outcomes) {
        let (member, window) =
            (&facts.members[attempt.call.member], facts.time.window(succeeded, attempt.began()));
        let breach = REPEATED.of(member).about([produced.id]).with_time("gap", window.length());
        // A machine that stalls makes replies late, and a client repeats what it gave up on.
        tally.breach_unless(
            excuse,
            breach.citing(events![succeeded, attempt.began()]).timed(window),
        );
    }
}

fn success(attempts: &[Attempt]) -> Option<EventId> {
    attempts.iter().filter(|it| it.succeeded()).filter_map(|it| it.ended()).min()
}

pub fn all<'f>(outcomes: &OutcomeFacts<'f>) -> Vec<Repeat<'f>> {
    let (facts, mut repeats) = (outcomes.facts, Vec::new());
    for delivered in outcomes.deliveries.iter() {
        let mut causes = Causes::new(facts, delivered);
        for (&id, attempts) in delivered.attempts.iter().filter(|(_, attempts)| attempts.len() > 1)
        {
            let Some((produced, succeeded)) = facts.messages.get(id).zip(success(attempts)) else {
                continue;
            };
            let swept =
                may_be_swept(facts, attempts).or(may_have_lapsed(facts, produced, attempts));
            for (&previous, &attempt) in
                attempts.iter().zip(&attempts[1..]).filter(|(_, it)| succeeded < it.began())
            {
                let excuse = causes
                    .before(produced, previous, attempt)
                    .or(swept.filter(|it| it.event < attempt.began()));
                repeats.push(Repeat { produced, succeeded, attempt, excuse });
            }
        }
    }
    repeats
}

/// The first call that ran long enough for a sweep to send its message back.
pub(super) fn may_be_swept(facts: &Facts, attempts: &[Attempt]) -> Option<Excuse> {
    attempts.iter().find_map(|attempt| {
        let (member, span) = (
            &facts.members[attempt.call.member],
            facts.time.window(attempt.began(), attempt.ended()),
        );
        let timeout = member
            .known(Setting::ConsumeTimeout)
            .or(Setting::ConsumeTimeout.definition().default.number())?;
        (span.length() + facts.time.slack >= timeout).then_some(Excuse {
            cause: Cause::Busy,
            event: attempt.began(),
            span,
        })
    })
}

/// The first call that may have ended after its lease. No lease is older than its message.
fn may_have_lapsed(facts: &Facts, produced: &Produced, attempts: &[Attempt]) -> Option<Excuse> {
    attempts.iter().find_map(|attempt| {
        let member = &facts.members[attempt.call.member];
        let span = facts.time.window(produced.event, attempt.ended());
        let lease = match attempt.call.outcome.and_then(|it| it.suspend_ms) {
            _ if member.config.settings.is_grpc() && member.is_push() => LONGEST_RENEWAL,
            // A simple consumer's application may itself have shortened the lease.
            Some(_) => 0,
            None => member.known(Setting::InvisibleTime).unwrap_or(0),
        };
        let may_have =
            member.config.settings.holds_leases() && span.length() + facts.time.slack >= lease;
        may_have.then_some(Excuse { cause: Cause::Busy, event: attempt.began(), span })
    })
}

/// What makes one offset owner read a record twice, or doubles a retry.
struct Causes<'a, 'f> {
    facts: &'f Facts<'f>,
    delivered: &'a Delivered<'f>,
    long_calls: Series<'f>,
    by_topic: BTreeMap<&'f str, [Series<'f>; 3]>,
}

impl<'a, 'f> Causes<'a, 'f> {
    fn new(facts: &'f Facts<'f>, delivered: &'a Delivered<'f>) -> Self {
        let calls = delivered.attempts.values().flatten();
        let spans = calls.map(|it| (it.began(), facts.time.window(it.began(), it.ended())));
        let long = spans.filter(|(_, span)| span.length() + facts.time.slack >= PULL_IDLE_LIMIT);
        Self {
            facts,
            delivered,
            long_calls: Series::of(Cause::Busy, long),
            by_topic: BTreeMap::new(),
        }
    }

    /// A cause since the message was stored: one that doubled a record can show many calls later.
    fn before(
        &mut self,
        produced: &'f Produced,
        earlier: Attempt,
        later: Attempt,
    ) -> Option<Excuse> {
        let (facts, delivered, topic) = (self.facts, self.delivered, produced.queue.topic.as_str());
        let (time, group) = (facts.time, delivered.owner.group);
        let of_topic = self.by_topic.entry(topic).or_insert_with(|| {
            let instants = |cause, counts: &dyn Fn(&Kind) -> bool| {
                let events = facts.control.iter().filter(|(_, kind)| counts(kind));
                Series::of(cause, events.map(|(event, _)| (event, time.window(event, event))))
            };
            let is_move = |kind: &Kind| match kind {
                Kind::OffsetReset { group: of, topic: on, .. } => of == group && on == topic,
                Kind::Trimmed { queue, .. } => queue.topic == topic,
                _ => false,
            };
            let first_start = delivered.members[0].commanded;
            let resizes = facts.control.iter().filter(|&(event, kind)| {
                event > first_start && matches!(kind, Kind::TopicSet { .. })
            });
            [
                instants(Cause::Repositioned, &is_move),
                Series::of(
                    Cause::Resized,
                    resizes.map(|(event, _)| (event, time.window(event, event))),
                ),
                facts.groups.inconsistencies(&facts.members, delivered.members[0], topic),
            ]
        });
        let member = &facts.members[earlier.call.member];
        let window = time.window(produced.event, later.began()).with_lead(member.recovery());
        // A group's first start takes no queue from anybody.
        let changes = facts.groups.changes(group).during(window).iter().rfind(|it| {
            it.event != delivered.members[0].commanded
                || delivered
                    .members
                    .get(1)
                    .is_some_and(|second| time.at(second.commanded) <= it.span.to)
        });
        let faults = delivered
            .excuses(|process| facts.faults.any(process))
            .and(&*of_topic)
            .and([&self.long_calls]);
        changes.copied().or(faults.during(window))
    }
}
