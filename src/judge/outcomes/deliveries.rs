//! Pass: the calls that showed each message to each offset owner.
//!
//! ```text
//! a is called with message 3 at offset 0     the original, at the place where it was stored
//! b is called with message 3 at offset 7     a retry, from the group's retry queue
//! ```

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::facts::{Attempt, Excuses, Facts, Incarnation, OffsetOwner, Produced};
use crate::names::{MessageId, Name};

/// What one offset owner's listeners got.
pub struct Delivered<'f> {
    pub owner: OffsetOwner<'f>,
    /// In the order of their starts. There is at least one.
    pub members: Vec<&'f Incarnation<'f>>,
    /// Each message's attempts, in order.
    pub attempts: BTreeMap<MessageId, Vec<Attempt<'f>>>,
    /// The processes of the whole group, any of which may hold a queue or upset the broker.
    processes: BTreeSet<&'f Name>,
}

pub struct Deliveries<'f>(BTreeMap<OffsetOwner<'f>, Delivered<'f>>);

impl<'f> Deliveries<'f> {
    pub fn of(facts: &'f Facts<'f>) -> Self {
        let mut all = BTreeMap::new();
        for member in facts.members.iter() {
            let owner = member.offset_owner();
            let new = || {
                let processes =
                    facts.members.of_group(owner.group).map(|it| it.process()).collect();
                Delivered { owner, members: Vec::new(), attempts: BTreeMap::new(), processes }
            };
            all.entry(owner).or_insert_with(new).members.push(member);
        }
        for call in facts.calls.iter() {
            let Some(delivered) = all.get_mut(&facts.members[call.member].offset_owner()) else {
                continue;
            };
            for (attempt, message) in
                call.attempts().filter_map(|it| Some((it, it.delivered().message?)))
            {
                delivered.attempts.entry(message).or_default().push(attempt);
            }
        }
        Self(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Delivered<'f>> {
        self.0.values()
    }
}

impl<'f> Delivered<'f> {
    /// Gathers the excuses of each process of the group.
    pub fn excuses<'a>(&self, of_process: impl Fn(&str) -> Excuses<'a>) -> Excuses<'a> {
        let first = self.members[0].process();
        let others = self.processes.iter().filter(|&&it| it != first);
        others.fold(of_process(first), |all, process| all.and(of_process(process)))
    }
}

/// Whether an attempt may be on the record that the producer stored, and not on a retry of it.
pub fn is_original(attempt: Attempt, produced: &Produced) -> bool {
    let shown = attempt.delivered();
    shown.queue_id == produced.queue.id && produced.offset.is_none_or(|it| it == shown.queue_offset)
}
