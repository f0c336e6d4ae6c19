//! How a command ended. The exit code and every report take it from here.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Column, Ground, Results, ScenarioResult, Verdict, counted};

/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(into = "u8", try_from = "u8")]
pub enum Exit {
    #[strum(to_string = "passed")]
    Passed = 0,
    #[strum(to_string = "failed")]
    Breached = 1,
    #[strum(to_string = "refused")]
    Usage = 2,
    #[strum(to_string = "inconclusive")]
    Inconclusive = 3,
    #[strum(to_string = "error")]
    Environment = 4,
}

/// Something other than a scenario's verdict that keeps a run from passing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub exit_code: Exit,
    /// A few words, for the summary.
    pub what: String,
    pub text: String,
}

/// It is `Passed` only if all that was asked for ran, tested something, and found nothing that was
/// not declared.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub exit_code: Exit,
    pub objections: Vec<Objection>,
}

impl Exit {
    /// Where the parts of a run differ, the later of these decides.
    const BY_WEIGHT: [Self; 5] =
        [Self::Passed, Self::Inconclusive, Self::Usage, Self::Environment, Self::Breached];

    fn worst(exits: impl Iterator<Item = Self>) -> Self {
        let weight = |exit: &Self| Self::BY_WEIGHT.iter().position(|other| other == exit);
        exits.max_by_key(weight).unwrap_or(Self::Passed)
    }
}

impl From<Exit> for u8 {
    fn from(exit: Exit) -> Self {
        exit as Self
    }
}

impl TryFrom<u8> for Exit {
    type Error = String;

    fn try_from(code: u8) -> Result<Self, String> {
        let found = Self::BY_WEIGHT.into_iter().find(|&exit| exit as u8 == code);
        found.ok_or_else(|| format!("hotfire has no exit code {code}"))
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass | Verdict::Skipped => Self::Passed,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Error => Self::Environment,
            Verdict::Fail => Self::Breached,
        }
    }
}

impl Objection {
    fn new(exit_code: Exit, what: impl Into<String>, text: impl Into<String>) -> Self {
        Self { exit_code, what: what.into(), text: text.into() }
    }

    /// The error that ended a command.
    pub fn aborted(exit_code: Exit, text: impl Into<String>) -> Self {
        Self::new(exit_code, "aborted", text)
    }
}

impl Results {
    pub fn exit(&self) -> Exit {
        self.outcome().exit_code
    }

    pub fn outcome(&self) -> Outcome {
        let stale = (self.stale_expectations.iter())
            .map(|text| Objection::new(Exit::Breached, "stale expectation", text));
        let mut objections: Vec<_> = stale.chain(self.unfinished()).collect();
        objections.extend(self.too_long().into_iter().chain(self.abort.clone()));
        let exit = |objections: &[Objection]| {
            let verdicts = self.scenarios.iter().map(|scenario| scenario.verdict.into());
            Exit::worst(verdicts.chain(objections.iter().map(|it| it.exit_code)))
        };
        if exit(&objections) == Exit::Passed {
            objections.extend(self.untested());
        }
        // After such an error the reports may lack what else would have decided.
        let exit_code = self.abort.as_ref().map_or(exit(&objections), |abort| abort.exit_code);
        Outcome { exit_code, objections }
    }

    fn unfinished(&self) -> Option<Objection> {
        let (what, text) = match &self.missing_shards {
            Some(text) => ("shards missing", text.as_str()),
            None => ("interrupted", "the run did not reach its end"),
        };
        (self.interrupted && self.abort.is_none())
            .then(|| Objection::new(Exit::Inconclusive, what, text))
    }

    fn too_long(&self) -> Option<Objection> {
        let skipped = self.scenarios.iter().filter(|it| it.has_ground(Ground::MaxWall));
        let names: Vec<_> = skipped.map(|it| it.name.as_str()).collect();
        let text = format!(
            "{} would outlast --max-wall and did not run: {}. Raise --max-wall or --speed, or \
             name them under `excused` in a file for --expect",
            counted(names.len(), "scenario"),
            names.join(", ")
        );
        (!names.is_empty()).then(|| Objection::new(Exit::Inconclusive, "over --max-wall", text))
    }

    /// Each client of a comparison must have been tested.
    fn untested(&self) -> Option<Objection> {
        let passed = |run: &[ScenarioResult]| run.iter().any(|it| it.verdict == Verdict::Pass);
        let is_tested = |column: &Column| {
            passed(column.scenarios) || column.explored.is_some_and(|it| it.cases > it.idle_cases)
        };
        let columns = self.columns();
        let untested = columns.iter().find(|column| !is_tested(column))?;
        let text = match untested.explored.filter(|explored| explored.cases > 0) {
            Some(_) => format!("no case brought a message to a listener of {}", untested.client),
            None => format!("no scenario ran with {}", untested.client),
        };
        Some(Objection::new(Exit::Inconclusive, "nothing tested", text))
    }
}
