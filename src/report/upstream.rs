//! The report of one bug to its client's maintainers, in Markdown that is ready to paste.

use super::bugs::harm;
use super::markdown::{block, text};
use super::terminal::clock;
use crate::judge::all_clauses;
use crate::results::{Bug, Results, Sighting, counted};

pub const FOLDER: &str = "bugs";

/// The report's place in an output folder.
pub fn file(bug: &Bug) -> String {
    let name = bug.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{FOLDER}/{name}.md")
}

/// `scenario` is the file of the bug's smallest scenario, if its history was kept.
pub fn markdown(bug: &Bug, results: &Results, scenario: Option<&str>) -> String {
    let Sighting { clause, violation, .. } = bug.example;
    let client = bug.culprit().unwrap_or_else(|| bug.client.unwrap_or(&results.client).into());
    let mut page = format!("# {} {}\n\n## What happens\n\n", text(&client), text(&bug.title));
    let summaries = [violation].into_iter().chain(bug.consequences());
    page.extend(summaries.map(|it| format!("- {}\n", text(&it.summary))));
    let events = violation.evidence.iter().map(|it| format!("{}  {}", clock(it.at_ms), it.text));
    page += &format!(
        "\nThe events, from the start of the scenario:\n\n{}",
        block(&Vec::from_iter(events).join("\n"))
    );
    if let Some(entry) = all_clauses().find(|it| it.id == clause.id) {
        let rule = text(entry.rule(clause.level).unwrap_or(entry.title));
        page += &format!("\n## What should happen\n\n{rule} (`{}`, {})\n", entry.id, clause.level);
    }
    page += &format!("\n## To reproduce\n\n{}", block(&bug.repeat));
    if let Some(scenario) = scenario {
        page += &format!("\nThat plays this scenario:\n\n{}", block(scenario));
    }
    page.extend(bug.avoid.map(|how| format!("\n## Workaround\n\n{how}\n")));
    let conditions = results.conditions.as_ref();
    let facts = [
        ("Harm", Some(harm(bug.harm))),
        ("Seen in", Some(counted(bug.scenarios.len(), "scenario"))),
        ("Client", results.certification.as_ref().and_then(|it| it.client_name.clone())),
        ("Artifact digest", results.digest().map(String::from)),
        ("Broker", Some(super::certificate::broker(&results.broker))),
        ("Machine", conditions.map(|it| it.machine.clone())),
        ("Found by", Some(format!("hotfire {}, as {}", results.hotfire, bug.id))),
    ];
    page + "\n## Details\n\n" + &super::markdown::facts(facts)
}
