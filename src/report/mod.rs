//! Results, and their forms for people and for other programs.

mod certificate;
mod explored;
mod fates;
mod finding;
mod grid;
mod html;
mod junit;
mod known;
mod markdown;
mod out;
mod outcome;
mod results;
pub mod terminal;

pub use certificate::{Certificate, Certification, contract_version};
pub use explored::{Explored, Reach, Recurrence, Shrinking, Symptom};
pub use fates::FateGroup;
pub use finding::{Finding, Mistake, Sign, Subscriptions, differences, subscriptions};
pub use grid::{Grid, Standing};
pub use html::FILE as REPORT_FILE;
pub use known::{Excuse, Expectations, KnownFailure};
pub use out::{Out, OutError, is_inside, log_file, write_new};
pub use outcome::{Exit, Objection, Outcome};
pub use results::{
    ClauseResult, Column, DiagnosisResult, Ground, Reason, Results, ScenarioResult, Status,
    Verdict, Whole,
};

use crate::judge::{Clause, Level};

/// The levels at which a clause demands something.
pub fn levels(clause: &Clause) -> impl Iterator<Item = Level> {
    clause.must.map(|_| Level::Must).into_iter().chain(clause.should.map(|_| Level::Should))
}

/// `1 scenario` or `2 scenarios`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A length of time to about three digits: `41ms`, `2.5s` or `4m30s`.
pub fn rounded(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis}ms"),
        1000..60_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        _ => crate::scenario::Span::seconds(millis / 1000).to_string(),
    }
}
