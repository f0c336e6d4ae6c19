//! The judge: the clauses of the consumer contract, and the checks that hold a history to them.
//!
//! It reads nothing but the history. `facts` and `offsets/facts` infer what happened, in pure passes.
//! The clauses in `outcomes`, `offsets/clauses` and `leases/clauses` read those facts, and `diagnoses` tells what was legal but harmful.

mod bugs;
mod catalogue;
mod check;
mod diagnoses;
mod drain;
mod effects;
mod facts;
mod leases;
mod offsets;
mod outcomes;
mod polls;
mod track;
mod verdict;
mod wording;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use bugs::BugId;
pub use catalogue::CLAUSES;
pub use check::{Clause, profile};
pub use diagnoses::{DIAGNOSES, DiagnosisKind};
pub use drain::{next_look, unwitting_holders};
pub use effects::{EFFECT_CLAUSES, Standing};
pub use verdict::{
    AWAITS_SWEEP, Diagnosis, Evidence, Fate, Finding, Harm, Judgement, Level, MessageFate, Track,
    Violation,
};
pub use wording::{Narrator, messages};

use facts::Facts;
use leases::LeaseFacts;
use offsets::facts::OffsetFacts;
use outcomes::OutcomeFacts;

use crate::history::{History, Kind};
use crate::scenario::{RequestKind, Step};

/// The clauses of the contract, and those about an application's effects.
pub fn all_clauses() -> impl Iterator<Item = &'static Clause> + Clone {
    CLAUSES.iter().chain(EFFECT_CLAUSES)
}

/// Judges a history by every clause. It gives the same answer anywhere.
pub fn judge(history: &History) -> Judgement {
    if history.is_of_application() {
        return Judgement { unfired: unfired(history), ..effects::judge(history) };
    }
    let facts = Facts::of(history, 0);
    let outcomes = OutcomeFacts::of(&facts);
    let mut offsets = OffsetFacts::of(&facts, &outcomes.waits);
    let leases = LeaseFacts::of(&facts);
    if let Some(leases) = &leases {
        // Diagnoses and tracks are told from fates, whichever pass found them.
        offsets.fates.0.clone_from(&leases.fates);
    }
    Judgement {
        findings: catalogue::check_all(history, &outcomes, &offsets, leases.as_ref()),
        diagnoses: diagnoses::diagnose(history, &outcomes, &offsets),
        fates: track::message_fates(&offsets),
        unfired: unfired(history),
        complete: facts.control.drained,
    }
}

/// The `fault` steps that never fired. A client may return a message by either of two requests,
/// so a fault on one of them has done its part if a fault on the other fired.
fn unfired(history: &History) -> Vec<usize> {
    let fired = history.events.iter().filter_map(|event| match event.kind {
        Kind::Fault { step, .. } => Some(step),
        _ => None,
    });
    let fired: BTreeSet<_> = fired.collect();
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
