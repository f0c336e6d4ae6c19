//! What a run says of its client, in one sentence.

use super::{Exit, Results, Verdict, bugs_in_words, counted};
use crate::judge::Level;

impl Results {
    /// A known failure is still a bug here, so this can differ from the exit code.
    pub fn in_words(&self) -> String {
        let (columns, bugs) = (self.columns(), self.bugs());
        if columns.len() > 1 {
            let count = |column: &super::Column| {
                format!("{} has {}", column.client, bugs_in_words(&column.bugs()))
            };
            return Vec::from_iter(columns.iter().map(count)).join("; ") + ".";
        }
        let settings = self.conditions.as_ref().map(|it| it.settings.join(", "));
        let client = match settings.filter(|it| !it.is_empty()) {
            Some(settings) => format!("{}, with {settings},", self.client),
            None => self.client.clone(),
        };
        let judged = self.count(Verdict::Pass) + self.count(Verdict::Fail);
        let tested = match &self.explored {
            Some(explored) => counted(explored.cases as usize, "generated case"),
            None if judged == self.scenarios.len() => counted(judged, "scenario"),
            None => format!("{judged} of {}", counted(self.scenarios.len(), "scenario")),
        };
        let found = if bugs.is_empty() { "no bug".into() } else { bugs_in_words(&bugs) };
        let is_open = !self.is_finished()
            || self.shard.is_some()
            || self.count(Verdict::Inconclusive) + self.count(Verdict::Error) > 0
            || self.exit() == Exit::Inconclusive;
        let has_other_failures = self
            .scenarios
            .iter()
            .any(|it| it.verdict == Verdict::Fail && it.failures().next().is_none());
        let verdict = match bugs.iter().map(|bug| bug.level).min() {
            Some(Level::Must) => "breaks the consumer contract",
            _ if is_open => "has no verdict, since not all was judged",
            _ if has_other_failures => "failed a scenario for another reason than a bug",
            Some(Level::Should) => "kept every MUST that was tested, but not every SHOULD",
            None => "kept every clause that was tested",
        };
        format!(
            "{client} {verdict}: hotfire judged {tested} on {}, and found {found}.",
            self.broker
        )
    }
}
