//! Why the operator could not do its work, in words that say what to look at.

use crate::names::Name;
use crate::transport::RemotingError;
use crate::wire::{Frame, WireError, response};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperatorError {
    #[error(transparent)]
    Network(RemotingError),
    #[error(
        "{0} closes the connection without a word. A server that insists on TLS does this, and \
         hotfire speaks only plain TCP: start it with -Dtls.server.mode=permissive"
    )]
    HangsUp(Name),
    #[error("{server} did not accept the operator's access keys when asked to {purpose}: {remark}")]
    Keys { server: Name, purpose: String, remark: String },
    #[error("request {0} could change the cluster, which is only being read")]
    WouldWrite(i32),
    #[error("{server} refused to {purpose}: {remark} (code {code})")]
    Refused { server: Name, purpose: String, code: i32, remark: String },
    #[error("no broker is registered with the name servers")]
    NoBrokers,
    #[error("the name servers know no master of {0}")]
    NoMaster(Name),
    #[error("the name servers do not yet route topic {topic} to {broker} as it was set up")]
    NotRouted { topic: Name, broker: Name },
    #[error("a message may or may not be stored, so it was not sent again: {0}")]
    MaybeStored(RemotingError),
    #[error("a server's reply makes no sense: {0}")]
    BadReply(#[from] WireError),
}

/// What the remarks of both ACL implementations have, and no other refusal.
const ACL_WORDS: [&str; 7] =
    ["aclexception", "accesskey", "signature", "authenticat", "authoriz", "user:", "username"];

impl OperatorError {
    pub(super) fn refusal(server: &str, purpose: &str, reply: &Frame) -> Self {
        let (server, purpose) = (server.into(), purpose.into());
        let lowercase = reply.remark.to_lowercase();
        // A Java exception's remark goes on with a stack trace.
        let remark = reply.remark.split(", org.apache.").next().unwrap_or_default();
        let remark = remark.lines().next().unwrap_or("no reason given").into();
        let may_be_acl = matches!(reply.code, response::SYSTEM_ERROR | response::NO_PERMISSION);
        if may_be_acl && ACL_WORDS.iter().any(|word| lowercase.contains(word)) {
            Self::Keys { server, purpose, remark }
        } else {
            Self::Refused { server, purpose, code: reply.code, remark }
        }
    }

    pub fn may_pass(&self) -> bool {
        match self {
            Self::Network(RemotingError::TooLarge { .. }) => false,
            Self::Network(_) | Self::HangsUp(_) => true,
            Self::NoBrokers | Self::NoMaster(_) | Self::NotRouted { .. } => true,
            Self::Refused { code, .. } => *code == response::SYSTEM_BUSY,
            Self::Keys { .. } | Self::MaybeStored(_) | Self::BadReply(_) => false,
            Self::WouldWrite(_) => false,
        }
    }

    /// The same error, for a request that must not arrive twice.
    pub(super) fn unless_delivered(self) -> Self {
        match self {
            Self::Network(RemotingError::Unreachable { .. }) => self,
            Self::Network(cause) => Self::MaybeStored(cause),
            Self::HangsUp(address) => {
                let cause = "it was closed".into();
                Self::MaybeStored(RemotingError::Closed { address, cause, ever_answered: false })
            }
            other => other,
        }
    }
}

impl From<RemotingError> for OperatorError {
    fn from(error: RemotingError) -> Self {
        match error {
            RemotingError::Closed { address, ever_answered: false, .. } => Self::HangsUp(address),
            other => Self::Network(other),
        }
    }
}
