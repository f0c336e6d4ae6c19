//! What became of the bugs of one run in another.

use serde::Serialize;

use super::{Bug, Column, ScenarioResult, Status, Verdict};
use crate::judge::BugId;

#[derive(Default, Serialize)]
pub struct Comparison<'a> {
    pub new: Vec<Bug<'a>>,
    pub mended: Vec<Bug<'a>>,
    pub unchanged: Vec<Bug<'a>>,
    /// Bugs of the old run for which the new one judged no scenario.
    pub untested: Vec<Bug<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn of(old: &Column<'a>, new: &Column<'a>) -> Self {
        let (before, mut it) = (old.bugs(), Self::default());
        // Which of a breach's triggers names its bug depends on what else a run has seen.
        let persists = |earlier: &Bug, later: &Bug| {
            later.is_within(earlier)
                || later.level >= earlier.level && earlier.is_within(later) && !old.retests(later)
        };
        (it.unchanged, it.new) =
            new.bugs().into_iter().partition(|bug| before.iter().any(|it| persists(it, bug)));
        for bug in before {
            let now = || it.unchanged.iter().chain(&it.new);
            if now()
                .any(|later| persists(&bug, later) || later.id == bug.id || bug.is_within(later))
            {
                continue;
            }
            if new.retests(&bug) || new.repeats_search_of(old) {
                it.mended.push(bug);
            } else {
                it.untested.push(bug);
            }
        }
        it
    }
}

impl Column<'_> {
    /// Whether it judged a scenario in which another run showed `bug`, and did not show it there.
    pub fn retests(&self, bug: &Bug) -> bool {
        let names = std::collections::BTreeSet::from_iter(bug.scenarios.iter().copied());
        self.scenarios.iter().any(|it| names.contains(&it.name) && it.clears(BugId::of(&bug.id)))
    }

    /// An exploration lists only the cases that did not pass.
    fn repeats_search_of(&self, other: &Self) -> bool {
        self.explored.zip(other.explored).is_some_and(|(this, other)| {
            this.seed.is_some() && this.seed == other.seed && this.cases >= other.cases
        })
    }
}

impl ScenarioResult {
    /// Whether it was judged to its end, with no sign of a bug and no doubt about the bug's clause.
    pub fn clears(&self, bug: BugId) -> bool {
        let was_judged = match self.verdict {
            Verdict::Pass | Verdict::Fail => true,
            // It ran, and was excused.
            Verdict::Skipped => !self.waived.is_empty(),
            Verdict::Inconclusive | Verdict::Error => false,
        };
        let own = || self.clauses.iter().filter(|it| it.id == bug.clause);
        was_judged
            && own().all(|it| it.status != Status::Inconclusive)
            && own().any(|it| it.status != Status::Unsupported)
            && !self.clauses.iter().flat_map(|it| &it.violations).any(|it| bug.covers(it))
    }
}
