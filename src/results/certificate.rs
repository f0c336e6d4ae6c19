//! A client's certificate: how it stands with each clause and profile, and how to repeat that.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::grid::{Cell, Standing};
use super::{Bug, Conditions, Outcome, Results, ScenarioResult, Verdict, levels};
use crate::judge::{CLAUSES, Clause, Level, profile};
use crate::names::Name;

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
    /// Whether it ran only the scenarios of `--quick`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quick: bool,
    /// With `--coverage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<super::CodeCoverage>,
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
    pub format: u32,
    pub hotfire: &'a str,
    /// One sentence.
    pub verdict: String,
    pub date: Option<&'a str>,
    pub client: &'a str,
    pub broker: &'a str,
    pub speed: Option<u32>,
    #[serde(flatten)]
    pub certification: &'a Certification,
    pub shard: Option<&'a str>,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub conditions: Option<&'a Conditions>,
    /// A digest of all the histories, which whoever has their folder fills in.
    pub histories: Option<String>,
    pub scenarios: usize,
    pub bugs: Vec<Bug<'a>>,
    pub profiles: Vec<Profile<'a>>,
    pub clauses: Vec<CertifiedClause>,
}

#[derive(Serialize)]
pub struct Profile<'a> {
    pub name: &'static str,
    pub coverage: Coverage,
    pub must: LevelCounts,
    pub should: LevelCounts,
    /// Its scenarios that were skipped or reached no verdict.
    pub gaps: Vec<Gap<'a>>,
}

#[derive(Clone, Copy, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Coverage {
    Complete,
    Partial,
}

/// A profile's clauses at one level.
#[derive(Serialize)]
pub struct LevelCounts {
    pub passed: usize,
    pub failed: usize,
    pub unjudged: usize,
}

#[derive(Serialize)]
pub struct Gap<'a> {
    pub scenario: &'a Name,
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Serialize)]
pub struct CertifiedClause {
    pub id: &'static str,
    pub title: &'static str,
    pub level: Level,
    pub profile: &'static str,
    #[serde(flatten)]
    pub cell: Cell,
}

impl<'a> Certificate<'a> {
    pub fn of(results: &'a Results) -> Option<Self> {
        let certification = results.certification.as_ref()?;
        let entry = |&Clause { id, title, profile, .. }: &Clause, level| CertifiedClause {
            id,
            title,
            level,
            profile,
            cell: Cell::of(&results.scenarios, id, level),
        };
        let profiles = profiles(results);
        let listed = CLAUSES.iter().filter(|it| {
            profiles.contains(&it.profile) || results.scenarios.iter().any(|ran| judges(ran, it))
        });
        let clauses: Vec<_> =
            listed.flat_map(|it| levels(it).map(move |level| entry(it, level))).collect();
        Some(Self {
            format: results.format,
            hotfire: &results.hotfire,
            verdict: results.in_words(),
            date: results.conditions.as_ref().map(|it| it.date.as_str()),
            conditions: results.conditions.as_ref(),
            histories: None,
            bugs: results.bugs(),
            client: &results.client,
            broker: &results.broker,
            speed: results.speed,
            certification,
            shard: results.shard.as_deref(),
            outcome: results.outcome(),
            scenarios: results.scenarios.len(),
            profiles: profiles.into_iter().map(|name| Profile::of(name, results)).collect(),
            clauses,
        })
    }
}

/// The profiles of the styles that the client was run in.
fn profiles(results: &Results) -> Vec<&'static str> {
    let has = |style| results.scenarios.iter().any(|it| other_style(it) == style);
    let mut all = Vec::from_iter(profile::OTHER_STYLES.iter().copied().filter(|&it| has(Some(it))));
    if has(None) || all.is_empty() {
        all.splice(..0, profile::OF_OFFSETS);
    }
    all
}

fn other_style(scenario: &ScenarioResult) -> Option<&str> {
    scenario.profile.as_deref().filter(|it| profile::OTHER_STYLES.contains(it))
}

fn judges(scenario: &ScenarioResult, clause: &Clause) -> bool {
    scenario.clauses.iter().any(|it| it.id == clause.id)
}

impl<'a> Profile<'a> {
    fn of(name: &'static str, results: &'a Results) -> Self {
        let style = Some(name).filter(|it| profile::OTHER_STYLES.contains(it));
        let of_style = || results.scenarios.iter().filter(|it| other_style(it) == style);
        let is_own = |clause: &&Clause| match style {
            Some(_) => of_style().any(|it| judges(it, clause)),
            None => clause.profile == name,
        };
        let counts = |level| {
            let own = CLAUSES.iter().filter(is_own).filter(|it| it.rule(level).is_some());
            let all: Vec<_> = own.map(|it| Cell::of(of_style(), it.id, level).status).collect();
            let count = |status| all.iter().filter(|&&it| it == status).count();
            let (passed, failed) = (count(Standing::Pass), count(Standing::Fail));
            LevelCounts { passed, failed, unjudged: all.len() - passed - failed }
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
        let (must, should) = (counts(Level::Must), counts(Level::Should));
        let is_quick = results.certification.as_ref().is_some_and(|it| it.quick);
        let whole = results.shard.is_none() && results.is_finished() && !is_quick;
        let complete = whole && gaps.is_empty() && must.unjudged + should.unjudged == 0;
        let coverage = if complete { Coverage::Complete } else { Coverage::Partial };
        Self { name, coverage, must, should, gaps }
    }
}
