//! Every command that the READMEs show is run, and prints what they say.

use std::fs;

use crate::kit::{Kit, repository};
use crate::serve::Server;

/// What `.ci/run` does in place of the commands that build hotfire.
const BUILDS: [(&str, &str); 2] = [
    ("cargo install --locked --path .", "scripts/check-install"),
    ("scripts/test", "scripts/test"),
];
const NAME_SERVER: &str = "127.0.0.1:9876";

fn read(file: &str) -> String {
    fs::read_to_string(repository(file)).unwrap()
}

fn blocks(file: &str, language: &str) -> Vec<String> {
    let (text, opening) = (read(file), format!("{language}\n"));
    text.split("```").filter_map(|block| block.strip_prefix(&opening)).map(Into::into).collect()
}

/// The lines of the shell blocks, without their comments.
fn commands(file: &str) -> Vec<String> {
    let lines = blocks(file, "sh").concat();
    lines.lines().map(|line| line.split('#').next().unwrap().trim().into()).collect()
}

fn arguments(is_live: bool) -> Vec<String> {
    let own = commands("README.md").into_iter().filter(|it| it.contains("--client") == is_live);
    let own: Vec<_> = own.filter_map(|it| it.strip_prefix("hotfire ").map(Into::into)).collect();
    assert!(!own.is_empty());
    own
}

#[test]
fn both_languages_show_the_same() {
    assert_eq!(commands("README.md"), commands("README.zh-CN.md"));
    for language in ["console", "yaml"] {
        assert_eq!(blocks("README.md", language), blocks("README.zh-CN.md", language));
    }
}

#[test]
fn what_builds_hotfire_is_left_to_ci() {
    for command in commands("README.md").iter().filter(|it| !it.starts_with("hotfire ")) {
        let (_, script) = BUILDS.iter().find(|(shown, _)| shown == command).expect(command);
        assert!(read(".ci/run").contains(script));
    }
}

#[test]
fn the_commands_that_need_only_hotfire_work() {
    let kit = Kit::new();
    let group =
        "{format: 1, name: s, topics: {t: {}}, consumers: {a: {group: billing}}, steps: []}";
    let server = Server::start(kit.write("group.yaml", group), "--scenario group.yaml");
    for arguments in arguments(false) {
        match arguments.split(' ').next().unwrap() {
            "serve" => kit.run(&format!("{arguments} --port 0 -- true")).exits(3).says("no client"),
            // tests/cli/app.rs runs it on the example.
            "app" => continue,
            "doctor" => kit
                .run(&arguments.replace(NAME_SERVER, &server.address))
                .exits(1)
                .says("no-members"),
            // tests/scenarios.rs runs them all.
            _ => kit.run(&format!("{arguments} --shard 1/20")).exits(0),
        };
    }
}

#[test]
fn the_failure_and_the_scenario_are_real() {
    let kit = Kit::new();
    let failure = blocks("README.md", "console").concat();
    let (command, output) = failure.strip_prefix("$ hotfire ").unwrap().split_once('\n').unwrap();
    let run = kit.run(command);
    output.lines().fold(run.exits(1), |run, line| run.says(line));
    kit.write("shown.yaml", blocks("README.md", "yaml").concat()).run("run shown.yaml").exits(0);
}

/// A small part of each, since a whole one takes minutes. A released client may well fail it.
#[test]
#[ignore = "needs a JDK, Maven and Go"]
fn live_the_commands_for_real_clients_work() {
    for arguments in arguments(true) {
        let kit = Kit::new();
        let part = match arguments.starts_with("explore") {
            true => "--cases 1 --seed 1 --shrink-for 1s",
            false => "--shard 2/1000",
        };
        let run = kit.run(&format!("{arguments} {part} --max-wall 20s"));
        assert!(matches!(run.code, Some(0 | 1 | 3)), "{arguments}: {}", run.text);
        let results = kit.results();
        let first = [&results["explored"]["events"], &results["scenarios"][0]["scenario_ms"]];
        assert!(first.iter().any(|it| it.as_u64() > Some(0)), "{arguments}: {}", run.text);
    }
}
