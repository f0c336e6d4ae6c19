//! Whether a record passes the tag filter of the client that received it.

use super::{Assignment, Record};
use crate::judge::facts::{IDLE, InOrder, Timeline, expressions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Yes,
    No,
    /// The subscription changed while the record was on its way, or the client may never have read it.
    Maybe,
}

pub fn wanted(time: Timeline, assignment: &Assignment, record: &Record) -> Wanted {
    if record.message.is_none() || record.is_withdrawn {
        return Wanted::Maybe;
    } else if record.queue.is_retry() {
        return Wanted::Yes;
    }
    let (all, asked) =
        (record.member.subscriptions.to(&record.queue.topic), assignment.pulls[record.pull].sent);
    let mut in_force =
        &all[all.partition_point(|it| time.at(it.ended) + time.slack < time.at(asked))..];
    if !in_force.after(asked).is_empty() {
        // A reply that the client gave up on comes again, so the filter ran before the client moved on.
        let moved_on =
            assignment.pulls[record.pull + 1..].iter().find(|it| it.offset > record.offset);
        // Or before it dropped the queue.
        let dropped = assignment.held_until.map(|it| time.allowing(it.max(record.received), IDLE));
        let dropped = dropped.map(|it| time.events_in(it).end);
        in_force = in_force.before(moved_on.map(|it| it.sent).or(dropped));
    }
    let mut matches = expressions(in_force).map(|filter| filter.matches(record.tag()));
    match matches.next() {
        Some(first) if !matches.all(|other| other == first) => Wanted::Maybe,
        Some(true) => Wanted::Yes,
        Some(false) => Wanted::No,
        None => Wanted::Maybe,
    }
}
