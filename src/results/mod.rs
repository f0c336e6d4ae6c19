//! What commands found, as data: verdicts, bugs, certificates and known failures. `report` renders them.

mod amounts;
mod bugs;
mod certificate;
mod code_coverage;
mod comparison;
mod conditions;
mod explored;
mod fates;
mod finding;
mod grid;
mod known;
mod outcome;
mod run;
mod scenario;
mod verdict;

pub use amounts::{counted, rounded};
pub use bugs::{Bug, BugStatus, Sighting, bugs_in_words};
pub use certificate::{
    Certificate, Certification, CertifiedClause, Gap, LevelCounts, Profile, contract_version,
};
pub use code_coverage::{CodeBlock, CodeCoverage, CodeUnit};
pub use comparison::Comparison;
pub use conditions::{Conditions, LiveClock};
pub use explored::{Explored, Occurrences, Reach, Recurrence, Shrinking, Symptom};
pub use fates::FateGroup;
pub use finding::{Finding, Mistake, Sign, Subscriptions, differences, subscriptions};
pub use grid::{Cell, Grid, Presence, Standing};
pub use known::{Excuse, Expectations, KnownFailure};
pub use outcome::{Exit, Objection, Outcome};
pub use run::{Column, Results, Whole};
pub use scenario::{
    ClauseResult, DiagnosisResult, Ground, Reason, ScenarioResult, Status, Verdict,
};

use crate::judge::{Clause, Level};

/// The levels at which a clause demands something.
pub fn levels(clause: &Clause) -> impl Iterator<Item = Level> {
    clause.must.map(|_| Level::Must).into_iter().chain(clause.should.map(|_| Level::Should))
}
