//! A member's unbroken holds on its queues. In the Java client, each is the life of one `ProcessQueue`.

use std::collections::BTreeMap;
use std::ops::Index;

use super::{Pull, RecordId};
use crate::history::{Kind, code};
use crate::judge::facts::{
    Call, ControlEvents, EventId, Exchange, InOrder, Incarnation, IncarnationId, LostTails,
    Members, Moment, OffsetOwner, Placed, Table, id,
};
use crate::names::{Name, Queue};
use crate::scenario::{End, RequestKind};

id! {
    /// Assignments are numbered in the order in which they opened.
    AssignmentId
}

id! { ConsumerQueueId }

/// Everything that one incarnation did on one queue.
pub struct ConsumerQueue<'f> {
    pub id: ConsumerQueueId,
    pub member: &'f Incarnation<'f>,
    pub queue: &'f Queue,
    /// With the pulls that opened them.
    pub assignments: Vec<(EventId, AssignmentId)>,
    /// Its requests for a position: stored, lowest, highest or by time.
    pub queries: Vec<&'f Exchange<'f>>,
    pub commits: Vec<Commit>,
}

#[derive(Clone, Copy)]
pub struct Commit {
    pub sent: EventId,
    pub offset: i64,
    /// Whether it travelled on a pull.
    pub on_pull: bool,
}

/// What came before an assignment on its consumer queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    First,
    /// The broker moved the previous assignment's offset.
    AfterMove,
    /// The client had a reason to drop the previous assignment.
    AfterDoubt,
    WithoutCause,
}

pub struct Assignment<'f> {
    pub id: AssignmentId,
    pub member: &'f Incarnation<'f>,
    pub queue: &'f Queue,
    consumer_queue: ConsumerQueueId,
    /// The same consumer's assignment before it on this queue, in any incarnation.
    pub previous: Option<AssignmentId>,
    pub opening: Opening,
    /// Before it opened: the last reset of its topic to the beginning, or loss of its queue's tail.
    pub rewound: Option<EventId>,
    /// The requests for a position that led to it.
    pub queries: Vec<&'f Exchange<'f>>,
    /// Its first pull.
    pub opened: EventId,
    /// The offset of its first pull.
    pub start: i64,
    pub pulls: Vec<Pull<'f>>,
    /// By offset.
    pub(super) records: Vec<RecordId>,
    pub calls: Vec<&'f Call<'f>>,
    /// From this event on, the client may have dropped it.
    pub held_until: Option<EventId>,
    /// The highest offset that a pull or its reply named, here or in a `previous` assignment. A search
    /// back through them for what justifies an offset can stop below this.
    pub highest_offset: i64,
}

pub struct Assignments<'f> {
    all: Table<AssignmentId, Assignment<'f>>,
    consumer_queues: Table<ConsumerQueueId, ConsumerQueue<'f>>,
    by_member: Table<IncarnationId, BTreeMap<&'f Queue, ConsumerQueueId>>,
    by_owner: BTreeMap<(OffsetOwner<'f>, &'f Queue), Vec<ConsumerQueueId>>,
    latest_by_consumer: BTreeMap<(&'f Name, &'f Queue), AssignmentId>,
}

impl<'f> Assignment<'f> {
    pub fn asked_for_stored(&self) -> impl DoubleEndedIterator<Item = &'f Exchange<'f>> + Clone {
        self.queries.iter().copied().filter(|query| query.is(RequestKind::QueryOffset))
    }

    /// The query for the queue's end, or for a time, whose answer it started from.
    pub fn fresh_start(&self) -> Option<&'f Exchange<'f>> {
        let gave_start = |query: &&Exchange| query.offset() == Some(self.start);
        let is_stored = self.asked_for_stored().any(|query| gave_start(&query));
        self.queries.iter().copied().rfind(gave_start).filter(|_| !is_stored)
    }

    /// Whether the client had been told that the group has no offset on the queue.
    pub fn found_nothing_stored(&self) -> bool {
        self.asked_for_stored().any(|query| {
            query.replied().precedes(self.opened)
                && matches!(query.code(), Some(code::QUERY_NOT_FOUND | code::SUCCESS))
                && query.offset().is_none()
        })
    }

    /// When the last of its calls had ended, or when it opened if it had none.
    pub fn busy_until(&self) -> Option<EventId> {
        self.calls.iter().try_fold(self.opened, |latest, call| latest.or_later(call.ended))
    }
}

