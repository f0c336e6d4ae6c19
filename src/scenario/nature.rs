//! What each step is: what it needs, what it reaches, and whether it disturbs or undoes.
//!
//! No match here has a wildcard, so a new step does not compile until all of that is said.

use super::needs::action_need;
use super::{Capability, Compression, Numbers, Produce, Step};
use crate::names::Name;

/// The pattern of every step that takes no time, has no count, and names no message.
macro_rules! instant_step {
    () => {
        Step::Start(_)
            | Step::Launch(_)
            | Step::Stop(_)
            | Step::Kill(_)
            | Step::Pause(_)
            | Step::Unpause(_)
            | Step::Restart(_)
            | Step::RestartInProcess(_)
            | Step::NewIdentity(_)
            | Step::Suspend(_)
            | Step::Resume(_)
            | Step::Partition(_)
            | Step::PartitionOutbound(_)
            | Step::PartitionInbound(_)
            | Step::Hold(_)
            | Step::KillServer(_)
            | Step::StopServer(_)
            | Step::StartServer(_)
            | Step::MoveServer(_)
            | Step::PauseServer(_)
            | Step::UnpauseServer(_)
            | Step::ReadOnly(_)
            | Step::Writable(_)
            | Step::CreateTopic(_)
            | Step::StaleRoutes(_)
            | Step::Subscribe(_)
            | Step::Unsubscribe(_)
            | Step::DamageOffsets(_)
            | Step::Latency(_)
            | Step::Link(_)
            | Step::DeadAddress(_)
            | Step::Promote(_)
            | Step::LoseTail(_)
            | Step::Heal
            | Step::Trim(_)
            | Step::ResetOffset(_)
            | Step::Resize(_)
    };
}

pub(crate) use instant_step;

/// What a world must have in hand to play a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Only the clock, and what the tap sees.
    Observation,
    /// The calls of a scripted listener.
    Listener,
    /// A consumer's API, files or process, which only a driver lends.
    Driver,
    /// The traffic between consumers and servers.
    Network,
    /// A server's process or configuration.
    Server,
    /// Topics and their records, as an administrator or a producer reaches them.
    Store,
}

/// What a step does to the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role<'a> {
    Produces(&'a Produce),
    Starts(&'a Name),
    Stops(&'a Name),
    /// Stops this consumer, and its process if that is then empty, and starts it again.
    Restarts(&'a Name),
    /// Stops this consumer and starts it again, while its process runs on.
    RestartsInProcess(&'a Name),
    /// Lets time pass.
    Waits,
    /// A fault that ends this consumer's process.
    Kills(&'a Name),
    /// Any other fault.
    Disturbs,
    /// The end of a fault.
    Undoes,
    /// What happens to a healthy group too.
    Ordinary,
}

#[derive(Clone, Copy, Debug)]
pub struct Nature<'a> {
    pub role: Role<'a>,
    pub reach: Reach,
    /// What the client must be able to do.
    pub need: Option<Capability>,
}

impl Step {
    #[rustfmt::skip]
    pub fn nature(&self) -> Nature<'_> {
        use {Capability as Can, Reach::*, Role::*};
        let (role, reach, need) = match self {
            Self::Produce(produce) => (Produces(produce), Store, produce.compress.and_then(codec_need)),
            Self::Start(name) | Self::Launch(name) => (Starts(name), Observation, None),
            Self::Stop(name) => (Stops(name), Driver, None),
            Self::Kill(name) => (Kills(name), Driver, None),
            Self::Pause(_) => (Disturbs, Driver, None),
            Self::Unpause(_) => (Undoes, Driver, None),
            Self::Restart(name) => (Restarts(name), Driver, None),
            Self::DamageOffsets(_) => (Ordinary, Driver, None),
            Self::RestartInProcess(name) => (RestartsInProcess(name), Driver, Some(Can::RestartInProcess)),
            Self::NewIdentity(_) => (Ordinary, Driver, Some(Can::InstanceName)),
            Self::Subscribe(_) => (Ordinary, Driver, Some(Can::Subscribe)),
            Self::Unsubscribe(_) => (Ordinary, Driver, Some(Can::Unsubscribe)),
            Self::Suspend(_) | Self::Resume(_) => (Ordinary, Driver, Some(Can::Suspend)),
            Self::Release(release) => (Ordinary, Listener, action_need(release.then)),
            Self::Until(until) if until.delivered.is_some() || until.succeeded.is_some() => (Waits, Listener, None),
            Self::Until(_) | Self::Wait(_) => (Waits, Observation, None),
            Self::Fault(_) | Self::Hold(_) | Self::Latency(_) | Self::StaleRoutes(_) => (Disturbs, Network, None),
            Self::Partition(_) | Self::PartitionOutbound(_) | Self::PartitionInbound(_) => (Disturbs, Network, None),
            Self::Link(_) | Self::DeadAddress(_) => (Disturbs, Network, None),
            Self::Heal => (Undoes, Network, None),
            Self::KillServer(_) | Self::StopServer(_) | Self::MoveServer(_) => (Disturbs, Server, None),
            Self::PauseServer(_) | Self::ReadOnly(_) | Self::Promote(_) | Self::LoseTail(_) => (Disturbs, Server, None),
            Self::StartServer(_) | Self::UnpauseServer(_) | Self::Writable(_) => (Undoes, Server, None),
            Self::Trim(_) | Self::ResetOffset(_) => (Disturbs, Store, None),
            Self::Resize(_) | Self::CreateTopic(_) => (Ordinary, Store, None),
        };
        Nature { role, reach, need }
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.nature().role, Role::Kills(_) | Role::Disturbs)
    }

    /// The consumer that it starts.
    pub fn starts(&self) -> Option<&Name> {
        if let Role::Starts(name) = self.nature().role { Some(name) } else { None }
    }

    pub fn produces(&self) -> Option<&Produce> {
        if let Role::Produces(produce) = self.nature().role { Some(produce) } else { None }
    }

    /// The ids by which it names messages, which must follow when messages are renumbered.
    pub(super) fn message_ids(&mut self) -> Vec<&mut Option<Numbers>> {
        match self {
            Self::Until(until) => vec![&mut until.delivered, &mut until.succeeded],
            Self::Release(release) => vec![&mut release.messages],
            Self::Produce(_) | Self::Wait(_) | Self::Fault(_) | instant_step!() => Vec::new(),
        }
    }
}

pub(super) fn codec_need(compression: Compression) -> Option<Capability> {
    match compression {
        Compression::Zlib => None,
        Compression::Lz4 => Some(Capability::Lz4),
        Compression::Zstd => Some(Capability::Zstd),
    }
}
