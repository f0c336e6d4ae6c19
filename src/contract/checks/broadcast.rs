//! Broadcasting: every member reads everything, and keeps its own offsets.
//!
//! Clients differ in how they store those offsets, so they are judged by where a restart resumes.

use std::ops::Range;

use super::prelude::*;
use crate::contract::Level;
use crate::contract::fates::report_unmet;
use crate::history::{Kind, ProcessChange};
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
    check: all_queues,
};

fn all_queues(ledger: &Ledger, tally: &mut Tally) {
    report_unmet(ledger, tally, |reader, _| reader.consumer.is_some(), |_| true);
    for life in ledger.lives.iter().filter(|life| life.broadcasting && !life.lanes.is_empty()) {
        let lanes = life.lanes.values().map(|&lane| &ledger.lanes[lane]);
        let queries = lanes.clone().flat_map(|lane| ledger.exchanges_at(&lane.queries));
        let traces = [
            (
                ledger.exchanges_at(&life.locks).next().map(|it| it.ix),
                "asked for broker locks, so that members shut each other out",
            ),
            (life.member_lists.asked.first().map(|it| it.ix), "asked for the group's members"),
            (
                lanes.filter_map(|lane| lane.commits.first()).map(|it| it.ix).min(),
                "stored an offset on the broker",
            ),
            (
                queries.filter(|it| it.asks_stored()).map(|it| it.ix).min(),
                "read an offset from the broker",
            ),
        ];
        tally.hit(Should);
        for (ix, what) in traces {
            ix.iter().for_each(|&ix| {
                tally.breach(Should, &[ix], || {
                    format!("{} is broadcasting, and {what}.", life.name())
                })
            });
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
    check: drop_failure,
};

fn dropped_failure<'l, 'h>(ledger: &'l Ledger<'h>, record: &'l Record) -> Option<&'l Call<'h>> {
    let life = ledger.life_of(record);
    let failed =
        ledger.attempts(record).next().filter(|it| it.failed && life.broadcasting && !life.orderly);
    failed.map(|it| it.call)
}

fn drop_failure(ledger: &Ledger, tally: &mut Tally) {
    for record in ledger.eventful() {
        let Some(call) = dropped_failure(ledger, record) else { continue };
        let sent = ledger
            .hand_backs(record, call.ended)
            .find(|it| !ledger.may_expire(record, it.ix))
            .map(|it| it.ix);
        let again = Some(ledger.next_call(record, call.ix)).filter(|&ix| ix != NEVER);
        tally.hit(Should);
        if let Some((ix, what)) =
            sent.map(|ix| (ix, "sent it back")).or(again.map(|ix| (ix, "delivered it again")))
        {
            tally.breach(Should, &[call.ended, ix], || {
                let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
                format!("{name} is broadcasting, so it should drop the failed {record}. It {what}.")
            });
        }
    }
    for restart in
        restarts(ledger).filter(|restart| restart.damage.is_empty() && restart.is_named(ledger))
    {
        let Some(due) = restart.stored(ledger, 1) else { continue };
        let below =
            ledger.eventful_in(restart.before).take_while(|record| record.wire.offset < due.offset);
        for (record, call) in
            below.filter_map(|record| Some((record, dropped_failure(ledger, record)?)))
        {
            tally.hit(Must);
            if record.wire.offset == restart.after.start {
                tally.breach(Must, &[call.ended, restart.before.held_until, restart.after.ix], || {
                    let (name, record) = (ledger.life_of(record).name(), ledger.label(record));
                    format!("{name}'s offset stuck at the failed {record}, so its restart replays everything from there.")
                });
            }
        }
    }
}

/// A queue that a broadcasting member held, and opened again in that life or the next.
struct Restart<'l> {
    before: &'l Tenure,
    after: &'l Tenure,
    damage: &'l [(Ix, Damage)],
}

fn restarts<'l>(ledger: &'l Ledger) -> impl Iterator<Item = Restart<'l>> {
    let lanes = ledger.lanes.iter().filter(|lane| ledger.lives[lane.life].broadcasting);
    lanes.flat_map(move |lane| {
        let life = &ledger.lives[lane.life];
        let earlier = ledger
            .earlier_lives(life)
            .next()
            .filter(|it| it.member.instance == life.member.instance);
        let inherited = earlier.and_then(|it| ledger.tenures_on(it, lane.queue).next_back());
        pairs(inherited.into_iter().chain(ledger.tenures_in(lane))).filter_map(
            move |(before, after)| {
                let earlier = ledger.owner(before);

                let undisturbed = life.resets.is_empty()
                    && earlier.resets.is_empty()
                    && !before.summary.was_moved
                    && earlier.subscribes(
                        &lane.queue.topic,
                        before.ix,
                        after.ix.min(earlier.ending),
                    );
                undisturbed.then(|| Restart {
                    before,
                    after,
                    damage: damage(ledger, life, earlier.commanded..after.ix),
                })
            },
        )
    })
}