impl<'f> Assignments<'f> {
    pub fn iter(&self) -> std::slice::Iter<'_, Assignment<'f>> {
        self.all.iter()
    }

    pub fn consumer_queues(&self) -> std::slice::Iter<'_, ConsumerQueue<'f>> {
        self.consumer_queues.iter()
    }

    pub fn consumer_queue(&self, assignment: &Assignment) -> &ConsumerQueue<'f> {
        &self.consumer_queues[assignment.consumer_queue]
    }

    /// In the order of their queues.
    pub fn consumer_queues_of(
        &self,
        member: &Incarnation,
    ) -> impl ExactSizeIterator<Item = &ConsumerQueue<'f>> + Clone + use<'_, 'f> {
        self.by_member[member.id].values().map(|&id| &self.consumer_queues[id])
    }

    pub fn find(&self, member: &Incarnation, queue: &Queue) -> Option<&ConsumerQueue<'f>> {
        self.by_member[member.id].get(queue).map(|&id| &self.consumer_queues[id])
    }

    /// What each member that shares one offset on a queue did there.
    pub fn of_owner(
        &self,
        owner: OffsetOwner<'f>,
        queue: &'f Queue,
    ) -> impl Iterator<Item = &ConsumerQueue<'f>> + Clone {
        let ids = self.by_owner.get(&(owner, queue)).map_or(&[][..], Vec::as_slice);
        self.consumer_queues.select(ids)
    }

    /// The assignments that part of a consumer queue's list names.
    pub fn listed<'a>(
        &'a self,
        list: &'a [(EventId, AssignmentId)],
    ) -> impl DoubleEndedIterator<Item = &'a Assignment<'f>> + Clone {
        list.iter().map(|&(_, id)| &self[id])
    }

    pub fn on<'a>(
        &'a self,
        consumer_queue: &'a ConsumerQueue,
    ) -> impl DoubleEndedIterator<Item = &'a Assignment<'f>> + Clone {
        self.listed(&consumer_queue.assignments)
    }

    pub fn of(
        &self,
        member: &Incarnation,
    ) -> impl Iterator<Item = &Assignment<'f>> + Clone + use<'_, 'f> {
        self.consumer_queues_of(member).flat_map(|it| self.on(it))
    }

    /// The last assignment to have opened before an event. No earlier one is held then.
    pub fn latest(&self, on: &ConsumerQueue, before: impl Moment) -> Option<&Assignment<'f>> {
        on.assignments.before(before).last().map(|&(_, id)| &self[id])
    }

    /// A member's last assignment on a queue.
    pub fn last(&self, member: &Incarnation, queue: &Queue) -> Option<&Assignment<'f>> {
        self.latest(self.find(member, queue)?, None)
    }

    /// The assignment that follows one on its consumer queue.
    pub fn next(&self, assignment: &Assignment) -> Option<&Assignment<'f>> {
        self.listed(self.consumer_queue(assignment).assignments.after(assignment.opened)).next()
    }

    /// The same consumer's earlier assignments on the queue, newest first.
    pub fn earlier(
        &self,
        assignment: &Assignment,
    ) -> impl Iterator<Item = &Assignment<'f>> + use<'_, 'f> {
        std::iter::successors(assignment.previous, |&id| self[id].previous).map(|id| &self[id])
    }

    /// The member's commits on an assignment's queue from its first pull on, also after its end.
    pub fn commits_since(&self, assignment: &Assignment) -> &[Commit] {
        self.consumer_queue(assignment).commits.since(assignment.opened)
    }

    /// The commits while an assignment was surely held.
    pub fn commits_of(&self, assignment: &Assignment) -> &[Commit] {
        self.commits_since(assignment).before(assignment.held_until)
    }
}

/// What the walk changes.
impl<'f> Assignments<'f> {
    pub(super) fn new(members: &Members) -> Self {
        let (all, consumer_queues, by_owner, latest_by_consumer) = Default::default();
        let by_member = members.iter().map(|_| BTreeMap::new()).collect();
        Self { all, consumer_queues, by_member, by_owner, latest_by_consumer }
    }

