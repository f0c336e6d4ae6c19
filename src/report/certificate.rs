//! A certificate as a page of Markdown, and its overview for a terminal.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::bugs::harm;
use super::grid::status;
use super::markdown::{block, facts, table, text};
use crate::judge::Level;
use crate::results::{
    Bug, Cell, Certificate, Certification, CertifiedClause, CodeCoverage, Gap, LevelCounts,
    LiveClock, Outcome, Profile, Results, Standing, counted,
};

pub const JSON_FILE: &str = "certificate.json";
pub const MARKDOWN_FILE: &str = "certificate.md";

const NEVER_TESTED: &str = "hotfire tests consumers only, and measures neither speed nor memory. \
    A clause that passes was kept in these scenarios, which is no proof that it always is.";

/// The certificate of `results`, whose histories are in `folder`.
pub fn with_histories<'a>(results: &'a Results, folder: &Path) -> Option<Certificate<'a>> {
    let (certificate, mut sum) = (Certificate::of(results)?, Sha256::new());
    let files = results.scenarios.iter().filter_map(|it| it.history.as_ref());
    for file in files.filter_map(|file| File::open(folder.join(file)).ok()) {
        BufReader::new(file).split(b'\n').map_while(Result::ok).for_each(|line| sum.update(line));
    }
    let digits: String = sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    Some(Certificate { histories: Some(format!("sha256:{digits}")), ..certificate })
}

/// The profiles as rows of a table, after its head.
pub fn overview(certificate: &Certificate) -> Vec<Vec<String>> {
    let head = ["Profile", "Result", "Coverage", "MUST", "SHOULD"].map(String::from).into();
    let row = |it: &Profile| {
        let result = match (it.must.failed, it.should.failed, it.must.passed + it.should.passed) {
            (1.., ..) => "fails",
            (_, 1.., _) => "fails a SHOULD",
            (.., 1..) => "passes",
            _ => "not judged",
        };
        let coverage = it.coverage.to_string();
        vec![it.name.into(), result.into(), coverage, words(&it.must), words(&it.should)]
    };
    [head].into_iter().chain(certificate.profiles.iter().map(row)).collect()
}

pub fn markdown(certificate: &Certificate) -> String {
    let (client, verdict) = (text(certificate.client), text(&certificate.verdict));
    let mut page = format!("# hotfire certificate: {client}\n\n**{verdict}**\n");
    let day = certificate.date.and_then(|date| date.split('T').next());
    page.extend(day.map(|day| format!("\nTested on {}.\n", text(day))));
    if !certificate.bugs.is_empty() {
        page += "\n## Bugs, worst first\n";
        page.extend((1..).zip(&certificate.bugs).map(|(number, it)| bug(number, it)));
    }
    let mut overview = overview(certificate);
    page += &format!("\n## What was tested\n\n{}", table(overview.remove(0), overview));
    page += "\nCoverage says whether all of a profile was judged, and not whether it passed.\n";
    page += &format!("\n## What was not tested\n\n{}", untested(certificate));
    page.extend(certificate.certification.coverage.as_ref().map(code_coverage));
    page += &format!("\n## Conditions\n\n{}", conditions(certificate));
    page += &format!("\nTo repeat the run:\n\n{}", block(&certificate.certification.command));
    page += "\nTo check this certificate against its histories, in its folder:\n\n";
    page += &block("hotfire verify .");
    for level in [Level::Must, Level::Should] {
        let rows = certificate.clauses.iter().filter(|entry| entry.level == level).map(row);
        let head = ["Clause", "Profile", "Status", "Hits", "Title", "Breach"];
        page += &format!("\n## {level}\n\n{}", table(head, rows));
    }
    page
}

fn bug(number: usize, bug: &Bug) -> String {
    let smallest = &bug.example.scenario.name;
    let scenarios = counted(bug.scenarios.len(), "scenario");
    let lines = facts([
        ("Harm", Some(format!("{}, against a {}", harm(bug.harm), bug.level))),
        ("Seen", Some(format!("in {scenarios}; in {smallest}, {}", bug.summary))),
        ("To avoid it", bug.avoid.map(String::from)),
        ("Known cause", bug.known.map(String::from)),
        ("Id", Some(bug.id.to_string())),
    ]);
    format!(
        "\n### {number}. It {}\n\n{lines}\nTo see it:\n\n{}",
        text(&bug.title),
        block(&bug.repeat)
    )
}

