//! What the tap records and rewrites when no fault is armed.

use super::*;
use crate::history::{Answer, ConnectionChange, Request, RouteEntry};
use crate::names::Queue;

#[tokio::test(start_paused = true)]
async fn a_route_leads_to_the_tap_and_is_recorded_in_the_scenarios_names() {
    with_bench(async |bench| {
        let reply = bench.route(ROUTE).await;
        let text = String::from_utf8_lossy(&reply.body);
        assert!(!text.contains("10.9.8") && text.contains(r#"{0:"127.0.0.1:"#), "{text}");
        let events = bench.events().await;
        let Kind::Request { request, .. } = &events[1] else { panic!("{events:?}") };
        assert_eq!(*request, Request::Route { topic: name("orders") });
        let servers = vec![name("broker-a"), name("broker-a-slave")];
        let entry = RouteEntry { broker: name("broker-a"), read_queues: 2, servers };
        let Kind::Reply { answer, .. } = &events[2] else { panic!("{events:?}") };
        assert_eq!(*answer, Some(Answer::Route(vec![entry])));
        assert_eq!(bench.route(ROUTE).await.body, reply.body);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_request_passes_byte_for_byte_and_its_records_name_the_tap() {
    with_bench(async |bench| {
        let proxy_port = bench.proxy_port(0).await;
        let (mut client, mut server) = bench.connect_to_broker().await;
        let request = Frame { encoding: wire::Encoding::Json, ..pull(5, 1) };
        client.send(&request).await;
        assert_eq!(server.raw().await, Some((&request).into()));
        server.send(&pulled(&request, 900)).await;
        let reply = client.next().await.unwrap();
        assert_eq!(wire::records(&reply.body).next().unwrap().unwrap().store_host, proxy_port);

        let events = bench.events().await;
        let Kind::Request { request: Request::Pull(pull), .. } = &events[0] else { panic!() };
        assert_eq!(pull.queue, Queue { topic: name("orders"), broker: name("broker-a"), id: 1 });
        let Kind::Reply { answer: Some(Answer::Pulled(pulled)), .. } = &events[1] else { panic!() };
        assert_eq!(
            (pulled.records[0].message, pulled.records[0].commit_log_offset),
            (Some(7), 900)
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_id_of_a_sent_message_names_the_tap() {
    with_bench(async |bench| {
        let proxy_port = bench.proxy_port(0).await;
        let (mut client, mut server) = bench.connect_to_broker().await;
        client.send(&Frame::request(request::SEND_V2)).await;
        let id = wire::offset_id(ADVERTISED.parse().unwrap(), 900);
        let reply = server.next().await.unwrap().success().with_field("msgId", id);
        server.send(&reply).await;
        let reply = client.next().await.unwrap();
        assert_eq!(reply.fields.get("msgId"), Some(wire::offset_id(proxy_port, 900).as_str()));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_that_cannot_be_read_is_left_to_the_broker() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        client.send(&Frame::request(request::HEARTBEAT).with_body("{]".into())).await;
        assert_eq!(server.next().await.unwrap().body, "{]");
        let events = bench.events().await;
        assert!(matches!(events[..], [Kind::Request { request: Request::Other { code: 34 }, .. }]));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_close_follows_the_last_frame_in_either_direction() {
    with_bench(async |bench| {
        for change in [ConnectionChange::ClosedByClient, ConnectionChange::Lost] {
            let (client, server) = bench.connect_to_broker().await;
            let by_client = change == ConnectionChange::ClosedByClient;
            let (mut closing, mut other) =
                if by_client { (client, server) } else { (server, client) };
            closing.send(&pull(1, 0).one_way()).await;
            drop(closing);
            assert_eq!(other.next_opaque().await, Some(1));
            assert!(other.is_closed().await);
            let last = bench.events().await.pop().unwrap();
            assert!(matches!(last, Kind::Connection { change: it, .. } if it == change));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_cannot_be_reached_closes_on_the_first_request() {
    with_bench(async |bench| {
        let slave = bench.proxy_port(1).await;
        bench.events().await;
        let mut client = bench.dial(slave).await;
        client.send(&pull(1, 0)).await;
        assert!(client.is_closed().await);
        assert_eq!(bench.story().await, "connection request connection");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_frozen_name_server_repeats_itself_until_it_thaws() {
    with_bench(async |bench| {
        let first = bench.route(ROUTE).await.body;
        bench.tap.context.routes.freeze(&name("name-server-1"));
        assert_eq!(bench.route("{}").await.body, first);
        bench.tap.context.routes.thaw();
        assert_eq!(bench.route("{}").await.body, "{}");
    })
    .await;
}

#[test]
fn the_prefix_goes_behind_the_mark_of_a_retry_topic() {
    let names = WireNames { prefix: name("run_"), ..WireNames::default() };
    for (own, on_wire) in [("a", "run_a"), ("%RETRY%g", "%RETRY%run_g"), ("%DLQ%g", "%DLQ%run_g")] {
        assert_eq!(names.to_wire(own), on_wire);
        assert_eq!(names.to_scenario(name(on_wire)), own);
    }
    assert_eq!(names.to_scenario(name("TBW102")), "TBW102");
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_is_not_the_scenarios_is_hidden_from_the_client_and_the_history() {
    const SHARED: &str = r#"{"brokerDatas":[{"brokerAddrs":{0:"10.9.8.7:10911"},"brokerName":"real"},
        {"brokerAddrs":{0:"10.9.8.5:10911"},"brokerName":"theirs"}],
        "queueDatas":[{"brokerName":"theirs","perm":6},{"brokerName":"real","perm":6}]}"#;
    const THEIRS: &str =
        r#"{"brokerDatas":[{"brokerName":"theirs"}],"queueDatas":[{"brokerName":"theirs"}]}"#;
    with_bench(async |bench| {
        let reply = bench.route(SHARED).await;
        let text = String::from_utf8_lossy(&reply.body);
        assert!(!text.contains("theirs") && text.contains(r#"{0:"127.0.0.1:"#), "{text}");
        let events = format!("{:?}", bench.events().await);
        assert!(!events.contains("theirs") && events.contains("broker-a"), "{events}");
        assert_eq!(bench.route(THEIRS).await.code, wire::response::TOPIC_NOT_EXIST);
    })
    .await;
}
