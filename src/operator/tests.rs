//! The operator on the model, and its words for what can go wrong.

use std::time::Duration;

use super::*;
use crate::broker::tests::rig::*;
use crate::transport::{Outbox, pump};
use crate::wire::{Compression, GroupConfig, property};

/// Everything that the operator does, on a topic and a group of its own. Real brokers run it too.
pub async fn does_its_whole_job(operator: &Operator, name: &str) {
    for queues in [QueueCounts::both(3), QueueCounts { read: 1, write: 2 }] {
        operator.put_topic(BROKER, name, queues).await.unwrap();
        operator.wait_until_routed(BROKER, name, queues).await.unwrap();
    }
    let config = GroupConfig { group: name.into(), ..GroupConfig::default() };
    operator.put_group(BROKER, &config).await.unwrap();
    let first = queue(name, 0);
    reads_what_it_produced(operator, &first).await;
    assert_eq!(operator.read(&queue(&format!("%DLQ%{name}"), 0), 0).await, Ok(vec![]));

    assert_eq!(operator.stored_offset(name, &first).await, Ok(None));
    for id in 0..2 {
        operator.store_offset(name, &queue(name, id), 0).await.unwrap();
    }
    assert_eq!(operator.stored_offset(name, &first).await, Ok(Some(0)));
    for (to, offset) in [(ResetTo::Latest, 40), (ResetTo::Earliest, 0)] {
        assert_eq!(operator.reset_offsets(BROKER, name, name, to).await.unwrap()[&first], offset);
        assert_eq!(operator.stored_offset(name, &first).await, Ok(Some(offset)));
    }
    assert_eq!(operator.groups_of(BROKER, name).await.unwrap(), [name]);
    for writable in [false, true] {
        operator.set_writable(BROKER, writable).await.unwrap();
    }

    operator.delete_group(BROKER, name).await.unwrap();
    operator.delete_topic(BROKER, name).await.unwrap();
    assert_eq!(operator.route(name).await, Ok(None));
}

async fn reads_what_it_produced(operator: &Operator, queue: &crate::names::Queue) {
    let codecs = [None, Some(Compression::Zlib), Some(Compression::Lz4), Some(Compression::Zstd)];
    let message = Message {
        body: "größer ".repeat(100).into(),
        tag: Some("标签".into()),
        keys: vec!["k1".into(), "k2".into()],
        properties: vec![("colour".into(), "red".into())],
        compression: None,
    };
    for (offset, compression) in (0..40).zip(codecs.into_iter().cycle()) {
        let sent = operator.produce(queue, &Message { compression, ..message.clone() }).await;
        assert_eq!(sent.unwrap().queue_offset, offset);
    }
    // A real broker indexes a record a moment after it has answered.
    while operator.offset_range(queue).await.unwrap() != (0..40) {}
    let records = operator.read(queue, 2).await.unwrap();
    assert!(records.iter().map(|record| record.queue_offset).eq(2..40));
    for record in records {
        assert_eq!(record.inflated_body().unwrap(), message.body);
        let seen = [property::TAGS, property::KEYS, "colour"].map(|key| record.properties.get(key));
        assert_eq!(seen, [Some("标签"), Some("k1 k2"), Some("red")]);
    }
}

#[test]
fn it_does_its_whole_job_on_the_model() {
    on_both(async |rig| {
        does_its_whole_job(&rig.operator, "job").await;
    });
}

#[test]
fn a_send_waits_for_a_broker_that_is_away() {
    on_both(async |rig| {
        rig.cluster.kill(BROKER).unwrap();
        rig.sleep_until(1.0).await;
        let come_back = async {
            rig.sleep_until(10.0).await;
            rig.cluster.restart(BROKER).await.unwrap();
        };
        tokio::join!(rig.produce(1, "", 1), come_back);
        assert_eq!(rig.records(TOPIC).await.len(), 1);
    });
}

#[test]
fn a_send_that_may_have_arrived_is_not_repeated() {
    on_both(async |rig| {
        rig.cluster.pause(BROKER).unwrap();
        let outcome = rig.operator.produce(&queue(TOPIC, 0), &Message::default()).await;
        assert!(matches!(outcome, Err(OperatorError::MaybeStored(_))), "{outcome:?}");
        rig.cluster.unpause(BROKER).unwrap();
        assert_eq!(rig.records(TOPIC).await.len(), 1);
    });
}

#[test]
fn a_refusal_names_the_broker_the_work_and_the_reason() {
    on_both(async |rig| {
        let error = rig.operator.produce(&queue("missing", 0), &Message::default()).await;
        assert_eq!(
            error.unwrap_err().to_string(),
            "broker-a refused to store a message: topic missing does not exist (code 17)"
        );
    });
}

/// What an operator with keys says of a name server that reacts in this way, or is not there.
async fn complaint(rig: &Rig, react: Option<fn(&Outbox, Frame)>) -> String {
    let mut listener = rig.network.listen(0).await.unwrap();
    let keys = Credentials { access_key: "my-key".into(), secret_key: "secret".into() };
    let (network, clock, spawner) = (rig.network.clone(), rig.clock.clone(), rig.spawner.clone());
    let operator = Operator::new(network, clock, spawner, [listener.address()], None, Some(keys));
    rig.spawner.spawn(async move {
        while let Some(react) = react {
            let (stream, outbox) = (listener.accept().await.unwrap().0, Outbox::default());
            let _ =
                pump(stream, &outbox, |frame| Ok(frame.decode().map(|it| react(&outbox, it))?))
                    .await;
        }
        drop(listener);
    });
    operator
        .with_patience(Duration::from_secs(1))
        .master_address(BROKER)
        .await
        .unwrap_err()
        .to_string()
}

#[test]
fn errors_say_the_cause_and_never_the_key() {
    on_both(async |rig| {
        assert!(complaint(rig, None).await.starts_with("cannot connect to 127.0.0.1:"));
        assert!(complaint(rig, Some(|outbox, _| outbox.close())).await.contains("insists on TLS"));
        let flood = |outbox: &Outbox, request: Frame| {
            outbox.send(&request.success().with_body(vec![0; 17 << 20].into()));
        };
        assert!(complaint(rig, Some(flood)).await.ends_with("over the limit of 16777216"));
        let refuse = |outbox: &Outbox, request: Frame| {
            let remark = "org.apache.rocketmq.acl.common.AclException: No acl config for my-key, \
                          org.apache.rocketmq.acl.plain.PlainPermissionManager.validate";
            outbox.send(&request.reply(1).with_remark(remark));
        };
        let refused = complaint(rig, Some(refuse)).await;
        assert!(refused.contains("did not accept the operator's access keys"), "{refused}");
        assert!(refused.ends_with("No acl config for <key>"), "{refused}");
    });
}

#[test]
fn a_refusal_for_want_of_keys_is_told_from_others() {
    for (remark, is_about_keys) in [
        ("username cannot be null.", true),
        ("check signature failed.", true),
        ("org.apache.rocketmq.acl.common.AclException: No accessKey is configured", true),
        ("the broker is read-only", false),
    ] {
        let reply = Frame::request(0).reply(response::NO_PERMISSION).with_remark(remark);
        let error = OperatorError::refusal(BROKER, "answer", &reply);
        assert_eq!(matches!(error, OperatorError::Keys { .. }), is_about_keys, "{remark}");
    }
}
