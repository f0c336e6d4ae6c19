//! Servers that die, move and freeze, and what routes then say.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::rig::*;
use crate::operator::QueueCounts;
use crate::scenario::{BrokerSettings, SLAVE};
use crate::wire::{Frame, OffsetHeader, Route, TopicHeader, request};

const NAME_SERVER: &str = "name-server-1";

fn ids(route: Option<Route>) -> Vec<i64> {
    route
        .into_iter()
        .flat_map(|route| route.brokers)
        .flat_map(|data| data.addresses.into_keys())
        .collect()
}

#[test]
fn a_kill_forgets_locks_members_and_unflushed_offsets_and_keeps_the_store() {
    on_both(async |rig| {
        rig.produce(1, "", 1).await;
        let member = rig.member("a", "*").await;
        member.lock("a").await;
        member.call(commit(1)).await;
        rig.sleep_until(11.0).await;
        member.call(commit(2)).await;
        member.call(send_back(&rig.records(TOPIC).await[0], 2, 16)).await;
        rig.sleep_until(14.0).await;
        rig.cluster.kill(BROKER).unwrap();
        assert_eq!(rig.operator.route(TOPIC).await, Ok(None));

        rig.sleep_until(30.0).await;
        rig.cluster.restart(BROKER).await.unwrap();
        assert_eq!(rig.stored_offset().await, Some(1));
        assert_eq!(member.code(pulling(from(0))).await, 24);
        assert!(member.lock("b").await);
        assert_eq!(rig.records(TOPIC).await.len(), 1);
        assert_eq!(rig.records("%RETRY%billing").await.len(), 1);
    });
}

#[test]
fn a_graceful_stop_flushes_offsets() {
    on_both(async |rig| {
        rig.connect(BROKER).call(commit(2)).await;
        rig.cluster.stop(BROKER).unwrap();
        rig.cluster.restart(BROKER).await.unwrap();
        assert_eq!(rig.stored_offset().await, Some(2));
    });
}

#[test]
fn a_moved_broker_is_routed_at_its_new_address_and_old_records_name_the_old() {
    on_both(async |rig| {
        rig.produce(1, "", 1).await;
        let old = rig.cluster.address(BROKER).unwrap();
        rig.cluster.relocate(BROKER).await.unwrap();
        let new = rig.cluster.address(BROKER).unwrap();
        assert!(rig.network.connect(old).await.is_err());
        let route = rig.operator.route(TOPIC).await.unwrap().unwrap();
        assert_eq!(*route.brokers[0].master().unwrap(), new.to_string());
        rig.produce(1, "", 1).await;
        let hosts: Vec<_> = rig.records(TOPIC).await.iter().map(|one| one.store_host).collect();
        assert_eq!(hosts, [old, new]);
    });
}

#[test]
fn a_paused_broker_answers_late_and_leaves_the_routes_after_two_minutes() {
    on_both(async |rig| {
        let (caller, name_server) = (rig.connect(BROKER), rig.connect(NAME_SERVER));
        rig.sleep_until(11.0).await;
        rig.cluster.pause(BROKER).unwrap();
        rig.sleep_until(134.0).await;
        assert_eq!(ids(name_server.route(TOPIC).await), [0]);
        let mut reply = Box::pin(caller.call(commit(1)));
        assert_eq!(rig.clock.timeout(std::time::Duration::from_secs(2), &mut reply).await, None);
        assert_eq!(name_server.route(TOPIC).await, None);

        rig.cluster.unpause(BROKER).unwrap();
        assert_eq!(reply.await.code, 0);
        assert_eq!(ids(name_server.route(TOPIC).await), [0]);
    });
}

