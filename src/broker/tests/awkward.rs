//! What the model does because a real broker may.

use super::rig::*;
use crate::names::retry_topic;
use crate::operator::QueueCounts;
use crate::scenario::{BrokerSettings, DelayLevels};
use crate::wire::*;

#[test]
fn members_and_queues_are_listed_out_of_order() {
    on_both_with(BrokerSettings { brokers: 2, ..BrokerSettings::default() }, async |rig| {
        let members = [rig.member("a", "*").await, rig.member("b", "*").await];
        assert_eq!(members[0].members().await, ["b", "a"]);
        rig.operator.put_topic("broker-b", TOPIC, QueueCounts::both(2)).await.unwrap();
        let route = rig.connect("name-server-1").route(TOPIC).await.unwrap();
        assert_eq!([&route.brokers[0].name, &route.queues[0].broker], ["broker-a", "broker-b"]);
    });
}

#[test]
fn a_commit_log_offset_that_is_cut_to_32_bits_finds_no_record() {
    on_both(async |rig| {
        rig.produce(1, "x", 1).await;
        let (caller, record) = (rig.connect(BROKER), rig.records(TOPIC).await.remove(0));
        let whole = record.commit_log_offset;
        for (commit_log_offset, code) in
            [((whole as u32).into(), 1), ((whole as i32).into(), 1), (whole, 0)]
        {
            let named = Record { commit_log_offset, ..record.clone() };
            assert_eq!(caller.code(send_back(&named, 0, 16)).await, code);
        }
    });
}

#[test]
fn an_aged_queue_begins_where_retention_left_off() {
    const FIRST: i64 = 1 << 32;
    on_both_with(
        BrokerSettings { first_offset: FIRST, ..BrokerSettings::default() },
        async |rig| {
            let member = rig.member("a", "*").await;
            assert_eq!(member.pull(from(0)).await, (21, FIRST, vec![]));
            rig.produce(3, "x", 1).await;
            assert_eq!(member.code(query()).await, 22);
            assert_eq!(
                member.pull(from(FIRST + 1)).await,
                (0, FIRST + 3, vec![FIRST + 1, FIRST + 2])
            );
            rig.cluster.trim(&queue(TOPIC, 0), FIRST + 2).unwrap();
            assert_eq!(member.pull(from(FIRST + 1)).await, (21, FIRST + 2, vec![]));
        },
    );
}

#[test]
fn uneven_replies_run_from_one_record_to_the_cap_and_skip_none() {
    on_both_with(
        BrokerSettings { uneven_replies: true, ..BrokerSettings::default() },
        async |rig| {
            rig.produce(80, "x", 1).await;
            let member = rig.member("a", "*").await;
            for (offset, next) in [(0, 32), (1, 2), (2, 10)] {
                assert_eq!(
                    member.pull(from(offset)).await,
                    (0, next, Vec::from_iter(offset..next))
                );
            }
        },
    );
}

#[test]
fn ipv6_hosts_take_the_long_form() {
    on_both_with(BrokerSettings { ipv6_hosts: true, ..BrokerSettings::default() }, async |rig| {
        rig.produce(1, "x", 1).await;
        let record = rig.records(TOPIC).await.remove(0);
        assert!(record.born_host.is_ipv6() && record.store_host.is_ipv6());
    });
}

#[test]
fn a_copy_that_keeps_its_transactions_mark_is_withheld_on_4x_and_a_send_back_never() {
    let delay_levels = DelayLevels::uniform(1);
    let settings =
        BrokerSettings { transactional: true, delay_levels, ..BrokerSettings::default() };
    on_both_with(settings, async |rig| {
        rig.produce(1, "x", 1).await;
        let (caller, mut record) = (rig.connect(BROKER), rig.records(TOPIC).await.remove(0));
        assert_eq!(record.properties.get(property::IN_TRANSACTION), Some("true"));
        assert_eq!(caller.code(send_back(&record, 0, 16)).await, 0);
        record.properties.set(property::DELAY, "3");
        let (retries, properties) = (retry_topic(GROUP), Some(record.properties.text()));
        let copy = SendMessage { properties, reconsume_times: Some(1), ..send(&retries) };
        assert_eq!(caller.code(sending(&copy)).await, 0);
        rig.sleep_until(5.0).await;
        assert_eq!(rig.records(&retries).await.len(), rig.by_generation(1, 2));
    });
}
