//! Mistakes get exit code 2 with their place and cause, and cost the user nothing.

use crate::kit::{Kit, Run, SMALL};

#[test]
fn every_bad_file_of_a_folder_is_reported_before_anything_runs() {
    let kit = Kit::new();
    kit.write("mine/good.yaml", SMALL);
    kit.write("mine/deep/one.yml", SMALL.replace("start:", "strat:"));
    kit.write("mine/two.YAML", SMALL.replace("offset-no-pass", "offset-nopass"));
    let run = kit.run("run mine");
    run.exits(2).says("mine/deep/one.yml:8:").says("did you mean `start`");
    run.says("mine/two.YAML:3:").says("did you mean `offset-no-pass`");
    assert!(!kit.path("hotfire-out").exists());
}

#[test]
fn bad_usage_names_its_cause() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).write("twin.yaml", SMALL.replace("30s", "31s"));
    kit.write("empty.yaml", "# nothing\n").write("hollow/notes.txt", "");
    kit.write("gbk.yaml", b"format: 1\nname: \xb6\xa9\xb5\xa5\n");
    kit.write("huge.yaml", "#".repeat(3 << 20));
    kit.write("newer.jsonl", "{\"format\": 3}\n").write("newer/results.json", "{\"format\": 2}");
    kit.write("known.yaml", "format: 1\nfailures:\n  - {clause: retry-cuont, reason: x}\n");
    for (arguments, cause) in [
        ("run absent.yaml", "cannot read the file"),
        ("run cor", "did you mean `core`"),
        ("run hollow", "holds no .yaml"),
        ("run empty.yaml", "is empty"),
        ("run gbk.yaml", "gbk.yaml:2:7"),
        ("run huge.yaml", "limit of 2 MiB"),
        ("run small.yaml twin.yaml", "of this name too"),
        ("run small.yaml --set treads=1", "did you mean `threads`"),
        ("run small.yaml --set threads=0", "from 1 to 1000"),
        ("run small.yaml --set brokers=9", "with what --set says"),
        ("run small.yaml --set threads", "KEY=VALUE"),
        ("run small.yaml --shard 0/2", "from 1 to N"),
        ("run small.yaml --max-wall 10", "has no unit"),
        ("run small.yaml --broker model --speed 4000000000", "from 1 to 100000"),
        ("run small.yaml --client go:v2;reboot", "neither a version nor a path"),
        ("run small.yaml --broker apache:5</version>", "takes a release"),
        ("run small.yaml --client mutant:nobody", "nobody"),
        ("run small.yaml --broker kafka", "kafka"),
        ("run small.yaml --proves retry-count", "none of these"),
        ("run small.yaml --out small.yaml", "is no folder"),
        ("run small.yaml --expect known.yaml", "known.yaml:3:"),
        ("run small.yaml --write-expect known.yaml", "replaces nothing"),
        ("check small.yaml", "no history"),
        ("check /dev/zero", "save it as UTF-8"),
        ("check newer.jsonl", "upgrade hotfire"),
        ("merge newer", "upgrade hotfire"),
        ("merge hollow", "no results.json"),
        ("explain retry-cuont", "did you mean `retry-count`"),
    ] {
        kit.run(arguments).exits(2).says(cause);
    }
}

#[test]
fn paths_with_spaces_and_chinese_names_work() {
    let kit = Kit::new();
    kit.write("my scenarios/订单 1.yml", SMALL.replace("small", "订单 1").replace(": a", ": 甲"));
    Run::of(kit.command("run --out").args(["the out", "my scenarios"])).exits(0);
    let scenario = &kit.json("the out/results.json")["scenarios"][0];
    assert_eq!(scenario["repeat"], "hotfire run 'my scenarios/订单 1.yml'");
    assert!(kit.path("the out").join(scenario["history"].as_str().unwrap()).is_file());
}

#[test]
fn the_output_folder_keeps_what_is_not_ours() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).write("hotfire-out/histories/notes.txt", "mine");
    kit.run("run small.yaml").exits(0);
    kit.run("run small.yaml").exits(0);
    assert_eq!(kit.read("hotfire-out/histories/notes.txt"), "mine");
    kit.write("other/junit.xml", "<testsuites/>");
    kit.run("run small.yaml --out other").exits(2).says("did not write other/junit.xml");
    assert_eq!(kit.read("other/junit.xml"), "<testsuites/>");
    kit.write("third/histories/small.jsonl", "mine");
    for command in ["run small.yaml", "merge hotfire-out"] {
        kit.run(&format!("{command} --out third")).exits(2).says("did not write third/histories");
        assert_eq!(kit.read("third/histories/small.jsonl"), "mine");
    }
}

#[test]
fn judging_a_history_leaves_it_as_it_is() {
    let (kit, file) = (Kit::new(), "hotfire-out/histories/small.jsonl");
    kit.write("small.yaml", SMALL).run("run small.yaml").exits(0);
    let later = kit.read(file).replace("{\"at_ms\"", "{\"novelty\":1,\"at_ms\"");
    kit.write(file, &later).run(&format!("check {file}")).exits(0);
    assert_eq!(kit.read(file), later);
}

#[test]
fn another_tools_results_hide_no_scenario() {
    let kit = Kit::new();
    kit.write("mine/deep/small.yaml", SMALL).write("mine/deep/results.json", "{}");
    kit.run("run mine").exits(0).says("pass small");
}

