//! Broadcasting: every member reads everything, and keeps its own offsets.
//!
//! Clients differ in how they store those offsets, so they are judged by where a restart resumes.

use std::collections::BTreeMap;

use super::prelude::*;
use super::unfinished::report_owed;
use crate::history::{Kind, ProcessChange};
use crate::judge::verdict::Level;
use crate::scenario::Damage;

pub const ALL_QUEUES: Clause = Clause {
    id: "broadcast-all-queues",
    family: "broadcast",
    profile: profile::BROADCASTING,
    title: "Every broadcasting member reads every queue",
    must: Some(
        "Each member gets every matching message of every queue, from its start position on.",
    ),
    should: Some(
        "It takes no lock, asks for no member list, and neither reads nor stores an offset on the broker.",
    ),
    legal: &[
        "The broker still creates the group's retry topic.",
        "A new member starts at the end of each queue.",
    ],
    needs: Some(Capability::Broadcasting),
};

const TOOK_LOCKS: Variant = Variant::should(
    "took-locks",
    Strands,
    "{member} is broadcasting, and asked for broker locks, so that members shut each other out.",
);
const ASKED_FOR_MEMBERS: Variant = Variant::should(
    "asked-for-members",
    Other,
    "{member} is broadcasting, and asked for the group's members.",
);
const STORED_ON_BROKER: Variant = Variant::should(
    "stored-on-broker",
    Other,
    "{member} is broadcasting, and stored an offset on the broker.",
);
const READ_FROM_BROKER: Variant = Variant::should(
    "read-from-broker",
    Other,
    "{member} is broadcasting, and read an offset from the broker.",
);

pub fn all_queues(facts: &OffsetFacts, tally: &mut Tally) {
    report_owed(facts, tally, |outcome| outcome.owner.consumer.is_some(), |_| true);
    for member in facts.members.iter().filter(|member| member.broadcasting) {
        let queues = facts.assignments.consumer_queues_of(member);
        let (has_read, queries) = (queues.len() > 0, queues.clone().flat_map(|it| &it.queries));
        let traces = [
            (TOOK_LOCKS, facts.locks.first_request(member)),
            (
                ASKED_FOR_MEMBERS,
                facts.metadata.member_lists(member).asked().first().map(|it| it.sent),
            ),
            (STORED_ON_BROKER, queues.filter_map(|it| it.commits.first()).map(|it| it.sent).min()),
            (
                READ_FROM_BROKER,
                queries.filter(|it| it.is(RequestKind::QueryOffset)).map(|it| it.sent).min(),
            ),
        ];
        if traces.iter().all(|(_, request)| request.is_none()) {
            tally.held_if(Should, has_read);
        }
        for (variant, request) in traces.into_iter().filter(|(_, request)| request.is_some()) {
            tally.breach(variant.of(member).citing([request]));
        }
    }
}

pub const DROP_FAILURE: Clause = Clause {
    id: "broadcast-drop-failure",
    family: "broadcast",
    profile: profile::BROADCASTING,
    title: "A broadcast failure is dropped",
    must: Some("The member's offset moves past a record that its concurrent listener failed."),
    should: Some("That record is neither sent back nor delivered again."),
    legal: &[
        "The expiry sweep sends a hung record back, though nobody reads the copy.",
        "An orderly listener retries in place.",
    ],
    needs: Some(Capability::Broadcasting),
};

const FAILURE_SENT_BACK: Variant = Variant::should(
    "sent-back",
    Other,
    "{member} is broadcasting, so it should drop the failed {record}. It sent it back.",
);
const FAILURE_REPEATED: Variant = Variant::should(
    "repeated",
    Repeats,
    "{member} is broadcasting, so it should drop the failed {record}. It delivered it again.",
);
const STUCK_AT_FAILURE: Variant = Variant::must(
    "offset-stuck",
    Repeats,
    "{member}'s offset stuck at the failed {record}, so its restart replays everything from there.",
);

/// The record's first attempt, if it failed where failures are dropped.
fn dropped_failure<'f>(record: &Record<'f>) -> Option<Attempt<'f>> {
    let drops_failures = record.member.broadcasting && !record.member.orderly;
    record.attempts.first().copied().filter(|it| drops_failures && it.failed())
}

