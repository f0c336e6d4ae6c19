//! Pass: whether each poll and each commit left an unfinished message behind it.
//!
//! ```text
//! a opens the queue at offset 2         it answers for the messages from there on
//! a's poll of offsets 2 to 4 succeeds   they are finished, for the whole group
//! a's poll of offsets 5 to 7 fails      they are not
//! a's next poll begins at offset 8      that leaves message 5 behind, as a commit of 8 would
//! ```

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{Kind, Request};
use crate::judge::facts::{
    Call, EventId, Exchange, Facts, Incarnation, IncarnationId, NarrowFilters, Produced,
};
use crate::names::{MessageId, Name, Queue};
use crate::scenario::End;

/// A poll or a commit.
pub struct Advance<'f> {
    pub member: &'f Incarnation<'f>,
    pub event: EventId,
    /// The first message that it passed and that no member had finished.
    pub left_behind: Option<&'f Produced<'f>>,
    /// When this member had failed on that message, or else on the first that it polled.
    pub failure: Option<EventId>,
}

#[derive(Default)]
pub struct Progress<'f> {
    pub polls: Vec<Advance<'f>>,
    pub commits: Vec<Advance<'f>>,
    pub finishes: Vec<Finish<'f>>,
}

/// A success on the highest message of its queue so far.
#[derive(Clone, Copy)]
pub struct Finish<'f> {
    pub member: &'f Incarnation<'f>,
    pub message: &'f Produced<'f>,
    pub polled: EventId,
    pub at: EventId,
    /// The next such success.
    pub replaced: Option<EventId>,
    /// Whether a commit had passed the message by then.
    pub is_passed: bool,
}

/// A group and a queue.
pub type Place<'f> = (&'f Name, &'f Queue);

/// The messages that a group still owes, by offset. One that is left behind is told only once.
type Unfinished<'f> = BTreeMap<Place<'f>, BTreeMap<i64, &'f Produced<'f>>>;

