//! Certificates, known failures, and the comparison of clients.

use serde_json::Value;

use crate::kit::{BROKEN, Kit, SMALL};

#[test]
fn known_failures_keep_a_run_green_until_they_are_mended() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL);
    kit.run(&format!("run small.yaml {BROKEN} --write-expect known.yaml")).exits(1);
    kit.run(&format!("run small.yaml {BROKEN} --expect known.yaml")).exits(0).says("known failure");
    kit.run("run small.yaml --expect known.yaml").exits(1).says("but it passed");
    kit.write(
        "flaky.yaml",
        kit.read("known.yaml").replace("    reason:", "    flaky: true\n    reason:"),
    );
    kit.run("run small.yaml --expect flaky.yaml").exits(0);
}

#[test]
fn a_known_failure_excuses_no_other_scenario() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).write("other.yaml", SMALL.replace("small", "other"));
    kit.run(&format!("run small.yaml {BROKEN} --write-expect known.yaml")).exits(1);
    let both = kit.run(&format!("run small.yaml other.yaml {BROKEN} --expect known.yaml"));
    both.exits(1).says("1 failed, 1 passed");
}

#[test]
fn an_entry_that_matches_nothing_fails_the_run() {
    let kit = Kit::new();
    let entry = "{clause: offset-no-pass, scenarios: [smal], reason: a typo, flaky: true}";
    kit.write("small.yaml", SMALL).write("known.yaml", format!("format: 1\nfailures: [{entry}]"));
    kit.run("run small.yaml --expect known.yaml").exits(1).says("did you mean `small`");
}

#[test]
fn an_inconclusive_scenario_can_be_excused_but_is_no_pass() {
    let kit = Kit::new();
    kit.write(
        "all/idle.yaml",
        SMALL.replace("small", "idle").replace("offset-no-pass", "expiry-bound"),
    );
    kit.write("all/small.yaml", SMALL).run("run all --write-expect known.yaml").exits(3);
    kit.run("run all --expect known.yaml").exits(0).says("1 skipped, 1 passed");
}

#[test]
fn merging_two_clients_gives_a_grid() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --out sound").exits(0);
    kit.run(&format!("run small.yaml {BROKEN} --out broken")).exits(1);
    kit.run("merge sound broken").exits(1);
    let grid = kit.read("hotfire-out/grid.md");
    assert!(grid.contains("| `offset-no-pass` | MUST | **fail** | pass |"), "{grid}");
    let results = kit.results();
    let histories = [0, 1].map(|index| results["scenarios"][index]["history"].as_str().unwrap());
    let [broken, sound] = histories.map(|file| kit.read(&format!("hotfire-out/{file}")));
    assert_ne!(broken, sound);
}

#[test]
fn the_reference_consumer_is_complete_in_every_profile_and_no_shard_alone_is() {
    let kit = Kit::new();
    let coverage = |out: &str| -> Vec<_> {
        let certificate = kit.json(&format!("{out}/certificate.json"));
        certificate["profiles"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["coverage"].clone())
            .collect()
    };
    kit.run("certify --strict --shard 1/2 --out shards/1").exits(0);
    kit.run("certify --strict --shard 2/2 --out shards/2").exits(0);
    assert_eq!(coverage("shards/1"), ["partial"; 8]);
    kit.run("merge shards").exits(0);
    assert_eq!(
        coverage("hotfire-out"),
        ["complete"; 8],
        "{}",
        kit.read("hotfire-out/certificate.md")
    );
    assert!(kit.read("hotfire-out/certificate.md").contains("    hotfire certify --strict\n"));

    let results = kit.results();
    let scenarios = results["scenarios"].as_array().unwrap();
    for (limit, clause) in [("count", "flow-count"), ("size", "flow-size"), ("span", "flow-span")] {
        let has_limit = |it: &&Value| {
            it["name"].as_str().unwrap().split('-').skip(1).any(|word| word == limit)
                && it["name"].as_str().unwrap().starts_with("combo-")
                && it["proves"].as_array().unwrap().contains(&clause.into())
        };
        let limited: Vec<_> = scenarios.iter().filter(has_limit).collect();
        assert!(limited.len() > 15, "{limit}");
        for scenario in limited {
            let mut clauses = scenario["clauses"].as_array().unwrap().iter();
            let found = clauses.find(|it| it["id"] == clause && it["level"] == "should").unwrap();
            assert!(found["hits"].as_u64().unwrap() >= 2, "{} fills its limit", scenario["name"]);
        }
    }
    for prefix in ["combo-orderly-", "case-"] {
        let is_such = |it: &&Value| it["name"].as_str().unwrap().starts_with(prefix);
        let scenario = scenarios.iter().find(is_such).unwrap();
        let repeat = scenario["repeat"].as_str().unwrap().strip_prefix("hotfire ").unwrap();
        kit.run(&format!("{repeat} --out alone")).exits(0);
        let history = |out| kit.read(&format!("{out}/{}", scenario["history"].as_str().unwrap()));
        assert!(history("alone") == history("hotfire-out"), "{repeat}");
    }
}

