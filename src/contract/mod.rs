//! The consumer contract: its clauses, and the checks that judge a history by them.

mod catalogue;
mod checks;
mod describe;
mod diagnose;
mod drain;
mod fates;
mod ledger;
mod tally;
mod track;
mod verdict;

use std::collections::BTreeSet;

pub use catalogue::{CLAUSES, Clause};
pub use describe::describe;
pub use diagnose::DIAGNOSES;
pub use drain::next_look;
pub use verdict::{
    Diagnosis, Evidence, Fate, Finding, Judgement, Level, MessageFate, Track, Violation,
};

use crate::history::{History, Kind};
use crate::scenario::Step;

/// Judges a history by every clause. It reads nothing else, so it gives the same answer anywhere.
pub fn judge(history: &History) -> Judgement {
    let ledger = ledger::Ledger::new(history, 0);
    Judgement {
        findings: CLAUSES.iter().flat_map(|clause| clause.judge(&ledger)).collect(),
        diagnoses: diagnose::diagnose(&ledger),
        fates: track::fates(&ledger),
        unfired: unfired(history),
        complete: ledger.drained,
    }
}

fn unfired(history: &History) -> Vec<usize> {
    let fired = history.events.iter().filter_map(|event| {
        if let Kind::Fault { step, .. } = event.kind { Some(step) } else { None }
    });
    let fired: BTreeSet<_> = fired.collect();
    let steps = history.header.scenario.steps.iter().enumerate();
    steps
        .filter(|(index, step)| matches!(step, Step::Fault(_)) && !fired.contains(index))
        .map(|(index, _)| index)
        .collect()
}
