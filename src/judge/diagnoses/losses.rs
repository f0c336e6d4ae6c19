//! Messages that went unconsumed through no fault of the client.

use super::Occurrence;
use crate::judge::offsets::facts::{Exemption, MessageOutcome};
use crate::judge::verdict::Fate;
use crate::judge::wording::messages;

pub fn occurrence(exempted: &[&MessageOutcome], exemption: Exemption) -> Option<Occurrence> {
    let outcomes = exempted.iter().filter(|it| it.exemption == Some(exemption));
    let first = outcomes.clone().next()?;
    let verb = if first.fate == Fate::Stranded { "still waits for" } else { "never consumed" };
    let own = outcomes.clone().filter(|it| it.owner == first.owner).map(|it| it.produced.id);
    let detail = format!("{} {verb} {}.", first.owner, messages(own));
    let evidence = first.evidence.into_iter().chain([Some(first.produced.event)]);
    Occurrence::new(detail, evidence).about(outcomes.map(|it| it.produced.id))
}
