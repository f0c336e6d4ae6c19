//! How long a scenario takes, as far as that can be told before it runs.

use std::time::Duration;

use crate::scenario::{
    Action, Declaration, Produce, Rule, Scenario, Setting, Settings, Step, Until, instant_step,
};

/// An `until` that allows more than this is taken to expect a long wait, and not only to be generous.
const GENEROUS: Duration = Duration::from_secs(600);
const DEFAULT_MAX_RETRIES: u64 = 16;
/// The delay level of a first retry.
const FIRST_LEVEL: u32 = 3;

/// A guess in scenario time, on the short side.
pub fn estimate(scenario: &Scenario, declaration: &Declaration) -> Duration {
    let settings = declaration.effective(&scenario.consumer);
    let waiting = |step: &Step| match step {
        Step::Wait(wait) => wait.resolve(&settings),
        Step::Until(until) => {
            Some(limit(until, &settings)).filter(|&it| it > GENEROUS).unwrap_or_default() / 2
        }
        Step::Produce(_) | Step::Release(_) | Step::Fault(_) | instant_step!() => Duration::ZERO,
    };
    let producing = |it: &Produce| {
        let delay = it.delay_level.map(|level| scenario.broker.delay_levels.delay(level));
        it.every
            .unwrap_or_default()
            .0
            .saturating_mul(it.count.resolve(&settings))
            .saturating_add(delay.unwrap_or_default())
    };
    let waits = scenario.steps.iter().map(waiting).fold(Duration::ZERO, Duration::saturating_add);
    let ladders = scenario.listener.iter().map(|rule| ladder(rule, scenario, &settings));
    scenario
        .steps
        .iter()
        .filter_map(Step::produces)
        .map(producing)
        .chain(ladders)
        .fold(waits, Duration::max)
}

pub fn limit(until: &Until, settings: &Settings) -> Duration {
    until.within.as_ref().map_or(Until::DEFAULT_LIMIT.0, |within| within.resolve(settings))
}

/// The broker's delays for the retries that a rule causes.
fn ladder(rule: &Rule, scenario: &Scenario, settings: &Settings) -> Duration {
    let retries_at_broker = !settings.orderly() && !settings.broadcasting();
    if let Some(during) = &rule.during {
        return during.resolve(settings).end;
    }
    if !retries_at_broker || matches!(rule.then, Action::Succeed | Action::Hang) {
        return Duration::ZERO;
    }
    let most = settings.number(Setting::MaxRetries).unwrap_or(DEFAULT_MAX_RETRIES).min(32) as u32;
    let fails = |&attempt: &u32| rule.attempt.as_ref().is_none_or(|it| it.contains(attempt));
    let delay = |attempt| match rule.delay_level.unwrap_or(0) {
        ..0 => Duration::ZERO,
        0 => scenario.broker.delay_levels.delay(FIRST_LEVEL + attempt - 1),
        level => scenario.broker.delay_levels.delay(level as u32),
    };
    (1..=most).take_while(fails).map(delay).fold(Duration::ZERO, Duration::saturating_add)
}
