//! The factors of a combination. The first value of each is the plain one, which suits every mode.

use super::super::design::factors;

factors! {
    mode: Mode {
        Concurrent,
        Orderly,
        Broadcast,
        BroadcastOrderly,
    }
    batch: Batch {
        Batch1,
        /// Divides no reply evenly.
        Batch3,
        /// More than a reply holds.
        Batch40,
    }
    limit: Limit {
        Unlimited,
        Count,
        Size,
        Span,
        TopicCount,
        TopicSize,
        OneThread,
    }
    outcome: Outcome {
        Fails,
        Slow,
        Throws,
        Null,
        /// Acknowledges only the front of a batch.
        Partial,
        /// Fails, and asks for a delay level or a pause.
        Asks,
        /// Fails until the retries run out.
        Exhausts,
        /// Changes its messages, and fails some.
        Mutates,
        /// One call hangs while the rest go by.
        Stuck,
        /// Many calls hang past the consume timeout.
        Expires,
    }
    topology: Topology {
        OneQueue,
        Queues,
        Members,
        Brokers,
        Slave,
        Topics,
        /// Two groups in one process.
        Groups,
    }
    fault: Trouble {
        Calm,
        SendBackRefused,
        SendBackLost,
        /// The send-back and the fallback send are both refused.
        FallbackRefused,
        PullRefused,
        PullLost,
        CommitLost,
        QueryFails,
        LockFails,
        MembersFail,
        HeartbeatFails,
        RouteFails,
        Partition,
        BrokerDies,
        BrokerFreezes,
        BrokerMoves,
        ReadOnly,
        Join,
        Restart,
        Kill,
        Freeze,
        Suspend,
        Resubscribe,
        Retention,
        Reset,
        Resize,
    }
    store: Store {
        Young,
        /// Queue offsets that outgrow 32 bits.
        Aged,
        V4,
        /// Reads from disk, and no retry topic until a heartbeat makes one.
        Cold,
        /// Replies of every length, no notices, and two retry queues.
        Uneven,
    }
    records: Records {
        Plain,
        /// Runs that the broker filters out, and runs that only the client can.
        Tagged,
        Compressed,
        Ipv6,
        Transactional,
    }
    start: Start {
        #[strum(serialize = "from_first")]
        First,
        #[strum(serialize = "from_last")]
        Last,
        #[strum(serialize = "from_time")]
        Time,
    }
    wiring: Wiring {
        Bare,
        /// Every name is longer on the wire than in the listener.
        Namespace,
        /// A producer shares the client instance, and keeps it alive over a restart.
        Producer,
    }
}

impl Mode {
    pub fn is_orderly(self) -> bool {
        matches!(self, Self::Orderly | Self::BroadcastOrderly)
    }

    pub fn is_broadcast(self) -> bool {
        matches!(self, Self::Broadcast | Self::BroadcastOrderly)
    }
}

impl Limit {
    pub fn is_of_size(self) -> bool {
        matches!(self, Self::Size | Self::TopicSize)
    }
}

impl Trouble {
    pub fn strikes_send_backs(self) -> bool {
        matches!(self, Self::SendBackRefused | Self::SendBackLost | Self::FallbackRefused)
    }
}

impl Values {
    /// Why its mode rules out its outcome or its fault, if it does.
    pub(super) fn contradiction(self) -> Option<&'static str> {
        use Trouble::{CommitLost, LockFails, MembersFail, QueryFails, Reset};
        let needs_group = self.fault.strikes_send_backs()
            || matches!(self.fault, CommitLost | QueryFails | MembersFail | Reset);
        if self.mode.is_orderly() && matches!(self.outcome, Outcome::Partial | Outcome::Expires) {
            Some("an orderly listener has no ack index, and its calls do not expire")
        } else if self.mode.is_broadcast() && needs_group {
            Some("a broadcasting member keeps its offsets and its failures to itself")
        } else if self.fault == LockFails && self.mode != Mode::Orderly {
            Some("only an orderly member of a clustering group takes locks")
        } else {
            None
        }
    }
}
