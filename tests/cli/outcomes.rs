//! Green means that all that was asked for ran and tested something, in every form of the result.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::kit::{Kit, SMALL, eventually};

fn scenario(keys: &str) -> String {
    format!("format: 1\nname: x\ntopics: {{o: {{}}}}\n{keys}\n")
}

#[test]
fn a_scenario_in_which_no_message_arrives_is_inconclusive_and_says_why() {
    let kit = Kit::new();
    for (keys, why) in [
        (
            "consumers: {a: {subscribe: {o: payed}}}\nsteps: [produce: {tag: paid}, start: a]",
            "no subscription matches their tags",
        ),
        (
            "steps: [start: a, kill_server: broker-a, produce: {}, start_server: broker-a]",
            "every send failed",
        ),
        ("steps: [start: a, wait: 1m]", "nothing was produced"),
        ("steps: []", "it exercised no clause"),
    ] {
        kit.write("x.yaml", scenario(keys));
        kit.ends("run x.yaml", 3).says(why);
        kit.ends("replay x.yaml", 3).says(why);
    }
    kit.write("x.yaml", scenario("steps: []").replace("name: x", "name: case-1"));
    kit.ends("replay x.yaml", 3).says("it exercised no clause");
    let filters_all =
        "consumers: {a: {subscribe: {o: payed}}}\nsteps: [produce: {tag: paid}, start: a]";
    kit.write("x.yaml", scenario(filters_all).replace("name: x", "name: case-1"));
    kit.ends("replay x.yaml", 0);
}

#[test]
fn a_scenarios_line_says_what_became_of_its_messages() {
    let kit = Kit::new();
    let keys = "consumer: {max_retries: 0}\nlistener: [{messages: 1..3, then: fail}]\n\
                steps: [start: a, produce: {count: 5}]";
    kit.write("x.yaml", scenario(keys))
        .ends("run x.yaml", 0)
        .says(": 3 consumed, 2 dead-lettered\n");
}

#[test]
fn a_skip_for_the_wall_is_inconclusive_unless_it_is_excused() {
    let kit = Kit::new();
    kit.write("all/long.yaml", SMALL.replace("small", "long").replace("30s", "5d"));
    kit.write("all/quick.yaml", scenario("steps: [produce: {}, start: a]"));
    let run = "run all --broker model --max-wall 1m";
    kit.ends(&format!("{run} --write-expect known.yaml"), 3)
        .says("1 skipped, 1 passed, over --max-wall");
    assert!(kit.read("known.yaml").contains("covers: [max-wall]"));
    kit.ends(&format!("{run} --expect known.yaml"), 0);
}

#[test]
fn naming_no_scenario_asks_for_no_long_one_that_is_not_about_the_client() {
    let kit = Kit::new();
    let run = kit.ends("run --proves retry-count --broker model --max-wall 1ms", 3);
    let (_, left_out) = run.text.split_once("as they outlast --max-wall: ").unwrap();
    let first = left_out.trim_end().split(", ").next().unwrap();
    assert!(!kit.read("hotfire-out/results.json").contains(first));
    kit.ends(&format!("run {first} --broker model --max-wall 1ms"), 3)
        .says(&format!("skipped {first}"));
}

#[test]
fn a_command_that_cannot_begin_leaves_no_green_report() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).ends("run small.yaml", 0);
    kit.ends("run small.yaml --client exec:./nope", 4);
    assert!(kit.read("hotfire-out/junit.xml").contains("cannot prepare the client exec:./nope"));
    kit.ends("run small.yaml", 0);
    kit.run("run smal.yaml").exits(2);
    assert_eq!(kit.reports_agreeing("hotfire-out", 2), 0);
}

#[test]
fn an_interrupted_exploration_is_not_green_and_writes_no_expectations() {
    let kit = Kit::new();
    let mut command = kit.command("explore --for 10m --jobs 1 --write-expect known.yaml");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("it has begun", || kit.path("hotfire-out/results.json").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(kit.reports_agreeing("hotfire-out", 3), 3);
    assert!(!kit.path("known.yaml").exists());
}

fn two_folders() -> Kit {
    let kit = Kit::new();
    for file in ["all/a", "all/b", "other/c", "other/d"] {
        kit.write(&format!("{file}.yaml"), SMALL.replace("small", &file[file.len() - 1..]));
    }
    kit
}

#[test]
fn only_all_shards_of_one_run_make_a_whole() {
    let kit = two_folders();
    kit.write("known.yaml", "format: 1\nfailures: [{clause: retry-count, reason: x}]");
    kit.run("run all --shard 1/2 --out shards/1").exits(0);
    kit.ends("merge shards", 3).says("only 1 of 2 shards");
    for (second, difference) in [
        ("other", "scenarios"),
        ("all --set threads=3", "--set (`threads=3` and ``)"),
        ("all --strict", "--strict"),
        ("all --seed 4", "--seed"),
        ("all --expect known.yaml", "--expect"),
    ] {
        kit.run(&format!("run {second} --shard 2/2 --out shards/2")).exits(0);
        kit.run("merge shards").exits(2).says(&format!("they differ in {difference}"));
    }
    kit.run("run ./all --shard 2/2 --jobs 1 --out shards/2").exits(0);
    kit.ends("merge shards", 0);
}

#[test]
fn a_merge_finds_the_stale_entries_that_the_whole_run_finds() {
    let kit = two_folders();
    let entries =
        "[{clause: offset-no-pass, reason: x}, {clause: retry-count, scenarios: [z], reason: x}]";
    kit.write("known.yaml", format!("format: 1\nfailures: {entries}"));
    kit.ends("run all --expect known.yaml", 1).says("2 stale expectations");
    let stale = kit.results()["stale_expectations"].take();
    for shard in 1..=2 {
        kit.run(&format!("run all --expect known.yaml --shard {shard}/2 --out shards/{shard}"))
            .exits(0);
    }
    kit.ends("merge shards", 1);
    assert_eq!(kit.results()["stale_expectations"], stale);
}

#[test]
fn a_name_that_is_both_a_folder_and_built_in_is_refused_with_both_ways_to_say_it() {
    let (kit, name) = (Kit::new(), "retries-then-dead-letters");
    kit.write(&format!("{name}/small.yaml"), SMALL);
    let (local, built_in) = (format!("./{name}"), format!("built-in:{name}"));
    kit.run(&format!("run {name}")).exits(2).says(&local).says(&built_in);
    kit.ends(&format!("run {local}"), 0).says("pass small");
    kit.ends(&format!("run {built_in}"), 0);
    assert_eq!(kit.result(name)["repeat"], format!("hotfire run {built_in}"));
}

#[test]
fn no_scenario_in_a_folder_is_passed_over_in_silence() {
    let kit = two_folders();
    kit.write("all/sub/cases/mine.yaml", SMALL.replace("small", "mine"));
    kit.write("all/sub/small.yaml", SMALL).write("all/.drafts/x.yaml", "");
    kit.run("replay 5 --out all/sub").exits(0);
    kit.run("run all/a.yaml --out all/sub").exits(0);
    for (target, link) in [("../other", "all/link"), ("..", "all/sub/loop")] {
        std::os::unix::fs::symlink(target, kit.path(link)).unwrap();
    }
    let run = kit.ends("run all", 0);
    run.says("6 passed").says("pass mine").says("pass small").says("pass d");
    run.says("hidden, unless you name them: all/.drafts");
    run.says("own output, unless you name them: all/sub/cases/case-5.yaml and 1 other");
}
