//! Each way in which a client goes on after a send-back that no broker took.

use std::time::Duration;

use super::{ids, serve};
use crate::broker::tests::rig::*;
use crate::names::retry_topic;
use crate::results::Exit;
use crate::serve::Summary;
use crate::wire::records;

#[derive(Clone, Copy)]
enum Deed {
    SendBack(usize),
    SendCopy,
    Wait(u64),
    Commit(i64),
    PullAgain,
    /// Waits in a long poll, and then pulls with this commit.
    PollThenCommit(i64),
}
use Deed::*;

/// A member pulls three messages. Its first two send-backs meet `effect`.
fn after(effect: &str, deeds: &[Deed]) -> Summary {
    let steps = format!(
        "steps: [produce: {{count: 3}}, fault: {{request: send_back, times: 2, do: {effect}}}]"
    );
    serve(&steps, async |outside| {
        let member = outside.member("a", "*").await;
        let reply = member.call(pulling(from(0))).await;
        let pulled: Vec<_> = records(&reply.body).map(Result::unwrap).collect();
        for deed in deeds {
            match *deed {
                SendBack(offset) => {
                    let reply = member.call(send_back(&pulled[offset], 0, 16));
                    outside.clock.timeout(Duration::from_secs(3), reply).await;
                }
                SendCopy => assert_eq!(member.code(sending(&send(&retry_topic(GROUP)))).await, 0),
                Wait(seconds) => outside.clock.sleep(Duration::from_secs(seconds)).await,
                Commit(offset) => assert_eq!(member.code(commit(offset)).await, 0),
                PullAgain => assert_eq!(member.pull(from(0)).await.0, 0),
                PollThenCommit(offset) => {
                    member.pull(long_poll(3)).await;
                    member
                        .pull(if offset > 0 { committing(offset, from(3)) } else { from(3) })
                        .await;
                }
            }
        }
    })
}

const REFUSED: &str = "{answer: 1}";

#[test]
fn a_commit_that_passes_the_message_at_once_is_a_finding() {
    for (effect, deeds) in [
        (REFUSED, &[SendBack(1), Commit(3)][..]),
        (REFUSED, &[SendBack(1), Commit(1), Commit(2)]),
        (REFUSED, &[SendBack(1), PollThenCommit(3)]),
        (REFUSED, &[SendBack(1), Wait(3), Commit(1), Wait(2), SendBack(1), Commit(3)]),
        (REFUSED, &[SendBack(0), SendBack(1), SendCopy, Commit(3)]),
        ("drop_request", &[SendBack(1), Commit(3)]),
    ] {
        let summary = after(effect, deeds);
        assert_eq!(
            (ids(&summary), summary.exit()),
            (vec!["commit-passes-failed-send-back"], Exit::Breached)
        );
        let offsets: Vec<_> = summary.findings[0].evidence.iter().map(|it| it.offset).collect();
        assert_eq!(offsets, [Some(1)]);
    }
}

#[test]
fn a_message_that_is_handed_back_kept_or_pulled_again_is_none() {
    for (index, (effect, deeds, notes)) in [
        (REFUSED, &[SendBack(1), Commit(1)][..], 0),
        (REFUSED, &[SendBack(1), SendCopy, Commit(3)], 0),
        (REFUSED, &[SendBack(1), Commit(3), SendCopy], 0),
        (REFUSED, &[SendBack(1), SendBack(1), SendBack(1), Commit(3)], 0),
        (REFUSED, &[SendBack(1), PullAgain, Commit(3)], 0),
        ("drop_reply", &[SendBack(1), Commit(3)], 0),
        (REFUSED, &[SendBack(1), SendBack(2), PollThenCommit(1), Wait(3), Commit(3)], 1),
        (REFUSED, &[SendBack(0), PollThenCommit(0), Wait(3), Commit(3)], 1),
    ]
    .into_iter()
    .enumerate()
    {
        let summary = after(effect, deeds);
        assert_eq!(
            (summary.exit(), summary.notes.len()),
            (Exit::Passed, notes),
            "{index}: {summary:?}"
        );
    }
}

#[test]
fn a_late_commit_with_none_before_it_may_be_either() {
    let summary = after(REFUSED, &[SendBack(1), Wait(6), Commit(3)]);
    assert_eq!(summary.exit(), Exit::Inconclusive);
    assert!(summary.gaps[0].starts_with("billing committed past 1 failed message"), "{summary:?}");
}
