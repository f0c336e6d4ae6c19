//! Finding the scenarios that a command line means: files, folders, and built-in ones by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use include_dir::{Dir, include_dir};

use crate::contract::{CLAUSES, DIAGNOSES};
use crate::input::{InputError, Place, Source, unknown};
use crate::report::Out;
use crate::scenario::{self, KnownIds, Overrides, Scenario};

static SUITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/suites");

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
    let clauses = CLAUSES.iter().map(|clause| clause.id).collect();
    KnownIds { clauses, diagnoses: DIAGNOSES.iter().map(|ailment| ailment.id).collect() }
}

/// A built-in scenario that has not been parsed yet.
#[derive(Clone, Copy, PartialEq)]
pub struct BuiltIn {
    pub suite: &'static str,
    pub name: &'static str,
    pub text: &'static str,
}

/// Every built-in scenario, by suite and name, with `core` first.
pub fn built_in() -> Vec<BuiltIn> {
    let files = SUITES.dirs().flat_map(Dir::files).filter(|file| is_yaml(file.path()));
    let entry = |file: &'static include_dir::File| {
        let (path, text) = (file.path(), file.contents_utf8()?);
        Some(BuiltIn { suite: path.parent()?.to_str()?, name: path.file_stem()?.to_str()?, text })
    };
    let mut all: Vec<_> = files.filter_map(entry).collect();
    all.sort_by_key(|it| (it.suite != "core", it.suite, it.name));
    all
}

#[derive(PartialEq)]
enum Origin {
    BuiltIn(BuiltIn),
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
        Origin::File(path) => (Source::open_yaml(&path)?, path.display().to_string(), None),
        Origin::BuiltIn(BuiltIn { suite, name, text }) => {
            (Source::new(format!("suites/{suite}/{name}.yaml"), text), name.into(), Some(suite))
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

/// A folder of the user's wins over a suite of its name only if it holds scenarios.
fn resolve(target: &str) -> Result<Vec<Origin>, SelectError> {
    let path = Path::new(target);
    let mut files = Vec::new();
    if path.is_dir() {
        walk(path, &mut files).map_err(|error| SelectError::Files(vec![error]))?;
    } else if is_yaml(path) {
        files.push(path.into());
    }
    if !files.is_empty() {
        return Ok(files.into_iter().map(Origin::File).collect());
    }
    let all = built_in();
    let name = target.trim_end_matches('/');
    let named = all.iter().filter(|it| {
        it.suite == name || it.name == name || name.split_once('/') == Some((it.suite, it.name))
    });
    let named: Vec<_> = named.copied().map(Origin::BuiltIn).collect();
    if !named.is_empty() {
        Ok(named)
    } else if path.is_dir() {
        Err(SelectError::Unknown(format!("the folder `{target}` holds no .yaml or .yml file")))
    } else if path.exists() {
        Ok(vec![Origin::File(path.into())])
    } else {
        let names = all.iter().flat_map(|it| [it.suite, it.name]);
        Err(SelectError::Unknown(unknown("file, folder, suite or scenario", target, names)))
    }
}

/// Collects scenario files in the order of their names. It follows no link to a folder.
fn walk(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), InputError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|cause| {
        InputError::new(folder.display(), format!("cannot read the folder: {cause}"))
    })?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(is_yaml(&path).then_some(path));
        } else if !Out::is_at(&path) {
            // An output folder's reproductions run only when they are asked for.
            walk(&path, files)?;
        }
    }
    Ok(())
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