#[test]
fn a_restarted_name_server_knows_nothing_until_brokers_register_again() {
    let settings = BrokerSettings { name_servers: 2, brokers: 2, ..Default::default() };
    on_both_with(settings, async |rig| {
        rig.sleep_until(11.0).await;
        rig.cluster.kill(NAME_SERVER).unwrap();
        let queues = QueueCounts { read: 1, write: 3 };
        rig.operator.put_topic("broker-b", TOPIC, queues).await.unwrap();
        rig.operator.wait_until_routed("broker-b", TOPIC, queues).await.unwrap();
        rig.cluster.restart(NAME_SERVER).await.unwrap();
        let name_server = rig.connect(NAME_SERVER);
        rig.sleep_until(39.0).await;
        assert_eq!(name_server.route(TOPIC).await, None);
        rig.sleep_until(41.0).await;
        let readable = name_server.route(TOPIC).await.unwrap().readable_queues(&TOPIC.into());
        let places: Vec<_> = readable.iter().map(|queue| (&*queue.broker, queue.id)).collect();
        assert_eq!(places, [("broker-a", 0), ("broker-a", 1), ("broker-b", 0)]);
    });
}

#[test]
fn a_slave_serves_records_and_stale_offsets_while_its_master_is_down() {
    on_both_with(BrokerSettings { slave: true, ..Default::default() }, async |rig| {
        let (master, slave) = (rig.connect(BROKER), rig.connect(SLAVE));
        assert_eq!(ids(rig.connect(NAME_SERVER).route(TOPIC).await), [0, 1]);
        let parked = slave.call(pulling(attaching("*", long_poll(0))));
        rig.sleep_until(1.0).await;
        rig.produce(3, "", 1).await;
        assert_eq!((parked.await.code, rig.seconds()), (0, 1.0));
        let first = rig.records(TOPIC).await.remove(0);
        master.call(commit(1)).await;
        rig.sleep_until(11.0).await;
        master.call(commit(2)).await;
        rig.cluster.kill(BROKER).unwrap();

        assert_eq!(ids(rig.connect(NAME_SERVER).route(TOPIC).await), [1]);
        let stored = async || slave.call(query()).await.header::<OffsetHeader>().unwrap().offset;
        assert_eq!(stored().await, 1);
        assert_eq!(slave.pull(attaching("*", committing(2, from(2)))).await, (0, 3, vec![2]));
        assert_eq!(stored().await, rig.by_generation(1, 2));
        assert_eq!(slave.pull(attaching("*", from(9))).await, (20, 9, vec![]));
        assert_eq!(slave.code(send_back(&first, 0, 16)).await, rig.by_generation(1, 2));
    });
}

#[test]
fn a_slave_that_was_away_catches_up() {
    on_both_with(BrokerSettings { slave: true, ..Default::default() }, async |rig| {
        rig.cluster.kill(SLAVE).unwrap();
        rig.produce(2, "", 1).await;
        rig.cluster.restart(SLAVE).await.unwrap();
        assert_eq!(rig.connect(SLAVE).pull(attaching("*", from(0))).await, (0, 2, vec![0, 1]));
    });
}

#[test]
fn old_clients_get_routes_with_bare_keys() {
    on_both(async |rig| {
        let ask = Frame::request(request::ROUTE).with_header(&TopicHeader { topic: TOPIC.into() });
        for (version, table) in [(317, r#""brokerAddrs":{0:""#), (401, r#""brokerAddrs":{"0":""#)] {
            let reply = rig.connect(NAME_SERVER).call(Frame { version, ..ask.clone() }).await;
            assert!(str::from_utf8(&reply.body).unwrap().contains(table));
        }
    });
}

#[test]
fn nonsense_ends_one_connection_and_an_unknown_request_only_itself() {
    on_both(async |rig| {
        let mut stream = rig.network.connect(rig.cluster.address(BROKER).unwrap()).await.unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(rig.connect(BROKER).code(Frame::request(99_999)).await, 3);
        assert!(rig.cluster.kill("broker-z").unwrap_err().to_string().contains("broker-z"));
    });
}

#[test]
fn only_a_5x_route_says_whether_a_slave_may_act_as_master() {
    on_both(async |rig| {
        let route = rig.connect(NAME_SERVER).route(TOPIC).await.unwrap();
        assert_eq!(route.brokers[0].acting_master, rig.by_generation(None, Some(false)));
    });
}
