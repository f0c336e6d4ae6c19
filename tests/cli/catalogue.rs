//! Clauses, scenarios, mutants and the manual agree with each other.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::kit::{Kit, list, repository};

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    values.into_iter().map(|value| value.as_str().unwrap().to_owned()).collect()
}

fn clause_ids() -> BTreeSet<String> {
    texts(list("clauses").iter().map(|clause| &clause["id"]))
}

#[test]
fn every_clause_is_broken_by_some_mutant() {
    assert_eq!(texts(list("mutants").iter().map(|mutant| &mutant["breaks"])), clause_ids());
}

#[test]
fn every_clause_is_proved_by_some_scenario() {
    let scenarios = list("scenarios");
    assert_eq!(
        texts(scenarios.iter().flat_map(|it| it["proves"].as_array().unwrap())),
        clause_ids()
    );
}

#[test]
fn every_snapshot_is_a_mutants() {
    let mutants = texts(list("mutants").iter().map(|mutant| &mutant["name"]));
    for file in fs::read_dir(repository("snapshots")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(name.strip_suffix(".snap").is_none_or(|it| mutants.contains(it)), "{name}");
    }
}

#[test]
fn explain_gives_the_rule_and_what_tests_it() {
    let kit = Kit::new();
    let explained = kit.run("explain expiry-bound");
    explained.exits(0).says("16").says("sweep-sends-back-at-most-16").says("mutant:");
    let scenario = kit.run("explain sweep-sends-back-at-most-16");
    kit.write("copy.yaml", &scenario.exits(0).text).run("run copy.yaml").exits(0);
}

const CONTRACT_INTRODUCTION: &str = "\
# The consumer contract

What a RocketMQ consumer owes its user. [Leases](leases.md) says which clauses are for those that ack.
A MUST breach loses or strands data, or breaks a documented promise. A SHOULD part is the Java
client's behaviour, from which another client may differ. `hotfire explain CLAUSE` adds the scenarios
that prove a clause and the mutants that break it.

This page is generated from `hotfire list clauses --json`. To refresh it, run the tests with
`HOTFIRE_BLESS=1`.
";

#[test]
fn the_contracts_page_is_current() {
    let mut page = CONTRACT_INTRODUCTION.to_owned();
    for family in list("clauses").chunk_by(|a, b| a["family"] == b["family"]) {
        page += &format!("\n## {}\n", family[0]["family"].as_str().unwrap());
        for clause in family {
            let [id, title, profile] =
                ["id", "title", "profile"].map(|it| clause[it].as_str().unwrap());
            page += &format!("\n### `{id}`\n\n{title} (profile: {profile})\n\n");
            let legal = clause["legal"].as_array().unwrap().iter().map(|it| ("Legal", it));
            let rules = [("**MUST**", &clause["must"]), ("**SHOULD**", &clause["should"])];
            for (label, text) in rules.into_iter().chain(legal) {
                page.extend(text.as_str().map(|text| format!("- {label}: {text}\n")));
            }
        }
    }
    let file = repository("docs/contract.md");
    if std::env::var_os("HOTFIRE_BLESS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "run this test with HOTFIRE_BLESS=1");
}

/// The fenced blocks of a page that are in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|it| it.strip_prefix(&format!("{language}\n"))).map(String::from).collect()
}

#[test]
fn the_manuals_scenarios_pass() {
    let pages = ["scenarios", "tutorial", "leases", "failover"].map(|it| format!("docs/{it}.md"));
    for page in pages.iter().map(String::as_str).chain(["README.md"]) {
        let mut scenarios = blocks(page, "yaml");
        scenarios.retain(|block| block.starts_with("format: 1"));
        assert!(!scenarios.is_empty(), "{page}");
        for scenario in scenarios {
            Kit::new().write("it.yaml", scenario).run("run it.yaml --strict").exits(0);
        }
    }
}

#[test]
fn the_readmes_failure_is_what_its_command_prints() {
    let session = blocks("README.md", "console").remove(0);
    let (command, shown) = session.split_once('\n').unwrap();
    Kit::new().run(command.strip_prefix("$ hotfire ").unwrap()).exits(1).says(shown);
}

#[test]
fn the_grammars_page_names_every_key() {
    fn keys(schema: &Value, found: &mut BTreeSet<String>) {
        let properties = schema["properties"].as_object().filter(|_| schema["type"] == "object");
        found.extend(properties.into_iter().flat_map(|it| it.keys().cloned()));
        let objects = schema.as_object().into_iter().flat_map(|object| object.values());
        objects.chain(schema.as_array().into_iter().flatten()).for_each(|it| keys(it, found));
    }
    let mut all = BTreeSet::new();
    keys(&serde_json::from_str(&Kit::new().run("schema scenario").text).unwrap(), &mut all);
    assert!(all.contains("restart_in_process"));
    let page = fs::read_to_string(repository("docs/scenarios.md")).unwrap();
    all.retain(|key| !page.contains(&format!("`{key}`")) && !page.contains(&format!("`{key}:")));
    assert!(all.is_empty(), "{all:?}");
}

#[test]
fn completions_and_the_drivers_schema_are_printed() {
    let kit = Kit::new();
    kit.run("completions bash").exits(0).says("--max-wall");
    kit.run("schema driver").exits(0).says("\"delivery\"");
}
