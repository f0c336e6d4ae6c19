//! `hotfire merge`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;

use super::reporting::Reporting;
use super::saved::SavedRun;
use super::{Failure, console};
use crate::input::InputError;
use crate::report::{Out, grid, terminal};
use crate::results::{Exit, Expectations, Results, Whole};
use crate::run::Shard;

const EXAMPLES: &str = "\
Examples:
  hotfire merge shard-1 shard-2 shard-3 --out whole
  hotfire merge java-out go-out --out comparison";

/// Join shards into one report, or compare several clients in a grid.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Merge {
    /// Output folders of earlier runs, or a folder of such folders.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The folder for the joined results, and for grid.md.
    #[arg(long, value_name = "DIR", default_value = "hotfire-out")]
    out: PathBuf,
}

impl Merge {
    pub fn execute(self) -> Result<Exit, Failure> {
        let named = self.folders.iter().map(|folder| folder.join(Results::FILE));
        let (named, blank) =
            (named.filter(|file| file.exists()).collect(), Results::new("", "", None));
        Reporting { folder: &self.out, named, reports: &[grid::FILE], blank }
            .run(|out| self.work(out))
    }

    fn work(&self, out: &Out) -> Result<Results, Failure> {
        let mut testbeds: BTreeMap<_, Vec<SavedRun>> = BTreeMap::new();
        for folder in self.inputs()? {
            let run = SavedRun::open(&folder)?;
            let Results { client, broker, shard, .. } = &run.results;
            // Two builds of one path are two clients, but the shards of one run must be of one build.
            let build = run.results.digest().filter(|_| shard.is_none()).map(String::from);
            testbeds.entry((client.clone(), broker.clone(), build)).or_default().push(run);
        }
        testbeds
            .values()
            .try_for_each(|parts| refuse_strangers(parts).and(refuse_overlap(parts)))?;
        let several = testbeds.len() > 1;
        let mut runs = Vec::new();
        for (number, parts) in (1..).zip(testbeds.into_values()) {
            let prefix = if several { format!("client-{number}/") } else { String::new() };
            runs.extend(join(parts, out, &prefix)?);
        }
        if !several && let Some(results) = runs.pop() {
            return Ok(Results { is_merged: true, ..results });
        }
        runs.iter().for_each(|run| console::say(&terminal::summary(run)));
        Ok(Results { is_merged: true, ..Results::side_by_side(runs) })
    }

    fn inputs(&self) -> Result<Vec<PathBuf>, Failure> {
        let has_results = |folder: &Path| folder.join(Results::FILE).exists();
        let out = self.out.canonicalize().ok();
        let is_out = |folder: &Path| out.is_some() && folder.canonicalize().ok() == out;
        let mut inputs = Vec::new();
        for folder in &self.folders {
            let within = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
            let within: BTreeSet<_> = within.filter(|it| has_results(it) && !is_out(it)).collect();
            match within.is_empty() {
                _ if has_results(folder) => inputs.push(folder.clone()),
                false => inputs.extend(within),
                true => {
                    let cause = "this is no output folder: there is no results.json in it";
                    return Err(InputError::new(folder.display(), cause).into());
                }
            }
        }
        Ok(inputs)
    }
}

/// Refuses shards that are not of one run.
fn refuse_strangers(parts: &[SavedRun]) -> Result<(), InputError> {
    let mut shards = parts.iter().filter(|part| part.results.shard.is_some());
    let Some(first) = shards.next() else { return Ok(()) };
    shards.try_for_each(|part| match difference(&first.results, &part.results) {
        Some(difference) => {
            let other = first.folder.display();
            let cause =
                format!("this shard and {other} are not of one run: they differ in {difference}");
            Err(InputError::new(part.folder.join(Results::FILE).display(), cause))
        }
        None => Ok(()),
    })
}

fn difference(first: &Results, second: &Results) -> Option<String> {
    let (one, other) = match (&first.whole, &second.whole) {
        (Some(one), Some(other)) if first.hotfire == second.hotfire => (one, other),
        (None, None) if first.hotfire == second.hotfire => return None,
        _ => return Some("the release of hotfire".into()),
    };
    let mut terms = one.terms.iter().filter_map(|(name, value)| {
        let others = other.terms.get(name).map_or("", String::as_str);
        (others != value).then(|| format!("{name} (`{others}` and `{value}`)"))
    });
    terms.next().or_else(|| (one.expectations != other.expectations).then(|| "--expect".into()))
}

fn refuse_overlap(parts: &[SavedRun]) -> Result<(), InputError> {
    let mut seen = BTreeMap::new();
    let shards = || parts.iter().filter_map(|part| part.results.shard.as_ref()?.parse().ok());
    let count = shards().next().map(|shard: Shard| shard.count);
    for SavedRun { folder, results } in parts {
        let file = folder.join(Results::FILE);
        let shard = results.shard.iter().map(|shard| format!("shard {shard}"));
        let scenarios = results.scenarios.iter().map(|it| format!("the scenario {}", it.name));
        for item in shard.chain(scenarios) {
            if let Some(other) = seen.insert(item.clone(), folder) {
                let cause = format!("{} has {item} too, of the same client", other.display());
                return Err(InputError::new(file.display(), cause));
            }
        }
        if parts.first().is_some_and(|first| first.results.certification != results.certification) {
            let cause = "this is not a part of the same certification as the others";
            return Err(InputError::new(file.display(), cause));
        }
        if let Some(text) = &results.shard
            && text.parse().ok().is_none_or(|shard: Shard| Some(shard.count) != count)
        {
            let cause = format!("shard {text} is not of the same division as the others");
            return Err(InputError::new(file.display(), cause));
        }
    }
    Ok(())
}

/// One client's parts as one run, whose files are copied to `prefix` in `out`.
fn join(parts: Vec<SavedRun>, out: &Out, prefix: &str) -> Result<Option<Results>, Failure> {
    let shards: Vec<Shard> =
        parts.iter().filter_map(|part| part.results.shard.as_ref()?.parse().ok()).collect();
    let (mut sharded, mut others): (Option<Results>, Vec<Results>) = (None, Vec::new());
    for part in parts {
        let mut results = part.results.clone();
        results.scenarios.iter_mut().try_for_each(|it| part.hand_over(it, out, prefix))?;
        match &mut sharded {
            _ if results.shard.is_none() => others.push(results),
            Some(sharded) => sharded.absorb(results),
            None => sharded = Some(results),
        }
    }
    let mut runs = sharded.map(|results| as_one_run(results, &shards)).into_iter().chain(others);
    let Some(mut all) = runs.next() else { return Ok(None) };
    runs.for_each(|run| all.absorb(run));
    all.scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Some(all))
}

/// Judges what no shard could: whether all are here, and whether a known failure is gone from all.
fn as_one_run(mut results: Results, shards: &[Shard]) -> Results {
    results.shard = None;
    if let Some(Shard { count, .. }) = shards.first().filter(|it| it.count > shards.len() as u64) {
        results.missing_shards = Some(format!("only {} of {count} shards are here", shards.len()));
        results.interrupted = true;
    }
    if let Some(Whole { expectations, places, .. }) = results.whole.take() {
        results.stale_expectations = Expectations { places, ..expectations }.stale(&results);
    }
    results
}
