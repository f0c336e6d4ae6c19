//! The console's label for a message, beside what really happened to it.

use super::prelude::*;
use crate::judge::Track::{
    self, ConsumeBroadcasting, Consumed, ConsumedButFiltered, NotConsumeYet, NotOnline,
};

/// Each message's fate, and its label by the 4.x and by the 5.x rule.
fn tracks(s: &mut Script) -> Vec<(Fate, Track, Track)> {
    s.wait("30s")
        .finish()
        .judgement
        .fates
        .iter()
        .map(|it| (it.fate, it.track_4, it.track_5))
        .collect()
}

#[test]
fn consumed_includes_skipped_and_dead_lettered_messages() {
    let mut s = Script::with("start_from: last, max_retries: 0");
    s.produce(1).start("a").produce(2).pull().reject([1]).send_back(1).consume([2]);
    let fates = [Fate::Skipped, Fate::DeadLettered, Fate::Consumed];
    assert_eq!(tracks(&mut s), fates.map(|fate| (fate, Consumed, Consumed)));
}

#[test]
fn filtered_goes_by_the_groups_current_tags() {
    let mut s = Script::new();
    s.produce_tagged(&["A", "B", ""])
        .start(Consumer::tagged("a", "A"))
        .consume([0])
        .subscribe("orders", "B");
    let expected = [
        (Fate::Consumed, ConsumedButFiltered, ConsumedButFiltered),
        (Fate::Filtered, Consumed, Consumed),
        (Fate::Filtered, ConsumedButFiltered, ConsumedButFiltered),
    ];
    assert_eq!(tracks(&mut s), expected);
}

#[test]
fn not_consumed_yet_includes_a_success_behind_a_stuck_record() {
    let mut s = Script::new();
    s.produce(2).start("a").halt(Routine::Listen).consume([1]).call([0]);
    let fates = [Fate::Stranded, Fate::Consumed];
    assert_eq!(tracks(&mut s), fates.map(|fate| (fate, NotConsumeYet, NotConsumeYet)));
}

#[test]
fn not_consumed_yet_includes_a_topic_that_the_group_no_longer_lists() {
    let mut s = Script::new();
    s.produce(1).start("a").consume([0]).wait("11s").unsubscribe("orders");
    assert_eq!(tracks(&mut s), [(Fate::Consumed, NotConsumeYet, NotConsumeYet)]);
}

#[test]
fn an_offline_group_is_not_online_whatever_it_consumed() {
    for mode in ["mode: clustering", "mode: broadcasting"] {
        let mut s = Script::with(mode);
        s.produce(1).start("a").consume([0]).stop();
        assert_eq!(tracks(&mut s), [(Fate::Consumed, NotOnline, NotOnline)]);
    }
}

#[test]
fn a_live_broadcasting_group_is_not_online_to_the_older_library() {
    let mut s = Script::with("mode: broadcasting");
    s.produce(1).start("a").consume([0]);
    assert_eq!(tracks(&mut s), [(Fate::Consumed, NotOnline, ConsumeBroadcasting)]);
}

#[test]
fn offsets_from_an_earlier_clustering_run_label_a_broadcast() {
    let mut s = Script::with("mode: broadcasting");
    s.produce(2).store(GROUP, QUEUE, Some(1)).start("a").consume(0..2);
    let labels = [Consumed, NotConsumeYet];
    assert_eq!(tracks(&mut s), labels.map(|label| (Fate::Consumed, label, label)));
}
