//! Statements of the Go client, by `go build -cover`.

use std::path::Path;

use super::super::go::{GO, REMOTING};
use super::super::sources::{BUILD_LIMIT, read_text};
use crate::host::{EnvError, TempFolder};
use crate::results::{CodeBlock, CodeCoverage, CodeUnit};

const MODULE: &str = REMOTING.path;
/// The push consumer's own files, of the package `consumer`.
const MEASURED: [&str; 5] =
    ["consumer.go", "lock.go", "offset_store.go", "process_queue.go", "push_consumer.go"];

/// A program has counters to write only if its main package is measured too.
pub fn flags() -> Vec<String> {
    vec!["-covermode=atomic".into(), format!("-coverpkg=driver,{MODULE}/consumer")]
}

pub fn read(counters: &Path) -> Result<CodeCoverage, EnvError> {
    let scratch = TempFolder::new("profile")?;
    let profile = scratch.path().join("profile");
    let mut go = GO.command()?;
    go.args(["tool", "covdata", "textfmt", "-i=.", "-o"]).arg(&profile).current_dir(counters);
    GO.run(&mut go, BUILD_LIMIT)?;
    Ok(of_profile(&read_text(&profile)?))
}

fn of_profile(profile: &str) -> CodeCoverage {
    CodeCoverage::of(CodeUnit::Statements, profile.lines().filter_map(block).collect())
}

/// From `PATH:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT`.
fn block(row: &str) -> Option<CodeBlock> {
    let (file, numbers) = row.strip_prefix(MODULE)?.strip_prefix("/consumer/")?.split_once(':')?;
    let [first, _, last, _, size, count] = Vec::from_iter(numbers.split(['.', ',', ' ']))[..]
    else {
        return None;
    };
    let (lines, size) = ((first.parse().ok()?, last.parse().ok()?), size.parse().ok()?);
    MEASURED.contains(&file).then(|| CodeBlock {
        file: file.into(),
        lines,
        size,
        ran: count != "0",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_gives_the_statements_of_the_push_consumer_and_the_stretches_that_never_ran() {
        let rows = [
            "lock.go:40.2,41.9 2 0",
            "lock.go:10.2,12.3 3 7",
            "lock.go:14.2,14.20 1 0",
            "lock.go:16.2,19.3 2 0",
            "lock.go:20.2,20.9 1 1",
            "pull_consumer.go:5.1,9.2 4 0",
        ];
        let rows = rows.map(|row| format!("{MODULE}/consumer/{row}\n")).concat();
        let coverage = of_profile(&format!("mode: atomic\ndriver/main.go:1.1,2.2 1 1\n{rows}"));
        assert_eq!(coverage.summary(), "4 of 9 statements (44%)");
        assert_eq!(coverage.files[0].missed_lines(), "14-19, 40-41");
    }
}
