//! Looking again and again, to tell what lasts from what passes.

use std::collections::BTreeSet;
use std::time::Duration;

use super::look::Look;
use super::{Doctor, DoctorError, signs};
use crate::results::{Mistake, Sign};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Clients commit every 5 s, so within this time one that no broker lists has shown itself.
const COMMIT_WAIT: Duration = Duration::from_secs(7);

pub struct Watch {
    /// The latest one.
    pub look: Look,
    pub length: Duration,
    /// The signs that every look has shown.
    lasting: Vec<Sign>,
    /// Whether an offset advanced between two looks that found no member.
    moved_without_members: bool,
}

/// What a watch comes to.
#[derive(Default)]
pub struct Conclusion {
    pub signs: Vec<Sign>,
    pub notes: Vec<String>,
    pub gaps: Vec<String>,
}

impl Doctor {
    pub(super) async fn watch(&self, waiting: &impl Fn(usize)) -> Result<Watch, DoctorError> {
        let mut watch = Watch::from(self.look().await?);
        if watch.look.members.is_empty() {
            self.go_on(&mut watch, Watch::may_have_hidden_members, waiting).await?;
            if !watch.look.members.is_empty() {
                // Members that have just joined are owed a whole watch.
                watch.lasting = signs::passing(&watch.look);
                watch.length = Duration::ZERO;
            }
        }
        self.go_on(&mut watch, Watch::has_open_signs, waiting).await?;
        Ok(watch)
    }

    async fn go_on(
        &self,
        watch: &mut Watch,
        is_open: fn(&Watch) -> bool,
        waiting: &impl Fn(usize),
    ) -> Result<(), DoctorError> {
        let (began, before, mut pause) = (self.clock.now(), watch.length, FIRST_PAUSE);
        while is_open(watch) && watch.length < self.question.watch {
            waiting(watch.lasting.len());
            self.clock.sleep(pause.min(self.question.watch - watch.length)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            watch.length = before + self.clock.now().saturating_sub(began);
            let look = self.look().await.inspect_err(|error| {
                if matches!(error, DoctorError::NoGroup(_) | DoctorError::NoTopic(_)) {
                    self.gap("the group's brokers left the routes during the watch".into());
                }
            })?;
            signs::vanished(&watch.look, &look).into_iter().for_each(|gap| self.gap(gap));
            watch.add(look);
        }
        Ok(())
    }
}

impl From<Look> for Watch {
    fn from(look: Look) -> Self {
        let lasting = signs::passing(&look);
        Self { look, length: Duration::ZERO, lasting, moved_without_members: false }
    }
}

impl Watch {
    fn add(&mut self, look: Look) {
        let before: BTreeSet<_> = self.lasting.iter().map(Sign::subject).collect();
        self.lasting = signs::passing(&look);
        self.lasting.retain(|sign| before.contains(&sign.subject()));
        let advanced = look.queues.iter().any(|(queue, now)| {
            self.look.queues.get(queue).is_some_and(|then| then.committed < now.committed)
        });
        self.moved_without_members |=
            advanced && self.look.members.is_empty() && look.members.is_empty();
        self.look = look;
    }

    /// Behind a proxy, or without heartbeats, only the offsets show that somebody consumes.
    fn may_have_hidden_members(&self) -> bool {
        let look = &self.look;
        let is_early = !look.listed.is_empty() && self.length < COMMIT_WAIT;
        look.members.is_empty() && !self.moved_without_members && (look.has_proxy || is_early)
    }

    fn is_abandoned(&self) -> bool {
        self.look.members.is_empty() && !self.look.has_proxy && !self.moved_without_members
    }

    /// That offsets stand still is no news where nobody consumes.
    fn has_open_signs(&self) -> bool {
        self.lasting
            .iter()
            .any(|it| it.mistake != Mistake::OffsetStandsStill || !self.is_abandoned())
    }

    pub fn conclude(&self) -> Conclusion {
        let look = &self.look;
        let mut all = Conclusion {
            signs: signs::certain(look),
            notes: signs::notes(look),
            ..Conclusion::default()
        };
        let mut lasting = signs::unexplained(&self.lasting);
        if look.members.is_empty() {
            let still = Vec::from_iter(
                lasting.extract_if(.., |it| it.mistake == Mistake::OffsetStandsStill),
            );
            self.judge_without_members(&still, &mut all);
        }
        match in_brief(&lasting) {
            Some(signs) if self.length.is_zero() => {
                all.gaps.push(format!("one look cannot tell whether this lasts: {signs}"));
            }
            _ => all.signs.extend(lasting),
        }
        all
    }

    fn judge_without_members(&self, still: &[Sign], all: &mut Conclusion) {
        const HIDDEN: &str =
            "no broker lists a member of the group, as when its members are behind a 5.x proxy";
        match (self.moved_without_members, in_brief(still)) {
            _ if self.is_abandoned() => all.signs.extend(signs::no_members(&self.look)),
            (true, None) => all.notes.push(format!("{HIDDEN}; its offsets move, so it consumes")),
            (_, Some(still)) => all.gaps.push(format!("{HIDDEN}, so it is unknown why {still}")),
            (false, None) => {
                all.gaps.push(format!("{HIDDEN}, and no offset moved to show that it has any"))
            }
        }
    }
}

fn in_brief(signs: &[Sign]) -> Option<String> {
    match signs {
        [] => None,
        [only] => Some(only.text.clone()),
        [first, rest @ ..] => Some(format!("{} (and {} more)", first.text, rest.len())),
    }
}
