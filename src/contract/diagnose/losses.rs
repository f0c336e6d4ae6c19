//! Messages that went unconsumed through no fault of the client.

use super::{Ailment, Sighting, Symptom};
use crate::contract::Fate;
use crate::contract::describe::messages;
use crate::contract::excuses::Excuse;
use crate::contract::fates::Account;

pub(super) fn sighting(excused: &[&Account], excuse: Excuse) -> Option<Sighting> {
    let accounts = excused.iter().filter(|account| account.excuse == Some(excuse));
    let first = accounts.clone().next()?;
    let ids: Vec<_> = accounts.clone().map(|account| account.id).collect();
    let who =
        first.reader.consumer.map_or(format!("group {}", first.reader.group), ToString::to_string);
    let verb = if first.fate == Fate::Stranded { "still waits for" } else { "never consumed" };
    let own = accounts.filter(|account| account.reader == first.reader).map(|account| account.id);
    let events = vec![first.produced.ix, first.evidence[0], first.evidence[1]];
    Some(Sighting { detail: format!("{who} {verb} {}.", messages(own)), messages: ids, events })
}

pub const TAGS_DIFFER: Ailment = Ailment {
    id: "tags-differ",
    harmful: true,
    cause: "Members of one group subscribe to different tags. The broker filters by the newest expression and each \
            queue's owner by its own, and what fails either is committed unseen, with no error.",
    cure: "Give every member of a group the same tag expression, or give each expression its own group.",
    symptom: Symptom::Excused(Excuse::TagsDiffer),
};

pub const TOPICS_DIFFER: Ailment = Ailment {
    id: "topics-differ",
    harmful: true,
    cause: "Members of one group subscribe to different topics. Each topic's queues are shared among all members, so \
            nobody reads the share of a member that lacks the topic, and its heartbeats make the broker refuse the others.",
    cure: "Give every member of a group the same topics, or give each set of topics its own group.",
    symptom: Symptom::Excused(Excuse::TopicsDiffer),
};

pub const DUPLICATE_CLIENT_ID: Ailment = Ailment {
    id: "duplicate-client-id",
    harmful: true,
    cause: "Two members have one client id, as happens in containers with equal addresses and instance names. Both \
            take the first one's queues, and nobody reads the second one's.",
    cure: "Give each member its own instance name, or leave the name to a client that makes it unique.",
    symptom: Symptom::Excused(Excuse::DuplicateClientId),
};

pub const MIXED_MODES: Ailment = Ailment {
    id: "mixed-modes",
    harmful: true,
    cause: "The group has clustering and broadcasting members. The clustering ones leave a share of the queues to \
            members that consume nothing for the group.",
    cure: "Put broadcasting consumers in a group of their own.",
    symptom: Symptom::Excused(Excuse::MixedModes),
};

pub const UNREAD_QUEUES: Ailment = Ailment {
    id: "unread-queues",
    harmful: true,
    cause: "They lie in queues beyond the topic's number of read queues, which no consumer is given.",
    cure: "Raise the read queues to cover them. To shrink a topic, lower its write queues first, and its read queues once those are empty.",
    symptom: Symptom::Excused(Excuse::UnreadQueue),
};

pub const NO_RETRY_QUEUE: Ailment = Ailment {
    id: "no-retry-queue",
    harmful: true,
    cause: "The group has no retry queues, so the broker accepts each send-back and stores nothing.",
    cure: "Set the group's retryQueueNums to at least 1.",
    symptom: Symptom::Excused(Excuse::NoRetryQueue),
};

pub const RETENTION: Ailment = Ailment {
    id: "retention",
    harmful: true,
    cause: "The broker deleted them before they were consumed. Retention does not wait for consumers.",
    cure: "Keep fileReservedTime above the longest outage, and alert on the age of a group's backlog.",
    symptom: Symptom::Excused(Excuse::Retention),
};

pub const LATE_START: Ailment = Ailment {
    id: "late-start",
    harmful: true,
    cause: "The consumer was running, but had not yet opened their queue, for instance because the topic did not \
            exist. When it did, it started at what was the end by then.",
    cure: "Create topics and queues before consumers start, or start new groups from the first offset.",
    symptom: Symptom::Excused(Excuse::LateStart),
};

pub const OFFSETS_LOST: Ailment = Ailment {
    id: "offsets-lost",
    harmful: true,
    cause: "A queue was opened with no stored offset although it had been read before, so the start position applied \
            again. A broadcasting member keeps its offsets in a file named after its client id; a group has none until its first commit.",
    cure: "Give broadcasting members a fixed instance name and a lasting disk. Start from the first offset where a repeat is better than a gap.",
    symptom: Symptom::Excused(Excuse::OffsetsLost),
};

pub const BACKLOG_SKIPPED: Ailment = Ailment {
    id: "backlog-skipped",
    harmful: false,
    cause: "They were stored before the consumer first started, and it starts from the end or from a later time.",
    cure: "Start from the first offset if a new consumer is to read the backlog.",
    symptom: Symptom::Excused(Excuse::BeforeStart),
};

pub const OFFSET_RESET: Ailment = Ailment {
    id: "offset-reset",
    harmful: false,
    cause: "An operator reset the group's offset past them.",
    cure: "Reset to an earlier time to have them delivered.",
    symptom: Symptom::Excused(Excuse::Reset),
};
