//! `hotfire merge`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use clap::Args;

use super::{Failure, console};
use crate::input::InputError;
use crate::report::{Exit, Grid, Out, Results, terminal};
use crate::run::Shard;
use crate::world::host;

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

/// One earlier run.
struct Part {
    folder: PathBuf,
    results: Results,
}

impl Merge {
    pub fn execute(self) -> Result<Exit, Failure> {
        let mut stages: BTreeMap<_, Vec<Part>> = BTreeMap::new();
        for folder in self.inputs()? {
            let results = Results::open(&folder.join(Results::FILE))?;
            let stage = (results.client.clone(), results.broker.clone());
            stages.entry(stage).or_default().push(Part { folder, results });
        }
        stages.values().try_for_each(|parts| refuse_overlap(parts))?;
        let out = Out::open(&self.out)?;
        let several = stages.len() > 1;
        let mut runs = Vec::new();
        for (number, parts) in (1..).zip(stages.into_values()) {
            let prefix = if several { format!("client-{number}/") } else { String::new() };
            runs.extend(join(parts, &out, &prefix)?);
        }
        if !several && let Some(results) = runs.pop() {
            out.write_text(Grid::FILE, &Grid::of(&results).markdown())?;
            return console::conclude(&results, &out);
        }
        let summaries: Vec<_> = runs.iter().map(terminal::summary).collect();
        let results = Results::side_by_side(runs);
        let grid = Grid::of(&results);
        out.save(&results)?;
        out.write_text(Grid::FILE, &grid.markdown())?;
        console::say(&format!("{}\n{}", grid.differences(), summaries.join("\n")));
        Ok(results.exit())
    }

    fn inputs(&self) -> Result<Vec<PathBuf>, Failure> {
        let has_results = |folder: &Path| folder.join(Results::FILE).exists();
        let out = self.out.canonicalize().ok();
        let is_out = |folder: &Path| out.is_some() && folder.canonicalize().ok() == out;
        let mut inputs = Vec::new();
        for folder in &self.folders {
            if has_results(folder) && is_out(folder) {
                let cause = "merging would replace these results; choose another --out";
                return Err(InputError::new(folder.display(), cause).into());
            }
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

fn refuse_overlap(parts: &[Part]) -> Result<(), InputError> {
    let mut seen = BTreeMap::new();
    let shards = || parts.iter().filter_map(|part| part.results.shard.as_ref()?.parse().ok());
    let count = shards().next().map(|shard: Shard| shard.count);
    for Part { folder, results } in parts {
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
fn join(parts: Vec<Part>, out: &Out, prefix: &str) -> Result<Option<Results>, Failure> {
    let shards: Vec<Shard> =
        parts.iter().filter_map(|part| part.results.shard.as_ref()?.parse().ok()).collect();
    let mut whole: Option<Results> = None;
    for Part { folder, mut results } in parts {
        let files =
            results.scenarios.iter_mut().flat_map(|it| [&mut it.history, &mut it.reproduction]);
        for file in files {
            *file = file.as_ref().map(|it| copy(&folder, it, out, prefix)).transpose()?.flatten();
        }
        match &mut whole {
            Some(whole) => whole.absorb(results),
            None => whole = Some(results),
        }
    }
    let Some(mut whole) = whole else { return Ok(None) };
    whole.shard = None;
    whole.scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(Shard { count, .. }) = shards.first().filter(|it| it.count > shards.len() as u64) {
        host::notice(&format!("only {} of {count} shards are here", shards.len()));
        whole.interrupted = true;
    }
    Ok(Some(whole))
}

/// Gives the file's path in `out`, or nothing if it was not kept with its results.
fn copy(folder: &Path, file: &str, out: &Out, prefix: &str) -> Result<Option<String>, Failure> {
    let inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let linked_out = match (folder.join(file).canonicalize(), folder.canonicalize()) {
        (Ok(file), Ok(folder)) => !file.starts_with(folder),
        _ => false,
    };
    if !inside || linked_out {
        let cause = format!("`{file}` is not a path within its folder");
        return Err(InputError::new(folder.join(Results::FILE).display(), cause).into());
    }
    let Ok(mut original) = File::open(folder.join(file)) else { return Ok(None) };
    let relative = format!("{prefix}{file}");
    out.copy(&relative, &mut original)?;
    Ok(Some(relative))
}
