//! A client that burns a core with nothing to do.

use super::Occurrence;
use crate::history::Kind;
use crate::judge::offsets::facts::OffsetFacts;
use crate::judge::wording::time;

pub fn client_spins(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.time.events().find_map(|(event, kind)| {
        let Kind::Spinning { process, wall_ms, cpu_ms } = kind else { return None };
        let (wall, cpu) = (time(*wall_ms), time(*cpu_ms));
        let detail = format!(
            "process {process} never slept in {wall} of the wall's time, and used {cpu} of processor time."
        );
        Some(Occurrence::new(detail, [Some(event)]))
    })
}
