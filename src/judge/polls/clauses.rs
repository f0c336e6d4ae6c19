//! What a client owes an application that polls.

use super::progress::{Advance, Finish, Progress};
use crate::history::Kind;
use crate::judge::check::{Breach, Clause, Tally, Variant, profile};
use crate::judge::facts::{
    EventId, Facts, GHOST, IDLE, InOrder, Incarnation, Moment, NarrowFilters, Produced, READING,
    Wait, events,
};
use crate::judge::verdict::Harm::{Loses, Repeats};
use crate::judge::verdict::Level::Must;
use crate::names::Queue;
use crate::scenario::{Setting, StartFrom};

pub const NO_GAP: Clause = Clause {
    id: "poll-no-gap",
    family: "poll",
    profile: profile::PULL,
    title: "Polls leave no message out",
    must: Some(
        "From the offset at which a member opens a queue, its polls return every matching message, in the order of \
         their offsets.",
    ),
    should: None,
    legal: &[
        "A queue that is opened again goes back to the stored offset.",
        "Retention, an operator's reset or another member has passed the message.",
    ],
    needs: None,
};

pub const SEEK: Clause = Clause {
    id: "poll-seek",
    title: "A seek takes the next poll back",
    must: Some(
        "After the application seeks back to a message, no poll returns a later one of that queue before it. What was \
         fetched before the seek, or is still under way, is discarded.",
    ),
    legal: &["The queue has gone to another member, which starts from the last commit."],
    ..NO_GAP
};

pub const NO_PASS: Clause = Clause {
    id: "poll-commit-no-pass",
    title: "A commit passes only what the application has finished",
    must: Some(
        "A commit, automatic or asked for, passes only messages that a poll returned before the application polled or \
         committed again, and to which it did not seek back.",
    ),
    legal: &["A commit lags behind the polls, so a restart or a rebalance repeats some."],
    ..NO_GAP
};

pub const COMMIT_PROGRESS: Clause = Clause {
    id: "poll-commit-progress",
    title: "What is finished is committed",
    must: Some(
        "While the application goes on polling, a commit passes the last message that it has finished.",
    ),
    legal: &[
        "No commit passes filtered messages at a queue's end.",
        "A stop does not commit its last polls.",
    ],
    ..NO_GAP
};

const GAP: Variant = Variant::must(
    "gap",
    Loses,
    "{member} polled past {messages} of {queue}, which no listener had finished.",
);
const SEEK_IGNORED: Variant = Variant::must(
    "seek-ignored",
    Loses,
    "{member} failed on {messages} of {queue} and sought back to it, but its next poll began after it.",
);
const PASSED_UNFINISHED: Variant = Variant::must(
    "passed-unfinished",
    Loses,
    "{member} committed past {messages} of {queue} before a listener had finished it. The next owner of the queue \
     will never see it.",
);
const PASSED_FAILURE: Variant = Variant::must(
    "passed-failure",
    Loses,
    "{member} committed past {messages} of {queue} after it had failed on it and sought back to it.",
);
const NEVER_COMMITTED: Variant = Variant::must(
    "never-committed",
    Repeats,
    "{member} finished {messages} of {queue}, and no commit had passed it {wait} later.",
);

fn breach(variant: Variant, advance: &Advance, message: &Produced) -> Breach {
    let breach = variant.of(advance.member).on(message.queue).about([message.id]);
    breach.citing(events![advance.failure.unwrap_or(message.event), advance.event])
}

pub fn no_gap(facts: &Facts, tally: &mut Tally) {
    judge_polls(facts, tally, GAP, |poll| poll.failure.is_none());
}

pub fn seek(facts: &Facts, tally: &mut Tally) {
    judge_polls(facts, tally, SEEK_IGNORED, |poll| poll.failure.is_some());
}

