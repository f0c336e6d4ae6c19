//! Every message arrives: in a sound batch, and no more often than there is cause for.

use super::prelude::*;
use crate::contract::fates::report_unmet;
use crate::history::{Kind, ProcessChange};

pub const AT_LEAST_ONCE: Clause = Clause {
    id: "delivery-at-least-once",
    family: "delivery",
    profile: profile::CORE,
    title: "No message is lost or stranded",
    must: Some(
        "Under clustering, every matching message from the start position on ends as a success in some member's \
         listener or in the group's dead-letter queue. The client's process does not crash or hang.",
    ),
    should: None,
    legal: &[
        "Retention, an operator's reset or the start position passes a message.",
        "Members with different subscriptions, or with one client id, leave messages unread. That is a diagnosis.",
        "A message waits because no member runs, or because a sweep or a retry is not due yet.",
    ],
    needs: None,
    check: at_least_once,
};

fn at_least_once(ledger: &Ledger, tally: &mut Tally) {
    report_unmet(ledger, tally, |reader, _| reader.consumer.is_none(), |_| true);
    for (ix, kind) in ledger.milestones() {
        let Kind::Process { process, change } = kind else { continue };
        let summary = |what: &str| format!("{process} {what}, so it delivers nothing more.");
        match change {
            ProcessChange::Crashed(_) => tally.breach(Must, &[ix], || summary("crashed")),
            ProcessChange::Misbehaved(_) => {
                tally.breach(Must, &[ix], || summary("broke the wire protocol"))
            }
            ProcessChange::Hung(_) => {
                let life = ledger
                    .lives
                    .iter()
                    .rfind(|life| life.member.process == *process && life.commanded < ix);
                // A stop that hangs is a matter for `offset-shutdown`.
                let Some(life) = life.filter(|life| life.ending == ix) else { continue };
                let window =
                    Window { from: ledger.at(ix).saturating_sub(60 * SECOND), to: ledger.at(ix) };
                if ledger.calm(life, window) {
                    tally.timed(Must, window, &[ix], || summary("hung in a call of its API"));
                }
            }
            _ => {}
        }
    }
}

pub const DUPLICATES: Clause = Clause {
    id: "delivery-duplicates",
    family: "delivery",
    profile: profile::CORE,
    title: "No message is repeated without cause",
    must: None,
    should: Some(
        "While a member holds a queue, each record reaches its listener once, unless it failed and is retried in \
         place. A record that succeeded is not sent back.",
    ),
    legal: &[
        "A new owner of a queue replays everything from the last commit, finished records too.",
        "Two members run one record at the same time.",
        "A send-back whose reply is lost or late leaves two copies, which may both be dead-lettered.",
    ],
    needs: None,
    check: duplicates,
};

fn duplicates(ledger: &Ledger, tally: &mut Tally) {
    let expires = ledger.history.header.declaration.can(Capability::Expiry);
    tally.hits(Should, ledger.tenures.iter().map(Tenure::routine_records).sum());
    for record in ledger.eventful().filter(|record| record.kept() && !record.has_lookalike) {
        let life = ledger.life_of(record);
        let summary = |what: &str| format!("{} {what}: {}.", life.name(), ledger.label(record));
        record.calls.first().iter().for_each(|_| tally.hit(Should));
        for (earlier, later) in pairs(ledger.attempts(record)) {
            let (began, ended, again) = (earlier.call.ix, earlier.call.ended, later.call.ix);
            let mut between = ledger.hand_backs(record, ended).take_while(|it| it.ix < again);
            if ended > again || earlier.succeeded {
                let evidence = [began, if ended < again { ended } else { NEVER }, again];
                tally.breach(Should, &evidence, || {
                    summary("delivered a record again that had not failed")
                });
            } else if life.sends_back()
                && let Some(accepted) = between.find(|it| {
                    it.accepted() < again
                        && !it.is_guessed
                        && ledger.between(it.replied(), again) > ledger.jitter
                        && ledger.surely_heard(it)
                })
            {
                let evidence = [ended, accepted.ix, accepted.replied(), again];
                tally.timed(
                    Should,
                    ledger.window(accepted.ix, accepted.replied()),
                    &evidence,
                    || summary("both sent a failed record back and retried it in place"),
                );
            }
        }
        let Some(first) = ledger.all_hand_backs(record).first() else { continue };
        let (sent, attempt) = (first.ix, first.after.map(|it| ledger.attempt(it)));
        match attempt {
            Some(it)
                if it.succeeded && it.call.ended < sent && !ledger.may_expire(record, sent) =>
            {
                tally.breach(Should, &[it.call.ended, sent], || {
                    summary("sent back a record that had succeeded")
                });
            }
            None if !expires => {
                tally.breach(Should, &[sent], || summary("sent back a record that no listener saw"))
            }
            _ => {}
        }
    }
}

pub const PULL_CHAIN: Clause = Clause {
    id: "delivery-pull-chain",
    family: "delivery",
    profile: profile::CORE,
    title: "Each pull goes on where the last one ended",
    must: Some("A pull never starts beyond the next offset that the previous reply named."),
    should: Some(
        "A pull starts at exactly that offset, or at the same offset after an error. One pull is outstanding for a \
         queue, and the next does not wait for listeners.",
    ),
    legal: &[
        "A reply has gaps where the broker filtered.",
        "A pull is repeated because its reply came too late.",
        "A dropped queue's long poll overlaps the first pull after the queue comes back.",
        "A pull goes to a slave.",
    ],
    needs: None,
    check: pull_chain,
};

/// A pull that is older than this may have timed out.
const SHORTEST_PULL_TIMEOUT: Ms = 9 * SECOND;

