//! Files as people type them: what is plain is read, and what only looks plain is refused.

use proptest::prelude::*;

use super::tests::{HEAD, assert_reads_back};
use super::*;

fn refusal(text: &str) -> String {
    parse(text).map_or_else(|error| error.to_string(), |it| format!("accepted:\n{}", it.to_yaml()))
}

fn subscribed(expression: &str) -> String {
    format!(
        "{HEAD}consumers:\n  a:\n    subscribe:\n      orders: {expression}\n\
         steps:\n  - produce: {{tag: paid}}\n"
    )
}

#[test]
fn what_only_looks_like_a_tag_expression_is_refused_with_its_character() {
    for (expression, cause) in [
        ("shipped || paid｜｜draft", "`｜` (U+FF5C), which only looks like `|`"),
        ("\"paid｜｜draft\"", "U+FF5C"),
        ("paid丨丨draft", "U+4E28"),
        ("paid | draft", "only `||` separates"),
        ("paid ||| draft", "only `||` separates"),
        ("paid,shipped", "it has `,`"),
        ("paid、shipped", "U+3001"),
        ("paid && shipped", "it has `&`"),
        ("paid shipped", "it has a space"),
        ("“paid”", "`“` (U+201C)"),
        ("\"'paid' || 'shipped'\"", "quotes go around the whole"),
        ("＊", "`＊` (U+FF0A)"),
        ("paid*", "stands alone"),
        ("\"* || paid\"", "stands alone"),
        ("\" * \"", "stands alone"),
        ("(paid || shipped)", "no brackets"),
        ("\"!draft\"", "no negation"),
        ("paid\u{200b}", "an invisible character (U+200B)"),
        ("\"paid\u{3000}||\u{3000}shipped\"", "a full-width space"),
        ("\"price > 3\"", "SQL92"),
        ("region IS NOT NULL", "SQL92"),
        ("TAGS in ('paid')", "SQL92"),
        ("!draft", "begins with `!` needs quotes"),
        ("*", "write `\"*\"`"),
        ("", "a value is missing after `orders`"),
    ] {
        let error = refusal(&subscribed(expression));
        assert!(error.contains(cause) && error.contains("scenario:7:"), "{expression}: {error}");
    }
}

