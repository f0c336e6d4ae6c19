//! `explore` and `replay`.

use serde_json::Value;

use crate::kit::{BROKEN, Kit};

const RESULTS: &str = "hotfire-out/results.json";

/// The only failure of an exploration that stops at its first.
fn first_failure(kit: &Kit, flags: &str) -> Value {
    kit.run(&format!("explore {BROKEN} --strict --seed 1 --cases 500 --shrink-for 10m {flags}"))
        .exits(1);
    let results = kit.results();
    assert_eq!(results["scenarios"].as_array().unwrap().len(), 1);
    results["scenarios"][0].clone()
}

fn path(result: &Value, key: &str) -> String {
    format!("hotfire-out/{}", result[key].as_str().unwrap())
}

#[test]
fn the_reference_consumer_passes_and_the_summary_says_what_was_reached() {
    let kit = Kit::new();
    kit.run("explore --strict --seed 1 --cases 40").exits(0).says("Never reached");
    let results = kit.results();
    assert_eq!(results["scenarios"], Value::Array(Vec::new()));
    assert_eq!(results["explored"]["cases"], 40);
    assert!(results["explored"]["hits"]["offset-no-pass"].as_u64().unwrap() > 0);
    assert!(results["explored"]["faults"]["send_back"]["answer"].as_u64().unwrap() > 0);
}

#[test]
fn a_reproduction_is_small_and_replays_byte_for_byte_in_another_process() {
    let kit = Kit::new();
    let failure = first_failure(&kit, "");
    let (file, history) = (path(&failure, "reproduction"), path(&failure, "history"));
    assert!(kit.read(&file).lines().count() <= 20, "{}", kit.read(&file));

    kit.run(&format!("replay {file} {BROKEN} --out again")).exits(1).says("error[offset-no-pass]");
    assert_eq!(kit.read(&history.replace("hotfire-out", "again")), kit.read(&history));
    assert_eq!(kit.json("again/results.json")["scenarios"][0]["clauses"], failure["clauses"]);

    kit.run(&format!("run {file} {BROKEN} --out ordinary")).exits(1);
    kit.run(&format!("replay {file} --client reference --strict --out mended")).exits(0);
}

#[test]
fn a_seed_brings_its_case_back_and_shrinks_to_the_same_file() {
    let kit = Kit::new();
    let failure = first_failure(&kit, "");
    let (seed, file) = (&failure["seed"], failure["reproduction"].as_str().unwrap());
    kit.run(&format!("replay {seed} {BROKEN} --shrink --shrink-for 10m --out again")).exits(1);
    assert_eq!(kit.read(&format!("again/{file}")), kit.read(&format!("hotfire-out/{file}")));
}

#[test]
fn the_number_of_jobs_does_not_change_what_is_found() {
    let found = ["--jobs 1", "--jobs 4"].map(|jobs| {
        let kit = Kit::new();
        let failure = first_failure(&kit, jobs);
        (kit.read(&path(&failure, "history")), kit.results()["explored"]["cases"].clone())
    });
    assert_eq!(found[0], found[1]);
}

#[test]
fn saved_failures_are_tried_first() {
    let kit = Kit::new();
    let failure = first_failure(&kit, "");
    kit.write("hotfire-out/reproductions/broken.yaml", "format: [");
    kit.run(&format!("explore {BROKEN} --seed 2")).exits(1).says("broken.yaml");
    assert_eq!(kit.results()["scenarios"][0]["seed"], failure["seed"]);
    assert_eq!(kit.results()["explored"]["cases"], 0);
    kit.run("explore --seed 2 --cases 3").exits(0);
}

#[test]
fn four_shards_merged_equal_one_run() {
    let kit = Kit::new();
    let explore = format!("explore {BROKEN} --seed 3 --cases 62 --keep-going --max-shrunk 0");
    kit.run(&explore).exits(1).says("offset-no-pass (MUST)");
    for shard in 1..=4 {
        kit.run(&format!("{explore} --shard {shard}/4 --out shards/{shard}"));
    }
    kit.run("merge shards --out whole").exits(1).says("62 cases explored");

    let essence = |file: &str| {
        let mut results = kit.json(file);
        results["explored"]["wall_ms"].take();
        let cases = results["scenarios"].as_array().unwrap().iter();
        let cases =
            cases.map(|it| [&it["seed"], &it["reproduction"], &it["clauses"]].map(Value::clone));
        (cases.collect::<Vec<_>>(), results["explored"].take())
    };
    assert!(essence(RESULTS).0.len() > 1);
    assert_eq!(essence("whole/results.json"), essence(RESULTS));
}

#[test]
fn keep_going_shrinks_a_few_and_lists_the_rest() {
    let kit = Kit::new();
    kit.run(&format!("explore {BROKEN} --seed 3 --cases 62 --keep-going --max-shrunk 1")).exits(1);
    let results = kit.results();
    let cases = results["scenarios"].as_array().unwrap();
    let shrunk = cases.iter().filter(|it| it.get("shrinking").is_some()).count();
    assert!((1..=results["explored"]["symptoms"].as_array().unwrap().len()).contains(&shrunk));
    assert!(shrunk < cases.len());
    assert!(cases.iter().all(|it| kit.path(&path(it, "reproduction")).exists()));
}

#[test]
fn a_known_failure_does_not_stop_an_exploration() {
    let kit = Kit::new();
    let explore = "explore --client mutant:pulls-carry-no-commit --strict --seed 1 --cases 10";
    kit.run(explore).exits(1);
    kit.write("known.yaml", "format: 1\nfailures: [{clause: offset-channels, reason: known}]");
    kit.run(&format!("{explore} --expect known.yaml")).exits(0).says("10 cases explored");
}

