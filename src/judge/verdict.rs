//! What judging a history yields.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::names::{MessageId, Name, Queue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Level {
    /// A breach loses or strands data, or breaks a documented promise.
    Must,
    /// The Java client's behaviour, from which others may differ.
    Should,
}

/// The facts about one history. What they mean for a run is the runner's business.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    /// One for each clause and level, in the catalogue's order.
    pub findings: Vec<Finding>,
    pub diagnoses: Vec<Diagnosis>,
    /// One for each message and each group, or broadcasting member, that subscribed to its topic.
    pub fates: Vec<MessageFate>,
    /// The indices of `fault` steps that never fired.
    pub unfired: Vec<usize>,
    /// Whether the history is whole: it drained and finished.
    pub complete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The clause's.
    pub id: Name,
    pub level: Level,
    /// How many obligations were seen to be met or breached.
    pub hits: u64,
    /// How many the client did not meet, and could not be expected to.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub excused: u64,
    /// The first few causes of those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excuses: Vec<Excused>,
    /// How many the history does not decide.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub undecided: u64,
    /// The first few breaches, and the first of each bug.
    pub violations: Vec<Violation>,
    /// How many breaches there were in all.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub breaches: u64,
    /// Why a seeming breach cannot be held against the client, such as a machine that lagged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// Whether the client lacks the feature that the clause is about.
    #[serde(skip)]
    pub unsupported: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Finding {
    /// A finding of a check that has seen nothing yet.
    pub fn new(clause: &'static str, level: Level) -> Self {
        let (hits, violations, breaches, doubt, unsupported) = Default::default();
        let (id, (excused, excuses, undecided)) = (Name::new_static(clause), Default::default());
        Self {
            id,
            level,
            hits,
            excused,
            excuses,
            undecided,
            violations,
            breaches,
            doubt,
            unsupported,
        }
    }
}

/// One cause that excused a client, and how far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excused {
    pub cause: String,
    /// The index of the event behind it.
    pub event: usize,
    /// The stretch of time that it can explain.
    pub from_ms: u64,
    pub to_ms: u64,
    pub obligations: u64,
}

/// How the doubt of a message ends that only a longer run would decide.
pub const AWAITS_SWEEP: &str = "and the sweep that is owed was not due when the run ended";

/// What a breach does to a user's messages, worst first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Harm {
    Loses,
    Strands,
    Reorders,
    Repeats,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// What happened, in a RocketMQ user's terms: one or two sentences, lower case first.
    pub summary: String,
    /// The few events that prove it, in order.
    pub evidence: Vec<Evidence>,
    /// Whether it rests on time passing, so that a live run should confirm it more slowly.
    pub timed: bool,
    /// Which of its clause's ways to be breached it is.
    #[serde(default)]
    pub variant: Name,
    #[serde(default)]
    pub harm: Harm,
    #[serde(default)]
    pub consumer: Option<Name>,
    /// The member that it disagrees with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<Name>,
    /// Of a run's several clients, those that its root may be the fault of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<Name>,
    #[serde(default)]
    pub queue: Option<Queue>,
    #[serde(default)]
    pub messages: Vec<MessageId>,
    /// The breach that it follows from, or itself, as `CLAUSE.VARIANT`.
    #[serde(default)]
    pub root: Name,
    /// What led to that root, the most telling first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub triggers: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The index among the history's events.
    pub event: usize,
    pub at_ms: u64,
    /// The event in words.
    pub text: String,
}

/// A loss, stall or surprise that the contract allows, but that a user should hear of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub id: Name,
    /// Whether messages were lost or stalled. Only then does it fail a run that does not expect it.
    pub harmful: bool,
    pub cause: String,
    pub cure: String,
    pub messages: Vec<MessageId>,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MessageFate {
    pub message: MessageId,
    pub group: Name,
    /// The member, in a broadcasting group.
    pub consumer: Option<Name>,
    pub fate: Fate,
    pub deliveries: u32,
    /// What the console's message track says at the end, by the 4.x and by the 5.x rule.
    pub track_4: Track,
    pub track_5: Track,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fate {
    Consumed,
    DeadLettered,
    /// Its tag is not one that was subscribed to.
    Filtered,
    /// It failed, and was given up with no retry.
    Dropped,
    /// The offset passed it, and no listener saw it.
    Skipped,
    /// It still waits.
    Stranded,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Track {
    Consumed,
    ConsumedButFiltered,
    NotConsumeYet,
    NotOnline,
    ConsumeBroadcasting,
}
