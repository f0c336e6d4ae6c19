//! Finding the scenarios that a command line means: files, folders, and built-in ones by name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use crate::host;
use crate::input::{InputError, Place, Source, printable, unknown};
use crate::judge::{DIAGNOSES, all_clauses};
use crate::report::Out;
use crate::results::counted;
use crate::scenario::{self, Combination, KnownIds, Overrides, Scenario};

static SUITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/suites");

/// Before a name, it says that no folder of that name is meant.
const BUILT_IN_PREFIX: &str = "built-in:";

/// The suite of the generated combinations, which runs only when it is named.
pub const COMBINATIONS: &str = "combinations";

/// A scenario, and how to ask for it again.
#[derive(Clone, Debug)]
pub struct Case {
    pub scenario: Scenario,
    /// Its file, or its name if it is built in.
    pub target: String,
    /// The built-in suite that holds it.
    pub suite: Option<&'static str>,
    /// The seed that it was generated from.
    pub seed: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("{0}")]
    Unknown(String),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\nerror: "))]
    Files(Vec<InputError>),
}

pub fn known_ids() -> KnownIds {
    let clauses = all_clauses().map(|clause| clause.id).collect();
    KnownIds {
        clauses,
        diagnoses: DIAGNOSES
            .iter()
            .filter(|it| it.shows_in_histories())
            .map(|diagnosis| diagnosis.id)
            .collect(),
    }
}

/// A built-in scenario that has not been parsed yet.
#[derive(Clone, Copy, PartialEq)]
pub struct BuiltIn {
    pub suite: &'static str,
    pub name: &'static str,
    pub text: &'static str,
}

/// Every built-in scenario, by suite and name, with `core` first. `mixed` is last, since what it
/// shows of one client, a smaller scenario shows better.
pub fn built_in() -> Vec<BuiltIn> {
    let files = SUITES.dirs().flat_map(Dir::files).filter(|file| is_yaml(file.path()));
    let entry = |file: &'static include_dir::File| {
        let (path, text) = (file.path(), file.contents_utf8()?);
        Some(BuiltIn { suite: path.parent()?.to_str()?, name: path.file_stem()?.to_str()?, text })
    };
    let mut all: Vec<_> = files.filter_map(entry).collect();
    all.sort_by_key(|it| (it.suite != "core", it.suite == "mixed", it.suite, it.name));
    all
}

#[derive(PartialEq)]
enum Origin {
    BuiltIn(BuiltIn),
    Combination(Combination),
    File(PathBuf),
}

/// Loads what `targets` name, or with none everything built in. Every bad file is reported.
pub fn select(targets: &[String], overrides: &Overrides) -> Result<Vec<Case>, SelectError> {
    let mut origins = Vec::new();
    for target in targets {
        origins.extend(resolve(target)?);
    }
    if targets.is_empty() {
        origins.extend(built_in().into_iter().map(Origin::BuiltIn));
    }
    load_all(origins, overrides)
}

/// Combinations that hold every pair of features that `can_run` allows.
pub fn combinations(
    can_run: impl Fn(&Scenario) -> bool,
    overrides: &Overrides,
) -> Result<Vec<Case>, SelectError> {
    load_all(
        Combination::covering(can_run).into_iter().map(Origin::Combination).collect(),
        overrides,
    )
}

fn load_all(origins: Vec<Origin>, overrides: &Overrides) -> Result<Vec<Case>, SelectError> {
    let (mut cases, mut errors) = (Vec::<Case>::new(), Vec::new());
    // Lower case, since some file systems would give `A` and `a` one history.
    let mut taken = BTreeMap::new();
    for origin in origins {
        match load(origin, overrides) {
            Err(error) => errors.push(error),
            Ok((case, source)) => match taken.get(&case.scenario.name.to_lowercase()) {
                None => {
                    taken.insert(case.scenario.name.to_lowercase(), source.name);
                    cases.push(case);
                }
                Some(_) if cases.iter().any(|other| other.scenario == case.scenario) => {}
                Some(other) => {
                    let cause = format!("{other} has a scenario of this name too");
                    errors.push(scenario::locate(&source, Place::of("name").invalid(cause)));
                }
            },
        }
    }
    if errors.is_empty() { Ok(cases) } else { Err(SelectError::Files(errors)) }
}

