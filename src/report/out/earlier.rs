//! Moving a run out of the next one's way, into `earlier/N`, which is an output folder too.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::journal::{Entry, Journal, checksum, is_inside};
use super::{EARLIER, HISTORIES, Out, PRIVATE, REPORTS, is_own_report, log_folder};
use crate::report::upstream;
use crate::results::{Exit, Results};

/// Where a run's files gather. It is made beforehand, so that the reports can leave on a full disk,
/// and a run that is killed meanwhile leaves the rest to the next.
pub const LEAVING: &str = "leaving";
const PASSED_SUFFIX: &str = "-passed";
/// Runs that did not pass are never removed.
const PASSED_RUNS_KEPT: usize = 3;

/// Takes the latest run out of `folder`, and gives its new place. The files in `named` stay.
pub fn set_aside(
    folder: &Path,
    journal: &mut Journal,
    named: &[PathBuf],
) -> io::Result<Option<PathBuf>> {
    let leaving = folder.join(PRIVATE).join(LEAVING);
    fs::create_dir_all(&leaving)?;
    let reports = REPORTS.iter().filter(|(name, _)| is_own_report(folder, journal, name));
    for (name, _) in reports {
        fs::rename(folder.join(name), leaving.join(name))?;
    }
    if !journal.exists() {
        journal.reset(files_named_by(&leaving.join(Results::FILE), folder))?;
    }

    let root = folder.canonicalize()?;
    // Whoever checks one history may go on to the next.
    let reads_history = named.iter().any(|path| path.starts_with(root.join(HISTORIES)));
    let stays = |file: &str| {
        // Commands in reports name the scenarios, and `explore` tries them again.
        file.ends_with(".yaml")
            || reads_history && Path::new(file).starts_with(HISTORIES)
            || named.contains(&root.join(file))
    };
    let (mut staying, mut gone) = (Vec::new(), Vec::new());
    for entry in journal.owned() {
        let (from, to) = (folder.join(&entry.file), leaving.join(&entry.file));
        if !entry.is_copied {
            fs::create_dir_all(to.parent().unwrap_or(&leaving))?;
            gone.push(entry.clone());
        }
        match (stays(&entry.file), entry.is_copied) {
            (true, true) => staying.push(entry),
            (true, false) => {
                fs::copy(&from, &to)?;
                staying.push(Entry { is_copied: true, ..entry });
            }
            (false, true) => fs::remove_file(&from)?,
            (false, false) => fs::rename(&from, &to)?,
        }
        remove_empty_parents(&from, folder);
    }
    let place = file_away(&leaving, &folder.join(EARLIER), gone)?;
    journal.reset(staying)?;
    forget_old_passes(&root.join(EARLIER), named);
    Ok(place)
}

/// Gives the gathered files the next number, if there are any.
fn file_away(leaving: &Path, earlier: &Path, files: Vec<Entry>) -> io::Result<Option<PathBuf>> {
    if fs::read_dir(leaving)?.next().is_none() {
        return Ok(None);
    }
    fs::create_dir_all(leaving.join(PRIVATE))?;
    Journal::of(leaving).reset(files)?;
    let number = runs_in(earlier).last().map_or(1, |(number, _)| number.saturating_add(1));
    let suffix = if has_passed(leaving) { PASSED_SUFFIX } else { "" };
    let place = earlier.join(format!("{number}{suffix}"));
    fs::create_dir_all(earlier)?;
    fs::rename(leaving, &place)?;
    fs::create_dir(leaving)?;
    Ok(Some(place))
}

fn has_passed(run: &Path) -> bool {
    #[derive(Deserialize)]
    struct Ending {
        exit_code: Exit,
    }
    let read = |file| serde_json::from_reader::<_, Ending>(BufReader::new(file)).ok();
    let ending = File::open(run.join(Results::FILE)).ok().and_then(read);
    ending.is_some_and(|ending| ending.exit_code == Exit::Passed)
}

/// The numbered folders, oldest first.
pub fn runs_in(earlier: &Path) -> Vec<(u64, PathBuf)> {
    let numbered = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        Some((name.trim_end_matches(PASSED_SUFFIX).parse().ok()?, entry.path()))
    };
    let entries = fs::read_dir(earlier).into_iter().flatten().flatten();
    let mut runs: Vec<_> = entries.filter_map(numbered).collect();
    runs.sort();
    runs
}

/// Removes hotfire's own files of all but the last few runs that passed. What cannot go does no harm.
fn forget_old_passes(earlier: &Path, named: &[PathBuf]) {
    let runs = runs_in(earlier).into_iter().rev().map(|(_, run)| run);
    let passed = runs.filter(|run| run.to_string_lossy().ends_with(PASSED_SUFFIX));
    for run in passed.skip(PASSED_RUNS_KEPT) {
        let journal = Journal::of(&run);
        if !journal.exists() || named.iter().any(|path| path.starts_with(&run)) {
            continue;
        }
        let reports = REPORTS.iter().map(|(name, _)| name.to_string());
        let reports: Vec<_> = reports.filter(|name| is_own_report(&run, &journal, name)).collect();
        let _ = fs::remove_dir_all(run.join(PRIVATE));
        for file in journal.owned().into_iter().map(|entry| entry.file).chain(reports) {
            let _ = fs::remove_file(run.join(&file));
            remove_empty_parents(&run.join(file), earlier);
        }
    }
}

fn remove_empty_parents(file: &Path, up_to: &Path) {
    let mut parents = file.ancestors().skip(1).take_while(|&parent| parent != up_to);
    let _ = parents.try_for_each(fs::remove_dir);
}

/// The files of a run whose folder has no journal, as after a copy that left out hidden files.
fn files_named_by(results: &Path, folder: &Path) -> Vec<Entry> {
    let Ok(results) = Results::open(results) else { return Vec::new() };
    let mut files: Vec<_> = results.bugs().iter().map(upstream::file).collect();
    for scenario in results.scenarios {
        let logs = log_folder(&scenario.name);
        let names = fs::read_dir(folder.join(Out::LOGS).join(&logs)).into_iter().flatten();
        let names = names.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let names = names.filter(|name| name.ends_with(".log"));
        files.extend(names.map(|name| format!("{}/{logs}/{name}", Out::LOGS)));
        files.extend(scenario.history.into_iter().chain(scenario.reproduction));
    }
    let entry = |file: String| {
        let checksum = Some(checksum(&folder.join(&file)).ok()?);
        Some(Entry { file, checksum, is_copied: false })
    };
    files.into_iter().filter(|file| is_inside(file)).filter_map(entry).collect()
}