/// Consumers of one process share its disk.
fn damage<'l>(ledger: &'l Ledger, life: &Life, range: Range<Ix>) -> &'l [(Ix, Damage)] {
    let all = &ledger.processes[life.process].damages;
    let from = &all[all.partition_point(|it| it.0 < range.start)..];
    &from[..from.partition_point(|it| it.0 < range.end)]
}

impl Restart<'_> {
    fn was_held_to_the_end(&self, ledger: &Ledger) -> bool {
        self.before.held_until == ledger.owner(self.before).ending
    }

    fn is_named(&self, ledger: &Ledger) -> bool {
        ledger.owner(self.after).member.instance.is_some()
    }

    /// The offset that has surely been written, at least `writes` times.
    fn stored(&self, ledger: &Ledger, writes: Ms) -> Option<Due> {
        let life = ledger.owner(self.before);
        let margin = FIRST_PERSIST + writes * life.millis(Setting::PersistInterval) + ledger.slack;
        // Some clients persist on the thread that waits for heartbeats.
        let is_calm = |window| ledger.calm(life, window) && ledger.lag(window) <= ledger.slack / 2;
        if !self.was_held_to_the_end(ledger) {
            let written = |due: &Due| {
                ledger.held_for(self.before, due.ix, margin)
                    && is_calm(ledger.allowing(due.ix, margin))
            };
            return self.before.dues.iter().copied().rfind(written);
        } else if life.stopped != NEVER && writes == 1 {
            return ledger.due_before(self.before, life.ending, ledger.jitter);
        }
        let due = ledger.due_before(self.before, life.ending, margin)?;
        let to = ledger.at(life.ending);
        is_calm(Window { from: to.saturating_sub(margin), to }).then_some(due)
    }

    fn judge(&self, ledger: &Ledger, tally: &mut Tally, level: Level, due: Due) {
        let (life, queue, start) =
            (ledger.owner(self.after), ledger.queue(self.after), self.after.start);
        let (name, ending) = (life.name(), self.before.held_until);
        let mark = |tenure| ledger.watermark(tenure, self.after.ix);
        let mut in_reach =
            ledger.earlier_tenures(self.after).take_while(|it| it.summary.reach >= start);
        let damaged = self.damage.first().map_or(NEVER, |&(ix, _)| ix);
        let at_failure = || {
            let mut records = ledger.eventful_in(self.before);
            records.any(|it| it.wire.offset == start && dropped_failure(ledger, it).is_some())
        };
        tally.hit(level);
        if start > due.offset && in_reach.all(|it| mark(it) < start) {
            let unfinished = ledger
                .lowest_unsettled(self.before, self.after.ix)
                .map_or(due.ix, |it| ledger.first_call(it));
            tally.breach(level, &[unfinished, ending, damaged, self.after.ix], || {
let highest = ledger.earlier_tenures(self.after).map(mark).max().unwrap_or(0);
                format!("{name} had finished {queue} only below offset {highest}, and resumed at {start}. It never gets what lies between.")
            });
        } else if start < due.offset && !at_failure() {
            tally.timed(
                level,
                ledger.window(due.ix, ending),
                &[due.ix, ending, damaged, self.after.ix],
                || {
                    format!(
                        "{name} had finished {queue} below offset {}, and went back to {start}.",
                        due.offset
                    )
                },
            );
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
    check: resume,
};

fn resume(ledger: &Ledger, tally: &mut Tally) {
    for restart in restarts(ledger).filter(|restart| restart.damage.is_empty()) {
        let level = if restart.is_named(ledger) { Must } else { Should };
        // With nothing surely stored, only a position that came from the file can be judged.
        let from_file = restart.was_held_to_the_end(ledger)
            && restart.after.start > 0
            && ledger.fresh_start(restart.after).is_none();
        let nothing = from_file.then_some(Due { ix: restart.before.ix, offset: 0 });
        restart
            .stored(ledger, 1)
            .or(nothing)
            .into_iter()
            .for_each(|due| restart.judge(ledger, tally, level, due));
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
    check: file,
};

fn file(ledger: &Ledger, tally: &mut Tally) {
    for restart in restarts(ledger).filter(|restart| restart.is_named(ledger)) {
        if let ([(_, Damage::Torn | Damage::Empty | Damage::Missing)], Some(due)) =
            (restart.damage, restart.stored(ledger, 2))
        {
            restart.judge(ledger, tally, Should, due);
        }
    }
    for (damaged, kind) in ledger.milestones() {
        let Kind::OffsetsDamaged { consumer, .. } = kind else { continue };
        let Some(life) = ledger.lives_after(damaged).find(|life| life.name() == consumer) else {
            continue;
        };
        let ending = ledger.event(life.ending);
        let crashed = life.started == NEVER
            && matches!(ending, Some(Kind::Process { change: ProcessChange::Crashed(_), .. }));
        if (crashed || life.refused != NEVER)
            && ledger.calm(life, ledger.window(life.commanded, life.ending))
        {
            // A start also fails when its first request times out.
            let window = ledger.window(life.commanded, life.ending);
            tally.timed(Should, window, &[damaged, life.ending], || {
                format!("{consumer} cannot start with a damaged offsets file.")
            });
        }
    }
}
