//! One test for each file in suites/, and for each generated case that a check once misjudged: the
//! reference consumer passes it strictly, in simulation.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use hotfire::{Harness, Scenario};
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> Result<(), Box<dyn Error>> {
    let mut trials = Vec::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut suites = entries(&root.join("suites"))?;
    suites.push(root.join("fixtures/false-alarms"));
    for suite in suites.iter().filter(|path| path.is_dir()) {
        for file in entries(suite)? {
            let name = format!("{}::{}", stem(suite), stem(&file));
            trials.push(Trial::test(name, move || passes(&file)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn passes(file: &Path) -> Result<(), Failed> {
    let scenario: Scenario = fs::read_to_string(file)?.parse()?;
    assert_eq!(scenario.name(), stem(file), "a built-in scenario is found by its file's name");
    Ok(Harness::new().strict().test(&scenario)?)
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}
