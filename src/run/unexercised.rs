//! What a run leaves untested.

use crate::judge::{CLAUSES, Level};
use crate::results::{ScenarioResult, Status};

/// The clauses whose MUST part applied to the client, and had no hit in any of `scenarios`.
pub fn unexercised_musts(scenarios: &[ScenarioResult]) -> Vec<&'static str> {
    let is_unexercised = |id: &&str| {
        let all = scenarios.iter().flat_map(|it| &it.clauses);
        let found = Vec::from_iter(all.filter(|it| it.id == *id && it.level == Level::Must));
        found.iter().any(|it| it.status != Status::Unsupported)
            && found.iter().all(|it| it.hits == 0)
    };
    CLAUSES.iter().map(|clause| clause.id).filter(is_unexercised).collect()
}
