//! Where a check gives its answer on each obligation: held, breached, excused or undecided.
//!
//! Only the first two are hits. So a check that something waived cannot say "pass".

use super::{Breach, Clause};
use crate::judge::facts::{Excuse, Facts, Id, Wait, Window};
use crate::judge::verdict::{Excused, Finding, Level};
use crate::judge::wording::time;
use crate::scenario::Capability;

/// More excuses than this of one clause are only counted.
const EXCUSES_KEPT: usize = 5;

pub struct Tally<'f> {
    facts: &'f Facts<'f>,
    needs: Option<Capability>,
    must: Finding,
    should: Finding,
    breaches: Vec<Breach>,
}

impl<'f> Tally<'f> {
    pub fn new(facts: &'f Facts<'f>, clause: &Clause) -> Self {
        let [must, should] =
            [Level::Must, Level::Should].map(|level| Finding::new(clause.id, level));
        Self { facts, needs: clause.needs, must, should, breaches: Vec::new() }
    }

    fn finding(&mut self, level: Level) -> &mut Finding {
        match level {
            Level::Must => &mut self.must,
            Level::Should => &mut self.should,
        }
    }

    /// The client was seen to meet an obligation.
    pub fn held(&mut self, level: Level) {
        self.held_times(level, 1);
    }

    pub fn held_times(&mut self, level: Level, count: usize) {
        self.finding(level).hits += count as u64;
    }

    /// An obligation that is undecided unless it was seen to be met.
    pub fn held_if(&mut self, level: Level, is_met: bool) {
        if is_met { self.held(level) } else { self.undecided(level) }
    }

    /// The history does not show whether the client met an obligation, or ends before it fell due.
    pub fn undecided(&mut self, level: Level) {
        self.finding(level).undecided += 1;
    }

    /// An undecided obligation that keeps the clause from passing.
    pub fn doubt(&mut self, level: Level, reason: String) {
        self.undecided(level);
        self.finding(level).doubt.get_or_insert(reason);
    }

    /// The client did not meet an obligation, and could not be expected to.
    pub fn excused(&mut self, level: Level, Excuse { cause, event, span }: Excuse) {
        let (end_ms, event) = (self.facts.time.end_ms, event.position());
        let finding = self.finding(level);
        finding.excused += 1;
        if let Some(known) = finding.excuses.iter_mut().find(|it| it.event == event) {
            known.obligations += 1;
        } else if finding.excuses.len() < EXCUSES_KEPT {
            let (from_ms, to_ms) = (span.from, span.to.min(end_ms));
            finding.excuses.push(Excused {
                cause: cause.to_string(),
                event,
                from_ms,
                to_ms,
                obligations: 1,
            });
        }
    }

    pub fn breach_unless(&mut self, excuse: Option<Excuse>, breach: Breach) {
        match excuse {
            Some(excuse) => self.excused(breach.variant.level, excuse),
            None => self.breach(breach),
        }
    }

    /// A breach that is only undecided if another reading of the history clears the client.
    pub fn breach_if_certain(&mut self, is_certain: bool, breach: Breach) {
        if is_certain { self.breach(breach) } else { self.undecided(breach.variant.level) }
    }

    /// An obligation to act within an allowance. A short wait that the act did not end shows nothing.
    pub fn deadline(
        &mut self,
        level: Level,
        wait: Wait,
        has_acted: bool,
        breach: impl FnOnce() -> Breach,
    ) {
        match wait {
            Wait::Short => self.held_if(level, has_acted),
            // The client acted in the time that was left to it.
            Wait::Excused(_) if has_acted => self.held(level),
            Wait::Excused(excuse) => self.excused(level, excuse),
            Wait::Overdue(stretch) => self.breach(breach().timed(stretch)),
        }
    }

    /// A breach that rests on time is only a doubt if the machine lagged then.
    pub fn breach(&mut self, breach: Breach) {
        let level = breach.variant.level;
        if !self.binds(&breach) {
            return;
        }
        if let Some(lag) = breach.window.and_then(|it| self.notable_lag(it)) {
            let sentence = breach.sentence(|name| self.facts.client_of(name));
            return self.doubt(
                level,
                format!(
                    "{}, but the machine lagged by {} then",
                    sentence.trim_end_matches('.'),
                    time(lag)
                ),
            );
        }
        let finding = self.finding(level);
        finding.breaches += 1;
        finding.hits += 1;
        self.breaches.push(breach);
    }

    /// Of several clients, one may lack the feature that the clause is about.
    fn binds(&self, breach: &Breach) -> bool {
        let Facts { members, roster, .. } = self.facts;
        let member = breach.subject.consumer.as_ref().and_then(|name| members.named(name, None));
        member.zip(self.needs).is_none_or(|(it, need)| roster.can(it.process(), it.commanded, need))
    }

    fn notable_lag(&self, window: Window) -> Option<u64> {
        let margin = self.facts.time.slack;
        let lag =
            self.facts.faults.lag(Window { to: window.to + margin, ..window.with_lead(margin) });
        (lag > (margin / 2).max(window.length() / 10)).then_some(lag)
    }

    /// The findings lack their violations, which `bugs` lists from the breaches of all clauses.
    pub fn finish(self) -> ([Finding; 2], Vec<Breach>) {
        ([self.must, self.should], self.breaches)
    }
}