fn untested(certificate: &Certificate) -> String {
    let mut page = format!("{NEVER_TESTED}\n");
    if is_model(certificate.broker) {
        page += "\nNo real RocketMQ server took part.\n";
    }
    let is_open =
        |it: &&CertifiedClause| !matches!(it.cell.status, Standing::Pass | Standing::Fail);
    let open = certificate.clauses.iter().filter(is_open).map(|it| {
        vec![format!("`{}`", it.id), it.level.to_string(), text(it.title), status(&it.cell)]
    });
    let gaps = certificate.profiles.iter().flat_map(|profile| {
        let cells =
            |it: &Gap| [profile.name, it.scenario, &it.verdict.to_string(), &it.reason].map(text);
        profile.gaps.iter().map(move |gap| cells(gap).into())
    });
    let tables = [
        (["Clause", "Level", "Title", "Why not"], Vec::from_iter(open)),
        (["Profile", "Scenario", "Verdict", "Reason"], Vec::from_iter(gaps)),
    ];
    for (head, rows) in tables.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        page += &format!("\n{}", table(head, rows));
    }
    page
}

fn is_model(broker: &str) -> bool {
    ["model", "sim"].contains(&broker)
}

/// A value of `--broker`, for a reader who does not know hotfire.
pub(super) fn broker(name: &str) -> String {
    match is_model(name) {
        true => format!("{name}, which is hotfire's own model of a broker, and not RocketMQ"),
        false => name.into(),
    }
}

fn code_coverage(coverage: &CodeCoverage) -> String {
    let rows = coverage.files.iter().map(|it| {
        vec![text(&it.name), format!("{} of {}", it.covered, it.total), it.missed_lines()]
    });
    let files = table(["File", "Ran", "Lines that never ran"], rows);
    format!(
        "\n## The client's code\n\nOf its consumer code, {} ran.\n\n{files}",
        coverage.summary()
    )
}

fn conditions(certificate: &Certificate) -> String {
    let Certification { client_name, digest, contract, .. } = certificate.certification;
    let clock = match (certificate.conditions.and_then(|it| it.clock), certificate.speed) {
        (Some(LiveClock::Virtual), _) => "virtual, which skips idle time".into(),
        (_, Some(speed)) => format!("{speed} times the wall"),
        (_, None) => "simulated".into(),
    };
    let Outcome { exit_code, objections } = &certificate.outcome;
    let mut outcome = format!("{exit_code} (exit code {})", *exit_code as u8);
    outcome.extend(objections.iter().map(|it| format!("; {}", it.text)));
    let run = certificate.conditions;
    let listed = |words: &[String]| if words.is_empty() { "none".into() } else { words.join(", ") };
    facts([
        ("Client", client_name.clone()),
        ("Artifact digest", digest.clone()),
        ("Settings that replace the scenarios' own", run.map(|it| listed(&it.settings))),
        ("Build flags", run.map(|it| listed(&it.build_flags))),
        ("Broker", Some(broker(certificate.broker))),
        ("Clock", Some(clock)),
        ("The client's clock", run.and_then(|it| it.client_clock.clone())),
        ("Machine", run.map(|it| it.machine.clone())),
        ("Began", certificate.date.map(String::from)),
        ("Scenarios", Some(certificate.scenarios.to_string())),
        ("Shard", certificate.shard.map(String::from)),
        ("Seed", run.and_then(|it| it.seed).map(|seed| seed.to_string())),
        ("Every SHOULD counts", run.map(|it| if it.strict { "yes" } else { "no" }.into())),
        ("Known failures, which do not fail the run", run.and_then(|it| it.expect.clone())),
        ("Outcome of the run", Some(outcome)),
        ("Kit", Some(format!("hotfire {}, contract {contract}", certificate.hotfire))),
        ("Digest of the histories", certificate.histories.clone()),
    ])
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
    let (id, status, title) =
        (format!("`{}`", clause.id), status(&clause.cell), text(clause.title));
    vec![id, clause.profile.into(), status, hits.to_string(), title, breach.unwrap_or_default()]
}
