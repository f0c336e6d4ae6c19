//! Clusters that can be seen only in part. None of them is healthy, and the rest is still judged.

use super::*;
use crate::names::dead_letter_topic;
use crate::scenario::{BrokerSettings, SLAVE};
use crate::wire::{Frame, PROXY_TOPIC, response};

const OTHER: &str = "broker-b";
const FIRST: &str = "name-server-1";

fn two_of_each() -> BrokerSettings {
    BrokerSettings { brokers: 2, name_servers: 2, ..BrokerSettings::default() }
}

fn on_other(id: u32) -> Queue {
    Queue { broker: OTHER.into(), ..queue(TOPIC, id) }
}

fn is_about(request: &Frame, code: i32, topic: &str) -> bool {
    request.code == code && request.fields.get("topic") == Some(topic)
}

#[test]
fn a_broker_that_is_frozen_leaves_a_gap() {
    on_both_with(two_of_each(), async |rig| {
        rig.operator.put_topic(OTHER, TOPIC, QueueCounts::both(2)).await.unwrap();
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        rig.cluster.pause(OTHER).unwrap();
        has_only_gap(&examine(rig).await, "the master of broker-b was left out");
    });
}

#[test]
fn a_broker_that_has_just_died_leaves_a_gap() {
    on_both_with(two_of_each(), async |rig| {
        rig.operator.put_topic(OTHER, TOPIC, QueueCounts::both(1)).await.unwrap();
        let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        member.change(|report| _ = report.queues.insert(on_other(0), HeldQueue::default()));
        assert_eq!(examine(rig).await.exit(), Exit::Passed);
        rig.cluster.kill(OTHER).unwrap();
        has_only_gap(&examine(rig).await, "orders on broker-b, which no route lists");
    });
}

#[test]
fn a_broker_that_dies_during_the_watch_does_not_mend_its_signs() {
    on_both_with(two_of_each(), async |rig| {
        rig.operator.put_topic(OTHER, TOPIC, QueueCounts::both(1)).await.unwrap();
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let die = async {
            rig.clock.sleep(Duration::from_secs(5)).await;
            rig.cluster.kill(OTHER).unwrap();
        };
        has_only_gap(&tokio::join!(examine(rig), die).0, "on broker-b, which no route lists");
    });
}

#[test]
fn a_group_whose_only_broker_dies_during_the_watch_is_not_taken_for_a_typo() {
    on_both_with(two_of_each(), async |rig| {
        Fake::clustering(rig, "a", "*", &[0]).await;
        let die = async {
            rig.clock.sleep(Duration::from_secs(5)).await;
            rig.cluster.kill(BROKER).unwrap();
        };
        assert_eq!(tokio::join!(examine(rig), die).0.exit(), Exit::Inconclusive);
    });
}

#[test]
fn a_topic_without_a_route_is_a_gap() {
    on_both(async |rig| {
        Fake::join(rig, "a", MessageModel::Clustering, ("refunds", "*"), &[]).await;
        has_only_gap(&examine(rig).await, "refunds, which has no route");
    });
}

#[test]
fn the_slave_is_asked_where_the_master_is_away() {
    for is_frozen in [false, true] {
        on_both_with(BrokerSettings { slave: true, ..BrokerSettings::default() }, async |rig| {
            rig.produce(3, "x", 1).await;
            let topic = (TOPIC, "*");
            Fake::clustering(rig, "a", "*", &[0, 1]).await;
            let member =
                Fake::join_at(rig, SLAVE, "a", MessageModel::Clustering, topic, &[0, 1]).await;
            member.hold(HeldQueue { committed: 3, ..HeldQueue::default() });
            if is_frozen { rig.cluster.pause(BROKER) } else { rig.cluster.kill(BROKER) }.unwrap();
            let report = examine(rig).await;
            assert_eq!(
                (report.exit(), report.members.len()),
                (Exit::Inconclusive, 1),
                "{}",
                report.text()
            );
            assert!(
                report.gaps.iter().any(|it| it.contains("so its slave at")),
                "{}",
                report.text()
            );
            member.hold(HeldQueue { committed: 1, lowest: 1, count: 1, ..HeldQueue::default() });
            assert_eq!(ids(&examine(rig).await), ["stuck-listener"]);
        });
    }
}

#[test]
fn name_servers_that_disagree_are_a_finding_in_either_order() {
    on_both_with(two_of_each(), async |rig| {
        let route = rig.operator.route(TOPIC).await.unwrap().unwrap();
        rig.operator.put_topic(OTHER, TOPIC, QueueCounts::both(1)).await.unwrap();
        let message = Message { body: "x".into(), ..Message::default() };
        rig.operator.produce(&on_other(0), &message).await.unwrap();
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        for (_, ignorant) in rig.cluster.name_servers() {
            let route = route.clone();
            let spy = Spy::answering(rig, move |server, request| {
                (server == ignorant && is_about(request, request::ROUTE, TOPIC))
                    .then(|| request.success().with_json(&route))
            });
            let report = doctor_over(rig, spy, question(None)).examine(|_| ()).await.unwrap();
            assert_eq!(ids(&report), ["name-servers-disagree"]);
            let [sign] = &report.findings[0].evidence[..] else { panic!("{}", report.text()) };
            assert_eq!(sign.queue, Some(on_other(0)));
            assert!(sign.text.contains(&format!("{ignorant} does not route it")), "{}", sign.text);
            assert_eq!(report.look.queues[&on_other(0)].backlog(), 1);
        }
    });
}

