//! Groups as people run them: of several clients, in a namespace, or with two members in a process.

use serde_json::{Value, json};

use crate::kit::Kit;

const MUTANT: &str = "mutant:deals-queues-in-turn";

fn violations(result: &Value, clause: &str) -> Vec<Value> {
    let clauses = result["clauses"].as_array().unwrap().iter().filter(|it| it["id"] == clause);
    clauses.flat_map(|it| it["violations"].as_array().unwrap().clone()).collect()
}

#[test]
fn a_breach_names_its_member_its_client_and_the_member_that_it_wronged() {
    let (kit, name) = (Kit::new(), "mixed-members-share-queues");
    for (clients, guilty) in
        [(["reference", MUTANT], ["b", "d"]), ([MUTANT, "reference"], ["a", "c"])]
    {
        let flags = format!("--client {} --client {}", clients[0], clients[1]);
        let run = kit.ends(&format!("run {name} {flags}"), 1);
        run.says(&format!("repeat: hotfire run {name} {flags}\n"));
        let (results, result) = (kit.results(), kit.result(name));
        assert_eq!(results["clients"], json!(clients));
        let [one, other] = clients;
        assert_eq!(result["members"], json!({"a": one, "b": other, "c": one, "d": other}));
        let all = violations(&result, "rebalance-allocation");
        for it in &all {
            let member = it["consumer"].as_str().unwrap();
            assert!(guilty.contains(&member), "{it}");
            assert!(
                it["summary"].as_str().unwrap().contains(&format!("{member} ({MUTANT})")),
                "{it}"
            );
        }
        let names_victim = |it: &Value| {
            let victim =
                format!("falls to {} (reference)", it["other"].as_str().unwrap_or_default());
            it["summary"].as_str().unwrap().contains(&victim)
        };
        assert!(all.iter().any(names_victim), "{all:?}");
        let bugs = results["bugs"].as_array().unwrap();
        assert!(bugs.iter().any(|it| it["clients"] == json!([MUTANT])));
        assert!(bugs.iter().all(|it| it["clients"] == json!([MUTANT]) || it["clients"].is_null()));
    }
}

#[test]
fn a_member_whose_hash_misleads_the_broker_is_named_for_the_groups_loss() {
    let (kit, mutant) = (Kit::new(), "mutant:leaves-spaces-in-tags");
    let spaced = "{format: 1, name: spaced, topics: [orders],
        consumers: {a: {subscribe: {orders: x || y}}, b: {subscribe: {orders: x || y}}},
        steps: [start: a, wait: 5s, start: b, wait: 5s, restart: b, stop: a, wait: 1m, produce: {tag: y}]}";
    kit.write("spaced.yaml", spaced);
    kit.ends(&format!("run spaced.yaml --client reference --client {mutant}"), 1);
    let loss = violations(&kit.result("spaced"), "delivery-at-least-once").remove(0);
    assert_eq!((&loss["other"], &loss["clients"]), (&json!("b"), &json!([mutant])), "{loss}");
}

#[test]
fn a_version_that_is_behind_by_a_clocks_error_is_legal_and_by_a_unit_is_not() {
    let (kit, name) = (Kit::new(), "members-roll-over-to-new-tags");
    kit.ends(&format!("run {name} --client reference --client mutant:ignores-ack-index"), 0);
    let history = kit.read(&format!("hotfire-out/histories/{name}.jsonl"));
    for (version, code) in [("1804067", 0), ("1704067000000", 1)] {
        let old = r#""tags":"paid","version":"#;
        let edited = history.replace(&format!("{old}1704067"), &format!("{old}{version}"));
        assert_ne!(edited, history);
        let run = kit.write("edited.jsonl", edited).ends("check edited.jsonl", code);
        assert_eq!(run.text.contains("a (reference) gives its tags of orders"), code == 1);
    }
    let breach = violations(&kit.result(name), "subscription-register").remove(0);
    assert_eq!((&breach["other"], &breach["clients"]), (&json!("b"), &json!(["reference"])));
}

