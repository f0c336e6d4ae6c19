//! What can be known only of a whole history: when each record was settled, and the offsets owed.

use super::search::{before, count_below};
use super::subscriptions::expressions;
use super::{
    BEGINNING, Due, Exchange, Ix, Ledger, NEVER, Record, Row, Tenure, Wanted, matches_tag,
};
use crate::history::code;
use crate::names::Name;
use crate::scenario::Setting;

impl Ledger<'_> {
    pub(super) fn settle(&mut self) {
        for id in 0..self.tenures.len() {
            let ending = self.owner(&self.tenures[id]).ending;
            self.tenures[id].held_until = self.tenures[id].held_until.min(ending);
            let reach = self.tenures[id].previous.map_or(0, |it| self.tenures[it].summary.reach);
            self.tenures[id].summary.note_offset(reach);
        }
        for id in self.records.numbers() {
            self.prefetch_records(|distance| Some(id + distance as Row));
            self.settle_record(id);
            self.share_settlements(id);
        }
        // A lane's tenures are read several times, so that is done while they are in the processor's cache.
        let by_lane: Vec<_> = self.lanes.iter().flat_map(|lane| &lane.tenures).copied().collect();
        let mut rest = &by_lane[..];
        for lane in 0..self.lanes.len() {
            for _ in 0..self.lanes[lane].tenures.len() {
                self.prefetch_tenures(rest);
                self.settle_tenure(rest[0]);
                rest = &rest[1..];
            }
            self.weigh_commits(lane);
        }
        self.finish_summaries();
    }

    fn settle_tenure(&mut self, id: usize) {
        let tenure = &self.tenures[id];
        let held =
            self.commits_since(tenure).iter().take_while(|it| it.ix < tenure.held_until).count();
        self.tenures[id].commits.end += held;
        self.tenures[id].dues = self.dues(&self.tenures[id]);
        if self.owner(&self.tenures[id]).orderly {
            self.summarise_order(id);
        }
    }

    fn weigh_commits(&mut self, lane: usize) {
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
        self.records[id].completes = self.completes(&self.records[id]);
        self.records[id].ends_batch = self.ends_batch(&self.records[id]);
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

    fn completes(&self, record: &Record) -> bool {
        let Some(last) = self.attempts(record).next_back() else { return false };
        let orderly = self.life_of(record).orderly;
        let swept = self.all_hand_backs(record).iter().any(|&it| self.is_sweep(it));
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
        let length = self.calls[call].delivered.len();
        let full = life.known(Setting::BatchSize).is_none_or(|size| length as u64 >= size);
        if position as usize + 1 < length {
            Some(false)
        } else {
            (full || life.orderly).then_some(true)
        }
    }

    fn dues(&self, tenure: &Tenure) -> Vec<Due> {
        let mut dues = Vec::new();
        let mut records = self.kept(tenure).peekable();
        let (mut settled, mut quietly_settled) = (BEGINNING, None);
        for (position, pull) in tenure.pulls.iter().enumerate() {
            while let Some(record) = records.next_if(|record| record.pull() <= position) {
                settled = record.surely_settled.max(settled);
                if !record.completes {
                    quietly_settled = quietly_settled.max(Some(record.surely_settled));
                }
                // A batch leaves the cache as one, after its last hand-back.
                let ends_reply = records.peek().is_none_or(|next| next.pull() != record.pull());
                if record.ends_batch.unwrap_or(ends_reply)
                    && quietly_settled.is_none_or(|quiet| self.between(quiet, settled) > self.slack)
                {
                    dues.push(Due { ix: settled, offset: record.wire.offset.saturating_add(1) });
                }
            }
            let empty = matches!(pull.code(), Some(code::NOTHING_NEW | code::RETRY_AT_ONCE));
            let idle = settled == BEGINNING
                || (settled != NEVER && self.between(settled, pull.replied) > self.slack);
            if let Some(offset) =
                pull.next().filter(|_| empty && idle && self.surely_read(tenure, pull))
            {
                dues.push(Due { ix: pull.replied, offset });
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
}
