//! A gRPC client's dealings with its proxy: settings, settlements that fail, and its stop.

use super::prelude::*;
use crate::history::{Kind, ProcessChange};
use crate::judge::facts::{Call, Incarnation};

pub const SETTLE_RETRY: Clause = Clause {
    id: "settle-retry",
    family: "session",
    profile: profile::GRPC,
    title: "A settlement that fails is repeated",
    must: Some(
        "A push consumer repeats an ack, a nack or a forward until the proxy accepts it, or says that its handle \
         has expired. Until then the proxy renews the lease, for hours.",
    ),
    should: None,
    legal: &[
        "The first one had worked.",
        "A stop ends the repeats.",
        "Going on after an expired handle loses nothing.",
    ],
    needs: None,
};

const NOT_REPEATED: Variant = Variant::must(
    "not-repeated",
    Strands,
    "{member} did not repeat its {kind} of {messages}, which the proxy had not accepted.",
);

const REPEAT_WITHIN: Ms = 30 * SECOND;

pub fn settle_retry(facts: &LeaseFacts, tally: &mut Tally) {
    for lease in facts.ledger.iter().filter(|it| it.member.is_push()) {
        let failed = lease.settlements.iter().take_while(|it| !it.is_final()).count();
        let Some(last) = lease.settlements.last().filter(|_| failed > 0).map(|it| it.exchange)
        else {
            continue;
        };
        tally.held_times(Must, failed.min(lease.settlements.len() - 1));
        if failed < lease.settlements.len() {
            continue;
        }
        // The faults that hit a settlement are why it must be repeated, and no excuse.
        let excuses =
            facts.faults.on(lease.member, &[RequestKind::Route]).except(Cause::Unanswered);
        let silence = facts.time.window(last.replied().unwrap_or(last.sent), lease.abandoned());
        tally.deadline(Must, excuses.wait(silence, REPEAT_WITHIN), false, || {
            let breach =
                NOT_REPEATED.of(lease).with("kind", last.kind().unwrap_or(RequestKind::Ack));
            breach.citing(events![last.sent, last.replied()])
        });
    }
}

pub const SETTINGS_SYNC: Clause = Clause {
    id: "settings-sync",
    family: "session",
    profile: profile::GRPC,
    title: "The proxy knows the client's settings",
    must: Some(
        "The client sends its settings, and has the answer before any listener call. It reopens a stream that has \
         ended, with its settings, within 60 s: a proxy that has restarted serves it only then.",
    ),
    should: None,
    legal: &["It sends its settings again now and then.", "An early receive is refused."],
    needs: None,
};

const CALLED_UNSYNCED: Variant = Variant::must(
    "called-unsynced",
    Reorders,
    "{member} called its listener before the proxy had told it its group's order and retry policy.",
);
const NOT_REOPENED: Variant = Variant::must(
    "not-reopened",
    Strands,
    "{member} sent no settings for {silence} after its telemetry stream had ended.",
);

const REOPEN_WITHIN: Ms = 60 * SECOND;

fn exchanges_of<'a, 'f>(
    facts: &'a LeaseFacts<'f>,
    member: &'a Incarnation,
    kind: RequestKind,
) -> impl Iterator<Item = &'a Exchange<'f>> + Clone {
    let during = facts.exchanges.all().after(member.commanded).before(member.gone).iter();
    during.filter(move |it| it.member == Some(member.id) && it.is(kind))
}

