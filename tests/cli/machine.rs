//! A run that does not go as written, for want of resources, time or a setting, says so.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::kit::{Kit, Run, SMALL, eventually};

const THREE_MEMBERS: &str = "\
format: 1
name: three-members
topics: {orders: {queues: 8}}
steps: [produce: {count: 8}, start: a, start: b, start: c]
";

fn with_open_files(most: u32, command: &Command) -> Run {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -n {most}; exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    Run::of(shell.current_dir(command.get_current_dir().unwrap()))
}

#[test]
fn too_few_file_descriptors_are_exit_4() {
    let kit = Kit::new();
    kit.write("three.yaml", THREE_MEMBERS);
    let command = kit.command("run three.yaml --broker model --speed 100 --strict");
    for most in 24..40 {
        with_open_files(most, &command).exits(4).says("ulimit -n");
    }
    with_open_files(64, &kit.scenario("any", "start: a").rogue()).exits(4).says("ulimit -n");
}

/// A driver whose process does `deed` when it is told to start.
fn driver(deed: &str) -> String {
    format!(
        r#"exec 3<>"/dev/tcp/${{HOTFIRE_DRIVER_ADDR/://}}"
echo '{{"type":"hello","format":1,"client":"short","capabilities":[],"settable":["threads"]}}' >&3
read -r line <&3 || exit
{deed}"#
    )
}

#[test]
fn a_client_that_the_machine_starves_is_not_accused() {
    let refusal = r#"echo '{"type":"refused","consumer":"a","reason":"unable to create native thread"}' >&3; cat <&3"#;
    for (deed, lack) in [
        ("ulimit -n 4; exec 3<&3 4</dev/null 5</dev/null; exit 1", "file descriptors"),
        ("echo offsets >/dev/full; exit 1", "disk space"),
        ("ulimit -c 0; kill -s XCPU $$", "processor time"),
        (refusal, "threads"),
    ] {
        let kit = Kit::new();
        kit.scenario("any", "produce: {}, start: a").write("driver.sh", driver(deed));
        let run = Run::of(
            kit.command("run scenarios --client").arg("exec:bash driver.sh").env("LC_ALL", "C"),
        );
        run.exits(4).says(&format!("the machine ran out of {lack}"));
        kit.run("check hotfire-out/histories/any.jsonl --out again").exits(3);
    }
}

#[test]
fn a_crash_on_a_sound_machine_fails_again_when_its_history_is_checked() {
    let kit = Kit::new();
    kit.scenario("any", "produce: {}, start: a").write("driver.sh", driver("exit 1"));
    Run::of(kit.command("run scenarios --client").arg("exec:bash driver.sh")).exits(1);
    kit.run("check hotfire-out/histories/any.jsonl --out again").exits(1);
}

const HALF_NEVER_HAPPENS: &str = "\
format: 1
name: half-never-happens
topics: {orders: {queues: 4}}
consumers: {old: {group: billing}, new: {group: billing}}
listener:
  - {takes: 2s}
  - {messages: 1..5, then: fail}
  - {attempt: 9, then: fail}
steps:
  - start: old
  - produce: {count: 100, every: 100ms}
  - wait: 5s
  - kill_server: broker-a
  - start: new
  - kill: old
  - until: {succeeded: 0..100}
";

#[test]
fn what_a_scenario_says_and_did_not_happen_is_said() {
    let kit = Kit::new();
    let run = kit.write("half.yaml", HALF_NEVER_HAPPENS).run("run half.yaml");
    let departures = kit.result("half-never-happens")["departures"].to_string();
    for part in [
        "of 100 sends failed (",
        "step 7 ran out of time (`until:",
        "listener rule 2 never applied (rule 1 shadows it)",
        "listener rule 3 matched no call",
    ] {
        run.exits(0).says(part);
        assert!(departures.contains(part), "{departures}");
    }
    kit.write("small.yaml", SMALL).run("run small.yaml").exits(0);
    assert!(kit.result("small")["departures"].is_null());
}

#[test]
fn a_setting_that_cannot_apply_is_refused_as_a_flag_and_said_of_a_file() {
    let kit = Kit::new();
    let scenario = "{format: 1, name: any, topics: {orders: {}}, \
                    consumer: {threads: 2, shutdown_wait: 30s}, steps: [start: a]}";
    kit.write("any.yaml", scenario).write("driver.sh", driver("exit 1"));
    let run =
        |flags: &str| Run::of(kit.command(&format!("{flags} --client")).arg("exec:bash driver.sh"));
    for command in ["run any.yaml", "certify", "explore --cases 1", "replay 1"] {
        run(&format!("{command} --set shutdown_wait=30s"))
            .exits(2)
            .says("cannot set shutdown_wait=30s");
    }
    run("run any.yaml --set orderly=true").exits(2).says("cannot set orderly=true");
    run("run any.yaml --set threads=3").exits(1).says("the client cannot set shutdown_wait=30s");
    assert_eq!(kit.result("any")["departures"], json!(["the client cannot set shutdown_wait=30s"]));
}

#[test]
fn an_interrupted_live_scenario_is_kept_and_judged_as_far_as_it_went() {
    for (first, code, verdict) in [("", 3, "inconclusive"), ("start: crash, wait: 2s,", 1, "fail")]
    {
        let kit = Kit::new();
        kit.scenario("stalls", &format!("produce: {{}}, {first} launch: parent, wait: 5m"));
        let mut run = kit.rogue().stdout(Stdio::null()).spawn().unwrap();
        eventually("the last consumer runs", || kit.path("ready").exists());
        kill_process(Pid::from_child(&run), Signal::INT).unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(code));
        let result = kit.result("stalls");
        assert_eq!(
            (&result["verdict"], &kit.results()["interrupted"]),
            (&json!(verdict), &json!(true))
        );
        let history = format!("hotfire-out/{}", result["history"].as_str().unwrap());
        assert!(kit.read(&history).contains(r#""event":"produced""#));
        kit.run(&format!("check {history} --out checked")).exits(code);
    }
}
