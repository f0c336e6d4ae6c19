//! What commands found, as data: verdicts, certificates and known failures. `report` renders them.

mod amounts;
mod certificate;
mod explored;
mod fates;
mod finding;
mod grid;
mod known;
mod outcome;
mod run;

pub use amounts::{counted, rounded};
pub use certificate::{
    Certificate, Certification, CertifiedClause, Gap, LevelCounts, Profile, contract_version,
};
pub use explored::{Explored, Occurrences, Reach, Recurrence, Shrinking, Symptom};
pub use fates::FateGroup;
pub use finding::{Finding, Mistake, Sign, Subscriptions, differences, subscriptions};
pub use grid::{Cell, Grid, Row, Standing};
pub use known::{Excuse, Expectations, KnownFailure};
pub use outcome::{Exit, Objection, Outcome};
pub use run::{
    ClauseResult, Column, DiagnosisResult, Ground, Reason, Results, ScenarioResult, Status,
    Verdict, Whole,
};

use crate::judge::{Clause, Level};

/// The levels at which a clause demands something.
pub fn levels(clause: &Clause) -> impl Iterator<Item = Level> {
    clause.must.map(|_| Level::Must).into_iter().chain(clause.should.map(|_| Level::Should))
}
