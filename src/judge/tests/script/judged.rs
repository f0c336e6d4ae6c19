//! What tests assert of a judged history.

use std::fmt::Write;

use crate::history::History;
use crate::judge::{Fate, Finding, Judgement, Level, judge};
use crate::names::MessageId;

pub struct Judged {
    pub history: History,
    pub judgement: Judgement,
}

impl Judged {
    pub fn new(history: History) -> Self {
        Self { judgement: judge(&history), history }
    }

    /// No clause is breached or in doubt, and nothing harmful is diagnosed.
    #[track_caller]
    pub fn is_legal(&self) -> &Self {
        let harmful = self.judgement.diagnoses.iter().find(|it| it.harmful);
        assert!(harmful.is_none(), "{harmful:#?}");
        self.blames_nobody()
    }

    /// It is legal, and it exercised this clause.
    #[track_caller]
    pub fn passes(&self, clause: &str) -> &Self {
        self.is_legal();
        assert!(self.findings(clause).any(|it| it.hits > 0), "{clause} has no hit");
        self
    }

    /// It is legal, and shows neither that this clause held nor that it was breached.
    #[track_caller]
    pub fn leaves_undecided(&self, clause: &str) -> &Self {
        self.is_legal();
        assert!(self.findings(clause).any(|it| it.undecided > 0), "{clause} is decided");
        self
    }

    /// No clause is breached or in doubt, and the user gets this diagnosis.
    #[track_caller]
    pub fn is_excused_as(&self, diagnosis: &str) -> &Self {
        self.blames_nobody();
        let found: Vec<_> = self.judgement.diagnoses.iter().map(|it| it.id.as_str()).collect();
        assert!(found.contains(&diagnosis), "{diagnosis} is not among {found:?}");
        self
    }

    #[track_caller]
    pub fn breaks(&self, clause: &str, level: Level) -> &Self {
        let is_broken = self.findings(clause).any(|it| it.level == level && it.breaches > 0);
        assert!(is_broken, "{clause} {level} is not breached\n{}", self.alarms());
        self
    }

    /// Nothing is breached, and this clause is in doubt.
    #[track_caller]
    pub fn doubts(&self, clause: &str) -> &Self {
        let is_clear = self.judgement.findings.iter().all(|it| it.breaches == 0);
        let is_doubted = self.findings(clause).any(|it| it.doubt.is_some());
        assert!(is_clear && is_doubted, "not a mere doubt of {clause}\n{}", self.alarms());
        self
    }

    #[track_caller]
    pub fn has_fate(&self, message: MessageId, fate: Fate) -> &Self {
        let found = self.judgement.fates.iter().find(|it| it.message == message);
        assert_eq!(found.map(|it| it.fate), Some(fate), "message {message}");
        self
    }

    #[track_caller]
    fn blames_nobody(&self) -> &Self {
        let alarms = self.alarms();
        assert!(alarms.is_empty(), "false alarm\n{alarms}");
        self
    }

    fn findings(&self, clause: &str) -> impl Iterator<Item = &Finding> {
        self.judgement.findings.iter().filter(move |it| it.id == clause)
    }

    /// Each breach and doubt, with its evidence.
    pub fn alarms(&self) -> String {
        let mut text = String::new();
        for Finding { id: clause, level, violations, doubt, .. } in &self.judgement.findings {
            if let Some(doubt) = doubt {
                writeln!(text, "{clause} {level}, in doubt: {doubt}").unwrap();
            }
            if let Some(violation) = violations.first() {
                writeln!(text, "{clause} {level}: {}", violation.summary).unwrap();
                for it in &violation.evidence {
                    writeln!(text, "  {:>7} ms  {}", it.at_ms, it.text).unwrap();
                }
            }
        }
        text
    }
}
