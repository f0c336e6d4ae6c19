//! Mistakes that show without a listener's help: on a running cluster, or on the wire alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use crate::judge::DIAGNOSES;
use crate::names::{Name, Queue, RETRY_PREFIX};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Mistake {
    NameServersDisagree,
    NoMembers,
    TopicsDiffer,
    TagsDiffer,
    DuplicateClientId,
    MixedModes,
    UnownedQueues,
    UnreadQueues,
    StuckListener,
    OffsetStandsStill,
    FlowControl,
    DeadLetters,
    CommitSkipsMessages,
    CommitPassesFailedSendBack,
}

/// One place where a mistake shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sign {
    #[serde(skip)]
    pub mistake: Mistake,
    pub text: String,
    pub member: Option<Name>,
    pub queue: Option<Queue>,
    pub offset: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub cause: &'static str,
    pub evidence: Vec<Sign>,
    pub cure: &'static str,
    /// The built-in scenario that reproduces it.
    pub scenario: &'static str,
}

impl Mistake {
    pub fn sign(self, text: String) -> Sign {
        Sign { mistake: self, text, member: None, queue: None, offset: None }
    }

    fn scenario(self) -> &'static str {
        match self {
            Self::NameServersDisagree => "name-server-gives-stale-routes",
            Self::NoMembers => "broadcast-not-online",
            Self::TopicsDiffer | Self::UnownedQueues => "inconsistent-subscriptions",
            Self::TagsDiffer => "members-subscribe-to-different-tags",
            Self::DuplicateClientId => "containers-share-a-client-id",
            Self::MixedModes => "group-mixes-modes",
            Self::UnreadQueues => "queues-are-written-but-not-read",
            Self::StuckListener => "stuck-listener-pins-offset",
            Self::OffsetStandsStill => "suspended-consumer-stops-pulling",
            Self::FlowControl => "flow-control",
            Self::DeadLetters => "retries-then-dead-letters",
            Self::CommitSkipsMessages => "offset-waits-for-stuck-message",
            Self::CommitPassesFailedSendBack => "send-back-is-refused",
        }
    }
}

impl Sign {
    pub fn of(self, member: &Name) -> Self {
        Self { member: Some(member.clone()), ..self }
    }

    pub fn on(self, queue: &Queue) -> Self {
        Self { queue: Some(queue.clone()), ..self }
    }

    pub fn at(self, offset: i64) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// What it is about. The text can change from one look to the next.
    pub fn subject(&self) -> (Mistake, Option<Name>, Option<Queue>, Option<i64>) {
        (self.mistake, self.member.clone(), self.queue.clone(), self.offset)
    }
}

impl Finding {
    /// One finding for each mistake that has a sign.
    pub fn gather(signs: impl IntoIterator<Item = Sign>) -> Vec<Self> {
        let mut by_mistake = BTreeMap::<_, Vec<_>>::new();
        signs.into_iter().for_each(|sign| by_mistake.entry(sign.mistake).or_default().push(sign));
        by_mistake.into_iter().map(|(mistake, evidence)| Self::new(mistake, evidence)).collect()
    }

    fn new(mistake: Mistake, evidence: Vec<Sign>) -> Self {
        let id = mistake.into();
        let diagnosis = DIAGNOSES.iter().find(|it| it.id == id);
        let (cause, cure) = diagnosis.map(|it| (it.cause, it.cure)).unwrap_or_default();
        Self { id, cause, cure, scenario: mistake.scenario(), evidence }
    }
}

/// A member's filter for each of its topics.
pub type Subscriptions = BTreeMap<Name, Name>;

/// Leaves out the retry topic, and writes tag expressions that mean the same in the same way.
pub fn subscriptions<'a>(filters: impl IntoIterator<Item = (&'a Name, &'a Name)>) -> Subscriptions {
    let usual = |expression: &str| {
        let tags: BTreeSet<_> =
            expression.split("||").map(str::trim).filter(|tag| !tag.is_empty()).collect();
        if tags.is_empty() { "*".into() } else { Vec::from_iter(tags).join(" || ").into() }
    };
    let own = filters.into_iter().filter(|(topic, _)| !topic.starts_with(RETRY_PREFIX));
    own.map(|(topic, expression)| (topic.clone(), usual(expression))).collect()
}

/// Where the members of one group, each with its name, do not subscribe alike.
pub fn differences(members: &[(&Name, &Subscriptions)]) -> Vec<Sign> {
    let topics: BTreeSet<_> = members.iter().flat_map(|(_, own)| own.keys()).collect();
    let mut signs = Vec::new();
    for topic in topics {
        let filters: BTreeSet<_> = members.iter().filter_map(|(_, own)| own.get(topic)).collect();
        for (name, own) in members {
            let sign = match own.get(topic) {
                None => Mistake::TopicsDiffer.sign(format!("{name} does not subscribe to {topic}")),
                Some(filter) if filters.len() > 1 => Mistake::TagsDiffer
                    .sign(format!("{name} subscribes to {topic} with `{filter}`")),
                Some(_) => continue,
            };
            signs.push(sign.of(name));
        }
    }
    signs
}
