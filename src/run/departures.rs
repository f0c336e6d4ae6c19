//! Where a run departed from what its scenario says, through no fault of the client.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::history::{Header, History, Kind};
use crate::scenario::{Capability, Declaration, Setting, Settings, Step};
use crate::world::Rulebook;

/// Of the steps and of the rules, only the first few are named.
const MOST_NAMED: usize = 3;

/// A short sentence for each departure. A generated scenario is not meant to happen as written.
pub fn departures(history: &History) -> Vec<String> {
    if history.header.generated {
        return Vec::new();
    }
    let mut all = Vec::from_iter(failed_sends(history));
    all.extend(first_few(unmet_steps(history), "steps ran out of time"));
    all.extend(first_few(idle_rules(history), "listener rules never applied"));
    all.extend(unapplied_settings(&history.header));
    all.extend(unused_clients(&history.header));
    all
}

/// Those of `requested` that a client does not run with, each as `name=value` and what it has instead.
pub fn unapplied(declaration: &Declaration, requested: &Settings) -> Vec<String> {
    let effective = declaration.effective(requested);
    let is_lacking = |setting| match setting {
        Setting::Mode => requested.broadcasting() && !declaration.can(Capability::Broadcasting),
        Setting::Orderly => requested.orderly() && !declaration.can(Capability::OrderlyListener),
        Setting::Style => requested.style().need().is_some_and(|it| !declaration.can(it)),
        _ => false,
    };
    let describe = |(&setting, &value)| match effective.get(setting) {
        None if setting == Setting::Style => None,
        None if setting == Setting::Namespace && requested.namespace().is_none() => None,
        None if setting == Setting::Producer && requested.producer().is_none() => None,
        None if setting == Setting::Protocol && !requested.is_grpc() => None,
        Some(actual) if actual != value => Some(format!("{setting}={value} (it has {actual})")),
        Some(_) if !is_lacking(setting) => None,
        _ => Some(format!("{setting}={value}")),
    };
    requested.0.iter().filter_map(describe).collect()
}

fn first_few(mut sentences: Vec<String>, rest_did: &str) -> Vec<String> {
    let rest = sentences.len().saturating_sub(MOST_NAMED);
    if rest > 1 {
        sentences.truncate(MOST_NAMED);
        sentences.push(format!("{rest} more {rest_did}"));
    }
    sentences
}

fn failed_sends(history: &History) -> Option<String> {
    let (mut sends, mut failures, mut first_cause) = (0, 0, None);
    for event in &history.events {
        match &event.kind {
            Kind::Produced { .. } => sends += 1,
            Kind::ProduceFailed { cause, .. } => {
                (sends, failures) = (sends + 1, failures + 1);
                first_cause.get_or_insert(cause);
            }
            _ => {}
        }
    }
    first_cause.map(|cause| format!("{failures} of {sends} sends failed ({cause})"))
}

fn unmet_steps(history: &History) -> Vec<String> {
    let unmet = history.events.iter().filter_map(|event| {
        let Kind::Waited { step: index, met: false } = event.kind else { return None };
        let step = history.header.scenario.steps.get(index)?;
        let text = || format!("step {} ran out of time (`{}`)", index + 1, step.to_yaml());
        matches!(step, Step::Until(_)).then(text)
    });
    unmet.collect()
}

/// Gives the history's calls to the listener's rules once more, and names those that no call followed.
fn idle_rules(history: &History) -> Vec<String> {
    let scenario = &history.header.scenario;
    let settings = history.header.declaration.effective(&scenario.consumer);
    let (mut rulebook, mut is_draining) = (Rulebook::new(scenario, &settings), false);
    // For each, the earlier rule that took a call which it matched too.
    let mut idle: BTreeMap<_, _> = (0..scenario.listener.len()).map(|rule| (rule, None)).collect();
    for event in &history.events {
        match &event.kind {
            _ if idle.is_empty() => break,
            Kind::Draining => is_draining = true,
            Kind::Call { consumer, messages, .. } => {
                let ids: Vec<_> = messages.iter().map(|it| it.message).collect();
                let now = Duration::from_millis(event.at_ms);
                let Some(chosen) = rulebook.choose(consumer, &ids, now, is_draining) else {
                    continue;
                };
                idle.remove(&chosen);
                for (&rule, shadow) in idle.range_mut(chosen..).filter(|it| it.1.is_none()) {
                    *shadow = rulebook.has_matched(rule, consumer, &ids, now).then_some(chosen);
                }
            }
            _ => {}
        }
    }
    let describe = |(rule, shadow): (usize, Option<usize>)| match shadow {
        Some(earlier) => {
            format!("listener rule {} never applied (rule {} shadows it)", rule + 1, earlier + 1)
        }
        None => format!("listener rule {} matched no call", rule + 1),
    };
    idle.into_iter().map(describe).collect()
}

/// One sentence for each client that lacks any.
fn unapplied_settings(header: &Header) -> Vec<String> {
    let mut by_client = BTreeMap::<_, BTreeSet<_>>::new();
    for member in header.scenario.members() {
        let client = header.participant_of(&member.process).map_or("the client", |it| &it.client);
        for setting in unapplied(header.declaration_of(&member.process), &member.settings) {
            by_client.entry(client).or_default().insert(setting);
        }
    }
    let sentence =
        |(client, all)| format!("{client} cannot set {}", Vec::from_iter(all).join(" and "));
    by_client.into_iter().map(sentence).collect()
}

/// A scenario may have fewer processes than the run has clients.
fn unused_clients(header: &Header) -> Option<String> {
    let processes = BTreeSet::from_iter(header.scenario.members().into_iter().map(|it| it.process));
    let unused =
        Vec::from_iter(header.participants.iter().skip(processes.len()).map(|it| &*it.client));
    (!unused.is_empty()).then(|| format!("no process was left for {}", unused.join(" or ")))
}
