//! Reading, writing and refusing scenarios.

use proptest::prelude::*;

use super::*;
use crate::input::Source;

pub const HEAD: &str = "format: 1\nname: x\ntopics: {orders: {queues: 2}}\n";

const EVERYTHING: &str = r#"format: 1
name: 订单-everything
about: "Two lines,\nand a: colon."
proves: [offset-no-pass]
needs: [expiry, threads]
expect: {diagnoses: [mismatched-tags]}
tick: 100ms
topics: {audit: {exists: false}, orders: {queues: 4, read_queues: 2, brokers: [broker-a]}}
broker: {generation: "4.x", brokers: 2, delay_levels: 1s 5s, reply_max_size: 1KiB}
consumer: {mode: broadcasting, threads: 64, consume_timeout: 1m}
consumers: {a: {}, "y": {group: other, subscribe: {orders: "已付 || no"}, settings: {orderly: true}}, z: {subscribe: {}}}
listener:
  - {messages: 0..40, attempt: 1, then: hang}
  - {messages: [1, 3..5, 9..], takes: consume_timeout * 2 + 10s, ack: 0}
  - {}
steps:
  - produce: {topic: orders, count: 40, tag: "no", properties: {"1": "1.0", k: "~"}, size: "0B"}
  - start: "y"
  - fault: {request: send_back, times: always, do: {answer: 16}}
  - fault: {request: pull, queue: 0, do: drop_reply}
  - until: {delivered: 0, count: max_span + 1}
  - release: {}
  - heal
  - wait: 4m30s
"#;

pub fn assert_reads_back(scenario: &Scenario) {
    let text = scenario.to_yaml();
    assert_eq!(&parse(&text).unwrap_or_else(|error| panic!("{error}")), scenario, "{text}");
    let other = serde_yaml::Deserializer::from_str(&text);
    let other: Scenario = serde_yaml::with::singleton_map_recursive::deserialize(other).unwrap();
    assert_eq!(&other, scenario, "{text}");
}

#[test]
fn a_scenario_is_written_without_its_defaults() {
    let scenario = parse(EVERYTHING).unwrap();
    assert_eq!(scenario.to_yaml(), EVERYTHING);
    assert_reads_back(&scenario);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_survives_writing(text in "(?s).{0,8}|[-0-9a-fsxo._ :#+]{0,6}|(?i)nan|inf|null") {
        let mut scenario = parse(&format!("{HEAD}steps: []")).unwrap();
        scenario.about = text.clone();
        scenario.steps.push(Step::Produce(Produce { body: Some(text), ..Produce::default() }));
        assert_reads_back(&scenario);
    }
}

#[test]
fn files_as_editors_save_them_read_the_same() {
    let windows = format!("\u{feff}# 注释\n---\n{EVERYTHING}...\n").replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let known = KnownIds { clauses: vec!["offset-no-pass"], diagnoses: vec!["mismatched-tags"] };
    for bytes in [
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
    ] {
        std::fs::write(&file, bytes).unwrap();
        let source = Source::open_yaml(file.path()).unwrap();
        assert_eq!(load(&source, &known), parse(EVERYTHING));
    }
    std::fs::write(&file, utf16(HEAD, u16::to_le_bytes)).unwrap();
    let error = Source::open_yaml(file.path()).unwrap_err().to_string();
    assert!(error.contains("byte-order mark; save it as UTF-8"), "{error}");
}

