//! Adds each pull to a tenure, and the records of its reply.

use smallvec::SmallVec;

use super::ahead::append;
use super::build::{Builder, first_equal};
use super::census::keep_pace;
use super::summary::Summary;
use super::tenure::Commit;
use super::{Lane, Ledger, NEVER, Opened, Pull, Record, Reply, Row, Tenure, Trouble};
use crate::history::{self, Answer, Pulled};
use crate::names::{Name, Queue};

impl<'h> Builder<'_, 'h> {
    pub fn lane(&mut self, life: usize, queue: &'h Queue) -> usize {
        if let Some(&lane) = self.ledger.lives[life].lanes.get(queue) {
            return lane;
        }
        let (queue, reader) =
            (first_equal(&mut self.queues, queue), self.ledger.lives[life].reader_number);
        let (read, unread) = self.progress();
        let lanes = &mut self.ledger.lanes;
        keep_pace(lanes, read, unread);
        self.ledger.lives[life].lanes.insert(queue, lanes.len());
        let (tenures, queries, commits, overshoots) = Default::default();
        let first_of_reader = *self.first_lanes.entry((reader, queue)).or_insert(lanes.len());
        append(
            lanes,
            Lane {
                life,
                queue,
                first_of_reader,
                tenures,
                queries,
                commits,
                overshoots,
                unused_queries: 0,
            },
        );
        lanes.len() - 1
    }

    pub fn commit(&mut self, life: usize, queue: &'h Queue, offset: i64, on_pull: bool) {
        let lane = self.lane(life, queue);
        self.ledger.lanes[lane].commits.push(Commit { ix: self.ix, offset, on_pull });
    }

    /// Returns the tenure that the pull is now the latest of, unless it is a straggler.
    pub fn pull(&mut self, life: usize, sent: &'h history::Pull, pull: Pull) -> Option<usize> {
        let (ix, lane) = (self.ix, self.lane(life, &sent.queue));

        let opened = self.ledger.opens(&self.ledger.lanes[lane], &pull);
        if let Some(opened) = opened {
            self.open(lane, opened, &pull);
        }
        let ledger = &mut *self.ledger;
        ledger.lanes[lane].commits.extend(sent.commit.map(|offset| Commit {
            ix,
            offset,
            on_pull: true,
        }));
        if opened.is_none() && ledger.straggles(&ledger.lanes[lane], &pull) {
            return None;
        }
        let id = *ledger.lanes[lane].tenures.last()?;
        let held_until = ledger.tenures[id].held_until;
        if held_until != NEVER && ledger.may_be_reopened(&ledger.tenures[id], &pull) {
            let (process, doubt) = (ledger.lives[life].process, ledger.window(held_until, ix));
            ledger.troubles.add(Trouble::Reopened, Some(process), doubt.from, doubt.to);
        }
        if opened.is_some()
            || (held_until != NEVER && ledger.between(held_until, ix) > ledger.slack)
        {
            // It has outlived the doubt, unless the reason still stands.
            ledger.tenures[id].held_until =
                if ledger.is_owned(life, &sent.queue, ix) { NEVER } else { ix };
        }
        ledger.summarise_gap(id, ix);
        let is_odd = ledger.is_odd(&pull);
        let (now, began) = (ledger.index(ix), ledger.index(ledger.tenures[id].ix));
        let (read, unread) = (now - began, ledger.history.events.len() - now);
        let tenure = &mut ledger.tenures[id];
        keep_pace(&mut tenure.pulls, read, unread);
        keep_pace(&mut ledger.lanes[lane].commits, read, unread);
        tenure.summary.note_pull(sent);
        if is_odd {
            tenure.summary.last_odd_pull = ix;
        }
        tenure.pulls.push(pull);
        Some(id)
    }

    fn open(&mut self, lane_id: usize, opened: Opened, first: &Pull) {
        let (read, unread) = self.progress();
        let ledger = &mut *self.ledger;
        keep_pace(&mut ledger.tenures, read, unread);
        let lane = &mut ledger.lanes[lane_id];
        if let Some(previous) = lane.tenures.last().map(|&id| &mut ledger.tenures[id])
            && previous.held_until == NEVER
        {
            previous.held_until = previous.pulls.last().unwrap_or(first).ix;
        }
        let queries = lane.unused_queries..lane.queries.len();
        lane.unused_queries = queries.end;
        lane.tenures.push(ledger.tenures.len());
        let holder = (ledger.lives[lane.life].name(), lane.queue);
        let previous = self.latest_tenures.insert(holder, ledger.tenures.len());
        append(
            &mut ledger.tenures,
            Tenure {
                life: lane.life,
                lane: lane_id,
                previous,
                opened,
                queries,
                commits: lane.commits.len()..lane.commits.len(),
                ix: first.ix,
                start: first.offset,
                pulls: Vec::new(),
                records: SmallVec::new(),
                calls: SmallVec::new(),
                held_until: NEVER,
                dues: Vec::new(),
                summary: Summary::default(),
            },
        );
    }

    /// Notes the reply to the pull at `position` in a tenure.
    pub fn pulled(&mut self, id: usize, position: usize, reply: Reply<'h>) {
        let tenure = &mut self.ledger.tenures[id];
        let pull = &mut tenure.pulls[position];
        pull.answer(reply);
        tenure.summary.note_reply(pull);
        let Some(Answer::Pulled(pulled)) = reply.answer else { return };
        if pull.is_moved() {
            tenure.held_until = tenure.held_until.min(self.ix);
            let process = self.ledger.owner(&self.ledger.tenures[id]).process;
            self.brief_trouble(Trouble::Repositioned, process, 0);
        }
        self.withdraw_unrepeated(id, position, pulled);
        pulled.records.iter().for_each(|stored| self.receive(id, position, stored));
    }

    fn withdraw_unrepeated(&mut self, tenure: usize, pull: usize, pulled: &Pulled) {
        let Ledger { tenures, records, .. } = self.ledger;
        let tenure = &tenures[tenure];
        for &id in tenure.records.iter().rev() {
            let record = &mut records[id];
            if record.wire.offset < tenure.pulls[pull].offset {
                break;
            }
            let repeated = pulled.records.iter().any(|it| it.offset == record.wire.offset);
            record.withdrawn |=
                record.pull() < pull && record.wire.offset < pulled.next && !repeated;
        }
    }

    fn receive(&mut self, id: usize, pull: usize, stored: &'h history::Record) {
        let tag = self.tag(stored.tag.as_ref());
        let ledger = &mut *self.ledger;
        let tenure = &ledger.tenures[id];
        if tenure.records.last().is_some_and(|&it| ledger.records[it].wire.offset >= stored.offset)
        {
            return;
        }
        let record = ledger.records.add(Record::new(stored, tag, (id, pull), self.ix));
        ledger.tenures[id].records.push(record);
        ledger.list_record(record);
    }

    fn tag(&mut self, tag: Option<&'h Name>) -> Option<Row> {
        let tag = tag?;
        Some(*self.tags.entry(tag).or_insert_with(|| self.ledger.tags.add(tag)))
    }
}