fn judge_polls(
    facts: &Facts,
    tally: &mut Tally,
    variant: Variant,
    is_meant: fn(&&Advance) -> bool,
) {
    for poll in Progress::of(facts).polls.iter().filter(is_meant) {
        match poll.left_behind {
            Some(message) => tally.breach(breach(variant, poll, message)),
            None => tally.held(Must),
        }
    }
}

pub fn no_pass(facts: &Facts, tally: &mut Tally) {
    for commit in &Progress::of(facts).commits {
        let variant = if commit.failure.is_some() { PASSED_FAILURE } else { PASSED_UNFINISHED };
        match commit.left_behind {
            Some(message) => tally.breach(breach(variant, commit, message)),
            None => tally.held(Must),
        }
    }
}

pub fn commit_progress(facts: &Facts, tally: &mut Tally) {
    let time = facts.time;
    for finish in Progress::of(facts).finishes {
        let Finish { member, message, at, .. } = finish;
        if finish.is_passed {
            tally.held(Must);
            continue;
        }
        let allowance = member.recovery() + member.period(Setting::PersistInterval) + IDLE;
        if time.between(at, finish.replaced) <= allowance {
            tally.undecided(Must);
            continue;
        }
        let breach = NEVER_COMMITTED.of(member).on(message.queue).about([message.id]);
        let breach =
            breach.with_time("wait", time.between(at, finish.replaced)).citing(events![at]);
        let excuses = facts.faults.on_queue(member, message.queue, READING);
        let alone = time.window(at, undisturbed_until(facts, &finish));
        let drain = time.window(facts.control.draining.map(|it| it.max(at)), finish.replaced);
        match excuses.wait(alone, allowance) {
            Wait::Overdue(stretch) => tally.breach(breach.timed(stretch)),
            _ => {
                let is_owed = drain.length() > allowance && is_polled_again(facts, &finish);
                tally.breach_if_certain(is_owed, breach.timed(drain));
            }
        }
    }
}

/// Until when the member surely had the queue to itself, and where it had left it.
fn undisturbed_until(facts: &Facts, finish: &Finish) -> Option<EventId> {
    let Finish { member, message, polled, .. } = *finish;
    // What came shortly before the poll may take effect after it.
    let lately =
        facts.time.events_in(facts.time.leading_to(polled, member.recovery() + GHOST)).start;
    let others = facts.members.of_group(member.group()).filter(|it| it.id != member.id);
    let company = others.filter(|it| !it.gone.precedes(lately)).map(|it| it.commanded).min();
    let subscription = member
        .subscriptions
        .to(&message.queue.topic)
        .before(lately.max(member.started.unwrap_or(lately)))
        .last();
    let changed = subscription.map_or(Some(polled), |it| it.superseded);
    let moved = first_move(facts, message.queue, lately.max(member.commanded));
    company.or_sooner(changed).or_sooner(moved).or_sooner(member.ending).or_sooner(finish.replaced)
}

/// Whether whoever has the queue at the end would poll the message again.
fn is_polled_again(facts: &Facts, &Finish { member, message, .. }: &Finish) -> bool {
    let (group, topic) = (member.group(), &message.queue.topic);
    let is_alike = |it: &Incarnation| {
        it.start_from == Some(StartFrom::First) && (it.subscribes_at_end(topic) || !it.survives())
    };
    member.survives()
        && first_move(facts, message.queue, member.commanded).is_none()
        && facts.members.of_group(group).all(is_alike)
        && NarrowFilters::of(facts, group, message, |_| true)
            .first_since(facts.time.at(message.event))
            .is_none()
}

fn first_move(facts: &Facts, queue: &Queue, since: EventId) -> Option<EventId> {
    let moves = |(_, kind): &&(EventId, &Kind)| match kind {
        Kind::TopicSet { topic, .. } | Kind::OffsetReset { topic, .. } => *topic == queue.topic,
        Kind::Trimmed { queue: cut, .. } | Kind::TailLost { queue: cut, .. } => cut == queue,
        _ => false,
    };
    facts.control.all().since(since).iter().find(moves).map(|it| it.0)
}
