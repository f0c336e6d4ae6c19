//! `hotfire doctor`: its list of name servers, and the one verdict behind all that it says.

use serde_json::Value;

use crate::kit::Kit;
use crate::serve::Server;

/// A group whose only member has gone.
const ABANDONED: &str = "\
format: 1
name: abandoned
topics: {orders: {queues: 1}}
steps: [start: a, kill: a]
";
/// A name with an empty label, which a resolver refuses without asking a server.
const UNRESOLVABLE: &str = "no..host:9876";

#[test]
fn the_exit_code_the_last_line_and_the_json_agree() {
    let kit = Kit::new();
    let server = Server::start(kit.write("abandoned.yaml", ABANDONED), "--scenario abandoned.yaml");
    let good = &server.address;
    for (name_servers, flags, code, verdict, last_line) in [
        (format!("{good};"), "workers", 1, "unhealthy", "1 finding: "),
        (format!("{UNRESOLVABLE};{good}"), "workers", 1, "unhealthy", "1 finding and 1 gap: "),
        (
            format!("{good};{UNRESOLVABLE}"),
            "no.such",
            3,
            "inconclusive",
            "inconclusive, with 2 gaps",
        ),
        (
            good.clone(),
            "workers --emit-scenario abandoned.yaml/group.yaml",
            4,
            "failed",
            "failed: ",
        ),
    ] {
        let command = format!("doctor --nameserver {name_servers} --watch 0s --group {flags}");
        let run = kit.run(&command);
        assert!(
            run.exits(code).text.lines().last().unwrap().starts_with(last_line),
            "{}",
            run.text
        );
        assert_eq!(run.text.contains("no IPv4 address"), name_servers.contains(UNRESOLVABLE));
        let json: Value =
            serde_json::from_str(&kit.run(&format!("{command} --json")).exits(code).text).unwrap();
        assert_eq!((&json["verdict"], &json["exit_code"]), (&verdict.into(), &code.into()));
    }
}

#[test]
fn without_a_group_it_takes_a_topic_or_the_cluster() {
    let kit = Kit::new();
    let server = Server::start(kit.write("abandoned.yaml", ABANDONED), "--scenario abandoned.yaml");
    let doctor = format!("doctor --nameserver {} --watch 0s", server.address);
    for (flags, scope) in [("", "the cluster"), ("--topic orders", "topic orders")] {
        kit.run(&format!("{doctor} {flags}")).exits(3).says(&format!("0 groups of {scope}"));
    }
    let run = kit.run(&format!("{doctor} --message x,y z --message w --json"));
    let json: Value = serde_json::from_str(&run.exits(3).text).unwrap();
    assert_eq!(json["not_found"], serde_json::json!(["x", "y", "z", "w"]));
    kit.run(&format!("{doctor} --emit-scenario")).exits(2).says("--group");
    kit.run(&format!("{doctor} --message ,")).exits(2).says("1 to 1000 ids");
}

#[test]
fn a_list_without_a_usable_name_server_says_why() {
    let kit = Kit::new();
    for list in [";", "127.0.0.1:1,127.0.0.1:2"] {
        kit.run(&format!("doctor --nameserver {list} --group g")).exits(2).says("`;` between them");
    }
    kit.run(&format!("doctor --nameserver {UNRESOLVABLE} --group g"))
        .exits(4)
        .says("no IPv4 address");
}
