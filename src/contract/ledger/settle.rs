//! What can be known only of a whole history: when each record was settled.

use super::dues::Reckoning;
use super::search::{before, count_below};
use super::subscriptions::expressions;
use super::{BEGINNING, Exchange, Ix, Ledger, NEVER, Record, Row, Wanted, matches_tag};
use crate::names::Name;

impl Ledger<'_> {
    pub(super) fn settle(&mut self) {
        for id in 0..self.tenures.len() {
            let ending = self.owner(&self.tenures[id]).ending;
            self.tenures[id].held_until = self.tenures[id].held_until.min(ending);
            let reach = self.tenures[id].previous.map_or(0, |it| self.tenures[it].summary.reach);
            self.tenures[id].summary.note_offset(reach);
        }
        let mut reckonings: Vec<_> = self.tenures.iter().map(Reckoning::new).collect();
        for id in self.records.numbers() {
            self.prefetch_records(|distance| Some(id + distance as Row));
            self.settle_record(id);
            self.share_settlements(id);
            let record = &self.records[id];
            if record.kept() {
                reckonings[record.tenure].add(self, record);
            }
        }
        for (id, reckoning) in reckonings.into_iter().enumerate() {
            self.prefetch_tenures(id);
            self.settle_tenure(id, reckoning);
        }
        (0..self.lanes.len()).for_each(|lane| self.weigh_commits(lane));
        self.finish_summaries();
    }

    fn settle_tenure(&mut self, id: usize, reckoning: Reckoning) {
        let tenure = &self.tenures[id];
        let held = before(self.commits_since(tenure), |it| it.ix, tenure.held_until).len();
        self.tenures[id].commits.end += held;
        self.tenures[id].dues = reckoning.finish(self, &self.tenures[id]);
        if self.owner(&self.tenures[id]).orderly {
            self.summarise_order(id);
        }
    }

    fn weigh_commits(&mut self, lane: usize) {
        self.prefetch_lanes(lane);
        let (passed, overshoots) = self.unjustified(&self.lanes[lane]);
        for (record, ix) in passed {
            self.records[record].passed = ix;
            self.tenures[self.records[record].tenure].summary.was_passed = true;
            self.eventful.push(record);
        }
        self.lanes[lane].overshoots = overshoots;
    }

    fn settle_record(&mut self, id: Row) {
        let record = &self.records[id];
        let produced = record.wire.message.and_then(|it| self.messages.get(it)?.produced);
        let has_lookalike = self.lookalikes(record).next().is_some();
        let wanted = self.wanted(record);
        let record = &mut self.records[id];
        (record.has_lookalike, record.wanted) = (has_lookalike, wanted);
        record.body_length = produced.map_or(0, |it| it.body_length);
        (self.records[id].settled, self.records[id].surely_settled) =
            self.settlement(&self.records[id]);
        self.records[id].safe = self.records[id].settled;
        self.summarise(id);
        self.add_receipt(id);
    }

    fn add_receipt(&mut self, id: Row) {
        let record = &self.records[id];
        let Some(message) = record.wire.message else { return };
        let (reader, succeeded) =
            (self.life_of(record).reader_number, self.attempts(record).any(|it| it.succeeded));
        let receipt = self.receipts[reader].entry(message);
        receipt.deliveries += record.calls.len() as u32;
        receipt.succeeded |= succeeded;
    }

    fn wanted(&self, record: &Record) -> Wanted {
        let (tenure, life, queue) =
            (self.tenure_of(record), self.life_of(record), self.queue_of(record));
        if record.wire.message.is_none() || record.withdrawn {
            return Wanted::Maybe;
        } else if queue.is_retry() {
            return Wanted::Yes;
        }
        let all = life.subscriptions.to(&queue.topic);
        let matches = |tags: &Name| matches_tag(tags, self.tag_of(record).map(Name::as_str));
        let verdict = |matches| if matches { Wanted::Yes } else { Wanted::No };
        if let [only] = all
            && only.from < tenure.ix
            && only.until == NEVER
        {
            return verdict(matches(only.tags));
        }
        let asked = tenure.pulls[record.pull()].ix;
        // A reply that the client gave up on comes again, so the filter ran before a later pull.
        let moved_on = || {
            let mut later = tenure.pulls[record.pull() + 1..].iter();
            later.find(|it| it.offset > record.wire.offset).map_or(NEVER, |it| it.ix)
        };
        let mut open =
            &all[count_below(all, |it| self.at(it.until) + self.slack, self.at(asked))..];
        if open.last().is_some_and(|it| it.from >= asked) {
            let moved_on = moved_on();
            open = before(open, |it| it.from, moved_on);
        }
        let mut in_force = expressions(open).map(matches);
        match in_force.next() {
            Some(first) if in_force.all(|other| other == first) => verdict(first),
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
            .hand_backs(record, BEGINNING)
            .map(Exchange::accepted)
            .chain(self.copied_in_its_place(record));
        // A lookalike's call may have been this record's.
        let lookalikes = record.has_lookalike.then(|| self.lookalikes(record));
        let borrowed = lookalikes.into_iter().flatten().flat_map(|it| self.attempts(it));
        let borrowed = borrowed.filter(|it| it.call.ix > record.received);
        let earliest = self
            .attempts(record)
            .chain(borrowed)
            .map(finish)
            .chain(accepted)
            .min()
            .unwrap_or(NEVER);
        let earliest = self.guessed_away(record, earliest).unwrap_or(earliest);

        let last = self.attempts(record).next_back();
        let heard = self
            .hand_backs(record, last.map_or(BEGINNING, |it| it.call.ix))
            .filter(|it| self.surely_heard(it));
        let latest = heard.map(Exchange::accepted).chain(last.map(finish)).min();
        (earliest, latest.filter(|_| !record.has_lookalike).unwrap_or(NEVER))
    }

    /// When the broker accepted a full copy that may have been this record's, though it was taken for
    /// that of another record of the same message.
    fn copied_in_its_place(&self, record: &Record) -> Option<Ix> {
        let tried =
            self.hand_backs(record, BEGINNING).next().filter(|it| it.accepted() == NEVER)?;
        Some(self.copy_accepted(record, tried.ix.just_after(), |life| Some(life) == tried.life))
    }

    /// The same before `limit`, for a copy that fitted several records. A cut can swallow the
    /// send-back that would have told them apart, and leave this one without any hand-back.
    fn guessed_away(&self, record: &Record, limit: Ix) -> Option<Ix> {
        let guessed = self.guessed_copies.get(&record.wire.message?)?;
        let first = self.attempts(record).next()?;
        let is_due = |ix| (first.failed && first.call.ended < ix) || self.may_expire(record, ix);
        let name = self.life_of(record).name();
        let mut accepted = limit;
        for copy in self.exchanges_at(self.begun_in(guessed, first.call.ix..limit)) {
            if copy.ix > accepted {
                break;
            } else if copy.life.is_some_and(|it| self.lives[it].name() == name) && is_due(copy.ix) {
                accepted = accepted.min(copy.accepted());
            }
        }
        Some(accepted)
    }
}
