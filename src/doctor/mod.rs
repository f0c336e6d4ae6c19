//! The doctor: it looks at one group on a running cluster, changes nothing, and names its mistakes.

mod emit;
mod look;
mod message;
mod report;
mod signs;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

pub use report::Report;

use crate::names::Name;
use crate::net::Clock;
use crate::operator::{Operator, OperatorError};
use crate::report::Sign;

/// For a reply, and for a server that is away.
const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Question {
    pub group: Name,
    /// Without it, every topic of the group.
    pub topic: Option<Name>,
    pub message: Option<Name>,
    /// How long something that can pass, as in a rebalance, must last to be a finding.
    pub watch: Duration,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DoctorError {
    #[error("the cluster knows no group {0}: it has no member, no offset and no retry topic")]
    NoGroup(Name),
    #[error("the name servers know no topic {0}")]
    NoTopic(Name),
    #[error("no broker of the group answers: {0}")]
    NoAnswer(String),
    #[error(transparent)]
    Cluster(#[from] OperatorError),
}

pub struct Doctor {
    operator: Operator,
    clock: Clock,
    question: Question,
    /// Brokers that did not answer, and members that did not report. Neither is asked again.
    lost: RefCell<BTreeSet<Name>>,
    silent: RefCell<BTreeSet<Name>>,
    /// What could not be found out.
    gaps: RefCell<BTreeSet<String>>,
}

impl Doctor {
    pub fn new(operator: Operator, clock: Clock, question: Question) -> Self {
        let (lost, silent, gaps) = Default::default();
        let operator = operator.read_only().with_patience(PATIENCE);
        Self { operator, clock, question, lost, silent, gaps }
    }

    /// `waiting` hears, before each pause, how many signs are still being watched.
    pub async fn examine(&self, waiting: impl Fn(usize)) -> Result<Report, DoctorError> {
        // One try, so that a wrong address fails at once.
        self.operator.find_masters().await?;
        let mut look = self.look().await?;
        let (began, mut pause) = (self.clock.now(), FIRST_PAUSE);
        let mut lasting = signs::passing(&look);
        let mut watched = Duration::ZERO;
        while !lasting.is_empty() && watched < self.question.watch {
            waiting(lasting.len());
            self.clock.sleep(pause.min(self.question.watch - watched)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            watched = self.clock.now().saturating_sub(began);
            look = self.look().await?;
            let before: BTreeSet<_> = lasting.iter().map(Sign::subject).collect();
            lasting = signs::passing(&look);
            lasting.retain(|sign| before.contains(&sign.subject()));
        }
        if watched.is_zero() && !std::mem::take(&mut lasting).is_empty() {
            self.gap("one look cannot tell whether queues are unowned, stuck or held back".into());
        }
        let messages = match &self.question.message {
            Some(id) => self.trace(id, &look).await?,
            None => Vec::new(),
        };
        Ok(Report::new(look, lasting, watched, messages, self.gaps.take()))
    }

    /// A broker's answer. One broker's failure is a gap, so that the others are still looked at.
    async fn ask<T>(
        &self,
        broker: &Name,
        answer: impl Future<Output = Result<T, OperatorError>>,
    ) -> Result<Option<T>, DoctorError> {
        if self.lost.borrow().contains(broker) {
            return Ok(None);
        }
        match answer.await {
            Ok(answer) => return Ok(Some(answer)),
            Err(error @ (OperatorError::Keys { .. } | OperatorError::WouldWrite(_))) => {
                return Err(error.into());
            }
            Err(error) if error.may_pass() => {
                self.gap(format!("{broker} was left out: {error}"));
                self.lost.borrow_mut().insert(broker.clone());
            }
            Err(error) => self.gap(error.to_string()),
        }
        Ok(None)
    }

    fn gap(&self, text: String) {
        self.gaps.borrow_mut().insert(text);
    }
}