struct Pass<'f> {
    facts: &'f Facts<'f>,
    progress: Progress<'f>,
    for_polls: Unfinished<'f>,
    for_commits: Unfinished<'f>,
    /// Where each member last opened each queue. It is absent from the query until the first pull,
    /// if the broker had no offset.
    openings: BTreeMap<(IncarnationId, &'f Queue), i64>,
    failures: BTreeMap<(IncarnationId, MessageId), EventId>,
    /// Positions in the finishes.
    last_finishes: BTreeMap<Place<'f>, usize>,
    highest_commits: BTreeMap<Place<'f>, i64>,
    /// By group, topic and tag.
    narrow: BTreeMap<(&'f Name, &'f Name, Option<&'f str>), NarrowFilters<'f>>,
}

impl<'f> Progress<'f> {
    pub fn of(facts: &'f Facts<'f>) -> Self {
        let (owed, (progress, openings, failures)) = (owed(facts), Default::default());
        let mut pass = Pass {
            facts,
            progress,
            for_polls: owed.clone(),
            for_commits: owed,
            openings,
            failures,
            last_finishes: BTreeMap::new(),
            highest_commits: BTreeMap::new(),
            narrow: BTreeMap::new(),
        };
        let calls =
            facts.calls.iter().flat_map(|call| [(Some(call.began), call), (call.ended, call)]);
        let calls: BTreeMap<_, _> =
            calls.filter_map(|(event, call)| Some((event?, call))).collect();
        for (event, kind) in facts.time.events() {
            match (kind, calls.get(&event)) {
                (Kind::Call { .. }, Some(call)) => pass.poll(call),
                (Kind::Outcome { .. }, Some(call)) => pass.finish(call, event),
                (Kind::Request { .. }, _) => {
                    facts.exchanges.at(event).into_iter().for_each(|it| pass.request(it))
                }
                (Kind::Trimmed { queue, below }, _) => {
                    pass.waive(|_, it| it.queue == queue && it.offset < Some(*below));
                }
                // The clauses on outcomes tell which of these the cluster lost.
                (Kind::TailLost { queue, offsets, .. }, _) if !offsets.is_empty() => {
                    pass.waive(|_, it| it.queue == queue && it.offset < Some(offsets.end));
                }
                (Kind::OffsetReset { group, topic, to: End::Last }, _) => {
                    let is_there =
                        |it: &Produced| facts.time.between(event, it.event) <= facts.time.slack;
                    pass.waive(|of, it| of == group && it.queue.topic == *topic && is_there(it));
                }
                _ => {}
            }
        }
        pass.progress
    }
}

fn owed<'f>(facts: &'f Facts<'f>) -> Unfinished<'f> {
    let mut owed = Unfinished::new();
    for group in facts.members.iter().map(|it| it.group()).collect::<BTreeSet<_>>() {
        for (produced, offset) in facts.messages.iter().filter_map(|it| Some((it, it.offset?))) {
            // An offset that a tail took stands for several messages.
            let mut lost = facts.tails.of_queue(produced.queue).iter();
            if !lost.any(|(_, offsets)| offsets.contains(&offset)) {
                owed.entry((group, produced.queue)).or_default().insert(offset, produced);
            }
        }
    }
    owed
}

impl<'f> Pass<'f> {
    fn poll(&mut self, call: &'f Call<'f>) {
        let member = &self.facts.members[call.member];
        let polled = || call.messages().filter_map(|id| self.facts.messages.get(id));
        let Some(first) = polled().next() else { return };
        let offsets: BTreeSet<_> =
            polled().filter(|it| it.queue == first.queue).filter_map(|it| it.offset).collect();
        let (Some(&start), Some(&end)) =
            (self.openings.get(&(member.id, first.queue)), offsets.last())
        else {
            return;
        };
        let unfinished = self.for_polls.entry((member.group(), first.queue)).or_default();
        let passed = take(unfinished, start..end, |offset| !offsets.contains(&offset));
        let left_behind = self.first_unfiltered(member.group(), passed, call.began);
        let failure = self.failures.get(&(member.id, left_behind.unwrap_or(first).id)).copied();
        self.progress.polls.push(Advance { member, event: call.began, left_behind, failure });
    }

    fn finish(&mut self, call: &'f Call<'f>, event: EventId) {
        let member = &self.facts.members[call.member];
        for attempt in call.attempts() {
            let Some(produced) = self.facts.messages.get(attempt.delivered().message) else {
                continue;
            };
            let place = (member.group(), produced.queue);
            if !attempt.succeeded() {
                self.failures.insert((member.id, produced.id), event);
            } else if let Some(offset) = produced.offset {
                for unfinished in [&mut self.for_polls, &mut self.for_commits] {
                    unfinished.entry(place).or_default().remove(&offset);
                }
                let finishes = &mut self.progress.finishes;
                match self.last_finishes.get(&place).map(|&it| &mut finishes[it]) {
                    Some(last) if last.message.offset > produced.offset => continue,
                    Some(last) => last.replaced = Some(event),
                    None => {}
                }
                self.last_finishes.insert(place, finishes.len());
                finishes.push(Finish {
                    member,
                    message: produced,
                    polled: call.began,
                    at: event,
                    replaced: None,
                    is_passed: self.highest_commits.get(&place).is_some_and(|&it| it > offset),
                });
            }
        }
    }

    fn request(&mut self, exchange: &'f Exchange<'f>) {
        let Some(member) = exchange.member.map(|id| &self.facts.members[id]) else { return };
        match exchange.request {
            Request::QueryOffset { queue, .. } => {
                self.openings.remove(&(member.id, queue));
                self.openings.extend(exchange.offset().map(|offset| ((member.id, queue), offset)));
            }
            Request::Pull(pull) => {
                self.openings.entry((member.id, &pull.queue)).or_insert(pull.offset);
                pull.commit
                    .inspect(|&offset| self.commit(member, exchange.sent, &pull.queue, offset));
            }
            Request::Commit { queue, offset, .. } => {
                self.commit(member, exchange.sent, queue, *offset)
            }
            _ => {}
        }
    }

    fn commit(
        &mut self,
        member: &'f Incarnation<'f>,
        event: EventId,
        queue: &'f Queue,
        offset: i64,
    ) {
        let place = (member.group(), queue);
        let highest = self.highest_commits.entry(place).or_insert(offset);
        *highest = offset.max(*highest);
        if let Some(last) =
            self.last_finishes.get(&place).map(|&it| &mut self.progress.finishes[it])
        {
            last.is_passed |= last.message.offset < Some(offset);
        }
        let Some(&start) = self.openings.get(&(member.id, queue)).filter(|&&start| start < offset)
        else {
            return;
        };
        let passed = take(self.for_commits.entry(place).or_default(), start..offset, |_| true);
        let left_behind = self.first_unfiltered(member.group(), passed, event);
        let failure = left_behind.and_then(|it| self.failures.get(&(member.id, it.id))).copied();
        self.progress.commits.push(Advance { member, event, left_behind, failure });
    }

    /// The first message that no expression of the group can have left out since it was stored.
    fn first_unfiltered(
        &mut self,
        group: &'f Name,
        passed: Vec<&'f Produced<'f>>,
        now: EventId,
    ) -> Option<&'f Produced<'f>> {
        let facts = self.facts;
        passed.into_iter().find(|&it| {
            let narrow = self.narrow.entry((group, &it.queue.topic, it.content.tag.as_deref()));
            let narrow = narrow.or_insert_with(|| NarrowFilters::of(facts, group, it, |_| true));
            narrow.first_since(facts.time.at(it.event)).is_none_or(|it| now < it.commanded)
        })
    }

    fn waive(&mut self, is_waived: impl Fn(&Name, &Produced) -> bool) {
        for ((group, _), unfinished) in self.for_polls.iter_mut().chain(&mut self.for_commits) {
            unfinished.retain(|_, it| !is_waived(group, it));
        }
    }
}

/// Removes and returns the messages at those of `offsets` that are passed.
fn take<'f>(
    unfinished: &mut BTreeMap<i64, &'f Produced<'f>>,
    offsets: std::ops::Range<i64>,
    is_passed: impl Fn(i64) -> bool,
) -> Vec<&'f Produced<'f>> {
    let within = unfinished.range(offsets.start..offsets.end.max(offsets.start));
    let passed: Vec<_> = within.map(|(&offset, _)| offset).filter(|&it| is_passed(it)).collect();
    passed.iter().filter_map(|offset| unfinished.remove(offset)).collect()
}
