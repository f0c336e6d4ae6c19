//! The output folder holds one run, loses no earlier one, and changes nothing of the user's.

use std::fs;
use std::process::Stdio;

use hotfire::{Harness, Scenario};

use crate::kit::{BROKEN, Kit, Run, SMALL, eventually};

#[test]
fn a_file_that_was_read_is_never_changed() {
    let (kit, annotated) = (Kit::new(), format!("# Do not remove.\n{SMALL}"));
    for (file, command) in [
        ("hotfire-out/cases/small.yaml", "replay hotfire-out/cases/small.yaml"),
        ("hotfire-out/reproductions/small.yaml", "explore --cases 1"),
        (
            "hotfire-out/reproductions/small.yaml",
            "replay hotfire-out/reproductions/small.yaml --shrink",
        ),
    ] {
        kit.write(file, &annotated).ends(&format!("{command} {BROKEN} --set threads=3"), 1);
        assert_eq!(kit.read(file), annotated);
        let repeat = kit.result("small")["repeat"].as_str().unwrap().replacen("hotfire ", "", 1);
        kit.ends(&repeat, 1);
    }
}

#[test]
fn a_repeat_keeps_the_run_that_it_repeats_with_its_logs() {
    let kit = Kit::new();
    kit.scenario("crash", "produce: {}, start: crash");
    Run::of(&mut kit.rogue()).exits(1);
    let mut first = kit.files("hotfire-out");
    first.retain(|name, _| !name.starts_with('.'));
    assert!(
        first.contains_key("logs/crash/crash.log") && first.contains_key("histories/crash.jsonl")
    );

    kit.write("small.yaml", SMALL);
    kit.ends("run small.yaml", 0).says("kept the earlier run in hotfire-out/earlier/1\n");
    assert!(
        !kit.path("hotfire-out/logs").exists()
            && !kit.path("hotfire-out/histories/crash.jsonl").exists()
    );
    for passed in 2..7 {
        kit.ends("run small.yaml", 0);
        kit.write(&format!("hotfire-out/earlier/{passed}-passed/notes.txt"), "mine");
    }
    let mut kept = kit.files("hotfire-out/earlier/1");
    kept.retain(|name, _| !name.starts_with('.'));
    assert!(kept == first);
    assert_eq!(
        Vec::from_iter(kit.files("hotfire-out/earlier/3-passed").into_keys()),
        ["notes.txt"]
    );
    kit.run("merge hotfire-out/earlier/4-passed --out again").exits(0);
}

#[test]
fn running_a_scenario_again_within_a_command_keeps_its_first_log() {
    let kit = Kit::new();
    kit.scenario("crash", "produce: {}, start: crash").rogue();
    let mut replay = kit.command("replay scenarios/crash.yaml --shrink --shrink-for 1ms --jobs 1");
    Run::of(replay.args(["--client", "exec:bash rogue.sh"])).exits(1);
    let log = kit.read("hotfire-out/logs/crash/crash.log");
    assert!(
        log.split_once("[hotfire runs the scenario again").unwrap().0.contains("<img"),
        "{log}"
    );
}

#[test]
fn checking_histories_leaves_each_where_it_is_and_keeps_their_run() {
    let kit = Kit::new();
    kit.write("all/small.yaml", SMALL).write("all/other.yaml", SMALL.replace("small", "other"));
    kit.run("run all --out theirs").exits(0);
    kit.ends(&format!("run all {BROKEN}"), 1);
    let histories = kit.files("hotfire-out/histories");
    for name in histories.keys() {
        kit.ends(&format!("check hotfire-out/histories/{name}"), 1);
    }
    assert!(kit.files("hotfire-out/histories") == histories);
    kit.ends("check theirs/histories/small.jsonl", 0);
    assert!(kit.files("hotfire-out/earlier/1/histories") == histories);
    assert!(
        kit.files("hotfire-out/histories")
            .into_values()
            .eq([kit.read("theirs/histories/small.jsonl")])
    );
}

#[test]
fn a_folder_without_its_journal_is_kept_as_well() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).ends(&format!("run small.yaml {BROKEN}"), 1);
    let history = kit.read("hotfire-out/histories/small.jsonl");
    fs::remove_dir_all(kit.path("hotfire-out/.hotfire")).unwrap();
    kit.ends("run small.yaml", 0);
    assert_eq!(kit.result("small")["history"], "histories/small.jsonl");
    assert!(kit.read("hotfire-out/earlier/1/histories/small.jsonl") == history);
}

#[test]
fn a_second_command_is_refused_while_the_first_runs() {
    let kit = Kit::new();
    let mut command = kit.write("small.yaml", SMALL).command("explore --for 10m --jobs 1");
    let mut first = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("it has begun", || kit.path("hotfire-out/results.json").exists());
    let second = kit.run("run small.yaml");
    first.kill().and_then(|()| first.wait()).unwrap();
    second.exits(2).says("another hotfire is writing to hotfire-out");
    assert!(kit.results()["explored"].is_object());
    kit.ends("run small.yaml", 0);
}

#[test]
fn a_users_file_with_the_name_of_a_report_is_kept() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --out one").exits(0);
    kit.run("merge one --out annotated").exits(0);
    let annotated = kit.read("annotated/grid.md") + "\nMy notes.\n";
    for (out, grid) in [("mine", "# hotfire grid\n\nMy notes.\n"), ("annotated", &annotated)] {
        kit.write(&format!("{out}/grid.md"), grid);
        kit.run(&format!("merge one --out {out}")).exits(2).says("grid.md");
        kit.run(&format!("run small.yaml --out {out}")).exits(0);
        assert_eq!(kit.read(&format!("{out}/grid.md")), grid);
    }
    let before = kit.files("one");
    for command in ["run small.yaml --write-expect ./one/results.json", "merge one"] {
        kit.run(&format!("{command} --out one")).exits(2).says("would replace");
        assert!(kit.files("one") == before);
    }
    kit.run("run small.yaml --out new --write-expect new/results.json").exits(2);
    kit.ends("run small.yaml --write-expect hotfire-out/histories/small.jsonl", 4);
    assert!(kit.read("hotfire-out/histories/small.jsonl").starts_with("{\"format\""));
}

#[test]
fn the_library_keeps_a_failures_history_when_its_test_runs_again() {
    let (kit, scenario) = (Kit::new(), SMALL.parse::<Scenario>().unwrap());
    let sound = Harness::new().out(kit.path("out"));
    let broken = sound.clone().client("mutant:commits-highest-finished");
    let failure = broken.test(&scenario).unwrap_err().to_string();
    sound.test(&scenario).unwrap();
    kit.run(failure.split_once("repeat: hotfire ").unwrap().1).exits(1);
    kit.run("check out/histories/small.jsonl").exits(0);
}
