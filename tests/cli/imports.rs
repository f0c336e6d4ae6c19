//! The code is laid out as docs/architecture.md says.

use std::fs;
use std::path::{Path, PathBuf};

use crate::kit::repository;

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");

/// Modules that may name even less, so that checks share no logic with what they judge.
const NARROW: &[(&str, &[&str])] = &[
    ("judge", &["names", "scenario", "history"]),
    ("results", &["names", "input", "scenario", "judge"]),
    ("report", &["names", "input", "scenario", "history", "judge", "results"]),
    ("broker", &["names", "net", "scenario", "wire", "transport"]),
    ("consumer", &["names", "net", "scenario", "wire", "transport", "history", "driver_protocol"]),
];

/// Words that only some modules may use.
const CONFINED: &[(&str, &[&str])] = &[
    ("turmoil::", &["world"]),
    ("testcontainers::", &["cluster"]),
    ("process::Command", &["host", "client", "cluster", "serve"]),
    ("serde_saphyr", &["input"]),
];

/// The parts of the judge. A part names only those in the rows above its own.
const JUDGE: &[&[&str]] = &[
    &["verdict"],
    &["facts"],
    &["wording"],
    &["check"],
    &["outcomes", "bugs"],
    &["offsets", "polls"],
    &["leases"],
    &["diagnoses", "drain", "track", "catalogue"],
    &["effects"],
];

/// Each file of the library but its tests, with its top-level module and its code.
fn sources() -> Vec<(PathBuf, String, String)> {
    fn files(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            _ if path.file_stem().unwrap().to_str().unwrap().ends_with("tests") => Vec::new(),
            Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
            Err(_) => vec![path.into()],
        }
    }
    let root = repository("src");
    let source = |file: PathBuf| {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let module = top.trim_end_matches(".rs").to_owned();
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("mod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        (file, module, code.join("\n"))
    };
    let rust =
        files(&root).into_iter().filter(|file| file.extension().is_some_and(|it| it == "rs"));
    rust.map(source).filter(|(_, module, _)| module != "lib" && module != "main").collect()
}

/// The module's row in the architecture's table.
fn layer(module: &str) -> usize {
    let mut rows = ARCHITECTURE.lines().filter_map(|line| line.split('|').nth(1));
    let found = rows.position(|modules| modules.contains(&format!("`{module}`")));
    found.unwrap_or_else(|| panic!("`crate::{module}` is not in docs/architecture.md"))
}

#[test]
fn a_module_names_only_those_below_it() {
    for (file, module, code) in sources() {
        let narrow = NARROW.iter().find(|(name, _)| *name == module);
        for path in code.split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            let below =
                layer(used) < layer(&module) && narrow.is_none_or(|it| it.1.contains(&used));
            assert!(used == module || below, "{} names crate::{used}", file.display());
        }
    }
}

/// The modules that lead from the crate's root to `file`.
fn module_path(file: &Path) -> Vec<String> {
    let file = file.strip_prefix(repository("src")).unwrap().with_extension("");
    file.iter().map(|it| it.to_str().unwrap().to_owned()).filter(|it| it != "mod").collect()
}

/// What the paths in `code` name directly inside the judge, where `code` lies `depth` modules inside
/// it. A list in braces gives an empty name.
fn named_in_judge(code: &str, depth: usize) -> Vec<String> {
    let paths = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let upwards = "super::".repeat(depth);
    let inside =
        paths.filter_map(|it| it.strip_prefix("crate::judge::").or(it.strip_prefix(&upwards)));
    inside.map(|path| path.split("::").next().unwrap().to_owned()).collect()
}

#[test]
fn a_part_of_the_judge_names_only_those_below_it() {
    let mut imports = 0;
    for (file, _, code) in sources() {
        let path = module_path(&file);
        let ([_, part, ..], "judge") = (&path[..], path[0].as_str()) else { continue };
        let row = |part: &str| {
            let row = JUDGE.iter().position(|row| row.contains(&part));
            row.unwrap_or_else(|| panic!("{}: `{part}` is no part of the judge", file.display()))
        };
        for used in named_in_judge(&code, path.len() - 1) {
            assert!(used == *part || row(&used) < row(part), "{} names {used}", file.display());
            imports += 1;
        }
    }
    assert!(imports > 0);
}

/// So that they hold for any consumer, and when the inference about offsets is wrong.
#[test]
fn facts_and_outcomes_read_only_the_group_of_a_pull_or_a_commit() {
    let allowed = ["Request::Pull(pull) => Some(&pull.group)", "Request::Commit { group, .. }"];
    let forbidden = ["Pulled", "Request::Commit", "Request::Pull", "Request::*", "Pull {", "&Pull"];
    let folders = ["src/judge/facts", "src/judge/outcomes"].map(repository);
    let mut sources = sources();
    sources.retain(|(file, ..)| folders.iter().any(|folder| file.starts_with(folder)));
    assert!(!sources.is_empty());
    for (file, _, code) in sources {
        let code = allowed.iter().fold(code, |code, allowed| code.replace(allowed, ""));
        for word in forbidden {
            assert!(!code.contains(word), "{} names {word}", file.display());
        }
    }
}

#[test]
fn each_folder_opens_by_saying_its_job() {
    for (file, ..) in sources().into_iter().filter(|(file, ..)| file.ends_with("mod.rs")) {
        assert!(fs::read_to_string(&file).unwrap().starts_with("//! "), "{}", file.display());
    }
}

#[test]
fn simulators_containers_processes_and_yaml_stay_in_their_modules() {
    for (word, homes) in CONFINED {
        let users: Vec<_> =
            sources().into_iter().filter(|(.., code)| code.contains(word)).collect();
        assert!(!users.is_empty(), "nothing uses {word}");
        for (file, module, _) in users {
            assert!(homes.contains(&module.as_str()), "{} uses {word}", file.display());
        }
    }
}

#[test]
fn every_file_that_the_architecture_names_exists() {
    let quoted = ARCHITECTURE.split('`').skip(1).step_by(2);
    let paths = quoted.filter(|it| it.contains('/') && !it.contains(char::is_uppercase));
    let (found, missing): (Vec<_>, Vec<_>) = paths.partition(|it| repository(it).exists());
    assert!(!found.is_empty() && missing.is_empty(), "{missing:?}");
}
