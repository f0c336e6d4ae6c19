//! Mistakes on the way from a pull reply to the listener.

use std::cell::RefCell;
use std::collections::BTreeSet;

use bytes::Bytes;

use crate::consumer::Reference;
use crate::consumer::assignment::{Assignment, Batch};
use crate::consumer::config::Config;
use crate::names::Name;
use crate::scenario::Setting;
use crate::wire::{PullReply, Record, Subscription, WireError, property};

const WORK_QUEUE_LENGTH: usize = 64;

mutants! {
    "discards-work-when-busy" breaks "delivery-at-least-once":
    "Its thread pool has a short work queue, and silently discards what does not fit." {
        fn to_dispatch(&self, assignment: &Assignment, mut fresh: Batch) -> Batch {
            let excess = assignment.len().saturating_sub(WORK_QUEUE_LENGTH).min(fresh.len());
            fresh.drain(fresh.len() - excess..).for_each(|entry| assignment.remove(&entry));
            fresh
        }
    }

    "takes-retries-for-duplicates" breaks "delivery-at-least-once"
    remembers RefCell<BTreeSet<Name>>:
    "It skips each message id that it has seen before, and so skips every retry." {
        fn keeps(&self, record: &Record, subscription: &Subscription) -> bool {
            let id = record.properties.get(property::UNIQUE_KEY);
            Reference.keeps(record, subscription)
                && id.is_none_or(|id| self.0.borrow_mut().insert(id.into()))
        }
    }

    "dispatches-whole-cache" breaks "delivery-duplicates":
    "After each pull it hands the listener everything that is cached, not only what is new." {
        fn to_dispatch(&self, assignment: &Assignment, _fresh: Batch) -> Batch {
            assignment.front(usize::MAX)
        }
    }

    "advances-by-pull-batch-size" breaks "delivery-pull-chain":
    "It moves on by as many messages as it asked for, though the reply held fewer." {
        fn next_pull(&self, asked: i64, reply: &PullReply, config: &Config) -> i64 {
            asked.saturating_add(config.count(Setting::PullBatchSize) as i64).min(reply.max_offset)
        }
    }

    "passes-whole-reply" breaks "delivery-batch":
    "It ignores the batch size, and gives the listener a whole pull reply at once." {
        fn batch_size(&self, config: &Config) -> usize {
            config.count(Setting::PullBatchSize)
        }
    }

    "shows-retry-topic" breaks "delivery-retry-identity":
    "It shows a retried message under the retry topic, not under its own." {
        fn shown_topic(&self, record: &Record) -> Name {
            record.topic.clone()
        }
    }

    "ignores-retry-topic" breaks "delivery-retry-identity":
    "It does not subscribe to its group's retry topic." {
        fn subscribes_to_retries(&self, _config: &Config) -> bool {
            false
        }
    }

    "leaves-body-compressed" breaks "delivery-intact":
    "It ignores the flag that says that the producer compressed a body." {
        fn body(&self, record: &Record) -> Result<Bytes, WireError> {
            Ok(record.body.clone())
        }
    }

    "reads-properties-as-latin-1" breaks "delivery-intact":
    "It decodes properties one byte to a character, which garbles all but ASCII." {
        fn property_text(&self, stored: &str) -> Name {
            stored.bytes().map(char::from).collect()
        }
    }

    "copy-lacks-origin-id" breaks "delivery-retry-identity":
    "Its fallback send of a failed message does not name the original's id." {
        fn names_origin_id(&self) -> bool {
            false
        }
    }
}
