//! The bounds that a scenario's `expect` puts on dead letters, duplicates and the time to drain.

use std::collections::BTreeMap;

use super::grade::lagged;
use crate::history::{History, Kind};
use crate::judge::{Fate, messages};
use crate::names::{MessageId, Name};
use crate::results::{ScenarioResult, Verdict, counted};
use crate::scenario::Span;

/// One message's calls by one group, or by one broadcasting consumer.
#[derive(Default)]
struct Work {
    /// The calls that did not fail. One that a kill cut off may have done its work too.
    unfailed: u32,
    first_success_ms: Option<u64>,
    last_outcome_ms: u64,
}

/// A verdict and a sentence for each bound that the run passed.
pub fn exceeded(history: &History, result: &ScenarioResult) -> Vec<(Verdict, String)> {
    let (expect, mut exceeded) = (&history.header.scenario.expect, Vec::new());
    if let Some(most) = expect.dead_lettered {
        let dead = || result.fates.iter().filter(|it| it.fate == Fate::DeadLettered);
        let count: usize = dead().map(|it| it.count).sum();
        if count > most as usize {
            let ids = messages(dead().flat_map(|it| it.messages.below(u32::MAX)));
            let text = format!(
                "{} ({ids}), and `dead_lettered` allows {most}",
                counted(count, "dead letter")
            );
            exceeded.push((Verdict::Fail, text));
        }
    }
    if expect.duplicates.is_none() && expect.drained_within.is_none() {
        return exceeded;
    }
    let work = work(history);
    let count: u32 = work.values().map(|it| it.unfailed.saturating_sub(1)).sum();
    if let Some(most) = expect.duplicates.filter(|&most| count > most) {
        let ids = messages(work.iter().filter(|(_, it)| it.unfailed > 1).map(|((id, _), _)| *id));
        let text = format!(
            "{} (of {ids}), and `duplicates` allows {most}",
            counted(count as usize, "duplicate")
        );
        exceeded.push((Verdict::Fail, text));
    }
    let stored = history.events.iter().rfind(|it| matches!(it.kind, Kind::Produced { .. }));
    let done =
        work.iter().map(|((id, _), it)| (it.first_success_ms.unwrap_or(it.last_outcome_ms), *id));
    if let (Some(limit), Some(stored), Some((done_ms, last))) =
        (expect.drained_within, stored, done.max())
    {
        let took = Span::millis(done_ms.saturating_sub(stored.at_ms));
        let text = format!(
            "message {last} was not done {limit} after the last was stored, as `drained_within` demands"
        );
        let verdict = if lagged(history) { Verdict::Inconclusive } else { Verdict::Fail };
        exceeded.extend((took > limit).then_some((verdict, text)));
    }
    exceeded
}

/// By message, and by the group or the broadcasting consumer.
fn work(history: &History) -> BTreeMap<(MessageId, Name), Work> {
    let members = history.header.scenario.members().into_iter();
    let owners: BTreeMap<_, _> = members
        .map(|it| (it.name.clone(), if it.settings.broadcasting() { it.name } else { it.group }))
        .collect();
    let (mut work, mut running) = (BTreeMap::<_, Work>::new(), BTreeMap::new());
    for event in &history.events {
        match &event.kind {
            Kind::Call { consumer, call, messages } => {
                let keys = messages.iter().map(|it| it.message.zip(owners.get(consumer).cloned()));
                let keys = running.entry(*call).or_insert(Vec::from_iter(keys));
                keys.iter()
                    .flatten()
                    .for_each(|key| work.entry(key.clone()).or_default().unfailed += 1);
            }
            Kind::Outcome { call, outcome } => {
                let keys = running.remove(call).unwrap_or_default().into_iter().enumerate();
                for (position, key) in keys.filter_map(|(position, key)| Some((position, key?))) {
                    let it = work.entry(key).or_default();
                    it.last_outcome_ms = event.at_ms;
                    if outcome.succeeds(position) {
                        it.first_success_ms.get_or_insert(event.at_ms);
                    } else {
                        it.unfailed = it.unfailed.saturating_sub(1);
                    }
                }
            }
            _ => {}
        }
    }
    work
}
