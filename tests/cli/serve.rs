//! `hotfire serve`, and `hotfire doctor` against it.

use std::io::{BufRead, BufReader, Lines};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::kit::{Kit, Run, eventually};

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

/// A shell script that asks for a route, and then asks the broker for a queue's end.
const CLIENT: &str = r#"
ask() {
    exec 3<>"/dev/tcp/${1/://}"
    printf "\0\0\0\\$(printf %o $((${#2} + 4)))\0\0\0\\$(printf %o ${#2})%s" "$2" >&3
    head -c "$(head -c 4 <&3 | od -An -tu1 | awk '{print $3 * 256 + $4}')" <&3 | tr -d '\0'
}
header='"language":"JAVA","version":401,"opaque":1,"flag":0,"extFields":{"topic":"orders","queueId":"0"}'
broker=$(ask "$NAMESRV_ADDR" "{\"code\":105,$header}" | grep -ao '127.0.0.1:[0-9]*')
ask "$broker" "{\"code\":30,$header}" >/dev/null
"#;

#[test]
fn a_signal_ends_it_with_a_report() {
    let kit = Kit::new();
    kit.write("client.sh", CLIENT);
    for signal in [Signal::INT, Signal::TERM] {
        let server = Server::start(&kit, "");
        let mut client = Command::new("bash");
        Run::of(client.arg(kit.path("client.sh")).env("NAMESRV_ADDR", &server.address)).exits(0);
        let (report, code) = server.stop(signal);
        assert_eq!((&report["outcome"], code), (&json!("no finding"), Some(0)));
    }
    kit.write("lopsided.yaml", LOPSIDED);
    let (report, code) = Server::start(&kit, "--scenario lopsided.yaml").stop(Signal::INT);
    assert_eq!((&report["topics"], code), (&json!({"orders": 4}), Some(3)));
}

#[test]
fn the_exit_code_the_last_line_and_the_json_agree() {
    let kit = Kit::new();
    let late_kill = "{format: 1, name: late-kill, topics: {orders: {}}, \
                     steps: [wait: 1h, kill_server: broker-a]}";
    kit.write("client.sh", CLIENT).write("late-kill.yaml", late_kill);
    for (flags, code, outcome, cause) in [
        ("-- bash client.sh", 0, "no finding", ""),
        ("-- true", 3, "inconclusive: 1 gap", "no client connected"),
        ("-- printf unfinished", 3, "inconclusive: 1 gap", "\nunfinished\n"),
        ("--scenario late-kill.yaml -- bash client.sh", 3, "inconclusive: 1 gap", "step 2 never"),
        ("-- false", 1, "the command failed (exit status: 1), 1 gap", ""),
        ("-- ./absent", 4, "serving failed, 1 gap", "cannot start ./absent"),
    ] {
        let last_line = |json: &str| {
            let run = kit.run(&format!("serve --port 0 {json} {flags}"));
            run.exits(code).says(cause).text.lines().last().unwrap().to_owned()
        };
        assert!(last_line("").starts_with(&format!("{outcome}. ")), "{flags}");
        let report: Value = serde_json::from_str(&last_line("--json")).unwrap();
        assert_eq!((&report["exit_code"], &report["outcome"]), (&json!(code), &json!(outcome)));
    }
}

/// With job control, the second child leaves the command's process group.
const PARENT: &str = "
echo $$ >pids
sleep 600 & echo $! >>pids
[ ! -d /proc/self ] || set -m
sleep 600 & echo $! >>pids
: >ready
[ $1 = leaves ] || wait
";

#[test]
fn nothing_that_the_command_started_outlives_serving() {
    for (signal, code) in
        [(Some(Signal::TERM), Some(3)), (Some(Signal::KILL), None), (None, Some(3))]
    {
        let kit = Kit::new();
        std::fs::create_dir(kit.write("parent.sh", PARENT).path("tmp")).unwrap();
        let habit = if signal.is_some() { "waits" } else { "leaves" };
        let mut server = Server::start(&kit, &format!("-- bash parent.sh {habit}"));
        eventually("the command has children", || kit.path("ready").exists());
        signal.inspect(|&it| kill_process(Pid::from_child(&server.child), it).unwrap());
        assert_eq!(server.child.wait().unwrap().code(), code);
        kit.is_left_clean();
    }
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
    kit.run("serve --port 0 --set brokers=9").exits(2).says("from 1 to 8");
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

#[test]
fn with_out_its_reports_agree_with_its_exit_code() {
    let kit = Kit::new();
    kit.write("client.sh", CLIENT);
    for (command, code) in [("bash client.sh", 0), ("true", 3), ("false", 1)] {
        kit.run(&format!("serve --port 0 --out served -- {command}")).exits(code);
        assert_eq!(kit.reports_agreeing("served", code), 3);
        assert_eq!(kit.read("served/histories/serve.jsonl").contains("max_offset"), code == 0);
    }
    // It opens, and shows nothing of any listener.
    kit.run("check served/histories/serve.jsonl").exits(3);
}

#[test]
fn the_broker_listens_at_its_port_before_any_route_is_asked_for() {
    let (kit, taken) = (Kit::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    let serve = format!("serve --port 0 --broker-port {port} -- bash direct.sh");
    kit.write("direct.sh", CLIENT.replace("broker=$(", &format!("broker=127.0.0.1:{port} # ")));
    kit.run(&serve).exits(4).says("--broker-port");
    drop(taken);
    kit.run(&serve).exits(0);
}
