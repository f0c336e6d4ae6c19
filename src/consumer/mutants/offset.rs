//! Mistakes in what is committed, and when.

use crate::consumer::assignment::{Assignment, Entry, Progress};
use crate::consumer::policy::{Channel, Remedy};
use crate::wire::PullReply;

mutants! {
    "commits-highest-finished" breaks "offset-no-pass":
    "It commits past each call that finishes, though an earlier message is still in a listener." {
        fn offset_after_call(&self, _assignment: &Assignment, last: i64) -> i64 {
            last.saturating_add(1)
        }
    }

    "commits-pull-position" breaks "offset-no-pass":
    "It commits how far it has pulled, not how far it has consumed." {
        fn commit(&self, _channel: Channel, progress: Progress) -> Option<i64> {
            Some(progress.next_pull)
        }
    }

    "commits-past-local-retry" breaks "offset-no-pass":
    "It takes a message out of the cache while it retries it in memory, so a crash loses it." {
        fn after_failed_send_back(&self) -> Remedy {
            Remedy::RetryUncached
        }
        fn still_delivers(&self, assignment: &Assignment, _entry: &Entry) -> bool {
            !assignment.is_dropped()
        }
    }

    "empty-pull-commits-running-call" breaks "offset-no-pass":
    "It does not count a message in the listener as cached, so an empty pull commits past it." {
        fn catches_up_on_empty_reply(&self, assignment: &Assignment) -> bool {
            assignment.front(usize::MAX).iter().all(|entry| entry.started.get().is_some())
        }
    }

    "commits-only-after-calls" breaks "offset-progress":
    "Only a listener call moves its offset, which never passes filtered messages at the end." {
        fn catches_up_on_empty_reply(&self, _assignment: &Assignment) -> bool {
            false
        }
    }

    "commits-last-consumed-offset" breaks "offset-progress":
    "It commits the offset of the last message consumed, not of the next to read." {
        fn commit(&self, _channel: Channel, progress: Progress) -> Option<i64> {
            progress.offset.map(|offset| offset.saturating_sub(1).max(0))
        }
    }

    "pulls-carry-no-commit" breaks "offset-channels":
    "It never sets the commit flag of a pull, and leaves all commits to the timer." {
        fn commit(&self, channel: Channel, progress: Progress) -> Option<i64> {
            progress.offset.filter(|_| channel != Channel::Pull)
        }
    }

    "timer-commits-opening-offset" breaks "offset-monotonic":
    "Its timer commits a copy of the offset that was taken when the queue was opened." {
        fn commit(&self, channel: Channel, progress: Progress) -> Option<i64> {
            if channel == Channel::Timer { Some(progress.opened_at) } else { progress.offset }
        }
    }

    "retries-moved-offset" breaks "offset-moved":
    "It takes the reply that an offset has moved for an error, and asks for that offset forever." {
        fn moved_offset(&self, _reply: &PullReply) -> Option<i64> {
            None
        }
    }

    "moved-offset-jumps-to-end" breaks "offset-moved":
    "When its offset has moved it goes to the end of the queue, not to where the broker says." {
        fn moved_offset(&self, reply: &PullReply) -> Option<i64> {
            Some(reply.max_offset)
        }
    }

    "stops-without-commit" breaks "offset-shutdown":
    "It does not commit when it stops, so what it consumed since the last commit comes again." {
        fn commit(&self, channel: Channel, progress: Progress) -> Option<i64> {
            progress.offset.filter(|_| channel != Channel::Stop)
        }
    }

    "ignores-reset" breaks "offset-moved":
    "It ignores an operator's reset that a 4.x broker passes on." {
        fn follows_resets(&self) -> bool {
            false
        }
    }
}