#[test]
fn a_huge_mistake_gets_a_short_message() {
    let (kit, huge) = (Kit::new(), "x".repeat(1 << 20));
    for (word, cause) in [("offset-no-pass", "unknown clause"), ("5", "is not a count")] {
        let run = kit.write("huge.yaml", SMALL.replace(word, &huge)).run("run huge.yaml");
        assert!(run.exits(2).says(cause).text.len() < 1000);
    }
}

#[test]
fn a_mistake_in_expectations_is_named_with_its_line() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL);
    for (line, cause) in [
        ("  - {clause: retry-count, reason: x, flakey: true}", "did you mean `flaky`"),
        ("  - {clause: retry-count, reason: x, level: mst}", "did you mean `must`"),
        ("  - {clause: retry-count, reason: x, scenarios: }", "missing after `scenarios`"),
        ("  - {clause: retry-count, reason: x, flaky: }", "missing after `flaky`"),
        ("  - {clause: retry-count}", "`reason` is missing"),
        ("\t- {clause: retry-count, reason: x}", "a tab"),
        ("  - {clause: retry-count, reason: x, reason: y}", "stands twice"),
    ] {
        kit.write("known.yaml", format!("format: 1\nfailures:\n{line}\n"));
        kit.run("run small.yaml --expect known.yaml").exits(2).says("known.yaml:3:").says(cause);
    }
    let entries = "- {clause: nope, reason: x}\n- {clause: retry-count}\n- {clause: no, reason: x}";
    kit.write("known.yaml", format!("format: 1\nfailures:\n{entries}\nexcused:\n"));
    let run = kit.run("run small.yaml --expect known.yaml");
    run.exits(2).says("known.yaml:3:").says("known.yaml:4:").says("known.yaml:5:");
}

#[test]
fn a_typed_file_is_refused_for_a_tag_that_a_history_may_hold() {
    let kit = Kit::new();
    let subscribed =
        |tags| format!("{SMALL}consumers: {{a: {{subscribe: {{orders: \"{tags}\"}}}}}}");
    kit.write("typed.yaml", subscribed("paid｜｜draft"));
    for command in ["run typed.yaml", "replay typed.yaml", "explore --from typed.yaml --cases 1"] {
        kit.run(command).exits(2).says("typed.yaml:10:").says("U+FF5C");
    }
    let sent = subscribed(r"paid\uff5c\uff5cdraft || x").replace("count: 5", "count: 5, tag: x");
    kit.write("meant.yaml", sent).run("run meant.yaml --out one").exits(0);
    assert!(kit.read("one/histories/small.jsonl").contains("paid｜｜draft"));
    kit.run("check one/histories/small.jsonl").exits(0);
}

#[test]
fn a_history_that_ends_in_half_a_character_is_judged_as_far_as_it_goes() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL.replace(": a", ": 甲")).run("run small.yaml --out one").exits(0);
    let history = kit.read("one/histories/small.jsonl");
    kit.write("cut.jsonl", &history.as_bytes()[..=history.rfind('甲').unwrap()]);
    kit.run("check cut.jsonl").exits(3).says("ends before");
}

#[test]
fn a_mistake_in_results_is_named() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --out one").exits(0);
    let results = kit.read("one/results.json");
    for (right, wrong, cause) in [
        (
            "\"verdict\": \"pass\"",
            "\"verdict\": \"passed\"",
            "did you mean `pass`?\n  --> one/results.json:10:",
        ),
        ("\"format\": 1,", "\"format\": 1, \"format\": 1,", "`format` stands twice"),
        ("\"0..5\"", "\"0..\"", "no scenario has the messages `0..`"),
        ("\n}\n", "", "cut off"),
    ] {
        kit.write("one/results.json", results.replace(right, wrong));
        kit.run("merge one").exits(2).says(cause);
    }
}

#[test]
fn a_history_that_cannot_be_written_is_the_environments_fault() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).write("hotfire-out/histories", "in the way");
    kit.run("run small.yaml").exits(4).says("cannot write hotfire-out/histories/small.jsonl");
}

#[test]
fn a_missing_toolchain_is_the_environments_fault() {
    let kit = Kit::new();
    let mut command = kit.command("run core --client java:5.3.3");
    command.env("PATH", "").env_remove("JAVA_HOME").env("HOTFIRE_CACHE", kit.path("cache"));
    Run::of(&mut command).exits(4).says("help: ");
}

#[test]
fn a_damaged_history_is_refused_with_its_line() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml").exits(0);
    let history = kit.read("hotfire-out/histories/small.jsonl");
    let mut lines: Vec<_> = history.lines().collect();
    lines[4] = &lines[4][..20];
    kit.write("damaged.jsonl", lines.join("\n"));
    kit.run("check damaged.jsonl").exits(2).says("damaged.jsonl:5:");
    kit.write("damaged.jsonl", history.replacen("\"produced\"", "\"producd\"", 1));
    kit.run("check damaged.jsonl").exits(2).says("did you mean `produced`").says("jsonl:4:");
}

#[test]
fn merging_reads_nothing_outside_its_folders() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --out one").exits(0);
    std::os::unix::fs::symlink("../small.yaml", kit.path("one/link")).unwrap();
    let results = kit.read("one/results.json");
    for outside in ["../small.yaml", "link"] {
        kit.write("one/results.json", results.replace("histories/small.jsonl", outside));
        kit.run("merge one").exits(2).says("not a path within");
    }
}