fn pull_chain(ledger: &Ledger, tally: &mut Tally) {
    for tenure in &ledger.tenures {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let name = life.name();
        for (previous, next) in pairs(tenure.pulls.iter()) {
            let (offset, expected) = (next.offset, previous.next_in_chain(next.ix));
            let window = ledger.window(previous.ix, next.ix);
            let answered = if previous.replied < next.ix { previous.replied } else { NEVER };
            let evidence = [previous.ix, answered, next.ix];
            tally.hit(Must);
            tally.hit(Should);
            if previous.is_moved() {
                continue;
            } else if offset > expected && offset != previous.offset {
                tally.breach(Must, &evidence, || {
                    format!("{name} pulled {queue} from offset {offset}, skipping everything from {expected} to there.")
                });
            } else if offset < expected
                && (offset != previous.offset || ledger.surely_read(tenure, previous))
            {
                tally.timed(Should, window, &evidence, || {
                    format!("{name} pulled {queue} from offset {offset} again, although it had read up to {expected}.")
                });
            } else if answered == NEVER
                && previous.ix != tenure.ix
                && previous.connection == next.connection
                && next.ix < tenure.held_until
                && window.to - window.from < SHORTEST_PULL_TIMEOUT
                && ledger.calm(life, ledger.allowing(previous.ix, window.to - window.from))
            {
                tally.timed(Should, window, &evidence, || {
                    format!("{name} had two pulls of {queue} outstanding.")
                });
            }
        }
        pulls_on(ledger, tally, tenure);
    }
}

/// Below every limit, the next pull follows a reply whatever listeners do.
fn pulls_on(ledger: &Ledger, tally: &mut Tally, tenure: &Tenure) {
    // Some clients queue no more replies than this for their listeners.
    const FEW: u64 = 31;
    let life = ledger.owner(tenure);
    let topic_limit = life.known(Setting::TopicMaxMessages).or(life.known(Setting::TopicMaxSize));
    let allowance = life.millis(Setting::PullInterval) + IDLE;
    if tenure.summary.longest_pause <= allowance
        || topic_limit.is_some()
        || (life.orderly && !life.broadcasting && tenure.records.is_empty())
    {
        return;
    }
    let (mut arrivals, mut cached) = (ledger.kept(tenure).peekable(), Vec::new());
    for (index, pull) in tenure.pulls.iter().enumerate() {
        let next = tenure.pulls.get(index + 1).map_or(NEVER, |next| next.ix);
        let replied = pull.replied;
        if pull.next().is_none()
            || replied > next
            || ledger.between(replied, next) <= allowance + ledger.slack
        {
            continue;
        }
        cached.extend(std::iter::from_fn(|| arrivals.next_if(|it| it.received <= replied)));
        cached.retain(|it| it.surely_settled > replied);
        let span = cached
            .first()
            .zip(cached.last())
            .map_or(0, |(low, high)| high.wire.offset.abs_diff(low.wire.offset));
        let is_small = cached.len() as u64
            <= life.known(Setting::QueueMaxMessages).unwrap_or(FEW).min(FEW)
            && cached.iter().map(|it| u64::from(it.body_length)).sum::<u64>() < 1 << 20
            && span <= life.known(Setting::MaxSpan).unwrap_or(FEW);
        let window = ledger.allowing(replied, allowance);
        let subscribed =
            life.subscribes(&ledger.queue(tenure).topic, replied, next.min(life.ending));
        if is_small
            && subscribed
            && ledger.held_for(tenure, replied, allowance)
            && ledger.calm(life, window)
        {
            tally.timed(Should, window, &[replied, next], || {
                let (name, queue, count) = (life.name(), ledger.queue(tenure), cached.len());
                let idle = time(ledger.between(replied, next.min(tenure.held_until)));
                format!(
                    "{name} did not pull {queue} for {idle}, with only {count} messages unfinished."
                )
            });
        }
    }
}

pub const BATCH: Clause = Clause {
    id: "delivery-batch",
    family: "delivery",
    profile: profile::CORE,
    title: "A listener call holds a bounded, ascending batch",
    must: None,
    should: Some(
        "A concurrent listener call holds from one to `batch_size` records of one pull reply, ascending.",
    ),
    legal: &["Calls run in any order, even within a queue.", "A batch is shorter than the limit."],
    needs: None,
    check: batch,
};

fn batch(ledger: &Ledger, tally: &mut Tally) {
    tally.hits(Should, ledger.lives.iter().filter(|life| !life.orderly).map(|it| it.calls).sum());
    let calls = ledger.calls.rows(&ledger.batch_calls);
    for call in calls.filter(|call| !ledger.lives[call.life].orderly) {
        let life = &ledger.lives[call.life];
        let (size, limit) =
            (call.delivered.len() as u64, life.known(Setting::BatchSize).unwrap_or(u64::MAX));
        let records = ledger.batch(call).flatten().filter(|record| !record.has_lookalike);
        let was_read = |record: &Record| {
            let tenure = ledger.tenure_of(record);
            ledger.surely_read(tenure, &tenure.pulls[record.pull()])
        };
        // A record that several tenures received may be taken for the wrong one's.
        let mixed = |(a, b): (&Record, &Record)| {
            ledger.queue_of(a) != ledger.queue_of(b)
                || (a.tenure == b.tenure && a.pull() != b.pull() && was_read(a))
        };
        let flaw = if size == 0 {
            "an empty batch".into()
        } else if size > limit {
            format!("{size} messages, with a batch size of {limit}")
        } else if !call.ascends {
            "a batch that is not in the queue's order".into()
        } else if pairs(records).any(mixed) {
            "a batch from more than one pull".into()
        } else {
            continue;
        };
        tally.breach(Should, &[call.ix], || {
            format!("{} called its listener with {flaw}.", life.name())
        });
    }
}
