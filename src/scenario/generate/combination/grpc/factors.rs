//! The factors of a combination over gRPC.

use super::super::design::factors;

factors! {
    kind: Kind {
        Push,
        Fifo,
        Simple,
    }
    policy: Policy {
        Customized,
        Exponential,
        /// Fractions of a second, and fewer delays than attempts.
        Brief,
    }
    outcome: Outcome {
        Fails,
        /// Fails until the attempts run out.
        Exhausts,
        Throws,
        Null,
        /// One call outlasts a lease, while the rest go by.
        Stuck,
        /// The application changes the lease, and then acks.
        Extends,
    }
    limit: Limit {
        Unlimited,
        Count,
        Size,
        OneThread,
    }
    topology: Topology {
        OneQueue,
        /// More queues than the limit has messages.
        Queues,
        Brokers,
        Topics,
        Members,
        /// Two groups in one process.
        Groups,
    }
    records: Records {
        Plain,
        Tagged,
        /// Text that is not ASCII, and a zero byte.
        Odd,
        /// The largest body that a broker takes.
        Large,
        Compressed,
        Corrupt,
    }
    call: Call {
        Receive,
        Ack,
        /// A change, or under FIFO a forward.
        Nack,
        Route,
        Heartbeat,
        Assignment,
        Settings,
        Unregister,
    }
    fault: Trouble {
        Calm,
        /// With an error of RocketMQ's.
        Refused,
        /// With an error of gRPC's.
        Unavailable,
        Dropped,
        Cut,
        /// The proxy acts, and its reply is lost.
        Unanswered,
        /// The proxy acts, and an error comes in place of its reply.
        Broken,
        /// The reply comes just within the deadline.
        Slow,
        Late,
    }
    phase: Phase {
        Steady,
        AtStart,
        /// As the consumer takes on another topic.
        AtChange,
        AtStop,
        /// As the proxy comes back, knowing no client.
        AtRestart,
    }
}

impl Values {
    /// Why its kind of consumer rules out another of its values, if it does.
    pub fn contradiction(self) -> Option<&'static str> {
        let is_of_push = matches!(self.outcome, Outcome::Throws | Outcome::Null)
            || self.policy != Policy::Customized
            || self.limit != Limit::Unlimited
            || self.call == Call::Assignment;
        match self.kind {
            Kind::Simple if is_of_push => {
                Some("a simple consumer has no listener, retry policy, cache or assignment")
            }
            Kind::Push | Kind::Fifo if self.outcome == Outcome::Extends => {
                Some("only a simple consumer's application changes a lease")
            }
            _ => None,
        }
    }
}
