//! Members, their shared subscriptions, their locks, and what a track sees of them.

use super::rig::*;
use crate::names::Name;
use crate::scenario::BrokerSettings;
use crate::wire::{Frame, GroupConfig, GroupConnections, MessageModel, Unregister, request};

async fn notices(caller: &Caller) -> usize {
    let requests = caller.requests().await;
    assert!(requests.iter().all(|frame| frame.code == 40 && frame.is_one_way()));
    requests.len()
}

fn unregister() -> Frame {
    let header =
        Unregister { client_id: "b".into(), group: Some(GROUP.into()), producer_group: None };
    Frame::request(request::UNREGISTER).with_header(&header)
}

#[test]
fn every_join_and_departure_is_announced() {
    on_both(async |rig| {
        let a = rig.member("a", "*").await;
        assert_eq!(notices(&a).await, 1);
        let (b, twin) = (rig.member("b", "*").await, rig.member("a", "*").await);
        assert_eq!(notices(&a).await, 2);
        assert_eq!(a.members().await, ["b", "a", "a"]);

        b.call(unregister()).await;
        drop(twin);
        assert_eq!(notices(&a).await, 2);
        assert_eq!(b.members().await, ["a"]);
        drop(a);
        rig.sleep_until(1.0).await;
        assert_eq!(b.code(about_group(request::MEMBER_LIST)).await, 1);
    });
}

#[test]
fn the_groups_flag_silences_all_but_a_lost_connection_and_the_brokers_flag_that_too() {
    for (notify_members, expected) in [(true, 1), (false, 0)] {
        on_both_with(BrokerSettings { notify_members, ..Default::default() }, async |rig| {
            rig.put_group(GroupConfig { notify_members: false, ..Default::default() }).await;
            let a = rig.member("a", "*").await;
            rig.member("b", "*").await.call(unregister()).await;
            assert_eq!(notices(&a).await, 0);
            drop(rig.member("c", "*").await);
            assert_eq!(notices(&a).await, expected);
        });
    }
}

#[test]
fn a_broadcasting_group_gets_a_retry_topic_and_notices_only_from_4x() {
    on_both(async |rig| {
        let a = rig.connect(BROKER);
        a.call(heartbeat_of(GROUP, MessageModel::Broadcasting, "a", &[(TOPIC, "*", 1)])).await;
        assert_eq!(notices(&a).await, rig.by_generation(1, 0));
        assert!(rig.operator.route("%RETRY%billing").await.unwrap().is_some());
        rig.put_group(GroupConfig { may_broadcast: false, ..Default::default() }).await;
        assert_eq!(a.code(pulling(from(0))).await, 16);
    });
}

#[test]
fn a_member_that_only_pulls_is_swept_without_notice() {
    on_both(async |rig| {
        rig.sleep_until(1.0).await;
        let (silent, live) = (rig.member("silent", "*").await, rig.member("live", "*").await);
        rig.sleep_until(100.0).await;
        live.call(heartbeat("live", &[(TOPIC, "*", 1)])).await;
        silent.pull(from(0)).await;
        live.requests().await;
        rig.sleep_until(129.0).await;
        assert_eq!(live.members().await, ["silent", "live"]);
        rig.sleep_until(131.0).await;
        assert_eq!(live.members().await, ["live"]);
        assert_eq!(notices(&live).await, 0);
    });
}

#[test]
fn a_heartbeat_deletes_the_topics_that_it_does_not_name() {
    on_both(async |rig| {
        let a = rig.member("a", "*").await;
        let parked = a.call(pulling(long_poll(0)));
        rig.sleep_until(1.0).await;
        let b = rig.connect(BROKER);
        b.call(heartbeat("b", &[("refunds", "*", 1)])).await;
        assert_eq!(parked.await.code, 24);
        assert_eq!(a.members().await, ["b", "a"]);

        b.requests().await;
        a.call(heartbeat("a", &[(TOPIC, "*", 1)])).await;
        assert_eq!(notices(&b).await, 1);
        assert_eq!(a.pull(from(0)).await.0, 19);
    });
}

#[test]
fn only_a_greater_version_replaces_an_expression_and_it_outlives_its_member() {
    on_both(async |rig| {
        rig.produce(1, "x", 1).await;
        rig.produce(1, "y", 1).await;
        let (a, b) = (rig.member("a", "x").await, rig.member("b", "y").await);
        assert_eq!(a.pull(from(0)).await, (0, 2, vec![0]));
        a.requests().await;
        b.call(heartbeat("b", &[(TOPIC, "y", 2)])).await;
        assert_eq!(notices(&a).await, 0);
        b.call(unregister()).await;
        assert_eq!(a.pull(from(0)).await, (0, 2, vec![1]));
    });
}

#[test]
fn a_lock_passes_on_after_its_holder_unlocks_or_60_seconds() {
    on_both(async |rig| {
        assert!(rig.member("a", "*").await.lock("a").await);
        let caller = rig.connect(BROKER);
        caller.call(locking(request::UNLOCK, "b")).await;
        rig.sleep_until(20.0).await;
        assert!(!caller.lock("b").await, "neither a disconnect nor a stranger frees it");
        assert!(caller.lock("a").await);
        rig.sleep_until(80.0).await;
        assert!(!caller.lock("b").await);
        rig.sleep_until(80.1).await;
        assert!(caller.lock("b").await);
        caller.call(locking(request::UNLOCK, "b")).await;
        assert!(caller.lock("a").await);
    });
}

#[test]
fn a_track_sees_offsets_and_connections_but_nothing_of_a_broadcast() {
    on_both(async |rig| {
        let stats = async || rig.operator.consume_stats(BROKER, GROUP, None).await.unwrap().queues;
        let groups = async || rig.operator.groups_of(BROKER, TOPIC).await.unwrap();
        let connections = || about_group(request::CONSUMER_CONNECTIONS);
        assert_eq!(rig.connect(BROKER).code(connections()).await, 206);
        rig.produce(3, "x", 1).await;
        let a = rig.connect(BROKER);
        a.call(heartbeat_of(GROUP, MessageModel::Broadcasting, "a", &[(TOPIC, "x", 1)])).await;
        let live: GroupConnections = a.call(connections()).await.json().unwrap();
        assert_eq!(live.model, MessageModel::Broadcasting);
        assert_eq!(live.subscriptions[TOPIC].tags, ["x"]);
        assert!(stats().await.is_empty());
        assert_eq!(groups().await, [rig.by_generation(GROUP, TOPIC)]);

        a.call(commit(2)).await;
        let progress = stats().await[&queue(TOPIC, 0)];
        assert_eq!((progress.committed, progress.max_offset), (2, 3));
        assert!(groups().await.contains(&Name::from(GROUP)));
        a.call(heartbeat("a", &[("refunds", "*", 1)])).await;
        assert!(stats().await.is_empty());
    });
}
