//! Files of format 1, as the first release wrote them, still open. Never regenerate them.

use std::fs;

use crate::kit::{Kit, repository};

fn kit() -> Kit {
    let kit = Kit::new();
    for file in ["scenario.yaml", "history.jsonl", "results.json", "expectations.yaml"] {
        let old = fs::read(repository("fixtures/format-1").join(file)).unwrap();
        kit.write(&format!("old/{file}"), old);
    }
    kit
}

#[test]
fn a_scenario_runs() {
    kit().run("run old/scenario.yaml --strict").exits(0);
}

#[test]
fn a_history_shows_its_breach() {
    kit().run("check old/history.jsonl").exits(1).says("error[offset-no-pass]");
}

#[test]
fn an_expectations_file_excuses_that_breach() {
    kit().run("check old/history.jsonl --expect old/expectations.yaml").exits(0);
}

#[test]
fn results_merge() {
    kit().run("merge old").exits(1).says("error[offset-no-pass]");
}
