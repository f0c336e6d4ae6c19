//! What can be known only of a whole history: settlement, offsets owed, and commits too high.

use super::rows::row;
use super::tenure::{Commit, Due};
use super::{Exchange, Ix, Lane, Ledger, NEVER, Record, Tenure, Trouble, Wanted, matches_tag};
use crate::history::code;
use crate::scenario::Setting;

/// How long after a reset a client may commit the offsets that came with it.
const RESET_WINDOW: super::Ms = 60 * super::SECOND;

impl<'h> Ledger<'h> {
    pub(super) fn settle(&mut self) {
        for id in 0..self.tenures.len() {
            let ending = self.owner(&self.tenures[id]).ending;
            self.tenures[id].held_until = self.tenures[id].held_until.min(ending);
        }
        for id in 0..self.records.len() {
            self.settle_record(id);
        }
        for id in 0..self.tenures.len() {
            self.tenures[id].dues = self.dues(&self.tenures[id]);
        }
        for id in 0..self.lanes.len() {
            let (passed, overshoots) = self.unjustified(&self.lanes[id]);
            for (record, ix) in passed {
                self.records[record].passed = ix;
                self.eventful.push(record);
            }
            self.lanes[id].overshoots = overshoots;
        }
        self.finish_summaries();
    }

    fn settle_record(&mut self, id: usize) {
        let record = &self.records[id];
        let produced = record.wire.message.and_then(|it| self.messages.get(it)?.produced);
        let has_lookalike =
            self.records_of(record.wire.message).any(|it| self.look_alike(record, it));
        let wanted = self.wanted(record);
        let record = &mut self.records[id];
        (record.has_lookalike, record.wanted) = (has_lookalike, wanted);
        record.body_length = produced.map_or(0, |it| it.body_length.into());
        (self.records[id].settled, self.records[id].surely_settled) =
            self.settlement(&self.records[id]);
        self.records[id].completes = self.completes(&self.records[id]);
        self.records[id].ends_batch = self.ends_batch(&self.records[id]);
        self.summarise(id);
    }

    fn wanted(&self, record: &Record) -> Wanted {
        let (tenure, life, queue) =
            (self.tenure_of(record), self.life_of(record), self.queue_of(record));
        if record.wire.message.is_none() || record.withdrawn {
            return Wanted::Maybe;
        } else if queue.is_retry() {
            return Wanted::Yes;
        }
        let asked = self.exchanges[record.pull].ix;
        // A reply that the client gave up on comes again, so the filter ran before a later pull.
        let moved_on = || {
            let later = &tenure.pulls[tenure.pulls.partition_point(|&pull| pull <= record.pull)..];
            let beyond =
                |it: &&Exchange| it.pull().is_some_and(|pull| pull.offset > record.wire.offset);
            self.exchanges_at(later).find(beyond).map_or(NEVER, |it| it.ix)
        };
        let of_topic = life.subscriptions.iter().filter(|it| *it.topic == queue.topic);
        let mut in_force = of_topic
            .filter(|it| it.until == NEVER || self.at(it.until) + self.slack >= self.at(asked))
            .filter(|it| it.from < asked || it.from < moved_on())
            .map(|it| matches_tag(it.tags, record.wire.tag.as_deref()));
        match in_force.next() {
            Some(first) if in_force.all(|other| other == first) => {
                if first {
                    Wanted::Yes
                } else {
                    Wanted::No
                }
            }
            _ => Wanted::Maybe,
        }
    }

    /// The earliest that the record may be settled, and when it surely is.
    fn settlement(&self, record: &Record) -> (Ix, Ix) {
        if !record.kept() {
            return (record.received, record.received);
        }
        let life = self.life_of(record);
        let drops_failures = life.broadcasting && !life.orderly;
        let finish = |it: super::record::Attempt| {
            if it.succeeded || drops_failures { it.call.ended } else { NEVER }
        };
        let accepted = self
            .hand_backs(record, 0)
            .map(Exchange::accepted)
            .chain(self.copied_in_its_place(record));
        // A lookalike's call may have been this record's.
        let lookalikes = self.records_of(record.wire.message.filter(|_| record.has_lookalike));
        let borrowed =
            lookalikes.filter(|it| self.look_alike(record, it)).flat_map(|it| self.attempts(it));
        let borrowed = borrowed.filter(|it| it.call.ix > record.received);
        let earliest = self
            .attempts(record)
            .chain(borrowed)
            .map(finish)
            .chain(accepted)
            .min()
            .unwrap_or(NEVER);

        let last = self.attempts(record).next_back();
        let heard = self
            .hand_backs(record, last.map_or(0, |it| it.call.ix))
            .filter(|it| self.surely_heard(it));
        let latest = heard.map(Exchange::accepted).chain(last.map(finish)).min();
        (earliest, latest.filter(|_| !record.has_lookalike).unwrap_or(NEVER))
    }