/// Each case is what follows [`HEAD`], with `#!` on the faulty line, and a part of the message.
const MISTAKES: &[(&str, &str)] = &[
    ("stepz: [] #!", "did you mean `steps`"),
    ("steps:\n- strat: a #!", "did you mean `start`"),
    ("steps:\n- wait: 90 #!", "has no unit"),
    ("steps:\n- heal\n- produce: {queue: many} #!", "a whole number"),
    ("steps:\n- produce: 40 #!", "keys with values"),
    ("steps:\n- start: {a: b} #!", "a single value"),
    ("steps:\n- trim #!", "needs a colon and a value"),
    ("steps:\n- fault: {request: pull, do: answer} #!", "needs a colon and a value"),
    ("steps:\n- heal: a #!", "stands alone"),
    ("steps:\n- [heal] #!", "not a list"),
    ("steps:\n- start: a\n  wait: 1s #!", "its own `- `"),
    ("steps:\n- start：a #!", "a full-width colon"),
    ("steps:\n- start:\u{a0}a #!", "a no-break space"),
    ("steps: []\ntick: #!", "a value is missing"),
    ("steps:\n\t- heal #!", "a tab"),
    ("steps: []\nname: y #!", "stands twice"),
    ("steps: []\n---\nname: y #!", "one document"),
    ("steps: []\nconsumer:\n  orderly: true\n  threads: 0 #!", "from 1 to 1000"),
    ("steps: []\nconsumer:\n  orderly: true\n  treads: 1 #!", "`threads`"),
    ("steps: [start: a]\nconsumer:\n  threads: 9\n  max_threads: 2 #!", "below `threads`"),
    ("steps: []\ntick: 0s #!", "from 1ms to 1s"),
    ("steps: []\nbroker:\n  slave: true\n  brokers: 9 #!", "from 1 to 8"),
    ("steps: []\nbroker:\n  slaves: 3 #!", "from 0 to 2"),
    ("steps:\n- promote: broker-a #!", "has no slave"),
    ("broker: {brokers: 2, slave: true}\nsteps:\n- promote: broker-b-slave #!", "broker-b-slave"),
    ("broker: {brokers: 2}\nsteps:\n- lose_tail: {records: 1} #!", "say which `broker`"),
    ("steps:\n- lose_tail: {records: 0} #!", "from 1 to"),
    ("consumer: {style: pop}\nsteps:\n- start: a\n- lose_tail: {records: 1} #!", "commit offsets"),
    ("steps:\n- link: {between: [broker-a], do: cut} #!", "two ends"),
    ("steps:\n- start: [a, b]\n- link: {between: [a, b], do: cut} #!", "no link"),
    (
        "broker: {brokers: 2}\nsteps:\n- link: {between: [broker-a, broker-b], do: cut} #!",
        "no link",
    ),
    ("steps:\n- link: {between: [broker-a, name-server-1], do: {delay: 1s}} #!", "`cut` or `hold`"),
    ("steps:\n- start: alice\n- stop: alcie #!", "did you mean `alice`"),
    ("steps:\n- heal\n- start: a/b #!", "a slash"),
    ("steps:\n- produce:\n    count: 1\n    topic: order #!", "did you mean `orders`"),
    ("steps:\n- produce: {queue: 2} #!", "from 0 to 1"),
    ("steps:\n- produce: {size: 5MiB} #!", "to 4MiB"),
    ("steps:\n- produce: {size: 1MiB, count: 2000} #!", "1GiB of bodies"),
    ("steps:\n- produce: {count: 1000000}\n- produce: {} #!", "1000000 messages"),
    ("steps:\n- produce: {properties: {TAGS: x}} #!", "reserved"),
    ("steps:\n- wait: 6d\n- wait: 2d #!", "168h of waits"),
    ("steps:\n- kill_server: broker-b #!", "unknown server"),
    ("steps:\n- read_only: name-server-1 #!", "unknown broker"),
    ("steps:\n- until: {within: 1s} #!", "exactly one"),
    ("steps:\n- until: {pulling: 1, committed: 1} #!", "exactly one"),
    ("steps:\n- until: {fired: 1} #!", "no `fault` step"),
    ("steps:\n- fault: {request: pull, do: {answer: 19}} #!", "error code"),
    ("steps:\n- fault: {request: pull, topic: '%RETRY%w', do: cut} #!", "unknown topic"),
    ("steps: [produce: {}]\nlistener:\n- {}\n- {messages: 1} #!", "no message is `1`"),
    ("steps: []\nlistener:\n- {attempt: 0} #!", "from 1"),
    ("steps: []\nconsumers:\n  a: {}\n  b: {process: a} #!", "both of group `workers`"),
    ("steps: []\nconsumers:\n  a: {group: 工人} #!", "ASCII"),
];

#[test]
fn a_mistake_is_named_with_its_line() {
    let wrong = |(rest, cause): &(&str, &str)| {
        let text = format!("{HEAD}{rest}\n");
        let line = text.lines().position(|line| line.contains("#!")).unwrap() + 1;
        let error = parse(&text).map_or_else(|error| error.to_string(), |_| "accepted".into());
        let right = error.contains(cause) && error.contains(&format!("scenario:{line}:"));
        (!right).then(|| format!("{rest}\n{error}\n"))
    };
    let wrong: Vec<_> = MISTAKES.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_newer_format_is_refused_before_its_new_keys() {
    let error = parse("novelty: 1\nformat: 2\n").unwrap_err().to_string();
    assert!(error.contains("upgrade") && error.contains("scenario:2:"), "{error}");
}

#[test]
fn an_unknown_clause_gets_the_nearest() {
    let known = KnownIds { clauses: vec!["offset-no-pass"], diagnoses: Vec::new() };
    let source = Source::new("f", &format!("{HEAD}steps: []\nproves:\n- offset-nopass"));
    let error = load(&source, &known).unwrap_err().to_string();
    assert!(error.contains("`offset-no-pass`") && error.contains("f:6:3"), "{error}");
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let keys = vec!["k"; 900].join(", ");
    let flat = format!("steps:\n- &s {{produce: {{keys: [{keys}]}}}}\n{}", "- *s\n".repeat(900));
    let error = parse(&format!("{HEAD}{flat}")).unwrap_err().to_string();
    assert!(error.contains("past a limit"), "{error}");
    let deep = format!("steps: []\nlistener: [messages: {}1{}]", "[".repeat(99), "]".repeat(99));
    let error = parse(&format!("{HEAD}{deep}")).unwrap_err().to_string();
    assert!(error.contains("past a limit"), "{error}");
}

#[test]
fn overrides_replace_every_value_of_their_setting() {
    let mut overrides = Overrides::default();
    for (key, value) in [
        ("orderly", "false"),
        ("consumeTimeout", "2"),
        ("broker.brokers", "1"),
        ("messageDelayLevel", "2s"),
    ] {
        overrides.set(key, value).unwrap();
    }
    let mut scenario = parse(EVERYTHING).unwrap();
    overrides.apply(&mut scenario);
    assert!(scenario.members().iter().all(|member| !member.settings.orderly()));
    assert_eq!(scenario.consumer.number(Setting::ConsumeTimeout), Some(120_000));
    assert_eq!((scenario.broker.brokers, scenario.broker.reply_max_size), (1, Size(1024)));
    assert_eq!(scenario.broker.delay_levels, DelayLevels::uniform(2));
    assert!(overrides.set("treads", "1").unwrap_err().contains("`threads`"));
    assert!(overrides.set("slave", "3").unwrap_err().contains("does not suit"));
}
