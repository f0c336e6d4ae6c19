//! What the argument of `replay` stands for.

use std::path::Path;

use crate::cli::Failure;
use crate::cli::explore::{RULES, load};
use crate::cli::options::{Options, overrides_of};
use crate::cli::origin::Origin;
use crate::cli::saved::SavedRun;
use crate::history::{Header, History};
use crate::input::{InputError, Source};
use crate::names::Name;
use crate::results::{ScenarioResult, Verdict};
use crate::run::{Rules, select};
use crate::scenario::{Overrides, Scenario};

pub enum Target {
    Seed(u64),
    File(Box<Scenario>),
    Earlier(Earlier),
}

/// Scenarios that have run before, and how they were judged.
pub struct Earlier {
    /// Each with its profile, if it was part of a certification.
    pub scenarios: Vec<(Scenario, Option<Name>)>,
    pub rules: Rules,
    pub seed: Option<u64>,
    /// The folder that has them, unless that is in --out.
    pub source: Option<String>,
}

type Found = (Target, Option<Origin>);

impl Target {
    pub fn find(
        word: &str,
        names: &[String],
        options: &Options,
        overrides: &Overrides,
    ) -> Result<Found, Failure> {
        let (path, out) = (Path::new(word), &options.judging.out);
        let of_run = |run: &SavedRun, names: &[String]| Self::of_run(run, names, out, overrides);
        if let Ok(seed) = word.parse() {
            // The first number that `explore` prints is the seed of all its cases.
            let is_its = |run: &SavedRun| {
                run.results.explored.as_ref().is_some_and(|it| it.seed == Some(seed))
                    && run.results.count(Verdict::Fail) > 0
            };
            let search = SavedRun::open(out).ok().filter(is_its);
            return search.map_or(Ok((Self::Seed(seed), None)), |run| of_run(&run, names));
        }
        if SavedRun::is_meant_by(path) {
            return of_run(&SavedRun::open_single(path)?, names);
        }
        if !names.is_empty() {
            return Err(Failure::usage(format!(
                "{word} is no output folder, so no name can follow it"
            )));
        }
        if path.extension().is_some_and(|it| it == "jsonl") {
            return Self::of_history(path, overrides);
        }
        let has_it =
            |run: &SavedRun| run.results.columns().len() == 1 && run.scenario(word).is_ok();
        if !path.exists() {
            if let Some(run) = SavedRun::latest(out, has_it) {
                return of_run(&run, &[word.into()]);
            } else if let Some(Ok(seed)) = word.strip_prefix("case-").map(str::parse) {
                return Ok((Self::Seed(seed), None));
            } else if !word.contains('/') && !word.ends_with(".yaml") {
                let cause = format!(
                    "no such file, and no run in {} has such a scenario or bug",
                    out.display()
                );
                return Err(InputError::new(word, cause).into());
            }
        }
        let source = Source::open_yaml(path)?;
        Ok((Self::File(load(&source, overrides)?.into()), Origin::of_file(&source.text)))
    }

    fn of_history(path: &Path, overrides: &Overrides) -> Result<Found, Failure> {
        let header = of_client(History::open(path)?, path)?;
        // The run that it lies in knows more of how it came about.
        let is_its =
            |it: &&ScenarioResult| it.history.as_ref().is_some_and(|it| path.ends_with(it));
        let run = path
            .ancestors()
            .nth(2)
            .and_then(|it| SavedRun::open_single(&Path::new(".").join(it)).ok());
        let run = run.filter(|run| run.results.client == header.client);
        let own =
            run.as_ref().and_then(|run| Some((run, run.results.scenarios.iter().find(is_its)?)));
        let (rules, origin) = match own {
            Some((run, scenario)) => {
                (Rules::of(&run.results, scenario), Origin::of_run(&run.results))
            }
            None if header.generated => (RULES, Origin::of_history(&header)),
            None => (Rules::default(), Origin::of_history(&header)),
        };
        let profile = own.and_then(|(_, scenario)| scenario.profile.clone());
        let is_of_run = !header.generated || header.scenario.is_combination();
        let seed = Some(header.seed).filter(|&seed| seed != 0 && is_of_run);
        let scenarios = vec![(overridden(header.scenario, overrides)?, profile)];
        Ok((Self::Earlier(Earlier { scenarios, rules, seed, source: None }), Some(origin)))
    }

