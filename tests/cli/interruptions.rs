//! Signals and full disks cost no finished result, and leave nothing behind.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::kit::{BROKEN, Kit, Run, SMALL, eventually, on_full_disk};

#[test]
fn a_signal_keeps_the_results_so_far() {
    for signal in [Signal::INT, Signal::TERM] {
        let kit = Kit::new();
        let endless = SMALL.replace("small", "endless").replace("30s", "6d") + "tick: 1ms\n";
        kit.write("small.yaml", SMALL).write("endless.yaml", endless);
        let mut command = kit.command("run small.yaml endless.yaml --jobs 2");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("pass small")));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(lines.last().unwrap().contains("interrupted"));
        assert_eq!(child.wait().unwrap().code(), Some(3));
        let results = kit.results();
        let verdicts = [0, 1].map(|index| &results["scenarios"][index]["verdict"]);
        assert_eq!(verdicts, ["pass", "inconclusive"]);
    }
}

#[test]
fn no_signal_leaves_a_process_or_a_folder_or_loses_a_result() {
    for (signal, code) in [(Signal::INT, Some(1)), (Signal::TERM, Some(1)), (Signal::KILL, None)] {
        let kit = Kit::new();
        kit.scenario("short", "produce: {}, start: crash")
            .scenario("long", "launch: parent, wait: 2m");
        let mut run = kit.rogue().process_group(0).stdout(Stdio::null()).spawn().unwrap();
        eventually("one has ended and one runs", || {
            kit.path("ready").exists() && kit.result("short")["verdict"] == "fail"
        });
        // A terminal signals the whole group.
        kill_process_group(Pid::from_child(&run), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), code);
        kit.is_left_clean();
        assert_eq!(kit.results()["interrupted"], true);
        assert_eq!(
            ["short", "long"].map(|it| kit.result(it)["verdict"].clone()),
            ["fail", "inconclusive"]
        );
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_hello() {
    let kit = Kit::new();
    let mut command = kit.rogue();
    kit.scenario("any", "start: a").write("rogue.sh", "echo $$ >pids; exec sleep 600");
    let run = command.stderr(Stdio::piped()).spawn().unwrap();
    eventually("the driver runs", || kit.path("pids").exists());
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(3), &b"error: interrupted\n"[..]));
    kit.is_left_clean();
}

#[test]
fn a_full_disk_is_exit_4_and_leaves_no_half_file() {
    for (blocks, file) in [(0, "results.json"), (8, "histories/small.jsonl"), (56, "report.html")] {
        let kit = Kit::new();
        kit.write("small.yaml", SMALL).run("run small.yaml").exits(0);
        let earlier = kit.read(&format!("hotfire-out/{file}"));
        let run =
            Run::of(&mut on_full_disk(&kit.command(&format!("run small.yaml {BROKEN}")), blocks));
        run.exits(4).says("cannot write hotfire-out/");
        assert_eq!(kit.reports_agreeing("hotfire-out", 4), if blocks == 0 { 0 } else { 2 });
        let files = kit.files("hotfire-out");
        assert!(!files.contains_key(file) && files.values().any(|text| *text == earlier));
        assert!(!files.keys().any(|name| name.contains("draft")));
    }
}

#[test]
fn no_client_is_tried_where_it_could_not_write() {
    let kit = Kit::new();
    let run = Run::of(&mut on_full_disk(&kit.scenario("any", "start: a").rogue(), 4));
    run.exits(4).says("cannot make a temporary folder");
}