#[test]
fn a_quick_certification_has_a_hit_on_every_clause_and_level_and_is_partial() {
    let kit = Kit::new();
    let run = kit.run("certify --quick --strict");
    assert!(!run.exits(0).text.contains("never exercised"), "{}", run.text);
    let certificate = kit.json("hotfire-out/certificate.json");
    for clause in certificate["clauses"].as_array().unwrap() {
        assert_eq!(clause["status"], "pass", "{clause}");
    }
    assert_eq!(certificate["profiles"][0]["coverage"], "partial");
    assert_eq!(certificate["command"], "hotfire certify --quick --strict");
}

#[test]
fn a_run_names_the_must_parts_that_it_never_exercised() {
    let kit = Kit::new();
    let note = |scenarios: &str| {
        let text = kit.run(&format!("run {scenarios}")).exits(0).text.clone();
        text.split_once("never exercised the MUST part of").unwrap().1.to_owned()
    };
    let without = note("listener-throws empty-body-arrives");
    assert!(without.contains("expiry-send-back-fails") && !without.contains("offset-no-pass"));
    assert!(!note("listener-throws sweep-is-refused").contains("expiry-send-back-fails"));
}

#[test]
fn a_seed_gives_a_scenario_another_schedule_and_always_the_same_one() {
    let kit = Kit::new();
    let events = |scenario: &str, flags: &str| {
        kit.write("small.yaml", scenario).run(&format!("run small.yaml --strict {flags}")).exits(0);
        let history = kit.read("hotfire-out/histories/small.jsonl");
        history.split_once('\n').unwrap().1.to_owned()
    };
    let [even, seven, eight] = ["", "--seed 7", "--seed 8"].map(|flags| events(SMALL, flags));
    assert!(even != seven && seven != eight);
    assert!(seven == events(SMALL, "--seed 7"));
    assert!(seven == events(&format!("{SMALL}\njitter: 7\n"), "--seed 8"));
}

#[test]
fn a_combination_is_explained_and_a_wrong_name_is_refused() {
    let kit = Kit::new();
    kit.run("explain combo-orderly-size").exits(0).says("queue_max_size: 1MiB");
    kit.run("run combo-orderly-expires").exits(2).says("its calls do not expire");
    kit.run("run combo-size --set max_threads=2").exits(2).says("with what --set says");
}

#[test]
fn a_profile_can_be_certified_alone() {
    let kit = Kit::new();
    kit.run("certify --profile pop").exits(0);
    let profiles = &kit.json("hotfire-out/certificate.json")["profiles"];
    assert_eq!(profiles.as_array().unwrap().len(), 1);
    assert_eq!([&profiles[0]["name"], &profiles[0]["coverage"]], ["pop", "complete"]);
    assert!(kit.read("hotfire-out/certificate.md").contains("    hotfire certify --profile pop\n"));
}

#[test]
fn a_known_failure_stays_a_failure_on_the_certificate() {
    let kit = Kit::new();
    kit.run(&format!("certify {BROKEN} --quick --shard 1/2 --write-expect known.yaml")).exits(1);
    kit.run(&format!("certify {BROKEN} --quick --shard 1/2 --expect known.yaml")).exits(0);
    let certificate = kit.read("hotfire-out/certificate.md");
    assert!(certificate.contains("| `offset-no-pass` | core | **fail** |"), "{certificate}");
}

#[test]
fn coverage_is_refused_where_it_cannot_be_measured() {
    let kit = Kit::new();
    kit.run("certify --coverage").exits(2).says("measures `java:` and `go:` clients");
    kit.run("certify --coverage --client go:v2.1.2 --shard 1/2").exits(2).says("--shard");
}

#[test]
#[ignore = "needs a JDK, Maven and Go"]
fn live_coverage_tells_the_lines_that_ran_from_those_that_never_did() {
    for (client, file) in [("java:5.5.0", "ProcessQueue.java"), ("go:v2.1.2", "process_queue.go")] {
        let kit = Kit::new();
        kit.run(&format!(
            "certify --quick --profile flow-control,orderly --coverage --client {client}"
        ))
        .says("consumer code");
        let coverage = kit.json("hotfire-out/certificate.json")["coverage"].clone();
        let [covered, total] = ["covered", "total"].map(|key| coverage[key].as_u64().unwrap());
        assert!(total / 3 < covered && covered < total, "{coverage}");
        kit.read("hotfire-out/certificate.md").split_once(&file.replace('_', "\\_")).unwrap();
    }
}
