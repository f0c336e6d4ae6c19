//! What generated sequences cannot share a broker for: a slave, cold reads, and being read-only.

use std::time::Duration;

use super::observe::{Observation, observe};
use super::side::Place;
use super::{VERSIONS, model_like, on_real_broker};
use crate::broker::tests::rig::*;
use crate::operator::QueueCounts;
use crate::wire::{Frame, GroupConfig, Pull, SendMessage};

const SETTINGS: &str = r#"{"slave": true, "cold_reads": true}"#;

async fn replies(place: &Place) -> Vec<Observation> {
    let operator = place.operator();
    operator.put_topic(BROKER, TOPIC, QueueCounts::both(1)).await.unwrap();
    operator
        .put_group(BROKER, &GroupConfig { group: GROUP.into(), ..Default::default() })
        .await
        .unwrap();
    operator.wait_until_routed(BROKER, TOPIC, QueueCounts::both(1)).await.unwrap();
    let addresses = operator.route(TOPIC).await.unwrap().unwrap().brokers.remove(0).addresses;
    let [master, slave] = [0, 1].map(|id| place.connect(&addresses[&id]));
    let pull = |pull: Pull| pulling(attaching("*", pull));
    let message =
        sending(&SendMessage { properties: Some("UNIQ_KEY\u{1}1".into()), ..send(TOPIC) });
    // A real slave is sent only what is stored after it has connected, which takes it up to 5 s.
    place.clock.sleep(Duration::from_secs(8)).await;
    for _ in 0..10 {
        master.call(message.clone()).await;
    }
    assert_eq!(slave.code(pull(long_poll(0))).await, 0);
    place.clock.sleep(Duration::from_secs(2)).await;
    let first = operator.read(&queue(TOPIC, 0), 0).await.unwrap().remove(0);

    let mut seen = Vec::new();
    let mut ask = async |server: &Caller, request: Frame| {
        seen.push(observe(request.code, &server.call(request).await));
    };
    for server in [&master, &slave] {
        for request in [query(), pull(from(0)), pull(from(8)), pull(from(10)), pull(from(11))] {
            ask(server, request).await;
        }
    }
    for request in [
        pull(committing(2, from(10))),
        query(),
        commit(3),
        query(),
        message.clone(),
        send_back(&first, 0, 16),
    ] {
        ask(&slave, request).await;
    }
    operator.set_writable(BROKER, false).await.unwrap();
    for request in [send_back(&first, 0, 16), message, commit(1)] {
        ask(&master, request).await;
    }
    seen
}

#[tokio::test]
#[ignore = "needs java and mvn"]
async fn a_cold_master_and_its_slave_answer_as_real_ones_do() {
    for version in VERSIONS {
        on_real_broker(version, SETTINGS, async |lease, real| {
            let (_cluster, model) = model_like(lease, &real).await;
            let (model, real) = tokio::join!(replies(&model), replies(&real));
            let different: Vec<_> =
                model.iter().zip(&real).filter(|(model, real)| model != real).collect();
            assert!(different.is_empty(), "the model, and then {version}: {different:#?}");
        })
        .await;
    }
}
