//! The room of a history.

use super::*;
use crate::names::Name;
use crate::scenario;

impl Header {
    /// For a scenario with one topic and these steps.
    pub fn of_steps(steps: &str) -> Self {
        let text = format!("{{format: 1, name: test, topics: {{orders: {{}}}}, steps: [{steps}]}}");
        Self {
            format: FORMAT,
            scenario: scenario::parse(&text).unwrap(),
            client: "test".into(),
            declaration: Declaration::complete(),
            participants: Vec::new(),
            broker: "test".into(),
            generation: Generation::Five,
            timing: Timing::Live { speed: 1 },
            seed: 0,
            generated: false,
        }
    }
}

fn route_request(topic: Name) -> Kind {
    let (process, server, request) = ("a".into(), "name-server-1".into(), Request::Route { topic });
    Kind::Request { process, connection: 0, exchange: 0, server, request }
}

fn filled_with(kind: Kind) -> History {
    let recorder = Recorder::new(Header::of_steps("start: a"));
    while !recorder.is_closed() {
        recorder.record(kind.clone());
    }
    recorder.take()
}

#[test]
fn a_hot_loop_ends_the_history_and_is_named() {
    let history = filled_with(route_request("orders".into()));
    assert_eq!(history.events.len(), 1_000_000);
    assert_eq!(history.events.last().unwrap().kind, Kind::Finished { drained: false });
    let reason = history.overflow().unwrap();
    assert!(reason.ends_with("1000000 events, above all through a's requests"), "{reason}");
}

#[test]
fn a_few_huge_events_end_it_too() {
    let huge = Name::from("x".repeat(1 << 20));
    let message = Delivered {
        message: None,
        topic: "orders".into(),
        queue_id: 0,
        queue_offset: 0,
        commit_log_offset: None,
        reconsume_times: 0,
        content: Content { keys: vec![huge.clone()], ..Content::default() },
    };
    let call = Kind::Call { consumer: "a".into(), call: 0, messages: vec![message] };
    for (kind, cause) in [(route_request(huge), "requests"), (call, "listener calls")] {
        let history = filled_with(kind);
        assert_eq!(history.events.len(), 257);
        let reason = history.overflow().unwrap();
        assert!(reason.ends_with(&format!("256 MiB, above all through a's {cause}")), "{reason}");
    }
}

#[test]
fn the_most_messages_that_a_scenario_may_have_fit() {
    let header = Header::of_steps("produce: {count: 1000000}, start: a");
    let mut room = room::Room::of(&header.scenario);
    (0..4_999_998).for_each(|_| room.admit(&Kind::Healed));
    assert!(!room.is_spent());
    room.admit(&Kind::Healed);
    assert!(room.is_spent());
    assert_eq!(History { header, events: Vec::new() }.overflow(), None);
}

#[test]
fn a_body_that_is_sent_again_takes_room_only_if_a_broker_may_keep_it() {
    let (process, server) = (Name::from("a"), Name::from("broker-a"));
    let (connection, exchange) = (0, 0);
    let request = Request::Send(Box::new(Copy {
        topic: "%RETRY%workers".into(),
        message: Some(0),
        reconsume_times: 1,
        max_retries: None,
        delay_level: None,
        origin_topic: None,
        lacks_origin_id: false,
        content: Content { body_length: 1 << 20, ..Content::default() },
    }));
    let ended = |change| Kind::Connection {
        process: process.clone(),
        connection,
        server: server.clone(),
        change,
    };
    let reply = |code| Kind::Reply { exchange, code, answer: None, forged: false };
    let fault = |effect| Kind::Fault { step: 0, exchange: Some(exchange), effect };
    let sent = Kind::Request {
        process: process.clone(),
        connection,
        exchange,
        server: server.clone(),
        request,
    };
    for (sequel, is_kept) in [
        (vec![], true),
        (vec![reply(0), ended(ConnectionChange::Lost)], true),
        (vec![Kind::Withheld { exchange, code: 0 }, ended(ConnectionChange::Lost)], true),
        (vec![ended(ConnectionChange::ClosedByClient)], true),
        (vec![ended(ConnectionChange::Lost)], false),
        (vec![reply(1)], false),
        (vec![fault(scenario::Effect::DropRequest)], false),
    ] {
        let recorder = Recorder::new(Header::of_steps("start: a"));
        for _ in 0..300 {
            recorder.record(sent.clone());
            sequel.iter().for_each(|kind| recorder.record(kind.clone()));
        }
        assert_eq!(recorder.take().overflow().is_some(), is_kept, "{sequel:?}");
    }
}

#[test]
fn format_1_is_upgraded_with_each_event_on_its_line() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/history.jsonl");
    let (old, history) =
        (std::fs::read_to_string(path).unwrap(), History::open(path.as_ref()).unwrap());
    let mut new = Vec::new();
    history.write_to(&mut new).unwrap();
    let new = String::from_utf8(new).unwrap();
    assert!(old.starts_with(r#"{"format":1,"#) && new.starts_with(r#"{"format":2,"#));
    let events = |text: &str| {
        Vec::from_iter(text.lines().skip(1).map(|it| serde_json::from_str::<Event>(it).unwrap()))
    };
    assert_eq!(events(&new), events(&old));
}
