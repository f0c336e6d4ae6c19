//! Diagnoses: losses, stalls and surprises that the contract allows, each with its cause and cure.

mod losses;
mod replays;
mod surprises;

use super::Diagnosis;
use super::describe::evidence;
use super::excuses::Excuse;
use super::ledger::{Ix, Ledger};
use crate::names::MessageId;

/// One kind of diagnosis.
pub struct Ailment {
    pub id: &'static str,
    /// Whether it loses or stalls messages.
    pub harmful: bool,
    pub cause: &'static str,
    pub cure: &'static str,
    symptom: Symptom,
}

enum Symptom {
    /// Messages that went unconsumed with this excuse.
    Excused(Excuse),
    Found(fn(&Ledger) -> Option<Sighting>),
}

struct Sighting {
    /// What happened in this history, as a sentence that goes before the general cause.
    detail: String,
    messages: Vec<MessageId>,
    events: Vec<Ix>,
}

pub static DIAGNOSES: &[Ailment] = &[
    losses::TAGS_DIFFER,
    losses::TOPICS_DIFFER,
    losses::DUPLICATE_CLIENT_ID,
    losses::MIXED_MODES,
    losses::UNREAD_QUEUES,
    losses::NO_RETRY_QUEUE,
    losses::RETENTION,
    losses::LATE_START,
    losses::OFFSETS_LOST,
    losses::BACKLOG_SKIPPED,
    losses::OFFSET_RESET,
    surprises::START_REFUSED,
    surprises::RETRIES_MULTIPLY,
    surprises::STUCK_LISTENER,
    surprises::TIMEOUT_DUPLICATES,
    surprises::ORDERLY_NEVER_EXPIRES,
    replays::HISTORY_REPLAYED,
    replays::STORED_OFFSET_WINS,
    replays::BROADCAST_REPLAYED,
    surprises::MAX_THREADS_UNUSED,
    surprises::FLOW_CONTROL,
    surprises::SPAN_MISSES_ONE_HANG,
    surprises::SHUTDOWN_DUPLICATES,
    surprises::RETRIED_IN_PLACE,
    surprises::SILENT_BROKER,
    surprises::BROADCAST_NOT_ONLINE,
];

pub fn diagnose(ledger: &Ledger) -> Vec<Diagnosis> {
    let excused: Vec<_> =
        ledger.accounts.iter().filter(|it| it.excuse.is_some() && ledger.drained).collect();
    let diagnosis = |ailment: &Ailment| {
        let Sighting { detail, mut messages, events } = match ailment.symptom {
            Symptom::Excused(excuse) => losses::sighting(&excused, excuse),
            Symptom::Found(find) => find(ledger),
        }?;
        messages.sort_unstable();
        messages.dedup();
        let (cause, evidence) = (format!("{detail} {}", ailment.cause), evidence(ledger, &events));
        Some(Diagnosis {
            id: ailment.id.into(),
            harmful: ailment.harmful,
            cause,
            cure: ailment.cure.into(),
            messages,
            evidence,
        })
    };
    DIAGNOSES.iter().filter_map(diagnosis).collect()
}
