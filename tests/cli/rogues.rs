//! Drivers and clients that misbehave end their own scenario, and are told apart.

use std::fs;
use std::process::Command;

use crate::kit::{Kit, Run, eventually};

impl Kit {
    /// Runs the folder `scenarios` with rogue.sh, whose temporary folders go to `tmp`.
    pub fn rogue(&self) -> Command {
        self.write("rogue.sh", include_str!("rogue.sh"));
        fs::create_dir_all(self.path("tmp")).unwrap();
        let mut command = self.command("run scenarios --jobs 2 --client");
        command.arg("exec:bash rogue.sh").env("TMPDIR", self.path("tmp"));
        command
    }

    pub fn scenario(&self, name: &str, steps: &str) -> &Self {
        let text =
            format!("{{format: 1, name: {name}, topics: {{orders: {{}}}}, steps: [{steps}]}}");
        self.write(&format!("scenarios/{name}.yaml"), text)
    }

    #[track_caller]
    pub fn is_left_clean(&self) {
        let runs = |id: &str| {
            let state = Run::of(Command::new("ps").args(["-o", "stat=", "-p", id])).text;
            !state.trim().is_empty() && !state.contains('Z')
        };
        eventually("every process ends", || !self.read("pids").lines().any(runs));
        eventually("every folder goes", || fs::read_dir(self.path("tmp")).unwrap().count() == 0);
    }
}

/// What the consumer does, its verdict, and a part of the explanation.
const MISDEEDS: [(&str, &str, &str); 8] = [
    ("garbage", "fail", "header is malformed"),
    ("huge-length", "fail", "over the limit of 16777216"),
    ("many-connections", "fail", "over 200 connections"),
    ("half-a-frame", "fail", "crashes: exit status: 7"),
    ("many-half-frames", "fail", "over 128 MiB of frames unfinished"),
    ("crash", "fail", "crashes: signal: 9"),
    ("chatter", "error", "the driver of process chatter failed"),
    ("endless-line", "error", "more than 4 MiB"),
];

#[test]
fn the_client_fails_the_driver_is_in_error_and_the_others_run_on() {
    let kit = Kit::new();
    for (name, ..) in MISDEEDS {
        kit.scenario(name, &format!("produce: {{}}, start: {name}"));
    }
    kit.scenario("idle", "launch: idle, stop: idle");
    Run::of(&mut kit.rogue()).exits(1);
    for (name, verdict, cause) in MISDEEDS {
        let result = kit.result(name);
        assert!(result["verdict"] == verdict && result.to_string().contains(cause), "{result}");
    }
    assert_eq!(kit.result("idle")["reasons"][0]["text"], "it exercised no clause");
    kit.is_left_clean();
}

#[test]
fn children_do_not_outlive_their_scenario() {
    let kit = Kit::new();
    Run::of(&mut kit.scenario("family", "launch: parent, stop: parent").rogue())
        .exits(3)
        .says("no clause");
    assert!(kit.path("ready").exists());
    kit.is_left_clean();
}

#[test]
fn what_a_client_prints_stays_text() {
    let kit = Kit::new();
    kit.scenario("crash", "produce: {}, start: crash").scenario("chatter", "start: chatter");
    let run = Run::of(&mut kit.rogue());
    run.exits(1).says("<img src=x>]]>\\u{202e}").says("[2Jstarting up");
    let [junit, html] =
        ["junit.xml", "report.html"].map(|it| kit.read(&format!("hotfire-out/{it}")));
    assert!(!junit.contains("<img") && !junit.contains("]]>") && !html.contains("<img"));
    for text in [&run.text, &junit] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
    }
}
