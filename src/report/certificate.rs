//! A client's certificate: how it stands with each clause and profile, and how to repeat that.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::grid::{Cell, Standing};
use super::markdown::{table, text};
use super::{Outcome, Results, ScenarioResult, Verdict, levels};
use crate::judge::{CLAUSES, Clause, Level, profile};
use crate::names::Name;

const PROFILES: [&str; 5] = [
    profile::CORE,
    profile::ORDERLY,
    profile::BROADCASTING,
    profile::FLOW_CONTROL,
    profile::FAULTS,
];

/// What results must say to yield a certificate, also after their shards are merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certification {
    /// The client's name and version, as its driver gives them.
    pub client_name: Option<String>,
    /// Of the client's artifact.
    pub digest: Option<String>,
    /// See [`contract_version`].
    pub contract: String,
    pub command: String,
}

/// A checksum of the rules' text, which changes whenever a clause does.
pub fn contract_version() -> String {
    let mut sum = crc32fast::Hasher::new();
    let parts = CLAUSES.iter().flat_map(|it| [Some(it.id), it.must, it.should]);
    parts.for_each(|part| sum.update(part.unwrap_or("-").as_bytes()));
    format!("{:08x}", sum.finalize())
}

#[derive(Serialize)]
pub struct Certificate<'a> {
    format: u32,
    hotfire: &'a str,
    client: &'a str,
    broker: &'a str,
    speed: Option<u32>,
    #[serde(flatten)]
    certification: &'a Certification,
    shard: Option<&'a str>,
    #[serde(flatten)]
    outcome: Outcome,
    scenarios: usize,
    profiles: Vec<Profile<'a>>,
    clauses: Vec<Entry>,
}

#[derive(Serialize)]
struct Profile<'a> {
    name: &'static str,
    coverage: Coverage,
    must: Tally,
    should: Tally,
    /// Its scenarios that were skipped or reached no verdict.
    gaps: Vec<Gap<'a>>,
}

#[derive(Clone, Copy, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Coverage {
    Complete,
    Partial,
}

/// A profile's clauses at one level.
#[derive(Serialize)]
struct Tally {
    passed: usize,
    failed: usize,
    unjudged: usize,
}

#[derive(Serialize)]
struct Gap<'a> {
    scenario: &'a Name,
    verdict: Verdict,
    reason: String,
}

#[derive(Serialize)]
struct Entry {
    id: &'static str,
    level: Level,
    profile: &'static str,
    #[serde(flatten)]
    cell: Cell,
}

impl<'a> Certificate<'a> {
    pub const JSON_FILE: &'static str = "certificate.json";
    pub const MARKDOWN_FILE: &'static str = "certificate.md";

    pub fn of(results: &'a Results) -> Option<Self> {
        let certification = results.certification.as_ref()?;
        let entry = |&Clause { id, profile, .. }: &Clause, level| Entry {
            id,
            level,
            profile,
            cell: Cell::of(&results.scenarios, id, level),
        };
        let clauses: Vec<_> =
            CLAUSES.iter().flat_map(|it| levels(it).map(move |level| entry(it, level))).collect();
        Some(Self {
            format: results.format,
            hotfire: &results.hotfire,
            client: &results.client,
            broker: &results.broker,
            speed: results.speed,
            certification,
            shard: results.shard.as_deref(),
            outcome: results.outcome(),
            scenarios: results.scenarios.len(),
            profiles: PROFILES.map(|name| Profile::of(name, results, &clauses)).into(),
            clauses,
        })
    }

    /// The profiles as rows of a table, after its head.
    pub fn overview(&self) -> Vec<Vec<String>> {
        let head = ["Profile", "Coverage", "MUST", "SHOULD"].map(String::from).into();
        let row = |it: &Profile| {
            vec![it.name.into(), it.coverage.to_string(), it.must.words(), it.should.words()]
        };
        [head].into_iter().chain(self.profiles.iter().map(row)).collect()
    }