#[test]
fn one_name_server_serves_where_the_other_fails() {
    on_both_with(two_of_each(), async |rig| {
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let first = rig.cluster.address(FIRST).unwrap();
        let not_ready = Spy::answering(rig, move |server, request| {
            (server == first && request.code == request::ROUTE)
                .then(|| request.reply(response::SYSTEM_ERROR).with_remark("name server not ready"))
        });
        let report = doctor_over(rig, not_ready, question(None)).examine(|_| ()).await.unwrap();
        has_only_gap(&report, "name server not ready");

        rig.cluster.pause(FIRST).unwrap();
        let began = rig.clock.now();
        has_only_gap(&examine(rig).await, &format!("{first} did not answer"));
        // The time is virtual, and shows that the frozen one was asked once.
        assert_eq!((rig.clock.now() - began).as_secs(), 5);

        let typo = Question { group: "biling".into(), ..question(None) };
        assert_eq!(ask(rig, typo).await.unwrap().exit(), Exit::Inconclusive);
        rig.cluster.kill("name-server-2").unwrap();
        assert!(matches!(ask(rig, question(None)).await, Err(DoctorError::NoNameServer(_))));
    });
}

#[test]
fn what_the_keys_may_not_read_is_a_gap_unless_it_is_the_group() {
    on_both(async |rig| {
        let letters = dead_letter_topic(GROUP);
        rig.operator.put_topic(BROKER, &letters, QueueCounts::both(1)).await.unwrap();
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let deny = |request: &Frame| {
            request
                .reply(response::NO_PERMISSION)
                .with_remark("User:reader has no permission to access it")
        };
        let spy = Spy::answering(rig, move |_, request| {
            is_about(request, request::TOPIC_STATS, &letters).then(|| deny(request))
        });
        let report = doctor_over(rig, spy, question(None)).examine(|_| ()).await.unwrap();
        has_only_gap(&report, "report on topic %DLQ%billing");
        assert_eq!((report.members.len(), report.queues.len()), (1, 3));

        let broker = rig.cluster.address(BROKER).unwrap();
        let spy =
            Spy::answering(rig, move |server, request| (server == broker).then(|| deny(request)));
        let refused = doctor_over(rig, spy, question(None)).examine(|_| ()).await;
        assert!(matches!(refused, Err(DoctorError::Cluster(OperatorError::Keys { .. }))));
    });
}

#[test]
fn a_group_is_not_said_to_have_no_member_while_a_broker_is_unheard() {
    on_both_with(two_of_each(), async |rig| {
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), 0).await.unwrap();
        rig.cluster.pause(OTHER).unwrap();
        has_only_gap(&examine(rig).await, "broker-b was left out");
    });
}

#[test]
fn members_that_no_broker_lists_are_judged_by_their_offsets() {
    on_both(async |rig| {
        rig.produce(100, "x", 1).await;
        let (first, second) = (queue(TOPIC, 0), queue(TOPIC, 1));
        let consume =
            async |second| rig.operator.store_offset(GROUP, &first, second / 5).await.unwrap();
        consume(0).await;
        assert_eq!(examine_while(rig, &consume).await.exit(), Exit::Passed);
        assert_eq!(ids(&examine(rig).await), ["no-members"]);

        rig.operator.put_topic(BROKER, PROXY_TOPIC, QueueCounts::both(1)).await.unwrap();
        let late = async |second: i64| consume((second - 30).max(0)).await;
        consume(0).await;
        let report = examine_while(rig, late).await;
        assert_eq!(report.exit(), Exit::Passed);
        assert!(report.notes[0].contains("5.x proxy"), "{}", report.text());
        has_only_gap(&examine(rig).await, "5.x proxy, so it is unknown why orders[0]");
        consume(500).await;
        has_only_gap(&examine(rig).await, "5.x proxy, and no offset moved");

        let message = Message { body: "x".into(), ..Message::default() };
        rig.operator.produce(&second, &message).await.unwrap();
        consume(0).await;
        has_only_gap(&examine_while(rig, &consume).await, "unknown why orders[1]");
    });
}

#[test]
fn a_member_that_joins_during_the_watch_is_judged() {
    on_both(async |rig| {
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), 0).await.unwrap();
        let join = async {
            rig.clock.sleep(Duration::from_secs(2)).await;
            Fake::clustering(rig, "a", "*", &[0]).await;
        };
        assert_eq!(ids(&tokio::join!(examine(rig), join).0), ["unowned-queues"]);
    });
}
