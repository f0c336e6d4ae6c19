//! The records of one message: its retries, and each time that a consumer received one again.

use smallvec::SmallVec;

use super::{Ix, Ledger, Message, NEVER, Record, Row};
use crate::names::MessageId;

/// How many ids at the front `fit`. Among the records of a message that is usually all or none.
fn leading(ids: &[Row], fits: impl Fn(Row) -> bool) -> usize {
    match *ids {
        [.., last] if fits(last) => ids.len(),
        [first, _, ..] if fits(first) => ids.partition_point(|&id| fits(id)),
        _ => 0,
    }
}

impl Ledger<'_> {
    /// Every receipt of a message or of its retry copies, by any consumer.
    pub fn records_of(&self, message: Option<MessageId>) -> impl Iterator<Item = &Record> + Clone {
        let message = message.and_then(|id| self.messages.get(id));
        message.into_iter().flat_map(|it| &it.records).map(|&id| &self.records[id])
    }

    /// Those at one offset, oldest first.
    pub(super) fn copies_at<'m>(&self, message: &'m Message, offset: i64) -> &'m [Row] {
        let offset_of = |id: Row| self.records[id].wire.offset;
        let from = &message.records[leading(&message.records, |it| offset_of(it) < offset)..];
        &from[..leading(from, |it| offset_of(it) == offset)]
    }

    /// Lists a record under its message. One that a dropped tenure's long poll brings late goes
    /// before the copies of later tenures, so that it does not count as the newest.
    pub(super) fn list_record(&mut self, id: Row) {
        let record = &self.records[id];
        let Some(message) = record.wire.message else { return };
        let (offset, queue) = (record.wire.offset, self.queue_of(record));
        let listed = self.messages.get(message).map_or(&[][..], |it| &it.records);
        let end = leading(listed, |it| self.records[it].wire.offset <= offset);
        let alike = listed[..end].iter().map(|&it| &self.records[it]).enumerate().rev();
        let alike = alike.take_while(|(_, it)| it.wire.offset == offset);
        let is_elsewhere = |(_, it): (usize, &Record)| self.queue_of(it) != queue;
        let same_position =
            |(_, it): &(usize, &Record)| it.wire.commit_log_offset == record.wire.commit_log_offset;
        let shares_offset = alike.clone().next().is_some_and(is_elsewhere);
        let shares_position = alike.clone().find(same_position).is_some_and(is_elsewhere);
        let later = alike
            .filter(|(_, it)| self.queue_of(it) == queue)
            .take_while(|(_, it)| it.tenure > record.tenure);
        let position = later.last().map_or(end, |(position, _)| position);

        let message = self.messages.entry(message);
        message.records.insert(position, id);
        message.newest = id;
        message.shares_offset |= shares_offset;
        message.shares_position |= shares_position;
    }

    /// The copies of a record's message that lie at the same offsets of another queue, as on two
    /// brokers, and that went to the same consumer.
    pub(super) fn lookalikes<'l>(&'l self, record: &'l Record) -> impl Iterator<Item = &'l Record> {
        let message = record.wire.message.and_then(|id| self.messages.get(id));
        let ids = message.filter(|it| it.shares_position).into_iter();
        let ids = ids.flat_map(|message| self.copies_at(message, record.wire.offset));
        ids.map(|&id| &self.records[id]).filter(move |other| {
            let (here, there) = (self.queue_of(record), self.queue_of(other));
            record.wire.commit_log_offset == other.wire.commit_log_offset
                && here.id == there.id
                && here != there
                && self.life_of(record).name() == self.life_of(other).name()
        })
    }

    /// The exchanges in which any record of a record's message went back whole, from an event on.
    pub fn full_copies_of(&self, record: &Record, from: Ix) -> &[usize] {
        let all = record.wire.message.and_then(|it| self.full_copies_by_message.get(&it));
        self.begun_in(all.map_or(&[], Vec::as_slice), from..NEVER)
    }

    /// When the broker first accepted one of those from a life that `counts` picks.
    pub(super) fn copy_accepted(
        &self,
        record: &Record,
        from: Ix,
        counts: impl Fn(usize) -> bool,
    ) -> Ix {
        let mut first = NEVER;
        for copy in self.exchanges_at(self.full_copies_of(record, from)) {
            if copy.ix > first {
                break;
            } else if copy.life.is_some_and(&counts) {
                first = first.min(copy.accepted());
            }
        }
        first
    }

    /// Once this is the last of its message's records to be settled, lets the settlement of each count
    /// for the other copies that its reader received.
    pub(super) fn share_settlements(&mut self, id: Row) {
        let message = self.records[id].wire.message.and_then(|it| self.messages.get(it));
        let Some(message) = message.filter(|it| it.newest == id && it.records.len() > 1) else {
            return;
        };
        let offset_of = |id: &Row| self.records[*id].wire.offset;
        let runs = message.records.chunk_by(|a, b| offset_of(a) == offset_of(b));
        let earlier: SmallVec<[_; 4]> = runs.flat_map(|run| self.saved_by_others(run)).collect();
        for (id, safe) in earlier {
            self.records[id].safe = safe;
        }
    }

    /// Of a message's records at one offset, those that were safe before they were settled, and when.
    fn saved_by_others(&self, ids: &[Row]) -> impl Iterator<Item = (Row, Ix)> {
        let place = |record| self.lane(self.tenure_of(record)).first_of_reader;
        let mut settled = SmallVec::<[(usize, Ix); 4]>::new();
        for record in ids.iter().map(|&id| &self.records[id]).filter(|it| it.kept()) {
            match settled.iter_mut().find(|it| it.0 == place(record)) {
                Some((_, earliest)) => *earliest = record.settled.min(*earliest),
                None => settled.push((place(record), record.settled)),
            }
        }
        ids.iter().filter_map(move |&id| {
            let record = &self.records[id];
            let twin = settled.iter().find(|it| it.0 == place(record)).map_or(NEVER, |it| it.1);
            let lookalikes = self.lookalikes(record).filter(|it| it.kept()).map(|it| it.settled);
            // A full copy does not say which record of the message it came from.
            let same_reader =
                |life: usize| self.lives[life].reader() == self.life_of(record).reader();
            let copied = self.copy_accepted(record, record.received, same_reader);
            let safe = lookalikes.fold(twin.min(copied), Ix::min);
            (safe < record.settled).then_some((id, safe))
        })
    }
}