    pub fn markdown(&self) -> String {
        let mut overview = self.overview();
        let profiles = table(overview.remove(0), overview);
        let command = crate::input::printable(&self.certification.command);
        let mut page =
            format!("# hotfire certificate: {}\n\n{}\n", text(self.client), self.facts());
        page += &format!("To repeat it:\n\n    {command}\n\n## Profiles\n\n{profiles}");
        for level in [Level::Must, Level::Should] {
            let rows = self.clauses.iter().filter(|entry| entry.level == level).map(Entry::row);
            let head = ["Clause", "Profile", "Status", "Hits", "Breach"];
            page += &format!("\n## {level}\n\n{}", table(head, rows));
        }
        let gaps = self.profiles.iter().flat_map(|profile| {
            let cells = |it: &Gap| {
                [profile.name, it.scenario, &it.verdict.to_string(), &it.reason].map(text)
            };
            profile.gaps.iter().map(move |gap| cells(gap).into())
        });
        let gaps: Vec<_> = gaps.collect();
        if !gaps.is_empty() {
            let head = ["Profile", "Scenario", "Verdict", "Reason"];
            page += &format!("\n## Not judged\n\n{}", table(head, gaps));
        }
        page
    }

    fn facts(&self) -> String {
        let Certification { client_name, digest, contract, .. } = self.certification;
        let clock =
            self.speed.map_or("simulated".into(), |speed| format!("{speed} times the wall"));
        let Outcome { exit_code, objections } = &self.outcome;
        let mut outcome = format!("{exit_code} (exit code {})", *exit_code as u8);
        outcome.extend(objections.iter().map(|it| format!("; {}", it.text)));
        let facts = [
            ("Outcome", Some(outcome)),
            ("Client", client_name.clone()),
            ("Artifact digest", digest.clone()),
            ("Broker", Some(self.broker.into())),
            ("Clock", Some(clock)),
            ("Scenarios", Some(self.scenarios.to_string())),
            ("Shard", self.shard.map(String::from)),
            ("Kit", Some(format!("hotfire {}, contract {contract}", self.hotfire))),
        ];
        let line =
            |(label, fact): (&str, Option<String>)| Some(format!("- {label}: {}\n", text(&fact?)));
        facts.into_iter().filter_map(line).collect()
    }
}

impl<'a> Profile<'a> {
    fn of(name: &'static str, results: &'a Results, clauses: &[Entry]) -> Self {
        let tally = |level| {
            let entries = || clauses.iter().filter(|it| it.profile == name && it.level == level);
            let count = |status| entries().filter(|it| it.cell.status == status).count();
            let (passed, failed) = (count(Standing::Pass), count(Standing::Fail));
            Tally { passed, failed, unjudged: entries().count() - passed - failed }
        };
        let gap = |it: &'a ScenarioResult| {
            let judged = matches!(it.verdict, Verdict::Pass | Verdict::Fail);
            (!judged).then(|| Gap {
                scenario: &it.name,
                verdict: it.verdict,
                reason: it.headline(),
            })
        };
        let own = results.scenarios.iter().filter(|it| it.profile.as_deref() == Some(name));
        let gaps: Vec<_> = own.filter_map(gap).collect();
        let (must, should) = (tally(Level::Must), tally(Level::Should));
        let whole = results.shard.is_none() && results.is_finished();
        let complete = whole && gaps.is_empty() && must.unjudged + should.unjudged == 0;
        let coverage = if complete { Coverage::Complete } else { Coverage::Partial };
        Self { name, coverage, must, should, gaps }
    }
}

impl Tally {
    fn words(&self) -> String {
        let counts =
            [(self.failed, "failed"), (self.passed, "passed"), (self.unjudged, "unjudged")];
        let words =
            counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{count} {word}"));
        words.collect::<Vec<_>>().join(", ")
    }
}

impl Entry {
    fn row(&self) -> Vec<String> {
        let Cell { hits, failed_in, breach, known, .. } = &self.cell;
        let breach = breach.as_ref().zip(failed_in.first()).map(|(summary, scenario)| {
            let known = known.as_ref().map(|reason| format!(" (known: {reason})"));
            text(&format!("{scenario}: {summary}{}", known.unwrap_or_default()))
        });
        let (id, status) = (format!("`{}`", self.id), self.cell.markdown());
        vec![id, self.profile.into(), status, hits.to_string(), breach.unwrap_or_default()]
    }
}
