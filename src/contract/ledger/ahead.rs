//! Asks for memory before it is read. Without that, each event of a history that is larger than the
//! processor's caches costs more than one of a short history.

use super::{Ledger, Life, Row, Tenure};
use crate::history::{Answer, Command, Event, Kind, Request};

/// How many rows ahead to ask for, so that a row has come from memory when its turn comes.
pub const AHEAD: usize = 16;

const CACHE_LINE: usize = 64;

pub fn prefetch<T: ?Sized>(value: &T) {
    let bytes = std::ptr::from_ref(value).cast::<u8>();
    for line in (0..size_of_val(value)).step_by(CACHE_LINE) {
        branches::prefetch_read_data::<u8, 0>(bytes.wrapping_add(line));
    }
}

/// Asks for only the first cache line of a value.
pub fn prefetch_line<T>(value: &T) {
    branches::prefetch_read_data::<T, 0>(value);
}

/// Pushes an item, and asks for the room that a later one will fill.
pub fn append<T>(list: &mut Vec<T>, item: T) {
    const BYTES_AHEAD: usize = 8 * CACHE_LINE;
    let later = list.as_ptr_range().end.cast::<u8>().wrapping_add(BYTES_AHEAD);
    for line in (0..size_of::<T>()).step_by(CACHE_LINE) {
        branches::prefetch_read_data::<u8, 0>(later.wrapping_add(line));
    }
    list.push(item);
}

/// Asks for the beginning of a list. The processor itself fetches the rest as it is read.
fn prefetch_front<T>(items: &[T]) {
    prefetch(&items[..items.len().min(AHEAD)]);
}

/// Asks for where a walk through a list begins, and for where a search of it does.
fn prefetch_ends<T>(items: &[T]) {
    items.first().into_iter().chain(items.last()).for_each(prefetch_line);
}

/// For a reader of these events: asks for one that is still far off, and for what a nearer one points to.
pub fn prefetch_events(events: &[Event]) {
    events.get(2 * AHEAD).into_iter().for_each(prefetch);
    match events.get(AHEAD).map(|event| &event.kind) {
        Some(Kind::Call { messages, .. }) => prefetch_front(messages),
        Some(Kind::Commanded { command: Command::Start(member), .. }) => prefetch(&**member),
        Some(Kind::Request {
            request: Request::Lock { queues, .. } | Request::Unlock { queues, .. },
            ..
        }) => prefetch_front(queues),
        Some(Kind::Request { request: Request::Heartbeat { groups, .. }, .. }) => {
            prefetch_front(groups)
        }
        Some(Kind::Reply { answer: Some(answer), .. }) => match answer {
            Answer::Pulled(pulled) => prefetch_front(&pulled.records),
            Answer::Route(route) => prefetch_front(route),
            Answer::Members(members) => prefetch_front(members),
            Answer::Locked(queues) => prefetch_front(queues),
            Answer::Offset(_) => {}
        },
        _ => {}
    }
    match events.get(AHEAD / 2).map(|event| &event.kind) {
        Some(Kind::Request { request: Request::Heartbeat { groups, .. }, .. }) => {
            groups.first().into_iter().for_each(|it| prefetch_front(&it.subscriptions))
        }
        Some(Kind::Reply { answer: Some(Answer::Route(route)), .. }) => {
            route.first().into_iter().for_each(|it| prefetch_front(&it.servers))
        }
        _ => {}
    }
}

impl<'h> Ledger<'h> {
    /// For a reader of records with all that became of them. `later` gives the record so many further on.
    pub(super) fn prefetch_records(&self, later: impl Fn(usize) -> Option<Row>) {
        let later = |distance| self.records.get(later(distance)? as usize);
        later(AHEAD).into_iter().for_each(prefetch);
        if let Some(record) = later(AHEAD / 2) {
            record.calls.last().into_iter().for_each(|&(call, _)| prefetch(&self.calls[call]));
            record.wire.message.and_then(|it| self.messages.get(it)).into_iter().for_each(prefetch);
            record.hand_backs.into_iter().for_each(|row| prefetch(&self.hand_backs[row]));
        }
        if let Some(first) = later(AHEAD / 4).and_then(|it| self.all_hand_backs(it).first()) {
            prefetch(&self.exchanges[first.exchange]);
        }
    }

    /// Every life, for a reader of their heartbeats, member lists and views.
    pub fn each_life(&self) -> impl Iterator<Item = &Life<'h>> {
        self.lives.iter().enumerate().map(|(id, life)| {
            self.prefetch_lives(id);
            life
        })
    }

    /// For such a reader, who is at this life.
    pub(super) fn prefetch_lives(&self, id: usize) {
        self.lives.get(id + 3).into_iter().for_each(prefetch);
        if let Some(later) = self.lives.get(id + 2) {
            prefetch_ends(&later.heartbeats);
            prefetch_ends(&later.member_lists.asked);
            prefetch_ends(&later.member_lists.answered);
            prefetch_ends(&later.views);
        }
        if let Some(first) = self.lives.get(id + 1).and_then(|it| it.heartbeats.first()) {
            prefetch_front(first.subscriptions);
        }
    }

    /// Every tenure, for a reader of their pulls, commits and dues. Most of those lists are short.
    pub fn each_tenure(&self) -> impl Iterator<Item = &Tenure> {
        self.tenures.iter().enumerate().map(|(id, tenure)| {
            self.prefetch_tenures(id);
            tenure
        })
    }

    /// For such a reader, who is at this tenure.
    pub(super) fn prefetch_tenures(&self, id: usize) {
        self.tenures.get(id + AHEAD / 2).into_iter().for_each(prefetch);
        if let Some(later) = self.tenures.get(id + AHEAD / 4) {
            prefetch_ends(&later.pulls);
            prefetch_ends(&later.dues);
            prefetch_ends(self.commits_since(later));
        }
    }

    /// Every tenure, for a reader of the queries that led to them.
    pub fn each_opening(&self) -> impl Iterator<Item = &Tenure> {
        self.tenures.iter().enumerate().map(|(id, tenure)| {
            self.tenures.get(id + AHEAD).into_iter().for_each(prefetch);
            if let Some(later) = self.tenures.get(id + AHEAD / 2) {
                self.queries(later).take(2).for_each(prefetch);
            }
            tenure
        })
    }

    /// For a reader of each lane's tenures and commits, who is at this lane.
    pub(super) fn prefetch_lanes(&self, id: usize) {
        if let Some(lane) = self.lanes.get(id + AHEAD / 2) {
            prefetch_ends(&lane.tenures);
            prefetch_ends(&lane.commits);
        }
        if let Some(&tenure) = self.lanes.get(id + AHEAD / 4).and_then(|it| it.tenures.first()) {
            prefetch_ends(&self.tenures[tenure].dues);
        }
    }
}
