//! Sends, send-backs, delays and dead letters.

use bytes::BufMut;

use super::rig::*;
use crate::broker::ModelOptions;
use crate::scenario::BrokerSettings;
use crate::wire::{Frame, GroupConfig, Record, SendMessage, property, request};

const RETRIES: &str = "%RETRY%billing";
const DEAD_LETTERS: &str = "%DLQ%billing";

async fn one_record(rig: &Rig) -> Record {
    rig.produce(1, "x", 10).await;
    rig.records(TOPIC).await.remove(0)
}

#[test]
fn sixteen_retries_take_17140_seconds_and_end_in_a_dead_letter() {
    on_both(async |rig| {
        let (caller, original) = (rig.connect(BROKER), one_record(rig).await);
        let mut latest = original.clone();
        for attempt in 1..=16 {
            assert_eq!(caller.code(send_back(&latest, 0, 16)).await, 0);
            let delay = BrokerSettings::default().delay_levels.delay(attempt + 2);
            rig.sleep_until(rig.seconds() + delay.as_secs_f64()).await;
            tokio::task::yield_now().await;
            latest = rig.records(RETRIES).await.pop().unwrap();
            assert_eq!(latest.reconsume_times, attempt as i32);
        }
        assert_eq!(latest.stored_ms - original.stored_ms, 17_140_000);
        caller.call(send_back(&latest, 0, 16)).await;

        let [dead] = rig.records(DEAD_LETTERS).await.try_into().unwrap();
        assert_eq!((dead.reconsume_times, &dead.body), (17, &original.body));
        assert_eq!(dead.properties.get(property::RETRY_TOPIC), Some(TOPIC));
        assert_eq!(dead.properties.get(property::ORIGIN_ID), Some(&*original.offset_id()));
        for key in [property::TAGS, property::UNIQUE_KEY] {
            assert_eq!(dead.properties.get(key).unwrap(), original.properties.get(key).unwrap());
        }
    });
}

#[test]
fn a_chosen_level_is_used_as_given_and_each_send_back_makes_a_copy() {
    on_both(async |rig| {
        let (caller, original) = (rig.connect(BROKER), one_record(rig).await);
        for level in [99, 1, -1] {
            caller.call(send_back(&original, level, 16)).await;
        }
        assert_eq!(rig.records(DEAD_LETTERS).await.len(), 1);
        rig.sleep_until(8000.0).await;
        let delay = |copy: &Record| copy.stored_ms - original.stored_ms;
        assert_eq!(
            rig.records(RETRIES).await.iter().map(delay).collect::<Vec<_>>(),
            [1000, 7_200_000]
        );
    });
}

#[test]
fn without_retry_queues_a_send_back_succeeds_and_stores_nothing() {
    on_both(async |rig| {
        rig.put_group(GroupConfig { retry_queues: 0, ..Default::default() }).await;
        assert_eq!(rig.connect(BROKER).code(send_back(&one_record(rig).await, 1, 0)).await, 0);
        rig.sleep_until(60.0).await;
        assert_eq!((rig.records(RETRIES).await, rig.records(DEAD_LETTERS).await), (vec![], vec![]));
    });
}

#[test]
fn a_send_back_fails_while_the_broker_is_read_only_and_once_the_record_is_gone() {
    on_both(async |rig| {
        let (caller, record) = (rig.connect(BROKER), one_record(rig).await);
        for (writable, code, permission) in [(false, 16, 4), (true, 0, 6)] {
            rig.operator.set_writable(BROKER, writable).await.unwrap();
            assert_eq!(caller.code(send_back(&record, 0, 16)).await, code);
            let route = rig.operator.route(TOPIC).await.unwrap().unwrap();
            assert_eq!(route.queues[0].permission, permission);
            assert_eq!(caller.code(sending(&send(TOPIC))).await, 0);
        }
        rig.cluster.trim(&queue(TOPIC, 0), 1).unwrap();
        assert_eq!(caller.code(send_back(&record, 0, 16)).await, 1);
    });
}

#[test]
fn a_fallback_send_is_dead_lettered_at_the_limit_by_4x_and_past_it_or_under_a_lock_by_5x() {
    for (times, locked, four, five) in
        [(1, false, 0, 0), (2, false, 1, 0), (3, false, 1, 1), (1, true, 0, 1)]
    {
        on_both(async |rig| {
            let caller = rig.connect(BROKER);
            if locked {
                caller.lock("a").await;
            }
            let (reconsume_times, max_reconsume_times) = (Some(times), Some(2));
            let fallback = SendMessage { reconsume_times, max_reconsume_times, ..send(RETRIES) };
            assert_eq!(caller.code(sending(&fallback)).await, 0);
            let dead = rig.by_generation(four, five);
            assert_eq!(rig.records(DEAD_LETTERS).await.len(), dead);
            assert_eq!(rig.records(RETRIES).await.len(), 1 - dead);
        });
    }
}

#[test]
fn a_send_makes_its_topic_only_where_that_is_switched_on() {
    for (create_topics_on_demand, code, queues) in [(false, 17, None), (true, 0, Some(4))] {
        let options = ModelOptions { create_topics_on_demand, ..Default::default() };
        on(options, &BrokerSettings::default(), async |rig| {
            assert_eq!(rig.connect(BROKER).code(sending(&send("new"))).await, code);
            let route = rig.operator.route("new").await.unwrap();
            assert_eq!(route.map(|route| route.queues[0].write_queues), queues);
        });
    }
}

#[test]
fn an_oversized_message_is_refused() {
    on_both(async |rig| {
        let caller = rig.connect(BROKER);
        let large = sending(&send(TOPIC)).with_body(vec![0; (4 << 20) + 1].into());
        assert_eq!(caller.code(large).await, 13);
        let properties = Some(format!("key\u{1}{}", "v".repeat(1 << 15)).into());
        assert_eq!(caller.code(sending(&SendMessage { properties, ..send(TOPIC) })).await, 13);
        assert_eq!(rig.records(TOPIC).await, []);
    });
}

#[test]
fn a_batch_is_stored_as_its_messages() {
    on_both(async |rig| {
        let mut batch = Vec::new();
        for body in [b"one", b"two"] {
            batch.put_bytes(0, 16);
            batch.put_u32(3);
            batch.put_slice(body);
            batch.put_slice(b"\0\x06TAGS\x01x");
        }
        let request = Frame::request(request::SEND_BATCH).with_header(&send(TOPIC));
        assert_eq!(rig.connect(BROKER).code(request.with_body(batch.into())).await, 0);
        let stored = rig.records(TOPIC).await;
        let seen: Vec<_> = stored.iter().map(|one| (&one.body[..], one.properties.tag())).collect();
        assert_eq!(seen, [(&b"one"[..], Some("x")), (b"two", Some("x"))]);
    });
}
