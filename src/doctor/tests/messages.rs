//! The track's labels, and what stands beside them.

use super::*;
use crate::doctor::message::{Label, State, Traced};

async fn trace(rig: &Rig, id: &str) -> Traced {
    let question = Question { watch: Duration::ZERO, ..question(Some(id)) };
    ask(rig, question).await.unwrap().messages.remove(0)
}

fn states(traced: &Traced) -> Vec<State> {
    traced.members.iter().map(|member| member.state).collect()
}

#[test]
fn the_label_follows_the_stored_offset_and_the_tags() {
    on_both(async |rig| {
        for tag in ["x", "y", "x"] {
            rig.produce(1, tag, 1).await;
        }
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), 2).await.unwrap();
        let records = rig.records(TOPIC).await;
        assert_eq!(trace(rig, &records[0].offset_id()).await.track_5, Label::NotOnline);
        let member = Fake::clustering(rig, "a", "x", &[0, 1]).await;
        member.hold(HeldQueue {
            committed: 2,
            lowest: 2,
            highest: 2,
            count: 1,
            ..Default::default()
        });
        let expected = [
            (Label::Consumed, State::Passed),
            (Label::ConsumedButFiltered, State::Filtered),
            (Label::NotConsumeYet, State::Unfinished),
        ];
        for (record, (label, state)) in records.iter().zip(expected) {
            for id in [&record.offset_id(), record.properties.get("UNIQ_KEY").unwrap()] {
                let traced = trace(rig, id).await;
                assert_eq!(
                    (traced.track_4, traced.track_5, states(&traced)),
                    (label, label, vec![state])
                );
            }
        }
    });
}

#[test]
fn a_broadcast_is_answered_from_each_members_own_offset() {
    on_both(async |rig| {
        rig.produce(1, "x", 1).await;
        Fake::broadcasting(rig, "a").await.hold(HeldQueue { committed: 1, ..Default::default() });
        Fake::broadcasting(rig, "b").await;
        let traced = trace(rig, &rig.records(TOPIC).await[0].offset_id()).await;
        assert_eq!(
            (traced.track_4, traced.track_5),
            (Label::NotOnline, Label::ConsumeBroadcasting)
        );
        assert_eq!(states(&traced), [State::Passed, State::Behind]);
    });
}

#[test]
fn a_dead_letter_is_consumed_by_its_label_and_found_from_its_copy() {
    on_both(async |rig| {
        rig.produce(1, "x", 1).await;
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let broker = rig.connect(BROKER);
        broker.call(send_back(&rig.records(TOPIC).await[0], 1, 1)).await;
        broker.call(commit(1)).await;
        rig.clock.sleep(Duration::from_secs(2)).await;
        let copy = &rig.records(&retry_topic(GROUP)).await[0];
        broker.call(send_back(copy, 1, 1)).await;
        rig.operator.store_offset(GROUP, &queue(&retry_topic(GROUP), 0), 1).await.unwrap();
        let report = ask(rig, question(Some(&copy.offset_id()))).await.unwrap();
        let Traced { queue: found, track_5, retries, dead_lettered, .. } = &report.messages[0];
        assert_eq!(
            (found, *track_5, *retries, *dead_lettered),
            (&queue(TOPIC, 0), Label::Consumed, 1, true)
        );
        assert_eq!(ids(&report), ["dead-letters"]);
    });
}

#[test]
fn an_id_that_names_nothing_is_a_gap() {
    on_both(async |rig| {
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let past_the_end = crate::wire::offset_id(rig.cluster.address(BROKER).unwrap(), 99);
        for id in [
            "nonsense",
            "消息消息消息消息消息消息",
            "7F000001000000010000000000000000",
            &past_the_end,
        ] {
            let report = ask(rig, question(Some(id))).await.unwrap();
            assert_eq!((report.exit(), report.messages.len()), (Exit::Inconclusive, 0), "{id}");
        }
    });
}

async fn produce_with_key(rig: &Rig, count: usize) {
    let message = Message { body: "x".into(), keys: vec!["key".into()], ..Message::default() };
    for _ in 0..count {
        let sent = rig.operator.produce(&queue(TOPIC, 0), &message).await.unwrap();
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), sent.queue_offset + 1).await.unwrap();
    }
}

#[test]
fn a_search_that_is_cut_short_is_a_gap() {
    on_both(async |rig| {
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        produce_with_key(rig, 32).await;
        let report = ask(rig, question(Some("key"))).await.unwrap();
        assert_eq!((report.exit(), report.messages.len()), (Exit::Passed, 32));
        produce_with_key(rig, 8).await;
        let report = ask(rig, question(Some("key"))).await.unwrap();
        has_only_gap(&report, "cut at 32 messages, since more than 32 messages match");
    });
}

#[test]
fn a_reply_that_outgrows_a_frame_is_named_as_the_cause() {
    on_both(async |rig| {
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        produce_with_key(rig, 5).await;
        let spy = Spy::answering(rig, |_, request| {
            let is_wide = request.fields.get("key") == Some("key")
                && request.fields.get("maxNum") != Some("3");
            is_wide.then(|| request.success().with_body(vec![0; 17 << 20].into()))
        });
        let report = doctor_over(rig, spy, question(Some("key"))).examine(|_| ()).await.unwrap();
        has_only_gap(&report, "cut at 3 messages, since the messages that match are too large");
    });
}
