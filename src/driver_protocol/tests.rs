//! The referee, and the protocol as it is published.

use std::fs;

use super::*;

const HELLO: &str = r#"{"type":"hello","format":1,"client":"x","capabilities":[],"settable":[]}"#;
const DONE: &str = r#"{"type":"done","consumer":"a"}"#;

fn delivery(call: u64) -> String {
    format!(r#"{{"type":"delivery","consumer":"a","call":{call},"messages":[]}}"#)
}

/// A referee that has heard the hello, and has sent `a` one command.
fn referee() -> Referee {
    let mut referee = Referee::default();
    assert!(matches!(referee.hear(HELLO.as_bytes()), Some(Report::Hello(_))));
    referee.note(&Command::Resume { consumer: "a".into() });
    referee
}

fn complaint(referee: &mut Referee, line: &str) -> Option<String> {
    match referee.hear(line.as_bytes()) {
        Some(Report::Broken { reason }) => Some(reason),
        _ => None,
    }
}

#[test]
fn the_hello_comes_first_once_and_in_our_format() {
    let first = |line: &str| complaint(&mut Referee::default(), line).unwrap();
    assert!(first(DONE).contains("before the hello"));
    assert!(first(&HELLO.replace('1', "2")).contains("format 2"));
    assert!(complaint(&mut referee(), HELLO).unwrap().contains("second hello"));
}

#[test]
fn each_command_has_one_answer() {
    let mut referee = referee();
    assert_eq!(complaint(&mut referee, DONE), None);
    assert!(complaint(&mut referee, DONE).unwrap().contains("no command"));
}

#[test]
fn a_call_is_opened_once_and_interrupted_once() {
    let mut referee = referee();
    let interrupted = br#"{"type":"interrupted","consumer":"a","call":7}"#;
    assert_eq!(referee.hear(interrupted), None);
    assert_eq!(complaint(&mut referee, &delivery(7)), None);
    assert!(referee.hear(interrupted).is_some());
    assert_eq!(referee.hear(interrupted), None);
    assert!(complaint(&mut referee, &delivery(7)).unwrap().contains("already running"));
}

#[test]
fn a_flood_of_calls_is_refused_unless_they_end() {
    let mut referee = referee();
    for call in 0..60_000 {
        assert_eq!(complaint(&mut referee, &delivery(call)), None);
        referee.note(&Command::Outcome { consumer: "a".into(), call, outcome: Outcome::default() });
    }
    assert_eq!(
        (0..).position(|call| complaint(&mut referee, &delivery(call)).is_some()),
        Some(50_000)
    );
}

#[test]
fn a_bad_line_is_quoted_without_its_control_characters() {
    let reason = complaint(&mut referee(), "{\"type\":\"\\u001b[2J\"}\u{7}").unwrap();
    assert!(reason.contains("unknown variant") && !reason.contains(char::is_control), "{reason}");
}

#[test]
fn every_line_in_the_guide_is_valid() {
    let guide = include_str!("../../docs/drivers.md");
    let lines = |arrow| guide.lines().filter_map(move |line: &str| line.strip_prefix(arrow));
    let commands = lines("→ ").map(|line| serde_json::from_str::<Command>(line).unwrap());
    let reports = lines("← ").map(|line| serde_json::from_str::<Report>(line).unwrap());
    assert_eq!((commands.count(), reports.count()), (3, 4));
}

#[test]
fn the_published_schema_is_current() {
    /// One line of hotfire's driver protocol.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Line {
        Command(Command),
        Report(Report),
    }

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/driver-protocol.schema.json");
    let schema = serde_json::to_string_pretty(&schemars::schema_for!(Line)).unwrap() + "\n";
    if std::env::var_os("HOTFIRE_BLESS").is_some() {
        fs::write(path, &schema).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema, "run this test with HOTFIRE_BLESS=1");
}
