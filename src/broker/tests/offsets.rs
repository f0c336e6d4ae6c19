//! Stored offsets, start positions and resets.

use super::rig::*;
use crate::operator::ResetTo;
use crate::scenario::BrokerSettings;
use crate::wire::{Frame, OffsetByTime, OffsetHeader, ResetTable, request};

async fn offset(caller: &Caller, request: Frame) -> Option<i64> {
    caller.call(request).await.header::<OffsetHeader>().ok().map(|header| header.offset)
}

#[test]
fn the_last_commit_wins_and_a_negative_one_means_none() {
    on_both(async |rig| {
        let caller = rig.connect(BROKER);
        for (committed, stored) in [(5, Some(5)), (2, Some(2)), (0, Some(0)), (-1, None)] {
            caller.call(commit(committed)).await;
            assert_eq!(rig.stored_offset().await, stored);
        }
    });
}

#[test]
fn a_young_queue_starts_at_zero_though_nothing_is_stored() {
    on_both(async |rig| {
        let caller = rig.connect(BROKER);
        assert_eq!(offset(&caller, query()).await, rig.by_generation(Some(0), None));
        rig.produce(2, "", 1).await;
        assert_eq!(offset(&caller, query()).await, Some(0));
        assert_eq!(rig.stored_offset().await, None);
        rig.cluster.trim(&queue(TOPIC, 0), 1).unwrap();
        assert_eq!(caller.code(query()).await, 22);
    });
    on_both_with(BrokerSettings { cold_reads: true, ..Default::default() }, async |rig| {
        rig.produce(1, "", 1).await;
        assert_eq!(offset(&rig.connect(BROKER), query()).await, rig.by_generation(None, Some(0)));
    });
}

#[test]
fn a_search_by_time_finds_the_nearest_record_on_4x_and_the_next_on_5x() {
    on_both(async |rig| {
        let (caller, start) = (rig.connect(BROKER), rig.clock.unix_ms());
        rig.produce(1, "", 1).await;
        rig.sleep_until(10.0).await;
        rig.produce(1, "", 1).await;
        for (after, four, five) in
            [(-1, 0, 0), (0, 0, 0), (4000, 0, 1), (6000, 1, 1), (10_001, 1, 2)]
        {
            let header =
                OffsetByTime { topic: TOPIC.into(), queue_id: 0, timestamp: start + after };
            let search = Frame::request(request::OFFSET_BY_TIME).with_header(&header);
            assert_eq!(offset(&caller, search).await, Some(rig.by_generation(four, five)));
        }
    });
}

#[test]
fn a_reset_reaches_members_as_a_request_on_4x_and_as_a_moved_offset_on_5x() {
    on_both(async |rig| {
        rig.produce(3, "", 1).await;
        let member = rig.member("a", "*").await;
        member.call(commit(3)).await;
        rig.operator.store_offset(GROUP, &queue(TOPIC, 1), 0).await.unwrap();
        member.requests().await;

        let table =
            rig.operator.reset_offsets(BROKER, GROUP, TOPIC, ResetTo::Earliest).await.unwrap();
        assert_eq!(table, [(queue(TOPIC, 0), 0), (queue(TOPIC, 1), 0)].into());
        let read = |frame: &Frame| (frame.code, frame.json::<ResetTable>().unwrap().offsets);
        let told: Vec<_> = member.requests().await.iter().map(read).collect();
        assert_eq!(told, rig.by_generation(vec![(220, table)], vec![]));
        member.call(commit(3)).await;
        assert_eq!(rig.stored_offset().await, Some(rig.by_generation(3, 0)));
        assert_eq!(member.pull(from(3)).await, rig.by_generation((19, 3, vec![]), (21, 0, vec![])));
        assert_eq!(member.pull(from(3)).await.0, 19);
    });
}

#[test]
fn a_group_without_members_can_be_reset_too() {
    on_both(async |rig| {
        rig.produce(3, "", 1).await;
        for id in 0..2 {
            rig.operator.store_offset(GROUP, &queue(TOPIC, id), 0).await.unwrap();
        }
        for (to, stored) in [(ResetTo::Latest, 3), (ResetTo::Earliest, 0)] {
            rig.operator.reset_offsets(BROKER, GROUP, TOPIC, to).await.unwrap();
            assert_eq!(rig.stored_offset().await, Some(stored));
        }
    });
}
