//! Mistakes of a client whose application polls.

use crate::consumer::assignment::Assignment;
use crate::consumer::config::Config;
use crate::scenario::Setting;
use crate::wire::PullReply;

mutants! {
    "polls-on-from-asked-count" breaks "poll-no-gap":
        "Moves its pull position on by the number of records that it asked for, however few came." {
        fn next_pull(&self, asked: i64, at: &PullReply, config: &Config) -> i64 {
            let by_count = asked + config.count(Setting::PullBatchSize) as i64;
            if config.polls { by_count.min(at.max_offset) } else { at.next_offset }
        }
    }
    "seek-keeps-position" breaks "poll-seek":
        "A seek does not move the position, so the next poll goes on after the failed batch." {
        fn leaves_cache(&self, _succeeded: usize, polled: usize) -> usize {
            polled
        }
    }
    "commits-what-it-fetched" breaks "poll-commit-no-pass":
        "Commits as far as it has fetched, and not as far as the application has polled." {
        fn polled_offset(&self, assignment: &Assignment) -> i64 {
            assignment.progress().next_pull
        }
    }
    "commits-last-polled" breaks "poll-commit-progress":
        "Commits the offset of the last record that was polled, and not of the next." {
        fn polled_offset(&self, assignment: &Assignment) -> i64 {
            assignment.watermark() - 1
        }
        fn catches_up_on_empty_reply(&self, _: &Assignment) -> bool {
            false
        }
    }
}
