//! The file that `--write-expect` writes: each entry covers what one run showed, and no more.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::expectations::{FORMAT, open_grounds};
use super::grade::NO_CRASH;
use crate::input::printable;
use crate::results::{Expectations, Ground, KnownFailure, Results, ScenarioResult};
use crate::scenario::yaml_text;

impl Expectations {
    /// A first file, in which every breach and every inconclusive scenario of `results` is known.
    pub fn draft(results: &Results) -> String {
        let mut failures = BTreeMap::new();
        for result in &results.scenarios {
            for clause in result.failures() {
                let summary = clause.violations.first().map_or("breached", |it| &it.summary);
                let known = || KnownFailure {
                    clause: clause.id.clone(),
                    level: Some(clause.level),
                    scenarios: Vec::new(),
                    crash: (clause.id == NO_CRASH).then_some(clause.crash),
                    reason: summary.into(),
                    flaky: false,
                };
                let entry = failures.entry((&clause.id, clause.level, clause.crash));
                entry.or_insert_with(known).scenarios.push(result.name.clone());
            }
        }
        let failures = failures.into_values().collect();
        let known = Self { format: FORMAT, failures, excused: Vec::new() };
        let mut text = format!(
            "# Known failures of {}. Replace each reason with the cause, or a link to the bug.\n\
             format: {FORMAT}\nfailures:{}\n",
            printable(&results.client),
            if known.failures.is_empty() { " []" } else { "" }
        );
        text.extend(known.failures.iter().map(entry));
        let excused: String = results.scenarios.iter().filter_map(|it| known.excuse(it)).collect();
        if excused.is_empty() { text } else { format!("{text}excused:\n{excused}") }
    }

    /// An entry for what these known failures leave of `result`.
    fn excuse(&self, result: &ScenarioResult) -> Option<String> {
        let mut rest = result.clone();
        self.apply(&mut rest);
        let grounds = open_grounds(&rest);
        if grounds.is_empty() || rest.has_ground(Ground::Unfinished) {
            return None;
        }
        let reason = yaml_text(&format!("{}: {}", rest.verdict, rest.headline()));
        let (name, covers) = (yaml_text(&rest.name), grounds.join(", "));
        let lagged = grounds.iter().any(|it| it == <&str>::from(Ground::Lag));
        let flaky = if lagged { "    flaky: true\n" } else { "" };
        Some(format!(
            "  - scenarios: [{name}]\n    covers: [{covers}]\n{flaky}    reason: {reason}\n"
        ))
    }
}

fn entry(known: &KnownFailure) -> String {
    let mut text = format!("  - clause: {}\n", known.clause);
    text.extend(known.level.map(|level| format!("    level: {level}\n").to_lowercase()));
    text.extend(known.crash.map(|crash| format!("    crash: {crash}\n")));
    text += "    scenarios:\n";
    text.extend(known.scenarios.iter().map(|name| format!("      - {}\n", yaml_text(name))));
    let _ = writeln!(text, "    reason: {}", yaml_text(&known.reason));
    text
}
