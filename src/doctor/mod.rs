//! The doctor: it looks at one group on a running cluster, changes nothing, and names its mistakes.

mod emit;
mod gather;
mod look;
mod message;
mod report;
mod servers;
mod signs;
mod watch;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

pub use report::Report;

use self::look::Look;
use self::servers::Servers;
use self::watch::Watch;
use crate::names::Name;
use crate::net::Clock;
use crate::operator::{Operator, OperatorError};

/// For a broker's reply, and for a broker that is away.
const PATIENCE: Duration = Duration::from_secs(15);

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
    #[error(
        "the cluster knows no group {0}: no running broker has a member, an offset or a retry topic of it"
    )]
    NoGroup(Name),
    #[error("the name servers know no topic {0}")]
    NoTopic(Name),
    #[error("no name server answers: {}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("; "))]
    NoNameServer(Vec<OperatorError>),
    #[error("no broker of the group answers: {0}")]
    NoAnswer(String),
    #[error(transparent)]
    Cluster(#[from] OperatorError),
}

pub struct Doctor {
    operator: Operator,
    clock: Clock,
    question: Question,
    servers: Servers,
    /// Members that did not report, which are not asked again.
    silent: RefCell<BTreeSet<Name>>,
    /// What could not be found out.
    gaps: RefCell<BTreeSet<String>>,
}

impl Doctor {
    /// `operator` has no name servers of its own. Each of `name_servers` is `HOST:PORT`.
    pub fn new(
        operator: Operator,
        name_servers: Vec<Name>,
        clock: Clock,
        question: Question,
    ) -> Self {
        let (servers, (silent, gaps)) = (Servers::new(name_servers), Default::default());
        let operator = operator.read_only().with_patience(PATIENCE);
        Self { operator, clock, question, servers, silent, gaps }
    }

    /// `waiting` hears, before each pause, how many signs are still being watched.
    pub async fn examine(&self, waiting: impl Fn(usize)) -> Result<Report, DoctorError> {
        let watch = match self.watch(&waiting).await {
            Err(absent @ (DoctorError::NoGroup(_) | DoctorError::NoTopic(_)))
                if !self.gaps.borrow().is_empty() =>
            {
                self.gap(format!("as far as it could be asked, {absent}"));
                Watch::from(Look::of(&self.question))
            }
            other => other?,
        };
        let messages = match &self.question.message {
            Some(id) => self.trace(id, &watch.look).await?,
            None => Vec::new(),
        };
        Ok(Report::new(watch, messages, self.gaps.take()))
    }

    fn gap(&self, text: String) {
        self.gaps.borrow_mut().insert(text);
    }
}
