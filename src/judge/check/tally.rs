//! Where a check counts its hits and states its breaches.

use super::Breach;
use crate::history::History;
use crate::judge::facts::{Facts, Window};
use crate::judge::verdict::{Finding, Level, Violation};
use crate::judge::wording::{evidence, time};

/// More breaches than this of one clause are only counted.
const VIOLATIONS_KEPT: usize = 5;

pub struct Tally<'f> {
    history: &'f History,
    facts: &'f Facts<'f>,
    must: Finding,
    should: Finding,
}

impl<'f> Tally<'f> {
    pub fn new(history: &'f History, facts: &'f Facts<'f>, clause: &'static str) -> Self {
        let [must, should] = [Level::Must, Level::Should].map(|level| Finding::new(clause, level));
        Self { history, facts, must, should }
    }

    fn finding(&mut self, level: Level) -> &mut Finding {
        match level {
            Level::Must => &mut self.must,
            Level::Should => &mut self.should,
        }
    }

    pub fn hit(&mut self, level: Level) {
        self.hits(level, 1);
    }

    pub fn hits(&mut self, level: Level, count: usize) {
        self.finding(level).hits += count as u64;
    }

    /// A breach that rests on time is only a doubt if the machine lagged then.
    pub fn breach(&mut self, breach: Breach) {
        let (history, lag) = (self.history, breach.window.and_then(|it| self.notable_lag(it)));
        let finding = self.finding(breach.variant.level);
        if let Some(lag) = lag {
            finding.doubt.get_or_insert_with(|| {
                let sentence = breach.sentence();
                format!(
                    "{}, but the machine lagged by {} then",
                    sentence.trim_end_matches('.'),
                    time(lag)
                )
            });
            return;
        }
        finding.breaches += 1;
        finding.hits = finding.hits.max(finding.breaches);
        if finding.violations.len() < VIOLATIONS_KEPT {
            finding.violations.push(Violation {
                summary: breach.sentence(),
                evidence: evidence(history, &breach.evidence),
                timed: breach.window.is_some(),
                variant: breach.variant.id.into(),
                harm: breach.variant.harm,
                consumer: breach.subject.consumer,
                queue: breach.subject.queue,
                messages: breach.subject.messages,
            });
        }
    }

    fn notable_lag(&self, window: Window) -> Option<u64> {
        let margin = self.facts.time.slack;
        let lag =
            self.facts.faults.lag(Window { to: window.to + margin, ..window.with_lead(margin) });
        (lag > (margin / 2).max(window.length() / 10)).then_some(lag)
    }

    pub fn into_findings(self) -> [Finding; 2] {
        [self.must, self.should]
    }
}