pub fn drop_failure(facts: &OffsetFacts, tally: &mut Tally) {
    for record in facts.records.iter() {
        let Some(failed) = dropped_failure(record) else { continue };
        let mut send_backs = facts.send_backs.of_record(record).after(failed.ended()).iter();
        if let Some(send_back) = send_backs.find(|it| !facts.records.may_expire(record, it.sent)) {
            tally.breach(
                FAILURE_SENT_BACK.of(record).citing(events![failed.ended(), send_back.sent]),
            );
        } else if let Some(again) = record.next_call(failed.began()) {
            tally.breach(FAILURE_REPEATED.of(record).citing(events![failed.ended(), again]));
        } else {
            tally.held(Should);
        }
    }
    for restart in restarts(facts).iter().filter(|it| it.damage.is_empty() && it.is_named()) {
        let Some(stored) = restart.stored(facts, 1) else { continue };
        for record in facts.records.kept(restart.before).take_while(|it| it.offset < stored.offset)
        {
            let Some(failed) = dropped_failure(record) else { continue };
            let evidence = events![failed.ended(), restart.before.held_until, restart.after.opened];
            match record.offset == restart.after.start {
                true => tally.breach(STUCK_AT_FAILURE.of(record).citing(evidence)),
                false => tally.held(Must),
            }
        }
    }
}

/// A queue that a broadcasting member held, and opened again in that incarnation or the next.
struct Restart<'a> {
    before: &'a Assignment<'a>,
    after: &'a Assignment<'a>,
    /// What was done to the offsets files in between.
    damage: Vec<(EventId, Damage)>,
}

fn restarts<'a>(facts: &'a OffsetFacts) -> Vec<Restart<'a>> {
    // Consumers of one process share its disk.
    let mut damage_by_process = BTreeMap::<_, Vec<_>>::new();
    for (event, kind) in facts.control.iter() {
        if let Kind::OffsetsDamaged { consumer, how } = kind
            && let Some(member) = facts.members.named(consumer, None)
        {
            damage_by_process.entry(member.process()).or_default().push((event, *how));
        }
    }
    let mut restarts = Vec::new();
    for consumer_queue in facts.assignments.consumer_queues().filter(|it| it.member.broadcasting) {
        let ConsumerQueue { member, queue, .. } = *consumer_queue;
        let previous = facts.members.earlier(member).next();
        let namesake = previous.filter(|it| it.config.instance == member.config.instance);
        let inherited = namesake.and_then(|it| facts.assignments.last(it, queue));
        let damage = damage_by_process.get(member.process()).map_or(&[][..], Vec::as_slice);
        for (before, after) in
            pairs(inherited.into_iter().chain(facts.assignments.on(consumer_queue)))
        {
            let earlier = before.member;
            let was_reset =
                |it: &Incarnation| it.was_reset(&queue.topic, Some(before.opened), after.opened);
            if !was_reset(member)
                && !was_reset(earlier)
                && before.rewound == after.rewound
                && !before.pulls.iter().any(Pull::is_moved)
                && earlier.subscribes(
                    &queue.topic,
                    before.opened,
                    after.opened.or_sooner(earlier.ending),
                )
            {
                let damage = damage.within(&(earlier.commanded..after.opened)).to_vec();
                restarts.push(Restart { before, after, damage });
            }
        }
    }
    restarts
}

const RESUMED_AHEAD: Variant = Variant::must(
    "resumed-ahead",
    Loses,
    "{member} had finished {queue} only below offset {finished}, and resumed at {start}. It never gets what lies between.",
);
const RESUMED_BEHIND: Variant = Variant::must(
    "resumed-behind",
    Repeats,
    "{member} had finished {queue} below offset {finished}, and went back to {start}.",
);

