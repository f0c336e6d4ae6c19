//! Several groups at once, and several messages.

use super::*;
use crate::doctor::overview::Overview;
use crate::doctor::survey;

async fn survey_over(
    rig: &Rig,
    network: Rc<dyn Network>,
    question: Question,
) -> Result<Overview, DoctorError> {
    survey(&question, |it| doctor_over(rig, network.clone(), it), |_, _| ()).await
}

fn groups(overview: &Overview) -> Vec<&str> {
    overview.groups.iter().map(|report| report.group.as_str()).collect()
}

/// Beside the group under test: two that have gone, of which one left a backlog, and what is no user's group.
async fn populate(rig: &Rig) {
    for topic in ["refunds", "%RETRY%billing_orders"] {
        rig.operator.put_topic(BROKER, topic, QueueCounts::both(1)).await.unwrap();
    }
    let message = Message { body: "x".into(), keys: vec!["refund".into()], ..Message::default() };
    rig.operator.produce(&queue("refunds", 0), &message).await.unwrap();
    for (group, offset) in [("archive", 1), ("ledger", 0), ("TOOLS_CONSUMER", 0)] {
        rig.operator
            .put_group(
                BROKER,
                &crate::wire::GroupConfig { group: group.into(), ..Default::default() },
            )
            .await
            .unwrap();
        rig.operator.store_offset(group, &queue("refunds", 0), offset).await.unwrap();
    }
}

#[test]
fn a_cluster_has_its_groups_worst_first_and_a_topic_only_its_readers() {
    on_both(async |rig| {
        populate(rig).await;
        let _member = Fake::clustering(rig, "a", "x", &[0, 1]).await;
        let spy = Spy::answering(rig, |_, _| None);
        let all = survey_over(rig, spy.clone(), question(None)).await.unwrap();
        assert_eq!((groups(&all), all.exit()), (vec!["ledger", "archive", GROUP], Exit::Breached));
        assert!(all.notes[0].contains("1 retry topic") && all.gaps.is_empty(), "{}", all.text());
        assert!(spy.codes.borrow().is_superset(&[43, 206].into()));

        let of = |topic: &str| {
            survey_over(
                rig,
                rig.network.clone(),
                Question { topic: Some(topic.into()), ..question(None) },
            )
        };
        let of_orders = of(TOPIC).await.unwrap();
        assert_eq!((groups(&of_orders), of_orders.exit()), (vec![GROUP], Exit::Passed));
        assert_eq!(groups(&of("refunds").await.unwrap()), ["ledger", "archive"]);
        assert_eq!(of("ordres").await.unwrap_err(), DoctorError::NoTopic("ordres".into()));

        let _other = Fake::clustering(rig, "b", "y", &[]).await;
        let all = survey_over(rig, rig.network.clone(), question(None)).await.unwrap();
        assert_eq!(groups(&all), [GROUP, "ledger", "archive"]);
    });
}

#[test]
fn a_group_that_broadcasts_is_found_though_it_has_no_offset() {
    on_both(async |rig| {
        let of_topic = || Question { topic: Some(TOPIC.into()), ..question(None) };
        let empty = survey_over(rig, rig.network.clone(), of_topic()).await.unwrap();
        assert_eq!(empty.exit(), Exit::Inconclusive);
        let _member = Fake::broadcasting(rig, "a").await;
        assert_eq!(
            groups(&survey_over(rig, rig.network.clone(), of_topic()).await.unwrap()),
            [GROUP]
        );
    });
}

#[test]
fn a_broker_that_does_not_list_its_offsets_leaves_a_gap() {
    on_both(async |rig| {
        let _member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let spy =
            Spy::answering(rig, |_, it| (it.code == request::ALL_OFFSETS).then(|| it.reply(1)));
        let all = survey_over(rig, spy, question(None)).await.unwrap();
        assert_eq!((groups(&all), all.exit()), (vec![GROUP], Exit::Inconclusive));
    });
}

#[test]
fn each_message_of_a_list_is_traced_for_the_groups_that_read_it() {
    on_both(async |rig| {
        populate(rig).await;
        let message = Message { body: "x".into(), keys: vec!["a,b".into()], ..Message::default() };
        let sent = rig.operator.produce(&queue(TOPIC, 0), &message).await.unwrap();
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), 1).await.unwrap();
        let _member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let list = format!("refund,{},nonsense,refund", sent.offset_id);
        let asking = Question { messages: vec![list.into(), "a,b".into()], ..question(None) };
        let asked =
            |report: &Report| Vec::from_iter(report.messages.iter().map(|it| it.asked.clone()));

        let alone = ask(rig, asking.clone()).await.unwrap();
        assert_eq!(asked(&alone), [sent.offset_id.as_str(), "a,b"]);
        has_only_gap(&alone, "no message refund or nonsense was found");

        let all = survey_over(rig, rig.network.clone(), asking).await.unwrap();
        assert_eq!((&all.not_found[..], all.gaps.len()), (&["nonsense".into()][..], 1));
        let each = Vec::from_iter(all.groups.iter().map(asked));
        assert_eq!(each, [vec!["refund".into()], vec!["refund".into()], asked(&alone)]);
        assert!(all.groups.iter().all(|it| it.gaps.is_empty()), "{}", all.text());
    });
}
