//! Each mistake, beside the healthy group that looks most like it.

use super::*;

fn caching(lowest: i64, highest: i64, count: i64) -> HeldQueue {
    HeldQueue { committed: lowest, lowest, highest, count, ..HeldQueue::default() }
}

/// Runs the doctor while `member` moves on by one offset each second, and commits.
async fn examine_busy(rig: &Rig, member: &Fake, held: impl Fn(i64) -> HeldQueue) -> Report {
    let work = async |second| {
        member.hold(held(second));
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), held(second).committed).await.unwrap();
    };
    examine_while(rig, work).await
}

#[test]
fn a_healthy_group_takes_one_look_even_with_a_spare_member() {
    on_both(async |rig| {
        for (id, tags, queues) in
            [("a", "x||y", &[0][..]), ("b", "y || x", &[1]), ("c", "x||y", &[])]
        {
            Fake::clustering(rig, id, tags, queues).await;
        }
        let report = examine(rig).await;
        assert_eq!((report.exit(), report.watched_ms, report.members.len()), (Exit::Passed, 0, 3));
    });
}

#[test]
fn members_that_differ_are_named() {
    for (id, model, topic, expected) in [
        ("b", MessageModel::Clustering, (TOPIC, "y"), &["tags-differ"][..]),
        ("b", MessageModel::Clustering, ("refunds", "x"), &["topics-differ", "unowned-queues"]),
        ("a", MessageModel::Clustering, (TOPIC, "x"), &["duplicate-client-id", "unowned-queues"]),
        ("b", MessageModel::Broadcasting, (TOPIC, "x"), &["mixed-modes", "unowned-queues"]),
    ] {
        on_both(async |rig| {
            Fake::clustering(rig, "a", "x", &[0]).await;
            Fake::join(rig, id, model, topic, &[1]).await;
            assert_eq!(ids(&examine(rig).await), expected);
        });
    }
}

#[test]
fn broadcasting_members_may_share_an_id_but_each_must_read_every_queue() {
    on_both(async |rig| {
        let (first, _twin) =
            (Fake::broadcasting(rig, "a").await, Fake::broadcasting(rig, "a").await);
        let report = examine(rig).await;
        assert_eq!((report.exit(), report.notes.len()), (Exit::Passed, 1));
        first.hold(HeldQueue { dropped: true, ..HeldQueue::default() });
        assert_eq!(ids(&examine(rig).await), ["unowned-queues"]);
    });
}

#[test]
fn a_queue_is_unowned_only_if_no_rebalance_mends_it() {
    on_both(async |rig| {
        let member = Fake::clustering(rig, "a", "*", &[1]).await;
        let report = examine(rig).await;
        assert_eq!((ids(&report), report.watched_ms), (vec!["unowned-queues"], 60_000));
        assert_eq!(report.findings[0].evidence[0].queue, Some(queue(TOPIC, 0)));
        let late = |second| HeldQueue { dropped: second < 50, ..HeldQueue::default() };
        assert_eq!(examine_busy(rig, &member, late).await.exit(), Exit::Passed);
    });
}

#[test]
fn a_group_without_members_has_its_backlog_told() {
    on_both(async |rig| {
        rig.produce(5, "x", 1).await;
        rig.operator.store_offset(GROUP, &queue(TOPIC, 0), 2).await.unwrap();
        let report = examine(rig).await;
        assert_eq!(ids(&report), ["no-members"]);
        assert!(report.text().contains("a backlog of 3"), "{}", report.text());
    });
}

#[test]
fn queues_are_unread_unless_a_topic_was_shrunk_with_care() {
    on_both(async |rig| {
        let resize = async |read, write| {
            rig.operator.put_topic(BROKER, TOPIC, QueueCounts { read, write }).await.unwrap()
        };
        let message = Message { body: "x".into(), ..Message::default() };
        Fake::clustering(rig, "a", "*", &[0, 1]).await;
        resize(1, 2).await;
        assert_eq!(ids(&examine(rig).await), ["unread-queues"]);
        for _ in 0..2 {
            rig.operator.produce(&queue(TOPIC, 1), &message).await.unwrap();
        }
        resize(2, 1).await;
        rig.operator.store_offset(GROUP, &queue(TOPIC, 1), 2).await.unwrap();
        assert_eq!(examine(rig).await.exit(), Exit::Passed);
        resize(1, 1).await;
        for (committed, exit) in [(1, Exit::Breached), (2, Exit::Passed)] {
            rig.operator.store_offset(GROUP, &queue(TOPIC, 1), committed).await.unwrap();
            assert_eq!(examine(rig).await.exit(), exit);
        }
    });
}

