//! Every diagnosis with its cause and its cure.

use super::{Occurrence, excused, replays, spinning, surprises};
use crate::judge::offsets::facts::{Exemption, OffsetFacts};
use crate::judge::outcomes::OutcomeFacts;

pub struct DiagnosisKind {
    pub id: &'static str,
    /// Whether it loses or stalls messages.
    pub harmful: bool,
    pub cause: &'static str,
    pub cure: &'static str,
    pub(super) symptom: Symptom,
}

/// How a history shows a diagnosis.
pub(super) enum Symptom {
    /// Messages went unconsumed under this exemption.
    Exempted(Exemption),
    Found(fn(&OffsetFacts) -> Option<Occurrence>),
    /// Only `doctor` or `serve` finds it, on a running cluster or on the wire.
    Observed,
    /// Only the effects of an application show it.
    OnEffects,
    /// An outcome clause excused it.
    Excused(fn(&OutcomeFacts) -> Option<Occurrence>),
}

impl DiagnosisKind {
    /// Whether a scenario can give it, and so expect it.
    pub fn shows_in_histories(&self) -> bool {
        !matches!(self.symptom, Observed)
    }
}

use Symptom::{Excused, Exempted, Found, Observed, OnEffects};

pub static DIAGNOSES: &[DiagnosisKind] = &[
    DiagnosisKind {
        id: "client-spins",
        harmful: false,
        cause: "Neither traffic nor listener calls explain that, so a loop in the client runs without waiting. It takes \
                a core from the application, and can make the client late.",
        cure: "Take a CPU profile or a thread dump of the process, and make that loop block or end. Look first at what \
               outlives a revoked queue or a closed connection. A later version of the client may have mended it.",
        symptom: Found(spinning::client_spins),
    },
    DiagnosisKind {
        id: "tags-differ",
        harmful: true,
        cause: "Members of one group subscribe to different tags. The broker filters by the newest expression and each \
                queue's owner by its own, and what fails either is committed unseen, with no error.",
        cure: "Give every member of a group the same tag expression, or give each expression its own group.",
        symptom: Exempted(Exemption::TagsDiffer),
    },
    DiagnosisKind {
        id: "topics-differ",
        harmful: true,
        cause: "Members of one group subscribe to different topics. Each topic's queues are shared among all members, so \
                nobody reads the share of a member that lacks the topic, and its heartbeats make the broker refuse the others.",
        cure: "Give every member of a group the same topics, or give each set of topics its own group.",
        symptom: Exempted(Exemption::TopicsDiffer),
    },
    DiagnosisKind {
        id: "duplicate-client-id",
        harmful: true,
        cause: "Two members have one client id, as happens in containers with equal addresses and instance names. Both \
                take the first one's queues, and nobody reads the second one's.",
        cure: "Give each member its own instance name, or leave the name to a client that makes it unique.",
        symptom: Exempted(Exemption::DuplicateClientId),
    },
    DiagnosisKind {
        id: "mixed-modes",
        harmful: true,
        cause: "The group has clustering and broadcasting members. The clustering ones leave a share of the queues to \
                members that consume nothing for the group.",
        cure: "Put broadcasting consumers in a group of their own.",
        symptom: Exempted(Exemption::MixedModes),
    },
    DiagnosisKind {
        id: "unread-queues",
        harmful: true,
        cause: "Messages go to queues that are not among the topic's read queues, and no consumer is given those.",
        cure: "Raise the read queues to cover them. To shrink a topic, lower its write queues first, and its read queues once those are empty.",
        symptom: Exempted(Exemption::UnreadQueue),
    },
    DiagnosisKind {
        id: "no-retry-queue",
        harmful: true,
        cause: "The group has no retry queues, so the broker accepts each send-back and stores nothing.",
        cure: "Set the group's retryQueueNums to at least 1.",
        symptom: Exempted(Exemption::NoRetryQueue),
    },
    DiagnosisKind {
        id: "retention",
        harmful: true,
        cause: "The broker deleted them before they were consumed. Retention does not wait for consumers.",
        cure: "Keep fileReservedTime above the longest outage, and alert on the age of a group's backlog.",
        symptom: Exempted(Exemption::Retention),
    },
    DiagnosisKind {
        id: "tail-lost",
        harmful: true,
        cause: "The cluster lost them, or their retries, with the end of a commit log: a slave became master before it \
                had copied them, or a master had not flushed them. No client can read them.",
        cure: "Replicate synchronously, elect only a slave that is in sync, and set flushDiskType=SYNC_FLUSH. Have the \
               producers send them again.",
        symptom: Exempted(Exemption::TailLost),
    },
    DiagnosisKind {
        id: "offset-beyond-end",
        harmful: true,
        cause: "A queue lost its tail, and the group's offset lay beyond the new end. New records took offsets that the \
                group had passed already, and a client that is moved to the end gives up what it has not finished.",
        cure: "They are still on the broker. After a loss, reset the group to a time before it. Synchronous \
               replication and flushing prevent this.",
        symptom: Exempted(Exemption::BeyondEnd),
    },
    DiagnosisKind {
        id: "late-start",
        harmful: true,
        cause: "The consumer had no offset on their queue, because the queue or its topic was new or the consumer had not \
                opened it yet. So the start position applied, and it started at what was the end by then.",
        cure: "Create topics and queues before consumers start, or start new groups from the first offset.",
        symptom: Exempted(Exemption::LateStart),
    },
    DiagnosisKind {
        id: "offsets-lost",
        harmful: true,
        cause: "A queue was opened with no stored offset although it had been read before, so the start position applied \
                again. A broadcasting member keeps its offsets in a file named after its client id; a group has none until its first commit.",
        cure: "Give broadcasting members a fixed instance name and a lasting disk. Start from the first offset where a repeat is better than a gap.",
        symptom: Exempted(Exemption::OffsetsLost),
    },
    DiagnosisKind {
        id: "backlog-skipped",
        harmful: false,
        cause: "They were stored before the consumer first started, and it starts from the end or from a later time.",
        cure: "Start from the first offset if a new consumer is to read the backlog.",
        symptom: Exempted(Exemption::BeforeStart),
    },
    DiagnosisKind {
        id: "offset-reset",
        harmful: false,
        cause: "An operator reset the group's offset past them.",
        cure: "Reset to an earlier time to have them delivered.",
        symptom: Exempted(Exemption::Reset),
    },
    DiagnosisKind {
        id: "start-refused",
        harmful: false,
        cause: "Some clients refuse to start while a topic does not exist or no name server answers.",
        cure: "Create topics before their consumers start, and try a refused start again.",
        symptom: Found(surprises::start_refused),
    },
    DiagnosisKind {
        id: "retries-multiply",
        harmful: false,
        cause: "Members with one client id read the same queues, the retry queue too. Each sends a failure back, so its copies double every round.",
        cure: "Give each member its own instance name.",
        symptom: Found(surprises::retries_multiply),
    },
    DiagnosisKind {
        id: "stuck-listener",
        harmful: false,
        cause: "A message stays unfinished: its listener hangs, fails in order again and again, or waits for a thread. The \
                commit cannot pass it, so the backlog grows and a restart repeats all that follows it.",
        cure: "Put a timeout on everything that the listener waits for, and make it safe to repeat.",
        symptom: Found(surprises::stuck_listener),
    },
    DiagnosisKind {
        id: "consume-timeout",
        harmful: false,
        cause: "The consume timeout does not stop a listener. Between one and two timeouts after a call began, a sweep \
                sends its message back at delay level 3, at most 16 to a queue, and the copy runs beside the call.",
        cure: "Keep consumeTimeout above the slowest sound call, bound the call yourself, and make it safe to repeat.",
        symptom: Found(surprises::consume_timeout),
    },
    DiagnosisKind {
        id: "orderly-never-expires",
        harmful: false,
        cause: "The consume timeout does not apply to an orderly listener, so a call that hangs blocks its queue for as long as it runs.",
        cure: "Bound the call yourself, and return a failure when the bound is reached.",
        symptom: Found(surprises::orderly_never_expires),
    },
    DiagnosisKind {
        id: "history-replayed",
        harmful: false,
        cause: "While a queue's first record is still in memory, the broker tells a new group that its offset is 0, so the start position is never consulted.",
        cure: "Reset the new group's offset to now before its first start.",
        symptom: Found(replays::history_replayed),
    },
    DiagnosisKind {
        id: "stored-offset-wins",
        harmful: false,
        cause: "The start position applies only to a queue on which the group has no stored offset.",
        cure: "To move an existing group, reset its offset, or use a new group.",
        symptom: Found(replays::stored_offset_wins),
    },
    DiagnosisKind {
        id: "broadcast-replayed",
        harmful: false,
        cause: "A broadcasting member's offsets are in a local file named after its client id. With a new id or a fresh disk, it has none.",
        cure: "Give broadcasting members a fixed instance name and a lasting disk.",
        symptom: Found(replays::broadcast_replayed),
    },
    DiagnosisKind {
        id: "max-threads-unused",
        harmful: false,
        cause: "The pool grows only when its work queue is full, and that queue has no bound, so the maximum is never used.",
        cure: "Raise consumeThreadMin.",
        symptom: Found(surprises::max_threads_unused),
    },
    DiagnosisKind {
        id: "flow-control",
        harmful: false,
        cause: "A client stops pulling a queue while it holds too many unfinished messages, too many bytes of them, or too wide a span of offsets.",
        cure: "Find out why listeners are slow. Higher limits only move the backlog into the client's memory.",
        symptom: Found(surprises::flow_control),
    },
    DiagnosisKind {
        id: "span-misses-one-hang",
        harmful: false,
        cause: "The span limit measures between unfinished messages, so one stuck message has a span of 0 and does not stop the pull.",
        cure: "Do not rely on the span limit to bound what a restart repeats. Bound the listener's time.",
        symptom: Found(surprises::span_misses_one_hang),
    },
    DiagnosisKind {
        id: "shutdown-duplicates",
        harmful: false,
        cause: "A stop interrupts running listeners. Their failures are sent back after the last commit, so both the original and the copy come again.",
        cure: "Set awaitTerminationMillisWhenShutdown above the slowest call.",
        symptom: Found(surprises::shutdown_duplicates),
    },
    DiagnosisKind {
        id: "retried-in-place",
        harmful: false,
        cause: "A failure normally goes back to the broker. Only when the broker takes neither the send-back nor a fallback \
                send does it return to the listener after 5 s, without limit and with the commit held.",
        cure: "Find out why the broker refuses writes. Until then, reconsumeTimes can exceed the retry limit.",
        symptom: Found(surprises::retried_in_place),
    },
    DiagnosisKind {
        id: "silent-broker",
        harmful: false,
        cause: "A name server drops a silent broker only after 2 minutes, and clients learn of that at their next refresh. Until then they wait on it.",
        cure: "Stop a broker that hangs: name servers notice a closed connection at once.",
        symptom: Found(surprises::silent_broker),
    },
    DiagnosisKind {
        id: "broadcast-not-online",
        harmful: false,
        cause: "The console's message track reads the broker's offsets, and a broadcasting group has none there. It shows \
                NOT_ONLINE (4.x) or CONSUME_BROADCASTING (5.x), and neither says whether a message was consumed.",
        cure: "Ask the members themselves: their logs, their offsets files, or message tracing.",
        symptom: Found(surprises::broadcast_not_online),
    },
    DiagnosisKind {
        id: "offset-rolled-back",
        harmful: false,
        cause: "A broker writes offsets to its disk only every few seconds, a slave copies them as seldom, and a master \
                does not take over those that its slave was given. So the next server answers with an older offset.",
        cure: "Make the listener safe to repeat. Keep consumers running until they have committed to the returned master.",
        symptom: Found(excused::offset_rolled_back),
    },
    DiagnosisKind {
        id: "lock-outlives-process",
        harmful: false,
        cause: "A broker keeps a queue's lock for 60 s after its last renewal, even if the holder's connection has closed.",
        cure: "Stop orderly consumers cleanly. A process that restarts under the same instance name takes its own lock back at once.",
        symptom: Found(excused::lock_outlives_process),
    },
    DiagnosisKind {
        id: "long-wait",
        harmful: false,
        cause: "The wait has a cause outside the client, so it breaches nothing.",
        cure: "Remove that cause, or alert on the age of the group's backlog.",
        symptom: Excused(excused::long_wait),
    },
    DiagnosisKind {
        id: "mass-repeat",
        harmful: false,
        cause: "Delivery is at least once: whoever opens a queue reads everything from its stored offset again.",
        cure: "Make the listener safe to repeat. A stuck call holds the offset back, and so makes the repeat larger.",
        symptom: Excused(excused::mass_repeat),
    },
    DiagnosisKind {
        id: "failure-swallowed",
        harmful: true,
        cause: "The listener swallows a failure: it catches an error and returns success, so the message is never retried. \
                Or it acks before the work is durable, and the work then fails in the background.",
        cure: "Let the exception escape, or return RECONSUME_LATER. Do the work in the listener, and not after it. If the \
               effect is only late, raise --effect-timeout.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "acked-before-durable",
        harmful: true,
        cause: "The listener acks before the work is durable: it hands the message to a thread, a queue or a buffer, \
                which ends with the process. Or it swallowed a failure shortly before that end.",
        cure: "Return success only after the database has committed. To work in the background, first store the message \
               in a durable inbox.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "stop-loses-work",
        harmful: true,
        cause: "The listener acks before the work is durable and the stop does not wait for that work, or it swallows \
                the failure that the stop causes. It can also be a known bug of the Java client since 5.1.0, which \
                commits the failure of a listener whose thread is left interrupted.",
        cure: "Return success only after the database has committed. Stop the consumer before the database, and set \
               awaitTerminationMillisWhenShutdown above the slowest call.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "marked-done-too-early",
        harmful: true,
        cause: "The first attempt marked the message as done and did not finish, so the next was ignored as a \
                duplicate. Or the listener acked that later attempt early, or swallowed its failure.",
        cure: "Write the mark in the same transaction as the work, or remove it on failure and let it expire.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "not-idempotent",
        harmful: true,
        cause: "The work is not idempotent, or only a process's memory knows what is done. RocketMQ delivers again \
                after any kill, rebalance, failure or reset.",
        cure: "Put a unique index on the message's key, in the same transaction as the work, and take a conflict for success.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "application-stalls",
        harmful: true,
        cause: "A listener hangs or fails in order again and again, or the client no longer pulls or commits.",
        cure: "Read the application's log, and put a timeout on everything that the listener waits for.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "application-exits",
        harmful: false,
        cause: "hotfire started it again, as a supervisor would.",
        cure: "Its log says why it ended.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "stop-outlasts-grace",
        harmful: false,
        cause: "The process outlasted its grace period after SIGTERM, so each deploy is slow and ends as a crash does.",
        cure: "On SIGTERM, shut the consumer down and exit.",
        symptom: OnEffects,
    },
    DiagnosisKind {
        id: "name-servers-disagree",
        harmful: true,
        cause: "The name servers give different routes. A client asks just one of them, so producers \
                can write to queues that no member knows of, and members share out different queues.",
        cure: "List every name server in each broker's namesrvAddr, and check that it reaches them all.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "no-members",
        harmful: true,
        cause: "No member of the group is connected, so nobody owns its queues.",
        cure: "Start a member, and check its name server address, its group's name and its access keys.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "unowned-queues",
        harmful: true,
        cause: "No member reads these queues. Each member works out its own share, so queues fall \
                between members that differ in topics, client ids or allocation strategy. An \
                orderly member leaves out those that it cannot lock, and a suspended one takes no new ones.",
        cure: "Mend the other findings first. Then give every member the same allocation strategy, \
                and restart one that still lacks its share.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "offset-stands-still",
        harmful: true,
        cause: "Messages wait and the group's offset does not move. The queue's owner is suspended, \
                the broker refuses its pulls or commits, or it did not report and may be stuck.",
        cure: "Check that the group has consumeEnable=true and that no member has called suspend(). \
                Then look at the owner's log and threads.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "dead-letters",
        harmful: true,
        cause: "Messages ran out of retries, or a listener gave them up. The console's track calls \
                them CONSUMED, and retention will delete them.",
        cure: "Find out why the listener failed, then send them again from the dead-letter topic.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "commit-skips-messages",
        harmful: true,
        cause: "A commit passed messages that no pull had brought, so no listener saw them.",
        cure: "Commit only the offset of the oldest unfinished message, or the pull position if there is none.",
        symptom: Observed,
    },
    DiagnosisKind {
        id: "commit-passes-failed-send-back",
        harmful: true,
        cause: "A listener failed a message, and no broker took it back. The client committed past \
                it sooner than it could have retried it, so the message is lost.",
        cure: "Upgrade the client: Go's does this up to v2.1.2. A client must keep the commit at \
                such a message until a broker has it or the listener has succeeded.",
        symptom: Observed,
    },
];