    pub(super) fn enter(
        &mut self,
        member: &'f Incarnation<'f>,
        queue: &'f Queue,
    ) -> &mut ConsumerQueue<'f> {
        let id = *self.by_member[member.id].entry(queue).or_insert_with(|| {
            let (id, (assignments, queries, commits)) =
                (self.consumer_queues.next_id(), Default::default());
            let entered = ConsumerQueue { id, member, queue, assignments, queries, commits };
            self.consumer_queues.push(entered);
            self.by_owner.entry((member.offset_owner(), queue)).or_default().push(id);
            id
        });
        &mut self.consumer_queues[id]
    }

    pub(super) fn open(
        &mut self,
        on: ConsumerQueueId,
        opening: Opening,
        first: &Pull,
    ) -> AssignmentId {
        let (id, consumer_queue) = (self.all.next_id(), &mut self.consumer_queues[on]);
        let ConsumerQueue { member, queue, .. } = *consumer_queue;
        let mut queries = &consumer_queue.queries[..];
        if let Some(&(opened, previous)) = consumer_queue.assignments.last() {
            let previous = &mut self.all[previous];
            previous.held_until = previous.held_until.or(previous.pulls.last().map(|it| it.sent));
            queries = queries.after(opened);
        }
        self.all.push(Assignment {
            id,
            member,
            queue,
            consumer_queue: on,
            previous: self.latest_by_consumer.insert((member.name(), queue), id),
            opening,
            rewound: None,
            queries: queries.to_vec(),
            opened: first.sent,
            start: first.offset,
            pulls: Vec::new(),
            records: Vec::new(),
            calls: Vec::new(),
            held_until: None,
            highest_offset: 0,
        });
        consumer_queue.assignments.push((first.sent, id));
        id
    }

    /// Returns the pull's position in the assignment.
    pub(super) fn add_pull(&mut self, id: AssignmentId, pull: Pull<'f>) -> usize {
        self.all[id].pulls.push(pull);
        self.all[id].pulls.len() - 1
    }

    pub(super) fn add_records(&mut self, id: AssignmentId, records: Vec<RecordId>) {
        self.all[id].records.extend(records);
    }

    pub(super) fn add_call(&mut self, id: AssignmentId, call: &'f Call<'f>) {
        let calls = &mut self.all[id].calls;
        calls.extend(calls.last().is_none_or(|last| last.id != call.id).then_some(call));
    }

    pub(super) fn set_held_until(&mut self, id: AssignmentId, until: Option<EventId>) {
        self.all[id].held_until = until;
    }

    /// Notes that from `now` on the member may have dropped the queues that `is_lost` picks.
    pub(super) fn doubt(
        &mut self,
        member: &Incarnation,
        now: EventId,
        is_lost: impl Fn(&Queue) -> bool,
    ) {
        for &id in self.by_member[member.id].values() {
            let Some(&(_, latest)) = self.consumer_queues[id].assignments.last() else { continue };
            let latest = &mut self.all[latest];
            if latest.held_until.is_none() && is_lost(latest.queue) {
                latest.held_until = Some(now);
            }
        }
    }

    /// Adds what is known only once the walk is over.
    pub(super) fn close(&mut self, control: &ControlEvents, tails: &LostTails) {
        let mut rewinds = BTreeMap::<_, Vec<_>>::new();
        for (event, kind) in control.iter() {
            if let Kind::OffsetReset { group, topic, to: End::First } = kind {
                rewinds.entry((group, topic)).or_default().push(event);
            }
        }
        let mut highest_offsets = Table::default();
        for assignment in self.all.iter_mut() {
            let rewinds = rewinds.get(&(assignment.member.group(), &assignment.queue.topic));
            let reset = rewinds.and_then(|it| it.before(assignment.opened).last().copied());
            let lost = tails.of_queue(assignment.queue).before(assignment.opened).last();
            assignment.rewound = reset.max(lost.map(|it| it.0));
            assignment.held_until = assignment.held_until.or_sooner(assignment.member.ending);
            let named =
                assignment.pulls.iter().flat_map(|it| it.next.into_iter().chain([it.offset]));
            let earlier = assignment.previous.map_or(0, |id: AssignmentId| highest_offsets[id]);
            assignment.highest_offset = named.fold(earlier, i64::max);
            highest_offsets.push(assignment.highest_offset);
        }
    }
}

impl<'f> Index<AssignmentId> for Assignments<'f> {
    type Output = Assignment<'f>;

    fn index(&self, id: AssignmentId) -> &Assignment<'f> {
        &self.all[id]
    }
}

impl<'f> Index<ConsumerQueueId> for Assignments<'f> {
    type Output = ConsumerQueue<'f>;

    fn index(&self, id: ConsumerQueueId) -> &ConsumerQueue<'f> {
        &self.consumer_queues[id]
    }
}

impl Placed for Commit {
    fn event(&self) -> EventId {
        self.sent
    }
}
