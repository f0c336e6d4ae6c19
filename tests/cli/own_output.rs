//! `replay`, `check` and `verify` take what hotfire wrote, also after it has been moved.

use std::fs;

use crate::kit::{BROKEN, Kit, SMALL};

const BUG: &str = "offset-no-pass.passed-running";

/// A failed run in `from-ci`, whose scenario files are gone.
fn from_elsewhere() -> Kit {
    let kit = Kit::new();
    kit.write("all/small.yaml", SMALL);
    kit.write("all/sound.yaml", SMALL.replace("small", "sound").replace("takes: 20s", "takes: 0s"));
    kit.run(&format!("run all {BROKEN} --out there")).exits(1).says("1 failed, 1 passed");
    fs::rename(kit.path("there"), kit.path("from-ci")).unwrap();
    for gone in ["all", "from-ci/.hotfire"] {
        fs::remove_dir_all(kit.path(gone)).unwrap();
    }
    kit
}

#[test]
fn replay_runs_what_failed_with_the_client_that_failed() {
    let kit = from_elsewhere();
    let history = "histories/small.jsonl";
    let by_bug = format!("from-ci {BUG}");
    for target in [
        "from-ci",
        "from-ci/results.json",
        "from-ci/histories/small.jsonl",
        &by_bug,
        "small",
        "hotfire-out",
    ] {
        kit.ends(&format!("replay {target}"), 1).says("1 failed: mutant:commits-highest-finished");
        assert_eq!(
            kit.read(&format!("hotfire-out/{history}")),
            kit.read(&format!("from-ci/{history}"))
        );
    }
    kit.ends(kit.result("small")["repeat"].as_str().unwrap().strip_prefix("hotfire ").unwrap(), 1);
    kit.ends("replay from-ci --client reference", 0);
    kit.run("replay hotfire-out").exits(2).says("nothing failed");
    kit.run("replay from-ci smal").exits(2).says("did you mean `small`");
}

#[test]
fn check_judges_a_whole_folder_again() {
    let kit = from_elsewhere();
    kit.ends("check from-ci", 1).says("1 failed, 1 passed");
    kit.ends("check hotfire-out --write-expect known.yaml", 1);
    kit.ends("check hotfire-out --expect known.yaml", 0).says("2 passed");
    kit.ends("check small", 1).says("1 failed:");
    fs::remove_file(kit.path("from-ci/histories/small.jsonl")).unwrap();
    kit.ends("check from-ci", 3).says("its history is not in the folder");
}

#[test]
fn every_name_that_an_exploration_prints_replays_its_failure() {
    let kit = Kit::new();
    kit.ends(&format!("explore {BROKEN} --seed 77 --cases 500 --max-shrunk 0"), 1);
    let case = kit.results()["scenarios"][0].clone();
    let file = format!("hotfire-out/{}", case["reproduction"].as_str().unwrap());
    for target in ["77", &file, case["name"].as_str().unwrap()] {
        kit.ends(&format!("replay {target}"), 1).says("error[offset-no-pass]");
    }
}

#[test]
fn after_a_merge_a_command_needs_no_shard() {
    let kit = Kit::new();
    kit.run(&format!(
        "explore {BROKEN} --seed 1 --cases 500 --max-shrunk 0 --shard 1/1 --out shard"
    ));
    kit.run("merge shard --out whole").exits(1);
    fs::remove_dir_all(kit.path("shard")).unwrap();
    let repeat = kit.json("whole/results.json")["bugs"][0]["repeat"].take();
    kit.ends(repeat.as_str().unwrap().strip_prefix("hotfire ").unwrap(), 1);
}

#[test]
fn a_file_cannot_choose_a_program_or_a_server() {
    let kit = Kit::new();
    for (origin, flag) in [
        (r#""client": "exec:touch oops", "broker": "model""#, "--client 'exec:touch oops'"),
        (r#""client": "reference", "broker": "external:127.0.0.1:1""#, "--broker external:"),
        (r#""client": "reference", "broker": "sim", "build_flags": ["-x"]"#, "--build-flag -x"),
    ] {
        kit.write("small.yaml", format!("{SMALL}# Found with {{{origin}}}\n"));
        kit.run("replay small.yaml").exits(2).says(flag);
    }
    assert!(!kit.path("oops").exists());
}

#[test]
fn a_certificate_states_its_verdict_and_conditions_and_agrees_only_with_its_own_histories() {
    let kit = Kit::new();
    kit.ends(
        "certify --client mutant:commits-pull-position --set pull_batch_size=7 --shard 1/16",
        1,
    );
    let page = kit.read("hotfire-out/certificate.md");
    for part in
        ["breaks the consumer contract", "size=7", "Tested on 2", "not RocketMQ", "### 1. It "]
    {
        assert!(page.contains(part), "{part} is not in\n{page}");
    }
    kit.run("verify hotfire-out/certificate.json").exits(0).says("agrees");

    let failed = kit.results()["bugs"][0]["scenarios"][0].as_str().unwrap().to_owned();
    let history = format!("histories/{failed}.jsonl");
    for (file, from, to, flaw) in [
        ("certificate.md", "breaks the", "keeps the", "certificate.md differs"),
        ("certificate.json", "\"loses\"", "\"other\"", "in: bugs"),
        ("results.json", "\"status\": \"fail\"", "\"status\": \"pass\"", "shows another result"),
        ("results.json", "pull_batch_size=7", "pull_batch_size=8", "did not run as it is built in"),
        (&history, "\"result\":\"success\"", "\"result\":\"fail\"", "in: histories"),
        (&history, "mutant:commits-pull-position", "reference", "another client"),
    ] {
        let file = format!("hotfire-out/{file}");
        let honest = kit.read(&file);
        kit.write(&file, honest.replace(from, to)).run("verify").exits(1).says(flaw);
        kit.write(&file, honest);
    }
    fs::remove_file(kit.path(&format!("hotfire-out/{history}"))).unwrap();
    kit.run("verify").exits(1).says("its history is missing");
}

#[test]
fn explain_knows_a_diagnosis() {
    Kit::new()
        .run("explain tags-differ")
        .exits(0)
        .says("Cure")
        .says("members-subscribe-to-different-tags");
}
