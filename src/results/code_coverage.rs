//! How much of a client's consumer code a certification ran.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeCoverage {
    pub unit: CodeUnit,
    pub covered: u64,
    pub total: u64,
    pub files: Vec<FileCoverage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CodeUnit {
    Lines,
    Statements,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub name: String,
    pub covered: u64,
    pub total: u64,
    /// The first and last line of each stretch that never ran.
    pub missed: Vec<(u32, u32)>,
}

/// A piece of a file that runs as one.
pub struct CodeBlock {
    pub file: String,
    pub lines: (u32, u32),
    /// In lines or statements.
    pub size: u64,
    pub ran: bool,
}

impl CodeCoverage {
    pub fn of(unit: CodeUnit, mut blocks: Vec<CodeBlock>) -> Self {
        blocks.sort_by(|a, b| (&a.file, a.lines).cmp(&(&b.file, b.lines)));
        let files: Vec<_> =
            blocks.chunk_by(|a, b| a.file == b.file).map(FileCoverage::of).collect();
        let (covered, total) =
            files.iter().fold((0, 0), |sum, it| (sum.0 + it.covered, sum.1 + it.total));
        Self { unit, covered, total, files }
    }

    /// Such as `812 of 1104 lines (73%)`. It rounds down, so 100% means all.
    pub fn summary(&self) -> String {
        let Self { unit, covered, total, .. } = self;
        let percent = u128::from(*covered) * 100 / u128::from(*total).max(1);
        format!("{covered} of {total} {unit} ({percent}%)")
    }
}

impl FileCoverage {
    fn of(blocks: &[CodeBlock]) -> Self {
        let size = |ran| blocks.iter().filter(|it| it.ran == ran).map(|it| it.size).sum::<u64>();
        let stretches = blocks.chunk_by(|a, b| a.ran == b.ran).filter(|run| !run[0].ran);
        Self {
            name: blocks.first().map(|it| it.file.clone()).unwrap_or_default(),
            covered: size(true),
            total: size(true) + size(false),
            missed: stretches.map(|run| (run[0].lines.0, run[run.len() - 1].lines.1)).collect(),
        }
    }

    /// Such as `95, 112-120`.
    pub fn missed_lines(&self) -> String {
        let stretch = |&(first, last): &(u32, u32)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        };
        Vec::from_iter(self.missed.iter().map(stretch)).join(", ")
    }
}
