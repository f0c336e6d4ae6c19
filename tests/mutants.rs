//! The mutant matrix: each mutant fails its clause on the scenarios that prove it, and what the
//! user then reads is a snapshot.

#![allow(clippy::unwrap_used, reason = "it is all test code")]

#[expect(dead_code, reason = "the tests of the command line use the rest")]
#[path = "cli/kit.rs"]
mod kit;

use kit::{Kit, list};
use libtest_mimic::{Arguments, Trial};

fn main() {
    let trial = |mutant: &serde_json::Value| {
        let [name, clause] = ["name", "breaks"].map(|key| mutant[key].as_str().unwrap().to_owned());
        Trial::test(name.clone(), move || {
            is_caught(&name, &clause);
            Ok(())
        })
    };
    let trials = list("mutants").iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn is_caught(mutant: &str, clause: &str) {
    let kit = Kit::new();
    let run = kit.run(&format!("run --proves {clause} --client mutant:{mutant} --strict"));
    run.exits(1);
    let results = kit.results();
    let fails = |scenario: &&serde_json::Value| {
        let mut clauses = scenario["clauses"].as_array().unwrap().iter();
        clauses.any(|it| it["id"] == clause && it["status"] == "fail")
    };
    let Some(caught) = results["scenarios"].as_array().unwrap().iter().find(fails) else {
        panic!("no scenario that proves {clause} fails it:\n{}", run.text);
    };
    let repeat = caught["repeat"].as_str().unwrap();
    let again = kit.run(repeat.strip_prefix("hotfire ").unwrap());
    again.exits(1).says(&format!("= repeat: {repeat}\n"));
    let start = again.text.find(&format!("error[{clause}]")).unwrap();
    let paragraph = again.text[start..].split("\n\n").next().unwrap();
    insta::with_settings!({
        snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(mutant, paragraph);
    });
}
