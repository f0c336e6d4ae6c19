//! The doctor: it looks at groups on a running cluster, changes nothing, and names their mistakes.

mod emit;
mod gather;
mod look;
mod message;
mod overview;
mod report;
mod servers;
mod signs;
mod survey;
mod watch;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Semaphore;

pub use report::Report;
pub use survey::survey;

use self::look::Look;
use self::message::not_found;
use self::servers::Servers;
use self::watch::Watch;
use crate::names::Name;
use crate::net::Clock;
use crate::operator::{Operator, OperatorError};

/// For a broker's reply, and for a broker that is away.
const PATIENCE: Duration = Duration::from_secs(15);
/// Each holds one of the broker's 16 admin threads until the member answers.
const MEMBERS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Question {
    pub group: Name,
    /// Without it, every topic of the group.
    pub topic: Option<Name>,
    /// Ids or keys, each of which may be several with commas between.
    pub messages: Vec<Name>,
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
    /// Shared by the doctors of a survey.
    member_turns: Rc<Semaphore>,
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
        let member_turns = Rc::new(Semaphore::new(MEMBERS_AT_ONCE));
        Self { operator, clock, question, servers, silent, member_turns, gaps }
    }

    /// `waiting` hears, before each pause, how many signs are still being watched.
    pub async fn examine(&self, waiting: impl Fn(usize)) -> Result<Report, DoctorError> {
        let watch = self.watch_what_answers(waiting).await?;
        let traces = self.trace_all(&watch.look, |_| true).await?;
        not_found(&traces.not_found, "the group's topics").into_iter().for_each(|it| self.gap(it));
        Ok(Report::new(watch, traces, self.gaps.take()))
    }

    /// The same, where a message may well be another group's.
    async fn examine_among_others(&self) -> Result<Report, DoctorError> {
        let watch = self.watch_what_answers(|_| ()).await?;
        let traces = self.trace_all(&watch.look, |it| watch.look.routes.contains_key(it)).await?;
        Ok(Report::new(watch, traces, self.gaps.take()))
    }

    async fn watch_what_answers(&self, waiting: impl Fn(usize)) -> Result<Watch, DoctorError> {
        match self.watch(&waiting).await {
            Err(absent @ (DoctorError::NoGroup(_) | DoctorError::NoTopic(_)))
                if !self.gaps.borrow().is_empty() =>
            {
                self.gap(format!("as far as it could be asked, {absent}"));
                Ok(Watch::from(Look::of(&self.question)))
            }
            other => other,
        }
    }

    fn gap(&self, text: String) {
        self.gaps.borrow_mut().insert(text);
    }
}
