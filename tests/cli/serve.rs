//! `hotfire serve`, and `hotfire doctor` against it.

use std::io::{BufRead, BufReader, Lines};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::kit::{Kit, Run};

/// Four messages lie in a topic, two of them in a queue that is not read.
const LOPSIDED: &str = "\
format: 1
name: lopsided
topics: {orders: {queues: 2, read_queues: 1}}
steps:
  - produce: {count: 4, keys: [order-7]}
  - start: a
  - kill: a
";

pub struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    pub address: String,
}

impl Server {
    pub fn start(kit: &Kit, flags: &str) -> Self {
        let mut command = kit.command(&format!("serve --port 0 --json {flags}"));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Self { child, lines, address: String::new() };
        server.address = server.line()["name_server"].as_str().unwrap().into();
        server
    }

    fn line(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    fn stop(mut self, signal: Signal) -> (Value, Option<i32>) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        (self.line(), self.child.wait().unwrap().code())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn a_signal_ends_it_with_a_report() {
    let kit = Kit::new();
    kit.write("lopsided.yaml", LOPSIDED);
    for signal in [Signal::INT, Signal::TERM] {
        let (report, code) = Server::start(&kit, "--scenario lopsided.yaml").stop(signal);
        assert_eq!((&report["topics"], code), (&json!({"orders": 4}), Some(0)));
    }
    assert_eq!(Server::start(&kit, "--scenario send-back-is-refused").stop(Signal::INT).1, Some(3));
    assert_eq!(Server::start(&kit, "-- sleep 600").stop(Signal::TERM).1, Some(3));
}

#[test]
fn it_runs_a_command_with_its_address() {
    let kit = Kit::new();
    kit.run("serve --port 0 -- printenv NAMESRV_ADDR")
        .exits(0)
        .says("\n127.0.0.1:")
        .says("no finding");
    kit.run("serve --port 0 -- false").exits(1).says("the command failed");
    kit.run("serve --port 0 -- ./absent").exits(4).says("cannot start ./absent");
    kit.write("lopsided.yaml", LOPSIDED);
    kit.run("serve --port 0 --scenario lopsided.yaml -- true")
        .exits(0)
        .says("step 3 needs a driver");
}

#[test]
fn what_it_cannot_serve_is_named() {
    let (kit, taken) = (Kit::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    kit.run(&format!("serve --port {port}"))
        .exits(4)
        .says(&format!("cannot listen on port {port}"));
    kit.run("serve --port 0 --scenario core").exits(2).says("name one");
    kit.run("serve --port 0 --set threads=4").exits(2).says("a consumer's setting");
    kit.run("serve --port 0 --set brokers=9").exits(2).says("from 1 to 2");
}

#[test]
fn the_doctor_finds_a_message_and_writes_a_scenario_that_explore_takes() {
    let kit = Kit::new();
    let server = Server::start(kit.write("lopsided.yaml", LOPSIDED), "--scenario lopsided.yaml");
    let doctor = format!("doctor --nameserver {} --group workers --topic orders", server.address);
    let run = kit.run(&format!("{doctor} --message order-7 --json"));
    let report: Value = serde_json::from_str(&run.exits(1).text).unwrap();
    let column = |list: &str, key: &str| {
        Value::from_iter(report[list].as_array().unwrap().iter().map(|it| it[key].clone()))
    };
    assert_eq!(column("findings", "id"), json!(["no-members", "unread-queues"]));
    assert_eq!(column("messages", "track_4"), json!(vec!["NOT_ONLINE"; 4]));

    let emit = format!("{doctor} --emit-scenario");
    kit.run(&emit).exits(1).says("error[unread-queues]").says("hotfire run queues-are-written");
    serde_yaml::from_str::<Value>(&kit.read("group.yaml")).unwrap();
    let explore = kit.run("explore --from group.yaml --cases 3 --seed 1 --max-shrunk 0");
    explore.exits(1).says("error[unread-queues]");
    kit.run("run group.yaml").exits(1).says("unread-queues");
    kit.run(&emit).exits(2).says("replaces nothing");
}

#[test]
fn the_doctor_says_why_it_cannot_look() {
    let kit = Kit::new();
    kit.run("doctor --nameserver nowhere --group g").exits(2).says("write HOST:PORT");
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let doctor = format!("doctor --nameserver {} --group g", mute.local_addr().unwrap());
    Run::of(kit.command(&doctor).env("HOTFIRE_OPERATOR_ACCESS_KEY", "k")).exits(2).says("set both");
    kit.run(&doctor).exits(4).says("did not answer within 5s");
}