#[test]
fn from_and_set_pin_a_case() {
    let kit = Kit::new();
    let ours = "topics: {payments: {queues: 6}}\nconsumer: {threads: 7";
    kit.write("ours.yaml", format!("format: 1\nname: ours\n{ours}}}\nsteps: []"));
    let pins = "--from ours.yaml --set batch_size=5";
    kit.run(&format!("replay 11 --print {pins}"))
        .exits(0)
        .says(&format!("{ours}, batch_size: 5}}"));
    kit.run(&format!("explore --strict --seed 1 --cases 5 {pins}")).exits(0);
}

#[test]
fn a_should_breach_fails_an_exploration_which_goes_on_to_find_all_that_strict_finds() {
    let kit = Kit::new();
    let explore =
        "explore --client mutant:pulls-carry-no-commit --seed 1 --cases 24 --max-shrunk 1";
    kit.run(&format!("{explore} --strict --keep-going --out strict")).exits(1);
    kit.ends(explore, 1).says("offset-channels (SHOULD)").says("24 cases explored");
    let results = kit.results();
    let symptoms = &results["explored"]["symptoms"];
    assert_eq!(*symptoms, kit.json("strict/results.json")["explored"]["symptoms"]);
    let cases = results["scenarios"].as_array().unwrap();
    let (shrunk, listed): (Vec<_>, Vec<_>) =
        cases.iter().partition(|it| it["shrinking"].is_object());
    for case in [shrunk[0], listed[0]] {
        kit.ends(case["repeat"].as_str().unwrap().strip_prefix("hotfire ").unwrap(), 1);
    }
}

#[test]
fn a_loss_that_the_users_settings_cause_fails_with_a_reproduction() {
    let kit = Kit::new();
    let ours = "format: 1\nname: ours\ntopics: {orders: {queues: 2}}\nsteps: []\n\
                consumers: {x: {subscribe: {orders: a}}, y: {subscribe: {orders: b}}}\n";
    let explore = "explore --from ours.yaml --seed 1 --cases 12";
    kit.write("ours.yaml", ours).ends(explore, 1).says("error[tags-differ]");
    let failure = kit.results()["scenarios"][0].clone();
    assert!(failure["shrinking"].is_object());
    kit.ends(&format!("replay {}", path(&failure, "reproduction")), 1).says("error[tags-differ]");

    kit.write("ours.yaml", format!("{ours}expect: {{diagnoses: [tags-differ]}}"));
    kit.run(&format!("{explore} --out declared")).exits(0);
    kit.write(
        "ours.yaml",
        "{format: 1, name: x, topics: {o: {queues: 3, read_queues: 1}}, steps: []}",
    );
    kit.run(&format!("{explore} --max-shrunk 0 --out unread"))
        .exits(1)
        .says("error[unread-queues]");
}

#[test]
fn the_clauses_of_an_exploration_are_those_of_all_its_cases() {
    let kit = Kit::new();
    kit.run("explore --seed 1 --cases 8 --out sound").exits(0);
    kit.run(&format!(
        "explore {BROKEN} --seed 3 --cases 30 --keep-going --max-shrunk 0 --out broken"
    ));
    kit.run("merge broken sound").exits(1);
    for (out, column, of) in
        [("sound", 0, "sound"), ("broken", 0, "broken"), ("hotfire-out", 1, "sound")]
    {
        let page = kit.read(&format!("{out}/report.html"));
        let data = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
        let data: Value = serde_json::from_str(data).unwrap();
        let hits = kit.json(&format!("{of}/results.json"))["explored"]["hits"].take();
        for (id, hits) in hits.as_object().unwrap() {
            let rows = data["grid"]["rows"].as_array().unwrap().iter().filter(|it| it["id"] == *id);
            let cells: Vec<_> = rows.map(|row| &row["cells"][column]).collect();
            assert_eq!(*hits, cells.iter().map(|it| it["hits"].as_u64().unwrap()).sum::<u64>());
            assert_eq!(*hits == 0, cells.iter().all(|it| it["status"] == "unexercised"), "{id}");
        }
    }
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let kit = Kit::new();
    kit.run("explore --cases 0").exits(2);
    kit.run("explore --for 10").exits(2).says("has no unit");
    kit.run("explore --from absent.yaml").exits(2).says("absent.yaml");
    kit.run("explore --set max_threads=2").exits(2).says("below `threads`");
    kit.run("replay absent.yaml").exits(2).says("absent.yaml");
    assert!(!kit.path(RESULTS).exists());
}

#[test]
fn from_a_foreign_file_shows_a_scenario_that_it_takes() {
    let kit = Kit::new();
    kit.write("broker.conf", "brokerName=broker-a\nmessageDelayLevel=1s 7s\n");
    kit.write("application.yml", "rocketmq:\n  consumer: {group: billing, secret-key: hush}\n");
    for (file, what, taken) in [
        ("broker.conf", "a broker's configuration", "1s 7s"),
        ("application.yml", "Spring", "billing"),
    ] {
        let run = kit.run(&format!("explore --from {file}"));
        assert!(!run.exits(2).says(what).text.contains("hush"));
        let shown = run.text.split_once("\n\n").unwrap().1.split_once("\nhelp:").unwrap().0;
        assert!(shown.contains(taken), "{shown}");
        kit.write("shown.yaml", shown).run("explore --from shown.yaml --cases 2 --seed 1").exits(0);
    }
}