    fn of_run(
        run: &SavedRun,
        names: &[String],
        out: &Path,
        overrides: &Overrides,
    ) -> Result<Found, Failure> {
        let named = names.iter().map(|name| run.scenario(name)).collect::<Result<Vec<_>, _>>()?;
        let mut chosen = if names.is_empty() { failures(run) } else { named };
        chosen.sort_by_key(|it| &it.name);
        chosen.dedup_by_key(|it| &it.name);
        let Some(first) = chosen.first() else {
            let cause = "nothing failed in this run; name a scenario after the folder";
            return Err(InputError::new(run.folder.display(), cause).into());
        };
        let scenario = |it: &&ScenarioResult| {
            Ok((overridden(saved_scenario(run, it)?, overrides)?, it.profile.clone()))
        };
        let earlier = Earlier {
            rules: Rules::of(&run.results, first),
            scenarios: chosen.iter().map(scenario).collect::<Result<_, Failure>>()?,
            seed: run
                .results
                .conditions
                .as_ref()
                .and_then(|it| it.seed)
                .filter(|_| run.results.explored.is_none()),
            source: (!run.folder.starts_with(out)).then(|| run.folder.display().to_string()),
        };
        Ok((Self::Earlier(earlier), Some(Origin::of_run(&run.results))))
    }
}

/// The smallest scenario of each bug, and every other that did not pass or has a known failure.
/// Of an exploration, which may list thousands, only the cases that it shrank join them.
fn failures(run: &SavedRun) -> Vec<&ScenarioResult> {
    let has_failed = |it: &&ScenarioResult| {
        it.verdict > Verdict::Skipped
            || it.clauses.iter().any(|it| it.known.is_some() && !it.warning)
    };
    let all = || run.results.scenarios.iter().filter(has_failed);
    let mut chosen: Vec<_> = run.results.bugs().iter().map(|bug| bug.example.scenario).collect();
    chosen.extend(all().filter(|it| run.results.explored.is_none() || it.shrinking.is_some()));
    if chosen.is_empty() { all().take(1).collect() } else { chosen }
}

/// From its history, or else its own file, or else the built-in scenario of its name.
fn saved_scenario(run: &SavedRun, result: &ScenarioResult) -> Result<Scenario, Failure> {
    if let Some(history) = run.history(result)? {
        return Ok(of_client(history, &run.folder)?.scenario);
    }
    let file = result.reproduction.as_deref().map(|file| run.file(file)).transpose()?;
    if let Some(file) = file.flatten() {
        return load(&Source::open_yaml(&file)?, &Overrides::default());
    }
    let settings = run.results.conditions.as_ref().map(|it| &it.settings[..]).unwrap_or_default();
    let built_in = select(&[format!("built-in:{}", result.name)], &overrides_of(settings)?);
    built_in.ok().and_then(|mut cases| cases.pop()).map(|it| it.scenario).ok_or_else(|| {
        let cause = format!("it has neither the history nor the file of {}", result.name);
        InputError::new(run.folder.display(), cause).into()
    })
}

fn of_client(history: History, place: &Path) -> Result<Header, InputError> {
    let cause = "this is the run of an application; use the `repeat:` command in its report";
    if history.is_of_application() {
        Err(InputError::new(place.display(), cause))
    } else {
        Ok(history.header)
    }
}

fn overridden(mut scenario: Scenario, overrides: &Overrides) -> Result<Scenario, Failure> {
    overrides.apply(&mut scenario);
    let refusal =
        |invalid| Failure::usage(format!("with what --set says, in {}, {invalid}", scenario.name));
    scenario.validate().map_err(refusal)?;
    Ok(scenario)
}