#[test]
fn a_message_is_stuck_only_if_it_stays_the_oldest() {
    on_both(async |rig| {
        rig.produce(100, "x", 1).await;
        let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        assert_eq!(examine_busy(rig, &member, |at| caching(at, 99, 5)).await.exit(), Exit::Passed);
        let in_order = HeldQueue { batch_lowest: 3, batch_count: 1, ..caching(4, 99, 96) };
        for held in [caching(3, 3, 1), in_order] {
            member.hold(held);
            let report = examine(rig).await;
            assert_eq!(
                (ids(&report), report.findings[0].evidence[0].offset),
                (vec!["stuck-listener"], Some(3))
            );
        }
    });
}

#[test]
fn each_limit_holds_a_queue_back_only_while_messages_wait() {
    for (limit, is_orderly, highest, expected) in [
        ("pullThresholdForQueue", false, 150, true),
        ("pullThresholdSizeForQueue", false, 150, true),
        ("consumeConcurrentlyMaxSpan", false, 150, true),
        ("consumeConcurrentlyMaxSpan", true, 150, false),
        ("pullThresholdForQueue", false, 199, false),
    ] {
        on_both(async |rig| {
            rig.produce(200, "x", 1).await;
            let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
            member.set(limit, "50");
            member.set("PROP_CONSUMEORDERLY", &is_orderly.to_string());
            let held = |at| HeldQueue { size_mib: 51, ..caching(at, highest, 51) };
            let report = examine_busy(rig, &member, held).await;
            assert_eq!(ids(&report), Vec::from_iter(expected.then_some("flow-control")), "{limit}");
        });
    }
}

#[test]
fn an_owner_that_takes_nothing_is_a_finding_while_messages_wait() {
    on_both(async |rig| {
        let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        assert_eq!(examine(rig).await.exit(), Exit::Passed);
        rig.produce(100, "x", 1).await;
        let report = examine(rig).await;
        assert_eq!((ids(&report), report.watched_ms), (vec!["offset-stands-still"], 60_000));
        assert_eq!(report.findings[0].evidence[0].member.as_deref(), Some("a"));
        let late = |second: i64| caching((second - 40).max(0), 0, 0);
        assert_eq!(examine_busy(rig, &member, late).await.exit(), Exit::Passed);
    });
}

#[test]
fn an_owner_whose_commits_do_not_arrive_is_a_finding() {
    on_both(async |rig| {
        rig.produce(100, "x", 1).await;
        let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let uncommitted = async |second| member.hold(caching(second, 99, 5));
        assert_eq!(ids(&examine_while(rig, uncommitted).await), ["offset-stands-still"]);
    });
}

#[test]
fn a_broadcasting_member_that_takes_nothing_is_named() {
    on_both(async |rig| {
        rig.produce(3, "x", 1).await;
        Fake::broadcasting(rig, "a").await.hold(caching(3, 0, 0));
        Fake::broadcasting(rig, "b").await.hold(caching(1, 0, 0));
        let report = examine(rig).await;
        assert_eq!(ids(&report), ["offset-stands-still"]);
        let members =
            Vec::from_iter(report.findings[0].evidence.iter().map(|it| it.member.as_deref()));
        assert_eq!(members, [Some("b")]);
    });
}

#[test]
fn a_silent_member_is_a_gap_and_leaves_the_broker_to_judge_by() {
    on_both(async |rig| {
        Fake::clustering(rig, "a", "*", &[1]).await;
        Fake::clustering(rig, "b", "*", &[0]).await.0.take();
        let report = examine(rig).await;
        assert_eq!(report.exit(), Exit::Inconclusive);
        assert!(
            report.gaps[0].starts_with("b did not report") && report.gaps[0].contains("code 207")
        );
        rig.produce(1, "x", 1).await;
        assert_eq!(ids(&examine(rig).await), ["offset-stands-still"]);
    });
}

#[test]
fn a_member_whose_report_is_empty_for_a_while_is_asked_again() {
    on_both(async |rig| {
        let member = Fake::clustering(rig, "a", "*", &[0, 1]).await;
        let whole = member.0.replace(Some(RunningInfo::default()));
        assert_eq!(examine(rig).await.exit(), Exit::Inconclusive);
        let recover = async {
            rig.clock.sleep(Duration::from_secs(10)).await;
            member.0.replace(whole);
        };
        assert_eq!(tokio::join!(examine(rig), recover).0.exit(), Exit::Passed);
    });
}

#[test]
fn one_look_alone_accuses_no_listener() {
    on_both(async |rig| {
        Fake::clustering(rig, "a", "*", &[0, 1]).await.hold(caching(0, 0, 1));
        let report = ask(rig, Question { watch: Duration::ZERO, ..question(None) }).await.unwrap();
        assert_eq!(report.exit(), Exit::Inconclusive);
    });
}
