//! Where a check counts its hits and states its breaches.

use super::describe::evidence;
use super::ledger::{Ix, Ledger, Window};
use super::{Finding, Level, Violation};

/// More breaches than this of one clause are only counted.
const VIOLATIONS_KEPT: usize = 5;

pub struct Tally<'l, 'h> {
    ledger: &'l Ledger<'h>,
    must: Finding,
    should: Finding,
}

impl<'l, 'h> Tally<'l, 'h> {
    pub fn new(ledger: &'l Ledger<'h>, clause: &'static str, unsupported: bool) -> Self {
        let finding = |level| Finding {
            clause,
            level,
            hits: 0,
            violations: Vec::new(),
            breaches: 0,
            doubt: None,
            unsupported,
        };
        Self { ledger, must: finding(Level::Must), should: finding(Level::Should) }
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

    /// A breach that the order of events proves. Events that never happened are left out.
    pub fn breach(&mut self, level: Level, events: &[Ix], summary: impl FnOnce() -> String) {
        self.add(level, false, events, summary);
    }

    /// A breach that rests on the time in `window`, and so is in doubt if the machine lagged then.
    pub fn timed(
        &mut self,
        level: Level,
        window: Window,
        events: &[Ix],
        summary: impl FnOnce() -> String,
    ) {
        let margin = self.ledger.slack;
        let lag = self
            .ledger
            .lag(Window { from: window.from.saturating_sub(margin), to: window.to + margin });
        if lag > (margin / 2).max(window.to.saturating_sub(window.from) / 10) {
            let doubt = || {
                format!(
                    "{}, but the machine lagged by {} then",
                    summary().trim_end_matches('.'),
                    super::describe::time(lag)
                )
            };
            self.finding(level).doubt.get_or_insert_with(doubt);
        } else {
            self.add(level, true, events, summary);
        }
    }

    fn add(&mut self, level: Level, timed: bool, events: &[Ix], summary: impl FnOnce() -> String) {
        let ledger = self.ledger;
        let finding = self.finding(level);
        finding.breaches += 1;
        finding.hits = finding.hits.max(finding.breaches);
        if finding.violations.len() < VIOLATIONS_KEPT {
            finding.violations.push(Violation {
                summary: summary(),
                evidence: evidence(ledger, events),
                timed,
            });
        }
    }

    pub fn into_findings(self) -> [Finding; 2] {
        [self.must, self.should]
    }
}
