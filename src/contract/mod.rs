//! The consumer contract: its clauses, and the checks that judge a history by them.

mod catalogue;
mod checks;
mod describe;
mod diagnose;
mod drain;
mod excuses;
mod fates;
mod ledger;
mod narrator;
mod tally;
mod track;
mod verdict;

#[cfg(test)]
mod tests;

pub use catalogue::{CLAUSES, Clause, profile};
pub use describe::messages;
pub use diagnose::{Ailment, DIAGNOSES};
pub use drain::next_look;
pub use narrator::Narrator;
pub use verdict::{
    Diagnosis, Evidence, Fate, Finding, Judgement, Level, MessageFate, Track, Violation,
};

use ledger::Ledger;

use crate::history::History;
use crate::scenario::{RequestKind, Step};

/// Judges a history by every clause. It reads nothing else, so it gives the same answer anywhere.
pub fn judge(history: &History) -> Judgement {
    let ledger = Ledger::new(history);
    Judgement {
        findings: CLAUSES.iter().flat_map(|clause| clause.judge(&ledger)).collect(),
        diagnoses: diagnose::diagnose(&ledger),

        unfired: unfired(&ledger),
        complete: ledger.drained,
        fates: ledger.fates,
    }
}

/// The `fault` steps that never fired. A client may hand a message back by either of two requests,
/// so a fault on one of them has done its part if a fault on the other fired.
fn unfired(ledger: &Ledger) -> Vec<usize> {
    let Ledger { history, fired, .. } = ledger;
    let steps = history.header.scenario.steps.iter().enumerate();
    let faults = steps.filter_map(|(index, step)| {
        if let Step::Fault(fault) = step { Some((index, fault.request)) } else { None }
    });
    let (done, idle): (Vec<_>, Vec<_>) = faults.partition(|(index, _)| fired.contains(index));
    let has_fired = |kind| done.iter().any(|&(_, it)| it == kind);
    let (back_fired, send_fired) = (has_fired(RequestKind::SendBack), has_fired(RequestKind::Send));
    let is_covered = |kind| match kind {
        RequestKind::Send => back_fired,
        RequestKind::SendBack => send_fired,
        _ => false,
    };
    idle.into_iter().filter(|&(_, kind)| !is_covered(kind)).map(|(index, _)| index).collect()
}