    /// When the broker accepted a full copy that may have been this record's, though it was taken for
    /// that of another record of the same message.
    fn copied_in_its_place(&self, record: &Record) -> Option<Ix> {
        let tried = self.hand_backs(record, 0).next().filter(|it| it.accepted() == NEVER)?;
        let others = self.records_of(record.wire.message);
        let copies = others.flat_map(|other| self.hand_backs(other, tried.ix));
        copies
            .filter(|it| it.life == tried.life && it.send_back_level().is_none())
            .map(Exchange::accepted)
            .min()
    }

    fn completes(&self, record: &Record) -> bool {
        let Some(last) = self.attempts(record).next_back() else { return false };
        let orderly = self.life_of(record).orderly;
        let swept = record.hand_backs.iter().any(|&it| self.is_sweep(it));
        let returned = last.call.ended <= record.surely_settled;
        returned
            && !swept
            && (last.succeeded || !(orderly || self.may_expire(record, record.surely_settled)))
    }

    /// A client may show its listener one batch in several calls. So in concurrent mode, a call that
    /// is not full may be followed by more of its batch, up to the end of the pull reply.
    fn ends_batch(&self, record: &Record) -> Option<bool> {
        let life = self.life_of(record);
        let Some(&(call, position)) = record.calls.last() else { return Some(true) };
        let length = self.calls[call].records.len();
        let full = life.known(Setting::BatchSize).is_none_or(|size| length as u64 >= size);
        if position + 1 < length { Some(false) } else { (full || life.orderly).then_some(true) }
    }

    fn dues(&self, tenure: &Tenure) -> Vec<Due> {
        let mut dues = Vec::new();
        let mut records = self.kept(tenure).peekable();
        let (mut settled, mut quietly_settled) = (0, None);
        for (&id, pull) in tenure.pulls.iter().zip(self.exchanges_at(&tenure.pulls)) {
            while let Some(record) = records.next_if(|record| record.pull <= id) {
                settled = record.surely_settled.max(settled);
                if !record.completes {
                    quietly_settled = quietly_settled.max(Some(record.surely_settled));
                }
                // A batch leaves the cache as one, after its last hand-back.
                let ends_reply = records.peek().is_none_or(|next| next.pull != record.pull);
                if record.ends_batch.unwrap_or(ends_reply)
                    && quietly_settled.is_none_or(|quiet| self.between(quiet, settled) > self.slack)
                {
                    dues.push(Due { ix: settled, offset: record.wire.offset.saturating_add(1) });
                }
            }
            let empty = matches!(pull.code(), Some(code::NOTHING_NEW | code::RETRY_AT_ONCE));
            let idle = settled == 0
                || (settled != NEVER && self.between(settled, pull.replied()) > self.slack);
            if let Some(pulled) = pull.pulled().filter(|_| empty && idle && self.surely_heard(pull))
            {
                dues.push(Due { ix: pull.replied(), offset: pulled.next });
            }
        }
        let mut highest = tenure.start;
        dues.retain(|due| {
            let rises = due.ix < tenure.held_until && due.offset > highest;
            highest = highest.max(due.offset);
            rises
        });
        // A client that kept its cache through a move may still be waiting for the old records.
        if tenure.opened == super::Opened::AfterMove
            && tenure.queries.is_empty()
            && !self.owner(tenure).broadcasting
        {
            dues.clear();
        }
        dues
    }

    /// The records that the lane's commits passed too early, and the commits beyond all records.
    fn unjustified(&self, lane: &Lane) -> (Vec<(usize, Ix)>, Vec<Commit>) {
        let (mut passed, mut overshoots) = (Vec::new(), Vec::new());
        let mut marks: Vec<_> =
            self.tenures_in(lane).map(|tenure| Watermark::new(self, tenure)).collect();
        let mut justified = 0;
        for commit in &lane.commits {
            let opened = marks.partition_point(|mark| mark.tenure.ix <= commit.ix);
            if commit.offset <= justified
                || marks[..opened].iter_mut().rev().any(|mark| mark.at(commit.ix) >= commit.offset)
                || self.was_given(lane, commit)
            {
                justified = justified.max(commit.offset);
                continue;
            }
            let unsettled =
                marks[..opened].last_mut().map(|mark| mark.pass(commit)).unwrap_or_default();
            if unsettled.is_empty()
                && marks[..opened].iter().all(|mark| mark.frontier < commit.offset)
            {
                overshoots.push(*commit);
            }
            passed.extend(unsettled.into_iter().map(|record| (record, commit.ix)));
        }
        (passed, overshoots)
    }

