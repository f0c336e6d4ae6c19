//! Diagnoses: losses, stalls and surprises that the contract allows, each with its cause and cure.

mod catalogue;
mod excused;
mod losses;
mod replays;
mod spinning;
mod surprises;

pub use catalogue::{DIAGNOSES, DiagnosisKind};

use catalogue::Symptom;

use super::check::Subject;
use super::facts::EventId;
use super::offsets::facts::{OffsetFacts, Record};
use super::outcomes::OutcomeFacts;
use super::verdict::Diagnosis;
use super::wording::evidence;
use crate::history::History;
use crate::names::MessageId;

/// How a diagnosis shows in one history.
struct Occurrence {
    /// A sentence that goes before the general cause.
    detail: String,
    messages: Vec<MessageId>,
    evidence: Vec<EventId>,
}

impl Occurrence {
    fn new(detail: String, evidence: impl IntoIterator<Item = Option<EventId>>) -> Self {
        Self { detail, messages: Vec::new(), evidence: evidence.into_iter().flatten().collect() }
    }

    fn about(self, messages: impl IntoIterator<Item = MessageId>) -> Option<Self> {
        Some(Self { messages: messages.into_iter().collect(), ..self })
    }
}

fn label(record: &Record) -> String {
    Subject::from(record).record()
}

pub fn diagnose(history: &History, outcomes: &OutcomeFacts, facts: &OffsetFacts) -> Vec<Diagnosis> {
    let exempted = facts.fates.iter().filter(|it| it.exemption.is_some() && facts.control.drained);
    let exempted: Vec<_> = exempted.collect();
    let polls = history.header.scenario.polls();
    let diagnosis = |kind: &DiagnosisKind| {
        let Occurrence { detail, mut messages, evidence: events } = match kind.symptom {
            Symptom::Exempted(exemption) => losses::occurrence(facts, &exempted, exemption),
            Symptom::Observed | Symptom::OnEffects => None,
            // These read a push consumer's threads, sweeps and send-backs into what they see.
            Symptom::Found(_) if polls && kind.id != "client-spins" => None,
            Symptom::Found(find) => find(facts),
            Symptom::Excused(find) => find(outcomes),
        }?;
        messages.sort_unstable();
        messages.dedup();
        Some(Diagnosis {
            id: kind.id.into(),
            harmful: kind.harmful,
            cause: format!("{detail} {}", kind.cause),
            cure: kind.cure.into(),
            messages,
            evidence: evidence(history, &events),
        })
    };
    DIAGNOSES.iter().filter_map(diagnosis).collect()
}
