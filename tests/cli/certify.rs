//! Certificates, known failures, and the comparison of clients.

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
    assert_eq!(coverage("shards/1"), ["partial"; 6]);
    kit.run("merge shards").exits(0);
    assert_eq!(
        coverage("hotfire-out"),
        ["complete"; 6],
        "{}",
        kit.read("hotfire-out/certificate.md")
    );
    assert!(kit.read("hotfire-out/certificate.md").contains("    hotfire certify --strict\n"));
}

#[test]
fn a_known_failure_stays_a_failure_on_the_certificate() {
    let kit = Kit::new();
    kit.run(&format!("certify {BROKEN} --shard 1/8 --write-expect known.yaml")).exits(1);
    kit.run(&format!("certify {BROKEN} --shard 1/8 --expect known.yaml")).exits(0);
    let certificate = kit.read("hotfire-out/certificate.md");
    assert!(certificate.contains("| `offset-no-pass` | core | **fail** |"), "{certificate}");
}
