//! Which of a scenario's listener rules each call follows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::names::{MessageId, Name};
use crate::scenario::{Member, Rule, Scenario, Settings};

/// How many deliveries of a message the rules still govern once the drain has begun.
const ATTEMPTS_IN_DRAIN: u32 = 32;

pub struct Rulebook {
    rules: Vec<TimedRule>,
    /// For each consumer, the index in `attempts` of its group's table, or its own.
    tables: BTreeMap<Name, usize>,
    attempts: Vec<BTreeMap<Option<MessageId>, Attempts>>,
}

struct TimedRule {
    rule: Rule,
    during: Option<Range<Duration>>,
}

#[derive(Clone, Copy, Default)]
struct Attempts {
    all: u32,
    in_drain: u32,
}

impl Rulebook {
    /// The rules' times are relative to `settings`.
    pub fn new(scenario: &Scenario, settings: &Settings) -> Self {
        let timed = |rule: &Rule| TimedRule {
            rule: rule.clone(),
            during: rule.during.as_ref().map(|it| it.resolve(settings)),
        };
        let members = scenario.members();
        let table = |(own, member): (usize, &Member)| {
            let clusters = |it: &Member| !it.settings.broadcasting() && it.group == member.group;
            let shared = members.iter().position(clusters).filter(|_| clusters(member));
            (member.name.clone(), shared.unwrap_or(own))
        };
        Self {
            rules: scenario.listener.iter().map(timed).collect(),
            tables: members.iter().enumerate().map(table).collect(),
            attempts: vec![BTreeMap::new(); members.len()],
        }
    }

    /// Counts an attempt at each message, and finds the first rule that matches any of them.
    pub fn choose(
        &mut self,
        consumer: &Name,
        messages: &[Option<MessageId>],
        now: Duration,
        is_draining: bool,
    ) -> Option<usize> {
        let table = self.attempts.get_mut(*self.tables.get(consumer)?)?;
        let count = |&message: &Option<MessageId>| {
            let attempts = table.entry(message).or_default();
            attempts.all += 1;
            attempts.in_drain += u32::from(is_draining);
            let is_match = |rule| matches(rule, consumer, message, attempts.all, now);
            self.rules.iter().position(is_match).filter(|_| attempts.in_drain <= ATTEMPTS_IN_DRAIN)
        };
        messages.iter().filter_map(count).min()
    }

    /// Whether the rule at `index` matches the call that was just counted.
    pub fn has_matched(
        &self,
        index: usize,
        consumer: &Name,
        messages: &[Option<MessageId>],
        now: Duration,
    ) -> bool {
        let table = self.tables.get(consumer).and_then(|&table| self.attempts.get(table));
        let Some((rule, table)) = self.rules.get(index).zip(table) else { return false };
        messages.iter().any(|message| {
            table.get(message).is_some_and(|it| matches(rule, consumer, *message, it.all, now))
        })
    }
}

fn matches(
    TimedRule { rule, during }: &TimedRule,
    consumer: &Name,
    message: Option<MessageId>,
    attempt: u32,
    now: Duration,
) -> bool {
    during.as_ref().is_none_or(|only| only.contains(&now))
        && rule.consumer.as_ref().is_none_or(|only| only == consumer)
        && rule.messages.as_ref().is_none_or(|only| message.is_some_and(|id| only.contains(id)))
        && rule.attempt.as_ref().is_none_or(|only| only.contains(attempt))
}
