//! A certificate as a page of Markdown, and its overview for a terminal.

use super::grid::status;
use super::markdown::{table, text};
use crate::judge::Level;
use crate::results::{
    Cell, Certificate, Certification, CertifiedClause, Gap, LevelCounts, Outcome, Profile,
};

pub const JSON_FILE: &str = "certificate.json";
pub const MARKDOWN_FILE: &str = "certificate.md";

/// The profiles as rows of a table, after its head.
pub fn overview(certificate: &Certificate) -> Vec<Vec<String>> {
    let head = ["Profile", "Coverage", "MUST", "SHOULD"].map(String::from).into();
    let row = |it: &Profile| {
        vec![it.name.into(), it.coverage.to_string(), words(&it.must), words(&it.should)]
    };
    [head].into_iter().chain(certificate.profiles.iter().map(row)).collect()
}

pub fn markdown(certificate: &Certificate) -> String {
    let mut overview = overview(certificate);
    let profiles = table(overview.remove(0), overview);
    let command = crate::input::printable(&certificate.certification.command);
    let mut page =
        format!("# hotfire certificate: {}\n\n{}\n", text(certificate.client), facts(certificate));
    page += &format!("To repeat it:\n\n    {command}\n\n## Profiles\n\n{profiles}");
    for level in [Level::Must, Level::Should] {
        let rows = certificate.clauses.iter().filter(|entry| entry.level == level).map(row);
        let head = ["Clause", "Profile", "Status", "Hits", "Breach"];
        page += &format!("\n## {level}\n\n{}", table(head, rows));
    }
    let gaps = certificate.profiles.iter().flat_map(|profile| {
        let cells =
            |it: &Gap| [profile.name, it.scenario, &it.verdict.to_string(), &it.reason].map(text);
        profile.gaps.iter().map(move |gap| cells(gap).into())
    });
    let gaps: Vec<_> = gaps.collect();
    if !gaps.is_empty() {
        let head = ["Profile", "Scenario", "Verdict", "Reason"];
        page += &format!("\n## Not judged\n\n{}", table(head, gaps));
    }
    page
}

fn facts(certificate: &Certificate) -> String {
    let Certification { client_name, digest, contract, .. } = certificate.certification;
    let clock =
        certificate.speed.map_or("simulated".into(), |speed| format!("{speed} times the wall"));
    let Outcome { exit_code, objections } = &certificate.outcome;
    let mut outcome = format!("{exit_code} (exit code {})", *exit_code as u8);
    outcome.extend(objections.iter().map(|it| format!("; {}", it.text)));
    let facts = [
        ("Outcome", Some(outcome)),
        ("Client", client_name.clone()),
        ("Artifact digest", digest.clone()),
        ("Broker", Some(certificate.broker.into())),
        ("Clock", Some(clock)),
        ("Scenarios", Some(certificate.scenarios.to_string())),
        ("Shard", certificate.shard.map(String::from)),
        ("Kit", Some(format!("hotfire {}, contract {contract}", certificate.hotfire))),
    ];
    let line =
        |(label, fact): (&str, Option<String>)| Some(format!("- {label}: {}\n", text(&fact?)));
    facts.into_iter().filter_map(line).collect()
}

fn words(&LevelCounts { failed, passed, unjudged }: &LevelCounts) -> String {
    let counts = [(failed, "failed"), (passed, "passed"), (unjudged, "unjudged")];
    let words = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{count} {word}"));
    words.collect::<Vec<_>>().join(", ")
}

fn row(clause: &CertifiedClause) -> Vec<String> {
    let Cell { hits, failed_in, breach, known, .. } = &clause.cell;
    let breach = breach.as_ref().zip(failed_in.first()).map(|(summary, scenario)| {
        let known = known.as_ref().map(|reason| format!(" (known: {reason})"));
        text(&format!("{scenario}: {summary}{}", known.unwrap_or_default()))
    });
    let (id, status) = (format!("`{}`", clause.id), status(&clause.cell));
    vec![id, clause.profile.into(), status, hits.to_string(), breach.unwrap_or_default()]
}
