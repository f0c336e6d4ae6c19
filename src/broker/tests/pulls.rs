//! What a pull returns, and when.

use super::rig::*;
use crate::scenario::{BrokerSettings, Size};
use crate::wire::Pull;

#[test]
fn an_offset_out_of_range_is_corrected() {
    on_both(async |rig| {
        let member = rig.member("a", "*").await;
        assert_eq!(member.pull(from(0)).await, (19, 0, vec![]));
        assert_eq!(member.pull(from(3)).await, (21, 0, vec![]));
        rig.produce(5, "", 1).await;
        rig.cluster.trim(&queue(TOPIC, 0), 3).unwrap();
        assert_eq!(member.pull(from(2)).await, (21, 3, vec![]));
        assert_eq!(member.pull(from(3)).await, (0, 5, vec![3, 4]));
        assert_eq!(member.pull(from(5)).await, (19, 5, vec![]));
        assert_eq!(member.pull(from(i64::MAX)).await, (21, 5, vec![]));
        assert_eq!(member.pull(from(i64::MIN)).await, (21, 3, vec![]));
    });
}

#[test]
fn a_missing_topic_or_queue_is_refused() {
    on_both(async |rig| {
        let member = rig.member("a", "*").await;
        assert_eq!(member.code(pulling(Pull { topic: "other".into(), ..from(0) })).await, 17);
        let beyond = pulling(Pull { queue_id: 2, ..from(0) });
        assert_eq!(member.code(beyond).await, rig.by_generation(1, 29));
        let reply = member.call(pulling(from(0)).with_field("queueOffset", None::<i64>)).await;
        assert_eq!((reply.code, &*reply.remark), (1, "the header has no field `queueOffset`"));
    });
}

#[test]
fn a_reply_holds_32_records_or_8_from_disk() {
    for (cold_reads, cap) in [(false, 32), (true, 8)] {
        on_both_with(BrokerSettings { cold_reads, ..Default::default() }, async |rig| {
            let member = rig.member("a", "*").await;
            rig.produce(40, "", 1).await;
            let greedy = Pull { max_messages: 100, ..from(0) };
            assert_eq!(member.pull(greedy).await, (0, cap, (0..cap).collect()));
            assert_eq!(member.pull(Pull { max_messages: 2, ..from(0) }).await, (0, 2, vec![0, 1]));
        });
    }
}

#[test]
fn the_byte_cap_is_inclusive_and_never_holds_back_the_first_record() {
    let settings = BrokerSettings { reply_max_size: Size(3000), ..Default::default() };
    for (stored_size, count) in [(1000, 3), (1001, 2), (4000, 1)] {
        on_both_with(settings.clone(), async |rig| {
            rig.produce(1, "", 0).await;
            let overhead = rig.records(TOPIC).await[0].stored_size();
            rig.produce(5, "", stored_size - overhead).await;
            assert_eq!(rig.member("a", "*").await.pull(from(1)).await.2.len(), count);
        });
    }
}

#[test]
fn the_filter_goes_by_hash_and_looks_at_800_entries() {
    on_both(async |rig| {
        let member = rig.member("a", "Aa").await;
        rig.produce(801, "other", 1).await;
        rig.produce(1, "BB", 1).await;
        rig.produce(1, "", 1).await;
        assert_eq!(member.pull(from(0)).await, (20, 800, vec![]));
        assert_eq!(member.pull(from(800)).await, (0, 803, vec![801]));
    });
}

#[test]
fn an_attached_expression_needs_no_heartbeat() {
    on_both(async |rig| {
        let stranger = rig.connect(BROKER);
        rig.produce(1, "x", 1).await;
        rig.produce(1, "y", 1).await;
        assert_eq!(stranger.code(pulling(from(0))).await, 24);
        assert_eq!(stranger.pull(attaching("y || z", from(0))).await, (0, 2, vec![1]));
        assert_eq!(stranger.code(pulling(attaching("||", from(0)))).await, 23);
    });
}

#[test]
fn an_idle_long_poll_ends_at_the_first_scan_after_its_time() {
    on_both(async |rig| {
        let member = rig.member("a", "*").await;
        rig.sleep_until(1.0).await;
        assert_eq!(member.pull(long_poll(0)).await, (19, 0, vec![]));
        assert_eq!(rig.seconds(), 20.0);
    });
}

#[test]
fn a_matching_record_wakes_a_long_poll_at_once_and_any_other_at_the_next_scan() {
    for (tag, reply, seconds) in [("x", (0, 1, vec![0]), 6.0), ("y", (20, 1, vec![]), 10.0)] {
        on_both(async |rig| {
            let member = rig.member("a", "x").await;
            let produce = async {
                rig.sleep_until(6.0).await;
                rig.produce(1, tag, 1).await;
            };
            assert_eq!(tokio::join!(member.pull(long_poll(0)), produce).0, reply);
            assert_eq!(rig.seconds(), seconds);
        });
    }
}

#[test]
fn without_long_polling_a_pull_waits_one_or_two_seconds() {
    on_both_with(BrokerSettings { long_polling: false, ..Default::default() }, async |rig| {
        let member = rig.member("a", "*").await;
        rig.sleep_until(0.5).await;
        assert_eq!(member.pull(long_poll(0)).await.0, 19);
        assert_eq!(rig.seconds(), 2.0);
    });
}

#[test]
fn a_pull_commits_on_arrival_only_and_not_if_refused() {
    on_both(async |rig| {
        let member = rig.member("a", "*").await;
        let stale = Pull { sub_version: 2, ..committing(9, from(0)) };
        assert_eq!(member.code(pulling(stale)).await, 25);
        assert_eq!(member.pull(Pull { commit_offset: 9, ..from(0) }).await.0, 19);
        assert_eq!(rig.stored_offset().await, None);

        let parked = member.call(pulling(committing(3, long_poll(0))));
        rig.sleep_until(1.0).await;
        assert_eq!(rig.stored_offset().await, Some(3));
        member.call(commit(4)).await;
        parked.await;
        assert_eq!(rig.stored_offset().await, Some(4));
    });
}
