//! A client's certificate: how it stands with each clause and profile, and how to repeat that.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::grid::{Cell, Standing};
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
    pub format: u32,
    pub hotfire: &'a str,
    pub client: &'a str,
    pub broker: &'a str,
    pub speed: Option<u32>,
    #[serde(flatten)]
    pub certification: &'a Certification,
    pub shard: Option<&'a str>,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub scenarios: usize,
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
    pub level: Level,
    pub profile: &'static str,
    #[serde(flatten)]
    pub cell: Cell,
}

impl<'a> Certificate<'a> {
    pub fn of(results: &'a Results) -> Option<Self> {
        let certification = results.certification.as_ref()?;
        let entry = |&Clause { id, profile, .. }: &Clause, level| CertifiedClause {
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
}

impl<'a> Profile<'a> {
    fn of(name: &'static str, results: &'a Results, clauses: &[CertifiedClause]) -> Self {
        let counts = |level| {
            let entries = || clauses.iter().filter(|it| it.profile == name && it.level == level);
            let count = |status| entries().filter(|it| it.cell.status == status).count();
            let (passed, failed) = (count(Standing::Pass), count(Standing::Fail));
            LevelCounts { passed, failed, unjudged: entries().count() - passed - failed }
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
        let whole = results.shard.is_none() && results.is_finished();
        let complete = whole && gaps.is_empty() && must.unjudged + should.unjudged == 0;
        let coverage = if complete { Coverage::Complete } else { Coverage::Partial };
        Self { name, coverage, must, should, gaps }
    }
}