pub fn settings_sync(facts: &LeaseFacts, tally: &mut Tally) {
    for member in facts.members.iter() {
        let sent: Vec<_> = exchanges_of(facts, member, RequestKind::Settings).collect();
        let leases = facts.ledger.iter().filter(|it| it.member.id == member.id && member.is_push());
        if let Some(called) = leases.filter_map(|it| it.attempts.first()).map(|it| it.began()).min()
        {
            match sent.iter().any(|it| it.accepted().precedes(called)) {
                true => tally.held(Must),
                false => tally.breach(
                    CALLED_UNSYNCED
                        .of(member)
                        .citing(events![sent.first().map(|it| it.sent), called]),
                ),
            }
        }
        let excuses = facts.faults.on(member, &[RequestKind::Route]).except(Cause::Suspended);
        for (position, last) in sent.iter().enumerate() {
            let next = sent.get(position + 1).map(|it| it.sent);
            let Some(ended) = last.closed.if_before(next.or_sooner(member.ending)) else {
                continue;
            };
            let silence = facts.time.window(ended, next.or_sooner(member.ending));
            tally.deadline(Must, excuses.wait(silence, REOPEN_WITHIN), next.is_some(), || {
                NOT_REOPENED
                    .of(member)
                    .with_time("silence", silence.length())
                    .citing(events![ended, next])
            });
        }
    }
}

pub const STOP_DRAINS: Clause = Clause {
    id: "stop-drains",
    family: "session",
    profile: profile::GRPC,
    title: "A stop finishes what was begun",
    must: None,
    should: Some(
        "A push consumer's stop returns. It lets running calls finish, settles them, and then tells the proxy that \
         the client has ended.",
    ),
    legal: &[
        "It waits up to 25 s for a receive.",
        "It leaves the leases whose call had not begun, or runs on for over 10 s.",
    ],
    needs: None,
};

const NEVER_RETURNS: Variant =
    Variant::should("never-returns", Other, "{member}'s stop did not return.");
const NOT_NOTIFIED: Variant = Variant::should(
    "not-notified",
    Other,
    "{member} stopped without telling the proxy, which renews its leases for two more minutes.",
);
const LEFT_UNSETTLED: Variant = Variant::should(
    "left-unsettled",
    Repeats,
    "{member} ended before it had settled {messages}, whose call was running when it was told to stop.",
);

/// A stop may give up on a call that runs on for longer.
const GRACE: Ms = 10 * SECOND;

pub fn stop_drains(facts: &LeaseFacts, tally: &mut Tally) {
    let time = facts.time;
    for member in facts.members.iter().filter(|it| it.is_push() && it.started.is_some()) {
        let is_told = matches!(time.kind(member.ending), Some(Kind::Commanded { .. }));
        let Some(told) = member.ending.filter(|_| is_told) else { continue };
        let window = time.window(told, member.gone);
        let excuse = facts.faults.any(member.process()).during(window);
        let own = facts.ledger.iter().filter(|it| it.member.id == member.id);
        let running =
            own.filter_map(|it| Some((it, *it.attempts.iter().find(|it| it.call.runs_at(told))?)));
        let is_short = |it: &Call| it.ended.is_some() && time.between(told, it.ended) <= GRACE;
        if let Some(Kind::Process { change: ProcessChange::Hung(_), .. }) = time.kind(member.gone) {
            let breach = NEVER_RETURNS.of(member).citing(events![told, member.gone]).timed(window);
            let is_waiting = facts.calls.iter().any(|it| it.member == member.id && !is_short(it));
            if is_waiting { tally.undecided(Should) } else { tally.breach_unless(excuse, breach) }
        }
        let Some(stopped) = member.stopped else { continue };
        let notified =
            exchanges_of(facts, member, RequestKind::Unregister).next().map(|it| it.sent);
        match notified {
            Some(_) => tally.held(Should),
            None => {
                tally.breach_unless(excuse, NOT_NOTIFIED.of(member).citing(events![told, stopped]))
            }
        }
        let ended = notified.unwrap_or(stopped);
        for (lease, attempt) in running.filter(|(it, _)| !it.has_lookalike()) {
            // A FIFO failure is not settled but retried, which a stop need not wait for.
            let is_retried = member.is_fifo() && attempt.failed();
            if !lease.settlements.before(ended).is_empty() {
                tally.held(Should);
            } else if is_retried || (!is_short(attempt.call) && time.between(told, ended) >= GRACE)
            {
                tally.undecided(Should);
            } else {
                let evidence = events![attempt.began(), told, attempt.ended(), ended];
                tally.breach_unless(excuse, LEFT_UNSETTLED.of(lease).citing(evidence));
            }
        }
    }
}