#[test]
fn a_replay_brings_every_client() {
    let (kit, name) = (Kit::new(), "mixed-members-keep-default-ids");
    let flags = format!("--client reference --client {MUTANT}");
    kit.run(&format!("run {name} {flags} --out first")).exits(1);
    kit.write("alone.jsonl", kit.read(&format!("first/histories/{name}.jsonl")));
    for target in ["first", "alone.jsonl"] {
        kit.ends(&format!("replay {target}"), 1).says(&flags);
        assert_eq!(kit.result(name)["members"]["b"], MUTANT);
    }
    kit.ends("check alone.jsonl", 1).says(&format!("b ({MUTANT})"));

    let foreign =
        kit.read("alone.jsonl").replacen(&format!("\"{MUTANT}\""), "\"exec:./foreign\"", 1);
    kit.write("foreign.jsonl", foreign).run("replay foreign.jsonl").exits(2).says("only from you");
}

#[test]
fn a_client_that_no_process_takes_is_told() {
    let kit = Kit::new();
    kit.write("small.yaml", crate::kit::SMALL);
    let run = kit.ends(&format!("run small.yaml --client reference --client {MUTANT}"), 0);
    run.says(&format!("no process was left for {MUTANT}"));
}

#[test]
fn what_several_clients_cannot_share_is_refused() {
    let kit = Kit::new();
    for (command, cause) in [
        ("certify --client reference --client reference", "takes one --client"),
        ("bisect core --among 1,2 --client java --client go", "takes one --client"),
        ("run mixed --client java:5.5.0 --client go:v2.1.2 --build-flag -race", "every driver"),
        ("run mixed --client reference --client go:v2.1.2 --broker sim", "cannot be simulated"),
        (&format!("run mixed{}", " --client reference".repeat(9)), "at most 8 clients"),
    ] {
        kit.run(command).exits(2).says(cause);
    }
}

#[test]
fn what_hits_a_process_hits_both_its_members_of_one_group() {
    let kit = Kit::new();
    let scenario = |instance: &str| {
        format!(
            "{{format: 1, name: pair, topics: {{orders: {{queues: 2}}}}, proves: [rebalance-client-id],
              consumers: {{a: {{process: app, instance: {instance}}}, b: {{process: app, instance: {instance}}}}},
              steps: [launch: [a, b], produce: {{count: 100, every: 4s}}, wait: 30s, partition: a, wait: 150s,
                      heal, wait: 1m, pause: b, wait: 80s, unpause: a, wait: 1m, kill: b, start: a]}}"
        )
    };
    kit.write("pair.yaml", scenario("default")).ends("run pair.yaml --strict", 0);
    let history = kit.read("hotfire-out/histories/pair.jsonl");
    for change in ["partitioned", "paused", "killed"] {
        for process in ["app", "app/b"] {
            let event = format!(r#""process":"{process}","change":"{change}""#);
            assert!(history.contains(&event), "{event}");
        }
    }
    kit.ends("run pair.yaml --client mutant:default-client-id-is-constant", 1)
        .says("a and b both call");
    kit.write("pair.yaml", scenario("same"))
        .run("run pair.yaml")
        .exits(2)
        .says("has an `instance`");
}

#[test]
fn a_namespace_is_the_whole_scenarios_and_no_vendor_setting() {
    let kit = Kit::new();
    let odd =
        format!("{}consumers: {{a: {{settings: {{namespace: dev}}}}, b: {{}}}}", crate::kit::SMALL);
    kit.write("odd.yaml", odd).run("run odd.yaml").exits(2).says("differ in their `namespace`");
    for flags in ["go:v2.1.2 --set vendor.Namespace=dev", "java:4.9.8 --set vendor.namespace=dev"] {
        kit.run(&format!("run core --client {flags}")).exits(2).says("--set namespace=NAME");
    }
    let names = "retries-run-out-without-send-backs pop-failure-climbs-the-delays grpc-simple-acks";
    kit.ends(&format!("run {names} --set namespace=dev --strict"), 0).says("2 passed");
    assert_eq!(kit.result("grpc-simple-acks")["verdict"], "skipped");
}

#[test]
#[ignore = "needs a JDK, Maven and Go"]
fn live_java_and_go_share_a_group_and_go_is_blamed_for_its_versions() {
    let (kit, flags) = (Kit::new(), "--client java:5.5.0 --client go:v2.1.2");
    kit.ends(
        &format!(
            "run mixed-members-share-a-namespace mixed-processes-hold-more-than-a-consumer {flags}"
        ),
        0,
    );
    kit.ends(&format!("run mixed-upgrade-adds-a-tag {flags}"), 1).says("version-on-other-scale");
    assert_eq!(kit.results()["bugs"][0]["clients"], json!(["go:v2.1.2"]));
}
