//! Messages that filters keep back, and pulls that the broker refuses for a while.

use super::prelude::*;
use crate::history::Command;

#[test]
fn a_message_without_a_tag_matches_only_the_catch_all() {
    let run =
        |tags| Script::new().produce_tagged(&["", "A"]).start(Consumer::tagged("a", tags)).finish();
    run("A || *").passes("subscription-tag-filter").has_fate(0, Fate::Filtered);
    run("*").is_legal().has_fate(0, Fate::Consumed);
}

#[test]
fn a_retried_message_is_not_filtered_again() {
    let mut s = Script::new();
    s.produce_tagged(&["A"]).start(Consumer::tagged("a", "A")).reject([0]).send_back(0);
    s.subscribe("orders", "B").wait("11s").produce_tagged(&["A"]).consume([0]);
    s.finish().passes("subscription-tag-filter").has_fate(0, Fate::Consumed);
}

#[test]
fn either_expression_applies_while_a_subscription_changes() {
    let run = |settling| {
        let mut s = Script::new();
        s.start(Consumer::tagged("a", "A"));
        s.command(Command::Subscribe { topic: "orders".into(), tags: "B".into() }).complete();
        s.wait(settling).produce_tagged(&["A", "B"]).pull().consume([0]).finish()
    };
    run("1ms").is_legal().has_fate(0, Fate::Consumed).has_fate(1, Fate::Filtered);
    run("40s").breaks("subscription-tag-filter", Must);
}

#[test]
fn an_expression_outlasts_a_refused_change_until_one_is_accepted() {
    let run = |changes_again: bool| {
        let mut s = Script::new();
        s.start(Consumer::tagged("a", "A"));
        s.command(Command::Subscribe { topic: "orders".into(), tags: "B".into() });
        s.record(Kind::Completed { consumer: "a".into(), refused: Some("not now".into()) });
        if changes_again {
            s.command(Command::Subscribe { topic: "orders".into(), tags: "B".into() }).complete();
        }
        s.wait("40s").produce_tagged(&["A"]).pull().consume([0]).finish()
    };
    run(false).is_legal();
    run(true).breaks("subscription-tag-filter", Must);
}

#[test]
fn members_with_different_tags_lose_messages() {
    let mut s = Script::new();
    s.start(Consumer::tagged("a", "A")).start(Consumer::tagged("b", "B")).broker_filters("B");
    s.wait("1s").produce_tagged(&["A", "B"]);
    s.finish().is_excused_as("tags-differ").has_fate(0, Fate::Skipped).has_fate(1, Fate::Consumed);
}

#[test]
fn a_departed_members_tags_stay_with_the_broker() {
    let mut s = Script::new();
    s.start(Consumer::tagged("a", "A")).start(Consumer::tagged("b", "B")).broker_filters("B");
    s.wait("1s").stop().wait("1m").produce_tagged(&["A"]);
    s.finish().is_excused_as("tags-differ");

    let mut s = Script::new();
    s.start(Consumer::tagged("a", "A")).broker_filters("B").produce_tagged(&["A"]);
    s.finish().breaks("subscription-tag-filter", Must);
}

#[test]
fn members_with_different_topics_leave_a_share_unread() {
    let mut s = Script::new();
    s.resize("refunds", 2)
        .start("a")
        .start(Consumer { topics: vec![("refunds", "*")], .."b".into() });
    s.wait("1s").produce(1);
    s.finish().is_excused_as("topics-differ").has_fate(0, Fate::Stranded);
}

#[test]
fn pulls_are_refused_from_a_broker_restart_until_the_next_heartbeat() {
    let run = |settings, heartbeats: bool| {
        let mut s = Script::with(settings);
        s.start("a")
            .wait("2s")
            .server(BROKER, ServerChange::Killed)
            .server(BROKER, ServerChange::Started);
        if !heartbeats {
            s.halt(Routine::Heartbeat);
        }
        s.produce(1).wait("6m").resume(Routine::Heartbeat).finish()
    };
    for settings in ["rebalance_interval: 1h", "rebalance_interval: 1h, topic_max_messages: 30"] {
        run(settings, true).passes("subscription-register");
        run(settings, false).breaks("subscription-register", Must);
    }
}

#[test]
fn a_pull_that_is_newer_than_the_heartbeat_is_refused_once() {
    let run = |goes_on: bool| {
        let mut s = Script::new();
        s.produce(1).launch("a").rebalance().fault(RequestKind::Pull, Effect::Answer(25));
        s.send_pull(QUEUE).reply_to_pull(QUEUE);
        if !goes_on {
            s.halt(Routine::Pull);
        }
        s.heartbeat().finish()
    };
    run(true).passes("subscription-register");
    run(false).breaks("subscription-register", Must);
}

#[test]
fn a_new_subscription_waits_for_a_route_a_heartbeat_and_a_round() {
    let mut s = Script::new();
    s.resize("refunds", 1)
        .produce_to(("refunds", 0), 1)
        .start("a")
        .wait("2s")
        .subscribe("refunds", "*");
    s.wait("100s").finish().passes("subscription-register").has_fate(0, Fate::Consumed);
}
