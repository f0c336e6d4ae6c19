//! Verdicts, exit codes, and runs that repeat, split or are cut off.

use crate::kit::{BROKEN, Kit, SMALL, repository};

#[test]
fn two_processes_write_the_same_histories() {
    let kit = Kit::new();
    kit.run("run core faults --seed 7 --jobs 1 --out one").exits(0);
    kit.run("run faults core --seed 7 --jobs 3 --out two").exits(0);
    for scenario in kit.json("one/results.json")["scenarios"].as_array().unwrap() {
        let history = scenario["history"].as_str().unwrap();
        let [one, two] = ["one", "two"].map(|out| kit.read(&format!("{out}/{history}")));
        assert!(one == two, "{history} differs");
    }
}

#[test]
fn a_saved_history_gets_the_same_judgement() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run(&format!("run small.yaml {BROKEN}")).exits(1);
    kit.run("check hotfire-out/histories/small.jsonl --out again").exits(1);
    let [first, again] = [kit.results(), kit.json("again/results.json")];
    assert_eq!(first["scenarios"][0]["clauses"], again["scenarios"][0]["clauses"]);
}

#[test]
fn a_cut_off_history_is_judged_and_never_passes() {
    let kit = Kit::new();
    for (client, code) in [("", 3), (BROKEN, 1)] {
        kit.write("small.yaml", SMALL).run(&format!("run small.yaml {client}"));
        let history = kit.read("hotfire-out/histories/small.jsonl");
        kit.write("cut.jsonl", &history[..history.len() - 10]).run("check cut.jsonl").exits(code);
    }
}

#[test]
fn a_known_failure_does_not_make_a_cut_off_history_pass() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL)
        .run(&format!("run small.yaml {BROKEN} --write-expect known.yaml"));
    let history = kit.read("hotfire-out/histories/small.jsonl");
    kit.write("cut.jsonl", &history[..history.len() - 10]);
    kit.run("check cut.jsonl --expect known.yaml").exits(3).says("known failure of offset-no-pass");
}

#[test]
fn a_sound_history_is_inconclusive_wherever_it_is_cut() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL.replace(": a", ": 甲")).run("run small.yaml").exits(0);
    let history = kit.read("hotfire-out/histories/small.jsonl");
    let within_a_character = history.rfind('甲').unwrap() + 1;
    let cuts = (history.find('\n').unwrap()..history.len() - 1).step_by(997);
    for cut in cuts.chain([within_a_character]) {
        kit.write("cut.jsonl", &history.as_bytes()[..cut]).run("check cut.jsonl").exits(3);
    }
}

#[test]
fn what_did_not_happen_is_inconclusive() {
    let kit = Kit::new();
    kit.write("idle.yaml", SMALL.replace("offset-no-pass", "expiry-bound"));
    kit.run("run idle.yaml").exits(3).says("inconclusive[expiry-bound]");
    kit.write("dud.yaml", format!("{SMALL}  - fault: {{request: lock, do: cut}}\n"));
    kit.run("run dud.yaml").exits(3).says("step 4 never fired: `fault: {request: lock, do: cut}`");
}

#[test]
fn a_scenario_can_expect_a_breach() {
    let kit = Kit::new();
    kit.write("small.yaml", format!("{SMALL}expect: {{breaches: [offset-no-pass]}}\n"));
    kit.run(&format!("run small.yaml {BROKEN}")).exits(0).says("expected[offset-no-pass]");
    kit.run("run small.yaml").exits(1).says("expected breach of offset-no-pass did not happen");
}

#[test]
fn a_setting_from_the_command_line_reaches_the_consumer() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --set pullBatchSize=2").exits(0);
    assert!(kit.read("hotfire-out/histories/small.jsonl").contains("\"max_messages\":2"));
}

#[test]
fn a_run_in_which_everything_is_skipped_is_inconclusive() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL.replace("30s", "5h"));
    kit.run("run small.yaml --broker model --max-wall 1s").exits(3).says("--max-wall");
    assert_eq!(kit.results()["scenarios"][0]["verdict"], "skipped");
}

#[test]
fn shards_merge_into_the_whole_run() {
    let kit = Kit::new();
    let judged = |out: &str| {
        let results = kit.json(&format!("{out}/results.json"));
        let mut all = results["scenarios"].as_array().unwrap().clone();
        all.iter_mut().for_each(|scenario| scenario["wall_ms"] = 0.into());
        all
    };
    kit.run("run core --out whole").exits(0);
    kit.run("run core --shard 1/2 --out shards/1").exits(0);
    kit.run("merge shards --out half").exits(3).says("only 1 of 2 shards");
    kit.run("run core --shard 2/2 --out shards/2").exits(0);
    kit.run("merge shards --out merged").exits(0);
    assert_eq!(judged("merged"), judged("whole"));
    let history = "histories/retries-then-dead-letters.jsonl";
    assert_eq!(kit.read(&format!("merged/{history}")), kit.read(&format!("whole/{history}")));
    kit.run("merge shards/1 whole").exits(2).says("too, of the same client");
}

fn false_alarm(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("fixtures/false-alarms/{name}.yaml"))).unwrap()
}

#[test]
fn records_that_look_alike_do_not_hide_a_breach() {
    let kit = Kit::new();
    for name in ["copies-share-offsets-on-two-brokers", "retries-look-alike-on-two-brokers"] {
        kit.write("twins.yaml", false_alarm(name));
        for mutant in ["commits-pull-position", "only-logs-failed-send-back"] {
            let run = kit.run(&format!("run twins.yaml --client mutant:{mutant}"));
            run.exits(1).says("error[offset-no-pass]").says("committed past message 0 (");
        }
    }
}

#[test]
fn a_record_that_is_not_sent_again_excuses_no_other() {
    let scenario = false_alarm("repeated-pull-meets-new-filter")
        .replace("produce: {}", "produce: {}\n  - produce: {tag: Aa}");
    let kit = Kit::new();
    kit.write("two.yaml", scenario + "listener: [{messages: 1, takes: 20s}]\n");
    kit.run("run two.yaml --strict").exits(0);
    let run = kit.run("run two.yaml --client mutant:commits-pull-position");
    run.exits(1).says("committed past message 1 (");
    assert!(!run.text.contains("committed past message 0"), "{}", run.text);
}

#[test]
fn a_send_back_to_an_old_address_is_a_must_once_it_strands_the_message() {
    let kit = Kit::new();
    let run = |mutant| kit.run(&format!("run sweep-meets-moved-broker --client mutant:{mutant}"));
    run("sends-back-to-store-host").exits(0).says("warning[timer-route]");
    run("has-only-store-host").exits(1).says("error[timer-route]").says("MUST: When a topic gains");
}