#[test]
fn a_tag_that_is_meant_is_escaped_or_sent() {
    for (typed, meant) in [
        (r#""支付\u3000||\u3000发货""#, "支付\u{3000}||\u{3000}发货"),
        (r#""a\x2cb || paid""#, "a,b || paid"),
        (r#""price \x3e 3""#, "price > 3"),
        ("order created || order/paid || v1.2", "order created || order/paid || v1.2"),
        ("007", "007"),
        ("1.50", "1.50"),
    ] {
        let scenario = parse(&subscribed(typed)).unwrap();
        assert_eq!(scenario.members()[0].subscriptions["orders"], meant);
        assert_reads_back(&scenario);
    }
    let scenario = parse(&(subscribed("a,b") + "  - produce: {tag: \"a,b\"}\n")).unwrap();
    assert_eq!(scenario.members()[0].subscriptions["orders"], "a,b");
}

#[test]
fn what_is_not_plain_is_refused_with_its_cause() {
    for (rest, cause) in [
        ("steps:\n- produce: {tag: null} #!", "put the word in quotes"),
        ("steps:\n- produce: {tag: ~} #!", "not plain"),
        ("steps:\n- produce: {tag: “paid”} #!", "U+201C"),
        ("steps:\n- produce: {tag: \"paid\u{200b}\"} #!", "`\\u200b`"),
        ("steps:\n- produce: {tag: paid,shipped} #!", "a comma ends a value"),
        ("steps:\n- produce: {keys: [a，b]} #!", "a full-width comma"),
        ("steps:\n- produce: {count: } #!", "a value is missing after `count`"),
        ("steps:\n- produce: {count: 1-10} #!", "makes no range"),
        ("steps:\n- produce: {count: ４} #!", "U+FF14"),
        ("steps:\n- produce: {queue:1} #!", "a space after the colon"),
        ("steps:\n- start: a, b #!", "a single name"),
        ("steps:\n- wait 5s #!", "write `wait: 5s`"),
        ("steps: []\nabout: first: this #!", "needs quotes"),
        ("steps:\n- start: [] #!", "a single value"),
        ("steps:\n- stop #!", "needs a colon and a value"),
        ("steps:\n- wait: 1M #!", "for minutes write `1m`"),
        ("steps:\n- fault: {request: pull, topic: %RETRY%workers} #!", "\"%RETRY%workers\""),
        ("steps: [start: a, subscribe: {consumer: a, topic: orders, tags: a｜b}] #!", "U+FF5C"),
        ("steps: []\nconsumers: {a: {subscribe: {orders: *}}} #!", "write `\"*\"`"),
        ("steps: []\nconsumers: {a: {subscribe: {orders: a,b}}} #!", "a comma ends a value"),
        ("steps: []\nconsumers:\n  a:\n    subscribe: #!", "missing after `subscribe`"),
        ("steps: []\nconsumers: [a，b] #!", "a full-width comma"),
        ("steps: []\nconsumers: [a, a] #!", "stands twice"),
        ("steps: []\nlistener:\n- {messages: , then: fail} #!", "missing after `messages`"),
        ("steps: []\nlistener:\n- {messages: null} #!", "not plain"),
        ("steps: []\nlistener:\n- messages: 1,000 #!", "write `1000`"),
        ("steps: []\nlistener:\n- then: #!", "missing after `then`: one of `succeed`"),
        ("steps: []\nlistener:\n- #!", "this item is empty"),
        ("steps: []\nbroker: {offset_flush_interval: 5000} #!", "has no unit"),
        ("steps: []\n``` #!\nThat should do it: try it.", "a Markdown fence"),
    ] {
        let text = format!("{HEAD}{rest}\n");
        let line = text.lines().position(|line| line.contains("#!")).unwrap() + 1;
        let error = refusal(&text);
        let is_right = error.contains(cause) && error.contains(&format!("scenario:{line}:"));
        assert!(is_right && error.matches("-->").count() == 1, "{rest}\n{error}");
    }
    for (first, cause) in
        [("format:\u{a0}1", "a no-break space"), ("format：1", "full-width colon")]
    {
        let error = refusal(&format!("{first}\n\nname: x\n"));
        assert!(error.contains(cause) && error.contains("scenario:1:"), "{error}");
    }
    let pasted = format!("Here is what it needs:\n\n```yaml\n{HEAD}steps: []\n```\n");
    assert!(refusal(&pasted).starts_with("this is a Markdown fence"), "{}", refusal(&pasted));
}

#[test]
fn what_is_plain_is_read() {
    let (one, two) = ("topics: [o]\nsteps:", "topics: {o: {queues: 2}}\nsteps: []");
    let with = |more: &str| format!("{one}\n{more}");
    for (typed, meant) in [
        ("topics:\n  o:\nsteps:".into(), "topics: {o: {}}\nsteps: []".into()),
        (one.to_string(), "topics: {o: {}}\nsteps: []".to_string()),
        ("topics:\n- o: {queues: \"2\"}\nsteps:".into(), two.into()),
        ("topics: {o: {queues: 2.0, read_queues: ~}}\nsteps: []\n---\n".into(), two.into()),
        (with("consumers:\n  a:\n  b:"), with("consumers: {a: {}, b: {}}")),
        (with("listener:\n  # - {then: fail}\nbroker:\nconsumer:\nabout:"), with("")),
        (with("listener: {then: fail}"), with("listener: [{then: fail}]")),
        (with("proves: offset-no-pass"), with("proves: [offset-no-pass]")),
        (with("- start: [a, b]\n- stop: [b]"), with("- start: a\n- start: b\n- stop: b")),
        (with("- release\n- heal: {}\n- produce:"), with("- release: {}\n- heal\n- produce: {}")),
        (with("- !start a\n- wait: 0"), with("- start: a\n- wait: 0s")),
        (with("- {\"produce\": {\"tag\": null}}"), with("- produce: {}")),
        (with("broker: {slave: yes}"), with("broker: {slave: true}")),
        (
            with("broker: {flushConsumerOffsetInterval: 2500}"),
            with("broker: {offset_flush_interval: 2500ms}"),
        ),
        (
            "topics: {o: &big {queues: 2}, p: {<<: *big, exists: false}}\nsteps:".into(),
            "topics: {o: {queues: 2}, p: {queues: 2, exists: false}}\nsteps:".into(),
        ),
    ] {
        let read = |rest: &str| {
            parse(&format!("format: 1\nname: x\n{rest}\n")).unwrap_or_else(|it| panic!("{it}"))
        };
        assert_eq!(read(&typed), read(&meant), "{typed}");
    }
}

#[test]
fn only_a_close_name_is_guessed() {
    for rest in [
        "steps: [sleep: 5s]",
        "steps: [restart_server: broker-a]",
        "steps: []\nconsumer: {tlsEnable: true}",
        "steps: []\nconsumer: {instanceName: a}",
    ] {
        let error = refusal(&format!("{HEAD}{rest}"));
        assert!(error.starts_with("unknown") && !error.contains("did you mean"), "{error}");
    }
    let error = refusal(&format!("{HEAD}steps: []\nconsumer: {{pull_batchSize: 1}}"));
    assert!(error.contains("did you mean `pull_batch_size`"), "{error}");
}

fn faulty_lines(text: &str) -> Vec<usize> {
    let error = refusal(text);
    let places = error.split("--> scenario:").skip(1);
    places.map(|place| place.split(':').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn every_mistake_of_a_file_is_told_at_once() {
    let text = "format: 1
name: x
topics: {orders: {queues: two}}
consumer: {treads: 4}
listner:
  - {messages: 0, then: explode}
steps:
  - produce: {count: 3, topic: order}
  - start: [alice, bob]
  - sleep: 5s
  - wait: 90
  - stop: alcie
  - kill_server: broker-z
  - heal
name: y
";
    assert_eq!(faulty_lines(text), [3, 4, 5, 6, 8, 10, 11, 12, 13, 15], "{}", refusal(text));
}

#[test]
fn what_only_follows_from_a_mistake_is_not_told() {
    for rest in [
        "steps: [begin: a, stop: a]",
        "steps: [produce: {count: many}, until: {delivered: 5}]",
        "steps: [produce: {}, until: {delivered: x}]",
        "steps: [fault: {request: pul, do: cut}, until: {fired: 1}]",
        "steps: [kill_server: broker-b]\nbroker: {brokers: two}",
        "steps: [start: a]\nconsumer: {threads: x, max_threads: 2}",
    ] {
        let text = format!("{HEAD}{rest}");
        assert_eq!(faulty_lines(&text).len(), 1, "{}", refusal(&text));
    }
}

#[test]
fn set_reads_and_refuses_as_a_file_does() {
    let mut overrides = Overrides::default();
    overrides.set("flushConsumerOffsetInterval", "2500").unwrap();
    overrides.set(" slave ", " True").unwrap();
    let mut scenario = parse(&format!("{HEAD}steps: []")).unwrap();
    overrides.apply(&mut scenario);
    let BrokerSettings { offset_flush_interval, slave, .. } = scenario.broker;
    assert_eq!((offset_flush_interval, slave), (Span::millis(2500), true));
    for (key, value, cause) in [
        ("generation", "", "a value is missing"),
        ("threads", "４", "U+FF14"),
        ("delay_levels", "“1s”", "U+201C"),
        ("consume_timeout", "1M", "`1m`"),
    ] {
        let error = overrides.set(key, value).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(overrides.set("tlsEnable", "true").unwrap_err(), "unknown setting `tlsEnable`");
}

const ODD_TEXT: &str = "([a-c *,|｜丨“>'\"\\\\\t\n\u{3000}\u{200b}\u{3164}]|\\|\\|| or ){1,6}";

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_valid_tag_or_name_survives_writing(tag in ODD_TEXT, tags in ODD_TEXT, name in ODD_TEXT) {
        let mut scenario = parse(&format!("{HEAD}steps: []")).unwrap();
        let (name, topic) = (name.replace(['\\', '\t', '\n'], "x").into(), "orders".into());
        let tags = format!("{tags}||{tag}").into();
        let subscribe = Some([(topic, tags)].into());
        scenario.consumers = [(name, Consumer { subscribe, ..Consumer::default() })].into();
        let Member { name: consumer, subscriptions, .. } = scenario.members().remove(0);
        let tags = subscriptions.into_values().next();
        scenario.steps.push(Step::Subscribe(Subscribe { consumer, topic: "orders".into(), tags }));
        let sendable = (tag.trim() == tag && !tag.contains("||")).then(|| tag.into());
        scenario.steps.push(Step::Produce(Produce { tag: sendable, ..Produce::default() }));
        prop_assume!(scenario.validate().is_ok());
        assert_reads_back(&scenario);
    }
}