    /// Whether the broker itself named this offset, or may have.
    fn was_given(&self, lane: &Lane, commit: &Commit) -> bool {
        let pulls = self.tenures_in(lane).flat_map(|tenure| self.exchanges_at(&tenure.pulls));
        let moves = pulls.filter(|pull| pull.code() == Some(code::OFFSET_MOVED));
        let mut given =
            self.exchanges_at(&lane.queries).chain(moves).filter(|it| it.replied() < commit.ix);
        let life = &self.lives[lane.life];
        let reset = |&super::Reset { ix, topic, .. }| {
            // A client that is frozen or cut off has not read the order yet.
            let deafens = |trouble| matches!(trouble, Trouble::Paused | Trouble::Network);
            let resumed = self.tenures_in(lane).find(|it| {
                self.stretch_without(life, self.window(ix, it.ix), RESET_WINDOW, deafens).is_some()
            });
            *topic == lane.queue.topic
                && ix < commit.ix
                && resumed.is_none_or(|it| commit.ix <= it.ix)
        };
        given.any(|it| it.offset().or(it.pulled().map(|pulled| pulled.next)) >= Some(commit.offset))
            || life.resets.iter().any(reset)
    }

    /// Whether anyone who reads for the same group has made the record safe before `ix`.
    pub fn is_safe(&self, record: &Record, ix: Ix) -> bool {
        let twin_settled = |other: &Record| {
            let same = other.wire.offset == record.wire.offset
                && self.queue_of(other) == self.queue_of(record)
                || self.look_alike(record, other);
            // A full copy does not say which record of the message it came from.
            let mut copies =
                self.hand_backs(other, record.received).filter(|it| it.send_back_level().is_none());
            self.life_of(other).reader() == self.life_of(record).reader()
                && ((same && other.kept() && other.settled < ix)
                    || copies.any(|copy| copy.accepted() < ix))
        };
        record.settled < ix || self.records_of(record.wire.message).any(twin_settled)
    }

    /// The highest offset that a tenure could rightly store by an event.
    pub fn watermark(&self, tenure: &Tenure, ix: Ix) -> i64 {
        Watermark::new(self, tenure).at(ix)
    }
}

/// The highest commit that a tenure allows, asked for at rising times.
struct Watermark<'l, 'h> {
    ledger: &'l Ledger<'h>,
    tenure: &'l Tenure,
    /// The records below this index are safe, or have been reported.
    head: usize,
    reported: usize,
    pulls_read: usize,
    frontier: i64,
}

impl<'l, 'h> Watermark<'l, 'h> {
    fn new(ledger: &'l Ledger<'h>, tenure: &'l Tenure) -> Self {
        Self { ledger, tenure, head: 0, reported: 0, pulls_read: 0, frontier: tenure.start }
    }

    fn at(&mut self, ix: Ix) -> i64 {
        for pull in self
            .ledger
            .exchanges_at(&self.tenure.pulls[self.pulls_read..])
            .take_while(|it| it.ix <= ix)
        {
            let next = self.ledger.next_in_chain(pull, ix);
            self.frontier = self.frontier.max(next).max(pull.pull().map_or(0, |pull| pull.offset));
            // The latest pull may yet be answered.
            let is_latest = self
                .tenure
                .pulls
                .get(self.pulls_read + 1)
                .is_none_or(|&it| self.ledger.exchanges[it].ix > ix);
            self.pulls_read += usize::from(!is_latest);
        }
        while let Some(record) = self.record(self.head) {
            if !self.ledger.is_safe(record, ix) {
                return self.frontier.min(record.wire.offset);
            }
            self.head += 1;
        }
        self.frontier
    }

    fn record(&self, index: usize) -> Option<&'l Record> {
        let ids = &self.tenure.records;
        (index < ids.len()).then(|| row(&self.ledger.records, ids, index))
    }

    /// The unsafe records that this commit is the first to pass.
    fn pass(&mut self, commit: &Commit) -> Vec<usize> {
        let mut passed = Vec::new();
        self.reported = self.reported.max(self.head);
        while let Some(record) = self
            .record(self.reported)
            .filter(|it| it.wire.offset < commit.offset && it.received < commit.ix)
        {
            if !self.ledger.is_safe(record, commit.ix) {
                passed.push(self.tenure.records[self.reported]);
            }
            self.reported += 1;
        }
        passed
    }
}