impl Restart<'_> {
    fn was_held_to_the_end(&self) -> bool {
        self.before.held_until == self.before.member.ending
    }

    fn is_named(&self) -> bool {
        self.after.member.config.instance.is_some()
    }

    /// The offset that has surely been written to the file, at least `writes` times.
    fn stored(&self, facts: &OffsetFacts, writes: Ms) -> Option<ExpectedCommit> {
        let (time, before, member) = (facts.time, self.before, self.before.member);
        let margin = FIRST_PERSIST + writes * member.period(Setting::PersistInterval) + time.slack;
        // Some clients persist on the thread that waits for heartbeats.
        let is_undisturbed = |window| {
            before.excuses(facts, &[RequestKind::Pull]).during(window).is_none()
                && facts.faults.lag(window) <= time.slack / 2
        };
        let standing =
            |margin| facts.expected_commits.standing(time, before, member.ending, margin);
        if !self.was_held_to_the_end() {
            facts.expected_commits.of_assignment(before).iter().copied().rfind(|it| {
                facts.is_held_for(before, it.since, margin)
                    && is_undisturbed(time.allowing(it.since, margin))
            })
        } else if member.stopped.is_some() && writes == 1 {
            standing(time.jitter)
        } else {
            standing(margin).filter(|_| is_undisturbed(time.leading_to(member.ending, margin)))
        }
    }

    fn judge(&self, facts: &OffsetFacts, tally: &mut Tally, level: Level, stored: ExpectedCommit) {
        let Self { before, after, .. } = *self;
        let watermark = |assignment| facts.early_commits.watermark(assignment, after.opened);
        let mut in_reach =
            facts.assignments.earlier(after).take_while(|it| it.highest_offset >= after.start);
        let is_at_failure = || {
            facts
                .records
                .kept(before)
                .any(|it| it.offset == after.start && dropped_failure(it).is_some())
        };
        let breach = |variant: Variant, finished: i64| {
            let evidence =
                events![before.held_until, self.damage.first().map(|it| it.0), after.opened];
            variant
                .at(level)
                .of(after)
                .with("finished", finished)
                .with("start", after.start)
                .citing(evidence)
        };
        if after.start > stored.offset && in_reach.all(|it| watermark(it) < after.start) {
            let finished = facts.assignments.earlier(after).map(watermark).max().unwrap_or(0);
            let unfinished = facts.lowest_unfinished(before, after.opened);
            let shown = unfinished.map_or(Some(stored.since), Record::first_call);
            tally.breach(breach(RESUMED_AHEAD, finished).citing([shown]));
        } else if after.start < stored.offset {
            // A restart at a dropped failure is a matter for `broadcast-drop-failure`.
            let window = facts.time.window(stored.since, before.held_until);
            tally.breach_if_certain(
                !is_at_failure(),
                breach(RESUMED_BEHIND, stored.offset).citing(events![stored.since]).timed(window),
            );
        } else {
            tally.held(level);
        }
    }
}

pub const RESUME: Clause = Clause {
    id: "broadcast-resume",
    family: "broadcast",
    profile: profile::BROADCASTING,
    title: "A broadcasting member resumes from its own offsets",
    must: Some(
        "A member with an instance name stores its offsets on the persist timer and at a stop. After a restart, \
         or a broker's absence, it goes on from them, and never from beyond an unfinished record.",
    ),
    should: Some("The same holds with the client's default instance name."),
    legal: &[
        "A crash replays up to one persist interval.",
        "Under a new identity there are no offsets, so the start position applies.",
    ],
    needs: Some(Capability::Broadcasting),
};

pub fn resume(facts: &OffsetFacts, tally: &mut Tally) {
    for restart in restarts(facts).iter().filter(|restart| restart.damage.is_empty()) {
        // With nothing surely stored, only a position that came from the file can be judged.
        let is_from_file = restart.was_held_to_the_end()
            && restart.after.start > 0
            && restart.after.fresh_start().is_none();
        let nothing =
            is_from_file.then_some(ExpectedCommit { since: restart.before.opened, offset: 0 });
        if let Some(stored) = restart.stored(facts, 1).or(nothing) {
            restart.judge(facts, tally, if restart.is_named() { Must } else { Should }, stored);
        }
    }
}

pub const FILE: Clause = Clause {
    id: "broadcast-file",
    family: "broadcast",
    profile: profile::BROADCASTING,
    title: "A damaged offsets file falls back to its backup",
    must: None,
    should: Some(
        "A member whose offsets file is torn, empty or missing still starts, from the previous version of that file.",
    ),
    legal: &[
        "The backup is one write older.",
        "With the whole folder gone, the start position applies.",
    ],
    needs: Some(Capability::Broadcasting),
};

const CANNOT_START: Variant =
    Variant::should("cannot-start", Strands, "{member} cannot start with a damaged offsets file.");

pub fn file(facts: &OffsetFacts, tally: &mut Tally) {
    for restart in restarts(facts).iter().filter(|restart| restart.is_named()) {
        if let [(_, Damage::Torn | Damage::Empty | Damage::Missing)] = restart.damage[..] {
            match restart.stored(facts, 2) {
                Some(backup) => restart.judge(facts, tally, Should, backup),
                None => tally.undecided(Should),
            }
        }
    }
    for (damaged, kind) in facts.control.iter() {
        let Kind::OffsetsDamaged { consumer, .. } = kind else { continue };
        let next = facts.members.all().after(damaged).iter().find(|it| it.name() == consumer);
        let Some(member) = next.filter(|it| it.started.is_none()) else { continue };
        let ending = facts.time.kind(member.ending);
        let crashed =
            matches!(ending, Some(Kind::Process { change: ProcessChange::Crashed(_), .. }));
        // A start also fails when its first request times out.
        let window = facts.time.window(member.commanded, member.ending);
        if crashed || member.refused.is_some() {
            let breach =
                CANNOT_START.of(member).citing(events![damaged, member.ending]).timed(window);
            tally.breach_unless(facts.faults.on(member, READING).during(window), breach);
        }
    }
}
