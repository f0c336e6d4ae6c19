//! Old messages that a consumer reads although its user expected it not to.

use super::surprises::sighting;
use super::{Ailment, Sighting, Symptom};
use crate::contract::describe::messages;
use crate::contract::ledger::{Exchange, Ledger, NEVER, Opened, Record, Tenure};
use crate::scenario::StartFrom;

/// The stored-offset answer that a clustering tenure started from.
fn stored_start<'l, 'h>(ledger: &'l Ledger<'h>, tenure: &Tenure) -> Option<&'l Exchange<'h>> {
    let is_plain = tenure.opened == Opened::First
        && !ledger.queue(tenure).is_retry()
        && ledger.fresh_start(tenure).is_none();
    ledger.queries(tenure).rfind(|query| is_plain && query.offset() == Some(tenure.start))
}

fn was_committed(ledger: &Ledger, tenure: &Tenure) -> bool {
    let lanes = ledger
        .lives_of(&ledger.owner(tenure).member.group)
        .filter_map(|life| life.lanes.get(ledger.queue(tenure)));
    lanes.filter_map(|&lane| ledger.lanes[lane].commits.first()).any(|commit| commit.ix < tenure.ix)
}

/// The records of a tenure that were stored before its consumer started.
fn backlog<'l, 'h>(ledger: &'l Ledger<'h>, tenure: &'l Tenure) -> Vec<&'l Record> {
    let produced =
        |record: &Record| ledger.messages.get(record.wire.message?)?.produced.map(|it| it.ix);
    ledger
        .kept(tenure)
        .take_while(|record| produced(record).is_some_and(|ix| ix < ledger.owner(tenure).commanded))
        .collect()
}

fn read_backlog_despite_last(ledger: &Ledger, committed: bool) -> Option<Sighting> {
    ledger.tenures.iter().find_map(|tenure| {
        let life =
            Some(ledger.owner(tenure)).filter(|it| it.start_from == Some(StartFrom::Last))?;
        let query = stored_start(ledger, tenure)?;
        let old = Some(backlog(ledger, tenure))
            .filter(|old| !old.is_empty() && was_committed(ledger, tenure) == committed)?;
        let which = messages(old.iter().filter_map(|it| it.wire.message));
        let detail = format!(
            "{} starts from the last offset, and still read {which} from before its start.",
            life.name()
        );
        sighting(detail, old, &[query.replied(), tenure.ix])
    })
}

pub const HISTORY_REPLAYED: Ailment = Ailment {
    id: "history-replayed",
    harmful: false,
    cause: "While a queue's first record is still in memory, the broker tells a new group that its offset is 0, so the start position is never consulted.",
    cure: "Reset the new group's offset to now before its first start.",
    symptom: Symptom::Found(|ledger| read_backlog_despite_last(ledger, false)),
};

pub const STORED_OFFSET_WINS: Ailment = Ailment {
    id: "stored-offset-wins",
    harmful: false,
    cause: "The start position applies only to a queue on which the group has no stored offset.",
    cure: "To move an existing group, reset its offset, or use a new group.",
    symptom: Symptom::Found(|ledger| read_backlog_despite_last(ledger, true)),
};

pub const BROADCAST_REPLAYED: Ailment = Ailment {
    id: "broadcast-replayed",
    harmful: false,
    cause: "A broadcasting member's offsets are in a local file named after its client id. With a new id or a fresh disk, it has none.",
    cure: "Give broadcasting members a fixed instance name and a lasting disk.",
    symptom: Symptom::Found(|ledger| {
        ledger.tenures.iter().filter(|it| it.opened == Opened::First && it.start == 0).find_map(
            |tenure| {
                let life = Some(ledger.owner(tenure)).filter(|life| life.broadcasting)?;
                let earlier = ledger.earlier_lives(life).find(|it| it.stopped != NEVER)?;
                let due =
                    ledger.tenures_on(earlier, ledger.queue(tenure)).next_back()?.dues.last()?;
                let detail = format!(
                    "{} had finished {} below offset {}, and started again at 0.",
                    life.name(),
                    ledger.queue(tenure),
                    due.offset
                );
                sighting(
                    detail,
                    ledger.kept(tenure).filter(|it| it.wire.offset < due.offset),
                    &[due.ix, life.commanded, tenure.ix],
                )
            },
        )
    }),
};
