//! What an application owes: one effect for each message.

use std::collections::BTreeMap;

use super::harms::{Harmed, Mistake};
use super::trails::Trails;
use crate::history::History;
use crate::judge::check::Clause;
use crate::judge::verdict::{Finding, Harm, Level, Violation};
use crate::judge::wording::{evidence, messages};
use crate::names::MessageId;

const KEYS_SHOWN: usize = 3;

const AT_LEAST_ONCE: Clause = Clause {
    id: "effect-at-least-once",
    title: "No message is lost",
    must: Some(
        "Each message leaves a durable effect, or ends as a dead letter, however the application \
         is stopped or killed and whatever its broker refuses.",
    ),
    legal: &[
        "An effect that comes after the commit, as from a durable inbox, within --effect-timeout.",
        "A dead letter without an effect. It is told.",
    ],
    ..OF_EFFECTS
};

const AT_MOST_ONCE: Clause = Clause {
    id: "effect-at-most-once",
    title: "No message takes effect twice",
    must: Some("A message leaves one effect at most, however often it is delivered."),
    legal: &["Any number of deliveries, since RocketMQ delivers at least once."],
    ..OF_EFFECTS
};

const OF_EFFECTS: Clause = Clause {
    id: "",
    family: "Effects",
    profile: "app",
    title: "",
    must: None,
    should: None,
    legal: &[],
    needs: None,
};

/// They are no part of a client's contract, and only `hotfire app` judges by them.
pub static EFFECT_CLAUSES: &[Clause] = &[AT_LEAST_ONCE, AT_MOST_ONCE];

pub struct Description {
    pub variant: &'static str,
    pub harm: Harm,
    /// What follows the harmed messages in a sentence.
    pub predicate: &'static str,
    pub diagnosis: &'static str,
}

impl Mistake {
    #[rustfmt::skip]
    pub fn describe(self) -> Description {
        let (variant, harm, predicate, diagnosis) = match self {
            Self::Swallowed => ("acked-without-effect", Harm::Loses,
                "left no effect after being acknowledged, though nothing disturbed the instance", "failure-swallowed"),
            Self::AckedEarly => ("acked-before-end", Harm::Loses,
                "left no effect after being acknowledged by an instance that then ended", "acked-before-durable"),
            Self::LostAtStop => ("acked-while-stopping", Harm::Loses,
                "left no effect after being acknowledged by an instance that was stopping", "stop-loses-work"),
            Self::MarkedDone => ("repeat-ignored", Harm::Loses,
                "left no effect after being delivered again and acknowledged", "marked-done-too-early"),
            Self::SendBackLost => ("send-back-failed", Harm::Loses,
                "left no effect through a bug in the RocketMQ client, which committed past a failed send-back",
                "commit-passes-failed-send-back"),
            Self::Skipped => ("never-pulled", Harm::Loses,
                "left no effect after a commit by an instance that had not pulled so far", "commit-skips-messages"),
            Self::Stranded => ("never-acked", Harm::Strands,
                "had no effect and no commit when the application had long stood still", "application-stalls"),
            Self::NotIdempotent => ("repeat-takes-effect", Harm::Repeats,
                "took effect more than once after being delivered again", "not-idempotent"),
            Self::Doubled => ("one-pull-several-effects", Harm::Repeats,
                "took effect more than once after a single pull", "not-idempotent"),
        };
        Description { variant, harm, predicate, diagnosis }
    }
}

pub fn findings(
    history: &History,
    trails: &Trails,
    harms: &BTreeMap<Mistake, Harmed>,
) -> [Finding; 2] {
    let [mut at_least, mut at_most] =
        [AT_LEAST_ONCE.id, AT_MOST_ONCE.id].map(|id| Finding::new(id, Level::Must));
    let owed = trails.owed().count();
    for (_, trail) in trails.owed() {
        at_least.hits += u64::from(trail.effects > 0 || !trail.dead_letters.is_empty());
        // Only a repeat puts an application to this test.
        at_most.hits += u64::from(trail.effects == 1 && trail.first_repeat().is_some());
    }
    for (mistake, harmed) in harms {
        let Description { variant, harm, predicate, .. } = mistake.describe();
        let (count, named) = (harmed.messages.len(), name(trails, &harmed.messages));
        let finding = if harm == Harm::Repeats { &mut at_most } else { &mut at_least };
        finding.hits += count as u64;
        finding.breaches += count as u64;
        finding.violations.push(Violation {
            summary: format!("{count} of {owed} messages {predicate}: {named}."),
            evidence: evidence(history, &harmed.evidence),
            root: format!("{}.{variant}", finding.id).into(),
            variant: variant.into(),
            harm,
            messages: harmed.messages.clone(),
            ..Violation::default()
        });
    }
    [at_least, at_most]
}

/// Such as `order-1007, order-1008 (messages 7, 8)`.
pub fn name(trails: &Trails, ids: &[MessageId]) -> String {
    let keys = ids.iter().filter_map(|id| Some(trails.messages.get(id)?.key()?.as_str()));
    let keys = Vec::from_iter(keys.take(KEYS_SHOWN)).join(", ");
    let more = if ids.len() > KEYS_SHOWN { " and more" } else { "" };
    format!("{keys}{more} ({})", messages(ids.iter().copied()))
}