fn load(origin: Origin, overrides: &Overrides) -> Result<(Case, Source), InputError> {
    let (source, target, suite) = match origin {
        Origin::Combination(combination) => {
            let (mut scenario, target) = (combination.scenario(), combination.name().to_string());
            overrides.apply(&mut scenario);
            // Writing it out is slow, and serves only to show where `--set` goes wrong.
            if scenario.validate().is_ok() {
                let source = Source::new(&target, "");
                return Ok((
                    Case { scenario, target, suite: Some(COMBINATIONS), seed: None },
                    source,
                ));
            }
            (Source::new(&target, &combination.scenario().to_yaml()), target, Some(COMBINATIONS))
        }
        Origin::File(path) => (Source::open_yaml(&path)?, path.display().to_string(), None),
        Origin::BuiltIn(BuiltIn { suite, name, text }) => {
            let prefix = if Path::new(name).is_dir() { BUILT_IN_PREFIX } else { "" };
            let source = Source::new(format!("suites/{suite}/{name}.yaml"), text);
            (source, format!("{prefix}{name}"), Some(suite))
        }
    };
    let mut scenario = scenario::load(&source, &known_ids())?;
    if *overrides != Overrides::default() {
        overrides.apply(&mut scenario);
        scenario.validate().map_err(|mut invalid| {
            invalid.cause.insert_str(0, "with what --set says, ");
            scenario::locate(&source, invalid)
        })?;
    }
    Ok((Case { scenario, target, suite, seed: None }, source))
}

fn resolve(target: &str) -> Result<Vec<Origin>, SelectError> {
    let (path, mut walk) = (Path::new(target), Walk::default());
    if path.is_dir() {
        walk.enter(path, &|_| false, true).map_err(|error| SelectError::Files(vec![error]))?;
    } else if is_yaml(path) {
        walk.files.push(path.into());
    }
    let all = built_in();
    let name = target.strip_prefix(BUILT_IN_PREFIX).unwrap_or(target).trim_end_matches('/');
    let named = all.iter().filter(|it| {
        it.suite == name || it.name == name || name.split_once('/') == Some((it.suite, it.name))
    });
    let mut named: Vec<_> = named.copied().map(Origin::BuiltIn).collect();
    let combination = Combination::named(name);
    if name == COMBINATIONS {
        named.extend(Combination::covering(|_| true).into_iter().map(Origin::Combination));
    }
    named.extend(combination.clone().and_then(Result::ok).map(Origin::Combination));
    if !walk.files.is_empty() && !named.is_empty() && name == target {
        return Err(SelectError::Unknown(format!(
            "`{name}` is both a folder here and built in; write `./{name}` for the folder, or \
             `{BUILT_IN_PREFIX}{name}`"
        )));
    }
    walk.tell_what_is_left_out();
    if !walk.files.is_empty() {
        Ok(walk.files.into_iter().map(Origin::File).collect())
    } else if !named.is_empty() {
        Ok(named)
    } else if path.is_dir() {
        Err(SelectError::Unknown(format!("the folder `{target}` holds no .yaml or .yml file")))
    } else if path.exists() {
        Ok(vec![Origin::File(path.into())])
    } else if let Some(Err(cause)) = combination {
        Err(SelectError::Unknown(format!("`{name}` names no combination: {cause}")))
    } else {
        let names = all.iter().flat_map(|it| [it.suite, it.name]).chain([COMBINATIONS]);
        Err(SelectError::Unknown(unknown("file, folder, suite or scenario", name, names)))
    }
}

/// The scenario files under a folder, in the order of their names.
#[derive(Default)]
struct Walk {
    files: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// An output folder's cases and reproductions, which run only when they are asked for.
    generated: Vec<PathBuf>,
    /// So that a link to a folder leads into it once.
    entered: BTreeSet<PathBuf>,
}

impl Walk {
    fn enter(
        &mut self,
        folder: &Path,
        is_output_above: &dyn Fn(&Path) -> bool,
        is_asked_for: bool,
    ) -> Result<(), InputError> {
        let unreadable =
            |cause| InputError::new(folder.display(), format!("cannot read the folder: {cause}"));
        if !self.entered.insert(folder.canonicalize().map_err(unreadable)?) {
            return Ok(());
        }
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(unreadable)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let is_written_here = Out::written_in(folder);
        let is_output = |path: &Path| {
            is_output_above(path) || is_written_here(path) && (!is_asked_for || path.is_dir())
        };
        for entry in entries {
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                self.hidden.extend(holds_yaml(&path).then_some(path));
            } else if (path.is_dir() || is_yaml(&path)) && is_output(&path) {
                self.generated.extend(holds_yaml(&path).then_some(path));
            } else if path.is_dir() {
                self.enter(&path, &is_output, false)?;
            } else if is_yaml(&path) {
                self.files.push(path);
            }
        }
        Ok(())
    }

    fn tell_what_is_left_out(&self) {
        for (paths, why) in [(&self.hidden, "hidden"), (&self.generated, "hotfire's own output")] {
            let Some((first, rest)) = paths.split_first() else { continue };
            let first = printable(&first.display().to_string());
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(" and {}", counted(rest.len(), "other"))
            };
            host::notice(&format!("left out as {why}, unless you name them: {first}{more}"));
        }
    }
}

/// It follows no link to a folder.
fn holds_yaml(path: &Path) -> bool {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).any(|entry| is_yaml(entry.path()))
}

fn is_yaml(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
}

/// One of several equal parts of a run, written `I/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    /// Whether the item at `position`, from 0, is this shard's.
    pub fn holds(self, position: u64) -> bool {
        position % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("a shard is I/N with I from 1 to N, such as 2/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
